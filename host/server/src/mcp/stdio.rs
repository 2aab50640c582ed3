//! MCP on the process's stdin and stdout.

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use tenon::{Error, Exposure, Result};

use super::Handler;
use crate::body::MAX_TEXT_BYTES;

/// Answers one MCP client on stdin and stdout, until it closes stdin.
pub async fn serve_mcp_on_stdio(exposure: Exposure) -> Result<()> {
    let transport = AsyncRwTransport::<rmcp::RoleServer, _, _>::new(tokio::io::stdin(), tokio::io::stdout());
    match Handler(exposure).serve(transport.with_max_line_length(MAX_TEXT_BYTES)).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|cause| Error::System(cause.to_string())),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(cause) => {
            Err(Error::Request(format!("the MCP client did not begin as the protocol says: {cause}")))
        }
    }
}
