//! `tenon chat`, in a pipe and on a terminal, which util-linux's `script` provides.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use serde_json::json;

use super::fixture::{CALL_REFUND, Fixture, REFUND, column, events_named};
use super::model::{Prompt, error};
use crate::support::{CommandOutput, Response, TENON, assert_has, wait_until};

const AGENT: (&str, &str) = ("agents/a.yaml", "tools: [refund]\nrequire_tool_approval: true");

fn talkative(prompt: &Prompt) -> Response {
    match (prompt.user(), prompt.round()) {
        ("fail", _) => error(400, "invalid_request", "Not that"),
        ("pay thrice", 0) => prompt.call(&[CALL_REFUND; 3].join("\n")),
        ("stumble", 0) => {
            let call = json!({"index": 0, "id": "c1", "function": {"name": "refund", "arguments": "{}"}});
            prompt.reply(json!({"content": "One moment.", "tool_calls": [call]}), "tool_calls")
        }
        (message, _) => prompt.say(&format!("You said {message}.")),
    }
}

fn piped(fixture: &Fixture, lines: &str) -> CommandOutput {
    fixture.project.piped(&["chat", "a"], lines)
}

#[test]
fn a_turn_is_streamed_once_and_says_how_to_continue() {
    let fixture = Fixture::with_model(&[REFUND, AGENT], talkative);
    let first = fixture.project.tenon(&["chat", "a", "one"]).expect(0);
    assert_eq!((&*first.stdout, &fixture.last_prompt().0["stream"]), ("You said one.\n", &json!(true)));
    let thread = first.stderr.split("--thread ").nth(1).unwrap().trim();
    let events = fixture.project.tenon(&["chat", "a", "two", "--thread", thread, "--events"]).json_lines();
    assert_eq!(column(&events_named(&events, "token"), "delta"), json!(["You ", "said ", "two."]));
    assert_eq!(fixture.last_prompt().texts("assistant"), ["You said one."]);

    fixture.project.tenon(&["chat", "a", "three"]).expect(0);
    assert_eq!(fixture.last_prompt().texts("user"), ["three"]);
    assert_has(fixture.project.tenon(&["chat", "b", "one"]).expect(2).stderr, &["`b`", "`a`"]);
}

#[test]
fn an_answer_after_a_bad_call_is_printed_once() {
    let fixture = Fixture::with_model(&[REFUND, AGENT], talkative);
    assert_eq!(
        fixture.project.tenon(&["chat", "a", "stumble"]).expect(0).stdout,
        "One moment.\nYou said stumble.\n"
    );
}

#[test]
fn each_line_of_a_pipe_is_a_turn_until_one_does_not_complete() {
    let fixture = Fixture::with_model(&[REFUND, AGENT], talkative);
    assert_eq!(piped(&fixture, "one\n\ntwo").expect(0).stdout, "You said one.\nYou said two.\n");
    assert_eq!(fixture.last_prompt().texts("user"), ["one", "two"]);
    assert_has(piped(&fixture, "fail\nmore\n").expect(1).stderr, &["Not that"]);
    assert_has(piped(&fixture, "pay thrice\ny\ny\ny\n").expect(3).stderr, &["c3: refund", "--approve"]);
    assert_eq!((fixture.prompts().len(), fixture.orders()), (4, json!([])));
}

#[test]
fn an_answer_comes_before_the_next_line_is_written() {
    let fixture = Fixture::with_model(&[REFUND, AGENT], talkative);
    let mut child = fixture.project.command(&["chat", "a"]).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"one\n").unwrap();
    let mut answer = [0; 14];
    child.stdout.as_mut().unwrap().read_exact(&mut answer).unwrap();
    assert_eq!((&answer, child.wait().unwrap().code()), (b"You said one.\n", Some(0)));
}

#[test]
fn on_a_terminal_each_call_is_asked_about_and_a_failure_ends_nothing() {
    let fixture = Fixture::with_model(&[REFUND, AGENT], talkative);
    let (model, screen_file) = (fixture.project.command(&[]), fixture.project.path().join("screen"));
    let mut script = Command::new("script");
    script.args([
        "--quiet",
        "--return",
        "--command",
        "stty cols 100 rows 30; exec \"$TENON\" chat a",
        "/dev/null",
    ]);
    script.current_dir(fixture.project.path()).env_clear().env("TENON", TENON).env("TERM", "xterm");
    script.envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let mut child = script.stdin(Stdio::piped()).stdout(File::create(&screen_file).unwrap()).spawn().unwrap();

    let (mut keyboard, mut seen) = (child.stdin.take().unwrap(), 0);
    for (shown, keys) in [
        ("> ", "fail\n"),
        ("Not that", "pay thrice\n"),
        ("c1: refund", "y\n"),
        ("c2: refund", "n\n"),
        ("c3: refund", "e\n"),
        ("as JSON", "{\"ammount\": 1}\n"),
        ("did you mean `amount`?", "e\n"),
        ("as JSON", "{\"amount\": 1}\n"),
        ("c3: refund {\"amount\":1}", ""),
        ("Why", "Once is enough\n"),
        ("thrice.", "bye\n"),
        ("bye.", "\u{4}"),
    ] {
        wait_until(&format!("the terminal shows `{shown}`"), || {
            let screen = fs::read(&screen_file).unwrap();
            let found = screen[seen..].windows(shown.len()).position(|window| window == shown.as_bytes());
            found.inspect(|position| seen += position + shown.len()).is_some()
        });
        keyboard.write_all(keys.as_bytes()).unwrap();
    }
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert_eq!(column(&fixture.orders(), "amount"), json!([5, 1]));
    assert_eq!(fixture.last_prompt().texts("user"), ["pay thrice", "bye"]);
    assert_has(fixture.last_prompt().texts("tool")[1], &["NOT EXECUTED", "Once is enough"]);
}
