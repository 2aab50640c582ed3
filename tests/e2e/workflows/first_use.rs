//! What newcomers type, and what they are told.

use serde_json::json;

use super::{assert_fields, body, column, failure_of, project};
use crate::support::{Project, assert_has};

const SCRIPTED: (&str, &str) = ("tenon.toml", "[model]\nprovider = 'scripted'");
const AGENT: (&str, &str) = ("agents/a.yaml", "instructions: Help.");
const LOCAL: &str = "[providers.local]\nbase_url = 'http://127.0.0.1:9/v1'\n";

#[track_caller]
fn check(code: i32, files: &[(&str, &str)]) -> String {
    Project::new(files).tenon(&["check"]).expect(code).stderr
}

#[test]
fn a_provider_needs_no_default_model_if_its_users_name_one() {
    let chosen = format!("[model]\nprovider = 'local'\nname = 'small'\n{LOCAL}");
    assert_has(check(0, &[("tenon.toml", &chosen), AGENT]), &["No problems"]);
    let own = ("agents/a.yaml", "provider: local\nmodel: small");
    assert_has(check(0, &[("tenon.toml", LOCAL), own]), &["No problems"]);

    let unnamed = format!("[model]\nprovider = 'local'\n{LOCAL}");
    assert_has(check(2, &[("tenon.toml", &unnamed), AGENT]), &["was given no model"]);
    assert_has(
        check(2, &[("tenon.toml", "[model]\nprovider = 'Scripted'"), AGENT]),
        &["no provider `Scripted`"],
    );
}

#[test]
fn a_mistake_in_the_settings_names_its_remedy() {
    for (code, settings, remedy) in [
        (2, "model = 'small'", "write a table"),
        (2, "[grants.t]\nhttp = 'https://example.com'", "write a list"),
        (2, "[limits]\nmemory_mb = [1]", "cannot be a list"),
        (2, "[limits]\ntimeout_ms = '30s'", "without quotes or a unit"),
        (2, "[limits]\nrequire_approval = ['t']", "above the first [table]"),
        (2, "[providers.openai]\nmodel = 'small'", "did you mean `models`?"),
        (2, "[grants.t]\nheaders = {Authorization = 'x'}", "in an entry of `http`"),
        (2, "```toml\n[limits]\n```", "Markdown"),
        (2, "[limits]\ntimeout_ms\u{a0}= 5", "line 2 has a no-break space"),
        (0, "[grants.t]\nhttp = [{url = 'https://example.com', query = {k = 'var:K'}}]", "`tenon var set K`"),
        (
            0,
            "[grants.t]\nhttp = [{url = 'https://example.com', headers = {A = 'Bearer $K'}}]",
            "{{env.NAME}}",
        ),
        (0, "[providers.openai]\napi_key = '${K}'", "{{env.NAME}}"),
        (0, "[mcp.m]\ncommand = 'sh'\nenv = {TOKEN = '${K}'}", "{{env.NAME}}"),
    ] {
        assert_has(check(code, &[("tenon.toml", settings), ("tools/t.yaml", "body: return 1")]), &[remedy]);
    }
}

#[test]
fn a_mistake_in_a_definition_names_its_remedy() {
    const TOOL: &str = "tools/t.yaml";
    for (code, file, text, remedy) in [
        (0, AGENT.0, "system_prompt: Help.", "did you mean `instructions`?"),
        (2, AGENT.0, "tools: [calculator]", "`toolkit:calculator`"),
        (2, TOOL, "```yaml\nbody: return 1\n```", "Markdown"),
        (0, TOOL, "input_schema: {city: string}\nbody: return 1", "under `properties`"),
        (2, TOOL, "input_schema: {type: Object}\nbody: return 1", "required: [id]"),
        (2, TOOL, "input_schema: {pattern: 'a(?=b)c'}\nbody: return 1", "look around"),
        (0, TOOL, &body("async function run(input) {\n  return 1;\n}"), "defines `run` and never calls it"),
        (0, TOOL, &body("function run() {\n  return 1;\n}\nreturn run();"), "No problems"),
        (0, TOOL, "input_schema: {type: object, description: Anything}\nbody: return 1", "No problems"),
    ] {
        assert_has(check(code, &[SCRIPTED, (file, text)]), &[remedy]);
    }

    let project = Project::new(&[(TOOL, "body: return process.env.KEY")]);
    assert_has(failure_of(&project, "t", json!({}), "guest_error"), &["tools/t.yaml:1", "`http` grant"]);
    project.add_guest("csv").json(0, &["plugin", "install", "csv.wasm"]);
    project.write(AGENT.0, "tools: [plugin:csv]");
    assert_has(project.tenon(&["check"]).expect(2).stderr, &["`csv/TOOL`", "`toolkit:csv`"]);
}

#[test]
fn the_wrong_folder_or_the_wrong_command_is_pointed_out() {
    let project = Project::new(&[]);
    assert_has(project.tenon(&["run", "hello"]).expect(2).stderr, &["not a project", "tenon init"]);
    project.json(0, &["init"]);
    project.write(AGENT.0, AGENT.1);
    assert_has(project.tenon(&["run", "a"]).expect(2).stderr, &["`a` is an agent", "tenon chat"]);
    assert_has(project.tenon(&["chat", "hello", "Hi"]).expect(2).stderr, &["is a workflow", "tenon run"]);

    let inside =
        project.command(&["runs", "list"]).current_dir(project.path().join("tools")).output().unwrap();
    assert_has(String::from_utf8(inside.stderr).unwrap(), &["for the one around it, use `tenon -C "]);
    assert!(!project.tenon(&["runs", "list"]).stderr.contains("warning"));
}

#[test]
fn a_variable_may_be_set_as_in_a_shell() {
    let project = Project::new(&[]);
    project.json(0, &["var", "set", "QUERY=a=b", "--generic"]);
    assert_fields(&project.json(0, &["var", "list"]), json!({"0.name": "QUERY", "0.value": "a=b"}));
}

#[test]
fn a_turn_can_be_named_and_a_thread_deleted() {
    let project = Project::new(&[SCRIPTED, AGENT]);
    let turns = |thread| project.json(0, &["transcript", thread])[0]["turns"].as_array().unwrap().len();
    for _ in 0..2 {
        assert_eq!(project.json(0, &["chat", "a", "Hi", "--id", "an"])["run_id"], "an");
        project.json(0, &["chat", "a", "Hi", "--thread", "ana"]);
    }
    assert_eq!((turns("an"), turns("ana")), (1, 2));

    assert_eq!(project.json(0, &["threads", "delete", "an"])["turns"], 1);
    assert_eq!(column(&project.json(0, &["threads", "list"]), "thread_id"), json!(["ana"]));
    assert_eq!(project.json(0, &["threads", "delete", "ana"])["turns"], 2);
    project.json(2, &["threads", "delete", "ana"]);
    project.json(0, &["chat", "a", "Again", "--thread", "ana"]);
    assert_eq!(turns("ana"), 1);
}

#[test]
fn run_and_chat_warn_once_of_the_definitions_that_they_use() {
    let project = project(
        "id: a, type: agent, data: {agent_ref: a}, next: b
         id: b, type: either, next: {left: c, error: end}
         id: c, type: set_state, data: {key: k, value: 1}",
        &[
            SCRIPTED,
            ("agents/a.yaml", "instructions: Help.\nflavour: mint"),
            ("agents/unused.yaml", "colour: red"),
            ("nodes/either.yaml", "handles: [left, right]\nbody: return 'left'"),
            ("lines.jsonl", "\"one\"\n\"two\"\n"),
        ],
    );
    assert_eq!(project.tenon(&["check"]).expect(0).stderr.matches("warning:").count(), 4);
    let warnings = |arguments: &[&str]| {
        let ran = project.tenon(arguments).expect(0);
        assert!(ran.json_lines().iter().all(|result| result["status"] == "completed"), "{}", ran.stdout);
        assert_has(ran.stderr.as_str(), &["warning: agents/a.yaml:2: the field `flavour` has no effect"]);
        ran.stderr.matches("warning:").count()
    };
    // The second is the run's own, of the dead end that it reached.
    assert_eq!(warnings(&["run", "w", "hi", "--json"]), 2);
    assert_eq!(warnings(&["run", "w", "--each", "lines.jsonl"]), 1);
    assert_eq!(warnings(&["chat", "a", "hi", "--json"]), 1);

    project
        .write("agents/a.yaml", (0..8).map(|number| format!("flavour{number}: mint\n")).collect::<String>());
    assert_has(
        project.tenon(&["chat", "a", "hi"]).expect(0).stderr,
        &["and 3 more, which `tenon check` shows"],
    );
}
