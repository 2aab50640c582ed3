//! A provider's failures, each with its cause and its remedy.

use serde_json::json;

use super::fixture::{CALL_REFUND, Fixture, REFUND, assert_fields, first_time};
use super::model::{Prompt, delegate, error, stream};
use crate::support::{Response, assert_has};

fn failing(prompt: &Prompt) -> Response {
    let half_a_call =
        json!([{"index": 0, "id": "c1", "function": {"name": "refund", "arguments": "{\"amount\":5}"}}]);
    match prompt.user() {
        "key" => error(401, "invalid_api_key", "Incorrect API key provided"),
        "model" => error(404, "model_not_found", "The model `gpt-6-luna` does not exist"),
        "refusal" => prompt.reply(json!({"refusal": "I cannot help with that"}), "stop"),
        "length" => prompt.reply(json!({"content": "Once upon"}), "length"),
        "long call" => prompt.reply(json!({"tool_calls": half_a_call}), "length"),
        "cut" => stream(&[json!({"choices": [{"delta": {"content": "Once upon"}}]})]),
        "cut call" => stream(&[json!({"choices": [{"delta": {"tool_calls": half_a_call}}]})]),
        _ => Response::ok("<html>Welcome to the proxy</html>"),
    }
}

#[test]
fn a_failed_reply_fails_the_turn_and_runs_no_tool() {
    let fixture = Fixture::with_model(&[REFUND, ("agents/a.yaml", "tools: [refund]")], failing);
    for (message, kind, parts) in [
        ("key", "config", &["refused its key", "`api_key`"][..]),
        ("model", "config", &["`gpt-6-luna`"]),
        ("refusal", "model", &["refused", "I cannot help with that"]),
        ("length", "model", &["max_tokens"]),
        ("long call", "model", &["max_tokens"]),
        ("cut", "network", &["cut off"]),
        ("cut call", "network", &["cut off"]),
        ("html", "model", &["base_url"]),
    ] {
        let failed = fixture.chat(1, message);
        assert_eq!(failed["error"]["kind"], kind, "{failed}");
        assert_has(failed["error"]["message"].clone(), parts);
        fixture.assert_replays(&failed);
    }
    assert_eq!(fixture.orders(), json!([]));
    fixture.project.tenon(&["transcript", "t"]).expect(2);
}

#[test]
fn a_failed_node_takes_its_error_handle() {
    let fixture = Fixture::with_model(&[], failing);
    fixture.flow("id: a, type: agent, next: {default: end, error: sorry}\nid: sorry, type: stop, data: {reply: '{{error.kind}}'}");
    assert_fields(&fixture.run(0, "refusal"), json!({"reply": "model", "usage.total_tokens": 1100}));
}

#[test]
fn a_missing_key_an_unlisted_model_and_an_empty_message_send_nothing() {
    let fixture = Fixture::new(&[]);
    fixture.settings(
        "[providers.gateway]\nbase_url = '$MODEL/v1'\napi_key = '{{env.GATEWAY_KEY}}'\nmodels = ['small']",
    );
    for (fields, message, code, parts) in [
        ("provider: gateway", "Hello", 1, &["GATEWAY_KEY"][..]),
        ("api_key: var:OWN_KEY", "Hello", 1, &["OWN_KEY", "tenon var set"]),
        ("provider: gateway, model: smal", "Hello", 2, &["`smal`", "`models`"]),
        ("temperature: 3", "Hello", 2, &["from 0 to 2"]),
        ("", " ", 1, &["empty"]),
    ] {
        assert_has(fixture.agent(fields).project.tenon(&["run", "w", message]).expect(code).stderr, parts);
    }
    assert_has(
        fixture.agent("provider: gateway").project.tenon(&["check"]).expect(0).stderr,
        &["GATEWAY_KEY"],
    );
    assert_eq!(fixture.prompts().len(), 0);
}

#[test]
fn a_rate_limit_is_waited_out_unless_the_wait_is_too_long() {
    for (wait, code, requests) in [("0", 0, 3), ("3600", 1, 1)] {
        let is_first = first_time();
        let fixture = Fixture::with_model(&[REFUND], move |prompt| match is_first() {
            true => Response {
                headers: vec![("retry-after", wait.into())],
                ..error(429, "rate_limit", "Slow down")
            },
            false => prompt.obey(),
        });
        fixture.settings("[providers.patient]\nbase_url = '$MODEL/v1'");
        fixture.agent("provider: patient, model: any, tools: [refund]").run(code, CALL_REFUND);
        assert_eq!(fixture.prompts().len(), requests);
    }
}

#[test]
fn a_silent_model_times_out() {
    let fixture = Fixture::with_model(&[], |_| {
        loop {
            std::thread::park();
        }
    });
    fixture.settings("[providers.hasty]\nbase_url = '$MODEL/v1'\ntimeout_ms = 100");
    for fields in ["provider: hasty, model: any", "timeout_ms: 100"] {
        let failed = fixture.agent(fields).run(1, "Hello");
        assert_eq!(failed["error"]["kind"], "timeout");
        assert_has(failed["error"]["message"].clone(), &["timeout_ms"]);
        fixture.assert_replays(&failed);
    }
}

#[test]
fn what_only_the_operator_can_mend_is_not_told_to_the_model_alone() {
    let fixture = Fixture::new(&[("agents/expert.yaml", "api_key: var:EXPERT_KEY")]);
    let run = fixture.agent("tools: [agent:expert]").run(0, &delegate("expert", "Think"));
    assert_has(run["warnings"].to_string(), &["EXPERT_KEY"]);
}
