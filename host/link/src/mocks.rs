//! What stands in for the outside world in a test or an evaluation.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use tenon_access::{HttpRequest, HttpResponse};
use tenon_base::{Fault, QualifiedName, VirtualClock};
use tenon_journal::{CallKey, Entry, OpenPauses};
use tenon_knowledge::Hit;
use tenon_mcp::{McpTool, ServerConfig};
use tenon_model::{CompletionError, Request, Response};

use crate::LinkedTool;

/// A canned outcome, or `None` to go on with the real thing.
pub type Mocked<T, E = Fault> = Option<Result<T, E>>;

/// The engine asks only after it has checked the grant, so a mock never widens one.
pub trait Mocks: Send + Sync {
    fn clock(&self) -> &VirtualClock;

    /// Whether the clock also skips guests' timers and the waits before retries, and not only a `delay`.
    fn skips_every_wait(&self) -> bool;

    /// Whether this guest, webhook or API really sends, signs and writes.
    fn is_real(&self, who: &QualifiedName) -> bool;

    fn http(&self, who: &QualifiedName, request: &HttpRequest, max_bytes: usize) -> Mocked<HttpResponse>;

    fn model(&self, request: &Request, is_scripted: bool) -> Mocked<Response, CompletionError>;

    /// Hears of each call that is about to run. A call that runs again after a pause has the same key.
    fn tool(&self, key: &CallKey, tool: &LinkedTool, input: &Value) -> Mocked<Value>;

    fn mcp_tools(&self, server: &str, settings: &ServerConfig) -> Mocked<Vec<McpTool>>;

    fn mcp_call(&self, server: &str, settings: &ServerConfig, tool: &str, input: &Value) -> Mocked<Value>;

    fn search(&self, base: &str, query: &str) -> Mocked<Vec<Hit>>;

    /// The folder that replaces the one with this path in a grant.
    fn folder(&self, path: &str) -> Mocked<PathBuf>;

    /// Takes the next answer if it fits an open pause, and returns the pause's id and the entries that close it.
    fn answer(&self, pauses: &OpenPauses) -> Option<(String, Vec<Entry<'static>>)>;
}

/// Waits, in skipped time if there are mocks that skip this kind of wait.
pub async fn sleep(mocks: Option<&dyn Mocks>, length: Duration, is_delay: bool) {
    match mocks.filter(|mocks| is_delay || mocks.skips_every_wait()) {
        Some(mocks) => mocks.clock().sleep(length).boxed().await,
        None => tokio::time::sleep(length).await,
    }
}
