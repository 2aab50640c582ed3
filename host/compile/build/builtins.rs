//! Collects the built-in modules: our own, and those of `wasm-rquickjs` that ours lead to.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;

/// The text of each built-in file, by the path that `src/js/builtins.rs` knows it by.
pub fn collect(upstream: &Path) -> Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    read_all(Path::new("builtins"), "", &mut files)?;
    read_all(upstream, "upstream/", &mut files)?;
    Ok(files)
}

fn read_all(folder: &Path, prefix: &str, files: &mut BTreeMap<String, String>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            read_all(&entry.path(), &format!("{name}/"), files)?;
        } else if name.ends_with(".js") || name.ends_with(".json") {
            files.insert(name, fs::read_to_string(entry.path())?);
        }
    }
    Ok(())
}
