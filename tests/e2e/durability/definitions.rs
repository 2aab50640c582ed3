//! What a run keeps of its definitions, and what it reads anew.

use std::fs;

use serde_json::json;

use super::rig::{RUN, Rig, column, list};
use crate::support::assert_has;

const ASK: &str = "- {id: a, type: human, data: {prompt: Sure?}, next: b}\n";

#[test]
fn a_paused_run_outlives_edits_and_deletions() {
    let rig = Rig::new();
    rig.write("tools/word.js", "return 'old tool';").write("tools/word.yaml", "source: word.js");
    rig.node("act", "state.set('node', 'old node');");
    rig.flow("inner", "- {id: a, type: stop, data: {reply: old child}}");
    let rest = "- {id: b, type: act, next: c}
        - {id: c, type: tool, data: {tool_ref: word, output_key: tool}, next: d}
        - {id: d, type: run_workflow, data: {workflow_ref: inner}, next: done}";
    rig.flow("w", &[ASK, rest].concat()).write("tenon.toml", "");
    rig.json(3, RUN);
    rig.write("tools/word.js", "return 'new tool';").write("nodes/act.json", "{ broken");
    fs::remove_dir_all(rig.path().join("workflows")).unwrap();
    let state = &rig.resume(0, &["yes"])["state"];
    let got = json!([state["node"], state["tool"]["result"], state["child_output"]]);
    assert_eq!(got, json!(["old node", "old tool", "old child"]));
}

#[test]
fn a_paused_run_keeps_its_version_of_a_plugin() {
    let rig = Rig::new();
    let publish = |version: &str| {
        rig.write("tools/word.yaml", format!("body: return '{version}'"));
        rig.tenon(&["export", "tool", "word", "-o", "word.wasm"]).expect(0);
    };
    publish("old");
    rig.write("tenon.toml", "[plugins.words]\npath = 'word.wasm'");
    rig.flow("w", &[ASK, "- {id: b, type: tool, data: {tool_ref: words/word}, next: done}"].concat());
    rig.json(3, RUN);
    publish("new");
    assert_eq!(rig.resume(0, &["yes"])["state"]["tool_result"]["result"], "old");
    assert_eq!(rig.json(1, &["replay", "r", "--latest"])["difference"]["node_id"], "b");
}

#[test]
fn a_grant_revoked_during_a_pause_stops_the_next_request() {
    let rig = Rig::of_body("await post('/one'); await host.ask('Sure?'); await post('/two');", "");
    rig.json(3, RUN);
    rig.write("tenon.toml", "");
    assert_eq!(rig.resume(1, &["yes"])["error"]["kind"], "denied");
    assert_eq!(rig.paths(), ["/one"]);
    rig.grant("").resume(0, &[]);
    assert_eq!(rig.paths(), ["/one", "/two"]);
}

#[test]
fn a_grant_revoked_during_a_call_stops_its_next_effect() {
    for next in ["await post('/two');", "await host.tool('helper', {});"] {
        let rig = Rig::of_body(&format!("await post('/one?hold'); {next}"), "");
        rig.tool("helper", "return 1;");
        let running = rig.run_until("/one");
        rig.write("tenon.toml", "");
        rig.release();
        assert_has(running.finish().expect(1).stderr, &["denied"]);
        assert_eq!(rig.paths(), ["/one"]);
    }
}

#[test]
fn a_failed_run_goes_on_at_its_node_and_takes_corrections_only_if_told() {
    let rig = Rig::new();
    let pay = "await post('/pay', crypto.randomUUID());";
    rig.node("first", "await post('/first');").node("act", &format!("{pay} throw new Error('typo');"));
    rig.flow("w", "- {id: a, type: first, next: b}\n- {id: b, type: act, next: done}");
    assert_has(rig.refusal(1, RUN), &["typo", "tenon resume r", "--latest"]);
    rig.node("act", &format!("{pay} state.set('mended', true);"));
    assert_eq!(rig.json(1, RUN)["error"]["node_id"], "b");
    assert_has(rig.resume(1, &[])["error"]["message"].clone(), &["typo"]);
    assert_eq!(rig.resume(0, &["--latest"])["state"]["mended"], true);
    assert_eq!(rig.paths(), ["/first", "/pay"]);
    rig.json(0, &["replay", "r"]);
}

#[test]
fn a_request_that_a_correction_only_spells_otherwise_is_not_sent_again() {
    let first = "await fetch('URL/pay', {method: 'POST', headers: {'x-a': '1, 2'}, body: 'b'});";
    let rig = Rig::of_body(&format!("{first} throw new Error('typo');"), "");
    rig.json(1, RUN);
    let headers = "[['X-A', ' 1'], ['Content-Type', 'text/plain;charset=UTF-8'], ['x-a', '2']]";
    rig.node("act", &format!("await fetch('URL/./pay', {{method: 'post', headers: {headers}, body: 'b'}});"));
    rig.resume(0, &["--latest"]);
    assert_eq!(rig.paths(), ["/pay"]);
}

#[test]
fn a_failed_run_whose_node_is_gone_says_so_and_can_still_be_mended() {
    let rig = Rig::of_body("throw new Error('typo');", "");
    rig.json(1, RUN);
    rig.flow("w", "- {id: a, type: stop}")
        .write("workflows/w.yaml", "nodes: [{id: s, type: start, next: z}, {id: z, type: stop}]");
    assert_has(rig.refusal(1, &["resume", "r", "--latest"]), &["`a`", "gone"]);
    rig.flow("w", "- {id: a, type: stop, data: {reply: mended}}");
    assert_eq!(rig.resume(0, &["--latest"])["reply"], "mended");
}

#[test]
fn corrections_also_reach_a_branch_that_was_waiting() {
    let rig = Rig::new();
    let define = |prompt: &str, body: &str| {
        let nodes = "- {id: a, type: fork, next: {one: ask, two: act, default: merge}}
            - {id: ask, type: human, data: {prompt: PROMPT}, next: merge}
            - {id: act, type: act, next: merge}
            - {id: merge, type: join, next: done}";
        rig.node("act", body).flow("w", &nodes.replace("PROMPT", prompt));
    };
    define("Shure?", "throw new Error('typo');");
    rig.json(1, RUN);
    define("Sure?", "");
    assert_eq!(column(list(&rig.resume(3, &["--latest"])["pauses"]), "prompt"), json!(["Sure?"]));
}

#[test]
fn a_correction_may_name_another_child_workflow() {
    let rig = Rig::new();
    let calling =
        |child| format!("- {{id: a, type: run_workflow, data: {{workflow_ref: {child}}}, next: done}}");
    rig.node("act", "throw new Error('the wrong one');");
    rig.flow(
        "wrong",
        "- {id: a, type: set_state, data: {value: 1}, next: b}\n- {id: b, type: act, next: done}",
    );
    rig.flow("right", "- {id: a, type: stop, data: {reply: right}}")
        .flow("w", &calling("wrong"))
        .json(1, RUN);
    assert_eq!(rig.flow("w", &calling("right")).resume(0, &["--latest"])["reply"], "right");
}
