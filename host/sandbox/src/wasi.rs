//! WASI 0.2, with no sockets and no environment. Clocks, randomness, requests and files go through the call's
//! host, and printed text is logged.

mod files;
mod filesystem;
mod http;
mod open_file;
mod poll;
mod streams;

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tenon_access::{Host, LogLevel};
use tenon_base::lock;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::bindings::{clocks, io};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::{HostWallClock, WasiCtx, WasiCtxView, WasiView};

use crate::imports::MAX_RANDOM_BYTES;
use crate::instance_state::{InstanceState, halt};
use crate::limits::ResourceUsage;

/// The WASI version of wasmtime's bindings. Guests may import any 0.2 version.
pub(crate) const VERSION: &str = "0.2.12";
const QUOTED_STDERR_BYTES: usize = 2000;
pub(crate) const MAX_HANDLES: usize = 10_000;
const WRITE_BYTES: usize = 64 << 10;
const NANOS_PER_MILLI: u64 = 1_000_000;

pub(crate) struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    log_streams: [LogStream; 2],
    waits: poll::Waits,
    files: files::OpenFiles,
    http: http::HttpState,
    latest_instant: u64,
}

pub(crate) fn add_to_linker(linker: &mut Linker<InstanceState>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    // The interfaces below replace those of wasmtime, which would bypass the journal.
    linker.allow_shadowing(true);
    io::poll::add_to_linker::<_, HasSelf<_>>(linker, |call| call)?;
    clocks::monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker, |call| call)?;
    filesystem::add_to_linker(linker)?;
    http::add_to_linker(linker)
}

impl WasiView for InstanceState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi();
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.table }
    }
}

impl InstanceState {
    fn wasi(&mut self) -> &mut Wasi {
        self.wasi
            .get_or_insert_with(|| Box::new(Wasi::new(&self.host, &self.usage, self.command_input.take())))
    }

    /// Takes everything that a command has printed to stdout.
    pub fn take_stdout(&mut self) -> Vec<u8> {
        let stdout = self.wasi.as_ref().map(|wasi| &wasi.log_streams[0].printed);
        stdout.map(|printed| std::mem::take(&mut lock(printed).kept)).unwrap_or_default()
    }
}

/// Changes a handle's type. The resource table checks the type when the handle is used.
fn cast<T: 'static, U: 'static>(resource: &Resource<T>) -> Resource<U> {
    Resource::new_own(resource.rep())
}

impl Wasi {
    fn new(host: &Arc<dyn Host>, usage: &ResourceUsage, command_input: Option<Bytes>) -> Self {
        let source = || HostSource(host.clone());
        let stdout_level = command_input.is_none().then_some(LogLevel::Info);
        let [stdout, stderr] = [stdout_level, Some(LogLevel::Warn)].map(|level| LogStream {
            host: host.clone(),
            level,
            output: usage.output.clone(),
            printed: Arc::default(),
        });
        let mut seed = [0; 16];
        host.random(&mut seed);
        let mut context = WasiCtx::builder();
        context.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        context.stdout(stdout.clone()).stderr(stderr.clone()).wall_clock(source());
        if let Some(input) = command_input {
            // Programs expect their own name as the first argument.
            context.stdin(MemoryInputPipe::new(input)).arg("command");
        }
        context
            .secure_random(source())
            .insecure_random(source())
            .insecure_random_seed(u128::from_le_bytes(seed));
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Self {
            context: context.max_random_size(MAX_RANDOM_BYTES.into()).build(),
            table,
            log_streams: [stdout, stderr],
            waits: poll::Waits::new(),
            files: files::OpenFiles::new(),
            http: http::HttpState::default(),
            // Go's runtime aborts if this clock reads zero, as the host's does while a plugin is loaded.
            latest_instant: NANOS_PER_MILLI,
        }
    }

    /// Logs what was printed without a final newline.
    pub fn flush(&self) {
        for stream in &self.log_streams {
            let printed = &mut lock(&stream.printed);
            if !printed.unfinished_line.is_empty() {
                stream.log_line(printed);
            }
        }
    }

    /// Returns the end of stderr, where a failing program usually says why it failed.
    pub fn end_of_stderr(&self) -> Option<String> {
        let stderr = String::from_utf8_lossy(&lock(&self.log_streams[1].printed).kept).trim().to_owned();
        (!stderr.is_empty()).then_some(stderr)
    }
}

struct HostSource(Arc<dyn Host>);

impl HostWallClock for HostSource {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        Duration::from_millis(self.0.now())
    }
}

impl rand::TryRng for HostSource {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|wide| wide as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        let mut bytes = [0; 8];
        self.0.random(&mut bytes);
        Ok(u64::from_le_bytes(bytes))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.random(bytes);
        Ok(())
    }
}

#[derive(Clone)]
struct LogStream {
    host: Arc<dyn Host>,
    /// The level to log at, or `None` for a command's stdout, which is not logged.
    level: Option<LogLevel>,
    output: crate::limits::OutputCounter,
    printed: Arc<Mutex<OutputBuffer>>,
}

#[derive(Default)]
struct OutputBuffer {
    unfinished_line: Vec<u8>,
    /// The last bytes of a logged stream, or all of a command's stdout.
    kept: Vec<u8>,
}

impl LogStream {
    fn log_line(&self, OutputBuffer { unfinished_line, kept }: &mut OutputBuffer) {
        let Some(level) = self.level else { return };
        self.host.log(level, String::from_utf8_lossy(unfinished_line).into_owned());
        kept.append(unfinished_line);
        kept.push(b'\n');
        kept.drain(..kept.len().saturating_sub(QUOTED_STDERR_BYTES));
    }
}

impl IsTerminal for LogStream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for LogStream {
    /// Only WASI 0.3 uses this stream, and Tenon does not link that version.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for LogStream {
    async fn ready(&mut self) {}
}

impl OutputStream for LogStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let printed = &mut *lock(&self.printed);
        if self.level.is_none() {
            self.output.add(bytes.len()).map_err(|fault| StreamError::Trap(halt(fault)))?;
            printed.kept.extend_from_slice(&bytes);
            return Ok(());
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line = &mut printed.unfinished_line;
            let counted =
                if line.is_empty() { self.output.add_log(piece.len()) } else { self.output.add(piece.len()) };
            counted.map_err(|fault| StreamError::Trap(halt(fault)))?;
            line.extend(piece);
            if line.pop_if(|last| *last == b'\n').is_some() {
                self.log_line(printed);
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }
}
