//! WASI with nothing in it. Its clocks and randomness are the host's, and what is printed is logged.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use tenon_access::{Host, LogLevel};
use wasmtime::component::ResourceTable;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxView, WasiView};

use crate::call::{Call, halt};
use crate::imports::MAX_RANDOM_BYTES;
use crate::limits::Usage;

const MAX_HANDLES: usize = 10_000;
const WRITE_BYTES: usize = 64 << 10;
const NANOS_A_MILLI: u64 = 1_000_000;

pub(crate) struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    printers: [Printer; 2],
}

impl WasiView for Call {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.get_or_insert_with(|| Box::new(Wasi::new(&self.host, &self.usage)));
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.table }
    }
}

impl Wasi {
    fn new(host: &Arc<dyn Host>, usage: &Usage) -> Self {
        let source = || HostSource(host.clone());
        let [stdout, stderr] = [LogLevel::Info, LogLevel::Warn].map(|level| Printer {
            host: host.clone(),
            level,
            output: usage.output.clone(),
            unfinished_line: Arc::default(),
        });
        let mut seed = [0; 16];
        host.random(&mut seed);
        let mut context = WasiCtx::builder();
        context.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        context.stdout(stdout.clone()).stderr(stderr.clone()).wall_clock(source()).monotonic_clock(source());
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
        }
    }

    /// Logs what was printed without a final newline.
    pub fn flush(&self) {
        for printer in &self.printers {
            let line = std::mem::take(&mut *printer.unfinished_line());
            if !line.is_empty() {
                printer.log(&line);
            }
        }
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

impl HostMonotonicClock for HostSource {
    fn resolution(&self) -> u64 {
        NANOS_A_MILLI
    }

    fn now(&self) -> u64 {
        self.0.now() * NANOS_A_MILLI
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
    level: LogLevel,
    output: crate::limits::Output,
    unfinished_line: Arc<Mutex<Vec<u8>>>,
}

impl Printer {
    fn unfinished_line(&self) -> MutexGuard<'_, Vec<u8>> {
        self.unfinished_line.lock().expect("nothing panics while holding it")
    }

    fn log(&self, line: &[u8]) {
        self.host.log(self.level, String::from_utf8_lossy(line).into_owned());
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
        let mut line = self.unfinished_line();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let counted =
                if line.is_empty() { self.output.add_log(piece.len()) } else { self.output.add(piece.len()) };
            counted.map_err(|fault| StreamError::Trap(halt(fault)))?;
            line.extend(piece);
            if line.pop_if(|last| *last == b'\n').is_some() {
                self.log(&std::mem::take(&mut *line));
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
