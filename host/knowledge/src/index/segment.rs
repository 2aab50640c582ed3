//! The chunks of some documents, with their inverted index.
//!
//! The records are the chunks' lengths, their digests, each chunk, and then a hash table of terms with one
//! record per bucket. So a search reads one small record per term.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{IndexError, records};
use crate::{ContentHash, digest, terms};

pub const SUFFIX: &str = ".segment";

/// A segment's target size. An edit rewrites a whole segment, but a search visits every segment.
const FULL_TEXT_BYTES: usize = 4 << 20;
const TERMS_PER_BUCKET: usize = 8;

const LENGTHS_RECORD: usize = 0;
const DIGESTS_RECORD: usize = 1;
const FIRST_CHUNK_RECORD: usize = 2;

#[derive(Serialize, Deserialize)]
pub struct Chunk {
    pub text: String,
    pub page: Option<u32>,
}

/// A segment's entry in the manifest.
#[derive(Clone, Serialize, Deserialize)]
pub struct SegmentInfo {
    pub file: String,
    /// Each document's name, and the numbers of its chunks in this segment.
    pub documents: Vec<(String, Range<usize>)>,
    text_bytes: usize,
    buckets: usize,
}

impl SegmentInfo {
    pub fn chunks(&self) -> usize {
        self.documents.last().map_or(0, |(_, chunks)| chunks.end)
    }

    pub fn is_small(&self) -> bool {
        self.text_bytes < FULL_TEXT_BYTES / 2
    }
}

/// The chunks that contain a term, in order, each as the gap from the previous chunk and the term's count.
#[derive(Default, Serialize, Deserialize)]
pub struct Postings(Vec<(u32, u32)>);

impl Postings {
    pub fn chunk_count(&self) -> usize {
        self.0.len()
    }

    /// Each chunk's number, and how often it has the term.
    pub fn iter(&self) -> impl Iterator<Item = (usize, u32)> {
        self.0.iter().scan(0, |chunk, &(distance, count)| {
            *chunk += distance as usize;
            Some((*chunk, count))
        })
    }
}

pub struct Segment<'a> {
    pub info: &'a SegmentInfo,
    records: records::RecordReader,
}

impl<'a> Segment<'a> {
    pub fn open(index_dir: &Path, info: &'a SegmentInfo) -> Result<Self, IndexError> {
        Ok(Self { info, records: records::RecordReader::open(&index_dir.join(&info.file))? })
    }

    /// The number of words in each chunk.
    pub fn lengths(&mut self) -> Result<Vec<u32>, IndexError> {
        self.records.get(LENGTHS_RECORD)
    }

    /// The digest of each chunk's text, which is the key of its vector.
    pub fn digests(&mut self) -> Result<Vec<ContentHash>, IndexError> {
        self.records.get(DIGESTS_RECORD)
    }

    pub fn chunk(&mut self, number: usize) -> Result<Chunk, IndexError> {
        self.records.get(FIRST_CHUNK_RECORD + number)
    }

    pub fn postings(&mut self, term: &str) -> Result<Postings, IndexError> {
        let record = FIRST_CHUNK_RECORD + self.info.chunks() + bucket(term, self.info.buckets);
        let bucket: Vec<(String, Postings)> = self.records.get(record)?;
        Ok(bucket.into_iter().find(|(other, _)| other == term).unwrap_or_default().1)
    }
}

fn bucket(term: &str, buckets: usize) -> usize {
    crc32fast::hash(term.as_bytes()) as usize % buckets
}

/// Packs documents into as many new segments as they fill.
#[derive(Default)]
pub struct SegmentWriter {
    written: Vec<SegmentInfo>,
    documents: Vec<(String, Range<usize>)>,
    chunks: Vec<Chunk>,
    text_bytes: usize,
}

impl SegmentWriter {
    pub fn add(&mut self, index_dir: &Path, name: String, chunks: Vec<Chunk>) -> io::Result<()> {
        self.text_bytes += chunks.iter().map(|chunk| chunk.text.len()).sum::<usize>();
        self.documents.push((name, self.chunks.len()..self.chunks.len() + chunks.len()));
        self.chunks.extend(chunks);
        if self.text_bytes >= FULL_TEXT_BYTES { self.write_segment(index_dir) } else { Ok(()) }
    }

    pub fn finish(mut self, index_dir: &Path) -> io::Result<Vec<SegmentInfo>> {
        if !self.chunks.is_empty() {
            self.write_segment(index_dir)?;
        }
        Ok(self.written)
    }

    fn write_segment(&mut self, index_dir: &Path) -> io::Result<()> {
        let Self { mut written, documents, chunks, text_bytes } = std::mem::take(self);
        let digests: Vec<ContentHash> = chunks.iter().map(|chunk| digest(chunk.text.as_bytes())).collect();
        let (lengths, buckets) = invert(&chunks);

        let mut writer = records::Writer::default();
        writer.push(&lengths)?;
        writer.push(&digests)?;
        chunks.iter().try_for_each(|chunk| writer.push(chunk))?;
        buckets.iter().try_for_each(|bucket| writer.push(bucket))?;

        // The name is a content hash, so a reader with an old manifest never finds different chunks under it.
        let pages: Vec<_> = chunks.iter().map(|chunk| chunk.page).collect();
        let identity = postcard::to_stdvec(&(&digests, pages)).map_err(io::Error::other)?;
        let file = hex::encode(digest(&identity)) + SUFFIX;
        writer.save(index_dir, &file)?;

        written.push(SegmentInfo { file, documents, text_bytes, buckets: buckets.len() });
        self.written = written;
        Ok(())
    }
}

type Bucket = Vec<(String, Postings)>;

/// Each chunk's length in words, and the hash table of terms.
fn invert(chunks: &[Chunk]) -> (Vec<u32>, Vec<Bucket>) {
    // Stemming is slow, so each distinct word is stemmed once.
    let mut id_of_word: HashMap<String, usize> = HashMap::new();
    let mut id_of_term: HashMap<String, usize> = HashMap::new();
    let mut lists: Vec<(Postings, u32)> = Vec::new();
    let mut lengths = Vec::with_capacity(chunks.len());
    for (number, chunk) in (0..).zip(chunks) {
        let mut length = 0;
        terms::for_each_word(&chunk.text, |word| {
            length += 1;
            let id = id_of_word.get(word).copied().unwrap_or_else(|| {
                let id = *id_of_term.entry(terms::stem(word).into_owned()).or_insert(lists.len());
                lists.resize_with(id_of_term.len(), Default::default);
                id_of_word.insert(word.to_owned(), id);
                id
            });
            let (Postings(postings), last_chunk) = &mut lists[id];
            match postings.last_mut() {
                Some((_, count)) if *last_chunk == number => *count += 1,
                _ => postings.push((number - *last_chunk, 1)),
            }
            *last_chunk = number;
        });
        lengths.push(length);
    }

    let count = id_of_term.len() / TERMS_PER_BUCKET + 1;
    let mut buckets: Vec<Bucket> = std::iter::repeat_with(Vec::new).take(count).collect();
    for (term, id) in id_of_term {
        buckets[bucket(&term, count)].push((term, std::mem::take(&mut lists[id].0)));
    }
    (lengths, buckets)
}
