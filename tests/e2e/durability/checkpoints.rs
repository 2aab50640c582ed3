//! `checkpoint` on a node.

use serde_json::{Value, json};

use super::fixture::{Fixture, RUN};

/// Calls a child with each message, pausing after the first. Its one node has this `checkpoint`.
fn calling_a_child(messages: [&str; 3], checkpoint: &str) -> Fixture {
    let fixture = Fixture::new();
    let [first, second, third] =
        messages.map(|message| format!("{{workflow_ref: inner, message: {message}}}"));
    fixture.node("act", "state.set('reply', await post('/work'));");
    fixture.flow("inner", &format!("- {{id: a, type: act, checkpoint: {checkpoint}, next: done}}"));
    let nodes = format!(
        "- {{id: a, type: run_workflow, data: {first}, next: ask}}
         - {{id: ask, type: human, data: {{prompt: Again?}}, next: b}}
         - {{id: b, type: run_workflow, data: {second}, next: wait}}
         - {{id: wait, type: delay, data: {{seconds: 0.01}}, next: c}}
         - {{id: c, type: run_workflow, data: {third}, next: done}}"
    );
    fixture.flow("w", &nodes);
    fixture
}

#[test]
fn the_same_state_meets_the_cached_change_while_it_is_fresh() {
    let cases = [
        (["x", "x", "x"], "true", 2, "/work 1"),
        (["x", "y", "y"], "true", 1, "/work 2"),
        (["x", "y", "z"], "true", 0, "/work 3"),
        (["x", "x", "x"], "false", 0, "/work 3"),
        (["x", "x", "x"], "{ttl_ms: 3600000}", 2, "/work 1"),
        (["x", "x", "x"], "{ttl_ms: 1}", 0, "/work 3"),
    ];
    for (messages, checkpoint, hits, last) in cases {
        let fixture = calling_a_child(messages, checkpoint);
        fixture.json(3, RUN);
        let events = fixture.tenon(&["resume", "r", "yes", "--events"]).expect(0).json_lines();
        let is_hit = |event: &&Value| event["event"] == "checkpoint_hit" && event["node_id"] == "a";
        assert_eq!(events.iter().filter(is_hit).count(), hits, "{messages:?} {checkpoint}");
        assert_eq!(events.last().unwrap()["outcome"]["state"]["child_output"], last);
        assert_eq!(fixture.count("/work"), 3 - hits);
        fixture.json(0, &["replay", "r"]);
    }
}

#[test]
fn another_run_or_another_pass_is_another_key() {
    let fixture = Fixture::new();
    fixture.node("act", "await post('/work');").flow(
        "w",
        "- {id: a, type: loop, data: {state_key: never, max_steps: 2, on_limit: exit},
            next: {continue: b, exit: done}}
         - {id: b, type: act, checkpoint: true, next: a}",
    );
    fixture.json(0, &["run", "w"]);
    fixture.json(0, &["run", "w"]);
    assert_eq!(fixture.count("/work"), 4);
}

#[test]
fn a_checkpoint_on_a_loop_leaves_its_passes_as_they_are() {
    let fixture = Fixture::new();
    fixture.node("act", "await post('/work', `${data.pass}`);").flow(
        "w",
        "- {id: a, type: loop, data: {state_key: never, max_steps: 2, on_limit: exit},
            next: {continue: b, exit: done}}
         - {id: b, type: loop, checkpoint: true, data: {state_key: never, max_steps: 2, on_limit: exit},
            next: {continue: c, exit: a}}
         - {id: c, type: act, data: {pass: '{{__loop_iterations.b}}'}, next: b}",
    );
    fixture.json(0, RUN);
    let passes: Value = fixture.server.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(passes, json!(["1", "2", "1", "2"]));
}
