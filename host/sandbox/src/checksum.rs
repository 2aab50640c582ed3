//! The CRC-32 of a cached file, at about the speed of memory.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::{io, thread};

use crc32fast::Hasher;

/// Small enough to stay in the processor's cache between being read and being summed.
const READ_BYTES: usize = 128 << 10;
/// A shorter part is not worth a thread. Python's engine has several.
const MIN_PART_BYTES: u64 = 8 << 20;

/// The CRC-32 of a file, for what is kept in a [`cache_folder`](crate::cache_folder).
pub fn file_checksum(path: &Path) -> io::Result<u32> {
    let file = File::open(path)?;
    Ok(sum_in_parts(&file, file.metadata()?.len())?.finalize())
}

/// Sums the first `length` bytes.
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
    use super::*;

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
