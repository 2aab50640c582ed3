//! Tenon's model providers: one request and response for every protocol.

mod request;
mod response;

pub use request::{Attachment, Message, Parameters, ProviderTool, Request, ToolCall, ToolDeclaration};
pub use response::{Finish, Response, Usage};
