//! `error` handles, `retry`, `timeout_ms` and the limit on steps.

use serde_json::json;

use super::{assert_fields, body, flow, project, run};
use crate::support::assert_has;

const BOOM: &str = "body: throw new Error('boom')";

#[test]
fn a_wired_error_handle_takes_the_failure() {
    let child = flow("id: inner, type: boom, next: end");
    let files = [("tools/boom.yaml", BOOM), ("nodes/boom.yaml", BOOM), ("workflows/child.yaml", &child)];
    for (nodes, expected) in [
        ("id: a, type: boom, next: {default: end, error: e}", json!({"reply": "guest_error at a"})),
        (
            "id: a, type: tool, data: {tool_ref: boom}, next: {error: e}",
            json!({"state.tool_result": {"error": "tools/boom.yaml:1: boom"}}),
        ),
        (
            "id: a, type: boom, error_key: why.last, next: {error: end}",
            json!({"state.why.last.kind": "guest_error", "state.error": null}),
        ),
        (
            "id: a, type: set_state, data: {key: input.x}, next: {error: e}",
            json!({"reply": "invalid_input at a"}),
        ),
        ("id: a, type: loop, next: {continue: a, error: e}", json!({"reply": "loop_limit at a"})),
        (
            "id: a, type: run_workflow, data: {workflow_ref: child}, next: {error: e}",
            json!({"reply": "guest_error at inner"}),
        ),
        (
            "id: a, type: fork, next: {x: b, default: j, error: e}\nid: b, type: boom, next: j\nid: j, type: join, next: end",
            json!({"reply": "guest_error at b"}),
        ),
    ] {
        let nodes =
            nodes.to_owned() + "\nid: e, type: stop, data: {reply: '{{error.kind}} at {{error.node_id}}'}";
        assert_fields(&run(&project(&nodes, &files), 0, json!({})), expected);
    }
}

#[test]
fn an_uncaught_failure_ends_the_run_with_the_state_so_far() {
    let project = project(
        "id: a, type: set_state, data: {value: 1}, next: b\nid: b, type: boom, next: end",
        &[("nodes/boom.yaml", BOOM)],
    );
    let error = json!({"kind": "guest_error", "message": "nodes/boom.yaml:1: boom", "node_id": "b"});
    assert_fields(
        &run(&project, 1, json!({})),
        json!({"status": "failed", "error": error, "state.value": 1}),
    );
}

#[test]
fn retry_counts_attempts_and_skips_what_cannot_change() {
    let flaky = body(
        "console.log(context.idempotency_key);\nstate.set(`try${context.attempt}`, 1);\nif (data.denied) state.set('__x', 1);\nif (context.attempt < 3) throw new Error('not yet');",
    );
    for (settings, code, attempts) in [
        ("retry: 0", 1, 1),
        ("retry: 1", 1, 2),
        ("retry: {max_attempts: 5, backoff_ms: 1}", 0, 3),
        ("data: {retry: {max_attempts: 2, backoff_ms: 1}}", 1, 2),
        ("retry: 5, data: {denied: true}", 1, 1),
    ] {
        let project =
            project(&format!("id: a, type: flaky, {settings}, next: end"), &[("nodes/flaky.yaml", &flaky)]);
        let events = project.tenon(&["run", "w", "--events"]).expect(code).json_lines();
        let keys: Vec<_> =
            events.iter().filter(|event| event["event"] == "log").map(|log| &log["message"]).collect();
        assert_eq!(keys, vec![keys[0]; attempts], "{settings}");
        assert_fields(
            events.last().unwrap(),
            json!({"outcome.state.try1": null, "outcome.state.try3": (code == 0).then_some(1)}),
        );
    }
}

#[test]
fn a_timeout_limits_one_attempt_of_any_node() {
    let files = [("nodes/spin.yaml", "body: for (;;);")];
    for nodes in [
        "id: a, type: spin, timeout_ms: 30, retry: {max_attempts: 2, backoff_ms: 1}, next: end",
        "id: a, type: fork, timeout_ms: 30, retry: {max_attempts: 2, backoff_ms: 1}, next: {x: b, default: j}\nid: b, type: spin, next: j\nid: j, type: join, next: end",
    ] {
        let events = project(nodes, &files).tenon(&["run", "w", "--events"]).expect(1).json_lines();
        assert_eq!(events.iter().filter(|event| event["event"] == "step_failed").count(), 2);
        let error = &events.last().unwrap()["outcome"]["error"];
        assert_fields(error, json!({"kind": "timeout", "node_id": "a"}));
        assert_has(error["message"].clone(), &["`timeout_ms` of 30"]);
    }
}

#[test]
fn a_nodes_timeout_cannot_raise_the_operators() {
    let files = [("nodes/spin.yaml", "body: for (;;);"), ("tenon.toml", "[limits]\ntimeout_ms = 40")];
    let project = project("id: a, type: spin, timeout_ms: 20000, next: end", &files);
    assert_has(run(&project, 1, json!({}))["error"]["message"].clone(), &["40 ms", "[limits.spin]"]);
}

#[test]
fn the_step_limit_counts_branches_and_children_and_cannot_be_caught() {
    let project = project(
        "id: a, type: each, data: {items: list}, next: {item: b, default: end, error: end}
         id: b, type: run_workflow, data: {workflow_ref: child}, next: {error: end}",
        &[("workflows/child.yaml", &flow("id: a, type: stop"))],
    );
    // One `each`, two steps an element, and the `stop`.
    project.write("tenon.toml", "[limits]\nmax_steps = 8");
    run(&project, 0, json!({"list": [1, 2, 3]}));
    for list in [vec![0; 4], vec![0; 40]] {
        assert_eq!(run(&project, 1, json!({"list": list}))["error"]["kind"], "step_limit");
    }
}

#[test]
fn every_run_is_bounded_by_default() {
    let project =
        project("id: a, type: loop, data: {max_steps: 1000000}, next: {continue: a, exit: end}", &[]);
    assert_has(run(&project, 1, json!({}))["error"]["message"].clone(), &["10000 steps", "max_steps"]);
}
