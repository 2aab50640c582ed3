//! The wire formats: one module each, which writes a request and reads the events of a reply.

mod anthropic;
mod chat;
mod gemini;
mod ollama;
mod openai;
mod responses;

use std::borrow::Cow;

use serde_json::Value;
use tenon_graph::{Fault, FaultKind};

pub(crate) use self::anthropic::Anthropic;
pub(crate) use self::chat::Chat;
pub(crate) use self::gemini::{Gemini, model_path as gemini_model_path};
pub(crate) use self::ollama::Ollama;
pub(crate) use self::responses::Responses;
use crate::history::{Turn, is_blank};
use crate::json::{Json, object};
use crate::reply::Reply;
use crate::schema::Subset;
use crate::{ProviderTool, Request, ToolDeclaration, names};

pub(crate) trait Protocol: Sync {
    /// The name in messages. Stored seals depend on it too.
    fn name(&self) -> &'static str;

    /// What follows the base URL.
    fn path(&self, call: &Call) -> Result<String, Fault>;

    /// Whether it takes files of this type, which is not text.
    fn accepts_file(&self, mime_type: &str) -> bool;

    fn accepts_call_id(&self, id: &str) -> bool {
        id.len() <= 64 && id.chars().all(tenon_graph::is_name_character)
    }

    /// Whether it streams JSON Lines rather than server-sent events.
    fn streams_lines(&self) -> bool {
        false
    }

    fn body<'a>(&self, call: &Call<'a>) -> Result<Json<'a>, Fault>;

    /// Reads one event of a stream, or a whole reply. An error is in the provider's words.
    fn read(&self, event: Value, reply: &mut Reply) -> Result<(), String>;

    /// Completes a reply after its last event.
    fn close(&self, _reply: &mut Reply) {}
}

/// All that goes into one request's body.
pub(crate) struct Call<'a> {
    pub request: &'a Request,
    pub turns: &'a [Turn<'a>],
    pub stream: bool,
    /// Whether the base URL is the vendor's own.
    pub is_official: bool,
    /// The items of a paused reply.
    pub paused: &'a [Value],
}

impl<'a> Call<'a> {
    /// The system prompt, which asks for the output schema unless the server is sure to show it
    /// to the model. Many only constrain sampling with it, and some ignore it.
    fn system(&self, shows_schema: bool) -> Option<Cow<'a, str>> {
        let system = self.request.system.as_deref().filter(|system| !is_blank(system));
        let Some(schema) = self.request.output_schema.as_ref().filter(|_| !shows_schema) else {
            return system.map(Cow::from);
        };
        let (system, gap) = system.map_or(("", ""), |system| (system, "\n\n"));
        Some(
            format!(
                "{system}{gap}Give your final answer as JSON alone, following this JSON Schema:\n{schema}"
            )
            .into(),
        )
    }

    /// The members that declare a tool. `schema_key` is the protocol's name for its arguments.
    fn declare(
        &self,
        tool: &'a ToolDeclaration,
        schema_key: &'a str,
        subset: Subset,
    ) -> Vec<(&'a str, Json<'a>)> {
        vec![
            ("name", names::outgoing(&tool.name, &self.request.tools).into()),
            ("description", Some(&tool.description).filter(|text| !text.is_empty()).into()),
            (schema_key, subset.arguments(&tool.input_schema)),
        ]
    }

    /// The tools as Chat Completions and Ollama list them.
    fn functions(&self, subset: Subset) -> Json<'a> {
        let function = |tool| Json::Object(self.declare(tool, "parameters", subset));
        Json::list(
            self.request.tools.iter().map(|tool| object! {"type": "function", "function": function(tool)}),
        )
    }

    fn unsupported(&self, tool: &ProviderTool) -> Fault {
        let message = format!(
            "the provider `{}` hosts no tool `{}`; remove `provider:{1}`, or use a provider that has it, \
             such as `openai-responses`, `anthropic` or `gemini`",
            self.request.provider, tool.kind
        );
        Fault::new(FaultKind::Config, message)
    }
}

/// The text of an `error` member, in any provider's shape.
pub(crate) fn error_text(error: &Value) -> String {
    let Some(message) = error["message"].as_str().or(error.as_str()) else { return error.to_string() };
    match ["code", "status", "type"]
        .iter()
        .find_map(|key| error[key].as_str().filter(|code| *code != "error"))
    {
        Some(code) => format!("{message} [{code}]"),
        None => message.to_owned(),
    }
}
