//! Tenon's definitions, state, templates and rules. Nothing here does I/O or runs a guest.
//!
//! A [`Document`] is read into a typed definition, and every mistake on the way goes to a
//! [`Report`], so that one pass names them all.

mod agent;
mod builder;
mod document;
mod draft;
mod fault;
mod fields;
mod json;
mod language;
mod manifest;
mod number;
mod problem;
mod rule;
mod schema;
mod service;
mod size;
mod state;
mod sync;
mod template;
mod text;
mod throttle;
mod webhook;
mod workflow;

pub use agent::{AgentSettings, Approval, Binding, Fallback, Located, Memory, Output, Reasoning, ToolChoice};
pub use builder::{Body, Builder, Offer};
pub use document::{BodyOrigin, Document};
pub use draft::Draft;
pub use fault::{Fault, FaultKind};
pub use json::{check_json_keys, parse_json};
pub use language::{Language, spelled};
pub use manifest::{Manifest, NodeSpec, ToolSpec};
pub use number::{fits_double, is_padded_double, is_same_value, unpad_doubles};
pub use problem::{MAX_PROBLEMS_A_FILE, Problem, ProblemKind, Report, Severity, Spot, pasting_help, suggest};
pub use rule::Condition;
pub use schema::Schema;
pub use service::Service;
pub use size::{size_of_members, size_of_value, size_when_parsed};
pub use state::{APPEND, MAX_DEPTH, MAX_GROWTH_BYTES, State, Write, check_depth, is_reserved};
pub use sync::lock;
pub use template::{Scope, Surroundings, Template, ValueTemplate, check_text_size, text_of};
pub use text::{abridged, is_name_character, is_slip_of, root_cause, steers};
pub use throttle::Throttle;
pub use webhook::{Piece, Webhook, pieces};
pub use workflow::{
    Action, BUILT_IN_TYPES, Checkpoint, Each, Exposure, Intent, ModelNode, Node, NodeIndex, Reference,
    ResultShape, Retry, RunWorkflow, Search, Source, Workflow,
};
