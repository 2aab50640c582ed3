//! What one call may use, and the count of what it has used.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tenon_base::{Fault, fault, message};

use crate::capacity::{PoolMemory, TenantShare};
use crate::instance_state::halt;

/// A message costs the host more than its text.
const LOG_OVERHEAD_BYTES: usize = 64;
const TABLE_ELEMENT_BYTES: usize = size_of::<usize>();

/// The limits of one guest call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuestLimits {
    /// The time limit of the whole call.
    pub timeout: Duration,
    /// Whether the time limit leaves out waits for effects, each of which then needs a limit of its own.
    pub excludes_waits: bool,
    /// How many effects may be under way at once.
    pub open_effects: usize,
    /// The limit on the guest's memories and tables together.
    pub memory_bytes: usize,
    /// The limit on the result and the logs together.
    pub output_bytes: usize,
    /// The capacity that this call shares with other calls.
    pub share: TenantShare,
}

impl Default for GuestLimits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            excludes_waits: false,
            open_effects: 1024,
            memory_bytes: 128 << 20,
            output_bytes: 4096 << 10,
            share: TenantShare::default(),
        }
    }
}

impl GuestLimits {
    /// The most that a guest may hand to the host in one call: requests, state and stored data.
    pub fn sent_bytes(&self) -> usize {
        self.output_bytes.max(self.memory_bytes / 4)
    }

    pub(crate) fn timed_out(&self) -> Fault {
        let limit = self.timeout.as_millis();
        fault!(Timeout, "it ran for more than {limit} ms"; "to allow more, raise `timeout_ms`")
    }

    pub(crate) fn too_much_output(&self) -> Fault {
        let limit = self.output_bytes >> 10;
        fault!(OutputLimit, "its result and logs exceed {limit} KB"; "to allow more, raise `output_kb`")
    }

    /// Rewords a fault of building or describing a guest, whose limits no setting can raise.
    pub(crate) fn explain_at_load(&self, fault: Fault) -> Fault {
        let excess = if fault == self.timed_out() {
            format!("takes more than {} seconds", self.timeout.as_secs())
        } else if fault == self.out_of_memory() {
            format!("needs more than {} MB of memory", self.memory_bytes >> 20)
        } else if fault == self.too_much_output() {
            format!("gives more than {} MB of output", self.output_bytes >> 20)
        } else {
            return fault;
        };
        let remedy =
            "make it smaller, or move work and data from its top level into the calls that need them";
        Fault::new(fault.kind, message!("loading it {excess}, which is a fixed limit"; "{remedy}"))
    }

    pub(crate) fn out_of_memory(&self) -> Fault {
        let limit = self.memory_bytes >> 20;
        fault!(Memory, "it needs more than {limit} MB"; "to allow more, raise `memory_mb`")
    }
}

/// What one call has used, including the memory that the host holds on the guest's behalf.
pub(crate) struct ResourceUsage {
    pub limits: GuestLimits,
    pub output: OutputCounter,
    pub buffers: BufferCounter,
    memory: usize,
    pool_memory: PoolMemory,
    sent: usize,
    received: usize,
    values: usize,
}

/// Counts the bytes of the result and the logs. WASI's streams share the counter.
#[derive(Clone)]
pub(crate) struct OutputCounter {
    limits: GuestLimits,
    used: Arc<AtomicUsize>,
}

impl OutputCounter {
    pub fn add(&self, bytes: usize) -> Result<(), Fault> {
        let used = self.used.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if used > self.limits.output_bytes { Err(self.limits.too_much_output()) } else { Ok(()) }
    }

    pub fn add_log(&self, bytes: usize) -> Result<(), Fault> {
        self.add(bytes + LOG_OVERHEAD_BYTES)
    }
}

/// Counts the bytes that the host buffers for WASI files and requests. WASI's streams share the counter.
#[derive(Clone)]
pub(crate) struct BufferCounter {
    limit: usize,
    used: Arc<AtomicUsize>,
}

impl BufferCounter {
    pub fn add(&self, bytes: usize) -> Result<(), Fault> {
        let used = self.used.load(Ordering::Relaxed).saturating_add(bytes);
        self.used.store(used, Ordering::Relaxed);
        ResourceUsage::check_traffic(used, self.limit, "requests and writes")
    }
}

impl ResourceUsage {
    pub fn new(limits: GuestLimits) -> Self {
        Self {
            limits,
            output: OutputCounter { limits, used: Arc::default() },
            buffers: BufferCounter { limit: limits.sent_bytes(), used: Arc::default() },
            memory: 0,
            pool_memory: PoolMemory::new(limits.share),
            sent: 0,
            received: 0,
            values: 0,
        }
    }

    pub fn add_sent(&mut self, bytes: usize) -> Result<(), Fault> {
        self.sent += bytes;
        Self::check_traffic(self.sent, self.limits.sent_bytes(), "requests and writes")
    }

    /// Counts the memory of JSON once parsed, which can be forty times the length of its text.
    pub fn add_values(&mut self, json: &str) -> Result<(), Fault> {
        let (mut is_in_string, mut is_escaped, mut count) = (false, false, 1);
        for byte in json.bytes() {
            is_in_string ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            count += usize::from(!is_in_string && matches!(byte, b',' | b'[' | b'{'));
        }
        self.values += count * size_of::<serde_json::Value>();
        Self::check_traffic(self.values, self.limits.memory_bytes, "values, as the host holds them,")
    }

    pub fn add_received(&mut self, bytes: usize) -> Result<(), Fault> {
        self.received += bytes;
        Self::check_traffic(self.received, self.limits.memory_bytes, "responses")
    }

    fn check_traffic(used: usize, limit: usize, what: &str) -> Result<(), Fault> {
        if used <= limit {
            return Ok(());
        }
        let message =
            message!("its {what} exceed {} MB in one call", limit >> 20; "to allow more, raise `memory_mb`");
        Err(fault!(OutputLimit, message))
    }

    /// Counts memory that the host uses on the guest's behalf as the guest's own, until it is released.
    pub fn reserve(&mut self, bytes: usize) -> wasmtime::Result<()> {
        self.grow(bytes).map(drop)
    }

    pub fn release(&mut self, bytes: usize) {
        self.memory -= bytes;
    }

    /// Traps at the limit, because guests report a refused allocation in too many ways to recognise.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(bytes);
        if self.memory > self.limits.memory_bytes {
            return Err(halt(self.limits.out_of_memory()));
        }
        self.pool_memory.grow_to(self.memory).map(|()| true).map_err(halt)
    }
}

impl wasmtime::ResourceLimiter for ResourceUsage {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired - current)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow((desired - current).saturating_mul(TABLE_ELEMENT_BYTES))
    }
}
