//! A project's servers: connecting on demand, and choosing the connection for a call.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::{BoxFuture, join_all};
use serde_json::{Map, Value};
use tenon_access::{Authenticator, Credential, Secrets, SendError};
use tenon_base::{Fault, FaultKind, fault, message};
use tokio::sync::watch;

use crate::connection::{Connection, Deadline};
use crate::endpoint::ServerEndpoint;
use crate::failure::{Challenge, McpError, printable};
use crate::{McpTool, ServerConfig, tool};

const MAX_CANDIDATES: usize = 50;

/// The connections of one project. They need a Tokio runtime that lives as long as they do.
///
/// [`close`](Self::close) lets servers exit in good order. Without it they are still stopped,
/// when this is dropped or the process ends.
pub struct Servers {
    project_dir: PathBuf,
    secrets: Secrets,
    /// The connections that a server's `auth` can name.
    authenticator: Option<Arc<dyn Authenticator>>,
    pool: Mutex<SessionPool>,
    is_offline: bool,
}

#[derive(Default)]
struct SessionPool {
    slots: HashMap<String, Arc<ConnectionSlot>>,
    /// Each process holds a receiver until it has ended.
    closing: watch::Sender<()>,
}

/// One server's connection. It is locked while connecting, so that concurrent first calls start one server.
type ConnectionSlot = tokio::sync::Mutex<Option<Arc<Connection>>>;

/// A server as one request reaches it.
struct ServerAccess<'a> {
    name: &'a str,
    config: &'a ServerConfig,
    credential: Option<Credential>,
}

/// A connection, and whether an earlier request opened it.
struct AcquiredConnection {
    connection: Arc<Connection>,
    reused: bool,
}

impl Servers {
    /// Creates the set of servers, without starting any.
    pub fn new(project_dir: impl Into<PathBuf>, secrets: Secrets) -> Self {
        let (project_dir, pool) = (project_dir.into(), Mutex::default());
        Self { project_dir, secrets, authenticator: None, pool, is_offline: false }
    }

    /// A set that fails every request, and neither starts a server nor connects to one.
    pub fn offline(secrets: Secrets) -> Self {
        Self { is_offline: true, ..Self::new("", secrets) }
    }

    /// Lets a server's `auth` name these connections.
    pub fn with_auth(self, authenticator: Arc<dyn Authenticator>) -> Self {
        Self { authenticator: Some(authenticator), ..self }
    }

    /// The tools that the server offers now and that its filters allow.
    pub fn tools<'a>(
        &'a self,
        name: &'a str,
        config: &'a ServerConfig,
    ) -> BoxFuture<'a, Result<Vec<McpTool>, Fault>> {
        Box::pin(async move {
            let listing = |credential: Option<Credential>| async move {
                let (server, deadline) = (ServerAccess { name, config, credential }, usable(config)?);
                self.list(&server, self.acquired(&server, deadline).await?, deadline).await
            };
            self.authenticated(config, listing)
                .await
                .map(|(_, tools)| tools)
                .map_err(|failure| failure.fault(name))
        })
    }

    /// Calls a tool, at most once. `arguments` is an object, or null for none.
    ///
    /// The result is the structured content if there is any, the text if all content is text,
    /// and otherwise the list of content blocks. Dropping the future cancels the call.
    /// An error of the kind `tool_error` is the server's own answer.
    pub fn call<'a>(
        &'a self,
        name: &'a str,
        config: &'a ServerConfig,
        tool: &'a str,
        arguments: Value,
    ) -> BoxFuture<'a, Result<Value, SendError>> {
        Box::pin(async move {
            let unsent = |failure: McpError| SendError::from(failure.fault(name));
            let arguments = &object(arguments, tool).map_err(unsent)?;
            let calling = |credential| async move {
                let found = self.find(&ServerAccess { name, config, credential }, tool).await;
                let (connection, listed) =
                    found.map_err(|failure| McpError { maybe_delivered: false, ..failure })?;
                let mut arguments = arguments.clone();
                listed.drop_optional_nulls(&mut arguments);
                Ok((connection.call(tool, arguments, Deadline::after(config.timeout())).await?, connection))
            };
            let (result, connection) = self.authenticated(config, calling).await.map_err(|failure| {
                SendError { maybe_delivered: failure.maybe_delivered, fault: failure.fault(name) }
            })?;
            tool::outcome(result, &connection.masker)
                .map_err(|text| SendError { fault: fault!(ToolError, text), maybe_delivered: true })
        })
    }

    /// Ends every session and waits for every process to end. A later call connects again.
    pub fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let SessionPool { slots, closing } = std::mem::take(&mut *self.pool());
            closing.send_replace(());
            // A locked slot is still connecting, and its connection ends with the call that made it.
            let open: Vec<_> = slots.values().filter_map(|slot| slot.try_lock().ok()?.take()).collect();
            join_all(open.iter().map(|connection| connection.close())).await;
            closing.closed().await;
        })
    }

    /// Does `work` with the credential of the server's `auth`. After a 401 it is done once more, if there is another
    /// token.
    async fn authenticated<T, F: Future<Output = Result<T, McpError>>>(
        &self,
        config: &ServerConfig,
        work: impl Fn(Option<Credential>) -> F,
    ) -> Result<T, McpError> {
        let Some(auth) = &config.auth else { return work(None).await };
        let credential = self.credential(config, auth, None).await?;
        let mut result = work(Some(credential.clone())).await;
        if let Err(McpError { challenge: Some(Challenge::ValidToken), maybe_delivered: false, .. }) = result {
            let renewed = self.credential(config, auth, Some(&credential)).await?;
            if renewed.authorization() != credential.authorization() {
                result = work(Some(renewed)).await;
            }
        }
        match (result, &self.authenticator) {
            (Err(McpError { challenge: Some(Challenge::Scopes(scopes)), .. }), Some(authenticator)) => {
                let remedy =
                    authenticator.step_up(auth, &scopes).await.unwrap_or_else(|fault| fault.to_string());
                Err(McpError::config(message!("needs the scope {scopes:.300?} for this"; "{remedy}")))
            }
            (result, _) => result,
        }
    }

    async fn credential(
        &self,
        config: &ServerConfig,
        auth: &str,
        rejected: Option<&Credential>,
    ) -> Result<Credential, McpError> {
        let unusable = |fault: Fault| McpError::refused(fault.kind, fault.message.context("has no token"));
        let authenticator =
            self.authenticator.as_ref().ok_or_else(|| McpError::config("cannot use `auth` here"))?;
        let obtaining = async { authenticator.credential(auth, rejected).await.map_err(unusable) };
        let obtained = usable(config)?.run("get a token", obtaining).await;
        let credential = obtained.map_err(|failure| McpError { maybe_delivered: false, ..failure })?;
        if credential.authorization().is_none() {
            return Err(unusable(needs_token(auth)));
        }
        Ok(credential)
    }

    /// Returns a connection that has just worked, and the tool. A call must not be sent twice, so a doubtful
    /// connection is first tested with a listing, which is safe to repeat.
    async fn find(
        &self,
        server: &ServerAccess<'_>,
        tool: &str,
    ) -> Result<(Arc<Connection>, McpTool), McpError> {
        let config = server.config;
        let deadline = usable(config)?;
        if !config.allows(tool) {
            let filter = "its `only_tools` or `exclude_tools` leaves it out; change that to use it";
            return Err(McpError::config(format!("does not offer `{tool}`, since {filter}")));
        }
        let acquired = self.acquired(server, deadline).await?;
        if let Some(listed) = acquired.connection.recent_tool(tool) {
            return Ok((acquired.connection, listed));
        }
        let (connection, tools) = self.list(server, acquired, deadline).await?;
        let listed = tools.iter().find(|listed| listed.name == tool).ok_or_else(|| unknown(tool, &tools))?;
        Ok((connection, listed.clone()))
    }

    /// If a connection from earlier turns out to be broken, this tries once more on a new one.
    async fn list(
        &self,
        server: &ServerAccess<'_>,
        mut acquired: AcquiredConnection,
        deadline: Deadline,
    ) -> Result<(Arc<Connection>, Vec<McpTool>), McpError> {
        let ServerAccess { name, config, .. } = *server;
        loop {
            let failure = match acquired.connection.list(deadline).await {
                Ok(tools) => {
                    config.check_exclusions(&tools)?;
                    let allowed = tools.iter().filter(|tool| config.allows(&tool.name)).cloned().collect();
                    return Ok((acquired.connection, allowed));
                }
                Err(failure) => failure,
            };
            if !acquired.reused || failure.kind == FaultKind::Timeout {
                return Err(failure);
            }
            tracing::info!(server = name, "reconnecting, since the MCP server {}", failure.problem);
            acquired = AcquiredConnection { reused: false, ..self.acquired(server, deadline).await? };
        }
    }

    async fn acquired(
        &self,
        server: &ServerAccess<'_>,
        deadline: Deadline,
    ) -> Result<AcquiredConnection, McpError> {
        if self.is_offline {
            return Err(McpError::config("a test reaches no server"));
        }
        let ServerAccess { name, config, ref credential } = *server;
        // The endpoint is resolved each time, so that a changed secret takes effect as a changed setting
        // does.
        let (endpoint, masker) = ServerEndpoint::resolve(config, &self.secrets, credential.as_ref())?;
        let (slot, closing) = self.slot(name);
        let mut current = deadline.run("start", async { Ok(slot.lock().await) }).await?;
        if let Some(open) = current.as_ref().filter(|open| open.endpoint == endpoint && !open.is_broken()) {
            return Ok(AcquiredConnection { connection: Arc::clone(open), reused: true });
        }
        // Calls in flight keep the old connection until they end.
        if current.take().is_some_and(|old| old.has_closed()) {
            tracing::warn!(server = name, "an MCP server has stopped or closed its connection; reconnecting");
        }
        // Unboxed, this large future would take room on the stack in every caller above.
        let opened =
            Box::pin(Connection::open(endpoint, masker, &self.project_dir, closing, deadline)).await?;
        Ok(AcquiredConnection { connection: Arc::clone(current.insert(Arc::new(opened))), reused: false })
    }

    fn slot(&self, name: &str) -> (Arc<ConnectionSlot>, watch::Receiver<()>) {
        let mut pool = self.pool();
        (Arc::clone(pool.slots.entry(name.to_owned()).or_default()), pool.closing.subscribe())
    }

    fn pool(&self) -> MutexGuard<'_, SessionPool> {
        crate::lock(&self.pool)
    }
}

/// The error for a server whose `auth` names a connection that signs requests.
pub fn needs_token(auth: &str) -> Fault {
    fault!(Config,
        "the connection `{auth}` signs requests, and an MCP server takes a token";
        "use one of the type `oauth2`, `jwt`, `basic` or `gcp_metadata`"
    )
}

/// Checks that the server may be used, and returns the deadline for connecting and listing.
fn usable(config: &ServerConfig) -> Result<Deadline, McpError> {
    if !config.enabled {
        return Err(McpError::config(
            message!("is disabled"; "set `enabled = true` in its table in tenon.toml"),
        ));
    }
    config.validate()?;
    Ok(Deadline::after(config.timeout()))
}

fn object(arguments: Value, tool: &str) -> Result<Map<String, Value>, McpError> {
    match arguments {
        Value::Object(arguments) => Ok(arguments),
        Value::Null => Ok(Map::new()),
        _ => Err(McpError::refused(
            FaultKind::InvalidInput,
            format!("takes the arguments of `{tool}` as a JSON object, with a member for each"),
        )),
    }
}

fn unknown(tool: &str, tools: &[McpTool]) -> McpError {
    let names: Vec<_> = tools.iter().take(MAX_CANDIDATES).map(|tool| tool.name.as_str()).collect();
    let candidates = match tools.len() - names.len() {
        _ if names.is_empty() => "it offers none".to_owned(),
        0 => format!("use one of: {}", names.join(", ")),
        more => format!("use one of: {}, or {more} more", names.join(", ")),
    };
    McpError::config(message!("has no tool `{tool}`"; "{}", printable(&candidates)))
}
