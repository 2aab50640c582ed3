//! JavaScript bodies, on QuickJS.
//!
//! All bodies share one engine component, which is compiled once. A body is turned into bytecode
//! inside the sandbox, with nothing granted, and the engine's memory at that moment becomes the
//! body's image. So an edit compiles no machine code, and a call starts no interpreter.

mod engine;

use serde_json::json;
use tenon_graph::{BodyOrigin, Fault, FaultKind, Manifest};
use tenon_sandbox::{Guest, Image, Sandbox, SharedCode, digest};
use tokio::sync::OnceCell;

const SNAPSHOT: &str = "tenon:js/snapshot";
/// The prelude ends a message with this and a line of the body.
const LINE_MARK: &str = "\n    at line ";

/// The guest that runs `body`. `manifest` offers one tool or one node type.
pub async fn compile(body: &str, manifest: &Manifest) -> Result<Guest, Fault> {
    let (sandbox, code) = shared().await?;
    let manifest = wit_manifest(manifest);
    let key = digest(json!([engine::VERSION, body, manifest]).to_string());
    let image = match sandbox.cached_image(&key) {
        Some(image) => image,
        None => sandbox.image(&key, &engine::image(&snapshot(body, &manifest).await?))?,
    };
    sandbox.link(code, engine::IMAGE_IMPORT, &image)
}

/// A component that holds the engine and `body`, and imports nothing but Tenon's world.
pub async fn export(body: &str, manifest: &Manifest) -> Result<Vec<u8>, Fault> {
    engine::self_contained(&snapshot(body, &wit_manifest(manifest)).await?)
}

/// Splits a fault's message into its text and the line of the author's file that it points at.
pub fn locate<'a>(message: &'a str, origin: &BodyOrigin) -> (&'a str, Option<usize>) {
    let located =
        message.rsplit_once(LINE_MARK).and_then(|(text, line)| Some((text, line.parse::<u32>().ok()?)));
    located.map_or((message, None), |(text, line)| (text, Some(origin.line_of(line as usize))))
}

async fn shared() -> Result<(&'static Sandbox, &'static SharedCode), Fault> {
    static CODE: OnceCell<SharedCode> = OnceCell::const_new();
    let sandbox = Sandbox::shared()?;
    let compile = async || {
        let compiling = move || sandbox.shared_code(&digest(engine::VERSION), engine::shared);
        tokio::task::spawn_blocking(compiling).await.expect("compiling does not panic")
    };
    Ok((sandbox, CODE.get_or_try_init(compile).await?))
}

async fn snapshot(body: &str, manifest: &str) -> Result<Vec<u8>, Fault> {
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
    step(&with_prelude, "load", (body, manifest)).await
}

async fn step(image: &Image, name: &str, arguments: (&str, &str)) -> Result<Vec<u8>, Fault> {
    let (sandbox, code) = shared().await?;
    let built = sandbox.link(code, engine::IMAGE_IMPORT, image)?.build_step(SNAPSHOT, name, arguments).await;
    built
        .unwrap_or_else(|fault| Err(fault.message))
        .map_err(|message| Fault::new(FaultKind::Compile, message))
}

/// The manifest as `describe` returns it, in the JS form of the WIT record.
fn wit_manifest(manifest: &Manifest) -> String {
    let tools = manifest.tools.iter().map(|tool| {
        json!({
            "name": tool.name,
            "description": tool.description,
            "inputSchema": json!(tool.input_schema).to_string(),
            "idempotent": tool.idempotent,
            "extra": json!({ "require_approval": tool.require_approval }).to_string(),
        })
    });
    let nodes = manifest.nodes.iter().map(|node| {
        json!({
            "name": node.name,
            "description": node.description,
            "label": node.label,
            "icon": node.icon,
            "category": node.category,
            "handles": node.handles,
            "configSchema": json!(node.config_schema).to_string(),
            "toolable": node.toolable,
            "toolExposure": node.tool_exposure.as_ref().map(ToString::to_string),
            "idempotent": node.idempotent,
            "extra": "{}",
        })
    });
    json!({
        "name": manifest.name,
        "version": manifest.version,
        "description": manifest.description,
        "tools": tools.collect::<Vec<_>>(),
        "nodes": nodes.collect::<Vec<_>>(),
        "needs": manifest.needs.to_string(),
        "extra": "{}",
    })
    .to_string()
}
