//! The framing of values on disk: a checksum, a length, and the value in postcard's encoding.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize, Serializer};

use super::repair;

pub const HEADER_LEN: usize = 8;

/// A byte string that is copied whole, where serde would visit each byte of a slice.
#[derive(Clone, Copy, Deserialize)]
pub struct Bytes<'a>(pub &'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

/// Appends the bare encoding of a value to a buffer.
pub fn serialize(value: &impl Serialize, buffer: Vec<u8>) -> Vec<u8> {
    postcard::to_io(value, buffer).expect("the store's own types always serialize")
}

/// Frames a value. Callers bound its size to well under 4 GiB.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut empty = Vec::with_capacity(256);
    empty.resize(HEADER_LEN, 0);
    let mut bytes = serialize(value, empty);
    let length = u32::try_from(bytes.len() - HEADER_LEN).expect("sizes are checked on the way in");
    bytes[4..HEADER_LEN].copy_from_slice(&length.to_le_bytes());
    let checksum = crc32fast::hash(&bytes[4..]);
    bytes[..4].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

/// A whole frame whose checksum holds.
#[derive(Clone, Copy)]
pub struct DiskFrame<'a> {
    pub bytes: &'a [u8],
}

impl<'a> DiskFrame<'a> {
    /// The frame that `bytes` begin with.
    pub fn first(bytes: &'a [u8]) -> Option<Self> {
        let frame = Self { bytes: bytes.get(..frame_len(bytes.first_chunk()?))? };
        (crc32fast::hash(&frame.bytes[4..]) == frame.checksum()).then_some(frame)
    }

    pub fn checksum(self) -> u32 {
        u32::from_le_bytes([self.bytes[0], self.bytes[1], self.bytes[2], self.bytes[3]])
    }

    pub fn decode<T: Deserialize<'a>>(self) -> Option<T> {
        self.decode_start().map(|(value, _)| value)
    }

    /// The value that the frame begins with, and the bytes after it.
    pub fn decode_start<T: Deserialize<'a>>(self) -> Option<(T, &'a [u8])> {
        postcard::take_from_bytes(&self.bytes[HEADER_LEN..]).ok()
    }
}

fn frame_len(header: &[u8; HEADER_LEN]) -> usize {
    HEADER_LEN + u32::from_le_bytes([header[4], header[5], header[6], header[7]]) as usize
}

/// Reads the frames in a part of a file.
pub struct Frames<'a> {
    reader: BufReader<OffsetReader<'a>>,
    buffer: Vec<u8>,
    offset: u64,
    end: u64,
}

impl<'a> Frames<'a> {
    /// A read-ahead that suits going through a whole file.
    pub const SCAN: usize = 32 << 10;

    pub fn new(file: &'a File, offset: u64, end: u64, read_ahead: usize) -> Self {
        // Most scans are of the last record or two.
        let read_ahead = end.saturating_sub(offset).min(read_ahead as u64) as usize;
        let reader = BufReader::with_capacity(read_ahead, OffsetReader { file, offset });
        Self { reader, buffer: Vec::new(), offset, end }
    }

    /// Where the last good frame ends.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Returns the next frame, or `None` at the end and at a frame that is partial or fails its checksum.
    pub fn read(&mut self) -> io::Result<Option<DiskFrame<'_>>> {
        let left = self.end.saturating_sub(self.offset);
        if left < HEADER_LEN as u64 {
            return Ok(None);
        }
        let mut header = [0; HEADER_LEN];
        self.reader.read_exact(&mut header)?;
        let length = frame_len(&header);
        if length as u64 > left {
            return Ok(None);
        }
        self.buffer.resize(length, 0);
        self.buffer[..HEADER_LEN].copy_from_slice(&header);
        self.reader.read_exact(&mut self.buffer[HEADER_LEN..])?;
        Ok(DiskFrame::first(&self.buffer).inspect(|_| self.offset += length as u64))
    }

    /// Like `read`, but [repairs](repair) a frame with one flipped bit. Also returns whether it did so.
    pub fn read_or_repair(&mut self) -> io::Result<Option<(DiskFrame<'_>, bool)>> {
        let is_bad = self.read()?.is_none();
        if is_bad {
            let file = self.reader.get_ref().file;
            let Some(repaired) = repair::frame_at(file, self.offset, self.end)? else { return Ok(None) };
            *self = Self::new(file, self.offset + repaired.len() as u64, self.end, self.reader.capacity());
            self.buffer = repaired;
        }
        Ok(Some((DiskFrame { bytes: &self.buffer }, is_bad)))
    }
}

struct OffsetReader<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for OffsetReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
