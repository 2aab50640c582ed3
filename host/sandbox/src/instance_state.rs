//! The host's state for one instance, and the conversion of the instance's failure into a fault.

use std::sync::Arc;

use bytes::Bytes;
use tenon_access::{Halt, Host, LogLevel};
use tenon_base::{Fault, FaultKind, fault};
use wasmtime::Trap;
use wasmtime::component::ResourceTableError;

use crate::GuestLimits;
use crate::bindings::types;
use crate::imports::CompressionStreams;
use crate::limits::ResourceUsage;
use crate::tasks::Tasks;
use crate::wasi::{MAX_HANDLES, Wasi};

/// PHP refuses an allocation beyond its own limit or its address space without asking the host.
const PHP_OUT_OF_MEMORY: [&str; 3] = [
    "Fatal error: Allowed memory size",
    "Fatal error: Out of memory",
    "Fatal error: Possible integer overflow in memory allocation",
];

pub(crate) struct InstanceState {
    pub host: Arc<dyn Host>,
    pub usage: ResourceUsage,
    pub tasks: Tasks,
    pub compression: CompressionStreams,
    /// The WASI state. It is built on first use, because most calls never use WASI.
    pub wasi: Option<Box<Wasi>>,
    /// The guest's panic message, which says more than the trap that follows it.
    pub panic_message: Option<String>,
    /// The stdin of a WASI command. A command's stdout is its result, so it is not logged.
    pub command_input: Option<Bytes>,
    /// Whether a failure quotes the end of stderr, which otherwise only the log shows.
    pub quotes_stderr: bool,
    fault_kinds_seen: Vec<FaultKind>,
    /// The last fault that WASI could show to the guest only as an error code.
    hidden_fault: Option<Fault>,
}

impl InstanceState {
    pub fn new(host: Arc<dyn Host>, limits: GuestLimits) -> Self {
        Self {
            host,
            usage: ResourceUsage::new(limits),
            tasks: Tasks::default(),
            compression: CompressionStreams::default(),
            wasi: None,
            panic_message: None,
            command_input: None,
            quotes_stderr: false,
            fault_kinds_seen: Vec::new(),
            hidden_fault: None,
        }
    }

    /// Converts a fault for the guest, and remembers that the guest has seen its kind.
    pub fn guest_error(&mut self, fault: Fault) -> types::Error {
        if !self.fault_kinds_seen.contains(&fault.kind) {
            self.fault_kinds_seen.push(fault.kind);
        }
        types::Error { kind: fault.kind.to_string(), message: fault.to_string() }
    }

    /// Converts an error that the guest returned. The guest cannot fake a limit or a denial, because a kind
    /// that the host never gave it becomes `GuestError`.
    pub fn fault_from_guest(&self, error: types::Error) -> Fault {
        let mut allowed = self.fault_kinds_seen.iter().chain(&[FaultKind::InvalidInput, FaultKind::Memory]);
        let kind = allowed.find(|kind| kind.to_string() == error.kind);
        Fault::new(kind.copied().unwrap_or(FaultKind::GuestError), error.message)
    }

    /// Remembers a fault that the guest sees only as an error code. A denial is logged at once, because the
    /// guest may ignore the code.
    pub fn record_hidden_fault(&mut self, fault: Fault) -> wasmtime::Result<()> {
        if fault.kind == FaultKind::Denied && self.hidden_fault.as_ref() != Some(&fault) {
            self.usage.output.add_log(fault.message.len()).map_err(halt)?;
            self.host.log(LogLevel::Warn, fault.to_string());
        }
        self.hidden_fault = Some(fault);
        Ok(())
    }

    /// Adds to a guest's own failure what the host knows about the cause.
    pub fn with_cause(&mut self, mut fault: Fault) -> Fault {
        if fault.kind != FaultKind::GuestError {
            return fault;
        }
        if self.quotes_stderr
            && let Some(stderr) = self.wasi.as_ref().and_then(|wasi| wasi.end_of_stderr())
        {
            fault.message = format!("{fault}: {stderr}").into();
        }
        match self.hidden_fault.take() {
            Some(cause) => {
                Fault::new(cause.kind, format!("{}\nBefore that, {}", fault.message, cause.message))
            }
            None => fault,
        }
    }

    pub fn flush_printed(&mut self) {
        if let Some(wasi) = &self.wasi {
            wasi.flush();
        }
    }

    pub fn explain(&self, error: wasmtime::Error) -> Halt {
        if let Some(Halted(halt)) = error.downcast_ref() {
            return halt.clone();
        }
        let message = match error.downcast_ref::<Trap>() {
            Some(Trap::StackOverflow) => {
                "stack overflow; look for a function that calls itself without end".to_owned()
            }
            Some(Trap::MemoryOutOfBounds) => {
                "it reached outside its memory, which is also how a stack overflow shows".to_owned()
            }
            Some(Trap::UnreachableCodeReached) => {
                self.panic_message.clone().unwrap_or("it panicked or aborted; its log may say why".into())
            }
            Some(trap) => trap.to_string(),
            None if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => {
                format!(
                    "it holds more than {MAX_HANDLES} WASI handles; it must drop those that it is done with"
                )
            }
            None => error.root_cause().to_string(),
        };
        // wasmtime keeps the type of this error private, so it is recognised by its text.
        if message.contains("fuel allocated for hostcalls") {
            return self.usage.limits.too_much_output().into();
        }
        if PHP_OUT_OF_MEMORY.iter().any(|start| message.starts_with(start)) {
            return fault!(Memory, message).into();
        }
        fault!(GuestError, message).into()
    }
}

/// Makes a trap, which ends the instance and which the guest cannot catch.
pub(crate) fn halt(reason: impl Into<Halt>) -> wasmtime::Error {
    wasmtime::Error::new(Halted(reason.into()))
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?}")]
struct Halted(Halt);
