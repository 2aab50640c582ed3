//! Python bodies, on CPython, and the toolchain and SDK that whole plugins are built with too.
//!
//! All bodies share one engine, which componentize-py builds once from Tenon's own prelude. A body is
//! compiled to bytecode inside the sandbox, with nothing granted, and is written into each fresh instance of
//! the engine. So the toolchain never sees a body, and an edit compiles no interpreter.

mod engine;
mod instances;
mod merge;
mod sdk;
mod toolchain;

use serde_json::json;
use tenon_base::{Fault, digest};
use tenon_graph::Manifest;
use tenon_sandbox::{Guest, Image, Sandbox};

pub(crate) use self::sdk::PLUGIN_WIT;
pub use self::sdk::SDK;
pub use self::toolchain::{OUTPUT, PythonToolchain};
use crate::compile_fault;

const COMPILER: &str = "tenon:python/compiler";

pub(crate) async fn compile(body: &str, manifest: &Manifest) -> Result<Guest, Fault> {
    let image = image(json!([body, manifest]).to_string(), body_module(body, manifest)).await?;
    link(&image).await
}

pub(crate) async fn export(body: &str, manifest: &Manifest) -> Result<Vec<u8>, Fault> {
    engine::self_contained(body_module(body, manifest).await?).await
}

async fn body_module(body: &str, manifest: &Manifest) -> Result<Vec<u8>, Fault> {
    let compiler = link(&image(String::new(), async { engine::body(&[]) }).await?).await?;
    let compiled = compiler.build_step(COMPILER, "compile", (body, &json!(manifest).to_string())).await;
    engine::body(&compiled.output.map_err(compile_fault)?)
}

/// `source` is the cache key, and must determine `module`. `module` is awaited only on a cache miss.
async fn image(source: String, module: impl Future<Output = Result<Vec<u8>, Fault>>) -> Result<Image, Fault> {
    let (sandbox, key) = (Sandbox::shared()?, digest(format!("{} body {source}", *engine::VERSION)));
    match sandbox.cached_image(&key) {
        Some(image) => Ok(image),
        None => sandbox.image(&key, &module.await?),
    }
}

async fn link(body: &Image) -> Result<Guest, Fault> {
    Sandbox::shared()?.link(engine::shared().await?, engine::BODY_IMPORT, body)
}
