//! Stores a journal's repeated text once. This is a stored format.
//!
//! A stored batch is JSON Lines in which a long stretch that the journal holds already is replaced by a
//! [`BackReference`]. [`unpack`] gives back exactly the lines that were written, so no reader of entries knows of this.

mod packer;
mod pending;
#[cfg(test)]
mod tests;

use std::io::Write;

use tenon_base::{MemoryAccount, Result, refused};

pub(crate) use self::packer::Packer;
pub(crate) use self::pending::PendingText;
use super::Entry;

/// The byte on both sides of a reference. JSON cannot hold it.
const MARK: u8 = 0x1a;

/// Stands for the `length` bytes that began `distance` bytes earlier in the unpacked journal, within one batch.
/// It is written as `DISTANCE,LENGTH` in decimal, between two marks.
struct BackReference {
    distance: usize,
    length: usize,
}

impl BackReference {
    fn write(&self, packed: &mut Vec<u8>) {
        let mark = char::from(MARK);
        write!(packed, "{mark}{},{}{mark}", self.distance, self.length).expect("a vector takes any write");
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let (distance, length) = str::from_utf8(text).ok()?.split_once(',')?;
        Some(Self { distance: distance.parse().ok()?, length: length.parse().ok()? })
    }
}

/// The parts of a stored batch: plain text, and the reference that follows it, if any.
fn parts(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], Option<BackReference>)> {
    std::iter::from_fn(move || {
        let mut marks = memchr::memchr_iter(MARK, rest);
        let reference = marks.next().zip(marks.next()).and_then(|(open, close)| {
            Some((&rest[..open], BackReference::parse(&rest[open + 1..close])?, &rest[close + 1..]))
        });
        match reference {
            Some((plain, reference, after)) => {
                rest = after;
                Some((plain, Some(reference)))
            }
            // A malformed reference stays in the text, where the JSON parser refuses it.
            None => (!rest.is_empty()).then(|| (std::mem::take(&mut rest), None)),
        }
    })
}

/// The length of stored batches once they are unpacked. A few bytes can stand for any length, so this refuses
/// batches whose text and values could not both fit in the machine's memory.
pub fn unpacked_length(batches: &[Vec<u8>]) -> Result<usize> {
    let lengths = batches.iter().flat_map(|batch| parts(batch)).map(|(plain, reference)| {
        plain.len().saturating_add(reference.map_or(0, |reference| reference.length))
    });
    let length = lengths.fold(0, usize::saturating_add);
    if length > MemoryAccount::machine_bytes() / 2 {
        return Err(refused!(TooLarge,
            "this journal expands to {} MB, which is more than half of this machine's memory", length >> 20;
            "read it on a larger machine, or cancel the run"
        ));
    }
    Ok(length)
}

/// Whether these stored batches can be unpacked without the batches before them.
pub fn is_self_contained(batches: &[Vec<u8>]) -> bool {
    let mut position = 0_usize;
    batches.iter().flat_map(|batch| parts(batch)).all(|(plain, reference)| {
        let BackReference { distance, length } =
            reference.unwrap_or(BackReference { distance: 0, length: 0 });
        let start = position.saturating_add(plain.len());
        position = start.saturating_add(length);
        distance <= start
    })
}

/// The lines of a journal's stored batches.
pub fn unpack(batches: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    unpack_after(Vec::new(), batches)
}

/// Like [`unpack`], for a journal whose `earlier` batches are unpacked already.
pub fn unpack_after(mut earlier: Vec<Vec<u8>>, batches: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    unpacked_length(&batches)?;
    let ends = earlier.iter().scan(0, |end, batch| {
        *end += batch.len();
        Some(*end)
    });
    let mut starts: Vec<_> = [0].into_iter().chain(ends).collect();
    for mut batch in batches {
        if memchr::memchr(MARK, &batch).is_some() {
            batch = unpack_next(&earlier, &starts, batch).ok_or_else(
                || refused!(Invalid, "this journal refers to text that it does not hold"; "restore a backup"),
            )?;
        }
        starts.push(starts[earlier.len()] + batch.len());
        earlier.push(batch);
    }
    Ok(earlier)
}

/// Unpacks the batch after `earlier`. `starts` has the position of each of them, and then its own.
fn unpack_next(earlier: &[Vec<u8>], starts: &[usize], packed: Vec<u8>) -> Option<Vec<u8>> {
    let mut lines = Vec::new();
    lines.try_reserve_exact(unpacked_length(std::slice::from_ref(&packed)).ok()?).ok()?;
    for (plain, reference) in parts(&packed) {
        lines.extend_from_slice(plain);
        let Some(BackReference { distance, length }) = reference else { continue };
        let position = (starts[earlier.len()] + lines.len()).checked_sub(distance)?;
        let index = starts.partition_point(|start| *start <= position) - 1;
        let range = position - starts[index]..(position - starts[index]).checked_add(length)?;
        match earlier.get(index) {
            Some(batch) => lines.extend_from_slice(batch.get(range)?),
            None if range.end <= lines.len() => lines.extend_from_within(range),
            None => return None,
        }
    }
    Some(lines)
}
