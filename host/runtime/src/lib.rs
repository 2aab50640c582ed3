//! Tenon runs workflows whose tools and nodes are sandboxed WebAssembly components.
//!
//! [`Project`] is the way in. It needs a tokio runtime with time and I/O enabled.
//!
//! ```no_run
//! # async fn example() -> tenon::Result<()> {
//! use tenon::{Answer, Input, Project, Resume, Status};
//!
//! let project = Project::open("my-project")?;
//! let mut outcome = project.workflow("refund").await?.run(Input::message("order 4821")).await?;
//! if outcome.status == Status::Paused {
//!     outcome = project.resume(&outcome.run_id, Resume::with(Answer::Text("yes".into()))).await?;
//! }
//! println!("{}", outcome.reply);
//! project.close().await;
//! # Ok(())
//! # }
//! ```

mod api;
mod attachment;
pub mod authoring;
mod component;
mod config;
mod error;
mod event;
mod files;
mod journal;
mod link;
mod memory;
mod otlp;
mod outcome;
mod owner;
mod project;
mod run;
pub mod scaffold;
mod thread;
mod tokens;
mod trace;

use tenon_graph::lock;

pub use tenon_access::{LogLevel, Variable, VariableKind, Vault};
pub use tenon_compile::{Language, on_long_build_step};
pub use tenon_graph::{
    FaultKind, NodeSpec, Problem, ProblemKind, Schema, Severity, ToolSpec, Write, abridged,
    is_control_or_bidi, parse_json,
};
pub use tenon_knowledge::{Hit, Refreshed, Skipped};
pub use tenon_model::{Citation, Message, ToolCall};
pub use tenon_package::{Digest, Signed};
pub use tenon_postgres::Moved;
pub use tenon_sandbox::Load;
pub use tenon_store::{Pruned, RunFilter, RunSummary, Status, StoreError};

pub use self::api::bundles::Exported;
pub use self::api::definitions::{DefinitionSummary, Edit, PlacedProblem, Text};
pub use self::api::live_check::LiveCheck;
pub use self::api::overview::{Unreadable, UsageReport, Used, Waiting};
pub use self::api::plugins::{
    AddOptions, Consent, InstalledPlugin, Need, PluginReport, Proposal, Published, SigningKey, publish_plugin,
};
pub use self::api::registry::{PluginStanding, Registered, Services};
pub use self::api::service::{
    Activity, Change, Follower, Health, Launched, LogLine, RunEvent, Runnable, Service, ServiceOptions, Trial,
};
pub use self::api::service::{
    Answering, Asked, CallEnd, Chat, ChatMessage, ChatReply, ChatRequest, Exposed, Exposure, Narration, Piece,
};
pub use self::api::{
    Called, Input, Leftovers, Listing, Record, Replayed, Resume, Submission, Tool, Workflow,
};
pub use self::attachment::Attachment;
pub use self::error::{Error, Refusal, Result};
pub use self::event::{Annotations, Event, EventKind, Listener};
pub use self::link::{Kind, Submittable};
pub use self::memory::Held;
pub use self::otlp::{continue_trace, flush_traces};
pub use self::outcome::{Answer, Decision, Failure, Outcome, Pause, PauseKind, PendingTool, Usage, Warning};
pub use self::project::Project;
pub use self::run::Difference;
pub use self::thread::{Conversation, Summary, Thread, Turn};
pub use self::tokens::{Scope, Token, TokenDigest, Tokens};
pub use self::trace::{Span, SpanKind, Trace};

/// A new id for a run or a thread. Later ones sort after earlier ones.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// Writes an export or a build, whole or not at all, so that what is using the old file comes to no harm.
pub fn write_file(path: &std::path::Path, content: &[u8]) -> Result<()> {
    Ok(tenon_package::replace(path, content)?)
}

/// Hands this thread's other tasks to another for as long as `work` takes, where there is another.
fn block_in_place<T>(work: impl FnOnce() -> T) -> T {
    match tokio::runtime::Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(tokio::runtime::RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
