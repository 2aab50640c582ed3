//! Anthropic's Messages API.

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_model::{Finish, Message};

use crate::server::Answer;
use crate::support::*;

fn message(content: Value, stop_reason: Option<&str>) -> Value {
    json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": content,
           "stop_reason": stop_reason, "usage": {"input_tokens": 15, "cache_read_input_tokens": 5,
               "output_tokens": 7}})
}

fn blocks() -> Value {
    json!([
        {"type": "thinking", "thinking": "I should look.", "signature": "EqQB"},
        {"type": "text", "text": "One moment"},
        {"type": "tool_use", "id": "toolu_a", "name": "weather", "input": {"city": "Évora"}},
        {"type": "tool_use", "id": "toolu_b", "name": "weather", "input": {}},
    ])
}

/// A stream of blocks, each given as its start and then its deltas.
fn events(blocks: Value, stop_reason: &str) -> Answer {
    let mut events =
        vec![json!({"type": "message_start", "message": message(json!([]), None)}), json!({"type": "ping"})];
    for (index, block) in blocks.as_array().unwrap().iter().enumerate() {
        let (start, deltas) = block.as_array().unwrap().split_first().unwrap();
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason},
        "usage": {"output_tokens": 7}}));
    events.push(json!({"type": "message_stop"}));
    Answer::events(events.into())
}

fn input(partial_json: &str) -> Value {
    json!({"type": "input_json_delta", "partial_json": partial_json})
}

pub fn stream() -> Answer {
    let blocks = json!([
        [{"type": "thinking", "thinking": "", "signature": ""}, {"type": "thinking_delta",
            "thinking": "I should look."},
         {"type": "signature_delta", "signature": "EqQB"}],
        [{"type": "text", "text": ""}, {"type": "text_delta", "text": "One "}, {"type": "text_delta",
            "text": "moment"}],
        [{"type": "tool_use", "id": "toolu_a", "name": "weather", "input": {}}, input(r#"{"city":"#),
            input(r#""Évora"}"#)],
        [blocks()[3], input("")],
    ]);
    events(blocks, "tool_use")
}

#[tokio::test]
async fn a_tool_loop_returns_its_thinking() {
    for (streams, first) in [(false, Answer::json(message(blocks(), Some("tool_use")))), (true, stream())] {
        let (models, server) = serve("anthropic", "prompt_caching = false", [first, plain("anthropic")]);
        let mut request = with_weather(request("anthropic", "claude-haiku-4-5"));
        let response = take_turn(&models, &mut request, streams).await;
        assert_eq!(
            calls(&response),
            [["toolu_a", "weather", r#"{"city":"Évora"}"#], ["toolu_b", "weather", "{}"]]
        );
        assert_eq!(
            (&*response.text, response.usage.prompt_tokens, response.usage.completion_tokens),
            ("One moment", 20, 7)
        );
        assert_eq!(take_turn(&models, &mut request, streams).await.text, "Hi");

        let seen = &server.seen()[1];
        assert_eq!(
            [&seen.target, &seen.headers["x-api-key"], &seen.headers["anthropic-version"]],
            ["/v1/messages", KEY, "2023-06-01"]
        );
        let expected = json!({
            "model": "claude-haiku-4-5",
            "system": "Be brief.",
            "messages": [
                {"role": "user", "content": [{"type": "text", "text": "Weather in Lisbon?"}]},
                {"role": "assistant", "content": blocks()},
                {"role": "user", "content": [
                    {"type": "tool_result", "tool_use_id": "toolu_a", "content": "Sunny"},
                    {"type": "tool_result", "tool_use_id": "toolu_b", "content": "Bad arguments",
                        "is_error": true}]},
            ],
            "tools": [{"name": "weather", "description": "Looks it up", "input_schema": city_schema()}],
            "max_tokens": 16384,
            "stream": streams,
        });
        assert_eq!(seen.body, expected);
    }
}

#[tokio::test]
async fn edits_to_a_stored_message_are_what_is_sent() {
    let mut request = with_weather(request("anthropic", "m"));
    take_turn(&serve("anthropic", "", [stream()]).0, &mut request, true).await;

    let Message::Assistant { tool_calls, .. } = &mut request.messages[1] else { unreachable!() };
    tool_calls[0].arguments = r#"{"city":"Porto"}"#.into();
    let mut expected = blocks();
    expected[2]["input"]["city"] = "Porto".into();
    assert_eq!(sent(&request).await["messages"][1]["content"], expected);

    let Message::Assistant { text, .. } = &mut request.messages[1] else { unreachable!() };
    *text = "Cut".into();
    let without_thinking = json!([{"type": "text", "text": "Cut"}, expected[2], expected[3]]);
    assert_eq!(sent(&request).await["messages"][1]["content"], without_thinking);
}

#[tokio::test]
async fn a_turn_that_pauses_in_a_hosted_tool_is_continued() {
    let citation = json!({"type": "web_search_result_location", "url": "https://example.com", 
        "title": "Sun", "cited_text": "Sunny", "encrypted_index": "Eo8"});
    let search = json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search",
        "input": {"query": "sun"}});
    let found = json!({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []});
    let paused = json!([[{"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}},
        input(r#"{"query":"sun"}"#)]]);
    let rest = json!([[found], [{"type": "text", "text": ""}, {"type": "citations_delta", "citation": citation},
                                {"type": "text_delta", "text": "Sunny"}]]);
    let (models, server) = serve("anthropic", "", [events(paused, "pause_turn"), events(rest, "end_turn")]);
    let mut request = request("anthropic", "m");
    request.provider_tools = vec![hosted("web_search", json!({"max_uses": 2}))];

    let response = take_turn(&models, &mut request, true).await;
    assert_eq!(
        (&*response.text, response.finish, response.usage.total_tokens()),
        ("Sunny", Finish::Stop, 54)
    );
    let body = server.last_body();
    assert_eq!(body["tools"], json!([{"type": "web_search_20250305", "name": "web_search", "max_uses": 2}]));
    assert_eq!(body["messages"][1], json!({"role": "assistant", "content": [search]}));
    let whole = json!([search, found, {"type": "text", "text": "Sunny", "citations": [citation]}]);
    assert_eq!(sent(&request).await["messages"][1]["content"], whole);
}

#[tokio::test]
async fn finish_reasons_are_named() {
    let stopped = |reason| Answer::json(message(blocks(), Some(reason)));
    assert_stopped(read("anthropic", stopped("max_tokens")).await, Finish::Length, "max_tokens");
    assert_stopped(
        read("anthropic", stopped("model_context_window_exceeded")).await,
        Finish::Length,
        "shorten",
    );
    assert_eq!(read("anthropic", stopped("pause_turn")).await.unwrap().finish, Finish::ToolCalls);
    let endless = Answer::json(message(json!([blocks()[1]]), Some("pause_turn")));
    assert_fault(read("anthropic", endless).await, FaultKind::Model, &["paused", "10 times"]);
    let mut refusal = message(json!([]), Some("refusal"));
    refusal["stop_details"] = json!({"type": "refusal", "explanation": "Unsafe"});
    assert_stopped(read("anthropic", Answer::json(refusal)).await, Finish::Refusal, "(Unsafe)");
}

#[tokio::test]
async fn files_are_sent() {
    let mut request = request("anthropic", "m");
    request.messages = vec![files(&["image/png", "application/pdf"])];
    let content = json!([
        {"type": "text", "text": "Look"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}},
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "aGk="}},
    ]);
    assert_eq!(sent(&request).await["messages"][0]["content"], content);
}
