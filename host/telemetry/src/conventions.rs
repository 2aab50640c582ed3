//! The names and attributes of spans, by OpenTelemetry's conventions for generative AI, MCP and HTTP.
//!
//! What users, models and tools wrote is added only through [`Conventions::capture`].

use std::collections::HashMap;

use opentelemetry::trace::SpanKind as OtelKind;
use opentelemetry::{Array, KeyValue, Value as OtelValue};
use serde_json::Value;
use tenon_graph::{abridged, text_of};
use tenon_journal::{Span, SpanKind, Trace};

use super::content;

/// Names come from models and guests too, so they are bounded.
const MAX_NAME_CHARS: usize = 500;

/// Tenon's providers whose conventional name differs.
const PROVIDER_NAMES: &[(&str, &str)] = &[
    ("azure", "azure.ai.openai"),
    ("bedrock", "aws.bedrock"),
    ("gemini", "gcp.gemini"),
    ("mistral", "mistral_ai"),
    ("openai-responses", "openai"),
    ("vertex", "gcp.vertex_ai"),
    ("xai", "x_ai"),
];

const TOKEN_COUNTS: &[(&str, &str)] = &[
    ("prompt_tokens", "gen_ai.usage.input_tokens"),
    ("completion_tokens", "gen_ai.usage.output_tokens"),
    ("cache_read_tokens", "gen_ai.usage.cache_read.input_tokens"),
    ("cache_write_tokens", "gen_ai.usage.cache_creation.input_tokens"),
];

/// All of a span but its ids and times.
pub(super) struct SpanContent {
    pub name: String,
    pub kind: OtelKind,
    pub attributes: Vec<KeyValue>,
    /// The description of its status, if it failed.
    pub error: Option<String>,
}

impl SpanContent {
    fn new(name: &str, kind: OtelKind) -> Self {
        let name = abridged(name.trim_end(), MAX_NAME_CHARS).into_owned();
        Self { name, kind, attributes: Vec::new(), error: None }
    }

    /// The conventions name a span by its operation and the operation's subject.
    fn of_operation(
        operation: &'static str,
        subject_key: &'static str,
        subject: &str,
        kind: OtelKind,
    ) -> Self {
        let mut description = Self::new(&format!("{operation} {subject}"), kind);
        description.set_text("gen_ai.operation.name", operation);
        description.set_text(subject_key, subject);
        description
    }

    fn set(&mut self, key: &'static str, value: Option<impl Into<OtelValue>>) {
        self.attributes.extend(value.map(|value| KeyValue::new(key, value)));
    }

    fn set_text(&mut self, key: &'static str, text: &str) {
        self.set(key, (!text.is_empty()).then(|| abridged(text, MAX_NAME_CHARS).into_owned()));
    }
}

/// What an agent's tools have done since its last call of a model, which is the next call's input.
#[derive(Default)]
pub(super) struct ModelCall<'a> {
    /// The ids of the calls that the model asked for and that have not run, by tool, with the next one last.
    asked: HashMap<&'a str, Vec<&'a str>>,
    results: Vec<(Option<&'a str>, &'a Span)>,
}

impl<'a> ModelCall<'a> {
    pub fn note(&mut self, span: &'a Span) {
        match text(field(span, "effect")) {
            "model" => {
                *self = Self::default();
                for call in content::list(&field(span, "result")["tool_calls"]).iter().rev() {
                    self.asked.entry(text(&call["name"])).or_default().push(text(&call["id"]));
                }
            }
            "tool" => {
                let call_id = self.asked.get_mut(text(&field(span, "request")["name"])).and_then(Vec::pop);
                self.results.push((call_id, span));
            }
            _ => {}
        }
    }
}

pub(super) struct Conventions<'a> {
    pub trace: &'a Trace,
    pub captures_content: bool,
}

impl Conventions<'_> {
    pub fn of_run(&self) -> SpanContent {
        let Trace { outcome, workflow, .. } = self.trace;
        let mut run = SpanContent::of_operation(
            "invoke_workflow",
            "gen_ai.workflow.name",
            workflow,
            OtelKind::Internal,
        );
        run.set_text("tenon.run_id", &outcome.run_id);
        run.set_text("tenon.status", &outcome.status.to_string());
        self.set_conversation(&mut run);
        if let Some(failure) = &outcome.error {
            self.fail(&mut run, &failure.kind.to_string(), &failure.message);
        }
        run
    }

    pub fn of_span(&self, span: &Span, exchange: &ModelCall) -> SpanContent {
        let mut description = match (span.kind, text(field(span, "node_type"))) {
            (SpanKind::Effect, _) => self.of_effect(span, exchange),
            (_, "agent") => {
                let mut agent = SpanContent::of_operation(
                    "invoke_agent",
                    "gen_ai.agent.name",
                    &span.name,
                    OtelKind::Internal,
                );
                self.set_conversation(&mut agent);
                agent
            }
            _ => SpanContent::new(&span.name, OtelKind::Internal),
        };
        for key in ["tenon.node_type", "tenon.handle", "tenon.step", "tenon.effect", "tenon.attempt"] {
            let value = span.detail.get(key.trim_start_matches("tenon."));
            description.set_text(key, &value.map(text_of).unwrap_or_default());
        }
        let handle = text(field(span, "handle"));
        let has_failed = span.kind == SpanKind::Step
            && (handle == "error" || (handle.is_empty() && self.trace.outcome.error.is_some()));
        if let Some(fault) = span.detail.get("error") {
            self.fail(&mut description, text(&fault["kind"]), text(&fault["message"]));
        } else if has_failed {
            match span.children.iter().rfind(|child| child.kind == SpanKind::Failure) {
                Some(last) => self.fail(&mut description, text(field(last, "error_kind")), &last.name),
                None => self.fail(&mut description, "_OTHER", ""),
            }
        }
        description
    }

    fn of_effect(&self, span: &Span, exchange: &ModelCall) -> SpanContent {
        let (request, result) = (field(span, "request"), field(span, "result"));
        match text(field(span, "effect")) {
            "model" => self.of_model(request, result, field(span, "reused") == true, exchange),
            "tool" => {
                let name = text(&request["name"]);
                let mut tool =
                    SpanContent::of_operation("execute_tool", "gen_ai.tool.name", name, OtelKind::Internal);
                let call_id = exchange.asked.get(name).and_then(|ids| ids.last().copied());
                tool.set_text("gen_ai.tool.call.id", call_id.unwrap_or_default());
                self.capture(&mut tool, "gen_ai.tool.call.arguments", || {
                    content::of_value(&request["input"])
                });
                self.capture(&mut tool, "gen_ai.tool.call.result", || content::of_value(result));
                tool
            }
            "search" => {
                let base = text(&request["base"]);
                let mut search =
                    SpanContent::of_operation("retrieval", "gen_ai.data_source.id", base, OtelKind::Internal);
                self.capture(&mut search, "gen_ai.retrieval.query.text", || {
                    content::of_value(&request["query"])
                });
                self.capture(&mut search, "gen_ai.retrieval.documents", || content::documents(result));
                search
            }
            "mcp" => {
                let tool = text(&request["tool"]);
                let method = if tool.is_empty() { "tools/list" } else { "tools/call" };
                let mut mcp = SpanContent::new(&format!("{method} {tool}"), OtelKind::Client);
                mcp.set_text("mcp.method.name", method);
                mcp.set_text("tenon.mcp_server", text(&request["server"]));
                mcp
            }
            "http" => {
                let (method, url) = (text(&request["method"]), without_data(text(&request["url"])));
                let mut http = SpanContent::new(&format!("{method} {url}"), OtelKind::Client);
                http.set_text("http.request.method", method);
                http.set_text("url.full", &url);
                http.set("http.response.status_code", result["status"].as_i64());
                http
            }
            effect => SpanContent::new(effect, OtelKind::Internal),
        }
    }

    fn of_model(
        &self,
        request: &Value,
        result: &Value,
        is_reused: bool,
        exchange: &ModelCall,
    ) -> SpanContent {
        let (provider, model) = (text(&result["provider"]), text(&result["model"]));
        let mut chat = SpanContent::of_operation("chat", "gen_ai.request.model", model, OtelKind::Client);
        let conventional = PROVIDER_NAMES.iter().find(|(own, _)| *own == provider);
        chat.set_text("gen_ai.provider.name", conventional.map_or(provider, |(_, name)| name));
        self.set_conversation(&mut chat);
        self.capture(&mut chat, "gen_ai.system_instructions", || content::instructions(request));
        self.capture(&mut chat, "gen_ai.input.messages", || {
            let results = exchange.results.iter().map(|(call_id, tool)| {
                (*call_id, tool.detail.get("result").unwrap_or(&field(tool, "error")["message"]))
            });
            content::input_messages(request, results)
        });
        if result.is_null() {
            return chat;
        }
        let finish = match text(&result["finish"]) {
            "" => "stop",
            "tool_calls" => "tool_call",
            "refusal" => "content_filter",
            other => other,
        };
        let reasons = OtelValue::Array(Array::String(vec![finish.to_owned().into()]));
        chat.set("gen_ai.response.finish_reasons", Some(reasons));
        self.capture(&mut chat, "gen_ai.output.messages", || Some(content::output_messages(result, finish)));
        // A reply that was taken from an earlier attempt has been counted there.
        if !is_reused {
            TOKEN_COUNTS.iter().for_each(|(own, key)| chat.set(key, result["usage"][*own].as_i64()));
            chat.set("tenon.cost", result["usage"]["cost"].as_f64());
        }
        chat
    }

    fn set_conversation(&self, description: &mut SpanContent) {
        let thread = self.trace.outcome.thread_id.as_deref();
        description.set_text("gen_ai.conversation.id", thread.unwrap_or_default());
    }

    fn capture(
        &self,
        description: &mut SpanContent,
        key: &'static str,
        read: impl FnOnce() -> Option<String>,
    ) {
        description.set(key, self.captures_content.then(read).flatten());
    }

    /// A failure's message may quote the state or a reply, so it counts as content.
    fn fail(&self, description: &mut SpanContent, kind: &str, message: &str) {
        description.set_text("error.type", kind);
        description.error =
            Some(if self.captures_content { content::clipped(message) } else { kind.to_owned() });
    }
}

fn field<'a>(span: &'a Span, name: &str) -> &'a Value {
    span.detail.get(name).unwrap_or(&Value::Null)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An address without its user, password, query and fragment.
fn without_data(address: &str) -> String {
    let url = url::Url::parse(address).ok().filter(url::Url::has_host);
    url.map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path())).unwrap_or_default()
}
