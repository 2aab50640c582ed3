//! Finds the crates of which the build needs only files.
//!
//! Compiling `componentize-qjs` for its one wasm file would compile a second wasmtime. So these crates are
//! dependencies for no platform. `Cargo.lock` still pins them, and cargo downloads and checks them.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const CRATES: [&str; 2] = ["componentize-qjs", "wasm-rquickjs"];

/// The QuickJS runtime of `componentize-qjs`, and the folder of modules of `wasm-rquickjs`.
pub fn find() -> Result<(PathBuf, PathBuf)> {
    let [runtime, modules] = vendored().map_or_else(downloaded, Ok)?;
    Ok((runtime.join("prebuilt/runtime-sync.wasm"), modules.join("skeleton/src/builtin")))
}

/// `cargo vendor` puts every crate beside this one, and leaves no workspace to ask about.
fn vendored() -> Option<[PathBuf; 2]> {
    let folders = CRATES.map(|name| Path::new("..").join(name));
    folders.iter().all(|folder| folder.is_dir()).then_some(folders)
}

fn downloaded() -> Result<[PathBuf; 2]> {
    let mut cargo = Command::new(env::var("CARGO")?);
    let output =
        cargo.args(["metadata", "--locked", "--format-version=1"]).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "cargo cannot download {CRATES:?}; run `cargo fetch` while online");
    let metadata: Value = serde_json::from_slice(&output.stdout)?;
    let [runtime, modules] = CRATES.map(|name| {
        let package = metadata["packages"].as_array()?.iter().find(|package| package["name"] == name)?;
        Some(Path::new(package["manifest_path"].as_str()?).parent()?.to_owned())
    });
    runtime.zip(modules).map(Into::into).with_context(|| format!("cargo does not list {CRATES:?}"))
}
