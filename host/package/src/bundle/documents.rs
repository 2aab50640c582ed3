//! Packs a folder of documents into one blob, and unpacks it.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tar::{Archive, Builder, EntryType};

use tenon_base::{message, refused};

use super::{MAX_BYTES, append};
use crate::{Result, files, refuse};

const MAX_DOCUMENTS: usize = 100_000;
const MAX_PATH_BYTES: usize = 1024;

/// Refuses a path that could lead out of its folder, or to a hidden file.
pub fn check_path(path: &str) -> Result<(), String> {
    let is_plain = |part: &str| {
        !part.is_empty() && !part.starts_with('.') && !part.contains(|c: char| c.is_control() || c == '\\')
    };
    if path.len() <= MAX_PATH_BYTES && path.split('/').all(is_plain) {
        return Ok(());
    }
    Err(format!("{:?} is not a plain path within it", format!("{path:.100}")))
}

/// Packs the regular files under `folder` that are not hidden, which are those that a knowledge base reads.
pub fn pack_documents(folder: &Path) -> Result<Vec<u8>> {
    let (mut archive, mut waiting, mut count) = (Builder::new(Vec::new()), vec![String::new()], 0);
    let unreadable =
        |cause: io::Error| refused!(Invalid, "cannot pack {}: {cause}", folder.display(); "make it readable");
    while let Some(prefix) = waiting.pop() {
        let mut entries = fs::read_dir(folder.join(&prefix))
            .and_then(Iterator::collect::<io::Result<Vec<_>>>)
            .map_err(unreadable)?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.'));
            let (Some(name), kind) =
                (name.map(|name| prefix.clone() + &name), entry.file_type().map_err(unreadable)?)
            else {
                continue;
            };
            check_path(&name).or_else(|cause| {
                refuse(message!("cannot pack {}: {cause}", folder.display(); "rename it"))
            })?;
            if kind.is_dir() {
                waiting.push(name + "/");
            } else if kind.is_file() {
                count += 1;
                let bytes_left = MAX_BYTES.saturating_sub(archive.get_ref().len() as u64);
                files::read(&entry.path(), bytes_left)
                    .and_then(|content| append(&mut archive, &name, &content))
                    .map_err(unreadable)?;
            }
        }
    }
    if count > MAX_DOCUMENTS {
        return refuse(
            message!("{} has more than {MAX_DOCUMENTS} documents", folder.display(); "export less"),
        );
    }
    archive.into_inner().map_err(unreadable)
}

/// Creates `folder` atomically. The blob may hold only regular files.
pub fn unpack_documents(blob: &[u8], folder: &Path) -> Result<()> {
    let unpack = || -> io::Result<()> {
        let parent = folder.parent().unwrap_or(folder);
        let temporary = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent))?;
        for (count, entry) in Archive::new(blob).entries()?.enumerate() {
            let mut entry = entry?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            check_path(&name).map_err(io::Error::other)?;
            if entry.header().entry_type() != EntryType::Regular || count == MAX_DOCUMENTS {
                return Err(io::Error::other(format!(
                    "{name:?} is not a regular file, or there are too many files"
                )));
            }
            let path = temporary.path().join(name);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = File::create_new(path)?;
            // Nothing checks the folder again, so a power loss must not leave a file half written.
            io::copy(&mut entry, &mut file).and_then(|_| file.sync_data())?;
        }
        // Another process may have unpacked the same folder first.
        fs::rename(temporary.path(), folder)
            .or_else(|cause| if folder.is_dir() { Ok(()) } else { Err(cause) })
    };
    unpack().or_else(|cause| {
        refuse(message!("cannot unpack its documents: {cause}"; "check the disk, or export it again"))
    })
}
