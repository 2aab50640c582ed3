//! Reading a file only once it is whole.
//!
//! `cp`, `git checkout` and many editors empty or remove a file and then write it. What is read in
//! between may be valid, and lack the very line that asks for an approval or names a provider.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::Stamp;
use super::lease::{ReadLease, Writers};
use crate::{block_in_place, lock};

const MAX_BYTES: u64 = 16 << 20;
/// How long a file must stay truncated or missing before that counts as an edit.
const TRUNCATED_WAIT: Duration = Duration::from_secs(2);
/// How long any other change must last, unless the system shows that the writer has finished.
const CHANGED_WAIT: Duration = Duration::from_millis(100);
/// How long to wait for a file that may never have existed.
const MISSING_WAIT: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_secs(6);
const POLL: Duration = Duration::from_millis(2);

/// Reads whole files. It remembers each file's last text, which is how it recognises a truncated file.
#[derive(Default)]
pub struct FileReader {
    known: Mutex<HashMap<PathBuf, Version>>,
}

/// A file's text at one moment.
#[derive(Clone)]
pub struct Version {
    pub text: Arc<str>,
    pub stamp: Stamp,
}

impl FileReader {
    /// Notes that another process has read this file, so that an empty or missing file counts as truncated.
    pub fn expect(&self, path: &Path) {
        let unknown = Version { text: "\n".into(), stamp: Stamp::default() };
        lock(&self.known).entry(path.to_owned()).or_insert(unknown);
    }

    /// Waits while the file is being written, and fails if that does not end.
    pub fn read(&self, path: &Path) -> io::Result<Version> {
        let began = Instant::now();
        loop {
            let (bytes, stamp, writers) = read_once(path)?;
            let known = lock(&self.known).get(path).cloned();
            if settling_time(&bytes, stamp, writers, known.as_ref()).is_some_and(|time| stamp.age() >= time) {
                let text = String::from_utf8(bytes).map_err(|_| io::Error::other("the file is not UTF-8"))?;
                let version = Version { text: text.into(), stamp };
                lock(&self.known).insert(path.to_owned(), version.clone());
                return Ok(version);
            }
            let is_stalled =
                matches!(writers, Writers::Some) && began.elapsed().max(stamp.age()) > TRUNCATED_WAIT;
            if (is_stalled && began.elapsed() > MISSING_WAIT) || began.elapsed() > LONGEST_WAIT {
                let message = "another program is still writing the file, so it is not read";
                return Err(io::Error::new(io::ErrorKind::ResourceBusy, message));
            }
            block_in_place(|| thread::sleep(POLL));
        }
    }

    /// Waits for files that have just vanished from `folder` to return. Returns whether the folder changed
    /// recently.
    pub fn wait_for_missing(&self, folder: &Path) -> bool {
        let began = Instant::now();
        let is_gone = |path: &PathBuf| path.parent() == Some(folder) && !path.exists();
        // The folder itself may be what is being replaced.
        let age = || folder.ancestors().find_map(Stamp::of).map_or(TRUNCATED_WAIT, Stamp::age);
        if age() >= TRUNCATED_WAIT {
            return false;
        }
        loop {
            let is_any_gone = lock(&self.known).keys().any(is_gone);
            if age().max(began.elapsed()) >= if is_any_gone { TRUNCATED_WAIT } else { MISSING_WAIT } {
                // A file that has been missing this long was deleted, and is not waited for again.
                lock(&self.known).retain(|path, _| !(is_any_gone && is_gone(path)));
                return true;
            }
            block_in_place(|| thread::sleep(POLL));
        }
    }
}

/// Returns how long the file must have been unchanged, or `None` while it is being written.
fn settling_time(bytes: &[u8], stamp: Stamp, writers: Writers, known: Option<&Version>) -> Option<Duration> {
    // A file that was renamed into place was written whole before that.
    let overwritten = known.filter(|known| known.stamp.inode == stamp.inode || bytes.is_empty());
    match (writers, overwritten) {
        _ if known.is_some_and(|known| known.text.as_bytes() == bytes) => Some(Duration::ZERO),
        (Writers::Some, _) => None,
        (_, Some(known)) if known.text.as_bytes().starts_with(bytes) => Some(TRUNCATED_WAIT),
        (_, Some(_)) | (Writers::Unknown, None) => Some(CHANGED_WAIT),
        (Writers::None, None) => Some(Duration::ZERO),
    }
}

fn read_once(path: &Path) -> io::Result<(Vec<u8>, Stamp, Writers)> {
    let file = File::open(path)?;
    let lease = ReadLease::take(&file);
    let stamp = Stamp::from(&file.metadata()?);
    let mut bytes = Vec::new();
    if (&file).take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("the file is larger than 16 MB"));
    }
    let is_torn = Stamp::from(&file.metadata()?) != stamp;
    Ok((bytes, stamp, if is_torn { Writers::Some } else { lease.writers }))
}
