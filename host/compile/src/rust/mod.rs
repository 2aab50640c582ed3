//! Rust bodies, and the toolchain and SDK that whole plugins are built with too.
//!
//! A body is one confined run of `rustc`, which can write only in its own folder. So no body can read
//! another's source or change another's build. Components are cached by content, and a cached component needs
//! no toolchain.

mod diagnostics;
mod libraries;
pub(crate) mod sdk;
mod toolchain;

use std::fs;
use std::path::Path;

use serde_json::json;
use tenon_base::{Fault, digest};
use tenon_graph::Manifest;
use tenon_sandbox::{Guest, Sandbox};

use self::diagnostics::Diagnostic;
pub use self::sdk::{SDK, SDK_LOCK, write_files};
pub use self::toolchain::RustToolchain;
use crate::manifest::wit_manifest;
use crate::programs::last_lines;
use crate::{BuildPolicy, compile_fault, confine};

const OUTPUT: &str = "body.wasm";
/// Bounds the work of compiling the module to machine code.
const MAX_WASM_BYTES: u64 = 8 << 20;
const OPTIONS: &[&str] = &[
    "root.rs",
    "--crate-name=body",
    "--crate-type=cdylib",
    "--edition=2024",
    "--error-format=json",
    "--allow=warnings",
    "--extern=anyhow",
    "--extern=serde",
    "--extern=serde_json",
    "--extern=tenon_body",
    "--extern=tenon_sdk",
    "-Copt-level=2",
    "-Cembed-bitcode=no",
    "-Cstrip=debuginfo",
    // As for plugins: the host resets a guest's memory after each call, so the stack is small.
    "-Clink-arg=-zstack-size=262144",
];

pub(crate) async fn compile(body: &str, manifest: &Manifest, policy: &BuildPolicy) -> Result<Guest, Fault> {
    let component = export(body, manifest, policy).await?;
    crate::blocking(move || Sandbox::shared()?.load(&component)).await
}

pub(crate) async fn export(body: &str, manifest: &Manifest, policy: &BuildPolicy) -> Result<Vec<u8>, Fault> {
    let sandbox = Sandbox::shared()?;
    let around = json!([*libraries::VERSION, sdk::BODY_ROOT, OPTIONS, policy.trust.runs_unconfined()]);
    let key = digest(json!([around, body, wit_manifest(manifest)]).to_string());
    if let Some(component) = sandbox.cached_build(&key) {
        return Ok(component);
    }
    policy.trust.check()?;
    let component = as_component(build(body, manifest, policy).await?)?;
    sandbox.cache_build(&key, &component);
    Ok(component)
}

async fn build(body: &str, manifest: &Manifest, policy: &BuildPolicy) -> Result<Vec<u8>, Fault> {
    let toolchain = RustToolchain::find().await?;
    let libraries = libraries::ensure(&toolchain, &policy.trust).await?;
    let scratch = confine::scratch()?;
    let rustc =
        toolchain.rustc(scratch.path()).args(OPTIONS).args(["--target", toolchain.target, "-o", OUTPUT]);
    let rustc = rustc.arg("-L").arg(&libraries).readable(libraries).limits(policy.limits);
    let returning = async |result: &str| {
        write_crate(scratch.path(), body, result, manifest)?;
        rustc.run(&policy.trust).await
    };
    let output = returning("impl Serialize").await?;
    if !output.status.success() {
        let Some(error) = Diagnostic::first_error(&output.stderr) else {
            let cause = output.stderr.lines().find(|line| !line.trim().is_empty()).map(last_lines);
            return Err(compile_fault(format!(
                "rustc failed ({}) {}",
                output.status,
                cause.unwrap_or_default()
            )));
        };
        // A body that only ever fails gives the compiler no type for its result.
        if !(error.needs_type_annotation() && returning("()").await?.status.success()) {
            return Err(compile_fault(error.explain(body)));
        }
    }
    let built = scratch.path().join(OUTPUT);
    if fs::metadata(&built).is_ok_and(|file| file.len() > MAX_WASM_BYTES) {
        return Err(compile_fault(format!("the body compiles to more than {} MB", MAX_WASM_BYTES >> 20)));
    }
    fs::read(built).map_err(|cause| compile_fault(format!("rustc left no component: {cause}")))
}

/// Writes the crate. The wrapper shares the body's first line, so the body's lines keep their numbers.
fn write_crate(folder: &Path, body: &str, result: &str, manifest: &Manifest) -> Result<(), Fault> {
    let parameter = if manifest.nodes.is_empty() { "input" } else { "data" };
    let function = format!(
        "use tenon_body::prelude::*; #[tenon_body::noting_lines] \
         pub fn body(mut {parameter}: Value) -> Result<{result}> {{ {body}\n}}"
    );
    let (brackets, manifest) = (format!("ignored![ {body}\n];"), wit_manifest(manifest).to_string());
    let files = [
        ("root.rs", sdk::BODY_ROOT),
        ("body.rs", &function),
        ("brackets.rs", &brackets),
        ("manifest.json", &manifest),
    ];
    write_files(folder, &files)
}

/// Wraps a core module in a component. Only the WASI target's linker emits a component itself.
pub(crate) fn as_component(wasm: Vec<u8>) -> Result<Vec<u8>, Fault> {
    if wasmparser::Parser::is_component(&wasm) {
        return Ok(wasm);
    }
    let encoded =
        wit_component::ComponentEncoder::default().module(&wasm).and_then(|encoder| encoder.encode());
    encoded.map_err(|cause| compile_fault(format!("the code does not make a component: {cause:#}")))
}
