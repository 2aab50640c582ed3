//! Reads the OpenAPI files of `[apis]`, and caches their operations in memory and under `.tenon`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tenon_base::files::{FileReader, Stamp};
use tenon_base::{Fault, block_in_place, digest, fault, lock, new_id};
use tenon_graph::Document;
use tenon_openapi::Description;

use crate::{OWN_FOLDER, Workspace};

/// A smaller file is read about as quickly as its cached form.
const MIN_CACHED_BYTES: usize = 32 << 10;

type LoadedDescription = Result<Arc<Description>, Fault>;

/// The last reading of each file. The project and its tenants share them.
#[derive(Default)]
pub(crate) struct Descriptions(Mutex<HashMap<PathBuf, (Stamp, LoadedDescription)>>);

impl Workspace {
    /// The operations in the file at `spec`, which is relative to the project.
    pub(crate) fn description(&self, spec: &Path) -> LoadedDescription {
        let path = self.root.join(spec).canonicalize().map_err(unreadable)?;
        let writable = self.config.writable_dirs();
        if writable
            .iter()
            .filter_map(|dir| self.root.join(dir).canonicalize().ok())
            .any(|dir| path.starts_with(dir))
        {
            return Err(
                fault!(Config, "a guest may write to its folder"; "move it out of the folders in `dirs`"),
            );
        }
        let stamp = Stamp::of(&path).filter(|stamp| stamp.is_reliable());
        if let Some((_, loaded)) =
            lock(&self.descriptions.0).get(&path).filter(|(known, _)| Some(*known) == stamp)
        {
            return loaded.clone();
        }
        let cache =
            self.root.join(OWN_FOLDER).join("apis").join(&digest(path.as_os_str().as_encoded_bytes())[..32]);
        let loaded = block_in_place(|| -> Result<LoadedDescription, Fault> {
            if let Some(cached) = stamp.and_then(|stamp| read_cached(&cache, stamp)) {
                return Ok(Ok(cached.into()));
            }
            // A failure to read may pass, so it is not remembered.
            let version = FileReader::default().read(&path).map_err(unreadable)?;
            let parsed = parse(spec, &version.text);
            let is_worth_caching = version.text.len() >= MIN_CACHED_BYTES && Some(version.stamp) == stamp;
            if let Some(description) = parsed.as_ref().ok().filter(|_| is_worth_caching)
                && self.make_own_folder().is_ok()
                && let Err(cause) = write_cached(&cache, version.stamp, description)
            {
                tracing::info!("cannot cache the operations of {}: {cause}", spec.display());
            }
            Ok(parsed.map(Arc::new))
        })?;
        lock(&self.descriptions.0).extend(stamp.map(|stamp| (path, (stamp, loaded.clone()))));
        loaded
    }
}

fn parse(spec: &Path, text: &str) -> Result<Description, Fault> {
    let document = Document::parse_foreign(&spec.to_string_lossy(), text).map_err(
        |problem| fault!(Config, "at line {}, {}", problem.line.max(1), problem.message; "correct the file"),
    )?;
    Description::read(document.value())
}

fn unreadable(cause: std::io::Error) -> Fault {
    fault!(Config, "{cause}"; "`spec` must name a JSON or YAML file on this machine")
}

/// The first line of a cached file. Another build of Tenon may read the same description differently.
fn cache_header(stamp: Stamp) -> String {
    let program = std::env::current_exe().ok().and_then(|program| Stamp::of(&program));
    format!("{stamp:?} {program:?}\n")
}

fn read_cached(cache: &Path, stamp: Stamp) -> Option<Description> {
    serde_json::from_str(fs::read_to_string(cache).ok()?.strip_prefix(&cache_header(stamp))?).ok()
}

/// A file that a crash has cut short does not parse, so this needs no sync.
fn write_cached(cache: &Path, stamp: Stamp, description: &Description) -> std::io::Result<()> {
    let temporary = cache.with_extension(new_id());
    cache.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(&temporary, cache_header(stamp) + &serde_json::to_string(description)?)
        .and_then(|()| fs::rename(&temporary, cache))
        .inspect_err(|_| drop(fs::remove_file(&temporary)))
}
