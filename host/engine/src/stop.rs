//! How a failure or a pause unwinds a run.

use tenon_access::Halt;
use tenon_base::{Fault, FaultKind, fault};
use tenon_journal::Failure;

/// Why a frame or a step did not reach its end.
#[derive(Clone, Debug)]
pub enum Stop {
    Failed(Failure),
    /// The frame or step waits for an answer, or the run is being stopped.
    Suspended,
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault.into())
    }
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Failed(fault) => fault.into(),
            Halt::Suspended => Self::Suspended,
        }
    }
}

/// Whether a failure ends the whole run, so that no `error` handle or guest can catch it.
pub(crate) fn is_fatal(kind: FaultKind) -> bool {
    matches!(kind, FaultKind::StepLimit | FaultKind::Budget | FaultKind::Strict | FaultKind::HostMemory)
}

/// The fault for a recorded result that does not have the shape that its effect returns.
pub(crate) fn unreadable(cause: serde_json::Error) -> Fault {
    fault!(Diverged, "the journal holds a result that cannot be read: {cause}")
}
