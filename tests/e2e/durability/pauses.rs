//! Questions to a person, at any depth, and waits.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use super::fixture::{Fixture, RUN, column, list, pause_id};
use crate::support::{CommandOutput, TENON, assert_has, wait_until};

const ONE_QUESTION: &str = "state.set('got', await post('/answer', await host.ask('Sure?')));";

#[test]
fn pauses_at_any_depth_are_answered_in_any_order() {
    let prompts = ["nested", "item 1", "child", "guest", "item 0"];
    for order in [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [2, 0, 4, 1, 3]] {
        let fixture = Fixture::new();
        fixture.node(
            "act",
            "await post('/before');
            state.set('guest', await host.ask('guest'));
            await post('/after');",
        );
        fixture
            .flow("inner", "- {id: a, type: human, data: {prompt: child, output_key: reply}, next: done}")
            .flow(
                "w",
                "- {id: a, type: fork, next: {one: deeper, two: sub, three: all, default: merge}}
             - {id: deeper, type: fork, next: {one: ask, two: act, default: inner_merge}}
             - {id: ask, type: human, data: {prompt: nested, output_key: nested}, next: inner_merge}
             - {id: act, type: act, next: inner_merge}
             - {id: inner_merge, type: join, data: {output_key: inner}, next: merge}
             - {id: sub, type: run_workflow, data: {workflow_ref: inner, output_key: child}, next: merge}
             - {id: all, type: each, data: {items: items, concurrency: 1},
                next: {item: each_ask, default: merge}}
             - {id: each_ask, type: human, data: {prompt: 'item {{item}}'}}
             - {id: merge, type: join, next: done}",
            );
        let first = fixture.json(3, &[RUN, &["--state", r#"{"items": [0, 1]}"#]].concat());
        assert_has(fixture.refusal(2, &["resume", "r", "yes"]), &["several pauses", "p1", "p5", "--pause"]);
        let mut outcome = first.clone();
        for (answered, prompt) in order.map(|index| prompts[index]).into_iter().enumerate() {
            assert_eq!(list(&outcome["pauses"]).len(), 5 - answered);
            let answer = [&prompt.to_uppercase(), "--pause", pause_id(&first, prompt)];
            outcome = fixture.resume(if answered == 4 { 0 } else { 3 }, &answer);
            assert_has(
                fixture.refusal(2, &[&["resume", "r"][..], &answer].concat()),
                &["already been answered"],
            );
        }
        let got = ["nested", "guest", "child", "results"].map(|key| &outcome["state"][key]);
        assert_eq!(json!(got), json!(["NESTED", "GUEST", "CHILD", ["ITEM 0", "ITEM 1"]]));
        assert_eq!(fixture.paths(), ["/before", "/after"]);
    }
}

#[test]
fn a_guest_cannot_catch_a_pause_and_its_other_requests_are_kept() {
    let body =
        "try { state.set('got', await Promise.all([post('/pay'), host.ask('One?'), host.ask('Two?')])); }
        catch { await post('/caught'); } finally { await post('/finally'); }";
    let fixture = Fixture::of_body(body, "");
    let paused = fixture.json(3, RUN);
    assert_eq!(column(list(&paused["pauses"]), "prompt"), json!(["One?", "Two?"]));
    fixture.resume(3, &["2", "--pause", pause_id(&paused, "Two?")]);
    assert_eq!(fixture.resume(0, &["1"])["state"]["got"], json!(["/pay 1", "1", "2"]));
    assert_eq!(fixture.paths(), ["/pay", "/finally"]);
}

/// A run that asks in one branch while a request holds up the other.
fn asking_beside_a_request() -> Fixture {
    let fixture = Fixture::new();
    fixture.node("act", ONE_QUESTION).node("slow", "await post('/slow?hold');").flow(
        "w",
        "- {id: a, type: fork, next: {one: act, two: slow, default: merge}}
         - {id: act, type: act, next: merge}
         - {id: slow, type: slow, next: merge}
         - {id: merge, type: join, next: done}",
    );
    fixture
}

#[test]
fn another_process_answers_while_a_branch_still_runs() {
    let fixture = asking_beside_a_request();
    let running = fixture.run_until("/slow");
    fixture.trace_when("it asks", |trace| !list(&trace["pauses"]).is_empty());
    assert_has(fixture.refusal(2, &["resume", "r", "--retry"]), &["a message"]);
    let answering = fixture.start(&["resume", "r", "yes", "--json"]);
    wait_until("the answer is used", || fixture.count("/answer") == 1);
    assert_has(fixture.refusal(2, &["resume", "r", "no", "--pause", "p1"]), &["already been answered"]);
    fixture.release();
    assert_eq!(answering.finish().expect(0).json()["state"]["got"], "/answer 1");
    running.finish().expect(0);
    assert_eq!(fixture.paths(), ["/slow", "/answer"]);
}

#[test]
fn of_racing_answers_exactly_one_counts() {
    let answers = ["a", "b", "c", "d", "e", "f"];
    for is_live in [false, true] {
        let fixture = asking_beside_a_request();
        let running = fixture.run_until("/slow");
        fixture.trace_when("it asks", |trace| !list(&trace["pauses"]).is_empty());
        if !is_live {
            fixture.release();
            fixture.trace_when("it pauses", |trace| trace["status"] == "paused");
        }
        let racers = answers.map(|answer| fixture.start(&["resume", "r", answer, "--pause", "p1"]));
        wait_until("an answer is used", || fixture.count("/answer") > 0);
        fixture.release();
        running.finish();
        let winner = fixture.server.requests().remove(1).body;
        for (answer, racer) in answers.into_iter().zip(racers) {
            match answer == winner {
                true => _ = racer.finish().expect(0),
                false => assert_has(racer.finish().expect(2).stderr, &["already been answered"]),
            }
        }
        assert_eq!(fixture.count("/answer"), 1);
    }
}

#[test]
fn bad_answers_are_refused_and_store_nothing() {
    let fixture = Fixture::of_body(ONE_QUESTION, "");
    fixture.json(3, RUN);
    let before = fixture.read(".tenon/store/log");
    let cases: [(&[&str], &[&str]); 12] = [
        (&["resume", "r", "--retry"], &["p1", "a message"]),
        (&["resume", "r", "--fail"], &["p1", "a message"]),
        (&["resume", "r", "--done", "x"], &["p1", "a message"]),
        (&["resume", "r", "yes", "--pause", "p9"], &["no pause `p9`", "p1"]),
        (&["resume", "r", "--pause", "p1"], &["no answer"]),
        (&["resume", "r", "yes", "--latest"], &["has not failed"]),
        (&["resume", "nope", "yes"], &["no run `nope`", "runs list"]),
        (&["replay", "nope"], &["no run `nope`"]),
        (&["runs", "show", "nope"], &["no run `nope`"]),
        (&["runs", "cancel", "nope"], &["no run `nope`"]),
        (&["runs", "fork", "nope", "--from", "1"], &["no run `nope`"]),
        (&["runs", "list", "--after", "nope"], &["no run `nope`"]),
    ];
    for (command, parts) in cases {
        assert_has(fixture.refusal(2, command), parts);
    }
    assert!(fixture.read(".tenon/store/log") == before);
    fixture.resume(0, &["yes"]);
    assert_has(fixture.refusal(2, &["resume", "r", "again"]), &["no open pause"]);
}

#[test]
fn a_delay_counts_from_when_it_began() {
    let fixture = Fixture::new();
    fixture.flow("w", "- {id: a, type: delay, data: {seconds: 86400}, next: done}");
    let waiting = |trace: &serde_json::Value| trace["steps"][0]["children"][0].is_object();
    let running = fixture.start(RUN);
    let before = fixture.trace_when("it waits", waiting);
    running.kill();
    let running = fixture.start(&["resume", "r"]);
    let after = fixture.trace_when("it waits again", |trace| trace["status"] == "running");
    assert_eq!(after["steps"], before["steps"]);
    running.kill();

    // A wait whose time passed while nothing ran is not begun again.
    let fixture = Fixture::new();
    fixture.flow("w", "- {id: a, type: delay, data: {seconds: 3}, next: done}");
    let running = fixture.start(RUN);
    fixture.trace_when("it waits", waiting);
    running.kill();
    std::thread::sleep(std::time::Duration::from_secs(3));
    let events = fixture.tenon(&["resume", "r", "--events"]).expect(0).json_lines();
    assert!(events.iter().all(|event| event["duration_ms"].as_f64() < Some(3000.0)), "{events:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_is_asked_there_and_then() {
    for (typed, code, status) in [("yes\n", 0, "completed"), ("\u{4}", 3, "paused")] {
        let fixture = Fixture::of_body(ONE_QUESTION, "");
        let mut script =
            fixture.wrapper("script", &["-qec", &format!("'{TENON}' run w --id r"), "/dev/null"]);
        let terminal = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut terminal = terminal.expect("util-linux's `script` is installed");
        let mut keyboard = terminal.stdin.take().unwrap();
        keyboard.write_all(typed.as_bytes()).unwrap();
        assert_has(CommandOutput::from(terminal.wait_with_output().unwrap()).expect(code).stdout, &["Sure?"]);
        assert_eq!(fixture.status("r").unwrap(), status);
    }
}
