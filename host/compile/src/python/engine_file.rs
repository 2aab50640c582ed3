//! A build of the engine as one file, with which Python bodies need no toolchain.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;
use tenon_base::{Fault, fault};

use super::engine::{Build, Index, VERSION};
use crate::blocking;
use crate::engine_file::{self, EngineFile};

fn file() -> EngineFile {
    EngineFile::new("python", &VERSION[VERSION.len() - 16..], "gz")
}

/// The build in the engine's file, if this Tenon has that file.
pub(super) fn read() -> Result<Option<Build>, Fault> {
    let Some(file) = file().find() else { return Ok(None) };
    decode(&engine_file::read(&file)?).map(Some).map_err(|cause| {
        fault!(Config, "the Python engine {} is damaged: {cause}", file.display();
            "install Tenon again, or delete that file and run `tenon build-python`")
    })
}

/// Builds the Python engine's file into the cache unless Tenon has it, and returns its path. With `out`, it also
/// copies the file to that folder, and returns the copy's path.
pub async fn build(out: Option<&Path>) -> Result<PathBuf, Fault> {
    file().provide(out, build_to).await
}

async fn build_to(file: PathBuf) -> Result<PathBuf, Fault> {
    let build = Build::get().await?;
    blocking(move || match write(&build, &file) {
        Ok(()) => Ok(file),
        Err(cause) => Err(fault!(Config, "cannot write {}: {cause}", file.display(); "make room for it")),
    })
    .await
}

/// Writes the index, the module and the memory, each after its length.
fn write(build: &Build, file: &Path) -> io::Result<()> {
    let partial = NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    let mut encoder = GzEncoder::new(partial, Compression::default());
    for part in [&serde_json::to_vec(&build.index)?, &build.module, &build.memory] {
        io::copy(&mut (part.len() as u64).to_le_bytes().chain(&part[..]), &mut encoder)?;
    }
    Ok(encoder.finish()?.persist(file).map(drop)?)
}

fn decode(compressed: &[u8]) -> io::Result<Build> {
    // gzip's checksum is compared only at the end, so everything is read before anything is used.
    let mut bytes = Vec::new();
    GzDecoder::new(compressed).read_to_end(&mut bytes)?;
    let mut rest = &bytes[..];
    let mut next_part = || {
        let length = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
        rest.split_off(..usize::try_from(length).ok()?)
    };
    let (Some(index), Some(module), Some(memory)) = (next_part(), next_part(), next_part()) else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    Ok(Build {
        index: serde_json::from_slice::<Index>(index)?,
        module: module.to_vec(),
        memory: memory.to_vec(),
    })
}
