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
use super::lease::{Lease, Writers};
use crate::{block_in_place, lock};

const MAX_BYTES: u64 = 16 << 20;
/// How long a file that has lost its end, or is gone, must stay so for that to count as an edit.
const CUT_SHORT: Duration = Duration::from_secs(2);
/// How long any other change must stand, unless the system shows that the file is finished.
const QUIET: Duration = Duration::from_millis(100);
/// The same for a file that may never have existed.
const GLANCE: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_secs(6);
const POLL: Duration = Duration::from_millis(2);

/// Remembers each file as it was last read, which is how one that is cut short is recognised.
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
    /// For a file that another process has read, so that it counts as cut short if it is empty or gone.
    pub fn expect(&self, path: &Path) {
        let unknown = Version { text: "\n".into(), stamp: Stamp::default() };
        lock(&self.known).entry(path.to_owned()).or_insert(unknown);
    }

    /// Waits while the file is being written, and fails if that does not end.
    pub fn read(&self, path: &Path) -> io::Result<Version> {
        let began = Instant::now();
        loop {
            let (bytes, stamp, writers) = look(path)?;
            let known = lock(&self.known).get(path).cloned();
            if settling_time(&bytes, stamp, writers, known.as_ref()).is_some_and(|time| stamp.age() >= time) {
                let text = String::from_utf8(bytes).map_err(|_| io::Error::other("the file is not UTF-8"))?;
                let version = Version { text: text.into(), stamp };
                lock(&self.known).insert(path.to_owned(), version.clone());
                return Ok(version);
            }
            let is_stalled = matches!(writers, Writers::Some) && began.elapsed().max(stamp.age()) > CUT_SHORT;
            if (is_stalled && began.elapsed() > GLANCE) || began.elapsed() > LONGEST_WAIT {
                let message = "another program is still writing the file, so it is not read";
                return Err(io::Error::new(io::ErrorKind::ResourceBusy, message));
            }
            block_in_place(|| thread::sleep(POLL));
        }
    }

    /// Waits for any file that has only just gone from `folder` to come back. Returns whether the
    /// folder has changed of late.
    pub fn wait_for_missing(&self, folder: &Path) -> bool {
        let began = Instant::now();
        let is_gone = |path: &PathBuf| path.parent() == Some(folder) && !path.exists();
        // The folder itself may be what is being replaced.
        let age = || folder.ancestors().find_map(Stamp::of).map_or(CUT_SHORT, Stamp::age);
        if age() >= CUT_SHORT {
            return false;
        }
        loop {
            let is_any_gone = lock(&self.known).keys().any(is_gone);
            if age().max(began.elapsed()) >= if is_any_gone { CUT_SHORT } else { GLANCE } {
                // What has stayed away so long was deleted, and is not waited for again.
                lock(&self.known).retain(|path, _| !(is_any_gone && is_gone(path)));
                return true;
            }
            block_in_place(|| thread::sleep(POLL));
        }
    }
}

/// How long a file must have been as it is. `None` while it is being written.
fn settling_time(bytes: &[u8], stamp: Stamp, writers: Writers, known: Option<&Version>) -> Option<Duration> {
    // A file that was renamed into place was written whole before that.
    let overwritten = known.filter(|known| known.stamp.inode == stamp.inode || bytes.is_empty());
    match (writers, overwritten) {
        _ if known.is_some_and(|known| known.text.as_bytes() == bytes) => Some(Duration::ZERO),
        (Writers::Some, _) => None,
        (_, Some(known)) if known.text.as_bytes().starts_with(bytes) => Some(CUT_SHORT),
        (_, Some(_)) | (Writers::Unknown, None) => Some(QUIET),
        (Writers::None, None) => Some(Duration::ZERO),
    }
}

fn look(path: &Path) -> io::Result<(Vec<u8>, Stamp, Writers)> {
    let file = File::open(path)?;
    let lease = Lease::take(&file);
    let stamp = Stamp::from(&file.metadata()?);
    let mut bytes = Vec::new();
    if (&file).take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("the file is larger than 16 MB"));
    }
    let is_torn = Stamp::from(&file.metadata()?) != stamp;
    Ok((bytes, stamp, if is_torn { Writers::Some } else { lease.writers }))
}
