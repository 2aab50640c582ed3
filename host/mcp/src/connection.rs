//! One session with one server.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, InputRequiredResult, PaginatedRequestParams,
};
use rmcp::service::{ClientCacheConfig, Peer, RoleClient};
use rmcp::transport::async_rw::AsyncRwTransport;
use serde_json::{Map, Value, json};
use tenon_access::Masker;
use tenon_base::{FaultKind, message};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use crate::endpoint::ServerEndpoint;
use crate::failure::{MAX_MESSAGE_BYTES, McpError};
use crate::handshake::{ClientSession, handshake};
use crate::process::Process;
use crate::tool::McpTool;
use crate::unreadable::{CheckedLines, UNREADABLE};

/// A server that has been silent for longer may have restarted or forgotten the session.
const TRUSTED_FOR: Duration = Duration::from_secs(2);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// The pause before Tenon continues a call that the server has left unfinished.
const CONTINUE_AFTER: Duration = Duration::from_millis(100);
const MAX_PAGES: usize = 1000;

/// An open session, shared by concurrent calls. Dropping it ends the session.
pub(crate) struct McpSession {
    pub endpoint: ServerEndpoint,
    pub masker: Masker,
    peer: Peer<RoleClient>,
    process: Option<Process>,
    state: Mutex<SessionState>,
}

struct SessionState {
    service: Option<ClientSession>,
    tools: Arc<[McpTool]>,
    /// When the server last answered, unless a request has failed since.
    answered: Option<Instant>,
    given_up: bool,
}

/// The end of a time limit that several steps share.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    limit: Duration,
    end: Instant,
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        Self { limit, end: Instant::now() + limit }
    }

    /// Runs `work` within the deadline. `task` names the work in the error for a timeout.
    pub async fn run<T>(
        self,
        task: &str,
        work: impl Future<Output = Result<T, McpError>>,
    ) -> Result<T, McpError> {
        timeout_at(self.end, work).await.unwrap_or_else(|_| Err(McpError::timeout(task, self.limit)))
    }
}

impl McpSession {
    pub async fn open(
        endpoint: ServerEndpoint,
        masker: Masker,
        folder: &Path,
        closing: watch::Receiver<()>,
        deadline: Deadline,
    ) -> Result<Self, McpError> {
        let (service, process) = match &endpoint {
            ServerEndpoint::ServerCommand(program) => {
                let (process, stdout, stdin) = Process::spawn(program, folder, closing)?;
                let transport = move || {
                    pipes(&stdout, &stdin).map_err(|error| {
                        McpError::config(message!("cannot start: {error}"; "raise the limit on open files"))
                    })
                };
                (deadline.run("start", Box::pin(handshake(transport))).await, Some(process))
            }
            ServerEndpoint::Remote(remote) => {
                drop(closing);
                let connecting = async {
                    let client = remote.client().await?;
                    Box::pin(handshake(|| Ok(remote.transport(client.clone())))).await
                };
                (deadline.run("accept a connection", connecting).await, None)
            }
        };
        let service = explained(service, process.as_ref(), &masker).await?;
        let peer = service.peer().clone();
        // A listing must reach the server, since it also shows that the session is alive.
        peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let state =
            SessionState { service: Some(service), tools: Arc::default(), answered: None, given_up: false };
        Ok(Self { endpoint, masker, peer, process, state: Mutex::new(state) })
    }

    /// Whether the transport has closed, or the server has failed even to list its tools.
    pub fn is_broken(&self) -> bool {
        self.state().given_up || self.has_closed()
    }

    pub fn has_closed(&self) -> bool {
        self.peer.is_transport_closed()
    }

    /// The tool as last listed, if the session is known to have worked a moment ago.
    pub fn recent_tool(&self, name: &str) -> Option<McpTool> {
        let state = self.state();
        state.answered.filter(|at| at.elapsed() < TRUSTED_FOR)?;
        state.tools.iter().find(|tool| tool.name == name).cloned()
    }

    pub async fn list(&self, deadline: Deadline) -> Result<Arc<[McpTool]>, McpError> {
        let listed = self.request("list its tools", deadline, self.all_pages()).await;
        let tools: Arc<[_]> = listed.inspect_err(|_| self.state().given_up = true)?.into();
        self.state().tools = Arc::clone(&tools);
        Ok(tools)
    }

    /// Sends the call once. Dropping the future tells the server to cancel.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        deadline: Deadline,
    ) -> Result<CallToolResult, McpError> {
        let call = async {
            let mut request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
            if let Some(span) = tenon_access::TraceParent::current() {
                request.meta.get_or_insert_default().set_traceparent(span);
            }
            loop {
                let is_under_way = request.request_state.is_some();
                let response = self.peer.call_tool_once(request.clone()).await.map_err(|error| {
                    let failure = McpError::from(error);
                    McpError { maybe_delivered: failure.maybe_delivered || is_under_way, ..failure }
                });
                match response? {
                    CallToolResponse::Complete(result) => return Ok(result),
                    // The server asks for nothing but to be called again with the state that it gave.
                    CallToolResponse::InputRequired(InputRequiredResult {
                        input_requests,
                        request_state: Some(state),
                        ..
                    }) if input_requests.as_ref().is_none_or(BTreeMap::is_empty) => {
                        request.request_state = Some(state);
                        sleep(CONTINUE_AFTER).await;
                    }
                    _ => return Err(McpError::wants_input()),
                }
            }
        };
        self.request(&format!("answer `{tool}`"), deadline, call).await
    }

    pub async fn close(&self) {
        let service = self.state().service.take();
        if let Some(mut service) = service {
            match service.close_with_timeout(CLOSE_TIMEOUT).await {
                Ok(Some(_)) => {}
                Ok(None) => tracing::debug!("an MCP session did not end in time, and is dropped"),
                Err(error) => tracing::warn!(%error, "the task of an MCP session failed"),
            }
        }
    }

    async fn all_pages(&self) -> Result<Vec<McpTool>, McpError> {
        let (mut tools, mut cursor, mut bytes) = (Vec::new(), None, 0);
        for _ in 0..MAX_PAGES {
            let page =
                self.peer.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await?;
            bytes += json!(page.tools).to_string().len();
            if bytes > MAX_MESSAGE_BYTES {
                break;
            }
            tools.extend(page.tools.into_iter().map(|tool| McpTool::new(tool, &self.masker)));
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        let limit = format!("{MAX_PAGES} pages or {} MiB", MAX_MESSAGE_BYTES >> 20);
        Err(McpError::refused(
            FaultKind::OutputLimit,
            format!("lists over {limit} of tools; have it offer fewer"),
        ))
    }

    async fn request<T>(
        &self,
        task: &str,
        deadline: Deadline,
        work: impl Future<Output = Result<T, McpError>>,
    ) -> Result<T, McpError> {
        let result = deadline.run(task, work).await;
        self.state().answered = result.is_ok().then(Instant::now);
        explained(result, self.process.as_ref(), &self.masker).await
    }

    fn state(&self) -> MutexGuard<'_, SessionState> {
        crate::lock(&self.state)
    }
}

/// rmcp closes a transport whose handshake fails, so each transport gets its own copies of the pipes.
fn pipes(
    stdout: &ChildStdout,
    stdin: &ChildStdin,
) -> io::Result<AsyncRwTransport<RoleClient, CheckedLines, ChildStdin>> {
    let stdout = ChildStdout::from_std(stdout.as_fd().try_clone_to_owned()?.into())?;
    let stdin = ChildStdin::from_std(stdin.as_fd().try_clone_to_owned()?.into())?;
    Ok(AsyncRwTransport::new(CheckedLines::new(stdout), stdin).with_max_line_length(MAX_MESSAGE_BYTES))
}

/// Masks the secrets in a failure, and adds what is known of a local server's process.
async fn explained<T>(
    result: Result<T, McpError>,
    process: Option<&Process>,
    masker: &Masker,
) -> Result<T, McpError> {
    let mut failure = match result {
        Ok(value) => return Ok(value),
        Err(failure) => failure.masked(masker),
    };
    if let (Some(process), FaultKind::Network | FaultKind::Timeout) = (process, failure.kind)
        && !failure.problem.starts_with(UNREADABLE)
    {
        process.explain(&mut failure, masker).await;
    }
    Err(failure)
}
