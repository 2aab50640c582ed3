//! Gemini's `generateContent`.

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_model::{Finish, Request};

use crate::server::Answer;
use crate::support::*;

fn reply(parts: Value, finish_reason: Option<&str>) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish_reason,
        "index": 0}],
           "usageMetadata": {"promptTokenCount": 20, "candidatesTokenCount": 4, "thoughtsTokenCount": 3}})
}

fn parts() -> Value {
    json!([
        {"text": "Hm", "thought": true},
        {"text": "One moment"},
        {"functionCall": {"name": "weather", "args": {"city": "Évora"}}, "thoughtSignature": "c2ln"},
        {"functionCall": {"id": "b", "name": "weather", "args": {}}},
    ])
}

pub fn stream() -> Answer {
    Answer::events(json!([
        reply(json!([parts()[0], {"text": "One "}]), None),
        reply(json!([{"text": "moment"}]), None),
        reply(json!([parts()[2], parts()[3]]), None),
        reply(json!([{"text": ""}]), Some("STOP")),
    ]))
}

#[tokio::test]
async fn a_tool_loop_returns_its_thought_signatures() {
    let whole = Answer::json(reply(parts(), Some("STOP")));
    for (streams, first, method) in
        [(false, whole, "generateContent"), (true, stream(), "streamGenerateContent?alt=sse")]
    {
        let (models, server) = serve("gemini", "", [first, plain("gemini")]);
        let mut request = with_weather(request("gemini", "models/gemini-3.5-flash"));
        request.parameters.top_p = Some(0.5);
        let response = take_turn(&models, &mut request, streams).await;
        let id = &*response.tool_calls[0].id;
        assert_eq!(calls(&response), [[id, "weather", r#"{"city":"Évora"}"#], ["b", "weather", "{}"]]);
        assert_eq!(
            (&*response.text, response.finish, response.usage.completion_tokens),
            ("One moment", Finish::ToolCalls, 7)
        );
        assert_eq!(take_turn(&models, &mut request, streams).await.text, "Hi");

        let seen = &server.seen()[1];
        assert_eq!(
            (&seen.target, &*seen.headers["x-goog-api-key"]),
            (&format!("/v1beta/models/gemini-3.5-flash:{method}"), KEY)
        );
        let mut parts = parts();
        parts[2]["functionCall"]["id"] = id.into();
        let expected = json!({
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "contents": [
                {"role": "user", "parts": [{"text": "Weather in Lisbon?"}]},
                {"role": "model", "parts": parts},
                {"role": "user", "parts": [
                    {"functionResponse": {"id": id, "name": "weather", "response": {"output": "Sunny"}}},
                    {"functionResponse": {"id": "b", "name": "weather",
                        "response": {"error": "Bad arguments"}}}]},
            ],
            "tools": [{"functionDeclarations": [
                {"name": "weather", "description": "Looks it up", "parametersJsonSchema": city_schema()}]}],
            "generationConfig": {"topP": 0.5},
        });
        assert_eq!(seen.body, expected);

        let other = sent(&Request { model: "gemini-other".into(), ..request }).await;
        assert_eq!(other["contents"][1]["parts"][1]["thoughtSignature"], "skip_thought_signature_validator");
    }
}

#[tokio::test]
async fn finish_reasons_are_named() {
    let stopped = |reason| Answer::json(reply(parts(), Some(reason)));
    assert_stopped(read("gemini", stopped("MAX_TOKENS")).await, Finish::Length, "max_tokens");
    assert_stopped(read("gemini", stopped("SAFETY")).await, Finish::Refusal, "SAFETY");
    assert_fault(read("gemini", stopped("OTHER")).await, FaultKind::Model, &["OTHER"]);
    let blocked = Answer::json(json!({"promptFeedback": {"blockReason": "BLOCKLIST"}}));
    assert_stopped(read("gemini", blocked).await, Finish::Refusal, "prompt was blocked: BLOCKLIST");
}

#[tokio::test]
async fn a_call_that_gemini_could_not_parse_is_a_call_with_malformed_arguments() {
    let detail = "Malformed function call: print(default_api.weather(city=))";
    let answer =
        json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": detail}]});
    let response = read("gemini", Answer::json(answer)).await.unwrap();
    assert_eq!((response.finish, &calls(&response)[0][1..]), (Finish::ToolCalls, &["weather", detail][..]));
}

#[tokio::test]
async fn files_and_hosted_tools_are_sent() {
    let mut request = with_weather(request("gemini", "m"));
    request.messages = vec![files(&["video/mp4"])];
    request.provider_tools = vec![hosted("web_search", Value::Null)];
    let body = sent(&request).await;
    assert_eq!(
        body["contents"][0]["parts"][1],
        json!({"inlineData": {"mimeType": "video/mp4", "data": "aGk="}})
    );
    assert_eq!(body["tools"][1], json!({"googleSearch": {}}));
    assert_eq!(body["toolConfig"], json!({"includeServerSideToolInvocations": true}));
}

#[tokio::test]
async fn a_model_name_cannot_change_the_endpoint() {
    let (models, server) = serve("gemini", "", [plain("gemini")]);
    assert_fault(
        models.complete(&request("gemini", "../files?x="), None, None).await,
        FaultKind::Config,
        &["no Gemini model"],
    );
    assert!(server.seen().is_empty());
}
