//! Gemini's `generateContent`.

use serde_json::Value;
use tenon_base::{Fault, fault, message};
use tenon_graph::{Reasoning, ToolChoice};

use super::{Protocol, ReplyError, RequestContext};
use crate::history::{Exchange, File, PastCall, is_blank};
use crate::json::{Json, LenientJson, object};
use crate::reply::{Counts, Fragment, PartialReply, PauseCause, opaque};
use crate::schema::Subset;
use crate::{Finish, ProviderTool, names};

const SCHEMAS: Subset = Subset {
    keywords: &[
        "title",
        "format",
        "minimum",
        "maximum",
        "minItems",
        "maxItems",
        "additionalProperties",
        "prefixItems",
    ],
    ..Subset::SHAPE
};
/// Gemini 3 refuses a call without a signature, and takes this for one that it did not make.
const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";
const OTHER_FILE_TYPES: &[&str] = &[
    "application/pdf",
    "audio/aac",
    "audio/aiff",
    "audio/flac",
    "audio/m4a",
    "audio/mp3",
    "audio/mp4",
    "audio/mpeg",
    "audio/ogg",
    "audio/wav",
    "audio/webm",
    "audio/x-wav",
    "image/heic",
    "image/heif",
    "video/3gpp",
    "video/mp4",
    "video/mpeg",
    "video/quicktime",
    "video/webm",
    "video/x-flv",
];

pub(crate) struct Gemini;

/// `models/NAME`. The name goes into the URL, where it must not be able to reach another endpoint.
pub(crate) fn model_path(model: &str) -> Result<String, Fault> {
    let name = model.strip_prefix("models/").unwrap_or(model);
    if !name.chars().all(|character| tenon_graph::is_name_character(character) || character == '.') {
        let message =
            message!("{model:?} is no Gemini model"; "a name has only letters, digits, `-`, `_` and `.`");
        return Err(fault!(Config, message));
    }
    Ok(format!("models/{name}"))
}

impl Protocol for Gemini {
    fn name(&self) -> &'static str {
        "Gemini"
    }

    fn path(&self, call: &RequestContext) -> Result<String, Fault> {
        let method = if call.stream { "streamGenerateContent?alt=sse" } else { "generateContent" };
        Ok(format!("/{}:{method}", model_path(&call.request.model)?))
    }

    fn accepts_file(&self, mime_type: &str) -> bool {
        super::is_common_image(mime_type) || OTHER_FILE_TYPES.contains(&mime_type)
    }

    fn accepts_file_in_result(&self, model: &str, mime_type: &str) -> bool {
        !is_before_gemini_3(model)
            && matches!(mime_type, "image/png" | "image/jpeg" | "image/webp" | "application/pdf")
    }

    fn body<'a>(&self, call: &RequestContext<'a>) -> Result<Json<'a>, Fault> {
        let (request, parameters) = (call.request, call.settings.parameters);
        // Before Gemini 3, a request cannot have both tools and a JSON reply.
        let is_early = is_before_gemini_3(&request.model);
        let wanted = call.output_schema().filter(|_| !(is_early && request.offers_tools()));
        let schema = wanted.and_then(|schema| SCHEMAS.output(schema));

        let declare = |tool| Json::Object(call.declare(tool, "parametersJsonSchema", SCHEMAS));
        let functions = (!request.tools.is_empty())
            .then(|| object! {"functionDeclarations": Json::list(request.tools.iter().map(declare))});
        let mixes_tools = functions.is_some() && !request.provider_tools.is_empty();
        let calling = function_calling(call).filter(|_| functions.is_some());
        let mut contents = Vec::new();
        for turn in call.turns {
            push_turn(turn, &mut contents);
        }
        Ok(object! {
            "systemInstruction": call.system(schema.is_some()).map(|text| object! {
                "parts": vec![object! {"text": text}],
            }),
            "contents": contents,
            "tools": Json::list(functions.into_iter().chain(request.provider_tools.iter().map(hosted_tool))),
            "toolConfig": (mixes_tools || calling.is_some()).then(|| object! {
                "functionCallingConfig": calling,
                "includeServerSideToolInvocations": mixes_tools.then_some(true),
            }),
            "continuationToken": call.continuation,
            "generationConfig": object! {
                "temperature": parameters.temperature,
                "topP": parameters.top_p,
                "maxOutputTokens": parameters.max_tokens,
                "responseMimeType": wanted.map(|_| "application/json"),
                "responseJsonSchema": schema,
                "thinkingConfig": parameters.reasoning.map(|level| thinking(level, is_early)),
            },
        })
    }

    fn read(&self, mut event: Value, reply: &mut PartialReply) -> Result<(), ReplyError> {
        let usage = &event["usageMetadata"];
        reply.counts.update(Counts {
            prompt: usage.count(&["promptTokenCount", "toolUsePromptTokenCount"]),
            cache_read: usage["cachedContentTokenCount"].as_u64(),
            completion: usage.count(&["candidatesTokenCount", "thoughtsTokenCount"]),
            ..Counts::default()
        });
        if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
            reply.refusal = format!("the prompt was blocked: {reason}");
            reply.finish = Some(Finish::Refusal);
        }
        let Some(mut candidate) = event.remove("candidates").into_items().into_iter().next() else {
            return Ok(());
        };
        for part in candidate.remove("content").remove("parts").into_items() {
            read_part(part, reply);
        }
        cite(&candidate, reply);
        if let Some(token) = candidate["continuationToken"].as_str() {
            reply.continuation = Some(token.to_owned());
        }

        let Some(reason) = candidate["finishReason"].as_str() else { return Ok(()) };
        let detail = candidate["finishMessage"].as_str();
        reply.finish = Some(match reason {
            "STOP" => Finish::Stop,
            "CONTINUATION" if reply.continuation.is_some() => {
                reply.paused = Some(PauseCause::Unfinished);
                Finish::Stop
            }
            "MAX_TOKENS" => Finish::Length,
            "SAFETY"
            | "RECITATION"
            | "LANGUAGE"
            | "BLOCKLIST"
            | "PROHIBITED_CONTENT"
            | "SPII"
            | "ESCALATION"
            | "MODEL_ARMOR"
            | "IMAGE_SAFETY"
            | "IMAGE_PROHIBITED_CONTENT"
            | "IMAGE_RECITATION" => {
                reply.refusal = format!("the reply was blocked: {}", detail.unwrap_or(reason));
                Finish::Refusal
            }
            "MALFORMED_FUNCTION_CALL" if add_malformed_call(detail.unwrap_or_default(), reply) => {
                Finish::ToolCalls
            }
            _ => {
                let text = format!("its finish reason was `{reason}` {}", detail.unwrap_or_default());
                return Err(match reason {
                    "MALFORMED_FUNCTION_CALL"
                    | "MALFORMED_RESPONSE"
                    | "UNEXPECTED_TOOL_CALL"
                    | "CONTINUATION" => ReplyError::Unusable(text),
                    _ => ReplyError::Reported(text),
                });
            }
        });
        Ok(())
    }

    fn close(&self, call: &RequestContext, reply: &mut PartialReply) -> Result<(), ReplyError> {
        let has_output = !is_blank(&reply.text) || reply.items.iter().any(|part| !part["text"].is_string());
        let is_part = reply.paused.is_some() || call.continuation.is_some();
        if reply.finish == Some(Finish::Stop) && !has_output && !is_part {
            return Err(ReplyError::Unusable("it stopped without a word or a call".into()));
        }
        Ok(())
    }
}

fn is_before_gemini_3(model: &str) -> bool {
    ["gemini-1", "gemini-2"].iter().any(|family| model.contains(family))
}

fn function_calling<'a>(call: &RequestContext<'a>) -> Option<Json<'a>> {
    Some(match call.settings.tool_choice() {
        ToolChoice::Auto => return None,
        ToolChoice::None => object! {"mode": "NONE"},
        ToolChoice::Required => object! {"mode": "ANY"},
        ToolChoice::Tool(name) => {
            object! {"mode": "ANY", "allowedFunctionNames": Json::list([call.tool_name(name)])}
        }
    })
}

/// Before Gemini 3, a model takes a budget of tokens and not a level.
fn thinking(level: Reasoning, takes_budget: bool) -> Json<'static> {
    let (budget, name) = match level {
        Reasoning::None => (0, "MINIMAL"),
        Reasoning::Low => (2048, "LOW"),
        Reasoning::Medium => (8192, "MEDIUM"),
        Reasoning::High => (24_576, "HIGH"),
    };
    object! {
        "thinkingBudget": takes_budget.then_some::<u64>(budget),
        "thinkingLevel": (!takes_budget).then_some(name),
        "includeThoughts": (level != Reasoning::None).then_some(true),
    }
}

fn cite(candidate: &Value, reply: &mut PartialReply) {
    let chunks = candidate["groundingMetadata"]["groundingChunks"].items().iter();
    let grounds = chunks.flat_map(|chunk| [&chunk["web"], &chunk["retrievedContext"], &chunk["maps"]]);
    // The Gemini API and Vertex AI name the list of recited sources differently.
    let recited = ["citationSources", "citations"].map(|key| candidate["citationMetadata"][key].items());
    for source in grounds.chain(recited.into_iter().flatten()) {
        reply.cite(source["uri"].text(), source["title"].text(), "");
    }
}

fn read_part(mut part: Value, reply: &mut PartialReply) {
    let is_plain_text =
        |part: &Value| part["text"].is_string() && part.as_object().is_some_and(|part| part.len() == 1);
    if part["thought"] == true {
        reply.think(part["text"].text());
    } else {
        reply.write(part["text"].text());
    }
    if part["functionCall"].is_object() {
        reply.calls.push(Fragment::take(&mut part.remove("functionCall"), "id", "args"));
        reply.keeps_items |= part["thoughtSignature"].is_string();
        reply.items.push(opaque::call(part));
    } else if !is_plain_text(&part) {
        reply.keeps_items = true;
        reply.items.push(part);
    } else if let Some(previous) = reply.items.last_mut().filter(|previous| is_plain_text(previous)) {
        previous.append("text", part.remove("text"));
    } else if part["text"] != "" {
        reply.items.push(part);
    }
}

/// Gemini withholds a call that it cannot parse. As a call with malformed arguments, it goes back
/// to the model like any other provider's. Returns false if `detail` does not say which tool was meant.
fn add_malformed_call(detail: &str, reply: &mut PartialReply) -> bool {
    let tools = &reply.request.tools;
    let names = tools.iter().map(|tool| names::outgoing(&tool.name, tools));
    let name = names.filter(|name| detail.contains(&**name)).max_by_key(|name| name.len());
    let Some(name) = name.map(String::from) else { return false };
    reply.calls.push(Fragment { name, arguments: detail.to_owned(), ..Fragment::default() });
    reply.items.push(opaque::call(Value::Null));
    true
}

fn push_turn<'a>(turn: &'a Exchange, contents: &mut Vec<Json<'a>>) {
    let text = |text: &'a str| object! {"text": text};
    if let Some(answer) = &turn.answer {
        let call = |call: &'a PastCall| {
            // Of calls made together, only the first is signed.
            let needs_signature = answer.kept.is_empty() && call.id == answer.calls[0].id;
            object! {
                "functionCall": object! {"id": &*call.id, "name": &*call.name, "args": call.arguments_object()},
                "thoughtSignature": needs_signature.then_some(FOREIGN_SIGNATURE),
            }
        };
        contents.push(object! {"role": "model", "parts": answer.items(text, call)});
    }
    let file = |file: &File<'a>| {
        object! {"inlineData": object! {"mimeType": file.mime_type, "data": Json::Base64(file.bytes)}}
    };
    let result = |call: &'a PastCall| {
        let response =
            Json::Object(vec![(if call.failed() { "error" } else { "output" }, call.result().into())]);
        let parts = Json::list(call.files.iter().map(file));
        object! {"functionResponse": object! {"id": &*call.id, "name": &*call.name, "response": response, "parts": parts}}
    };
    let parts =
        turn.calls().iter().map(result).chain(turn.text().map(text)).chain(turn.files.iter().map(file));
    contents.push(object! {"role": "user", "parts": Json::list(parts)});
}

fn hosted_tool(tool: &ProviderTool) -> Json<'_> {
    let key = match tool.kind.as_str() {
        "web_search" | "google_search" => "googleSearch",
        "web_fetch" | "url_context" => "urlContext",
        "code_execution" => "codeExecution",
        kind => kind,
    };
    Json::Object(vec![(key, object! {}.with(&tool.options))])
}
