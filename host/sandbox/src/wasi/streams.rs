//! An output stream into the host's memory, which is always ready.

use bytes::Bytes;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use super::WRITE_BYTES;
use crate::limits::BufferCounter;

pub(super) trait Sink: Send + 'static {
    /// Counts the bytes before it allocates memory for them. An error ends the call.
    fn write(&mut self, bytes: &[u8], buffers: &BufferCounter) -> wasmtime::Result<()>;
}

pub(super) struct SinkStream<S> {
    pub sink: S,
    pub buffers: BufferCounter,
}

#[wasmtime_wasi::async_trait]
impl<S: Sink> Pollable for SinkStream<S> {
    async fn ready(&mut self) {}
}

impl<S: Sink> OutputStream for SinkStream<S> {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.sink.write(&bytes, &self.buffers).map_err(StreamError::Trap)
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }
}
