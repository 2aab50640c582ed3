//! An immutable file of numbered records, any of which can be read and checked by itself.
//!
//! It holds the header, a table of offsets with one more entry than there are records, and
//! the records, each a CRC-32 and a value in postcard's encoding.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Trouble;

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

    /// Creates or replaces the file in one step.
    pub fn save(self, index_dir: &Path, name: &str) -> io::Result<()> {
        let mut file = BufWriter::new(super::draft(index_dir)?);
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

pub struct Reader {
    file: File,
    size: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, Trouble> {
        let file = File::open(path).map_err(Trouble::of_reading)?;
        let mut reader = Self { size: file.metadata()?.len(), file };
        let mut header = [0; HEADER.len()];
        reader.read_at(0, &mut header)?;
        if header == HEADER { Ok(reader) } else { Err(Trouble::Damaged) }
    }

    pub fn get<T: DeserializeOwned>(&mut self, number: usize) -> Result<T, Trouble> {
        let mut offsets = [[0; OFFSET_BYTES]; 2];
        self.read_at((HEADER.len() + number * OFFSET_BYTES) as u64, offsets.as_flattened_mut())?;
        let [start, end] = offsets.map(u64::from_le_bytes);
        if start > end || end > self.size {
            return Err(Trouble::Damaged);
        }
        let mut record = vec![0; (end - start) as usize];
        self.read_at(start, &mut record)?;
        match record.split_first_chunk() {
            Some((stored, bytes)) if *stored == checksum(number, bytes) => {
                postcard::from_bytes(bytes).map_err(|_| Trouble::Damaged)
            }
            _ => Err(Trouble::Damaged),
        }
    }

    fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<(), Trouble> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(buffer).map_err(Trouble::of_reading)
    }
}

/// Seeded with the record's number, so that a damaged offset cannot pass off another record.
fn checksum(number: usize, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(!(number as u32));
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}
