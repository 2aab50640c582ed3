//! Errors from MCP servers: the cause, the remedy, and whether the tool may have run.

use std::time::Duration;

use rmcp::model::{ErrorCode, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use tenon_access::{Masker, explain_tls_failure};
use tenon_base::{ErrorMessage, Fault, FaultKind, message};
use tenon_graph::{abridged, root_cause};

use crate::unreadable::UNREADABLE;

pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_PROBLEM_CHARACTERS: usize = 600;
const TRY_AGAIN: &str = "check that it is running and try again";

/// A problem, worded to follow the server's name.
pub(crate) struct McpError {
    pub kind: FaultKind,
    pub problem: ErrorMessage,
    pub maybe_delivered: bool,
    pub challenge: Option<Challenge>,
}

/// What a server wants in place of the token that it was sent.
pub(crate) enum Challenge {
    /// It answered 401.
    ValidToken,
    /// It answered 403, and named these scopes.
    Scopes(String),
}

impl McpError {
    pub fn refused(kind: FaultKind, problem: impl Into<ErrorMessage>) -> Self {
        Self { kind, problem: problem.into(), maybe_delivered: false, challenge: None }
    }

    pub fn config(problem: impl Into<ErrorMessage>) -> Self {
        Self::refused(FaultKind::Config, problem)
    }

    pub fn uncertain(kind: FaultKind, problem: impl Into<ErrorMessage>) -> Self {
        Self { maybe_delivered: true, ..Self::refused(kind, problem) }
    }

    /// `missed` is what the server did not do, such as "start".
    pub fn timeout(missed: &str, limit: Duration) -> Self {
        let limit = limit.as_millis();
        let problem =
            message!("did not {missed} within {limit} ms"; "if it is only slow, raise its `timeout_ms`");
        Self::uncertain(FaultKind::Timeout, problem)
    }

    pub fn wants_input() -> Self {
        let problem = "needs more than the call's arguments: a person's answer, a model's reply, roots or a \
                       background task. Tenon offers none of these, so use a tool that does without them";
        Self::uncertain(FaultKind::ToolError, problem)
    }

    fn incompatible(offered: &[ProtocolVersion]) -> Self {
        let offered: Vec<_> = offered.iter().map(ToString::to_string).collect();
        let offered = if offered.is_empty() { "it names none".to_owned() } else { offered.join(", ") };
        let (oldest, newest) = (ProtocolVersion::V_2024_11_05, ProtocolVersion::V_2026_07_28);
        Self::config(message!(
            "speaks only other revisions of MCP ({offered}), and Tenon speaks {oldest} to {newest}";
            "use a newer Tenon, or another release of the server"
        ))
    }

    fn oversized() -> Self {
        let problem = message!("sent a message of over {} MiB", MAX_MESSAGE_BYTES >> 20; "ask it for less");
        Self::uncertain(FaultKind::OutputLimit, problem)
    }

    fn closed() -> Self {
        Self::uncertain(
            FaultKind::Network,
            message!("closed the connection before it answered"; "{TRY_AGAIN}"),
        )
    }

    fn not_mcp(detail: &str) -> Self {
        let problem = message!("did not answer in MCP ({detail})"; "check its `command` or `url`");
        Self::uncertain(FaultKind::Network, problem)
    }

    /// Masks secrets before shortening the text, since a cut could leave half of a secret unmasked.
    pub fn masked(mut self, masker: &Masker) -> Self {
        self.problem = abridged(&printable(&masker.text(String::from(self.problem))), MAX_PROBLEM_CHARACTERS)
            .as_ref()
            .into();
        if let Some(Challenge::Scopes(scopes)) = &mut self.challenge {
            *scopes = masker.text(std::mem::take(scopes));
        }
        self
    }

    pub fn fault(self, server: &str) -> Fault {
        Fault::new(self.kind, self.problem.map_cause(|cause| format!("the MCP server `{server}` {cause}")))
    }
}

/// Removes the control characters with which a server's text could control a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && !matches!(character, '\n' | '\t'), "")
}

impl From<ClientInitializeError> for McpError {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::ConnectionClosed(_) => Self::closed(),
            ClientInitializeError::ResponseTooLarge { .. } => Self::oversized(),
            ClientInitializeError::JsonRpcError(error) if error.message.starts_with(UNREADABLE) => {
                Self::uncertain(FaultKind::Network, &*error.message)
            }
            ClientInitializeError::JsonRpcError(error) => {
                Self::config(format!("refused to connect; check its settings. It said: {}", error.message))
            }
            ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
                Self::incompatible(&server_supported)
            }
            _ => Self::not_mcp("the handshake went wrong"),
        }
    }
}

impl From<ServiceError> for McpError {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed | ServiceError::Cancelled { .. } => Self::closed(),
            // rmcp invents this error when it cannot resume the stream of an answer.
            ServiceError::McpError(error) if error.message == "Session expired (HTTP 404)" => Self::closed(),
            ServiceError::McpError(error) if error.message.starts_with(UNREADABLE) => {
                Self::uncertain(FaultKind::Network, &*error.message)
            }
            ServiceError::McpError(error) if error.code == ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY => {
                Self::wants_input()
            }
            ServiceError::McpError(error) if error.code == ErrorCode::HEADER_MISMATCH => {
                Self::config(format!(
                    "refused the request's headers; check that no proxy drops those that begin with `Mcp-`. It said: {}",
                    error.message
                ))
            }
            ServiceError::McpError(error) if error.code == ErrorCode::INVALID_PARAMS => {
                Self::uncertain(FaultKind::ToolError, format!("refused the arguments: {}", error.message))
            }
            ServiceError::McpError(error) => {
                let problem = format!("answered with error {}: {}", error.code.0, error.message);
                Self::uncertain(FaultKind::ToolError, problem)
            }
            ServiceError::ResponseTooLarge { .. } => Self::oversized(),
            other => Self::not_mcp(&other.to_string()),
        }
    }
}

impl From<DynamicTransportError> for McpError {
    fn from(error: DynamicTransportError) -> Self {
        let Ok(error) = error.error.downcast::<StreamableHttpError<reqwest::Error>>() else {
            // The server cannot have acted on a line that was only partly written.
            return Self { maybe_delivered: false, ..Self::closed() };
        };
        match *error {
            StreamableHttpError::Client(error) => {
                let maybe_delivered = !error.is_connect();
                let happened = if maybe_delivered { "broke the connection" } else { "cannot be reached" };
                let error = error.without_url();
                let problem = match explain_tls_failure(&error) {
                    Some(problem) => problem.context("cannot be reached"),
                    None => message!(
                        "{happened} ({})", root_cause(&error); "check its `url`, and that it is running"
                    ),
                };
                Self { maybe_delivered, ..Self::refused(FaultKind::Network, problem) }
            }
            StreamableHttpError::AuthRequired(_) => status(401),
            StreamableHttpError::InsufficientScope(error) => {
                let scopes = error
                    .required_scope
                    .filter(|_| error.www_authenticate_header.contains("insufficient_scope"));
                Self { challenge: scopes.map(Challenge::Scopes), ..status(403) }
            }
            StreamableHttpError::HttpStatus(error) => status(error.status),
            // The rest of this text is a body cut short, which could end within a secret.
            StreamableHttpError::UnexpectedServerResponse(text) => {
                let code = text.strip_prefix("HTTP ").and_then(|rest| rest.get(..3)?.parse().ok());
                code.map_or_else(|| Self::not_mcp("the body is no JSON-RPC message"), status)
            }
            StreamableHttpError::UnexpectedContentType(media_type) => {
                Self::not_mcp(&format!("its content type is {}", media_type.as_deref().unwrap_or("missing")))
            }
            StreamableHttpError::SessionExpired => {
                Self::refused(FaultKind::Network, "has ended the session; try again, which opens a new one")
            }
            StreamableHttpError::ResponseBodyTooLarge { .. } => Self::oversized(),
            StreamableHttpError::ReservedHeaderConflict(name) => {
                Self::config(format!("cannot have `{name}` in its `headers`, since MCP sets it; remove it"))
            }
            other => Self::uncertain(FaultKind::Network, format!("failed ({other}); {TRY_AGAIN}")),
        }
    }
}

fn status(code: u16) -> McpError {
    let (kind, remedy) = match code {
        300..=399 => (FaultKind::Config, "redirects are not followed, so set its `url` to the final address"),
        401 | 403 => {
            (FaultKind::Config, "check the credential in its `token_env` or `headers`, or its `auth`")
        }
        404 | 405 => {
            (FaultKind::Config, "its `url` must be a streamable HTTP endpoint, often ending in /mcp")
        }
        429 | 503 => (FaultKind::Network, "it is busy, so try again later"),
        _ => (FaultKind::Network, TRY_AGAIN),
    };
    let maybe_delivered = !matches!(code, 301 | 307 | 308 | 400..500 | 503);
    McpError {
        kind,
        problem: message!("answered HTTP {code}"; "{remedy}"),
        maybe_delivered,
        challenge: (code == 401).then_some(Challenge::ValidToken),
    }
}
