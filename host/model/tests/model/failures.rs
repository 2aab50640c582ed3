//! Errors, retries, time limits and masking, which all protocols share.

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_base::FaultKind::{Config, Model, Network, Timeout};

use crate::chat::chunk;
use crate::server::{Answer, Ending, Server};
use crate::support::*;
use crate::{anthropic, gemini, ollama, responses};

fn error(status: u16, error: Value) -> Answer {
    Answer::new(status, json!({"error": error}))
}

fn words(words: &[&str], finish_reason: Option<&str>) -> Answer {
    let events = words.iter().map(|word| chunk(json!({"content": word}), None));
    Answer::events(events.chain([chunk(json!({}), finish_reason)]).collect())
}

fn streams() -> impl Iterator<Item = (&'static str, Answer)> {
    let streams = [
        words(&["One ", "moment"], Some("stop")),
        responses::stream(),
        anthropic::stream(),
        gemini::stream(),
        ollama::stream(),
    ];
    PROTOCOLS.into_iter().zip(streams)
}

#[tokio::test]
async fn a_final_rejection_names_its_cause_and_remedy_and_is_sent_once() {
    let elsewhere = Server::start([plain("openai")]);
    let cases: [(&str, Answer, FaultKind, &[&str]); 12] = [
        (
            "openai",
            error(401, json!({"message": format!("Incorrect API key provided: {KEY}")})),
            Config,
            &["[redacted]", "{{env.KEY}}"],
        ),
        (
            "gemini",
            error(400, json!({"code": 400, "message": "API key not valid.", "status": "INVALID_ARGUMENT"})),
            Config,
            &["refused its key"],
        ),
        (
            "openai",
            error(404, json!({"message": "It does not exist", "code": "model_not_found"})),
            Config,
            &["no model `tiny`", "spelling"],
        ),
        (
            "anthropic",
            error(404, json!({"type": "not_found_error", "message": "model: tiny"})),
            Config,
            &["no model `tiny`"],
        ),
        (
            "mistral",
            Answer::new(400, json!({"object": "error", "message": "Invalid model: tiny"})),
            Config,
            &["no model `tiny`"],
        ),
        (
            "openai",
            Answer::new(404, "<h1>\x1b[2J\nNot Found</h1>"),
            Config,
            &["/chat/completions (404 <h1> [2J Not", "base_url"],
        ),
        (
            "openai",
            error(429, json!({"message": "Quota", "code": "insufficient_quota"})),
            Model,
            &["billing"],
        ),
        (
            "openai",
            error(400, json!({"message": "Too much", "code": "context_length_exceeded"})),
            Model,
            &["too long", "shorten"],
        ),
        ("openai", error(400, json!({"message": "y".repeat(100_000)})), Model, &["yyy…)"]),
        ("openai", Answer::new(429, "").header("retry-after", "3600"), Model, &["wait of 3600 s"]),
        (
            "gemini",
            error(429, json!({"message": "Slow", "details": [{"retryDelay": "90s"}]})),
            Model,
            &["wait of 90 s"],
        ),
        (
            "openai",
            Answer::new(307, "").header("location", &elsewhere.url),
            Config,
            &["redirected", "base_url"],
        ),
    ];
    for (provider, answer, kind, phrases) in cases {
        let (models, server) = serve(provider, "", [answer]);
        assert_fault(models.complete(&request(provider, "tiny"), None, None).await, kind, phrases);
        assert_eq!(server.seen().len(), 1, "{phrases:?}");
    }
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn a_reply_in_another_protocol_points_at_the_settings() {
    for (provider, other) in PROTOCOLS.into_iter().zip(PROTOCOLS.into_iter().cycle().skip(1)) {
        for answer in [
            plain(other),
            Answer::new(200, "<html>Welcome</html>"),
            Answer::json(json!({"choices": 1, "content": 2})),
        ] {
            assert_fault(read(provider, answer).await, Model, &["base_url"]);
        }
    }
}

#[tokio::test]
async fn transient_failures_are_retried_until_the_limit() {
    let busy = |status| Answer::new(status, "Busy").header("retry-after", "0");
    let (models, server) =
        serve("openai", "max_retries = 3", [busy(429), busy(500), busy(529), plain("openai")]);
    assert_eq!(models.complete(&request("openai", "m"), None, None).await.unwrap().text, "Hi");
    assert!(server.seen().iter().all(|seen| seen.body == server.last_body()));

    let (models, server) = serve("openai", "", [busy(503)]);
    assert_fault(
        models.complete(&request("openai", "m"), None, None).await,
        Model,
        &["503 Busy", "tried 3 times"],
    );
    assert_eq!(server.seen().len(), 3);
}

#[tokio::test]
async fn a_stream_is_retried_before_its_first_token_and_never_after() {
    let overloaded = Answer::events(
        json!([{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]),
    );
    for first in [words(&[], None).ending(Ending::HangUp), overloaded.clone()] {
        let (models, _server) = serve("openai", "", [first, words(&["Hi"], Some("stop"))]);
        let (response, tokens) = ask(&models, &request("openai", "m"), true).await;
        assert_eq!((response.unwrap().text, tokens), ("Hi".into(), vec!["Hi".into()]));
    }

    let late_error = Answer::new(200, words(&["Hi"], None).body + &overloaded.body);
    for (answer, kind, phrase) in
        [(words(&["Hi"], None).ending(Ending::HangUp), Network, "cut off"), (late_error, Model, "Overloaded")]
    {
        let (models, server) = serve("openai", "", [answer]);
        let (response, tokens) = ask(&models, &request("openai", "m"), true).await;
        assert_fault(response, kind, &[phrase]);
        assert_eq!((tokens, server.seen().len()), (vec!["Hi".into()], 1));
    }
}

#[tokio::test]
async fn a_stream_that_ends_anywhere_is_cut_off_or_else_complete() {
    let mut rng = fastrand::Rng::with_seed(9);
    for (provider, answer) in streams() {
        let mut cut_off = 0;
        for _ in 0..40 {
            let end = answer.body.floor_char_boundary(rng.usize(10..answer.body.len()));
            let ending = if rng.bool() { Ending::Clean } else { Ending::HangUp };
            match read(provider, Answer::new(200, &answer.body[..end]).ending(ending)).await {
                Ok(response) => assert_eq!(
                    response.tool_calls.len(),
                    read(provider, answer.clone()).await.unwrap().tool_calls.len()
                ),
                fault => {
                    assert_fault(fault, Network, &["cut off"]);
                    cut_off += 1;
                }
            }
        }
        assert!(cut_off > 30, "{provider}");
    }
}

#[tokio::test]
async fn no_value_of_the_wrong_type_makes_a_reply_panic() {
    fn spoil(value: &mut Value, rng: &mut fastrand::Rng) {
        match value {
            _ if rng.u8(..12) == 0 => {
                *value = json!([null, -1, u64::MAX, "x", [1], {"a": 1}])[rng.usize(..6)].take()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| spoil(item, rng)),
            Value::Object(members) => members.values_mut().for_each(|member| spoil(member, rng)),
            _ => {}
        }
    }
    let mut rng = fastrand::Rng::with_seed(2);
    for (provider, answer) in streams() {
        for _ in 0..40 {
            let lines = answer
                .body
                .lines()
                .filter_map(|line| serde_json::from_str::<Value>(line.trim_start_matches("data:")).ok());
            let mut events: Vec<_> = lines.collect();
            events.iter_mut().for_each(|event| spoil(event, &mut rng));
            match read(provider, Answer::events(events.into())).await {
                Ok(response) => assert!(response.tool_calls.iter().all(|call| !call.id.is_empty())),
                Err(fault) => assert!(matches!(fault.kind, Model | Network), "{fault}"),
            }
        }
    }
}

#[tokio::test]
async fn a_provider_that_stalls_runs_out_of_time_once() {
    let (models, server) = serve("openai", "timeout_ms = 50", [words(&[], None).ending(Ending::Stall)]);
    assert_fault(ask(&models, &request("openai", "m"), true).await.0, Timeout, &["50 ms", "timeout_ms"]);
    assert!(server.seen().len() <= 1);
}

#[tokio::test]
async fn a_key_that_a_reply_repeats_is_masked_even_in_pieces() {
    let (models, _server) = serve("openai", "", [words(&[KEY, " ", &KEY[..9], &KEY[9..]], Some("stop"))]);
    let (response, tokens) = ask(&models, &request("openai", "m"), true).await;
    assert_eq!((&*response.unwrap().text, &*tokens[0]), ("[redacted] [redacted]", "[redacted]"));
}

#[tokio::test]
async fn live_tokens_show_no_more_of_a_key_than_three_bytes_however_it_is_split() {
    let (mut random, text) = (fastrand::Rng::with_seed(15), format!("Ask {KEY}{KEY} or sk-test-4 sk-t"));
    for _ in 0..40 {
        let (mut pieces, mut rest) = (Vec::new(), text.as_str());
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(random.usize(1..9).min(rest.len()));
            pieces.push(piece);
            rest = after;
        }
        let (models, _server) = serve("openai", "", [words(&pieces, Some("stop"))]);
        let shown = ask(&models, &request("openai", "m"), true).await.1.concat();
        let parts: Vec<_> = shown.split("[redacted]").collect();
        let [before, between, " or sk-test-4 sk-t"] = parts[..] else { panic!("{shown}") };
        assert!("Ask sk-".starts_with(before) && "sk-".starts_with(between), "{shown}");
    }
}
