//! Agreeing with a server on a revision of the protocol.
//!
//! Revisions up to 2025-11-25 open with `initialize`, and later ones with `server/discover`. Tenon
//! tries `initialize` first. A newer server refuses it at once, whereas an older one may ignore
//! `server/discover` or crash on it.

use std::time::Duration;

use rmcp::model::{ClientCapabilities, ClientConfig, ErrorCode, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RoleClient, RunningService, serve_client,
    serve_client_with_lifecycle,
};
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use tokio::time::timeout;

use crate::failure::McpError;
use crate::unreadable::UNREADABLE;

/// An older server that refused `initialize` for a reason of its own may never answer again.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) type ClientSession = RunningService<RoleClient, ClientConfig>;

/// Each call of `transport` gives a fresh transport to the same server.
pub(crate) async fn handshake<T: Transport<RoleClient> + 'static>(
    transport: impl Fn() -> Result<T, McpError>,
) -> Result<ClientSession, McpError> {
    let refusal = match serve_client(introduction(), transport()?).await {
        Ok(service) => return Ok(service),
        Err(error) if is_refusal(&error) => error,
        Err(error) => return Err(error.into()),
    };
    tracing::debug!("an MCP server refused `initialize`, so Tenon tries `server/discover`");
    let lifecycle = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    let discovering = serve_client_with_lifecycle(introduction(), transport()?, lifecycle);
    if matches!(&refusal, ClientInitializeError::JsonRpcError(error) if error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION)
    {
        return Ok(discovering.await?);
    }
    match timeout(DISCOVER_TIMEOUT, discovering).await {
        Ok(Ok(service)) => Ok(service),
        Ok(Err(error @ ClientInitializeError::NoCompatibleProtocolVersion { .. })) => Err(error.into()),
        // The server does not speak a newer revision, so its first answer has the real reason.
        _ => Err(refusal.into()),
    }
}

/// Newer servers differ in how they refuse `initialize`: with several error codes, or a bare HTTP 400.
fn is_refusal(error: &ClientInitializeError) -> bool {
    match error {
        ClientInitializeError::JsonRpcError(error) => !error.message.starts_with(UNREADABLE),
        ClientInitializeError::UncorrelatedErrorResponse { .. } => true,
        ClientInitializeError::TransportError { error, .. } => matches!(
            error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>(),
            Some(StreamableHttpError::UnexpectedServerResponse(text)) if text.starts_with("HTTP 400")
        ),
        _ => false,
    }
}

fn introduction() -> ClientConfig {
    ClientConfig::new(ClientCapabilities::default(), Implementation::new("tenon", env!("CARGO_PKG_VERSION")))
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}
