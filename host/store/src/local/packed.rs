//! A sorted map in sled that packs neighbouring rows into one value.
//!
//! sled opens in time proportional to its pages, and a page holds at most 16 values. With dozens of rows in
//! each value, 100,000 runs take a few hundred pages instead of tens of thousands. A chunk's key is at least
//! its last row's key, and less than the next chunk's first row's key.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::error::{LocalError, Result};
use super::frame::{self, Bytes};

/// This size keeps a page well under 128 KiB, at which sled moves it to a file that it never syncs.
const CHUNK_BYTES: usize = 3 << 10;
/// The key of the last chunk. No row's key begins with this byte.
const LAST: &[u8] = &[0xff];

/// New values by key; `None` deletes.
pub type RowChanges = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

pub fn get(tree: &sled::Tree, key: &[u8]) -> Result<Option<Vec<u8>>> {
    let mut found = None;
    scan(tree, key, key, |first, value| {
        found = (first == key).then(|| value.to_vec());
        Ok(ControlFlow::Break(()))
    })?;
    Ok(found)
}

/// Visits, in order, the rows whose keys begin with `prefix` and do not sort before `from`.
pub fn scan(
    tree: &sled::Tree,
    prefix: &[u8],
    from: &[u8],
    mut visit: impl FnMut(&[u8], &[u8]) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let from = from.max(prefix);
    for chunk in tree.range(from..).values() {
        let chunk = chunk?;
        let mut rows = ChunkReader::new(&chunk);
        while let Some((key, value)) = rows.read()? {
            if key >= from && (!key.starts_with(prefix) || visit(key, value)?.is_break()) {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// The sled batch that makes the changes.
pub fn rewrite(tree: &sled::Tree, changes: RowChanges) -> Result<sled::Batch> {
    let mut batch = sled::Batch::default();
    let mut changes = changes.into_iter().peekable();
    while let Some((first, _)) = changes.peek() {
        let next_chunk = tree.range(first.as_slice()..).next().transpose()?;
        let (bound, chunk) = next_chunk.unwrap_or_else(|| (LAST.into(), sled::IVec::default()));
        let mut merged = ChunkWriter::default();
        let mut rows = ChunkReader::new(&chunk);
        while let Some((key, value)) = rows.read()? {
            let mut replaced = false;
            while let Some((changed, value)) = changes.next_if(|(changed, _)| changed.as_slice() <= key) {
                replaced = changed == key;
                merged.push(&changed, value.as_deref());
            }
            merged.push(key, (!replaced).then_some(value));
        }
        while let Some((changed, value)) = changes.next_if(|(changed, _)| **changed <= *bound) {
            merged.push(&changed, value.as_deref());
        }
        merged.finish(bound, &mut batch);
    }
    Ok(batch)
}

/// Unpacks a chunk. A row is the length shared with the previous key, the rest of the key, and the value.
struct ChunkReader<'a> {
    rest: &'a [u8],
    key: Vec<u8>,
}

impl<'a> ChunkReader<'a> {
    fn new(chunk: &'a [u8]) -> Self {
        Self { rest: chunk, key: Vec::new() }
    }

    fn read(&mut self) -> Result<Option<(&[u8], &'a [u8])>> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let ((shared, suffix, value), rest): ((usize, Bytes, Bytes), _) =
            postcard::take_from_bytes(self.rest).map_err(|error| LocalError::Index(error.to_string()))?;
        self.rest = rest;
        self.key.truncate(shared);
        self.key.extend_from_slice(suffix.0);
        Ok(Some((&self.key, value.0)))
    }
}

/// Packs rows, given in order, into chunks.
#[derive(Default)]
struct ChunkWriter {
    /// The finished chunks, each with its last key.
    full: Vec<(Vec<u8>, Vec<u8>)>,
    chunk: Vec<u8>,
    last_key: Vec<u8>,
}

impl ChunkWriter {
    fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        let Some(value) = value else { return };
        if self.chunk.len() >= CHUNK_BYTES {
            self.full.push((std::mem::take(&mut self.last_key), std::mem::take(&mut self.chunk)));
        }
        let shared = self.last_key.iter().zip(key).take_while(|(left, right)| left == right).count();
        let row = (shared, Bytes(&key[shared..]), Bytes(value));
        self.chunk = frame::serialize(&row, std::mem::take(&mut self.chunk));
        key.clone_into(&mut self.last_key);
    }

    fn finish(mut self, bound: sled::IVec, batch: &mut sled::Batch) {
        // A short remainder joins the previous chunk, or each insert into a full chunk would split off a tiny
        // chunk. Its first row shares nothing with the previous key, so the two are simply concatenated.
        if self.chunk.len() < CHUNK_BYTES / 2
            && let Some((_, previous)) = self.full.pop()
        {
            self.chunk = [previous, self.chunk].concat();
        }
        for (last_key, chunk) in self.full {
            batch.insert(last_key, chunk);
        }
        if self.chunk.is_empty() { batch.remove(bound) } else { batch.insert(bound, self.chunk) }
    }
}
