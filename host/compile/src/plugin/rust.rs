//! Plugins in Rust: cargo, offline, on crates that were fetched before.

use std::path::Path;

use serde_json::Value;
use tenon_base::{Fault, message};

use super::folder::{self, SourceTexts};
use super::{Compiled, PluginBuild};
use crate::compile_fault;
use crate::rust::{RustToolchain, SDK_LOCK, as_component};

pub(super) const TEMPLATE: (&str, SourceTexts) = (
    include_str!("../../templates/rust/lib.rs"),
    &[("Cargo.toml", include_str!("../../templates/rust/Cargo.toml.in")), ("Cargo.lock", SDK_LOCK)],
);

pub(super) async fn build(build: &PluginBuild) -> Result<Compiled, Fault> {
    let toolchain = RustToolchain::find().await?;
    let (manifest, crates) = (build.folder.join("Cargo.toml"), build.build_dir.join("crates"));
    let target = folder::create_dir(&build.build_dir.join("target"))?;
    if !target.join(toolchain.target).exists() {
        crate::announce("Building the plugin's dependencies. The first build takes about a minute.");
    }
    toolchain.vendor(&manifest, &crates).await?;
    let flags = [
        // The host resets a guest's memory after each call, so the stack is small.
        "-Clink-arg=-zstack-size=262144".to_owned(),
        // Components hold the paths of their panics, and must not say where the author's files are.
        format!("--remap-path-prefix={}=", crates.display()),
    ];
    let cargo = toolchain
        .cargo(build.scratch.path(), &crates)?
        .args([
            "build",
            "--release",
            "--lib",
            "--locked",
            "--quiet",
            "--message-format=json-render-diagnostics",
        ])
        .args(["--target", toolchain.target, "--manifest-path"])
        .arg(manifest)
        .env("CARGO_TARGET_DIR", &target)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .writable(&target);
    let output = build.compile(cargo).await?;
    let file = output.stdout.lines().rev().find_map(wasm_file).ok_or_else(|| {
        compile_fault(message!(
            "cargo made no `.wasm` file"; "set `crate-type = [\"cdylib\"]` under [lib] in Cargo.toml"
        ))
    })?;
    let wasm = folder::read(&target.join(toolchain.target).join("release").join(file))?;
    Ok(Compiled { component: as_component(wasm)?, warnings: output.stderr })
}

/// The name of the module that one of cargo's messages announces.
fn wasm_file(message: &str) -> Option<String> {
    let message: Value = serde_json::from_str(message).ok()?;
    let path = message["filenames"]
        .as_array()?
        .iter()
        .filter_map(Value::as_str)
        .find(|file| file.ends_with(".wasm"))?;
    Some(Path::new(path).file_name()?.to_str()?.to_owned())
}
