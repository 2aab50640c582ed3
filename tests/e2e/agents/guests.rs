//! `host.model`.

use serde_json::{Value, json};

use super::fixture::{Fixture, assert_fields, text};
use crate::support::assert_has;

const GRANT: &str = "[grants.ask]\nmodel = true\n";
/// Makes its `requests` one after another or `together`. A null one pauses instead.
const ASK: &str = "body: |
  const ask = (request) => (request === null ? host.ask('More?') : host.model(request));
  if (input.together) return Promise.all(input.requests.map(ask));
  const answers = [];
  for (const request of input.requests) answers.push(await ask(request));
  return answers;";

fn asking(settings: &str) -> Fixture {
    let fixture = Fixture::new(&[("tools/ask.yaml", ASK)]);
    fixture.settings(settings).flow(
        "id: t, type: tool, data: {tool_ref: ask, parameters: {requests: $requests, together: $together}}, next: end",
    );
    fixture
}

#[track_caller]
fn ask(fixture: &Fixture, code: i32, requests: Value) -> Value {
    fixture.run_with(code, "", json!({"requests": requests}))
}

#[test]
fn a_guest_needs_the_grant() {
    let fixture = asking("");
    let failed = ask(&fixture, 1, json!(["Hello"]));
    assert_eq!((text(&failed["error"]["kind"]), fixture.prompts().len()), ("denied", 0));
    assert_has(failed["error"]["message"].clone(), &["[grants.ask]", "model = true"]);
    fixture.settings(GRANT);
    assert_eq!(fixture.resume(0, &failed, &[])["state"]["tool_result"]["result"], json!(["Hello"]));
}

#[test]
fn a_guest_gets_text_or_a_checked_value_and_its_tokens_count() {
    let fixture = asking(GRANT);
    let messages = json!([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]);
    let full = json!({"messages": messages, "prompt": "{{input}}", "system": "{{requests}}", "model": "small", "max_tokens": 7});
    let run = ask(&fixture, 0, json!([full, {"prompt": "[1, 2]", "schema": {"type": "array"}}]));
    assert_fields(
        &run,
        json!({"state.tool_result.result": ["{{input}}", [1, 2]], "usage.total_tokens": 2200}),
    );
    let sent = json!({"model": "small", "max_tokens": 7, "messages.0.content": "{{requests}}", "messages.2.content": "Yes?"});
    assert_fields(&fixture.prompts()[0].0, sent);
    fixture.settings("").assert_replays(&run);
}

#[test]
fn a_wrong_request_is_refused_with_its_cause() {
    let fixture = asking(GRANT);
    for (request, kind, part) in [
        (json!({}), "invalid_input", "`prompt`"),
        (json!({"prompt": "x", "api_key": "env:HOME"}), "invalid_input", "api_key"),
        (json!({"prompt": "x", "temperature": 9}), "invalid_input", "temperature"),
        (json!({"prompt": "x", "schema": {"type": "thing"}}), "invalid_input", "thing"),
        (json!({"prompt": "x", "provider": "opnai"}), "config", "`opnai`"),
        (json!({"prompt": "x", "schema": {"type": "number"}}), "model", "not JSON"),
    ] {
        let failed = ask(&fixture, 1, json!([request]));
        assert_eq!(failed["error"]["kind"], kind, "{failed}");
        assert_has(failed["error"]["message"].clone(), &[part]);
    }
}

#[test]
fn the_allowance_ends_a_guest_s_calls() {
    let fixture = asking(&format!("{GRANT}[limits.ask]\nmodel_tokens = 2000"));
    let failed = ask(&fixture, 1, json!(["a", "b", "c"]));
    assert_eq!((text(&failed["error"]["kind"]), fixture.prompts().len()), ("denied", 2));
    assert_has(failed["error"]["message"].clone(), &["model_tokens", "[limits.ask]"]);
    assert!(fixture.last_prompt().0["max_completion_tokens"].as_u64().unwrap() < 900);
}

#[test]
fn a_pause_does_not_renew_the_allowance() {
    let fixture = asking(&format!("{GRANT}[limits.ask]\nmodel_tokens = 2000"));
    let paused = ask(&fixture, 3, json!(["a", "b", null, "c"]));
    assert_eq!(fixture.resume(1, &paused, &["yes"])["error"]["kind"], "denied");
}

#[test]
fn calls_made_together_are_not_refused_while_the_allowance_covers_them() {
    let run = asking(GRANT).run_with(0, "", json!({"requests": vec!["a"; 30], "together": true}));
    assert_eq!(run["usage"]["total_tokens"], 33_000);
}
