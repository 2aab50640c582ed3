//! Reasoning and citations: kept apart from the answer, streamed, and sent back only where they are taken.

use std::sync::Mutex;

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_model::{Delta, Finish, Message, Request, Response};

use crate::server::Answer;
use crate::support::*;

/// The response, and the reasoning and the text that were streamed.
async fn stream(provider: &str, answers: impl Into<Vec<Answer>>) -> (Response, [String; 2]) {
    let (models, _server) = serve(provider, "", answers);
    let streamed = Mutex::new(<[String; 2]>::default());
    let on_token = |token: Delta| match token {
        Delta::Reasoning(piece) => streamed.lock().unwrap()[0].push_str(piece),
        Delta::Text(piece) => streamed.lock().unwrap()[1].push_str(piece),
    };
    let response = models.complete(&request(provider, "m"), None, Some(&on_token)).await.unwrap();
    (response, streamed.into_inner().unwrap())
}

fn said(text: &str, phase: &str) -> Value {
    json!({"type": "message", "role": "assistant", "phase": phase, "content": [{"type": "output_text", "text": text}]})
}

fn completed(output: Value) -> Value {
    json!({"status": "completed", "output": output})
}

fn candidate(candidate: Value) -> Answer {
    Answer::json(
        json!({"candidates": [candidate], "usageMetadata": {"promptTokenCount": 5, "candidatesTokenCount": 10}}),
    )
}

#[tokio::test]
async fn every_protocol_gives_its_reasoning_and_its_sources_apart_from_the_answer() {
    let source = json!({"url": "https://example.com/sun", "title": "Sun"});
    let unsafe_link = json!({"url": "javascript:alert(1)"});
    let chat = |message: Value| json!({"choices": [{"message": message, "finish_reason": "stop"}]});
    let annotations =
        json!([{"url_citation": source}, {"url_citation": source}, {"url_citation": unsafe_link}]);
    for (provider, reply, sources) in [
        ("openai", chat(json!({"content": "Sunny", "reasoning": "Hm", "annotations": annotations})), 1),
        ("deepseek", chat(json!({"content": "Sunny", "reasoning_content": "Hm"})), 0),
        (
            "mistral",
            chat(json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]},
                                    {"type": "text", "text": "Sunny"}]})),
            0,
        ),
        (
            "openai-responses",
            completed(json!([{"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
                {"type": "message", "content": [{"type": "output_text", "text": "Sunny", "annotations": [source]}]}])),
            1,
        ),
        (
            "anthropic",
            json!({"type": "message", "stop_reason": "end_turn", "content": [
                {"type": "thinking", "thinking": "Hm", "signature": "s"},
                {"type": "text", "text": "Sunny", "citations": [source]}]}),
            1,
        ),
        (
            "gemini",
            json!({"candidates": [{"finishReason": "STOP",
                "content": {"parts": [{"text": "Hm", "thought": true}, {"text": "Sunny"}]},
                "groundingMetadata": {"groundingChunks": [{"web": {"uri": source["url"], "title": "Sun"}}]}}]}),
            1,
        ),
        ("ollama", json!({"message": {"content": "Sunny", "thinking": "Hm"}, "done": true}), 0),
    ] {
        let (response, streamed) = stream(provider, [Answer::lines(json!([reply]))]).await;
        assert_eq!([&response.reasoning, &response.text], ["Hm", "Sunny"], "{provider}");
        assert_eq!(streamed, ["Hm", "Sunny"], "{provider}");
        assert_eq!(json!(response.citations), json!(vec![&source; sources]), "{provider}");
    }
}

#[tokio::test]
async fn a_key_that_comes_in_pieces_of_reasoning_is_masked() {
    let delta = |piece: &str| json!({"choices": [{"delta": {"reasoning": piece}}]});
    let end = json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]});
    let (response, [streamed, _]) =
        stream("openai", [Answer::events(json!([delta(&KEY[..9]), delta(&KEY[9..]), end]))]).await;
    assert!(
        !streamed.is_empty() && streamed == response.reasoning && !streamed.contains(&KEY[..9]),
        "{streamed}"
    );
}

#[tokio::test]
async fn commentary_is_not_the_answer() {
    let (remark, answer) = (said("I will look.", "commentary"), said("Sunny", "final_answer"));
    let events = |announces_phase: bool| {
        let of = |item: &Value| {
            [
                json!({"type": "response.output_item.added", "item": if announces_phase { item } else { &Value::Null }}),
                json!({"type": "response.output_text.delta", "delta": item["content"][0]["text"]}),
                json!({"type": "response.output_item.done", "item": item}),
            ]
        };
        let end = json!({"type": "response.completed", "response": completed(json!([]))});
        Answer::events(of(&remark).into_iter().chain(of(&answer)).chain([end]).collect())
    };
    let whole = |output| Answer::json(completed(output));
    for answers in [
        vec![events(true)],
        vec![whole(json!([remark, answer]))],
        vec![whole(json!([remark])), whole(json!([answer]))],
    ] {
        let (response, streamed) = stream("openai-responses", answers).await;
        assert_eq!([&response.reasoning, &response.text], ["I will look.", "Sunny"]);
        assert_eq!(streamed, ["I will look.", "Sunny"]);
        assert_eq!(response.opaque.unwrap()["items"], json!([remark, answer]));
    }
    assert_eq!(stream("openai-responses", [events(false)]).await.0.text, "Sunny");
}

fn thought(signature: &str) -> Answer {
    Answer::json(json!({"type": "message", "stop_reason": "end_turn", "content": [
        {"type": "thinking", "thinking": "Hm", "signature": signature}, {"type": "text", "text": "Hi"}]}))
}

fn signatures(body: &Value) -> Vec<&str> {
    let blocks = body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|message| message["content"].as_array().unwrap());
    blocks.filter_map(|block| block["signature"].as_str()).collect()
}

#[tokio::test]
async fn claudes_thinking_goes_back_only_after_the_prompt_that_it_is_bound_to() {
    let (models, _server) = serve("anthropic", "", ["a", "b", "c"].map(thought));
    let mut thread = with_weather(request("anthropic", "claude-opus-5-5"));
    for _ in 0..2 {
        take_turn(&models, &mut thread, false).await;
        thread.messages.push(Message::user("And tomorrow?"));
    }
    let body = sent(&thread).await;
    assert_eq!(signatures(&body), ["a", "b"]);
    assert!(!body.to_string().contains('$'), "{body}");

    type Change = fn(&mut Request);
    let changes: [(Change, &[&str]); 4] = [
        (|request| request.system = Some("It is later now.".into()), &[]),
        (|request| request.tools[0].description.push('!'), &[]),
        (|request| drop(request.messages.drain(..2)), &[]),
        (|request| request.messages[2] = Message::user("Shortened"), &["a"]),
    ];
    for (change, kept) in changes {
        let mut changed = thread.clone();
        change(&mut changed);
        assert_eq!(signatures(&sent(&changed).await), kept);
    }

    thread.system = Some("It is later now.".into());
    take_turn(&models, &mut thread, false).await;
    assert_eq!(signatures(&sent(&thread).await), ["c"]);
}

#[tokio::test]
async fn reasoning_that_is_refused_all_the_same_is_left_out_of_that_request_alone() {
    let message = "messages.1.content.0: Invalid `signature` in `thinking` block.";
    let refusal = Answer::new(400, json!({"error": {"message": message}}));
    let (models, server) = serve("anthropic", "", [thought("a"), refusal, plain("anthropic")]);
    let mut thread = request("anthropic", "claude-opus-5-5");
    take_turn(&models, &mut thread, false).await;
    let response = models.complete(&thread, None, None).await.unwrap();
    assert!(response.warnings[0].contains("earlier reasoning") && signatures(&server.last_body()).is_empty());
    models.complete(&thread, None, None).await.unwrap();
    assert_eq!(signatures(&server.last_body()), ["a"]);
}

#[tokio::test]
async fn gemini_is_asked_to_continue_until_it_ends_or_reaches_max_tokens() {
    let part = |text: &str| json!({"parts": [{"text": text}]});
    let first = candidate(
        json!({"content": part("Sun"), "finishReason": "CONTINUATION", "continuationToken": "dG9r"}),
    );
    let last = candidate(json!({"content": part("ny"), "finishReason": "STOP"}));
    let (models, server) = serve("gemini", "", [first.clone(), last]);
    let mut request = request("gemini", "m");
    let response = models.complete(&request, None, None).await.unwrap();
    assert_eq!(
        (&*response.text, response.finish, response.usage.total_tokens()),
        ("Sunny", Finish::Stop, 30)
    );
    let mut expected = server.seen()[0].body.clone();
    expected["continuationToken"] = "dG9r".into();
    assert_eq!(server.last_body(), expected);

    request.parameters.max_tokens = Some(20);
    let response = serve("gemini", "", [first]).0.complete(&request, None, None).await.unwrap();
    assert_eq!((&*response.text, response.finish), ("SunSun", Finish::Length));
}

#[tokio::test]
async fn a_reply_that_gemini_spoils_is_asked_for_again() {
    for (reason, said) in [
        ("UNEXPECTED_TOOL_CALL", "UNEXPECTED_TOOL_CALL"),
        ("MALFORMED_RESPONSE", "MALFORMED_RESPONSE"),
        ("MALFORMED_FUNCTION_CALL", "MALFORMED_FUNCTION_CALL"),
        ("STOP", "without a word"),
    ] {
        let spoiled = candidate(json!({"content": {"parts": [{"text": ""}]}, "finishReason": reason}));
        assert_eq!(stream("gemini", [spoiled.clone(), plain("gemini")]).await.1[1], "Hi");
        assert_fault(read("gemini", spoiled).await, FaultKind::Model, &[said, "try again"]);
    }
}

#[tokio::test]
async fn replies_that_cannot_be_used_are_still_counted() {
    let empty = candidate(json!({"finishReason": "STOP"}));
    let good = candidate(json!({"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}));
    assert_eq!(stream("gemini", [empty.clone(), good]).await.0.usage.total_tokens(), 30);
    let (models, _server) = serve("gemini", "max_retries = 1", [empty]);
    let error = models.complete(&request("gemini", "m"), None, None).await.unwrap_err();
    assert_eq!(error.usage.unwrap().total_tokens(), 30);

    let mut remark = completed(json!([said("I will look.", "commentary")]));
    remark["usage"] = json!({"input_tokens": 5, "output_tokens": 90});
    let (models, _server) = serve("openai-responses", "", [Answer::json(remark)]);
    let mut request = request("openai-responses", "m");
    request.parameters.max_tokens = Some(100);
    let response = models.complete(&request, None, None).await.unwrap();
    assert_eq!((response.finish, response.usage.completion_tokens), (Finish::Length, 180));
}
