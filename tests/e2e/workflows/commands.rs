//! The commands, as programs and people in a pipe see them.

use std::fs::{self, File};

use serde_json::json;

use super::{assert_fields, column, flow, project, wrapped};
use crate::support::{CommandOutput, Project, assert_has};

/// Runs the command that a message ends with.
fn follow_hint(project: &Project, ran: CommandOutput) -> String {
    let hint = ran.stderr.lines().last().unwrap().trim().strip_prefix("tenon ").unwrap();
    CommandOutput::from(wrapped(project, "sh", &["-c", &format!("\"$TENON\" {hint}")]).output().unwrap())
        .expect(0)
        .stdout
}

#[test]
fn init_makes_a_project_that_runs_as_it_says() {
    let outer = Project::new(&[]);
    let reply = follow_hint(&outer, outer.tenon(&["init", "Ana's demo"]).expect(0));
    assert_eq!(reply, "Hello! That was 4 words, and the longest was \"Tenon\".\n");
    assert_eq!(outer.json(0, &["check", "-C", "Ana's demo"]), json!({"ok": true, "problems": []}));
    assert_eq!(fs::read_to_string(outer.path().join("Ana's demo/.tenon/.gitignore")).unwrap(), "*\n");
    assert_has(outer.tenon(&["init", "Ana's demo"]).expect(2).stderr, &["already exists"]);
}

#[test]
fn new_tools_and_nodes_work_at_once_and_overwrite_nothing() {
    let project = Project::new(&[]);
    for (kind, printed) in [("tool", "Hello, Ana!"), ("node", "\"handle\": \"high\"")] {
        assert_eq!(project.json(0, &[kind, "list"]), json!([]));
        assert_has(follow_hint(&project, project.tenon(&[kind, "new", "größe"]).expect(0)), &[printed]);
        assert_eq!(column(&project.json(0, &[kind, "list"]), "name"), json!(["größe"]));
        assert_has(project.tenon(&[kind, "list"]).stdout, &["DESCRIPTION", "größe"]);
        for name in ["größe", "../escape"] {
            project.tenon(&[kind, "new", name]).expect(2);
        }
    }
    assert_eq!(
        project.json(0, &["tool", "call", "größe", r#"{"name": "Zoë"}"#]),
        json!({"ok": true, "result": "Hello, Zoë!"})
    );
    assert_eq!(
        project.json(0, &["node", "call", "größe", r#"{"bar": 5}"#, "--state", r#"{"score": 3}"#]),
        json!({"ok": true, "handle": "low", "state": {"score": 3, "margin": -2}})
    );
    project.tenon(&["node", "new", "loop"]).expect(2);
}

#[test]
fn input_comes_from_arguments_files_and_stdin() {
    let project = project(
        "id: a, type: stop, data: {reply: '{{input}}/{{n}}'}",
        &[("s.json", r#"{"n": 1, "input": "kept"}"#), ("m.txt", "é\n")],
    );
    for (arguments, stdin, reply) in [
        (&["--json", "run", "w", "given", "--state", "@s.json"][..], "m.txt", "given/1"),
        (&["run", "--json", "w", "--state", "@-"], "s.json", "kept/1"),
        (
            &["run", "workflows/w.yaml", "--message-file", "-", "--state", "@s.json", "--json"],
            "m.txt",
            "é\n/1",
        ),
    ] {
        let output =
            project.command(arguments).stdin(File::open(project.path().join(stdin)).unwrap()).output();
        assert_eq!(CommandOutput::from(output.unwrap()).expect(0).json()["reply"], reply);
    }
}

#[test]
fn what_cannot_be_done_exits_with_2_and_names_the_remedy() {
    let project = project("id: a, type: stop", &[("tools/tool.yaml", "body: return 1")]);
    for (arguments, words) in [
        (&["run", "ww"][..], "did you mean `w`?"),
        (&["run", "gone.yaml"], "gone.yaml"),
        (&["run", "w", "--state", "{n: 1}"], "not JSON"),
        (&["run", "w", "--state", "[]"], "must be an object"),
        (&["run", "w", "--state", "@gone.json"], "cannot read gone.json"),
        (&["run", "w", "--timezone", "Mars/Base"], "Europe/Lisbon"),
        (&["-C", "gone", "check"], "tenon init"),
        (&["resume", "gone"], "tenon runs list"),
        (&["runs", "show", "gone"], "tenon runs list"),
        (&["tool", "call", "toll"], "did you mean `tool`?"),
        (&["node", "call", "tool"], "no node type `tool`"),
        (&["export", "tool", "workflow:w", "-o", "w.wasm"], "only builder tools"),
    ] {
        let plain = project.tenon(arguments).expect(2);
        assert_eq!(plain.stdout, "");
        assert_has(plain.stderr, &[words]);
        let refused = project.json(2, arguments);
        assert_eq!(refused["ok"], false);
        assert_has(refused["error"]["message"].clone(), &[words]);
    }
    assert_has(project.tenon(&["chek"]).expect(2).stderr, &["check"]);
}

#[test]
fn runs_are_listed_and_shown_with_their_statuses() {
    let project = project(
        "id: a, type: set_state, data: {key: reply, value: fine}, next: end",
        &[
            ("workflows/asks.yaml", &flow("id: q, type: human, data: {output_key: reply}, next: end")),
            ("workflows/fails.yaml", &flow("id: f, type: each, data: {items: none}, next: {item: end}")),
        ],
    );
    assert_eq!(project.tenon(&["run", "w", "--id", "one"]).expect(0).stdout, "fine\n");
    assert_has(
        project.tenon(&["run", "fails", "--id", "two"]).expect(1).stderr,
        &["error[invalid_input] in `f`"],
    );
    let paused = project.tenon(&["run", "asks", "--id", "three"]).expect(3);
    assert_eq!(paused.stdout, "Please provide your input.\n");

    let runs = project.json(0, &["runs", "list"]);
    assert_eq!(column(&runs, "run_id"), json!(["three", "two", "one"]));
    assert_eq!(column(&runs, "status"), json!(["paused", "failed", "completed"]));
    assert_has(project.tenon(&["runs", "list"]).stdout, &["STATUS", "three", "paused", "asks"]);
    assert_has(
        project.tenon(&["runs", "show", "one"]).stdout,
        &["completed", "1. a set_state", "reply = \"fine\""],
    );
    assert_fields(
        &project.json(0, &["runs", "show", "one"]),
        json!({"reply": "fine", "steps.0.changes": {"reply": "fine"}}),
    );
    assert_eq!(follow_hint(&project, paused), "ANSWER\n");
}

#[test]
fn a_result_has_its_fixed_fields() {
    let outcome = project("id: a, type: stop, data: {reply: hi}", &[]).json(0, &["run", "w", "--id", "r"]);
    let fields = ["run_id", "status", "reply", "state", "pauses", "error", "warnings", "usage"];
    assert!(fields.iter().all(|field| outcome.get(field).is_some()), "{outcome}");
    assert_fields(&outcome, json!({"run_id": "r", "status": "completed", "pauses": [], "error": null}));
}

#[test]
fn each_thing_that_happens_is_one_event() {
    let project = project(
        "id: f, type: fork, title: Both, next: {x: a, default: j}
         id: a, type: set_state, data: {key: k, value: v}, next: j
         id: j, type: join, next: q
         id: q, type: human, next: end",
        &[],
    );
    let told = |ran: CommandOutput| {
        let events = ran.json_lines();
        assert!(events.iter().all(|event| event["run_id"] == "r"));
        let line = |event: &serde_json::Value| {
            format!("{} {}", event["event"].as_str().unwrap(), event["node_id"].as_str().unwrap_or("-"))
        };
        (events.iter().map(line).collect::<Vec<_>>().join(", "), json!(events))
    };
    let (names, events) = told(project.tenon(&["run", "w", "--id", "r", "--events"]).expect(3));
    assert_eq!(
        names,
        "trace_started -, step_started f, branch_started -, step_started a, step_completed a, branch_completed -, \
         step_completed f, step_started j, step_completed j, step_started q, human_input_required q, trace_paused -"
    );
    assert_fields(
        &events,
        json!({"1.node_title": "Both", "2.branch_id": "x", "4.changes": {"k": "v"}, "4.handle": "default"}),
    );
    assert_eq!(
        told(project.tenon(&["resume", "r", "yes", "--events"]).expect(0)).0,
        "trace_started -, step_started q, step_completed q, step_started end, step_completed end, trace_completed -"
    );
}

#[test]
fn help_and_completions_know_the_commands() {
    let project = Project::new(&[]);
    assert_has(project.tenon(&["--help"]).expect(0).stdout, &["tenon init", "Exit status"]);
    assert_has(project.tenon(&["run", "--help"]).expect(0).stdout, &["--state", "Examples"]);
    for shell in ["bash", "zsh", "fish"] {
        assert_has(project.tenon(&["completions", shell]).expect(0).stdout, &["resume", "message-file"]);
    }
    let complete = "source <(\"$TENON\" completions bash); COMP_WORDS=(tenon resu); COMP_CWORD=1; _tenon tenon resu tenon; echo $COMPREPLY";
    assert_eq!(
        CommandOutput::from(wrapped(&project, "bash", &["-c", complete]).output().unwrap()).stdout,
        "resume\n"
    );
}
