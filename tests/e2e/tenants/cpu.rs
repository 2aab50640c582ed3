//! Built-in steps that compute for long, beside other work.

use serde_json::json;

use super::fixture::message;
use crate::agents::fixture::{Fixture, flow};
use crate::serve::fixture::{ASK, Sent};
use crate::support::assert_has;

/// A `condition` whose rules each look through all of `list`, and find nothing.
fn searching(rules: usize) -> String {
    let rule = json!({"state_key": "list", "operator": "contains", "value": "absent"});
    format!("type: condition, data: {}", json!({"logic": "any", "rules": vec![rule; rules]}))
}

#[test]
fn others_are_served_in_the_midst_of_long_built_in_steps() {
    let nodes = format!(
        "id: a, type: each, data: {{items: list, concurrency: 256}}, next: {{item: search, default: end}}
         id: search, {}",
        searching(250)
    );
    let fixture = Fixture::new(&[("workflows/w.yaml", &flow(&nodes)), ASK]);
    let served = fixture.serve("[tenants.a]\nshared = ['*']\n[tenants.b]\nshared = ['*']");
    let (a, b) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"));
    assert_eq!(b.run("ask", "")["status"], "paused");
    let start = json!({"workflow": "w", "id": "r", "background": true, "state": {"list": vec!["x"; 20_000]}});
    a.post(202, "/api/runs", start);
    let mut events = a.follow("r", "");
    events.through("branch_started");

    let rounds = 10;
    for _ in 0..rounds {
        served.get("/api/health");
        assert_eq!(
            (b.run("ask", "")["status"].take(), a.run("ask", "")["status"].take()),
            (json!("paused"), json!("paused"))
        );
    }
    assert_eq!(a.post(200, "/api/runs/r/cancel", json!({}))["status"], "cancelled");
    // Had each request waited for a step, more steps would have ended than there were requests.
    let is_search = |sent: &Sent| sent.event == "step_completed" && sent.data["node_id"] == "search";
    let (steps, processors) =
        (events.filter(is_search).count(), std::thread::available_parallelism().unwrap().get());
    assert!(steps < rounds * processors, "{steps} steps ended during {rounds} rounds of requests");
}

#[test]
fn runs_that_take_turns_end_as_they_would_without() {
    let nodes = "id: a, type: each, data: {items: list, concurrency: 16, output_key: all}, next: {item: loop, default: end}
         id: loop, type: loop, data: {state_key: never, max_steps: 20, on_limit: exit}, next: {continue: add, exit: call}
         id: add, type: set_state, data: {key: lines, append_from_key: item}, next: loop
         id: call, type: tool, data: {tool_ref: count, parameters: {text: '{{lines}}'}}";
    let fixture = Fixture::new(&[("tools/count.yaml", "body: return input.text.length")]);
    let served = fixture.flow(nodes).serve("[tenants.a]\nshared = ['*']");
    let state = json!({"list": (0..60).collect::<Vec<_>>()});
    let in_turns =
        fixture.tenant(&served, "a").post(200, "/api/runs", json!({"workflow": "w", "state": state}));
    assert_eq!(in_turns["state"]["all"][59]["tool_result"]["result"], 59);
    assert_eq!(in_turns["state"], fixture.run_with(0, "", state)["state"]);
}

#[test]
fn the_rules_of_one_step_go_through_a_bounded_amount_of_state() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants.a]");
    let a = fixture.tenant(&served, "a");
    let run = |rules: usize| {
        a.put(
            200,
            "workflows/w",
            flow(&format!("id: a, {}, next: {{'true': end, 'false': end}}", searching(rules))),
        );
        a.post(200, "/api/runs", json!({"workflow": "w", "state": {"list": ["x".repeat(1 << 20)]}}))
    };
    assert_has(message(&run(5000)), &["rules", "1 GB"]);
    assert_eq!(run(100)["status"], "completed");
}
