//! Tenon's definitions, state, templates and rules. Nothing here does I/O or runs a guest.
//!
//! A [`Document`] is read into a typed definition. Every mistake goes to a [`Report`], so one pass finds them
//! all.

mod address;
mod agent;
mod body;
mod document;
mod draft;
mod fields;
mod file_entry;
mod host_tool;
mod json;
mod language;
mod manifest;
mod number;
mod problem;
mod rule;
mod schema;
mod shared;
mod size;
mod state;
mod template;
mod text;
mod webhook;
mod workflow;

pub use address::{address_variables, fill_address};
pub use agent::{
    AgentSettings, ApprovalRule, Binding, CodeModeSettings, Fallback, Located, MemorySettings, OutputSchema,
    Reasoning, ToolChoice,
};
pub use body::{Body, BodyDefinition, BodySpec};
pub use document::{BodyOrigin, Document, is_php_file, php_class_name};
pub use draft::StateDraft;
pub use file_entry::FileEntry;
pub use host_tool::HostTool;
pub use json::{check_json_keys, parse_guest_value, parse_json};
pub use language::{Language, find_by_name};
pub use manifest::{Manifest, NodeSpec, ToolSpec};
pub use number::{fits_double, is_padded_double, is_same_value};
pub use problem::{Location, MAX_PROBLEMS_PER_FILE, Report, pasting_help, suggest};
pub use rule::Condition;
pub use schema::Schema;
pub use shared::{JsonText, SharedMap, SharedValue};
pub use size::{size_of_members, size_of_shared, size_of_value, size_when_parsed};
pub use state::{APPEND, MAX_DEPTH, MAX_GROWTH_BYTES, State, Write, check_depth, is_reserved};
pub use template::{Template, TemplateEnv, TemplateScope, ValueTemplate, check_text_size, text_of};
pub use text::{abridged, is_control_or_bidi, is_name_character, is_typo_of, root_cause};
pub use webhook::{Webhook, WebhookPart, webhook_parts};
pub use workflow::{
    Action, BUILT_IN_TYPES, Checkpoint, Each, Graph, Intent, KnowledgeSearch, ModelNode, Node, NodeIndex,
    Reference, ResultShape, Retry, RunWorkflow, ToolExposure, ValueSource,
};
