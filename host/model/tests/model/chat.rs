//! Chat Completions and its dialects.

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_model::{Finish, Message, Request};

use crate::server::Answer;
use crate::support::*;

pub fn chunk(delta: Value, finish_reason: Option<&str>) -> Value {
    json!({"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m", "usage": null,
           "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
}

fn whole(message: Value, finish_reason: &str) -> Answer {
    Answer::json(json!({"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "m",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 500, "total_tokens": 1500}}))
}

fn call(id: &str, arguments: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": "weather", "arguments": arguments}})
}

fn piece(index: Option<u64>, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
    chunk(
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}),
        None,
    )
}

#[tokio::test]
async fn a_tool_loop_runs_whole_and_streamed() {
    let tool_calls = json!([call("call_a", r#"{"city":"Évora"}"#), call("call_b", "{city")]);
    let asking = whole(json!({"role": "assistant", "content": null, "tool_calls": tool_calls}), "tool_calls");
    let streamed = Answer::events(json!([
        chunk(json!({"role": "assistant", "content": null}), None),
        piece(Some(0), Some("call_a"), Some("weather"), ""),
        piece(Some(0), None, None, r#"{"city":"#),
        piece(Some(1), Some("call_b"), Some("weather"), "{city"),
        piece(Some(0), None, None, r#""Évora"}"#),
        chunk(json!({}), Some("tool_calls")),
        {"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 500, "total_tokens": 1500}},
        "[DONE]",
    ]));
    for (stream, first) in [(false, asking), (true, streamed)] {
        let (models, server) = serve("openai", "", [first, plain("openai")]);
        let mut request = with_weather(request("openai", "gpt-4o-mini"));
        request.parameters.max_tokens = Some(900);

        let response = take_turn(&models, &mut request, stream).await;
        assert_eq!(
            calls(&response),
            [["call_a", "weather", r#"{"city":"Évora"}"#], ["call_b", "weather", "{city"]]
        );
        assert_eq!(
            (response.finish, &response.opaque, response.usage.total_tokens()),
            (Finish::ToolCalls, &None, 1500)
        );
        assert!((response.usage.cost.unwrap() - 0.00045).abs() < 1e-12);
        assert_eq!(take_turn(&models, &mut request, stream).await.text, "Hi");

        let seen = &server.seen()[1];
        assert_eq!(
            (&*seen.target, &seen.headers["authorization"]),
            ("/chat/completions", &format!("Bearer {KEY}"))
        );
        assert_eq!(seen.connection, 0);
        let mut expected = json!({
            "model": "gpt-4o-mini",
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": "Weather in Lisbon?"},
                {"role": "assistant", "content": null,
                 "tool_calls": [tool_calls[0], call("call_b", r#"{"malformed_arguments":"{city"}"#)]},
                {"role": "tool", "tool_call_id": "call_a", "content": "Sunny"},
                {"role": "tool", "tool_call_id": "call_b", "content": "Error: Bad arguments"},
            ],
            "tools": [{"type": "function",
                       "function": {"name": "weather", "description": "Looks it up",
                           "parameters": city_schema()}}],
            "max_completion_tokens": 900,
            "stream": stream,
        });
        if stream {
            expected["stream_options"] = json!({"include_usage": true});
        }
        assert_eq!(seen.body, expected);
    }
}

#[tokio::test]
async fn streamed_calls_are_joined_however_a_server_labels_their_pieces() {
    let mut rng = fastrand::Rng::with_seed(5);
    for round in 0..120 {
        let (indexes, ids, repeats_name) = (round % 3, round / 3 % 4, round / 12 % 2 == 1);
        let wanted: Vec<_> = (0..rng.u64(1..4))
            .map(|n| (["weather", "clock"][rng.usize(..2)], json!({"n": {"of": n}}).to_string()))
            .collect();
        let mut events = Vec::new();
        for (n, (name, arguments)) in wanted.iter().enumerate() {
            let index = [Some(n as u64), Some(0), None][indexes];
            let id = format!("call_{n}");
            let (first_id, later_id) =
                [(Some(&*id), None), (Some(&*id), Some(&*id)), (None, None), (Some("same"), Some(""))][ids];
            let (start, rest) = arguments.split_at(rng.usize(1..arguments.len()));
            events.push(piece(index, first_id, Some(name), start));
            for part in rest.as_bytes().chunks(rng.usize(1..9)) {
                events.push(piece(
                    index,
                    later_id,
                    repeats_name.then_some(*name),
                    str::from_utf8(part).unwrap(),
                ));
            }
        }
        events.push(chunk(json!({}), Some("stop")));

        let response = read("openai", Answer::events(events.clone().into())).await.unwrap();
        let found: Vec<_> =
            response.tool_calls.iter().map(|call| (&*call.name, call.arguments.clone())).collect();
        assert_eq!((response.finish, found), (Finish::ToolCalls, wanted), "{events:?}");
        let ids: std::collections::HashSet<_> = response.tool_calls.iter().map(|call| &*call.id).collect();
        assert!(ids.len() == response.tool_calls.len() && !ids.contains(""));
    }
}

#[tokio::test]
async fn interleaved_calls_without_an_index_are_joined_by_id() {
    let events = json!([
        piece(None, Some("a"), Some("weather"), "{\"n\""),
        piece(None, Some("b"), Some("weather"), ""),
        piece(None, Some("a"), None, ":1}"),
        "[DONE]",
    ]);
    let response = read("openai", Answer::events(events)).await.unwrap();
    assert_eq!(calls(&response), [["a", "weather", r#"{"n":1}"#], ["b", "weather", "{}"]]);
}

#[tokio::test]
async fn finish_reasons_are_named() {
    let cut = json!({"content": "It is", "tool_calls": [call("a", "{\"ci")]});
    assert_stopped(read("openai", whole(cut, "length")).await, Finish::Length, "max_tokens");
    let refusal = json!({"content": null, "refusal": "I cannot help."});
    assert_stopped(read("openai", whole(refusal, "stop")).await, Finish::Refusal, "I cannot help.");
    assert_stopped(read("openai", whole(json!({}), "content_filter")).await, Finish::Refusal, "refused");
    assert_fault(read("openai", whole(json!({}), "tool_calls")).await, FaultKind::Model, &["sent none"]);
    assert_fault(read("mistral", whole(json!({}), "error")).await, FaultKind::Model, &["finish reason"]);
    assert_fault(read("mistral", whole(json!({}), "abort")).await, FaultKind::Model, &["`abort`"]);
}

#[tokio::test]
async fn reasoning_and_signatures_go_back_only_to_the_model_that_wrote_them() {
    let mut signed = call("a", "{}");
    signed["extra_content"] = json!({"google": {"thought_signature": "c2ln"}});
    let events = json!([
        chunk(json!({"reasoning_content": "Let me "}), None),
        chunk(json!({"reasoning_content": "look.", "tool_calls": [signed]}), Some("tool_calls")),
    ]);
    let (models, server) = serve("deepseek", "", [Answer::events(events), plain("openai")]);
    let mut request = with_weather(request("deepseek", "thinker"));
    assert_eq!(take_turn(&models, &mut request, true).await.text, "");
    take_turn(&models, &mut request, false).await;
    let message = &server.last_body()["messages"][2];
    assert_eq!((&message["reasoning_content"], &message["tool_calls"][0]), (&json!("Let me look."), &signed));

    let other = sent(&Request { provider: "openai".into(), ..request }).await;
    assert_eq!(
        other["messages"][2],
        json!({"role": "assistant", "content": null, "tool_calls": [call("a", "{}")]})
    );
}

#[tokio::test]
async fn mistral_gets_its_own_ids_order_and_options() {
    let parts = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}, {"type": "text",
        "text": "Wait"}]);
    let answer = whole(json!({"content": parts, "tool_calls": [call("toolu_01A", "{}")]}), "tool_calls");
    let (models, server) = serve("mistral", "", [answer]);
    let mut request = request("mistral", "m");
    request.parameters.max_tokens = Some(9);
    assert_eq!(take_turn(&models, &mut request, true).await.text, "Wait");
    request.messages.push(Message::user("And Porto?"));
    take_turn(&models, &mut request, true).await;

    let body = server.last_body();
    let roles: Vec<_> = body["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["user", "assistant", "tool", "assistant", "user"]);
    assert_eq!(
        [&body["messages"][1]["tool_calls"][0]["id"], &body["messages"][2]["tool_call_id"]],
        ["call00000"; 2]
    );
    assert!(body["max_tokens"] == 9 && body.get("stream_options").is_none());
}

#[tokio::test]
async fn files_and_web_search_are_sent() {
    let mut request = request("openai", "m");
    request.messages =
        vec![files(&["image/png", "application/pdf", "audio/mpeg", "text/plain; charset=utf-8"])];
    request.provider_tools = vec![hosted("web_search", json!({"search_context_size": "low"}))];
    let body = sent(&request).await;
    let content = json!([
        {"type": "text", "text": "Look\n\n<file name=\"file\">\nhi\n</file>"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}},
        {"type": "file", "file": {"filename": "file", "file_data": "data:application/pdf;base64,aGk="}},
        {"type": "input_audio", "input_audio": {"data": "aGk=", "format": "mp3"}},
    ]);
    assert_eq!(body["messages"][0]["content"], content);
    assert_eq!(body["web_search_options"], json!({"search_context_size": "low"}));
}
