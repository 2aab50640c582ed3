//! What Tenon reads and writes in a plugin's folder, outside confinement.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tenon_base::{Fault, fault, message};

use super::PluginLanguage;

/// Each file's path and text.
pub(super) type SourceTexts = &'static [(&'static str, &'static str)];

pub(super) const SDK: &str = ".tenon/sdk";
pub(super) const BUILD_DIR: &str = ".tenon/build";
/// Tenon or a package manager reads or writes these, and a link would lead them out of the folder.
const USED_UNCONFINED: &[&str] = &[
    ".tenon",
    "Cargo.toml",
    "Cargo.lock",
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "node_modules",
    "requirements.txt",
];

/// Writes the SDK that this binary embeds to where the build and editors look for it.
pub(super) fn write_sdk(folder: &Path, language: PluginLanguage) -> Result<(), Fault> {
    let link = USED_UNCONFINED.iter().map(|name| folder.join(name)).find(|path| path.is_symlink());
    if let Some(link) = link
        .or_else(|| [SDK, BUILD_DIR, ".tenon/.gitignore"].iter().find_map(|own| link_in(&folder.join(own))))
    {
        let message =
            message!("{} is a link, and the build would follow it unconfined", link.display(); "remove it");
        return Err(fault!(InvalidInput, message));
    }
    let (name, files) = language.sdk();
    write(&folder.join(".tenon/.gitignore"), "*\n")?;
    files.iter().try_for_each(|(file, text)| write(&folder.join(SDK).join(name).join(file), text))
}

fn link_in(path: &Path) -> Option<PathBuf> {
    if path.is_symlink() {
        return Some(path.into());
    }
    fs::read_dir(path).ok()?.flatten().find_map(|entry| link_in(&entry.path()))
}

/// Writes a file unless it is unchanged, so that its timestamp triggers no rebuild.
pub(super) fn write(path: &Path, text: &str) -> Result<(), Fault> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text)).map_err(at(path))
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, Fault> {
    fs::read(path).map_err(at(path))
}

pub(super) fn read_text(path: &Path) -> Result<String, Fault> {
    fs::read_to_string(path).map_err(at(path))
}

pub(super) fn canonicalize(path: &Path) -> Result<PathBuf, Fault> {
    fs::canonicalize(path).map_err(at(path))
}

/// Makes a folder, and returns its absolute path.
pub(super) fn create_dir(path: &Path) -> Result<PathBuf, Fault> {
    fs::create_dir_all(path).map_err(at(path))?;
    canonicalize(path)
}

fn at(path: &Path) -> impl Fn(io::Error) -> Fault {
    move |cause| fault!(Config, "{}: {cause}", path.display())
}
