//! The `compression` import: DEFLATE in small steps.
//!
//! The host never holds more than one step's output. A decompression bomb therefore fills the guest's memory
//! or meets its deadline, and the guest yields between steps.

use std::collections::BTreeMap;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use serde::Deserialize;
use wasmtime::Result;

use crate::bindings::compression::{self, Flush, Progress};
use crate::instance_state::InstanceState;

/// The most that one step reads, and the most that it writes.
const STEP_BYTES: usize = 64 << 10;
const MAX_DICTIONARY_BYTES: usize = 1 << 20;
/// The sizes of zlib's window and tables, rounded up.
const COMPRESSOR_BYTES: usize = 384 << 10;
const DECOMPRESSOR_BYTES: usize = 64 << 10;

/// The open streams of one instance, by the ids that the guest chose.
#[derive(Default)]
pub(crate) struct CompressionStreams(BTreeMap<u32, Stream>);

enum Stream {
    Compress(Compress),
    /// A zlib stream asks for its dictionary after its header.
    Decompress {
        inflater: Decompress,
        dictionary: Vec<u8>,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CompressionOptions {
    format: CompressionFormat,
    #[serde(default)]
    decompress: bool,
    level: Option<u32>,
    window_bits: Option<u8>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum CompressionFormat {
    Raw,
    Zlib,
    Gzip,
}

impl compression::Host for InstanceState {
    fn open(&mut self, id: u32, options: String, dictionary: Vec<u8>) -> Result<Result<(), String>> {
        self.close_stream(id);
        let stream = match Stream::new(&options, dictionary) {
            Ok(stream) => stream,
            Err(message) => return Ok(Err(message)),
        };
        self.usage.reserve(stream.memory_bytes())?;
        self.compression.0.insert(id, stream);
        Ok(Ok(()))
    }

    fn advance(&mut self, id: u32, input: Vec<u8>, flush: Flush) -> Result<Result<Progress, String>> {
        let progress = match self.compression.0.get_mut(&id) {
            _ if flush == Flush::Abort => Ok(Progress { output: Vec::new(), consumed: 0, ended: true }),
            Some(stream) if input.len() > STEP_BYTES => stream.advance(&input[..STEP_BYTES], Flush::None),
            Some(stream) => stream.advance(&input, flush),
            None => Err("the stream is not open; it must begin and end within one call".into()),
        };
        if !matches!(progress, Ok(Progress { ended: false, .. })) {
            self.close_stream(id);
        }
        Ok(progress)
    }
}

impl InstanceState {
    fn close_stream(&mut self, id: u32) {
        if let Some(stream) = self.compression.0.remove(&id) {
            self.usage.release(stream.memory_bytes());
        }
    }
}

impl Stream {
    fn new(options: &str, dictionary: Vec<u8>) -> Result<Self, String> {
        let CompressionOptions { format, decompress, level, window_bits } =
            serde_json::from_str(options).map_err(|error| format!("the options are not valid: {error}"))?;
        let (level, window_bits) = (level.unwrap_or(6), window_bits.unwrap_or(15));
        if level > 9 || !(9..=15).contains(&window_bits) {
            return Err("`level` must be from 0 to 9, and `window_bits` from 9 to 15".into());
        } else if dictionary.len() > MAX_DICTIONARY_BYTES {
            return Err(format!("a dictionary may have at most {MAX_DICTIONARY_BYTES} bytes"));
        }
        let (level, has_header) = (Compression::new(level), format == CompressionFormat::Zlib);
        if decompress {
            let mut inflater = match format {
                CompressionFormat::Gzip => Decompress::new_gzip(window_bits),
                _ => Decompress::new_with_window_bits(has_header, window_bits),
            };
            if format == CompressionFormat::Raw && !dictionary.is_empty() {
                inflater.set_dictionary(&dictionary).map_err(|error| error.to_string())?;
            }
            return Ok(Self::Decompress { inflater, dictionary });
        }
        let mut deflater = match format {
            CompressionFormat::Gzip => Compress::new_gzip(level, window_bits),
            _ => Compress::new_with_window_bits(level, has_header, window_bits),
        };
        if format != CompressionFormat::Gzip && !dictionary.is_empty() {
            deflater.set_dictionary(&dictionary).map_err(|error| error.to_string())?;
        }
        Ok(Self::Compress(deflater))
    }

    fn memory_bytes(&self) -> usize {
        match self {
            Self::Compress(_) => COMPRESSOR_BYTES,
            Self::Decompress { dictionary, .. } => DECOMPRESSOR_BYTES + dictionary.len(),
        }
    }

    fn total_in(&self) -> u64 {
        match self {
            Self::Compress(deflater) => deflater.total_in(),
            Self::Decompress { inflater, .. } => inflater.total_in(),
        }
    }

    fn advance(&mut self, input: &[u8], flush: Flush) -> Result<Progress, String> {
        let (before, mut output) = (self.total_in(), Vec::with_capacity(STEP_BYTES));
        let status = match self {
            Self::Compress(deflater) => {
                let flush = match flush {
                    Flush::None | Flush::Abort => FlushCompress::None,
                    Flush::Sync => FlushCompress::Sync,
                    Flush::Full => FlushCompress::Full,
                    Flush::Finish => FlushCompress::Finish,
                };
                deflater.compress_vec(input, &mut output, flush).map_err(|error| error.to_string())?
            }
            Self::Decompress { inflater, dictionary } => {
                match inflater.decompress_vec(input, &mut output, FlushDecompress::None) {
                    Ok(status) => status,
                    Err(error) if error.needs_dictionary().is_none() => {
                        return Err(error.message().unwrap_or("invalid compressed data").into());
                    }
                    Err(_) if dictionary.is_empty() => return Err("Missing dictionary".into()),
                    Err(_) => inflater
                        .set_dictionary(dictionary)
                        .map(|_| Status::Ok)
                        .map_err(|_| "Bad dictionary")?,
                }
            }
        };
        Ok(Progress {
            output,
            consumed: (self.total_in() - before) as u32,
            ended: status == Status::StreamEnd,
        })
    }
}
