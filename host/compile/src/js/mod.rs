//! JavaScript bodies, on QuickJS.
//!
//! All bodies share one engine component, which is compiled once. A body is turned into bytecode
//! inside the sandbox, with nothing granted, and the engine's memory at that moment becomes the
//! body's image. So an edit compiles no machine code, and a call starts no interpreter.

pub(crate) mod engine;

use serde_json::json;
use tenon_base::{Fault, digest};
use tenon_graph::Manifest;
use tenon_sandbox::{Guest, Image, Sandbox, SharedCode};
use tokio::sync::OnceCell;

use crate::compile_fault;
use crate::manifest::wit_manifest;

const SNAPSHOT: &str = "tenon:js/snapshot";

/// The JS of a body.
pub(crate) struct Script {
    pub code: String,
    /// The line map of translated code: each line and column at which the author's line changes, with that
    /// line. The entries are in order, and count from 1.
    pub lines: Vec<[u32; 3]>,
}

pub async fn compile(body: &str, manifest: &Manifest) -> Result<Guest, Fault> {
    compile_script(["js", body], manifest, async { Ok(Script::untranslated(body)) }).await
}

/// A component that holds the engine and `body`, and imports nothing but Tenon's world.
pub async fn export(body: &str, manifest: &Manifest) -> Result<Vec<u8>, Fault> {
    export_script(&Script::untranslated(body), manifest).await
}

/// `source` is the cache key, and must determine `script`. `script` is awaited only on a cache miss.
pub(crate) async fn compile_script(
    source: [&str; 2],
    manifest: &Manifest,
    script: impl Future<Output = Result<Script, Fault>>,
) -> Result<Guest, Fault> {
    let (sandbox, code) = shared().await?;
    let key = digest(json!([engine::VERSION, source, wit_manifest(manifest)]).to_string());
    let image = match sandbox.cached_image(&key) {
        Some(image) => image,
        None => sandbox.image(&key, &engine::image(&snapshot(&script.await?, manifest).await?))?,
    };
    sandbox.link(code, engine::IMAGE_IMPORT, &image)
}

pub(crate) async fn export_script(script: &Script, manifest: &Manifest) -> Result<Vec<u8>, Fault> {
    engine::self_contained(&snapshot(script, manifest).await?)
}

/// A component that holds the engine and a bundled plugin, whose top-level code has run.
pub(crate) async fn export_plugin(bundle: &str, line_map: &str) -> Result<Vec<u8>, Fault> {
    engine::self_contained(&after_prelude("load-plugin", (bundle, line_map)).await?)
}

impl Script {
    fn untranslated(body: &str) -> Self {
        Self { code: body.to_owned(), lines: Vec::new() }
    }
}

async fn shared() -> Result<(&'static Sandbox, &'static SharedCode), Fault> {
    static CODE: OnceCell<SharedCode> = OnceCell::const_new();
    let sandbox = Sandbox::shared()?;
    let compile = async || {
        let compiling = move || sandbox.shared_code(&digest(engine::VERSION), engine::shared);
        crate::blocking(compiling).await
    };
    Ok((sandbox, CODE.get_or_try_init(compile).await?))
}

async fn snapshot(script: &Script, manifest: &Manifest) -> Result<Vec<u8>, Fault> {
    let about = json!({ "manifest": wit_manifest(manifest), "lines": script.lines }).to_string();
    after_prelude("load", (&script.code, &about)).await
}

/// Runs a build step in an engine that has evaluated the prelude, and returns the engine's memory.
async fn after_prelude(name: &str, arguments: (&str, &str)) -> Result<Vec<u8>, Fault> {
    let (sandbox, _) = shared().await?;
    let key = digest(format!("{} prelude", engine::VERSION));
    let with_prelude = match sandbox.cached_image(&key) {
        Some(image) => image,
        None => {
            let blank =
                sandbox.image(&digest(format!("{} blank", engine::VERSION)), &engine::blank_image())?;
            let memory = step(&blank, "boot", (engine::SHIM, engine::PRELUDE)).await?;
            sandbox.image(&key, &engine::image(&memory))?
        }
    };
    step(&with_prelude, name, arguments).await
}

async fn step(image: &Image, name: &str, arguments: (&str, &str)) -> Result<Vec<u8>, Fault> {
    let (sandbox, code) = shared().await?;
    let built = sandbox.link(code, engine::IMAGE_IMPORT, image)?.build_step(SNAPSHOT, name, arguments).await;
    built.unwrap_or_else(|fault| Err(fault.to_string())).map_err(compile_fault)
}
