//! WASI 0.2, with no sockets and no environment. Its clocks, randomness, requests and files are the
//! host's, and what is printed is logged.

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
use tenon_graph::lock;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::bindings::{clocks, io};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::{HostWallClock, WasiCtx, WasiCtxView, WasiView};

use crate::call::{Call, halt};
use crate::imports::MAX_RANDOM_BYTES;
use crate::limits::Usage;

/// That of wasmtime's bindings. Guests may import any 0.2.
pub(crate) const VERSION: &str = "0.2.12";
const QUOTED_STDERR_BYTES: usize = 2000;
pub(crate) const MAX_HANDLES: usize = 10_000;
const WRITE_BYTES: usize = 64 << 10;
const NANOS_A_MILLI: u64 = 1_000_000;

pub(crate) struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    printers: [Printer; 2],
    waits: poll::Waits,
    files: files::OpenFiles,
    http: http::Http,
    latest_instant: u64,
}

pub(crate) fn add_to_linker(linker: &mut Linker<Call>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    // What wasmtime would do past the journal is replaced.
    linker.allow_shadowing(true);
    io::poll::add_to_linker::<_, HasSelf<_>>(linker, |call| call)?;
    clocks::monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker, |call| call)?;
    filesystem::add_to_linker(linker)?;
    http::add_to_linker(linker)
}

impl WasiView for Call {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi();
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.table }
    }
}

impl Call {
    fn wasi(&mut self) -> &mut Wasi {
        self.wasi
            .get_or_insert_with(|| Box::new(Wasi::new(&self.host, &self.usage, self.command_input.take())))
    }

    /// All that a command has printed.
    pub fn take_stdout(&mut self) -> Vec<u8> {
        self.wasi
            .as_ref()
            .map(|wasi| std::mem::take(&mut lock(&wasi.printers[0].printed).kept))
            .unwrap_or_default()
    }
}

/// The same handle under another type. The table checks the type when the handle is used.
fn cast<T: 'static, U: 'static>(resource: &Resource<T>) -> Resource<U> {
    Resource::new_own(resource.rep())
}

impl Wasi {
    fn new(host: &Arc<dyn Host>, usage: &Usage, command_input: Option<Bytes>) -> Self {
        let source = || HostSource(host.clone());
        let stdout_level = command_input.is_none().then_some(LogLevel::Info);
        let [stdout, stderr] = [stdout_level, Some(LogLevel::Warn)].map(|level| Printer {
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
            // Programs expect a name of their own.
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
            printers: [stdout, stderr],
            waits: poll::Waits::new(),
            files: files::OpenFiles::new(),
            http: http::Http::default(),
            latest_instant: 0,
        }
    }

    /// Logs what was printed without a final newline.
    pub fn flush(&self) {
        for printer in &self.printers {
            let printed = &mut lock(&printer.printed);
            if !printed.unfinished_line.is_empty() {
                printer.log_line(printed);
            }
        }
    }

    /// Where a program that fails says why.
    pub fn end_of_stderr(&self) -> Option<String> {
        let said = String::from_utf8_lossy(&lock(&self.printers[1].printed).kept).trim().to_owned();
        (!said.is_empty()).then_some(said)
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
struct Printer {
    host: Arc<dyn Host>,
    /// `None` for a command's stdout, which is not logged.
    level: Option<LogLevel>,
    output: crate::limits::Output,
    printed: Arc<Mutex<Printed>>,
}

#[derive(Default)]
struct Printed {
    unfinished_line: Vec<u8>,
    /// The end of what was logged, or all that was not.
    kept: Vec<u8>,
}

impl Printer {
    fn log_line(&self, Printed { unfinished_line, kept }: &mut Printed) {
        let Some(level) = self.level else { return };
        self.host.log(level, String::from_utf8_lossy(unfinished_line).into_owned());
        kept.append(unfinished_line);
        kept.push(b'\n');
        kept.drain(..kept.len().saturating_sub(QUOTED_STDERR_BYTES));
    }
}

impl IsTerminal for Printer {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printer {
    /// Only WASI 0.3 writes here, and that is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Printer {
    async fn ready(&mut self) {}
}

impl OutputStream for Printer {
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
