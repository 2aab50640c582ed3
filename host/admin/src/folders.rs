//! The files and folders that a change may name.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use tenon_base::{Result, refused};

use crate::tables::{main_text, members, strings};

/// The host's package managers work in these.
const PACKAGE_FOLDERS: [&str; 3] = ["node_modules", "vendor", "python_modules"];

/// Returns the real path, relative to the project. Fails if that is outside the project or hidden. The file
/// need not exist.
pub fn inside(root: &Path, written: &str) -> Result<PathBuf> {
    let is_plain = |path: &Path| {
        path.components().all(|part| match part {
            Component::Normal(name) => !name.as_encoded_bytes().starts_with(b"."),
            part => part == Component::CurDir,
        })
    };
    let whole = root.join(written);
    let real = whole.ancestors().find(|path| path.symlink_metadata().is_ok()).and_then(|existing| {
        let real = existing.canonicalize().ok()?.join(whole.strip_prefix(existing).ok()?);
        Some(real.strip_prefix(root).ok()?.to_owned())
    });
    real.filter(|real| is_plain(Path::new(written)) && is_plain(real)).ok_or_else(|| {
        refused!(Denied,
            "`{written:.200}` is outside the project or hidden, so the studio cannot use it";
            "give a path inside the project, or edit tenon.toml itself"
        )
    })
}

/// Checks a new entry of `dirs`. A guest that could change a program of the host's would run outside its sandbox.
pub fn check_granted(root: &Path, entry: &Value, settings: &Value) -> Result<()> {
    let written = main_text(entry, "path");
    let folder = inside(root, written)?;
    if entry["write"] != true {
        return Ok(());
    }
    let top = folder.iter().next().unwrap_or_default().to_string_lossy().to_lowercase();
    let programs = members(&settings["mcp"]).filter(|(_, server)| server.get("command").is_some());
    let mut words =
        programs.flat_map(|(_, server)| strings(server, &[])).map(|(_, text)| text.to_lowercase());
    let is_named = |text: String| text.split(|c: char| "/=:. ".contains(c)).any(|word| word == top);
    if top.is_empty()
        || PACKAGE_FOLDERS.contains(&top.as_str())
        || top.contains(['.', ' '])
        || words.any(is_named)
    {
        return Err(refused!(Denied,
            "`{written}` may hold programs that this machine runs, so the studio cannot let a guest write there";
            "choose a folder for data alone, such as `out`"
        ));
    }
    Ok(())
}
