//! Lists the sources of the PHP engine, of its prelude and of the importer, for the binary to embed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

/// Rust code for each list of files, and for a hash of its content.
pub fn constants() -> Result<String> {
    let engine = constant("ENGINE", &[("", "php/engine")])?;
    let importer = constant("IMPORTER", &[("prelude/Tenon/Import/", "php/import")])?;
    Ok(engine + &importer + &constant("PRELUDE", &[("prelude/", "php/prelude"), ("sdk/", "../../sdk/php")])?)
}

fn constant(name: &str, folders: &[(&str, &str)]) -> Result<String> {
    let mut files = Vec::new();
    for (prefix, folder) in folders {
        for path in files_in(folder.as_ref())? {
            files.push((
                format!("{prefix}{}", path.strip_prefix(folder)?.display()),
                fs::read_to_string(path)?,
            ));
        }
    }
    files.sort();
    let version = crate::hash(&files);
    Ok(format!(
        "static {name}_FILES: &[(&str, &str)] = &{files:?};\nconst {name}_VERSION: &str = {version:?};\n"
    ))
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        match entry? {
            entry if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
            entry if entry.file_type()?.is_dir() => files.extend(files_in(&entry.path())?),
            entry => files.push(entry.path()),
        }
    }
    Ok(files)
}
