//! Finds the engine's module, and builds it from PHP's source.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use tenon_base::{Fault, digest, fault};
use tenon_sandbox::cache_folder;

use super::{ENGINE_FILES, ENGINE_VERSION};
use crate::programs::{last_lines, unconfined};
use crate::rust::write_files;

const CACHE_FOLDER: &str = "php";

/// The name holds the version, because an engine fits only the prelude of its own Tenon.
fn name() -> String {
    format!("tenon-php-{ENGINE_VERSION}.wasm")
}

/// A release has the engine beside the program. Otherwise it is in the cache.
pub(super) fn find() -> Option<PathBuf> {
    let beside_program = env::current_exe().ok().map(|program| program.with_file_name(name()));
    let in_cache = || Some(cache_folder(CACHE_FOLDER)?.join(name()));
    beside_program.filter(|file| file.is_file()).or_else(|| in_cache().filter(|file| file.is_file()))
}

pub(super) struct EngineFile {
    pub wasm: Vec<u8>,
    /// Two builds of one version lay out their memory differently, so an image fits only the build that made it.
    pub digest: String,
}

/// A process keeps the first engine that it reads.
pub(super) fn read() -> Result<&'static EngineFile, Fault> {
    static ENGINE: OnceLock<EngineFile> = OnceLock::new();
    if let Some(engine) = ENGINE.get() {
        return Ok(engine);
    }
    let missing = || fault!(Config, "this Tenon has no PHP engine yet"; "run `tenon build-php`, which takes a few minutes");
    let file = find().ok_or_else(missing)?;
    let wasm = fs::read(&file).map_err(
        |cause| fault!(Config, "cannot read {}: {cause}", file.display(); "let this user read it"),
    )?;
    Ok(ENGINE.get_or_init(|| EngineFile { digest: digest(&wasm), wasm }))
}

/// Builds the PHP engine into the cache unless Tenon has it, and returns its path. With `out`, it also copies the
/// engine to that folder, and returns the copy's path.
pub async fn build(out: Option<&Path>) -> Result<PathBuf, Fault> {
    let file = match find() {
        Some(file) => file,
        None => build_into_cache().await?,
    };
    let Some(folder) = out else { return Ok(file) };
    let copy = folder.join(name());
    // The two paths may lead to one file, which a plain copy would empty.
    let written =
        fs::read(&file).and_then(|engine| fs::create_dir_all(folder).and_then(|()| fs::write(&copy, engine)));
    written.map_err(
        |cause| fault!(Config, "cannot write {}: {cause}", copy.display(); "choose another folder"),
    )?;
    Ok(copy)
}

/// The build runs only pinned code, so it is not confined.
async fn build_into_cache() -> Result<PathBuf, Fault> {
    let failed = |cause: String| fault!(Config, "cannot build the PHP engine: {cause}"; "mend that, and run `tenon build-php` again");
    let folder =
        cache_folder(CACHE_FOLDER).ok_or_else(|| failed("there is no private cache folder".to_owned()))?;
    // PHP's `configure` refuses a path with a space, and a user's home may have one.
    let work = tempfile::tempdir().map_err(|cause| failed(cause.to_string()))?;
    let (scripts, file) = (work.path().join("engine"), folder.join(name()));
    write_files(&scripts, ENGINE_FILES)?;
    crate::announce("Downloading PHP and its compiler, and building the engine. This takes a few minutes.");
    let mut command = unconfined("bash".as_ref());
    command.arg(scripts.join("build.sh")).arg("engine").arg(work.path()).arg(&file);
    let output = command.output().await.map_err(|cause| failed(format!("bash cannot start: {cause}")))?;
    match output.status.success() {
        true => Ok(file),
        false => Err(failed(last_lines(&String::from_utf8_lossy(&output.stderr)))),
    }
}
