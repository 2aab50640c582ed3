//! The smallest exchange that shows whether a model works: a tool call, its result, and an answer.

use std::time::Duration;

use serde_json::json;
use tenon_base::{Fault, FaultKind, fault};

use crate::{Delta, Message, Models, OnToken, Request, Response, ToolDeclaration};

/// Long enough for a model to reason briefly, or for a local server to load one.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const TOOL: &str = "get_code";
const CODE: &str = "4821";

impl Models {
    /// Tries the model and the settings of `request`, and returns the warnings of its replies.
    ///
    /// A model that answers, and only fails at tools, passes with a warning unless it `needs_tools`.
    pub async fn probe(
        &self,
        request: &Request,
        api_key: Option<&str>,
        needs_tools: bool,
    ) -> Result<Vec<String>, Fault> {
        let probe = async {
            match self.tool_round(request.clone(), api_key).await {
                Err(fault) if fault.kind == FaultKind::Model && !needs_tools => {
                    let plain = Request { messages: vec![Message::user("Say OK.")], ..request.clone() };
                    let mut warnings = self.ask(&plain, api_key, None).await?.warnings;
                    warnings.push(format!("the model answers, but failed when it was given a tool: {fault}"));
                    Ok(warnings)
                }
                outcome => outcome,
            }
        };
        in_time(&request.provider, probe).await
    }

    /// Embeds one word.
    pub async fn probe_embeddings(&self, provider: &str, model: &str) -> Result<(), Fault> {
        in_time(provider, self.embed(provider, model, &["check".to_owned()])).await.map(drop)
    }

    /// The first request is streamed and the second is not, so that both kinds of reply are read.
    async fn tool_round(&self, mut request: Request, api_key: Option<&str>) -> Result<Vec<String>, Fault> {
        let properties = json!({"door": {"type": "string", "description": "The door's name"}});
        request.tools = vec![ToolDeclaration {
            name: TOOL.to_owned(),
            description: "Returns the code that opens a door.".to_owned(),
            input_schema: json!({"type": "object", "properties": properties, "required": ["door"]}),
        }];
        request.messages =
            vec![Message::user(format!("Call {TOOL} for the front door, then tell me the code."))];

        let first = self.ask(&request, api_key, Some(&|_: Delta<'_>| ())).await?;
        if !first.tool_calls.iter().any(|call| call.name == TOOL) {
            return Err(fault!(Model,
                "`{}` did not call the tool that it was asked to call", request.model;
                "use a model that supports tools, and check that its server has them turned on"
            ));
        }
        let (calls, mut warnings) = (first.tool_calls.clone(), first.warnings.clone());
        request.messages.push(first.into_message());
        request.messages.extend(calls.into_iter().map(|call| Message::Tool {
            call_id: call.id,
            name: call.name,
            text: CODE.to_owned(),
            is_error: false,
            attachments: Vec::new(),
        }));

        let second = self.ask(&request, api_key, None).await?;
        let ignored =
            (!second.text.contains(CODE)).then(|| "the answer did not use the tool's result".to_owned());
        for warning in second.warnings.into_iter().chain(ignored) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        Ok(warnings)
    }

    async fn ask(
        &self,
        request: &Request,
        api_key: Option<&str>,
        on_token: Option<OnToken<'_>>,
    ) -> Result<Response, Fault> {
        let response = self.complete(request, api_key, on_token).await.map_err(|error| error.fault)?;
        response.fault().map_or(Ok(response), Err)
    }
}

async fn in_time<T>(provider: &str, probe: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    tokio::time::timeout(TIME_LIMIT, probe).await.unwrap_or_else(|_| {
        Err(fault!(Timeout,
            "the provider `{provider}` did not finish within {} s", TIME_LIMIT.as_secs();
            "check its address and its load, and try again"
        ))
    })
}
