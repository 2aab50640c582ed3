//! PHP bodies, on PHP's own interpreter.
//!
//! All bodies share one engine, which is compiled once. The prelude, a body's imports and then the body are loaded
//! inside the sandbox, with nothing granted, and the engine's memory after each is a cached image.

mod autoload;
mod engine;
mod engine_file;
mod gather;
mod importer;
mod plan;
mod plugin;
mod preload;
mod reflect;
mod scan;
mod tokens;

use serde_json::{Value, json};
use tenon_base::{ErrorMessage, Fault, digest};
use tenon_sandbox::{BuildStep, Guest, Image, Sandbox, snapshot_key};

pub use self::engine_file::build as build_engine;
pub(crate) use self::gather::imports;
pub use self::importer::plan_import;
pub(crate) use self::plugin::{export_plugin, sdk_classes};
use self::preload::with_imports;
pub use self::reflect::{ClassKind, PhpClass, reflect};
use crate::manifest::wit_manifest;
use crate::{BodySource, blocking, compile_fault};

include!(concat!(env!("OUT_DIR"), "/php.rs"));

const SNAPSHOT: &str = "tenon:php/snapshot";
/// The file that loads the rest of the prelude.
const LOADER: &str = "prelude/boot.php";

pub(crate) async fn compile(source: BodySource<'_>) -> Result<Guest, Fault> {
    let key = snapshot_key(&key_of(json!([
        source.body,
        source.is_method,
        source.manifest,
        source.imports.digest()
    ]))?);
    engine::link(&cached_image(key, memory_of(source)).await?).await
}

/// A component that holds the engine and the body, and imports nothing but Tenon's world.
pub(crate) async fn export(source: BodySource<'_>) -> Result<Vec<u8>, Fault> {
    let memory = memory_of(source).await?;
    blocking(move || engine::self_contained(&memory)).await
}

async fn memory_of(source: BodySource<'_>) -> Result<Vec<u8>, Fault> {
    let about = json!({ "code": source.body, "is_method": source.is_method, "manifest": wit_manifest(source.manifest) });
    step(&with_imports(source.imports).await?, "load_body", about, &[]).await
}

async fn with_prelude() -> Result<Image, Fault> {
    let load = async {
        let sandbox = Sandbox::shared()?;
        let blank = sandbox.transient_image(&engine::blank_image()?)?;
        let booted = engine::link(&blank).await?.build_step(SNAPSHOT, "boot", ()).await;
        let booted = sandbox.transient_image(&engine::image(&booted.output.map_err(compile_fault)?))?;
        let mut files: Vec<_> = PRELUDE_FILES.iter().map(|(path, text)| (*path, text.as_bytes())).collect();
        files.sort_by_key(|(path, _)| *path != LOADER);
        step(&booted, "load_prelude", json!({}), &files).await
    };
    cached_image(key_of(json!("prelude"))?, load).await
}

/// Awaits `memory` only if no image is cached under `key`.
async fn cached_image(
    key: String,
    memory: impl Future<Output = Result<Vec<u8>, Fault>>,
) -> Result<Image, Fault> {
    let sandbox = Sandbox::shared()?;
    if let Some(image) = sandbox.cached_image(&key) {
        return Ok(image);
    }
    let memory = Box::pin(memory).await?;
    blocking(move || sandbox.image(&key, &engine::image(&memory))).await
}

/// A digest of `inputs`, the engine and the prelude.
fn key_of(inputs: Value) -> Result<String, Fault> {
    Ok(digest(json!([engine_file::read()?.digest, PRELUDE_VERSION, inputs]).to_string()))
}

/// Like [`try_step`], for a step that must leave the host alone.
async fn step(image: &Image, name: &str, about: Value, files: &[(&str, &[u8])]) -> Result<Vec<u8>, Fault> {
    let BuildStep { output, has_used_host } = try_step(image, name, about, files).await?;
    let output = output.map_err(|message| match message.rsplit_once('\0') {
        Some((cause, remedy)) => compile_fault(ErrorMessage::new(cause, remedy.to_owned())),
        None => compile_fault(message),
    })?;
    if has_used_host {
        let cause = "the code used the clock, randomness or an effect as it was loaded";
        return Err(compile_fault(ErrorMessage::new(
            cause,
            "move that out of the top level, a tool's constructor and `properties()`, as into `__invoke`"
                .to_owned(),
        )));
    }
    Ok(output)
}

/// Runs the function `name` of the prelude, which gives an answer or else the engine's memory. An error may end in
/// a null character and a remedy.
async fn try_step(
    image: &Image,
    name: &str,
    about: Value,
    files: &[(&str, &[u8])],
) -> Result<BuildStep, Fault> {
    let request = json!([name, about]).to_string();
    Ok(engine::link(image).await?.build_step(SNAPSHOT, "step", (&*request, files)).await)
}
