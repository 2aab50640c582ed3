//! A file while a guest has it open: read whole at first use, and changed in memory until saved.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tenon_access::{FileAction, FileContent, FileInfo, GuestPath};
use wasmtime::{Result, format_err};
use wasmtime_wasi::p2::{InputStream, Pollable, StreamError, StreamResult};

use super::lock;
use super::streams::Sink;
use crate::instance_state::halt;
use crate::limits::BufferCounter;

const MAX_READ_BYTES: usize = 1 << 20;

pub(super) type SharedFile = Arc<Mutex<OpenFile>>;

pub(super) struct OpenFile {
    pub path: GuestPath,
    pub info: FileInfo,
    /// The content, once it has been read. Appending does not read it.
    pub content: Option<Vec<u8>>,
    unsaved: Unsaved,
}

enum Unsaved {
    /// These bytes were appended, and nothing else has changed.
    Tail(Vec<u8>),
    Everything,
}

impl OpenFile {
    pub fn new(path: GuestPath, info: FileInfo) -> SharedFile {
        Arc::new(Mutex::new(Self { path, info, content: None, unsaved: Unsaved::Tail(Vec::new()) }))
    }

    pub fn set_content(&mut self, content: Vec<u8>) {
        (self.info.size, self.content) = (content.len() as u64, Some(content));
    }

    pub fn truncate(&mut self) {
        self.set_content(Vec::new());
        self.unsaved = Unsaved::Everything;
    }

    pub fn read(&self, offset: u64, length: u64) -> Result<&[u8]> {
        let content = self.content.as_deref().ok_or_else(not_loaded)?;
        let rest = content.get(to_usize(offset)..).unwrap_or_default();
        Ok(&rest[..rest.len().min(to_usize(length)).min(MAX_READ_BYTES)])
    }

    pub fn resize(&mut self, size: u64, buffers: &BufferCounter) -> Result<&mut [u8]> {
        let content = self.content.as_mut().ok_or_else(not_loaded)?;
        buffers.add(to_usize(size).saturating_sub(content.len())).map_err(halt)?;
        content.resize(to_usize(size), 0);
        (self.info.size, self.unsaved) = (size, Unsaved::Everything);
        Ok(content)
    }

    pub fn write(&mut self, offset: u64, bytes: &[u8], buffers: &BufferCounter) -> Result<()> {
        if !bytes.is_empty() {
            let end = offset.saturating_add(bytes.len() as u64);
            self.resize(end.max(self.info.size), buffers)?[to_usize(offset)..to_usize(end)]
                .copy_from_slice(bytes);
        }
        Ok(())
    }

    fn append(&mut self, bytes: &[u8], buffers: &BufferCounter) -> Result<()> {
        buffers.add(bytes.len()).map_err(halt)?;
        self.info.size += bytes.len() as u64;
        if let Some(content) = &mut self.content {
            content.extend_from_slice(bytes);
        }
        if let Unsaved::Tail(tail) = &mut self.unsaved {
            tail.extend_from_slice(bytes);
        }
        Ok(())
    }

    /// Takes the unsaved change, as the action that brings the disk up to date.
    pub fn take_change(&mut self) -> Option<FileAction> {
        match std::mem::replace(&mut self.unsaved, Unsaved::Tail(Vec::new())) {
            Unsaved::Tail(content) if content.is_empty() => None,
            Unsaved::Tail(content) => Some(FileAction::Append(FileContent { content })),
            Unsaved::Everything => {
                self.content.clone().map(|content| FileAction::Write(FileContent { content }))
            }
        }
    }
}

/// A stream's position in a file.
pub(super) struct FileCursor {
    pub file: SharedFile,
    pub offset: u64,
}

/// A stream that always writes at the current end of a file.
pub(super) struct Appender(pub SharedFile);

#[wasmtime_wasi::async_trait]
impl Pollable for FileCursor {
    async fn ready(&mut self) {}
}

impl InputStream for FileCursor {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let file = lock(&self.file);
        if self.offset >= file.info.size {
            return Err(StreamError::Closed);
        }
        let bytes = file.read(self.offset, size as u64).map_err(StreamError::Trap)?;
        self.offset += bytes.len() as u64;
        Ok(Bytes::copy_from_slice(bytes))
    }
}

impl Sink for FileCursor {
    fn write(&mut self, bytes: &[u8], buffers: &BufferCounter) -> Result<()> {
        lock(&self.file).write(self.offset, bytes, buffers)?;
        self.offset += bytes.len() as u64;
        Ok(())
    }
}

impl Sink for Appender {
    fn write(&mut self, bytes: &[u8], buffers: &BufferCounter) -> Result<()> {
        lock(&self.0).append(bytes, buffers)
    }
}

fn to_usize(number: u64) -> usize {
    number.try_into().unwrap_or(usize::MAX)
}

fn not_loaded() -> wasmtime::Error {
    format_err!("a file was used before the host had read it")
}
