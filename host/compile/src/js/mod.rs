//! JavaScript and TypeScript bodies, on QuickJS.
//!
//! All bodies share one engine component, which is compiled once. A body is turned into bytecode
//! inside the sandbox, with nothing granted, and the engine's memory at that moment becomes the
//! body's image. So an edit compiles no machine code, and a call starts no interpreter.

mod builtins;
pub(crate) mod code_mode;
pub(crate) mod engine;
mod gather;
mod modules;
mod resolve;
mod rewrite;
mod snapshot;
mod translate;

use serde_json::json;
use tenon_base::{Fault, digest, fault};
use tenon_sandbox::{Guest, Sandbox, snapshot_key};

pub(crate) use self::engine::SCRIPTS_VERSION;
pub(crate) use self::gather::gather;
use self::translate::{ModuleRequest, RequestForm, Script, SyntaxError, translate_body};
use crate::manifest::wit_manifest;
use crate::{BodySource, BuildPolicy, Imports, LINE_PREFIX, Language, compile_fault, confine};

pub(crate) async fn compile(source: BodySource<'_>, policy: &BuildPolicy) -> Result<Guest, Fault> {
    let BodySource { language, body, manifest, imports, .. } = source;
    let key = digest(
        json!([SCRIPTS_VERSION, language, body, wit_manifest(manifest), imports.digest()]).to_string(),
    );
    let (sandbox, key) = (Sandbox::shared()?, snapshot_key(&key));
    let image = match sandbox.cached_image(&key) {
        Some(image) => image,
        None => sandbox.image(&key, &engine::image(&memory_of(source, policy).await?))?,
    };
    snapshot::link(&image).await
}

/// A component that holds the engine and the body, and imports nothing but Tenon's world.
pub(crate) async fn export(source: BodySource<'_>, policy: &BuildPolicy) -> Result<Vec<u8>, Fault> {
    engine::self_contained(&memory_of(source, policy).await?)
}

/// A component that holds the engine and a bundled plugin, whose top-level code has run.
pub(crate) async fn export_plugin(
    bundle: &str,
    places: serde_json::Value,
    policy: &BuildPolicy,
) -> Result<Vec<u8>, Fault> {
    // esbuild leaves each of Node's modules as a call of `require`, which it may have renamed.
    let named = bundle.split("require(\"").skip(1).filter_map(|rest| Some(rest.split_once('"')?.0));
    let requests: Vec<_> = named
        .filter(|specifier| builtins::node_module(specifier).is_some())
        .map(|specifier| ModuleRequest::new(specifier, RequestForm::Require, 1, false))
        .collect();
    let modules = snapshot::with_modules(bundle, &requests, &Imports::default(), policy).await?;
    engine::self_contained(&snapshot::step(&modules, "loadPlugin", bundle, places).await?)
}

/// The body's requests that name a file or a package.
pub(crate) async fn requests_for_files(
    language: Language,
    body: &str,
    policy: &BuildPolicy,
) -> Result<Vec<ModuleRequest>, Fault> {
    if !may_import(body) {
        return Ok(Vec::new());
    }
    let mut requests = script_of(language, body, policy).await?.requests;
    requests.retain(|request| builtins::node_module(&request.specifier).is_none());
    Ok(requests)
}

async fn memory_of(source: BodySource<'_>, policy: &BuildPolicy) -> Result<Vec<u8>, Fault> {
    let Script { header, code, lines, requests, .. } =
        script_of(source.language, source.body, policy).await?;
    for request in requests.iter().filter(|request| request.form == RequestForm::Static) {
        let absent = |name: &&str| builtins::file_of_node_module(name).is_none();
        if let Some(name) = builtins::node_module(&request.specifier).filter(absent) {
            return Err(fault!(Compile,
                "a body does not have the module `node:{name}`{LINE_PREFIX}{}", request.line;
                "use `fetch` for the network, or an MCP server for what needs a whole machine"
            ));
        }
    }
    let modules = snapshot::with_modules(&code, &requests, source.imports, policy).await?;
    let manifest = wit_manifest(source.manifest);
    let about = json!({ "manifest": manifest, "header": header, "lines": lines, "requests": requests });
    snapshot::step(&modules, "loadBody", &code, about).await
}

fn may_import(body: &str) -> bool {
    body.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == "import" || word == "require")
}

/// A body that may import is translated twice, to gather its files and to compile it, so its script is cached.
async fn script_of(language: Language, body: &str, policy: &BuildPolicy) -> Result<Script, Fault> {
    if !may_import(body) {
        return translated(language, body, policy).await;
    }
    let (sandbox, key) =
        (Sandbox::shared()?, digest(json!([SCRIPTS_VERSION, "script", language, body]).to_string()));
    if let Some(script) = sandbox.cached_build(&key).and_then(|cached| serde_json::from_slice(&cached).ok()) {
        return Ok(script);
    }
    let script = translated(language, body, policy).await?;
    sandbox.cache_build(&key, &serde_json::to_vec(&script).expect("it has no maps"));
    Ok(script)
}

async fn translated(language: Language, body: &str, policy: &BuildPolicy) -> Result<Script, Fault> {
    let is_typescript = language == Language::Ts;
    let untranslated = || Script { code: body.to_owned(), ..Script::default() };
    let has_import_line = body.lines().any(|line| line.trim_start().starts_with("import "));
    let is_too_large = body.len() > confine::MAX_PARSED_BYTES;
    if !is_typescript && (!may_import(body) || (is_too_large && !has_import_line)) {
        return Ok(untranslated());
    }
    if is_too_large {
        let limit = if cfg!(target_os = "linux") { "1 MB" } else { "64 KB" };
        return Err(compile_fault(format!("a body that imports, or is in TypeScript, has at most {limit}")));
    }
    let text = body.to_owned();
    match confine::isolate(policy.limits, move || translate_body(&text, is_typescript)).await? {
        Ok(script) => Ok(script),
        // A JS body need not be valid as a module unless it imports, so the engine judges it.
        Err(_) if !is_typescript && !has_import_line => Ok(untranslated()),
        Err(SyntaxError { message, line }) => Err(compile_fault(format!("{message}{LINE_PREFIX}{line}"))),
    }
}
