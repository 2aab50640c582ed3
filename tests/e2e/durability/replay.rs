//! Replaying a run, keeping it as a test, and forking it.

use std::fs;

use serde_json::{Value, json};

use super::fixture::{Fixture, RUN, text};
use crate::support::assert_has;

const STEPS: &str = "- {id: a, type: set_state, data: {key: began, value: '{{__studio_now}}'}, next: b}
    - {id: b, type: act, next: c}
    - {id: c, type: set_state, data: {key: last, value: one}, next: done}";
const ACT: &str = "kv.set('n', kv.get('n', 0) + 1);
    const winner = await Promise.race([get('/x'), get('/y')]);
    state.set('got', [kv.get('n'), winner, Math.random(), Date.now(), await host.tool('helper', {})]);
    await post('/pay', '10');";
const HELPER: &str = "return await get('/price');";

fn recorded() -> (Fixture, Value) {
    let fixture = Fixture::new();
    fixture.tool("helper", HELPER).node("act", ACT).flow("w", STEPS).grant("Authorization = '{{env.KEY}}'");
    let ran = fixture.command(&[RUN, &["--json"]].concat()).env("KEY", "the-secret-key").output().unwrap();
    let outcome = crate::support::CommandOutput::from(ran).expect(0).json();
    (fixture, outcome)
}

/// The node at which a replay against the present definitions differs, or null.
fn differing_node(fixture: &Fixture) -> Value {
    let replayed = fixture.tenon(&["replay", "r", "--latest", "--json"]);
    let difference = replayed.json()["difference"].take();
    replayed.expect(i32::from(!difference.is_null()));
    difference["node_id"].clone()
}

#[test]
fn a_replay_needs_no_key_or_grant_and_sends_and_stores_nothing() {
    let (fixture, outcome) = recorded();
    let (log, requests) = (fixture.read(".tenon/store/log"), fixture.paths());
    fixture.write("tenon.toml", "[grants.act]\ntools = ['helper']");
    let replayed = fixture.json(0, &["replay", "r"]);
    assert_eq!((&replayed["state"], &replayed["difference"]), (&outcome["state"], &Value::Null));
    assert!(fixture.read(".tenon/store/log") == log && fixture.paths() == requests);
}

#[test]
fn a_replay_matches_after_a_tool_grant_is_revoked() {
    let (fixture, outcome) = recorded();
    fixture.write("tenon.toml", "");
    assert_eq!(fixture.json(0, &["replay", "r"])["state"], outcome["state"]);
}

#[test]
fn a_replay_against_edits_names_the_first_step_that_differs() {
    let (fixture, _) = recorded();
    let edits = [
        ("kv.set", "/* a remark */ kv.set", json!(null)),
        ("value: one", "value: two", json!("c")),
        ("key: began", "key: started", json!("a")),
        ("'10'", "'11'", json!("b")),
        ("'10');", "'10'); await post('/more');", json!("b")),
        ("'10');", "'10'); throw new Error('typo');", json!("b")),
        ("return await get", "return 'at ' + await get", json!("b")),
        ("act, next: c", "act, next: done", json!("done")),
    ];
    for (old, new, node) in edits {
        let edit = |text: &str| text.replacen(old, new, 1);
        fixture.tool("helper", &edit(HELPER)).node("act", &edit(ACT)).flow("w", &edit(STEPS));
        assert_eq!(differing_node(&fixture), node, "{new}");
    }
    fixture.flow("w", &STEPS.replace("value: one", "value: two"));
    assert_has(fixture.refusal(1, &["replay", "r", "--latest"]), &["step 3", "`c`", "one", "two"]);
    fixture.json(0, &["replay", "r"]);
    assert_eq!(fixture.count("/more"), 0);
}

#[test]
fn an_edit_that_drops_a_request_is_a_difference() {
    let (fixture, _) = recorded();
    fixture.node("act", &ACT.replace("await post('/pay', '10');", ""));
    assert_eq!(differing_node(&fixture), "b");
}

#[test]
fn failed_paused_and_interrupted_runs_replay_as_they_stand() {
    let cases = [
        ("await post('/pay'); throw new Error('no');", "", "failed"),
        ("await get('/slow?hold');", "timeout_ms: 100", "failed"),
        ("await post('/pay'); await host.ask('Sure?');", "", "paused"),
        ("await post('/kill?hold');", "", "interrupted"),
    ];
    for (body, settings, status) in cases {
        let fixture = Fixture::of_body(body, settings);
        _ = if status == "interrupted" { fixture.run_until("/kill").kill() } else { fixture.tenon(RUN) };
        let (trace, replayed) = (fixture.json(0, &["runs", "show", "r"]), fixture.json(0, &["replay", "r"]));
        assert_eq!(replayed["status"], status);
        for field in ["state", "error", "pauses"] {
            assert_eq!(replayed[field], trace[field], "{body}");
        }
    }
}

#[test]
fn an_edit_to_the_step_at_which_a_run_stopped_is_a_difference() {
    let cases = [
        ("throw new Error('no');", ""),
        ("throw new Error('no');", "await post('/pay');"),
        (
            "await post('/pay', '10'); await host.ask('Sure?');",
            "await post('/pay', '99'); await host.ask('Sure?');",
        ),
        ("await host.ask('Sure?');", "throw new Error('typo');"),
    ];
    let goes_unnoticed = |(before, after): &&(&str, &str)| {
        let fixture = Fixture::of_body(before, "");
        fixture.tenon(RUN);
        differing_node(fixture.node("act", after)) != "a"
    };
    let unnoticed: Vec<_> = cases.iter().filter(goes_unnoticed).collect();
    assert!(unnoticed.is_empty(), "the replay matched after {unnoticed:#?}");
}

#[test]
fn an_exported_run_is_a_test_that_needs_no_store() {
    let (fixture, outcome) = recorded();
    fixture.json(0, &["runs", "export", "r", "-o", "kept.jsonl"]);
    fs::remove_dir_all(fixture.path().join(".tenon")).unwrap();
    let kept = String::from_utf8(fixture.read("kept.jsonl")).unwrap();
    assert!(!kept.contains("the-secret-key"));
    fixture.write("windows.jsonl", format!("\u{feff}{}", kept.replace('\n', "\r\n")));
    for file in ["kept.jsonl", "windows.jsonl"] {
        assert_eq!(fixture.json(0, &["replay", file])["state"], outcome["state"]);
    }
    for broken in ["", "{}", &kept[..kept.len() - 9]] {
        fixture.write("broken.jsonl", broken);
        assert_has(fixture.refusal(2, &["replay", "broken.jsonl"]), &["journal"]);
    }
    fixture.flow("w", &STEPS.replace("value: one", "value: two"));
    assert_eq!(fixture.json(1, &["replay", "kept.jsonl"])["difference"]["step"], 3);
    assert!(!fixture.path().join(".tenon/store").exists());
}

#[test]
fn a_fork_keeps_the_steps_before_it_and_makes_later_effects_again() {
    let fixture = Fixture::new();
    let nodes = "- {id: a, type: act, next: both}
        - {id: both, type: fork, next: {only: b, default: merge}}
        - {id: b, type: act, next: merge}
        - {id: merge, type: join, next: c}
        - {id: c, type: act, next: done}";
    fixture.node("act", "state.set(context.node_id, await post('/' + context.node_id));").flow("w", nodes);
    let original = fixture.json(0, RUN);
    // The steps are a, b, both, merge, c and done.
    let cases = [("7", [1, 1, 1]), ("5", [1, 1, 2]), ("3", [1, 2, 3]), ("2", [1, 3, 4]), ("1", [2, 4, 5])];
    for (step, [a, b, c]) in cases {
        let forked = fixture.json(0, &["runs", "fork", "r", "--from", step]);
        let got = json!(["a", "b", "c"].map(|key| &forked["state"][key]));
        assert_eq!(got, json!([format!("/a {a}"), format!("/b {b}"), format!("/c {c}")]), "from {step}");
        assert_eq!(fixture.json(0, &["replay", text(&forked["run_id"])])["state"], forked["state"]);
    }
    fixture.node("act", "state.set(context.node_id, 'edited');");
    let state = &fixture.json(0, &["runs", "fork", "r", "--from", "5", "--latest"])["state"];
    assert_eq!(json!([state["b"], state["c"]]), json!(["/b 1", "edited"]));
    for step in ["0", "8"] {
        assert_has(fixture.refusal(2, &["runs", "fork", "r", "--from", step]), &["6 steps"]);
    }
    assert_eq!(fixture.resume(0, &[]), original);
}

#[test]
fn a_fork_does_not_repeat_what_failed_elements_did_before_its_step() {
    let fixture = Fixture::new();
    fixture.node(
        "act",
        "await post('/' + state.get('item')); if (state.get('item') === 'bad') throw new Error('no');",
    );
    fixture.flow(
        "w",
        "- {id: a, type: each, data: {items: items}, next: {item: b, default: done}}\n- {id: b, type: act}",
    );
    let original = fixture.json(0, &[RUN, &["--state", r#"{"items": ["bad", "good"]}"#]].concat());
    assert_eq!(fixture.json(0, &["runs", "fork", "r", "--from", "3"])["state"], original["state"]);
    assert_eq!(fixture.paths().len(), 2);
}
