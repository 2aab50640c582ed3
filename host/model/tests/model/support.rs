//! Providers from TOML, and the one conversation that every protocol's tests hold.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tenon_access::{Egress, Secrets};
use tenon_base::{Fault, FaultKind};
use tenon_model::{
    CompletionError, Delta, Finish, Message, MessageFile, Models, ProviderTool, Request, Response,
    ToolDeclaration,
};

use crate::server::{Answer, Server};

pub const KEY: &str = "sk-test-4f9Qz81LmX";
pub const PROTOCOLS: [&str; 5] = ["openai", "openai-responses", "anthropic", "gemini", "ollama"];

/// `tables` are those under `[providers]`.
pub fn models_with(tables: &str, secrets: Secrets) -> Models {
    Models::new(
        toml::from_str(tables).unwrap_or_else(|error| panic!("{error}")),
        Arc::new(Egress::new(secrets)),
    )
}

pub fn models(tables: &str) -> Models {
    models_with(tables, Secrets::from_map([("KEY", KEY)]))
}

/// A built-in provider whose server gives these answers. `settings` go into its table.
pub fn serve(provider: &str, settings: &str, answers: impl Into<Vec<Answer>>) -> (Models, Server) {
    let server = Server::start(answers);
    (models(&format!("[{provider}]\nbase_url = '{}'\napi_key = 'env:KEY'\n{settings}", server.url)), server)
}

pub fn request(provider: &str, model: &str) -> Request {
    let messages = vec![Message::user("Weather in Lisbon?")];
    Request { provider: provider.into(), model: model.into(), messages, ..Request::default() }
}

pub fn city_schema() -> Value {
    json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]})
}

pub fn tool(name: &str, input_schema: Value) -> ToolDeclaration {
    ToolDeclaration { name: name.into(), description: "Looks it up".into(), input_schema }
}

pub fn with_weather(request: Request) -> Request {
    Request { system: Some("Be brief.".into()), tools: vec![tool("weather", city_schema())], ..request }
}

pub fn hosted(kind: &str, options: Value) -> ProviderTool {
    ProviderTool { kind: kind.into(), options }
}

/// A user's message with a file of each type, all holding `hi`, which is `aGk=` in base64.
pub fn files(mime_types: &[&str]) -> Message {
    let file = |mime_type: &&str| MessageFile {
        name: "file".into(),
        mime_type: (*mime_type).into(),
        digest: String::new(),
        size: None,
        bytes: Some("hi".into()),
    };
    Message::User { text: "Look".into(), attachments: mime_types.iter().map(file).collect() }
}

pub fn result(call_id: &str, text: &str, is_error: bool) -> Message {
    Message::Tool {
        call_id: call_id.into(),
        name: "weather".into(),
        text: text.into(),
        is_error,
        attachments: Vec::new(),
    }
}

/// The result, and the tokens that were emitted on the way.
pub async fn ask(models: &Models, request: &Request, stream: bool) -> (Result<Response, Fault>, Vec<String>) {
    let tokens = Mutex::new(Vec::new());
    let on_token = |token: Delta| {
        if let Delta::Text(text) = token {
            tokens.lock().unwrap().push(text.to_owned())
        }
    };
    let result = models.complete(request, None, if stream { Some(&on_token) } else { None }).await;
    (result.map_err(|error| error.fault), tokens.into_inner().unwrap())
}

/// Asks, and continues the conversation as a runtime would: through storage, answering the first
/// call with a result and any other with a failure.
pub async fn take_turn(models: &Models, request: &mut Request, stream: bool) -> Response {
    let (response, tokens) = ask(models, request, stream).await;
    let response = response.unwrap();
    assert_eq!(tokens.concat(), if stream { &response.text } else { "" });
    let stored: Response = serde_json::from_str(&serde_json::to_string(&response).unwrap()).unwrap();
    request.messages.push(stored.into_message());
    for (position, call) in response.tool_calls.iter().enumerate() {
        request.messages.push(result(
            &call.id,
            if position == 0 { "Sunny" } else { "Bad arguments" },
            position > 0,
        ));
    }
    *request = serde_json::from_str(&serde_json::to_string(request).unwrap()).unwrap();
    response
}

pub fn calls(response: &Response) -> Vec<[&str; 3]> {
    response.tool_calls.iter().map(|call| [&*call.id, &*call.name, &*call.arguments]).collect()
}

/// The response to one answer, streamed if the answer is a stream.
pub async fn read(provider: &str, answer: Answer) -> Result<Response, Fault> {
    let stream = !answer.body.starts_with("{\n");
    let (models, _server) = serve(provider, "max_retries = 0", [answer]);
    ask(&models, &with_weather(request(provider, "m")), stream).await.0
}

/// The body that a request is sent as.
pub async fn sent(request: &Request) -> Value {
    let (models, server) = serve(&request.provider, "", [plain(&request.provider)]);
    assert_eq!(models.complete(request, None, None).await.unwrap().text, "Hi");
    server.last_body()
}

/// The least that says `Hi` in a provider's protocol.
pub fn plain(provider: &str) -> Answer {
    Answer::json(match provider {
        "openai-responses" => json!({"status": "completed", "output": [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}]}),
        "anthropic" => {
            json!({"type": "message", "content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"})
        }
        "gemini" => json!({"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}]}),
        "ollama" => json!({"message": {"role": "assistant", "content": "Hi"}, "done": true}),
        _ => {
            json!({"choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]})
        }
    })
}

#[track_caller]
pub fn assert_fault<T: std::fmt::Debug>(
    result: Result<T, impl Into<CompletionError>>,
    kind: FaultKind,
    phrases: &[&str],
) {
    let CompletionError { fault, .. } = result.unwrap_err().into();
    assert_eq!(fault.kind, kind, "{fault}");
    assert!(phrases.iter().all(|phrase| fault.message.contains(phrase)), "{fault}");
    assert!(!fault.message.contains(KEY), "{fault}");
}

#[track_caller]
pub fn assert_stopped(response: Result<Response, Fault>, finish: Finish, phrase: &str) {
    let response = response.unwrap();
    assert_eq!((response.finish, response.tool_calls.len()), (finish, 0));
    assert_fault(response.fault().map_or(Ok(()), Err), FaultKind::Model, &[phrase]);
}
