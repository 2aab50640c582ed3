//! Finds the text that a journal holds already, and writes [references](BackReference) in its place.
//!
//! Long lines and large values are kept as *sources*, and indexed in blocks. New text is looked up in that index,
//! and a hit is extended both ways, as in rsync and xdelta. So a value that is passed on costs one reference, and
//! a value that has been edited costs about its edit.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use tenon_base::{MemoryReservation, is_hex_digit};
use tenon_graph::JsonText;

use super::BackReference;
use super::pending::PendingText;

/// Shorter text is stored as it is.
const MIN_SOURCE_BYTES: usize = 2 << 10;
const BLOCK_BYTES: usize = 128;
/// The oldest sources are forgotten beyond this many bytes. The newest always stays.
const WINDOW_BYTES: usize = 64 << 20;
/// The search skips further the longer it finds nothing, up to this far.
const MAX_SKIP_BYTES: usize = 16 << 10;
/// After its free lookups, a search earns one more for this many bytes. Otherwise text that is full of near matches
/// would be looked up at every byte.
const BYTES_PER_LOOKUP: usize = 16;
const FREE_LOOKUPS: usize = 8 << 10;
const DIGEST_BYTES: usize = 64;

#[derive(Default)]
pub(crate) struct Packer {
    /// The length of the unpacked journal, as far as this packer has seen it.
    position: usize,
    batch_start: usize,
    /// The first line is never packed, because stores search it for a run's thread.
    is_past_first_line: bool,
    /// The sources, by their position.
    sources: BTreeMap<usize, PackedSource>,
    source_bytes: usize,
    /// The position of the newest block with each hash. Its source may have been forgotten.
    blocks: HashMap<u64, usize, RandomState>,
    /// The sources before this position are in `blocks`. The others are indexed once there is text to look up.
    indexed: usize,
    memory: Option<MemoryReservation>,
}

enum PackedSource {
    Line(Box<[u8]>),
    Value(JsonText),
}

/// A part of new text that a source holds too.
struct Match {
    start: usize,
    end: usize,
    /// The position of the source.
    source: usize,
    /// The position of the same text in the journal.
    position: usize,
}

impl PackedSource {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Line(line) => line,
            Self::Value(text) => text.get().as_bytes(),
        }
    }
}

impl Packer {
    /// From now on, sources are kept only while `memory` has room to spare.
    pub fn count_in(&mut self, memory: MemoryReservation) {
        if !memory.reserve_spare(self.source_bytes) {
            (self.sources, self.source_bytes) = Default::default();
        }
        self.memory = Some(memory);
    }

    /// Takes the unpacked batches that were stored before, so that new text can refer to their last lines.
    pub fn continue_after(&mut self, batches: &[Vec<u8>]) {
        let (mut end, mut newest_first) = (batches.iter().map(Vec::len).sum::<usize>(), Vec::new());
        *self = Self {
            position: end,
            is_past_first_line: end > 0,
            memory: self.memory.take(),
            ..Self::default()
        };
        self.memory.iter().for_each(MemoryReservation::clear);
        let mut bytes = 0;
        for batch in batches.iter().rev() {
            end -= batch.len();
            let lines = long_lines(batch).map(|(offset, line)| (end + offset, line)).collect::<Vec<_>>();
            bytes += lines.iter().map(|(_, line)| line.len()).sum::<usize>();
            newest_first.extend(lines.into_iter().rev());
            if bytes > WINDOW_BYTES {
                break;
            }
        }
        newest_first
            .into_iter()
            .rev()
            .for_each(|(position, line)| self.keep(position, PackedSource::Line(line.into())));
    }

    /// The bytes to store for a batch.
    pub fn pack(&mut self, text: PendingText) -> Vec<u8> {
        self.batch_start = self.position;
        if text.values.is_empty() && long_lines(&text.plain).next().is_none() {
            self.position += text.plain.len();
            self.is_past_first_line |= !text.plain.is_empty();
            return text.plain;
        }
        let (mut packed, mut taken) = (Vec::new(), 0);
        for (offset, value) in text.values {
            self.pack_lines(&text.plain[taken..offset], &mut packed);
            self.pack_part(value.get().as_bytes(), || PackedSource::Value(value.clone()), &mut packed);
            taken = offset;
        }
        self.pack_lines(&text.plain[taken..], &mut packed);
        packed
    }

    /// Forgets the last batch, which the store has refused.
    pub fn retract(&mut self) {
        while let Some((&position, _)) = self.sources.range(self.batch_start..).next() {
            self.forget(position);
        }
        self.position = self.batch_start;
        self.indexed = self.indexed.min(self.position);
    }

    fn pack_lines(&mut self, text: &[u8], packed: &mut Vec<u8>) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text).map(|at| at + 1).chain([text.len()]) {
            let line = &text[start..end];
            self.pack_part(line, || PackedSource::Line(line.into()), packed);
            self.is_past_first_line |= line.ends_with(b"\n");
            start = end;
        }
    }

    fn pack_part(&mut self, text: &[u8], as_source: impl FnOnce() -> PackedSource, packed: &mut Vec<u8>) {
        let position = self.position;
        self.position += text.len();
        if text.len() < MIN_SOURCE_BYTES {
            return packed.extend_from_slice(text);
        }
        let matches = if self.is_past_first_line { self.matches_of(text) } else { Vec::new() };
        let (mut taken, mut used) = (0, BTreeMap::<usize, usize>::new());
        for Match { start, end, source, position: earlier } in &matches {
            packed.extend_from_slice(&text[taken..*start]);
            BackReference { distance: position + start - earlier, length: end - start }.write(packed);
            *used.entry(*source).or_default() += end - start;
            taken = *end;
        }
        // The room after a large value is for the rest of its line, which would otherwise move the whole batch.
        packed.reserve(text.len() - taken + MIN_SOURCE_BYTES);
        packed.extend_from_slice(&text[taken..]);
        if matches!(matches[..], [Match { start: 0, end, .. }] if end == text.len()) {
            return;
        }
        // A new version of a value replaces the old one, so that a value which keeps changing is kept once.
        for (source, bytes) in used {
            if bytes >= self.sources[&source].bytes().len() / 8 * 7 {
                self.forget(source);
            }
        }
        self.keep(position, as_source());
    }

    fn matches_of(&mut self, text: &[u8]) -> Vec<Match> {
        self.index_sources();
        let mut matches = Vec::<Match>::new();
        // Any run of `BLOCK_BYTES` offsets within repeated text meets the start of an indexed block.
        let (mut at, mut taken, mut tries_left) = (0, 0, 2 * BLOCK_BYTES);
        let mut lookups = 0;
        while at + BLOCK_BYTES <= text.len() && !self.sources.is_empty() {
            lookups += 1;
            if lookups > FREE_LOOKUPS + at / BYTES_PER_LOOKUP {
                (at, tries_left) = (at + MAX_SKIP_BYTES, BLOCK_BYTES);
            } else if let Some(found) = self.match_at(text, at, taken) {
                // The blocks around the first difference tell alike records apart, so they are tried first.
                (at, taken, tries_left) =
                    ((at + 1).max(found.end.saturating_sub(BLOCK_BYTES - 1)), found.end, 3 * BLOCK_BYTES);
                matches.push(found);
            } else if tries_left == 0 {
                at += (at.saturating_sub(taken) / 2).clamp(2 * BLOCK_BYTES, MAX_SKIP_BYTES);
                tries_left = BLOCK_BYTES;
            } else {
                (at, tries_left) = (at + 1, tries_left - 1);
            }
        }
        matches
    }

    /// The longest match around the block at `at` that begins at `taken` or later.
    fn match_at(&self, text: &[u8], at: usize, taken: usize) -> Option<Match> {
        let position = *self.blocks.get(&self.blocks.hasher().hash_one(&text[at..at + BLOCK_BYTES]))?;
        let (&source, earlier) = self.sources.range(..=position).next_back()?;
        let (earlier, offset) = (earlier.bytes(), position - source);
        let end = at + common_prefix(&text[at..], earlier.get(offset..)?);
        if end < at.max(taken) + BLOCK_BYTES / 2 {
            return None;
        }
        let before = text[taken.min(at)..at].iter().rev().zip(earlier[..offset].iter().rev());
        let start = taken.max(at - before.take_while(|(own, other)| own == other).count());
        // Stores find the blobs that a run owns by searching its bytes for digests, so none may be cut in two.
        let is_digit = |byte: &&u8| is_hex_digit(byte);
        let start = start + text[start..end].iter().take(DIGEST_BYTES + 1).take_while(is_digit).count();
        let end = end - text[start..end].iter().rev().take(DIGEST_BYTES + 1).take_while(is_digit).count();
        (end - start >= BLOCK_BYTES / 2).then(|| Match {
            start,
            end,
            source,
            position: position + start - at,
        })
    }

    fn index_sources(&mut self) {
        if self.blocks.len() > 4 * self.source_bytes / BLOCK_BYTES {
            (self.blocks, self.indexed) = (HashMap::default(), 0);
        }
        for (position, source) in self.sources.range(self.indexed..) {
            let blocks = source.bytes().chunks_exact(BLOCK_BYTES);
            self.blocks.reserve(blocks.len());
            // Of equal blocks in one source the first is kept, since its match can be the longest.
            for (index, block) in blocks.enumerate().rev() {
                self.blocks.insert(self.blocks.hasher().hash_one(block), position + index * BLOCK_BYTES);
            }
            self.indexed = position + 1;
        }
    }

    fn keep(&mut self, position: usize, source: PackedSource) {
        let length = source.bytes().len();
        while let Some((&oldest, _)) = self.sources.first_key_value()
            && self.source_bytes + length > WINDOW_BYTES
        {
            self.forget(oldest);
        }
        if self.memory.as_ref().is_none_or(|memory| memory.reserve_spare(length)) {
            self.source_bytes += length;
            self.sources.insert(position, source);
        }
    }

    fn forget(&mut self, position: usize) {
        let length = self.sources.remove(&position).map_or(0, |source| source.bytes().len());
        self.source_bytes -= length;
        self.memory.iter().for_each(|memory| memory.release(length));
    }
}

/// The lines that are long enough to be sources, each with its offset.
fn long_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next = 0;
    memchr::memchr_iter(b'\n', text).filter_map(move |newline| {
        let start = std::mem::replace(&mut next, newline + 1);
        (next - start >= MIN_SOURCE_BYTES).then(|| (start, &text[start..next]))
    })
}

/// Compares long steps first, since comparing slices is far quicker than comparing bytes.
fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    [4096, 64, 1].into_iter().fold(0, |length, step| {
        let pairs = left[length..].chunks_exact(step).zip(right[length..].chunks_exact(step));
        length + step * pairs.take_while(|(left, right)| left == right).count()
    })
}
