use std::fmt;

use crate::bindings::imports::types;

/// A failure with a kind, as the host gives and takes them.
///
/// When a tool or node fails with one of these anywhere in its chain of causes, the call fails
/// with that kind. So a refusal that is passed on with `?` is still `denied`. Any other error is
/// a `guest_error`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: String,
    message: String,
}

impl Error {
    /// Blames the caller's input. Say what is wrong with it, so that a person or a model can retry.
    pub fn invalid_input(message: impl fmt::Display) -> Self {
        Self { kind: "invalid_input".into(), message: message.to_string() }
    }

    pub(crate) fn guest(message: impl fmt::Display) -> Self {
        Self { kind: "guest_error".into(), message: message.to_string() }
    }

    /// `denied`, `invalid_input`, `network`, `guest_error` and so on. The host may add more.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The cause and, where there is one, the remedy.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<types::Error> for Error {
    fn from(types::Error { kind, message }: types::Error) -> Self {
        Self { kind, message }
    }
}

/// What the host is told when a call fails: every cause, and the outermost kind among them.
pub fn report(error: impl Into<anyhow::Error>) -> types::Error {
    let error = error.into();
    let kind = error.chain().find_map(|cause| cause.downcast_ref()).map_or("guest_error", Error::kind);
    types::Error { kind: kind.into(), message: format!("{error:#}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_error_keeps_its_kind_under_added_context() {
        let refusal = Error::from(types::Error { kind: "denied".into(), message: "no grant".into() });
        let reported = report(anyhow::Error::from(refusal).context("cannot fetch"));
        assert_eq!((&*reported.kind, &*reported.message), ("denied", "cannot fetch: no grant"));
    }
}
