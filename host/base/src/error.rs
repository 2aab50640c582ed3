//! Why a request could not be carried out. A run that fails is not an error but an outcome.

use std::fmt;

use crate::{ErrorMessage, Fault, FaultKind, Problem, StoreError};

/// A result whose error is Tenon's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message names the cause and the remedy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// Definitions or settings are wrong. The list holds at least one error, and may hold warnings.
    Definitions(Vec<Problem>),
    /// A body or a component cannot be built. The list is as for `Definitions`.
    Compile(Vec<Problem>),
    /// The request was not carried out, for a reason that its caller can act on.
    Refused(Refusal, ErrorMessage),
    /// The store cannot be used just now.
    Store(StoreError),
    /// A provider, or other work outside a run, failed. The request itself was sound.
    Failed(Fault),
    /// A file cannot be read or written, or the machine lacks something.
    System(ErrorMessage),
}

/// What stands in the way of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The input does not fit.
    Invalid,
    /// The run, thread or definition that the request names does not exist.
    Missing,
    /// The request does not fit where the run or the project now stands.
    Conflict,
    /// A file is not as the caller last saw it, and was left alone.
    Outdated,
    /// The caller may not do this.
    Denied,
    /// What was sent is too large.
    TooLarge,
    /// The caller has stored as much as it may.
    Quota,
    /// The tenant has as much under way as it may. Nothing was begun, and a later try may pass.
    TenantBusy,
    /// The process has as much under way as it may.
    Busy,
}

impl Error {
    /// The problems in definitions, if that is what is wrong.
    pub fn problems(&self) -> &[Problem] {
        match self {
            Self::Definitions(problems) | Self::Compile(problems) => problems,
            _ => &[],
        }
    }

    /// A name for programs.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Definitions(_) => "invalid_definition",
            Self::Compile(_) => "compile",
            Self::Store(_) => "store",
            Self::Failed(Fault { kind: FaultKind::Network, .. }) => "network",
            Self::Failed(Fault { kind: FaultKind::Timeout, .. }) => "timeout",
            Self::Failed(Fault { kind: FaultKind::Config, .. }) => "config",
            Self::Failed(_) => "model",
            Self::System(_) => "system",
            Self::Refused(Refusal::Denied, _) => "denied",
            Self::Refused(Refusal::TooLarge, _) => "too_large",
            Self::Refused(Refusal::Quota, _) => "quota",
            Self::Refused(Refusal::TenantBusy, _) => "tenant_busy",
            Self::Refused(Refusal::Busy, _) => "busy",
            Self::Refused(..) => "invalid_input",
        }
    }

    /// The cause and the remedy. An error that has no separate remedy has its whole text as its cause.
    pub fn message(&self) -> ErrorMessage {
        match self {
            Self::Refused(_, message) | Self::System(message) | Self::Failed(Fault { message, .. }) => {
                message.clone()
            }
            Self::Store(StoreError::Interrupted(message)) => message.clone(),
            _ => self.to_string().into(),
        }
    }

    /// Whether the host lacks the memory or the capacity for the request.
    pub fn is_shortage(&self) -> bool {
        matches!(self, Self::Refused(Refusal::TooLarge | Refusal::TenantBusy | Refusal::Busy, _))
    }

    /// The error for input that does not fit.
    pub fn invalid(message: impl Into<ErrorMessage>) -> Self {
        Self::Refused(Refusal::Invalid, message.into())
    }

    /// For work whose only input is a name.
    pub fn into_missing(self) -> Self {
        if let Self::Refused(Refusal::Invalid, message) = self {
            Self::Refused(Refusal::Missing, message)
        } else {
            self
        }
    }

    /// For work that refuses only because of where a run stands.
    pub fn into_conflict(self) -> Self {
        if let Self::Refused(Refusal::Invalid, message) = self {
            Self::Refused(Refusal::Conflict, message)
        } else {
            self
        }
    }

    /// For work that calls a provider, where only bad input is the caller's mistake.
    pub fn of_provider_work(fault: Fault) -> Self {
        if fault.kind == FaultKind::InvalidInput { fault.into() } else { Self::Failed(fault) }
    }

    pub fn file(path: &std::path::Path, cause: std::io::Error) -> Self {
        Self::System(crate::message!("{}: {cause}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Definitions(problems) | Self::Compile(problems) => {
                let errors: Vec<_> =
                    problems.iter().filter(|problem| problem.is_error()).map(Problem::to_string).collect();
                formatter.write_str(&errors.join("\n"))
            }
            Self::Refused(_, message) | Self::System(message) => message.fmt(formatter),
            Self::Failed(fault) => fault.fmt(formatter),
            Self::Store(error) => error.fmt(formatter),
        }
    }
}

impl std::error::Error for Error {}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Definitions(vec![problem])
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::invalid(fault.message)
    }
}
