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

pub use tenon_access::{LogLevel, Variable, VariableKind};
#[cfg(feature = "admin")]
pub use tenon_admin as admin;
pub use tenon_base::{
    Error, ErrorMessage, FaultKind, MemoryReservation, Problem, ProblemKind, Refusal, Remedy, Result,
    Severity, StoreError, new_id,
};
pub use tenon_compile::{Language, build_php_engine, build_python_engine, on_long_build_step};
pub use tenon_connection::SignInPrompt;
pub use tenon_engine::Difference;
pub use tenon_graph::{
    FileEntry, NodeSpec, Schema, ToolSpec, Write, abridged, is_control_or_bidi, parse_json,
};
pub use tenon_journal::Actor;
pub use tenon_journal::{
    Annotations, Answer, Attachment, Changes, Conversation, Decision, Event, EventAddress, EventKind,
    Failure, Listener, Outcome, Pause, PauseKind, Payload, PendingTool, Span, SpanKind, Summary, Thread,
    Trace, Turn, Usage, Warning,
};
pub use tenon_knowledge::{DocumentPreview, DocumentSummary, Hit, PreviewChunk, Refreshed, Skipped};
pub use tenon_link::{Kind, Submittable};
pub use tenon_model::{Citation, Message, ToolCall};
pub use tenon_package::{Digest, Signed};
#[cfg(feature = "postgres")]
pub use tenon_postgres::Moved;
pub use tenon_project::{
    AddOptions, Called, Capacity, Connections, Consent, DefinitionSummary, Definitions, Edit, Events,
    Exported, Grants, Guests, Input, InstalledPlugin, Journals, Knowledge, Leftovers, Listing, LiveCheck,
    LocatedProblem, Need, NewEvent, PluginReport, PluginStatus, Project, Proposal, Published, Record,
    Registered, Registry, Replayed, Replays, Resume, Scope, Sent, Services, SigningKey, StoreAdmin,
    Submission, Submissions, Text, Threads, Token, TokenDigest, Tokens, Tool, TriggerSummary, Triggers,
    Unreadable, Uploads, UsageReport, Used, Variables, Waiting, Workflow, authoring, is_bundle,
    publish_plugin, scaffold, write_file,
};
pub use tenon_project::{DetailedRun, RunDetails};
pub use tenon_project::{Erased, QuotaUse, Quotas, TenantData, TenantExport};
pub use tenon_project::{Left, ProjectDir, RunQuery, Upgrade, UpgradeReport};
#[cfg(feature = "admin")]
pub use tenon_refactor as refactor;
pub use tenon_sandbox::Load;
#[cfg(feature = "service")]
pub use tenon_service::{
    Activity, Answering, CallEnd, Change, Chat, ChatMessage, ChatPart, ChatReply, ChatRequest, ChatStream,
    Delivered, Exposed, Exposure, Follower, Health, Hook, LogLine, OpenQuestion, RunEvent, RunHandle,
    Runnable, Service, ServiceOptions, Trial,
};
pub use tenon_store::{Pruned, RunFilter, RunSummary, Status};
pub use tenon_telemetry::{continue_trace, flush_traces};
#[cfg(feature = "testing")]
pub use tenon_testing as testing;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
