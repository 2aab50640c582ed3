//! One embedder's vectors, keyed by the digest of their text.
//!
//! Vectors cost money, so they are saved after each batch and survive a rebuild of the index. The file holds
//! a header, the number of dimensions, and fixed-size records: a CRC-32, the digest and the numbers. Damage
//! to one record does not affect the others.

mod retired;

use std::collections::HashSet;
use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tenon_base::{Fault, fault};

use super::IndexError;
use crate::{ContentHash, digest};

pub const MAX_DIMENSIONS: usize = 1 << 16;

const HEADER: &[u8] = b"tenon-vectors 1\n";
const FIRST_RECORD: usize = HEADER.len() + 4;
const READ_BUFFER_BYTES: usize = 256 << 10;

pub struct Vectors {
    index_dir: PathBuf,
    path: PathBuf,
    embedder_id: String,
    /// The number of dimensions, or `None` until the file holds a valid vector.
    dimensions: Option<usize>,
}

impl Vectors {
    pub fn open(index_dir: &Path, embedder_id: &str) -> io::Result<Self> {
        let path = index_dir.join(hex::encode(digest(embedder_id.as_bytes())) + ".vectors");
        Self::open_file(index_dir, path, embedder_id)
    }

    fn open_file(index_dir: &Path, path: PathBuf, embedder_id: &str) -> io::Result<Self> {
        let dimensions = match read_dimensions(&path).map_err(IndexError::from_read_error) {
            Err(IndexError::Io(error)) => return Err(error),
            outcome => outcome.unwrap_or(None),
        };
        let mut vectors =
            Self { index_dir: index_dir.to_owned(), path, embedder_id: embedder_id.to_owned(), dimensions };
        // The header has no checksum, so its number of dimensions is trusted only if a record is valid.
        if !vectors.any_record(|_, _| Ok(true))? {
            vectors.dimensions = None;
        }
        Ok(vectors)
    }

    /// Visits each digest with its vector's cosine to the unit vector `query`.
    pub fn compare(&self, query: &[f32], mut visit: impl FnMut(&ContentHash, f32)) -> Result<(), IndexError> {
        self.check_dimensions(query.len())?;
        self.any_record(|key, record| {
            visit(key, dot_product(query, record[record_bytes(0)..].as_chunks().0));
            Ok(false)
        })?;
        Ok(())
    }

    pub fn keys(&self) -> io::Result<HashSet<ContentHash>> {
        let mut keys = HashSet::new();
        self.any_record(|key, _| {
            keys.insert(*key);
            Ok(false)
        })?;
        Ok(keys)
    }

    pub fn append(&mut self, batch: &[(ContentHash, Vec<f32>)]) -> Result<(), IndexError> {
        let mut records = Vec::new();
        for (key, vector) in batch {
            self.ensure_dimensions(vector.len())?;
            let numbers = vector.iter().flat_map(|number| number.to_le_bytes());
            let body: Vec<u8> = key.iter().copied().chain(numbers).collect();
            records.extend(crc32fast::hash(&body).to_le_bytes());
            records.extend(body);
        }
        let mut file = self.open_at_end()?;
        file.write_all(&records)?;
        Ok(file.sync_data()?)
    }

    /// Creates the file if it has no vector yet, and otherwise checks that `dimensions` matches the file.
    fn ensure_dimensions(&mut self, dimensions: usize) -> Result<(), IndexError> {
        if self.dimensions.is_none() {
            self.write_selection(&self.path, dimensions, |_| false)?;
            self.dimensions = Some(dimensions);
        }
        Ok(self.check_dimensions(dimensions)?)
    }

    fn open_at_end(&self) -> io::Result<File> {
        let mut file = OpenOptions::new().write(true).open(&self.path)?;
        // The next write overwrites any partial record that a crash left.
        let size = file.metadata()?.len();
        let torn =
            size.saturating_sub(FIRST_RECORD as u64) % record_bytes(self.dimensions.unwrap_or(0)) as u64;
        file.seek(SeekFrom::Start(size - torn))?;
        Ok(file)
    }

    /// Creates or replaces the file at `path` with the vectors that `is_wanted` accepts.
    fn write_selection(
        &self,
        path: &Path,
        dimensions: usize,
        is_wanted: impl Fn(&ContentHash) -> bool,
    ) -> io::Result<()> {
        let mut writer = BufWriter::new(super::temp_file(&self.index_dir)?);
        writer.write_all(HEADER)?;
        writer.write_all(&(dimensions as u32).to_le_bytes())?;
        self.any_record(|key, record| {
            if is_wanted(key) {
                writer.write_all(record)?;
            }
            Ok(false)
        })?;
        let temp_file = writer.into_inner()?;
        temp_file.as_file().sync_data()?;
        temp_file.persist(path)?;
        Ok(())
    }

    /// Visits the valid records until `visit` returns true, and returns whether it did.
    fn any_record(&self, mut visit: impl FnMut(&ContentHash, &[u8]) -> io::Result<bool>) -> io::Result<bool> {
        let Some(dimensions) = self.dimensions else { return Ok(false) };
        let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, File::open(&self.path)?);
        reader.seek(SeekFrom::Start(FIRST_RECORD as u64))?;
        let mut record = vec![0; record_bytes(dimensions)];
        loop {
            match reader.read_exact(&mut record) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
                outcome => outcome?,
            }
            if let Some((checksum, body)) = record.split_first_chunk()
                && crc32fast::hash(body) == u32::from_le_bytes(*checksum)
                && let Some(key) = body.first_chunk()
                && visit(key, &record)?
            {
                return Ok(true);
            }
        }
    }

    fn check_dimensions(&self, given: usize) -> Result<(), Fault> {
        let Some(stored) = self.dimensions.filter(|&stored| stored != given) else { return Ok(()) };
        Err(fault!(Config,
            "the embeddings model {} gave {given} dimensions after giving {stored}", self.embedder_id;
            "if the model has changed, delete {} to embed the documents again", self.path.display()
        ))
    }
}

fn read_dimensions(path: &Path) -> io::Result<Option<usize>> {
    let (mut header, mut number) = ([0; HEADER.len()], [0; 4]);
    let mut file = File::open(path)?;
    file.read_exact(&mut header)?;
    file.read_exact(&mut number)?;
    let dimensions = u32::from_le_bytes(number) as usize;
    Ok((header == HEADER && dimensions <= MAX_DIMENSIONS).then_some(dimensions))
}

fn record_bytes(dimensions: usize) -> usize {
    size_of::<u32>() + size_of::<ContentHash>() + dimensions * size_of::<f32>()
}

fn dot_product(query: &[f32], stored: &[[u8; 4]]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    let mut sums = [0.0; 16];
    let ((query_blocks, query_rest), (stored_blocks, stored_rest)) =
        (query.as_chunks::<16>(), stored.as_chunks::<16>());
    let mut add = |query: &[f32], stored: &[[u8; 4]]| {
        for ((sum, a), b) in sums.iter_mut().zip(query).zip(stored) {
            *sum += a * f32::from_le_bytes(*b);
        }
    };
    query_blocks.iter().zip(stored_blocks).for_each(|(query, stored)| add(query, stored));
    add(query_rest, stored_rest);
    sums.iter().sum()
}
