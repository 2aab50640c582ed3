//! Finds the engine's module, and builds it from PHP's source.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tenon_base::{Fault, digest, fault};

use super::{ENGINE_FILES, ENGINE_VERSION};
use crate::engine_file::{self, EngineFile};
use crate::programs::{last_lines, unconfined};
use crate::rust::write_files;

pub(super) fn file() -> EngineFile {
    EngineFile::new("php", ENGINE_VERSION, "wasm")
}

pub(super) struct EngineModule {
    pub wasm: Vec<u8>,
    /// Two builds of one version lay out their memory differently, so an image fits only the build that made it.
    pub digest: String,
}

/// A process keeps the first engine that it reads.
pub(super) fn read() -> Result<&'static EngineModule, Fault> {
    static ENGINE: OnceLock<EngineModule> = OnceLock::new();
    if let Some(engine) = ENGINE.get() {
        return Ok(engine);
    }
    let missing = || fault!(Config, "this Tenon has no PHP engine yet"; "run `tenon build-php`, which takes a few minutes");
    let wasm = engine_file::read(&file().find().ok_or_else(missing)?)?;
    Ok(ENGINE.get_or_init(|| EngineModule { digest: digest(&wasm), wasm }))
}

/// Builds the PHP engine into the cache unless Tenon has it, and returns its path. With `out`, it also copies the
/// engine to that folder, and returns the copy's path.
pub async fn build(out: Option<&Path>) -> Result<PathBuf, Fault> {
    file().provide(out, build_to).await
}

/// The build runs only pinned code, so it is not confined.
async fn build_to(file: PathBuf) -> Result<PathBuf, Fault> {
    let failed = |cause: String| fault!(Config, "cannot build the PHP engine: {cause}"; "mend that, and run `tenon build-php` again");
    // PHP's `configure` refuses a path with a space, and a user's home may have one.
    let work = tempfile::tempdir().map_err(|cause| failed(cause.to_string()))?;
    let scripts = work.path().join("engine");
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
