//! Tenon's model providers: one request and response for every protocol.
//!
//! [`Models`] turns a [`Request`] into a provider's format, sends it through the one egress path,
//! and turns the reply into a [`Response`]. It keeps no conversation and runs no tool.

mod catalog;
mod completion;
mod embed;
mod history;
mod json;
mod models;
mod names;
mod options;
mod probe;
mod protocol;
mod provider;
mod reply;
mod request;
mod response;
mod schema;
mod scripted;
mod settings;
mod shorten;
mod structured;
mod transport;
mod window;

pub use completion::CompletionError;
pub use models::{Delta, Models, OnToken};
pub use names::outgoing as outgoing_name;
pub use options::check_provider_options;
pub use provider::{Api, Price, ProviderConfig, preset_names, preset_with_key};
pub use request::{Message, MessageFile, Parameters, ProviderTool, Request, ToolCall, ToolDeclaration};
pub use response::{Citation, Finish, Response, TokenUsage};
pub use scripted::ScriptedReply;
pub use shorten::{shorten_longest, shorten_results};
pub use structured::read_structured;
pub use window::{BYTES_PER_TOKEN, Overflow};
