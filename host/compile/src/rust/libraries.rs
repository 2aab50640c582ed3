//! The libraries that every body links, built once for each toolchain and kept in the user's cache.
//!
//! No body is present while they are built, and a body's compiler can only read them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tenon_base::{Fault, digest, fault};
use tenon_sandbox::{cache_folder, file_checksum};

use super::sdk::{BODY_SUPPORT, SDK, SDK_LOCK, unwritable, write_files};
use super::toolchain::RustToolchain;
use crate::confine::{BuildLimits, BuildTrust};
use crate::programs::last_lines;

/// The workspace's root package is empty, because cargo renames the library of the package that it builds.
const WORKSPACE: &str = r#"
[workspace]

[package]
name = "top"
edition = "2024"

[dependencies]
tenon-body = { path = "body" }

[profile.release]
codegen-units = 1

[profile.release.build-override]
codegen-units = 16
"#;
/// Holds the checksum of each other file in the folder.
const CHECKSUMS: &str = "checksums.json";
const UNFINISHED: &str = "unfinished-";
const LIMITS: BuildLimits = BuildLimits { memory_bytes: 16 << 30, ..BuildLimits::LARGE };

/// A digest of the libraries' source.
pub(super) static VERSION: LazyLock<String> =
    LazyLock::new(|| digest(json!([WORKSPACE, SDK_LOCK, SDK, BODY_SUPPORT]).to_string()));

/// The libraries' folder. It is created atomically, and is rebuilt if it is damaged.
pub(super) async fn ensure(toolchain: &RustToolchain, trust: &BuildTrust) -> Result<PathBuf, Fault> {
    let cache = cache_folder("rust").ok_or_else(|| {
        fault!(
            Config, "Rust bodies need a cache folder"; "set `TENON_CACHE_DIR` to one that only you can open"
        )
    })?;
    let folder = cache.join(&digest(format!("{} {}", *VERSION, toolchain.identity()))[..32]);
    if is_intact(&folder).await {
        return Ok(folder);
    }
    crate::announce("Building the libraries of Rust bodies. This happens once, and may take a minute.");
    let _lock = lock(&cache).await.map_err(unwritable(&cache))?;
    if !is_intact(&folder).await {
        let scratch = prepare(&cache)?;
        let built = build(toolchain, scratch.path(), trust).await?;
        publish(&built, &scratch.path().join("libraries"), &folder).map_err(unwritable(&cache))?;
    }
    Ok(folder)
}

async fn is_intact(folder: &Path) -> bool {
    let folder = folder.to_owned();
    crate::blocking(move || {
        let stored = fs::read(folder.join(CHECKSUMS)).ok();
        stored.is_some() && stored == checksums(&folder).ok()
    })
    .await
}

fn checksums(folder: &Path) -> io::Result<Vec<u8>> {
    let mut sums = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name() != CHECKSUMS {
            sums.insert(entry.file_name().to_string_lossy().into_owned(), file_checksum(&entry.path())?);
        }
    }
    Ok(serde_json::to_vec(&sums)?)
}

async fn lock(cache: &Path) -> io::Result<File> {
    let file = File::create(cache.join("lock"))?;
    tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?
}

fn prepare(cache: &Path) -> Result<tempfile::TempDir, Fault> {
    for entry in fs::read_dir(cache).map_err(unwritable(cache))?.flatten() {
        // A build that was killed leaves its unfinished folder behind.
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    let scratch = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(cache).map_err(unwritable(cache))?;
    let source = scratch.path().join("sdk");
    write_files(&source, &[("Cargo.toml", WORKSPACE), ("Cargo.lock", SDK_LOCK), ("src/lib.rs", "")])?;
    write_files(&source.join("rust"), SDK)?;
    write_files(&source.join("body"), BODY_SUPPORT)?;
    Ok(scratch)
}

/// The libraries for wasm, and the macros, which the compiler loads.
async fn build(toolchain: &RustToolchain, scratch: &Path, trust: &BuildTrust) -> Result<Vec<PathBuf>, Fault> {
    let (manifest, vendored) = (scratch.join("sdk/Cargo.toml"), scratch.join("crates"));
    toolchain.vendor(&manifest, &vendored).await?;
    let cargo = toolchain
        .cargo(scratch, &vendored)?
        .args(["build", "--release", "--locked", "--quiet", "--message-format=json-render-diagnostics"])
        .args(["--target", toolchain.target, "--manifest-path"])
        .arg(manifest)
        // Components hold the paths of their panics, and must not say where the user's cache is.
        .env("CARGO_ENCODED_RUSTFLAGS", format!("--remap-path-prefix={}=", scratch.display()));
    let output = cargo.limits(LIMITS).run(trust).await?;
    if !output.status.success() {
        let cause = last_lines(&output.stderr);
        let remedy = "they need Rust 1.95 or later, which `rustup update` installs";
        return Err(fault!(Config, "cannot build the libraries of Rust bodies: {cause}"; "{remedy}"));
    }
    let (for_wasm, mut built) = (scratch.join("sdk/target").join(toolchain.target), Vec::new());
    for message in output.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let is_macro = message["target"]["kind"][0] == "proc-macro";
        let files = message["filenames"].as_array().into_iter().flatten().filter_map(Value::as_str);
        built.extend(files.map(PathBuf::from).filter(|file| is_macro || file.starts_with(&for_wasm)));
    }
    Ok(built)
}

fn publish(files: &[PathBuf], staging: &Path, folder: &Path) -> io::Result<()> {
    fs::create_dir(staging)?;
    for file in files {
        let moved = staging.join(file.file_name().unwrap_or_default());
        fs::rename(file, &moved)?;
        File::open(moved)?.sync_all()?;
    }
    fs::write(staging.join(CHECKSUMS), checksums(staging)?)?;
    File::open(staging.join(CHECKSUMS))?.sync_all()?;
    File::open(staging)?.sync_all()?;
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::rename(staging, folder)
}
