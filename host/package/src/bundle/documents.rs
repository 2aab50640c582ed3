//! A folder of documents as one blob.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tar::{Archive, Builder, EntryType};

use super::{MAX_BYTES, append};
use crate::{Error, Result, files, refused};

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

/// The regular files beneath `folder` that are not hidden, as a knowledge base reads them.
pub fn pack_documents(folder: &Path) -> Result<Vec<u8>> {
    let (mut archive, mut waiting, mut count) = (Builder::new(Vec::new()), vec![String::new()], 0);
    let unreadable = |cause: io::Error| {
        Error::Refused(format!("cannot pack {}: {cause}; make it readable", folder.display()))
    };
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
            check_path(&name)
                .or_else(|cause| refused(format!("cannot pack {}: {cause}; rename it", folder.display())))?;
            if kind.is_dir() {
                waiting.push(name + "/");
            } else if kind.is_file() {
                count += 1;
                let room = MAX_BYTES.saturating_sub(archive.get_ref().len() as u64);
                files::read(&entry.path(), room)
                    .and_then(|content| append(&mut archive, &name, &content))
                    .map_err(unreadable)?;
            }
        }
    }
    if count > MAX_DOCUMENTS {
        return refused(format!("{} has more than {MAX_DOCUMENTS} documents; export less", folder.display()));
    }
    archive.into_inner().map_err(unreadable)
}

/// Makes `folder` whole or not at all, of regular files only.
pub fn unpack_documents(blob: &[u8], folder: &Path) -> Result<()> {
    let unpack = || -> io::Result<()> {
        let parent = folder.parent().unwrap_or(folder);
        let draft = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent))?;
        for (count, entry) in Archive::new(blob).entries()?.enumerate() {
            let mut entry = entry?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            check_path(&name).map_err(io::Error::other)?;
            if entry.header().entry_type() != EntryType::Regular || count == MAX_DOCUMENTS {
                return Err(io::Error::other(format!("{name:?} is not a plain file, or one too many")));
            }
            let path = draft.path().join(name);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = File::create_new(path)?;
            // Nothing checks the folder again, so it must not outlive a loss of power half written.
            io::copy(&mut entry, &mut file).and_then(|_| file.sync_data())?;
        }
        // Another process may have been quicker.
        fs::rename(draft.path(), folder).or_else(|cause| if folder.is_dir() { Ok(()) } else { Err(cause) })
    };
    unpack().or_else(|cause| {
        refused(format!("cannot unpack its documents: {cause}; check the disk, or export it again"))
    })
}
