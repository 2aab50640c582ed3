//! `--attach` and `--out`.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tenon::{Attachment, Error, FileEntry, Result};
use tenon_base::{message, refused};

use super::CommandContext;
use crate::view;

/// The most content that waits in memory for the run to store it.
const MAX_HELD_BYTES: usize = 20 << 20;

impl CommandContext {
    /// Small files are stored with their run, so a command that starts no run leaves none behind. The others
    /// are stored at once, so that only one is in memory, and are returned without their content.
    pub(super) async fn attach(&self, paths: &[PathBuf]) -> Result<Vec<Attachment>> {
        // All the files are checked before any is stored.
        let opened = paths.iter().map(|path| open(path)).collect::<Result<Vec<_>>>()?;
        let (mut attachments, mut room) = (Vec::new(), MAX_HELD_BYTES);
        for (path, (file, size)) in paths.iter().zip(opened) {
            let mut content = Attachment::buffer(size);
            file.take(Attachment::MAX_BYTES as u64 + 1)
                .read_to_end(&mut content)
                .map_err(unreadable(path))?;
            let left = room.checked_sub(content.len());
            let attachment =
                Attachment::from_vec("", &path.file_name().unwrap_or_default().to_string_lossy(), content)?;
            if let Some(left) = left {
                room = left;
                attachments.push(attachment);
                continue;
            }
            let FileEntry { storage_key, name, mime_type, .. } = attachment.entry().clone();
            self.project.uploads().save(attachment).await?;
            attachments.push(Attachment::uploaded(storage_key, &name, &mime_type)?);
        }
        Ok(attachments)
    }

    /// Saves a result's files in `out`. Without `out`, this only says how to get them.
    pub(super) async fn save_files(&self, files: &[FileEntry], out: Option<&Path>) -> Result<()> {
        let Some(folder) = out else {
            if !files.is_empty() && !self.is_json {
                view::note(format_args!(
                    "The result has {}, which --out DIR saves.",
                    view::count(files.len(), "file")
                ));
            }
            return Ok(());
        };
        for FileEntry { storage_key, name, .. } in files {
            let content = self.project.uploads().get(storage_key).await?;
            let path = save(folder, &FileEntry::safe_name(name), &content).map_err(unwritable(folder))?;
            view::note(format_args!("Saved {}.", path.display()));
        }
        Ok(())
    }
}

/// Creates the folder before the run, so that a wrong one costs no work.
pub(super) fn prepare_out(out: Option<&Path>) -> Result<()> {
    out.map_or(Ok(()), |folder| fs::create_dir_all(folder).map_err(unwritable(folder)))
}

fn open(path: &Path) -> Result<(File, usize)> {
    let file = File::open(path).map_err(unreadable(path))?;
    let size = file.metadata().map_err(unreadable(path))?.len() as usize;
    Attachment::check_size(&path.to_string_lossy(), size).map(|()| (file, size))
}

/// Never replaces anything: a name that is taken by other content gets a number.
fn save(folder: &Path, name: &str, content: &[u8]) -> io::Result<PathBuf> {
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let is_same = |path: &Path| {
        let has_size =
            path.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() == content.len() as u64);
        has_size && fs::read(path).is_ok_and(|found| found == content)
    };
    let (mut path, mut number) = (folder.join(name), 1);
    loop {
        match File::create_new(&path) {
            Ok(mut file) => {
                return file.write_all(content).inspect_err(|_| _ = fs::remove_file(&path)).map(|()| path);
            }
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            Err(_) if is_same(&path) => return Ok(path),
            Err(_) => number += 1,
        }
        path = folder.join(format!("{stem}-{number}{extension}"));
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| refused!(Invalid, "cannot read {}: {cause}", path.display())
}

fn unwritable(folder: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| {
        Error::System(
            message!("cannot save files in {}: {cause}", folder.display(); "give --out another folder"),
        )
    }
}
