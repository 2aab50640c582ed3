//! A bundle's file format: a tar file with a preamble, an index, and blobs named by their digests.
//!
//! The preamble has the index's digest and the index has the blobs' digests, so one digest covers everything.

mod documents;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use flate2::Compression;
use flate2::bufread::{GzDecoder, GzEncoder};
use tar::{Archive, Builder, EntryType, Header};

pub use self::documents::{check_path, pack_documents, unpack_documents};
use tenon_base::{ErrorMessage, message};

use crate::{Digest, Error, Result, files, refuse, too_large};

const PREAMBLE: &str = "tenon-bundle";
const INDEX: &str = "bundle.json";
const BLOBS: &str = "blobs/";
/// Format 2 adds compressed blobs. A bundle without one keeps format 1, which earlier versions read.
const FORMAT: u64 = 2;
const COMPRESSED: &str = ".gz";
/// A component of this size holds a large interpreter. Smaller blobs are not worth the time to inflate.
const MIN_COMPRESSED_BYTES: usize = 8 << 20;
const MAX_BYTES: u64 = 1 << 30;
const MAX_INDEX_BYTES: usize = 64 << 20;
const BLOCK: usize = 512;

/// The contents of a bundle's file.
#[derive(Default)]
pub struct Bundle {
    /// JSON that says what the blobs are.
    pub index: Vec<u8>,
    /// Components, and packed documents.
    pub blobs: BTreeMap<Digest, Arc<[u8]>>,
}

impl Bundle {
    /// Whether a file looks like a bundle, by its extension or its first bytes.
    pub fn is_at(path: &Path) -> bool {
        let mut start = [0; PREAMBLE.len() + 1];
        let read = files::open(path, u64::MAX).and_then(|(mut file, _)| file.read_exact(&mut start));
        path.extension().is_some_and(|ending| ending == "tenon") || (read.is_ok() && has_preamble(&start))
    }

    /// The index of the bundle in a file, without reading the blobs or verifying anything.
    pub fn peek_index(path: &Path) -> Option<Vec<u8>> {
        let (mut archive, mut index) = (Archive::new(files::open(path, MAX_BYTES).ok()?.0), Vec::new());
        let entry = archive.entries().ok()?.raw(true).nth(1)?.ok()?;
        entry.take(MAX_INDEX_BYTES as u64).read_to_end(&mut index).ok().map(|_| index)
    }

    /// The digest of the index, which identifies the whole bundle.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.index)
    }

    /// Adds a blob, and returns its digest.
    pub fn add(&mut self, blob: Arc<[u8]>) -> Digest {
        let digest = Digest::of(&blob);
        self.blobs.insert(digest.clone(), blob);
        digest
    }

    /// Serializes the bundle. The same bundle always gives the same bytes.
    pub fn pack(&self) -> Result<Vec<u8>> {
        let preamble = format!(
            "format {}\n{}\n",
            format_for(self.blobs.values().any(|blob| is_large(blob))),
            self.digest()
        );
        let named = [(PREAMBLE, preamble.as_bytes()), (INDEX, &self.index)];
        let named = named.map(|(name, content)| (name.to_owned(), Cow::from(content)));
        let blobs = self.blobs.iter().map(|(digest, blob)| match is_large(blob) {
            true => (format!("{BLOBS}{}{COMPRESSED}", digest.hex()), Cow::from(compress(blob))),
            false => (format!("{BLOBS}{}", digest.hex()), Cow::from(&blob[..])),
        });
        let mut archive = Builder::new(Vec::new());
        let packed = named
            .into_iter()
            .chain(blobs)
            .try_for_each(|(name, content)| append(&mut archive, &name, &content));
        let bytes =
            packed.and_then(|()| archive.into_inner()).expect("these names fit, and memory does not fail");
        let inflated: usize = self.blobs.values().map(|blob| blob.len()).sum();
        if bytes.len().max(inflated) as u64 > MAX_BYTES || self.index.len() > MAX_INDEX_BYTES {
            return refuse(message!(
                "the bundle would be {}, or its definitions larger than 64 MB", too_large(MAX_BYTES);
                "export less"
            ));
        }
        Ok(bytes)
    }

    /// Reads a file, and checks every byte of it.
    pub fn read(path: &Path) -> Result<Self> {
        let read = files::read(path, MAX_BYTES)
            .map_err(|cause| message!("{cause}"; "give a file that `tenon export` wrote"));
        read.and_then(|bytes| Self::unpack(&bytes)).map_err(|cause| {
            Error::invalid(cause.context(format_args!("the bundle {} is refused", path.display())))
        })
    }

    /// Parses and verifies a bundle.
    pub fn unpack(bytes: &[u8]) -> Result<Self, ErrorMessage> {
        let truncated = || message!("it is truncated"; "copy it again");
        let tampered =
            |what: &str| message!("it is damaged or has been tampered with, as {what}"; "export it again");
        if !has_preamble(bytes) {
            return Err(message!("it is not a bundle"; "give a file that `tenon export` wrote"));
        }
        let (mut bundle, mut declared, mut end) = (Self::default(), None, 0);
        let (mut room, mut has_compressed) = (MAX_BYTES, false);
        let mut archive = Archive::new(io::Cursor::new(bytes));
        for (position, entry) in archive.entries_with_seek().map_err(|_| truncated())?.raw(true).enumerate() {
            let entry = entry.map_err(|_| {
                if bytes.len() < end + BLOCK { truncated() } else { tampered("a header is wrong") }
            })?;
            let (start, size) = (entry.raw_file_position() as usize, entry.size().min(MAX_BYTES) as usize);
            end = start + size.next_multiple_of(BLOCK);
            let (content, padding) = bytes.get(start..end).ok_or_else(truncated)?.split_at(size);
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if entry.header().entry_type() != EntryType::Regular || !is_blank(padding) {
                return Err(tampered(&format!("{name:?} is not a plain file")));
            }
            match (position, name.strip_prefix(BLOBS)) {
                (0, _) => declared = read_preamble(content)?,
                (1, _) if name == INDEX && size <= MAX_INDEX_BYTES => bundle.index = content.to_vec(),
                (2.., Some(file)) if file.ends_with(COMPRESSED) => {
                    // A blob that is cut off at the limit does not match its digest.
                    let mut blob = Vec::new();
                    let inflated = GzDecoder::new(content).take(room).read_to_end(&mut blob);
                    (room, has_compressed) = (room - blob.len() as u64, true);
                    if inflated.is_err() || format!("{}{COMPRESSED}", bundle.add(blob.into()).hex()) != file {
                        return Err(tampered(&format!("{name:?} does not match its digest")));
                    }
                }
                (2.., Some(hex)) if bundle.add(content.into()).hex() == hex => {}
                (2.., Some(_)) => return Err(tampered(&format!("{name:?} does not match its digest"))),
                _ => return Err(tampered(&format!("{name:?} does not belong in it"))),
            }
        }
        match &bytes[end..] {
            rest if rest.len() < 2 * BLOCK => Err(truncated()),
            rest if !is_blank(rest) => Err(tampered("something follows its end")),
            _ if declared != Some((format_for(has_compressed), bundle.digest())) => {
                Err(tampered(&format!("{INDEX} does not match its digest")))
            }
            _ => Ok(bundle),
        }
    }
}

fn is_large(blob: &[u8]) -> bool {
    blob.len() >= MIN_COMPRESSED_BYTES
}

fn format_for(has_compressed: bool) -> u64 {
    if has_compressed { FORMAT } else { 1 }
}

fn compress(blob: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    GzEncoder::new(blob, Compression::new(3)).read_to_end(&mut compressed).expect("memory does not fail");
    compressed
}

/// The format, and the digest of the index.
fn read_preamble(content: &[u8]) -> Result<Option<(u64, Digest)>, ErrorMessage> {
    let mut lines = str::from_utf8(content).unwrap_or_default().lines();
    match lines.next().and_then(|line| line.strip_prefix("format ")?.parse::<u64>().ok()) {
        Some(format) if format > FORMAT => {
            Err(message!("it has format {format}, and this Tenon reads {FORMAT}"; "upgrade Tenon"))
        }
        format => Ok(format.zip(lines.next().and_then(|line| line.parse().ok()))),
    }
}

fn has_preamble(bytes: &[u8]) -> bool {
    bytes.strip_prefix(PREAMBLE.as_bytes()).is_some_and(|rest| rest.starts_with(&[0]))
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}

fn append(archive: &mut Builder<Vec<u8>>, name: &str, content: &[u8]) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_entry_type(EntryType::Regular);
    header.set_size(content.len() as u64);
    header.set_mode(0o644);
    archive.append_data(&mut header, name, content)
}
