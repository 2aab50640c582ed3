//! The wire formats: one module each, which writes a request and reads the events of a reply.

mod anthropic;
mod chat;
mod gemini;
mod ollama;
mod openai;
mod responses;

use std::borrow::Cow;

use serde_json::Value;
use tenon_base::{Fault, fault};

pub(crate) use self::anthropic::Anthropic;
pub(crate) use self::chat::ChatDialect;
pub(crate) use self::gemini::{Gemini, model_path as gemini_model_path};
pub(crate) use self::ollama::Ollama;
pub(crate) use self::responses::Responses;
use crate::history::{Exchange, is_blank};
use crate::json::{Json, object};
use crate::reply::PartialReply;
use crate::schema::Subset;
use crate::settings::{Restriction, SentSettings};
use crate::{ProviderTool, Request, ToolDeclaration, names};

pub(crate) trait Protocol: Sync {
    /// The name in messages. Stored seals depend on it too.
    fn name(&self) -> &'static str;

    /// What follows the base URL.
    fn path(&self, call: &RequestContext) -> Result<String, Fault>;

    /// Whether it takes files of this type, which is not text.
    fn accepts_file(&self, mime_type: &str) -> bool;

    /// Whether a file that it takes can go within a tool's result. If not, the file follows the results.
    fn accepts_file_in_result(&self, _model: &str, _mime_type: &str) -> bool {
        false
    }

    fn accepts_call_id(&self, id: &str) -> bool {
        id.len() <= 64 && id.chars().all(tenon_graph::is_name_character)
    }

    /// Whether it streams JSON Lines rather than server-sent events.
    fn streams_lines(&self) -> bool {
        false
    }

    /// Leaves out the settings that this protocol's models are known to refuse together.
    fn adjust(&self, _settings: &mut SentSettings) {}

    fn body<'a>(&self, call: &RequestContext<'a>) -> Result<Json<'a>, Fault>;

    /// Reads one event of a stream, or a whole reply.
    fn read(&self, event: Value, reply: &mut PartialReply) -> Result<(), ReplyError>;

    /// Completes a reply after its last event.
    fn close(&self, _call: &RequestContext, _reply: &mut PartialReply) -> Result<(), ReplyError> {
        Ok(())
    }
}

/// Why a reply that came with a successful status cannot be used.
pub(crate) enum ReplyError {
    /// The provider reported an error, in these words.
    Reported(String),
    /// The model wrote something unusable, and may not do so again.
    Unusable(String),
}

/// All that goes into one request's body.
pub(crate) struct RequestContext<'a> {
    pub request: &'a Request,
    pub settings: &'a SentSettings<'a>,
    pub turns: &'a [Exchange<'a>],
    pub stream: bool,
    /// Whether the base URL is the vendor's own.
    pub is_official: bool,
    /// Whether to ask for caching, where the provider must be asked.
    pub caches_prompts: bool,
    /// The model's context window, if it is known.
    pub window: Option<usize>,
    /// The items of a paused reply.
    pub paused: &'a [Value],
    /// Gemini's token for going on with a paused reply.
    pub continuation: Option<&'a str>,
}

impl<'a> RequestContext<'a> {
    /// The system prompt, which asks for the output schema unless the server is sure to show it
    /// to the model. Many only constrain sampling with it, and some ignore it.
    fn system(&self, shows_schema: bool) -> Option<Cow<'a, str>> {
        let system = self.request.system.as_deref().filter(|system| !is_blank(system)).map(Cow::from);
        let schema = self.request.output_schema.as_ref().filter(|_| !shows_schema).map(|schema| {
            format!("Give your final answer as JSON alone, following this JSON Schema:\n{schema}").into()
        });
        system.into_iter().chain(schema).reduce(|system, schema| format!("{system}\n\n{schema}").into())
    }

    /// The output schema, unless the provider has refused it.
    fn output_schema(&self) -> Option<&'a Value> {
        self.request.output_schema.as_ref().filter(|_| !self.settings.refuses(Restriction::OutputSchema))
    }

    fn tool_name(&self, name: &'a str) -> Cow<'a, str> {
        names::outgoing(name, &self.request.tools)
    }

    /// Whether a later request is likely to begin with this one's messages. To cache them costs extra.
    fn is_conversation(&self) -> bool {
        self.request.offers_tools() || self.turns.len() > 1
    }

    /// The members that declare a tool. `schema_key` is the protocol's name for its arguments.
    fn declare(
        &self,
        tool: &'a ToolDeclaration,
        schema_key: &'a str,
        subset: Subset,
    ) -> Vec<(&'a str, Json<'a>)> {
        let was_refused = self.settings.refuses(Restriction::ToolSchemas);
        let arguments = if was_refused { Subset::SHAPE } else { subset }.arguments(&tool.input_schema);
        if arguments.has_moved_pattern {
            self.settings.warn(&format!(
                "may refuse a `pattern` of the tool `{}`, so that was moved into a description",
                tool.name
            ));
        }
        let untranslated = || {
            let mut schema = object! {"type": "object", "properties": object! {}};
            if !was_refused {
                return schema.with(&tool.input_schema);
            }
            schema.insert("description", format!("Follows this JSON Schema: {}", tool.input_schema));
            schema
        };
        vec![
            ("name", self.tool_name(&tool.name).into()),
            ("description", Some(&tool.description).filter(|text| !text.is_empty()).into()),
            (schema_key, arguments.schema.unwrap_or_else(untranslated)),
        ]
    }

    /// The tools as Chat Completions and Ollama list them.
    fn functions(&self, declare: impl Fn(&'a ToolDeclaration) -> Vec<(&'a str, Json<'a>)>) -> Json<'a> {
        let function = |tool| object! {"type": "function", "function": Json::Object(declare(tool))};
        Json::list(self.request.tools.iter().map(function))
    }

    fn unsupported(&self, tool: &ProviderTool) -> Fault {
        let message = format!(
            "the provider `{}` hosts no tool `{}`; remove `provider:{1}`, or use a provider that has it, \
             such as `openai` at its own address, `anthropic` or `gemini`",
            self.request.provider, tool.kind
        );
        fault!(Config, message)
    }
}

/// Whether this is one of the types of image that all providers take.
fn is_common_image(mime_type: &str) -> bool {
    matches!(mime_type, "image/jpeg" | "image/png" | "image/gif" | "image/webp")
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
