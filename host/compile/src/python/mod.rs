//! Python bodies, on CPython, and the toolchain and SDK that whole plugins are built with too.
//!
//! All bodies share one engine, which componentize-py builds once from Tenon's own prelude. The modules that
//! a body imports are run inside the sandbox, with nothing granted, and are in a snapshot of the engine's
//! memory. The body is compiled to bytecode there too, and is written into each fresh instance. So the
//! toolchain never sees a body, and an edit neither compiles an interpreter nor imports a module.

mod engine;
mod engine_file;
mod gather;
mod instances;
mod merge;
mod scan;
mod sdk;
mod snapshot;
mod toolchain;

use serde_json::json;
use tenon_base::{ErrorMessage, Fault, digest};
use tenon_sandbox::{Guest, Image, Sandbox};

use self::engine::Engine;
pub use self::engine_file::build as build_engine;
pub(crate) use self::gather::{imports, normalized};
pub use self::sdk::SDK;
use self::snapshot::SnapshotBuilder;
pub use self::toolchain::{OUTPUT, PythonToolchain};
use crate::{BodySource, compile_fault};

const COMPILER: &str = "tenon:python/compiler";

pub(crate) async fn compile(source: BodySource<'_>) -> Result<Guest, Fault> {
    let (sandbox, engine) = (Sandbox::shared()?, Engine::shared().await?);
    let snapshot = SnapshotBuilder::for_body(engine, source)?;
    let memory = snapshot.image().await?;
    let key = digest(json!([snapshot.key(), source.body, source.manifest]).to_string());
    let body = match sandbox.cached_image(&key) {
        Some(body) => body,
        None => sandbox.image(&key, &body_module(engine, &memory, source).await?)?,
    };
    engine.link(&memory, &body)
}

pub(crate) async fn export(source: BodySource<'_>) -> Result<Vec<u8>, Fault> {
    let engine = Engine::shared().await?;
    let snapshot = SnapshotBuilder::for_body(engine, source)?;
    let body = body_module(engine, &snapshot.image().await?, source).await?;
    engine.self_contained(snapshot.memory().await?, body).await
}

async fn body_module(engine: &Engine, memory: &Image, source: BodySource<'_>) -> Result<Vec<u8>, Fault> {
    let arguments = (source.body, &*json!(source.manifest).to_string());
    let compiled = engine.without_body(memory)?.build_step(COMPILER, "compile", arguments).await;
    engine::body(&compiled.output.map_err(|message| match message.rsplit_once('\0') {
        Some((cause, remedy)) => compile_fault(ErrorMessage::new(cause, remedy.to_owned())),
        None => compile_fault(message),
    })?)
}
