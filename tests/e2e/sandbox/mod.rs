//! The claims of docs/security.md that no feature's own tests show, and the fuzzing of parsers.

mod credentials;
mod data;
mod floods;
mod fuzz;
mod manual;
mod mutation;

use std::fs;
use std::path::{Path, PathBuf};

pub fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => path.is_file().then(|| path.to_owned()).into_iter().collect(),
    }
}
