//! What a run keeps of its definitions, and what it reads anew.

use std::fs;

use serde_json::json;

use super::fixture::{Fixture, RUN, column, list};
use crate::support::assert_has;

const ASK: &str = "- {id: a, type: human, data: {prompt: Sure?}, next: b}\n";

#[test]
fn a_paused_run_outlives_edits_and_deletions() {
    let fixture = Fixture::new();
    fixture.write("tools/word.js", "return 'old tool';").write("tools/word.yaml", "source: word.js");
    fixture.node("act", "state.set('node', 'old node');");
    fixture.flow("inner", "- {id: a, type: stop, data: {reply: old child}}");
    let rest = "- {id: b, type: act, next: c}
        - {id: c, type: tool, data: {tool_ref: word, output_key: tool}, next: d}
        - {id: d, type: run_workflow, data: {workflow_ref: inner}, next: done}";
    fixture.flow("w", &[ASK, rest].concat()).write("tenon.toml", "");
    fixture.json(3, RUN);
    fixture.write("tools/word.js", "return 'new tool';").write("nodes/act.json", "{ broken");
    fs::remove_dir_all(fixture.path().join("workflows")).unwrap();
    let state = &fixture.resume(0, &["yes"])["state"];
    let got = json!([state["node"], state["tool"]["result"], state["child_output"]]);
    assert_eq!(got, json!(["old node", "old tool", "old child"]));
}

#[test]
fn a_paused_run_keeps_its_version_of_a_plugin() {
    let fixture = Fixture::new();
    let publish = |version: &str| {
        fixture.write("tools/word.yaml", format!("body: return '{version}'"));
        fixture.tenon(&["export", "tool", "word", "-o", "word.wasm"]).expect(0);
    };
    publish("old");
    fixture.write("tenon.toml", "[plugins.words]\npath = 'word.wasm'");
    fixture.flow("w", &[ASK, "- {id: b, type: tool, data: {tool_ref: words/word}, next: done}"].concat());
    fixture.json(3, RUN);
    publish("new");
    assert_eq!(fixture.resume(0, &["yes"])["state"]["tool_result"]["result"], "old");
    assert_eq!(fixture.json(1, &["replay", "r", "--latest"])["difference"]["node_id"], "b");
}

#[test]
fn a_grant_revoked_during_a_pause_stops_the_next_request() {
    let fixture = Fixture::of_body("await post('/one'); await host.ask('Sure?'); await post('/two');", "");
    fixture.json(3, RUN);
    fixture.write("tenon.toml", "");
    assert_eq!(fixture.resume(1, &["yes"])["error"]["kind"], "denied");
    assert_eq!(fixture.paths(), ["/one"]);
    fixture.grant("").resume(0, &[]);
    assert_eq!(fixture.paths(), ["/one", "/two"]);
}

#[test]
fn a_grant_revoked_during_a_call_stops_its_next_effect() {
    for next in ["await post('/two');", "await host.tool('helper', {});"] {
        let fixture = Fixture::of_body(&format!("await post('/one?hold'); {next}"), "");
        fixture.tool("helper", "return 1;");
        let running = fixture.run_until("/one");
        fixture.write("tenon.toml", "");
        fixture.release();
        assert_has(running.finish().expect(1).stderr, &["denied"]);
        assert_eq!(fixture.paths(), ["/one"]);
    }
}

#[test]
fn a_failed_run_goes_on_at_its_node_and_takes_corrections_only_if_told() {
    let fixture = Fixture::new();
    let pay = "await post('/pay', crypto.randomUUID());";
    fixture.node("first", "await post('/first');").node("act", &format!("{pay} throw new Error('typo');"));
    fixture.flow("w", "- {id: a, type: first, next: b}\n- {id: b, type: act, next: done}");
    assert_has(fixture.refusal(1, RUN), &["typo", "tenon resume r", "--latest"]);
    fixture.node("act", &format!("{pay} state.set('mended', true);"));
    assert_eq!(fixture.json(1, RUN)["error"]["node_id"], "b");
    assert_has(fixture.resume(1, &[])["error"]["message"].clone(), &["typo"]);
    assert_eq!(fixture.resume(0, &["--latest"])["state"]["mended"], true);
    assert_eq!(fixture.paths(), ["/first", "/pay"]);
    fixture.json(0, &["replay", "r"]);
}

#[test]
fn a_request_that_a_correction_only_spells_otherwise_is_not_sent_again() {
    let first = "await fetch('URL/pay', {method: 'POST', headers: {'x-a': '1, 2'}, body: 'b'});";
    let fixture = Fixture::of_body(&format!("{first} throw new Error('typo');"), "");
    fixture.json(1, RUN);
    let headers = "[['X-A', ' 1'], ['Content-Type', 'text/plain;charset=UTF-8'], ['x-a', '2']]";
    fixture.node(
        "act",
        &format!("await fetch('URL/./pay', {{method: 'post', headers: {headers}, body: 'b'}});"),
    );
    fixture.resume(0, &["--latest"]);
    assert_eq!(fixture.paths(), ["/pay"]);
}

#[test]
fn a_failed_run_whose_node_is_gone_says_so_and_can_still_be_mended() {
    let fixture = Fixture::of_body("throw new Error('typo');", "");
    fixture.json(1, RUN);
    fixture
        .flow("w", "- {id: a, type: stop}")
        .write("workflows/w.yaml", "nodes: [{id: s, type: start, next: z}, {id: z, type: stop}]");
    assert_has(fixture.refusal(1, &["resume", "r", "--latest"]), &["`a`", "gone"]);
    fixture.flow("w", "- {id: a, type: stop, data: {reply: mended}}");
    assert_eq!(fixture.resume(0, &["--latest"])["reply"], "mended");
}

#[test]
fn corrections_also_reach_a_branch_that_was_waiting() {
    let fixture = Fixture::new();
    let define = |prompt: &str, body: &str| {
        let nodes = "- {id: a, type: fork, next: {one: ask, two: act, default: merge}}
            - {id: ask, type: human, data: {prompt: PROMPT}, next: merge}
            - {id: act, type: act, next: merge}
            - {id: merge, type: join, next: done}";
        fixture.node("act", body).flow("w", &nodes.replace("PROMPT", prompt));
    };
    define("Shure?", "throw new Error('typo');");
    fixture.json(1, RUN);
    define("Sure?", "");
    assert_eq!(column(list(&fixture.resume(3, &["--latest"])["pauses"]), "prompt"), json!(["Sure?"]));
}

#[test]
fn a_correction_may_name_another_child_workflow() {
    let fixture = Fixture::new();
    let calling =
        |child| format!("- {{id: a, type: run_workflow, data: {{workflow_ref: {child}}}, next: done}}");
    fixture.node("act", "throw new Error('the wrong one');");
    fixture.flow(
        "wrong",
        "- {id: a, type: set_state, data: {value: 1}, next: b}\n- {id: b, type: act, next: done}",
    );
    fixture
        .flow("right", "- {id: a, type: stop, data: {reply: right}}")
        .flow("w", &calling("wrong"))
        .json(1, RUN);
    assert_eq!(fixture.flow("w", &calling("right")).resume(0, &["--latest"])["reply"], "right");
}
