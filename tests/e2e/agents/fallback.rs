//! `fallback`: which failures lead to the next model, and what that model is given.

use serde_json::{Value, json};

use super::fixture::{CALL_REFUND, Fixture, REFUND, assert_fields, column, events_named, text};
use super::model::{Prompt, error, stream};
use crate::support::{Response, Server, assert_has};

/// A second provider, whose model obeys.
struct FallbackProvider(Server);

impl FallbackProvider {
    fn join(fixture: &Fixture, settings: &str) -> Self {
        let server = Server::start(|request| Some(Prompt::of(request).obey()));
        fixture.settings(&format!(
            "[providers.spare]\nbase_url = '{}/v1'\napi_key = 'spare-key'\nmax_retries = 0\n\
             prices = {{'org/big' = {{prompt_per_1k = 1, completion_per_1k = 10}}}}\n{settings}",
            server.url
        ));
        Self(server)
    }

    fn prompts(&self) -> Vec<Prompt> {
        self.0.requests().iter().map(Prompt::of).collect()
    }
}

fn down(_: &Prompt) -> Response {
    error(503, "unavailable", "Down for repairs")
}

#[test]
fn a_fallback_answers_with_its_own_key_and_price_for_the_rest_of_the_turn() {
    let fixture = Fixture::with_model(&[REFUND], down);
    let spare = FallbackProvider::join(&fixture, "");
    fixture.agent(
        "model: own, api_key: agents-key, provider_options: {seed: 7}, fallback: [openai/sibling, spare/org/big], \
         tools: [refund], require_tool_approval: true",
    );
    let run = fixture.resume(0, &fixture.run(3, CALL_REFUND), &["--approve"]);
    assert_fields(&run, json!({"reply": "done 1", "usage.estimated_cost": 4.0}));

    // Each model that failed was asked once, though the turn had two rounds and two processes.
    let sent = |server: &Server| -> Value {
        let summary = |request: &crate::support::Request| {
            let body = Prompt::of(request).0;
            json!([body["model"], request.header("authorization"), body["seed"]])
        };
        server.requests().iter().map(summary).collect()
    };
    assert_eq!(
        sent(&fixture.model),
        json!([["own", "Bearer agents-key", 7], ["sibling", "Bearer agents-key", 7]])
    );
    assert_eq!(sent(&spare.0), json!(vec![json!(["org/big", "Bearer spare-key", null]); 2]));

    let warnings = column(&run["warnings"], "message");
    assert_eq!(warnings.as_array().unwrap().len(), 2);
    assert_has(text(&warnings[1]), &["`openai/sibling` to `spare/org/big`", "Down for repairs"]);
    let calls = fixture.spans(&run, "effect", "model");
    assert_eq!(calls.len(), 2);
    assert_fields(&calls[1]["result"], json!({"provider": "spare", "model": "org/big", "fallback": 2}));
    fixture.assert_replays(&run);
}

#[test]
fn only_a_providers_own_failure_leads_to_a_fallback() {
    let fixture = Fixture::with_model(&[], |prompt| match prompt.user() {
        "busy" => error(429, "rate_limit", "Slow down"),
        "broke" => error(429, "insufficient_quota", "insufficient_quota"),
        "retired" => error(404, "model_not_found", "The model does not exist"),
        "poor" => error(400, "invalid_request_error", "Your credit balance is too low to access the API"),
        "withdrawn" => error(400, "model_decommissioned", "The model has been decommissioned"),
        "locked" => error(401, "invalid_api_key", "Wrong key"),
        "crashed" => error(501, "oops", "Oops"),
        "long" => error(400, "context_length_exceeded", "This model's maximum context length is 10 tokens"),
        "wrong" => error(400, "invalid_request_error", "Unrecognized request argument supplied: sede"),
        "refused" => prompt.reply(json!({"refusal": "I will not"}), "stop"),
        _ => prompt.reply(json!({"content": "Half"}), "length"),
    });
    let spare = FallbackProvider::join(&fixture, "");
    fixture.agent("fallback: spare/org/big");
    for message in ["long", "wrong", "refused", "cut"] {
        assert_eq!(fixture.run(1, message)["warnings"], json!([]), "{message}");
    }
    assert!(spare.prompts().is_empty());
    for message in ["busy", "broke", "poor", "retired", "withdrawn", "locked", "crashed"] {
        assert_eq!(fixture.run(0, message)["reply"], message);
    }
    // A strict run fails before it pays the fallback.
    assert_eq!(fixture.project.json(1, &["run", "w", "busy", "--strict"])["error"]["kind"], "strict");
    assert_eq!(spare.prompts().len(), 7);

    fixture.agent("fallback: [openai/other]");
    assert_has(text(&fixture.run(1, "busy")["error"]["message"]), &["no model answered", "`openai/other`"]);
}

#[test]
fn words_that_were_streamed_are_not_followed_by_another_models() {
    let fixture =
        Fixture::with_model(&[], |_| stream(&[json!({"choices": [{"delta": {"content": "Half a "}}]})]));
    let spare = FallbackProvider::join(&fixture, "");
    fixture.agent("stream: true, fallback: [spare/org/big]");
    let events = fixture.project.tenon(&["run", "w", "Hello", "--events"]).expect(1).json_lines();
    assert_eq!(column(&events_named(&events, "token"), "delta"), json!(["Half a "]));
    assert_has(text(&events.last().unwrap()["outcome"]["error"]["message"]), &["no fallback was asked"]);
    assert!(spare.prompts().is_empty());
}

#[test]
fn a_fallback_gets_a_prompt_that_fits_its_own_window() {
    let agent = ("agents/a.yaml", "fallback: [spare/org/big]");
    let fixture =
        Fixture::with_model(
            &[agent],
            |prompt| if prompt.user() == "Now" { down(prompt) } else { prompt.say("Yes") },
        );
    let spare = FallbackProvider::join(&fixture, "context_windows = {'*' = 2000}");
    for _ in 0..6 {
        fixture.chat(0, &"word ".repeat(400));
    }
    fixture.chat(0, "Now");
    assert_eq!(fixture.last_prompt().texts("user").len(), 7);
    assert!((2..5).contains(&spare.prompts()[0].texts("user").len()));
}

#[test]
fn a_fallback_obeys_the_allow_lists_when_checked_and_when_called() {
    let fixture = Fixture::with_model(&[], down);
    let spare = FallbackProvider::join(&fixture, "");
    fixture.flow(
        "id: h, type: human, data: {prompt: Go}, next: a
         id: a, type: llm, data: {prompt: Hello, fallback: [spare/org/big, scripted/x]}, next: end",
    );
    let paused = fixture.run(3, "");
    let settings = std::fs::read_to_string(fixture.project.path().join("tenon.toml")).unwrap();
    fixture.write("tenon.toml", &settings.replace("prices =", "models = ['small']\nprices ="));
    assert_has(fixture.project.tenon(&["check"]).expect(2).stderr, &["workflows/w.yaml", "org/big"]);
    assert_eq!(fixture.resume(0, &paused, &["Yes"])["reply"], "Hello");
    assert!(spare.prompts().is_empty());
}

#[test]
fn the_scripted_provider_can_fail() {
    let fixture =
        Fixture::new(&[("agents/a.yaml", "{provider: scripted, model: first, fallback: [scripted/second]}")]);
    fixture.settings("[[providers.scripted.replies]]\nwhen = {model = 'first'}\nerror = 'overloaded'");
    let run = fixture.chat(0, "Hello");
    assert_eq!(run["reply"], "Hello");
    assert_has(text(&run["warnings"][0]["message"]), &["overloaded", "`scripted/second`"]);
}

#[test]
fn a_bundle_falls_back_only_to_what_it_has_been_lent() {
    let fixture = Fixture::new(&[]);
    let script = "[[providers.scripted.replies]]\nerror = 'overloaded'\n[bundles.b]\npath = 'w.tenon'";
    fixture.agent("provider: scripted, fallback: [openai/own]");
    fixture.project.tenon(&["export", "workflow", "w", "-o", "w.tenon"]).expect(0);
    let refused = fixture.settings(script).project.json(1, &["run", "w.tenon", "Hello"]);
    assert_eq!((&refused["error"]["kind"], fixture.prompts().len()), (&json!("denied"), 0));
    fixture.settings(&format!("{script}\nmodel = true"));
    assert_eq!(fixture.project.json(0, &["run", "w.tenon", "Hello"])["reply"], "Hello");
}
