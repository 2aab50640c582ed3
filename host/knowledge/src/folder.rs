//! Lists and reads the files of a knowledge base.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tenon_base::{Fault, fault};

use crate::{ContentHash, digest};

pub const MAX_FILE_MB: usize = 20;

/// Timestamps are coarse, so a file changed this recently could change again and keep its stamp.
const TIMESTAMP_MARGIN: Duration = Duration::from_secs(2);

/// A file in the folder.
pub struct SourceFile {
    pub name: String,
    /// The file's stamp, or `None` if only its content can tell whether it has changed.
    pub stamp: Option<FileVersion>,
    /// The file's path, or the reason why it is skipped.
    path: Result<PathBuf, String>,
}

/// A file's metadata. Equal stamps mean equal content.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileVersion {
    size: u64,
    inode: u64,
    changed: Duration,
}

/// A file's bytes, or the reason why it is skipped.
pub struct Content(pub Result<Vec<u8>, String>);

impl Content {
    pub fn digest(&self) -> ContentHash {
        digest(self.0.as_deref().unwrap_or_else(|reason| reason.as_bytes()))
    }
}

impl SourceFile {
    pub fn read(&mut self) -> Content {
        let content = self.path.as_deref().map_err(String::clone).and_then(read_within_limit);
        if content.is_err() {
            // The failure may be temporary, so the file is read again even if its stamp stays the same.
            self.stamp = None;
        }
        Content(content)
    }
}

fn read_within_limit(path: &Path) -> Result<Vec<u8>, String> {
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    if size > (MAX_FILE_MB << 20) as u64 {
        return Err(format!("it is larger than {MAX_FILE_MB} MB; split it into smaller files"));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn unreadable(error: io::Error) -> String {
    format!("it cannot be read: {error}")
}

/// Everything under `root` that is not hidden, in order of name.
pub fn list(root: &Path) -> Result<Vec<SourceFile>, Fault> {
    let mut sources = Vec::new();
    visit(root, "", &mut sources).map_err(|error| {
        fault!(Config,
            "cannot read the knowledge base {}: {error}", root.display();
            "its documents belong in a folder of that name"
        )
    })?;
    sources.sort_by(|a, b| a.name.cmp(&b.name));
    sources.dedup_by(|a, b| a.name == b.name);
    Ok(sources)
}

fn visit(folder: &Path, prefix: &str, sources: &mut Vec<SourceFile>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let file_name = entry.file_name();
        if file_name.as_encoded_bytes().starts_with(b".") {
            continue;
        }
        let name = format!("{prefix}{}", file_name.display());
        let reason = match entry.metadata() {
            _ if file_name.to_str().is_none() => "its name is not valid Unicode; rename it".to_owned(),
            Ok(metadata) if metadata.is_file() => {
                sources.push(SourceFile { name, stamp: reliable_stamp(&metadata), path: Ok(entry.path()) });
                continue;
            }
            Ok(metadata) if metadata.is_dir() => match visit(&entry.path(), &format!("{name}/"), sources) {
                Ok(()) => continue,
                Err(error) => unreadable(error),
            },
            Ok(metadata) if metadata.is_symlink() => {
                "it is a symbolic link, and links are not followed; copy the file in".to_owned()
            }
            Ok(_) => "it is not a regular file".to_owned(),
            Err(error) => unreadable(error),
        };
        sources.push(SourceFile { name, stamp: None, path: Err(reason) });
    }
    Ok(())
}

/// Uses the inode's ctime, which no program can set back. A file that changed very recently has no stamp.
fn reliable_stamp(metadata: &Metadata) -> Option<FileVersion> {
    let changed = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?;
    let stamp = FileVersion { size: metadata.len(), inode: metadata.ino(), changed };
    (now.abs_diff(changed) > TIMESTAMP_MARGIN).then_some(stamp)
}
