//! `run --each`.

use serde_json::json;

use super::fixture::{Fixture, column};
use crate::support::{assert_has, wait_until};

const EACH: &[&str] = &["run", "w", "--each", "lines.jsonl"];
const POST_THE_MESSAGE: &str = "const response = await send('POST')('/' + state.get('input'));
    if (!response.ok) throw new Error('refused');
    state.set('reply', await response.text() + state.get('tail', ''));";

fn batch(lines: &str) -> Fixture {
    let fixture = Fixture::of_body(POST_THE_MESSAGE, "");
    fixture.write("lines.jsonl", lines);
    fixture
}

#[test]
fn results_keep_the_order_of_the_lines() {
    let fixture = batch("\"slow?hold\"\n\"b\"\n\"c\"\n\"d\"\n");
    let running = fixture.start(&[EACH, &["--jobs", "2"]].concat());
    wait_until("the last overtakes the first", || fixture.count("/d") == 1);
    fixture.release();
    let results = running.finish().expect(0).json_lines();
    assert_eq!(column(&results, "reply"), json!(["/slow 1", "/b 1", "/c 1", "/d 1"]));
}

#[test]
fn every_form_of_line_is_read_from_a_file_or_a_pipe() {
    let lines = "\u{feff}\"a\"\r\n\r\n  \n{\"input\": \"b\", \"tail\": \"!\"}\r\n\
        {\"message\": \"c\", \"state\": {\"tail\": \"?\"}}\n{\"message\": \"d\"}";
    let fixture = batch(lines);
    let results = fixture.tenon(EACH).expect(0).json_lines();
    assert_eq!(column(&results, "reply"), json!(["/a 1", "/b 1!", "/c 1?", "/d 1"]));
    assert_eq!(column(&results, "line"), json!([1, 4, 5, 6]));

    assert_eq!(fixture.piped(&["run", "w", "--each", "-"], lines).expect(0).json_lines(), results);
    assert_eq!(batch("\n").tenon(EACH).expect(0).stdout, "");
}

#[test]
fn failures_are_kept_apart_and_only_they_run_again() {
    let fixture = batch("\"a\"\n\"busy?503\"\nnot JSON\n[1]\n\"z\"\n");
    assert_has(fixture.refusal(2, &[EACH, &["--failures", EACH[3]]].concat()), &["would overwrite"]);
    let command = [EACH, &["--failures", "again.jsonl"]].concat();
    let first = fixture.tenon(&command).expect(1);
    assert_eq!(
        column(&first.json_lines(), "status"),
        json!(["completed", "failed", "failed", "failed", "completed"])
    );
    assert_has(first.stderr, &["line 2", "refused", "line 3", "not JSON", "line 4", "2 completed, 3 failed"]);
    assert_eq!(fixture.read("again.jsonl"), b"\"busy?503\"\nnot JSON\n[1]\n");

    fixture.write("lines.jsonl", "\"new\"\n\"a\"\n\"busy?503\"\n\"z\"\n");
    fixture.node("act", &format!("{POST_THE_MESSAGE} state.set('reply', 'edited');"));
    let second = fixture.tenon(&command).expect(0).json_lines();
    assert_eq!(column(&second, "reply"), json!(["edited", "/a 1", "edited", "/z 1"]));
    assert_eq!(["/a", "/busy", "/z"].map(|path| fixture.count(path)), [1, 2, 1]);
    assert_eq!(fixture.read("again.jsonl"), b"");
}

#[test]
fn equal_lines_are_separate_runs_and_an_id_makes_a_new_batch() {
    let fixture = batch("\"a\"\n\"a\"\n");
    for (id, posts) in [(&[][..], 2), (&[], 2), (&["--id", "monday"], 4), (&["--id", "monday"], 4)] {
        fixture.tenon(&[EACH, id].concat()).expect(0);
        assert_eq!(fixture.count("/a"), posts);
    }
}

#[test]
fn an_interrupted_or_killed_batch_goes_on_where_it_stopped() {
    for (signal, code) in [("INT", Some(130)), ("KILL", None)] {
        let fixture = batch("\"a\"\n\"b?hold\"\n\"c\"\n");
        fixture.node(
            "act",
            "await post('/paid-' + state.get('input')[0]); await get('/' + state.get('input'));",
        );
        let command = [EACH, &["--jobs", "1"]].concat();
        let mut running = fixture.start(&command);
        wait_until("the second line waits", || fixture.count("/b") == 1);
        running.signal(signal);
        assert_eq!(running.finish().code, code);
        assert_eq!(column(&fixture.tenon(&command).expect(0).json_lines(), "line"), json!([1, 2, 3]));
        assert_eq!(["/paid-a", "/paid-b", "/paid-c", "/b"].map(|path| fixture.count(path)), [1, 1, 1, 2]);
    }
}

#[test]
fn one_job_runs_the_lines_in_their_order() {
    let names: Vec<_> = (0..12).map(|number| format!("/{number}")).collect();
    let fixture = batch(&names.iter().map(|name| format!("\"{}\"\n", &name[1..])).collect::<String>());
    fixture.tenon(&[EACH, &["--jobs", "1"]].concat()).expect(0);
    assert_eq!(fixture.paths(), names);
}

#[test]
fn a_paused_line_is_answered_by_its_run_id() {
    let fixture = batch("\"a\"\n");
    fixture.node("act", "state.set('reply', await host.ask('Sure?'));");
    let paused = fixture.tenon(EACH).expect(3).json();
    fixture.json(0, &["resume", paused["run_id"].as_str().unwrap(), "yes"]);
    assert_eq!(fixture.tenon(EACH).expect(0).json()["reply"], "yes");
}

#[test]
fn a_default_added_to_the_schema_does_not_make_finished_lines_new() {
    let fixture = batch("\"a\"\n");
    fixture.tenon(EACH).expect(0);
    let schema = "\ninput_schema: {type: object, properties: {currency: {type: string, default: EUR}}}";
    fixture.write("workflows/w.yaml", [&fixture.read("workflows/w.yaml"), schema.as_bytes()].concat());
    fixture.tenon(EACH).expect(0);
    assert_eq!(fixture.paths(), ["/a"]);
}
