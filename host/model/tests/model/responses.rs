//! OpenAI's Responses API.

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_model::Finish;

use crate::server::Answer;
use crate::support::*;

const PROVIDER: &str = "openai-responses";

fn response(status: &str, output: Value) -> Value {
    json!({"id": "resp_1", "object": "response", "status": status, "error": null, "incomplete_details": null,
           "output": output, "usage": {"input_tokens": 20, "output_tokens": 7, "total_tokens": 27}})
}

fn message(part: Value) -> Value {
    json!({"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [part]})
}

fn output() -> Value {
    json!([
        {"id": "rs_1", "type": "reasoning", "summary": [], "encrypted_content": "gAAAA"},
        message(json!({"type": "output_text", "text": "One moment", "annotations": []})),
        {"id": "fc_1", "type": "function_call", "status": "completed", "call_id": "call_a", "name": "weather",
         "arguments": r#"{"city":"Évora"}"#},
    ])
}

pub fn stream() -> Answer {
    let done = |index: usize| {
        json!({"type": "response.output_item.done", "output_index": index,
        "item": output()[index]})
    };
    Answer::events(json!([
        {"type": "response.created", "response": response("in_progress", json!([]))},
        {"type": "response.output_item.added", "output_index": 0, "item": {"id": "rs_1",
            "type": "reasoning", "summary": []}},
        {"type": "response.reasoning_summary_text.delta", "item_id": "rs_1", "delta": "Hm"},
        done(0),
        {"type": "response.output_text.delta", "item_id": "msg_1", "delta": "One "},
        {"type": "response.output_text.delta", "item_id": "msg_1", "delta": "moment"},
        done(1),
        {"type": "response.function_call_arguments.delta", "item_id": "fc_1", "delta": r#"{"city":"Évora"}"#},
        done(2),
        {"type": "response.completed", "response": response("completed", output())},
    ]))
}

#[tokio::test]
async fn a_tool_loop_returns_its_reasoning_items() {
    for (streams, first) in [(false, Answer::json(response("completed", output()))), (true, stream())] {
        let (models, server) = serve(PROVIDER, "", [first, plain(PROVIDER)]);
        let mut request = with_weather(request(PROVIDER, "gpt-5.2"));
        let response = take_turn(&models, &mut request, streams).await;
        assert_eq!(calls(&response), [["call_a", "weather", r#"{"city":"Évora"}"#]]);
        assert_eq!((&*response.text, response.usage.total_tokens()), ("One moment", 27));
        assert_eq!(take_turn(&models, &mut request, streams).await.text, "Hi");

        let seen = &server.seen()[1];
        assert_eq!(seen.target, "/responses");
        let expected = json!({
            "model": "gpt-5.2",
            "instructions": "Be brief.",
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": "Weather in Lisbon?"}]},
                output()[0], output()[1], output()[2],
                {"type": "function_call_output", "call_id": "call_a", "output": "Sunny"},
            ],
            "tools": [{"type": "function", "name": "weather", "description": "Looks it up",
                       "parameters": city_schema(), "strict": false}],
            "store": false,
            "stream": streams,
        });
        assert_eq!(seen.body, expected);
    }
}

#[tokio::test]
async fn finish_reasons_are_named() {
    let ended = |status: &str, key: &str, detail: Value| {
        let mut response = response(status, output());
        response[key] = detail;
        Answer::events(json!([{"type": format!("response.{status}"), "response": response}]))
    };
    let incomplete = |reason| ended("incomplete", "incomplete_details", json!({"reason": reason}));
    assert_stopped(read(PROVIDER, incomplete("max_output_tokens")).await, Finish::Length, "7 tokens");
    assert_stopped(read(PROVIDER, incomplete("content_filter")).await, Finish::Refusal, "refused");
    let refusal = response("completed", json!([message(json!({"type": "refusal", "refusal": "No."}))]));
    assert_stopped(read(PROVIDER, Answer::json(refusal)).await, Finish::Refusal, "(No.)");
    let failed = ended("failed", "error", json!({"code": "invalid_image", "message": "Bad image"}));
    assert_fault(read(PROVIDER, failed).await, FaultKind::Model, &["Bad image"]);
}

#[tokio::test]
async fn files_and_hosted_tools_are_sent() {
    let mut request = request(PROVIDER, "m");
    request.messages = vec![files(&["image/png", "application/pdf"])];
    request.provider_tools = vec![
        hosted("file_search", json!({"vector_store_ids": ["vs_1"]})),
        hosted("code_execution", Value::Null),
    ];
    let body = sent(&request).await;
    let content = json!([
        {"type": "input_text", "text": "Look"},
        {"type": "input_image", "image_url": "data:image/png;base64,aGk=", "detail": "auto"},
        {"type": "input_file", "filename": "file", "file_data": "data:application/pdf;base64,aGk="},
    ]);
    assert_eq!(body["input"][0]["content"], content);
    let tools = json!([
        {"type": "file_search", "vector_store_ids": ["vs_1"]},
        {"type": "code_interpreter", "container": {"type": "auto"}},
    ]);
    assert_eq!(body["tools"], tools);
}
