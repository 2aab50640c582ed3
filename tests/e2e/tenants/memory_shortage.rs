//! What becomes of a run for which the host has no room.

use serde_json::{Value, json};

use super::fixture::message;
use crate::agents::fixture::{Fixture, assert_fields, text};
use crate::support::{Response, assert_has};

const SMALL: &str = "[capacity]\nhost_memory_mb = 16";

/// Copies `list` this often, and then asks.
fn rewriting(passes: usize) -> String {
    format!(
        "id: a, type: loop, data: {{state_key: never, max_steps: {passes}, on_limit: exit}}, next: {{continue: b, exit: ask}}
         id: b, type: set_state, data: {{key: copy, from_key: list}}, next: a
         id: ask, type: human, data: {{prompt: 'Go on?'}}, next: end"
    )
}

/// 20 KB of text, and 720 KB once parsed.
fn numbers() -> Value {
    json!({"list": vec![0; 10_000]})
}

#[test]
fn error_handles_cannot_catch_the_limit_of_the_journal() {
    let fixture = Fixture::new(&[]);
    let key = "k".repeat(100_000);
    fixture.flow(&format!(
        "id: a, type: loop, data: {{state_key: never, max_steps: 1000, error_key: {key}}}, next: {{continue: b, exit: end, error: b}}
         id: b, type: each, data: {{items: absent, error_key: {key}}}, next: {{item: c, default: end, error: a}}
         id: c, type: set_state, data: {{key: x, value: 1}}"
    ));
    let served = fixture.serve(&format!("{SMALL}\n[limits]\nmax_steps = 300"));
    let failed = served.post(200, "/api/runs", json!({"workflow": "w", "id": "r"}));
    assert_eq!(failed["error"]["kind"], "host_memory", "{}", failed["error"]);
    assert_eq!(served.get("/api/runs/r/trace")["status"], "failed");
}

#[test]
fn what_a_run_was_allowed_to_record_can_be_read() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve(SMALL);
    for (passes, status) in [(4, "paused"), (30, "failed")] {
        fixture.flow(&rewriting(passes));
        let run = served.post(200, "/api/runs", json!({"workflow": "w", "state": numbers()}));
        let path = format!("/api/runs/{}", text(&run["run_id"]));
        assert_eq!(served.get(&path)["status"], status);
        assert_eq!(served.get(&format!("{path}/trace"))["status"], status);
        if status == "failed" {
            // What was stored before counts too.
            let again = served.post(200, &format!("{path}/resume"), json!({}));
            assert_has(message(&again), &["read back"]);
            assert_eq!(served.get(&format!("{path}/trace"))["status"], status);
        }
        let cancelled = served.post(200, &format!("{path}/cancel"), json!({}));
        assert_fields(&cancelled, json!({"status": "cancelled", "state.copy.0": 0}));
    }
}

#[test]
fn a_run_that_is_too_large_to_read_can_be_cancelled() {
    let fixture = Fixture::new(&[]);
    let paused = fixture.flow(&rewriting(30)).run_with(3, "", numbers());
    let (served, path) = (fixture.serve(SMALL), format!("/api/runs/{}", text(&paused["run_id"])));
    served.send(&format!("GET {path}"), &[], "").json(413);
    let cancelled = served.post(200, &format!("{path}/cancel"), json!({}));
    assert_has(cancelled["warnings"][0]["message"].clone(), &["not shown", "host_memory_mb"]);
    assert_eq!(
        fixture.project.tenon(&["runs", "show", text(&paused["run_id"]), "--json"]).json()["status"],
        "cancelled"
    );
}

#[test]
fn a_model_is_not_told_of_a_shortage_and_no_write_is_sent_twice() {
    let body = "body: |
  await fetch('$SHOP/pay', {method: 'POST'});
  await (await fetch('$SHOP/large')).text();
  return await (await fetch('$SHOP/receipt')).text()";
    let fixture =
        Fixture::with_servers(&[("tools/pay.yaml", body)], crate::agents::model::Prompt::obey, |request| {
            Some(Response::ok(if request.path == "/large" {
                "x".repeat(15 << 20)
            } else {
                "paid".to_owned()
            }))
        });
    let served = fixture.agent("tools: [pay]").serve(&format!("{SMALL}\n[grants.pay]\nhttp = ['$SHOP']"));
    let failed = served.post(200, "/api/runs", json!({"workflow": "w", "message": "call pay {}"}));
    assert_eq!(failed["error"]["kind"], "host_memory", "{}", failed["error"]);
    assert_eq!(fixture.resume(0, &failed, &[])["reply"], "paid");
    assert_eq!(fixture.shop.requests().iter().filter(|request| request.path == "/pay").count(), 1);
}

#[test]
fn a_replay_that_lacks_memory_is_refused_and_reports_no_difference() {
    let fixture = Fixture::new(&[("tools/count.yaml", "body: return input.text.length")]);
    let data = json!({"tool_ref": "count", "parameters": {"text": "{{text}}.".repeat(40)}});
    fixture.flow(&format!("id: a, type: tool, data: {data}, next: end"));
    let run = fixture.run_with(0, "", json!({"text": "x".repeat(100_000)}));
    let replay = format!("POST /api/runs/{}/replay", text(&run["run_id"]));
    let served = fixture.serve("[capacity]\nhost_memory_mb = 4");
    assert_has(served.send(&replay, &[], "{}").refusal(413), &["host_memory_mb"]);
    fixture.assert_replays(&run);
}

#[test]
fn a_large_input_of_a_direct_call_is_checked_in_a_turn() {
    let tool = "input_schema: {properties: {list: {items: {type: number}}}}\nbody: return input.list.length";
    let fixture = Fixture::new(&[("tools/count.yaml", tool)]);
    let served = fixture.serve("");
    assert_eq!(served.call("count", numbers())["result"], 10_000);
    let mut wrong = numbers();
    wrong["list"][9_999] = "x".into();
    assert_has(message(&served.call("count", wrong)), &["list.9999"]);
}
