//! MCP on the process's stdin and stdout.

use std::io;

use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServiceExt};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tenon::{Error, Exposure, Result};
use tenon_base::refused;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Empty, Stdin, Stdout};
use tokio::task::JoinHandle;

use super::{McpHandler, parsed_size};
use crate::body::MAX_TEXT_BYTES;

/// A message that is too long is still read this far, since the official clients put its id last.
const MAX_LINE_BYTES: usize = 8 * MAX_TEXT_BYTES;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Answers one MCP client on stdin and stdout, until it closes stdin.
pub async fn serve_mcp_on_stdio(exposure: Exposure) -> Result<()> {
    let transport = Stdio {
        input: BufReader::with_capacity(64 << 10, tokio::io::stdin()),
        line: Vec::new(),
        is_cut: false,
        output: AsyncRwTransport::new(tokio::io::empty(), tokio::io::stdout()),
        refusing: None,
    };
    match McpHandler(exposure).serve(transport).await {
        Ok(running) => {
            running.waiting().await.map(drop).map_err(|cause| Error::System(cause.to_string().into()))
        }
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(cause) => Err(refused!(Invalid, "the MCP client did not begin as the protocol says: {cause}")),
    }
}

/// A transport that answers requests that are too long or too deep, which rmcp's own mostly ignores.
struct Stdio {
    input: BufReader<Stdin>,
    line: Vec<u8>,
    /// Whether the start of the line has been discarded.
    is_cut: bool,
    output: AsyncRwTransport<RoleServer, Empty, Stdout>,
    refusing: Option<JoinHandle<io::Result<()>>>,
}

/// The fields that can be read from a message, however deeply it is nested.
#[derive(Deserialize)]
struct Envelope {
    id: Option<RequestId>,
    method: Option<IgnoredAny>,
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.send(message)
    }

    /// The future may be dropped at any `await`, so all progress is kept in `self`.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if let Some(refusing) = &mut self.refusing {
                let _ = refusing.await;
                self.refusing = None;
            }
            let room = (MAX_LINE_BYTES - self.line.len()) as u64;
            let filled = (&mut self.input).take(room).read_until(b'\n', &mut self.line).await;
            filled.inspect_err(|error| tracing::error!("cannot read from the MCP client: {error}")).ok()?;
            let line = std::mem::take(&mut self.line);
            let is_unfinished = *line.last()? != b'\n' && line.len() == MAX_LINE_BYTES;
            let was_cut = std::mem::replace(&mut self.is_cut, is_unfinished);
            let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
            let refusal = match (is_unfinished, was_cut) {
                (true, _) => None,
                (false, true) => Some(refusal(too_long(), None)),
                (false, false) => match read(line) {
                    Ok(message) => return Some(message),
                    Err(why) => refusal_of(line, why),
                },
            };
            self.refusing = refusal.map(|refusal| tokio::spawn(self.output.send(refusal)));
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close().await
    }
}

fn read(line: &[u8]) -> Result<ClientJsonRpcMessage, String> {
    if line.len() > MAX_TEXT_BYTES {
        return Err(too_long());
    }
    parsed_size(line)?;
    tenon_graph::check_json_keys(line).map_err(|fault| fault.to_string())?;
    serde_json::from_slice(line).map_err(|cause| format!("the message cannot be read: {cause}"))
}

fn too_long() -> String {
    format!("the message is larger than {} MB; send less", MAX_TEXT_BYTES >> 20)
}

/// Only a request gets an error. Answering text that is not JSON could start an endless echo.
fn refusal_of(line: &[u8], why: String) -> Option<ServerJsonRpcMessage> {
    match serde_json::from_slice(line) {
        Ok(Envelope { id: Some(id), method: Some(_) }) => Some(refusal(why, Some(id))),
        Err(cause) if cause.is_data() => Some(refusal(why, None)),
        _ => None,
    }
}

fn refusal(why: String, id: Option<RequestId>) -> ServerJsonRpcMessage {
    ServerJsonRpcMessage::error(ErrorData::invalid_request(why, None), id)
}
