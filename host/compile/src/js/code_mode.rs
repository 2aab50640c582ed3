//! The JS side of [`crate::code_mode`].

use serde_json::{Value, json};
use tenon_base::{Fault, fault};

use super::{builtins, translated};
use crate::code_mode::PreparedCode;
use crate::{BuildPolicy, LINE_PREFIX, Language};

/// The word `files` brings in files as values, which most programs that read data need.
const RUN: &str = "return runModelCode(input, files);";

pub(crate) fn runner(packages: &[String], has_modules: bool) -> String {
    if !has_modules {
        return RUN.to_owned();
    }
    let built_in = builtins::node_modules().map(|name| format!("node:{name}"));
    let import = |(index, name)| format!("import * as module{index} from {};", Value::String(name));
    let imports: String = built_in.chain(packages.iter().cloned()).enumerate().map(import).collect();
    format!("{imports} {}; {RUN}", json!(builtins::words().join(" ")))
}

pub(crate) async fn prepare(
    code: &str,
    packages: &[String],
    policy: &BuildPolicy,
) -> Result<PreparedCode, Fault> {
    let script = translated(Language::Js, code, policy).await?;
    let mut links = Vec::new();
    for request in &script.requests {
        let own = match builtins::node_module(&request.specifier) {
            Some(name) => builtins::file_of_node_module(name).map(|_| format!("node:{name}")),
            None => packages.iter().find(|name| **name == request.specifier).cloned(),
        };
        let listed: String = packages.iter().map(|name| format!("`{name}`, ")).collect();
        let own = own.ok_or_else(|| {
            fault!(Compile,
                "cannot import `{:.80}`; import only {listed}Node's modules for data such as `node:crypto`, or nothing{LINE_PREFIX}{}",
                request.specifier, request.line
            )
        })?;
        links.push([request.key(), format!("import {own}")]);
    }
    let needs_modules = !links.is_empty()
        || !builtins::mentioned_in(code).is_subset(&builtins::defining(["File", "runModelCode"]));
    let script =
        json!({ "code": script.code, "header": script.header, "lines": [], "requests": script.requests });
    Ok(PreparedCode { input: json!({ "script": script, "links": links }), needs_modules })
}
