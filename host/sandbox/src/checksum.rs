//! Computes the CRC-32 of a cached file, on several threads if the file is large.

use std::fs::{self, File, Metadata};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use crc32fast::Hasher;
use tenon_base::files::Stamp;

/// A buffer of this size stays in the processor's cache between the read and the checksum.
const READ_BYTES: usize = 128 << 10;
/// A shorter part is not worth a thread. The Python engine's file has several parts of this size.
const MIN_PART_BYTES: u64 = 8 << 20;

/// Summing a shorter file takes no longer than reading its receipt.
const MIN_RECEIPT_BYTES: u64 = 256 << 10;
/// For so long after a check, the pages that were summed are still the ones in memory.
const RECEIPT_LIFETIME: Duration = Duration::from_secs(60);

/// A note beside a file, which says that the file has just passed its check. Later commands then skip the
/// check. Any write to the file makes the note invalid.
pub(crate) struct CheckedMarker {
    path: PathBuf,
    version: String,
}

impl CheckedMarker {
    /// Returns `None` for a file that is too short or too new to have a receipt.
    pub fn of(path: &Path, file: &Metadata) -> Option<Self> {
        let stamp = Stamp::from(file);
        (stamp.is_reliable() && file.len() >= MIN_RECEIPT_BYTES)
            .then(|| Self { path: path.with_added_extension("checked"), version: format!("{stamp:?}") })
    }

    pub fn is_fresh(&self) -> bool {
        let age = || fs::metadata(&self.path).ok()?.modified().ok()?.elapsed().ok();
        age().is_some_and(|age| age < RECEIPT_LIFETIME)
            && fs::read_to_string(&self.path).is_ok_and(|version| version == self.version)
    }

    /// A failure costs only another check.
    pub fn write(&self) {
        let _ = fs::write(&self.path, &self.version);
    }
}

/// The CRC-32 of a file in a [`cache_folder`](crate::cache_folder).
pub fn file_checksum(path: &Path) -> io::Result<u32> {
    let file = File::open(path)?;
    Ok(sum_in_parts(&file, file.metadata()?.len())?.finalize())
}

/// Computes the checksum of the first `length` bytes.
pub(crate) fn sum_in_parts(file: &File, length: u64) -> io::Result<Hasher> {
    if length < 2 * MIN_PART_BYTES {
        return sum(file, 0..length);
    }
    let parts = (length / MIN_PART_BYTES).min(thread::available_parallelism().map_or(1, usize::from) as u64);
    let range = |part: u64| length * part / parts..length * (part + 1) / parts;
    thread::scope(|scope| {
        let spawn = |part| thread::Builder::new().spawn_scoped(scope, move || sum(file, range(part)));
        let others = (1..parts).map(spawn).collect::<io::Result<Vec<_>>>()?;
        let mut whole = sum(file, range(0))?;
        for other in others {
            whole.combine(&other.join().expect("summing does not panic")?);
        }
        Ok(whole)
    })
}

fn sum(file: &File, range: Range<u64>) -> io::Result<Hasher> {
    let (mut hasher, mut buffer) = (Hasher::new(), vec![0; READ_BYTES]);
    for start in range.clone().step_by(READ_BYTES) {
        let piece = &mut buffer[..(range.end - start).min(READ_BYTES as u64) as usize];
        file.read_exact_at(piece, start)?;
        hasher.update(piece);
    }
    Ok(hasher)
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use tenon_base::files::RACY;

    use super::*;

    #[test]
    fn a_receipt_holds_until_its_file_is_written_or_it_has_aged() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("code");
        let written = |byte| {
            fs::write(&path, vec![byte; MIN_RECEIPT_BYTES as usize]).unwrap();
            thread::sleep(2 * RACY);
            CheckedMarker::of(&path, &fs::metadata(&path).unwrap()).unwrap()
        };
        let first = written(1);
        assert!(!first.is_fresh());
        first.write();
        assert!(first.is_fresh());

        let second = written(2);
        assert!(!second.is_fresh());
        second.write();
        File::open(&second.path).unwrap().set_modified(SystemTime::now() - RECEIPT_LIFETIME).unwrap();
        assert!(!second.is_fresh());
    }

    #[test]
    fn a_sum_in_parts_is_that_of_the_whole() {
        let mut bytes = vec![0; 3 * MIN_PART_BYTES as usize + 7];
        fastrand::Rng::with_seed(15).fill(&mut bytes);
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(&bytes, 0).unwrap();
        for length in [0, 1, READ_BYTES, READ_BYTES + 1, 2 * MIN_PART_BYTES as usize, bytes.len()] {
            assert_eq!(
                sum_in_parts(&file, length as u64).unwrap().finalize(),
                crc32fast::hash(&bytes[..length])
            );
        }
    }
}
