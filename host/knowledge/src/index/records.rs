//! An immutable file of numbered records, any of which can be read and checked by itself.
//!
//! The file holds a header, a table of offsets with one more entry than there are records, and the records.
//! Each record is a CRC-32 and a value in postcard's encoding.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::IndexError;

/// The version covers the format, and the extraction, chunking and terms behind it.
const HEADER: &[u8] = b"tenon-knowledge 2\n";
const OFFSET_BYTES: usize = size_of::<u64>();

#[derive(Default)]
pub struct Writer {
    body: Vec<u8>,
    ends: Vec<usize>,
}

impl Writer {
    pub fn push(&mut self, value: &impl Serialize) -> io::Result<()> {
        let bytes = postcard::to_stdvec(value).map_err(io::Error::other)?;
        self.body.extend(checksum(self.ends.len(), &bytes));
        self.body.extend(bytes);
        self.ends.push(self.body.len());
        Ok(())
    }

    /// Creates or replaces the file atomically.
    pub fn save(self, index_dir: &Path, name: &str) -> io::Result<()> {
        let mut file = BufWriter::new(super::temp_file(index_dir)?);
        file.write_all(HEADER)?;
        let body_start = HEADER.len() + (self.ends.len() + 1) * OFFSET_BYTES;
        for offset in std::iter::once(0).chain(self.ends) {
            file.write_all(&((body_start + offset) as u64).to_le_bytes())?;
        }
        file.write_all(&self.body)?;
        file.into_inner()?.persist(index_dir.join(name))?;
        Ok(())
    }
}

pub struct RecordReader {
    file: File,
    size: u64,
}

impl RecordReader {
    pub fn open(path: &Path) -> Result<Self, IndexError> {
        let file = File::open(path).map_err(IndexError::from_read_error)?;
        let mut reader = Self { size: file.metadata()?.len(), file };
        let mut header = [0; HEADER.len()];
        reader.read_at(0, &mut header)?;
        if header == HEADER { Ok(reader) } else { Err(IndexError::Damaged) }
    }

    pub fn get<T: DeserializeOwned>(&mut self, number: usize) -> Result<T, IndexError> {
        let mut offsets = [[0; OFFSET_BYTES]; 2];
        self.read_at((HEADER.len() + number * OFFSET_BYTES) as u64, offsets.as_flattened_mut())?;
        let [start, end] = offsets.map(u64::from_le_bytes);
        if start > end || end > self.size {
            return Err(IndexError::Damaged);
        }
        let mut record = vec![0; (end - start) as usize];
        self.read_at(start, &mut record)?;
        match record.split_first_chunk() {
            Some((stored, bytes)) if *stored == checksum(number, bytes) => {
                postcard::from_bytes(bytes).map_err(|_| IndexError::Damaged)
            }
            _ => Err(IndexError::Damaged),
        }
    }

    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<(), IndexError> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(buffer).map_err(IndexError::from_read_error)
    }
}

/// The CRC is seeded with the record's number, so a damaged offset that points at another record is caught.
fn checksum(number: usize, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(!(number as u32));
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}
