//! What the host keeps for one instance, and how the instance's end becomes a fault.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use tenon_access::{Halt, Host, LogLevel};
use tenon_graph::{Fault, FaultKind};
use wasmtime::Trap;
use wasmtime::component::ResourceTableError;

use crate::GuestLimits;
use crate::bindings::types;
use crate::limits::Usage;
use crate::tasks::Tasks;
use crate::wasi::{MAX_HANDLES, Wasi};

pub(crate) struct Call {
    pub host: Arc<dyn Host>,
    pub usage: Usage,
    pub tasks: Tasks,
    /// Built at first use, which most calls never make.
    pub wasi: Option<Box<Wasi>>,
    /// What it logged as it panicked, which says more than the trap that follows.
    pub last_words: Option<String>,
    /// A command's stdin. What a command prints is its result, and not its log.
    pub command_input: Option<Bytes>,
    kinds_given: Vec<FaultKind>,
    /// The last fault that WASI could pass on only as a number.
    withheld: Option<Fault>,
}

impl Call {
    pub fn new(host: Arc<dyn Host>, limits: GuestLimits) -> Self {
        Self {
            host,
            usage: Usage::new(limits),
            tasks: Tasks::default(),
            wasi: None,
            last_words: None,
            command_input: None,
            kinds_given: Vec::new(),
            withheld: None,
        }
    }

    /// A fault as the guest sees it.
    pub fn give(&mut self, fault: Fault) -> types::Error {
        if !self.kinds_given.contains(&fault.kind) {
            self.kinds_given.push(fault.kind);
        }
        types::Error { kind: fault.kind.to_string(), message: fault.message }
    }

    /// The guest's own account of its failure. It cannot pass for a limit or a refusal that never was.
    pub fn claimed(&self, error: types::Error) -> Fault {
        let mut allowed = self.kinds_given.iter().chain(&[FaultKind::InvalidInput, FaultKind::Memory]);
        let kind = allowed.find(|kind| kind.to_string() == error.kind);
        Fault::new(kind.copied().unwrap_or(FaultKind::GuestError), error.message)
    }

    /// Keeps a fault of which the guest learns only an error code. A refusal is logged at once,
    /// since the guest may go on without a word.
    pub fn withhold(&mut self, fault: Fault) -> wasmtime::Result<()> {
        if fault.kind == FaultKind::Denied && self.withheld.as_ref() != Some(&fault) {
            self.usage.output.add_log(fault.message.len()).map_err(halt)?;
            self.host.log(LogLevel::Warn, fault.message.clone());
        }
        self.withheld = Some(fault);
        Ok(())
    }

    /// A guest's own failure, with what the host knows of its cause.
    pub fn with_cause(&mut self, mut fault: Fault, quotes_stderr: bool) -> Fault {
        if fault.kind != FaultKind::GuestError {
            return fault;
        }
        if let Some(said) = self.wasi.as_ref().filter(|_| quotes_stderr).and_then(|wasi| wasi.end_of_stderr())
        {
            fault.message += &format!(": {said}");
        }
        match self.withheld.take() {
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
                self.last_words.as_deref().unwrap_or("it panicked or aborted; its log may say why").to_owned()
            }
            Some(trap) => trap.to_string(),
            None if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => {
                format!(
                    "it holds more than {MAX_HANDLES} WASI handles; it must drop those that it is done with"
                )
            }
            None => error.root_cause().to_string(),
        };
        // wasmtime keeps the type of this error private.
        if message.contains("fuel allocated for hostcalls") {
            return self.usage.limits.too_much_output().into();
        }
        Fault::new(FaultKind::GuestError, message).into()
    }
}

/// Ends the instance in a way that it cannot catch.
pub(crate) fn halt(reason: impl Into<Halt>) -> wasmtime::Error {
    wasmtime::Error::new(Halted(reason.into()))
}

#[derive(Debug)]
struct Halted(Halt);

impl fmt::Display for Halted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, formatter)
    }
}

impl std::error::Error for Halted {}
