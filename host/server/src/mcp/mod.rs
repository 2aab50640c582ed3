//! Tenon as an MCP server: an [`Exposure`] in MCP's terms.

pub mod http;
mod results;
pub mod stdio;

use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::{Value, json};
use tenon::{Called, Error, Event, EventKind, Exposure, Result, Schema, ToolSpec};
use tenon_base::refused;
use tokio::sync::mpsc;

use crate::error::ApiError;

const RESUME: &str = "tenon_resume";
/// The most notifications that are queued. A client that reads slowly misses the rest.
const MAX_UNSENT_NOTES: usize = 32;
/// The limit on one parsed message. rmcp needs about three times as much while it reads the message.
const MAX_PARSED_BYTES: usize = 32 << 20;

#[derive(Clone)]
struct McpHandler(Exposure);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ResumeArguments {
    run_id: String,
    answer: Option<String>,
    pause: Option<String>,
    wait_seconds: Option<u64>,
}

impl ServerHandler for McpHandler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("tenon", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params("the list has one page; give no cursor", None));
        }
        let exposed = self.0.tools().await;
        let mut tools = exposed.map_err(|error| ErrorData::internal_error(error.to_string(), None))?.tools;
        tools.retain(|tool| tool.name != RESUME);
        if !tools.is_empty() {
            tools.push(resume_spec());
        }
        Ok(ListToolsResult::with_all_items(tools.into_iter().map(results::declaration).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (notes, mut unsent) = mpsc::channel(MAX_UNSENT_NOTES);
        let input = request.arguments.unwrap_or_default().into();
        let head = context.extensions.get::<axum::http::request::Parts>();
        let traceparent =
            context.meta.get_traceparent().or_else(|| head?.headers.get("traceparent")?.to_str().ok());
        let mut calling =
            Box::pin(tenon::continue_trace(traceparent, self.call(&request.name, input, notes)));
        let (token, mut progress) = (context.meta.get_progress_token(), 0.0);
        let called = loop {
            let noted = async { Some((token.clone()?, unsent.recv().await?)) };
            tokio::select! {
                biased;
                Some((token, note)) = noted => {
                    progress += 1.0;
                    let mut notification = ProgressNotificationParam::new(token, progress);
                    notification.message = Some(note);
                    if context.peer.notify_progress(notification).await.is_err() {
                        tracing::debug!("an MCP client did not get a notice of progress");
                    }
                }
                called = &mut calling => break called,
                // The run goes on, as it does when any client leaves.
                () = context.ct.cancelled() => return Err(ErrorData::internal_error("cancelled", None)),
            }
        };
        match called {
            Ok(called) => Ok(results::of(called).into()),
            Err(Error::Refused(tenon::Refusal::Missing, message)) => {
                Err(ErrorData::invalid_params(message.worded(results::remedy), None))
            }
            Err(error) => {
                Ok(results::error(ApiError::invalid(error.message().worded(results::remedy)).message).into())
            }
        }
    }
}

impl McpHandler {
    async fn call(&self, name: &str, input: Value, notes: mpsc::Sender<String>) -> Result<Called> {
        if name == RESUME {
            let ResumeArguments { run_id, answer, pause, wait_seconds } = serde_json::from_value(input)
                .map_err(|cause| refused!(Invalid, "the input of `{RESUME}` is wrong: {cause}"))?;
            return self
                .0
                .resume(&run_id, answer, pause, wait_seconds.map_or(Duration::MAX, Duration::from_secs))
                .await;
        }
        let listener = move |event: &Event| {
            let note: &str = match &event.kind {
                EventKind::StepStarted { node_type, .. } if matches!(&**node_type, "start" | "stop") => {
                    return;
                }
                EventKind::StepStarted { node_id, node_title, .. } => node_title.as_ref().unwrap_or(node_id),
                EventKind::ToolCall { name, .. } => name,
                _ => return,
            };
            let _ = notes.try_send(note.to_owned());
        };
        self.0.call(name, input, listener).await
    }
}

/// The memory that a message would take once parsed, or why it is not to be parsed.
fn parsed_size(message: &[u8]) -> Result<usize, String> {
    match tenon_graph::size_when_parsed(message) {
        bytes if bytes <= MAX_PARSED_BYTES => Ok(bytes),
        _ => Err(format!(
            "the message has too many values, which would take more than {} MB once parsed; send fewer, \
             or send them as one text",
            MAX_PARSED_BYTES >> 20
        )),
    }
}

fn resume_spec() -> ToolSpec {
    let schema = json!({
        "type": "object",
        "properties": {
            "run_id": { "type": "string", "description": "As the unfinished call gave it" },
            "answer": { "type": "string", "description": "The user's answer, if the call asked a question" },
            "pause": { "type": "string", "description": "The id of the question that `answer` is for" },
            "wait_seconds": { "type": "integer", "minimum": 0, "description": "Wait no longer than this" },
        },
        "required": ["run_id"],
        "additionalProperties": false,
    });
    let description = "Waits for the result of an unfinished call of this server's tools, or answers its \
                       question. It cannot approve a call: a person does that elsewhere.";
    ToolSpec::new(RESUME, description, Schema::compile(&schema).expect("this schema is valid"))
}
