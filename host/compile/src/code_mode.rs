//! A model's programs. Each runs once, so compiling it into an image would cost more than it saves.
//!
//! A *runner* is an ordinary body that takes a program as its input, and compiles and runs it in its own
//! fresh instance. Only the runner is cached.

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tenon_base::{Fault, fault};
use tenon_graph::CodeModeSettings;

use crate::{BuildPolicy, LINE_PREFIX, Language, js};

const MAX_CODE_BYTES: usize = 256 << 10;

/// A program, as a runner takes it.
pub struct PreparedCode {
    /// The runner's input, to which the caller adds `attachments`.
    pub input: Value,
    /// Whether the program needs the runner that has modules.
    pub needs_modules: bool,
}

/// The body of a runner. With `has_modules`, it holds the packages and every built-in module, and takes
/// longer to build and to call.
pub fn runner(CodeModeSettings { language, packages, .. }: &CodeModeSettings, has_modules: bool) -> String {
    if *language == Language::Js {
        return js::code_mode::runner(packages, has_modules);
    }
    let imports: String =
        packages.iter().filter(|_| has_modules).map(|name| format!("import {name}\n")).collect();
    format!("from _tenon_engine.code_mode import run\n{imports}return run(input)")
}

/// Runs none of the program, and caches nothing.
pub fn prepare<'a>(
    settings: &'a CodeModeSettings,
    code: &'a str,
    policy: &'a BuildPolicy,
) -> BoxFuture<'a, Result<PreparedCode, Fault>> {
    Box::pin(async move {
        if code.len() > MAX_CODE_BYTES {
            return Err(
                fault!(Compile, "a program has at most {} KB", MAX_CODE_BYTES >> 10; "compute its data, or read it"),
            );
        }
        let (code, packages) = (without_fence(code), &settings.packages);
        if settings.language == Language::Js {
            return js::code_mode::prepare(code, packages, policy).await;
        }
        Ok(PreparedCode {
            input: json!({ "code": code, "packages": packages }),
            needs_modules: !packages.is_empty(),
        })
    })
}

/// Puts the line of a program's failure first, where a model cannot miss it.
pub fn explain(fault: Fault) -> Fault {
    match fault.message.rsplit_once(LINE_PREFIX).filter(|(_, line)| line.parse::<u32>().is_ok()) {
        Some((text, line)) => Fault::new(fault.kind, format!("line {line}: {text}")),
        None => fault,
    }
}

/// Some models put their code in a Markdown fence. Its lines keep their numbers.
fn without_fence(code: &str) -> &str {
    let fenced = code.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.and_then(|inner| Some(&inner[inner.find('\n')?..])).unwrap_or(code)
}
