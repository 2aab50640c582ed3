//! What newcomers type, and what they are told.

use std::fs;

use serde_json::json;

use super::{assert_fields, body, column, failure_of, project};
use crate::support::{CommandOutput, Project, assert_has};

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
        (2, "[plugins]\nrequire_approval = ['t']", "above the first [table]"),
        (2, "[signers]\nrequire_signatures = true", "above the first [table]"),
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
        (0, "[providers.openai]\napi_key = '{var.K}'", "{{var.NAME}}"),
        (0, "[providers.openai]\nheaders = {A = 'Bearer var:K'}", "{{var.NAME}}"),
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
        (0, TOOL, "input_schema: {properties: {}, requierd: [id]}\nbody: return 1", "`required`?"),
        (0, TOOL, "input_schema: {properties: {n: {maximun: 5}}}\nbody: return 1", "`maximum`?"),
        (2, TOOL, "body: >\n  // one\n  return 1", "`body: |`"),
        (2, TOOL, "body: 'const a = 1 // one\n  return a'", "`body: |`"),
        (0, TOOL, "language: js #2020\ndescription: A b  #1\nbody: >\n  return 1 // one\n", "No problems"),
        (0, TOOL, "body: >\n  return 'https://example.com'", "No problems"),
        (2, TOOL, "description: Café #1 in town\nbody: return 1", "quote the text"),
        (0, TOOL, "description: 'No. #1' #2\nidempotent: true #3\nbody: return 1 # 4", "No problems"),
        (0, "agent/a.yaml", AGENT.1, "rename it to agents/"),
        (2, TOOL, "input_schema: {type: Object}\nbody: return 1", "required: [id]"),
        (2, TOOL, "input_schema: {pattern: 'a(?=b)c'}\nbody: return 1", "look around"),
        (0, TOOL, &body("async function run(input) {\n  return 1;\n}"), "defines `run` and never calls it"),
        (0, TOOL, &body("function run() {\n  return 1;\n}\nreturn run();"), "No problems"),
        (0, TOOL, "input_schema: {type: object, description: Anything}\nbody: return 1", "No problems"),
    ] {
        assert_has(check(code, &[SCRIPTED, (file, text)]), &[remedy]);
    }

    let project = Project::new(&[(TOOL, "body: return process.env.KEY")]);
    assert_has(project.tenon(&["check"]).expect(0).stderr, &["tools/t.yaml:1", "is empty", "`http` grant"]);
    project.add_guest("csv").json(0, &["plugin", "install", "csv.wasm"]);
    project.write(AGENT.0, "tools: [plugin:csv]");
    assert_has(project.tenon(&["check"]).expect(2).stderr, &["`csv/TOOL`", "`toolkit:csv`"]);
    assert_has(project.tenon(&["tool", "call", "parse"]).expect(2).stderr, &["`csv/TOOL`"]);
}

#[test]
fn a_mistake_in_a_node_names_its_remedy() {
    for (code, node, remedy) in [
        (2, "type: condition, data: {state_key: k, value: x}, next: {true: end}", "`operator: equals`"),
        (0, "type: condition, data: {state_key: 'l[0]'}, next: {true: end}", "`list.0`"),
        (0, "type: set_state, data: {value: 'A {{ l[0].name }}'}, next: end", "`list.0`"),
        (0, "type: set_state, data: {value: '{{input | upper}}'}, next: end", "no filter"),
        (0, "type: set_state, data: {value: {a: '{{input}}'}}, next: end", "stored as written"),
        (0, "type: set_state, data: {value: '{{a}}[0] | {{[1]}}'}, next: end", "No problems"),
        (0, "type: loop, next: {continue: a, exit: end}", "`on_limit: exit`"),
        (0, "type: delay, retries: 3, next: end", "did you mean `retry`?"),
        (2, "type: delay, next: {default: end, eror: end}", "did you mean `error`?"),
    ] {
        assert_has(project(&format!("id: a, {node}"), &[]).tenon(&["check"]).expect(code).stderr, &[remedy]);
    }
}

#[test]
fn a_loop_without_a_rule_counts_and_digits_that_are_text_stay_text() {
    let counting = project(
        "id: a, type: loop, data: {max_steps: 3, on_limit: exit}, next: {continue: b, exit: end}
         id: b, type: set_state, data: {key: 'passes.{append}', value: 1}, next: a",
        &[],
    );
    assert_eq!(counting.json(0, &["run", "w", "hi"])["state"]["passes"], json!([1, 1, 1]));

    for (rule, message, holds) in
        [("'12', strict: true", "12", "yes"), ("'01234'", "01234", "yes"), ("'01234'", "1234", "no")]
    {
        let nodes = format!(
            "id: a, type: condition, data: {{operator: equals, value: {rule}}}, next: {{true: b, false: c}}
             id: b, type: set_state, data: {{key: reply, value: 'yes'}}, next: end
             id: c, type: set_state, data: {{key: reply, value: 'no'}}, next: end"
        );
        assert_eq!(
            project(&nodes, &[]).json(0, &["run", "w", message])["reply"],
            holds,
            "{rule} and {message}"
        );
    }
}

#[test]
fn a_js_body_loses_no_data_without_a_word() {
    let project = Project::new(&[]);
    for (code, remedy) in [
        ("kv.set('k', {seen: new Set([1])})", "[...set]"),
        ("return new Map([[1, 2]])", "Object.fromEntries"),
        ("return [1, 2].map(async (n) => n)", "Promise.all"),
        ("await fetch('https://example.com', {redirect: 'never'})", "manual"),
    ] {
        project.write("tools/t.yaml", body(code));
        assert_has(failure_of(&project, "t", json!({}), "guest_error"), &[remedy]);
    }
    for code in ["state.total = 1", "return state.total"] {
        project.write("nodes/n.yaml", body(code));
        assert_has(
            project.tenon(&["node", "call", "n", "{}"]).expect(1).stderr,
            &["`total`", "state.set(path"],
        );
    }
    let own = "const own = new Map(); own.toJSON = () => 'own';";
    project.write(
        "tools/t.yaml",
        body(&format!("{own} return [new RangeError('far'), 'toJSON' in new Set(), own]")),
    );
    let result = project.json(0, &["tool", "call", "t", "{}"]);
    assert_eq!(result["result"], json!([{"name": "RangeError", "message": "far"}, false, "own"]));
}

#[test]
fn a_source_s_ending_gives_its_language() {
    let project =
        Project::new(&[("tools/t.yaml", "source: t.ts"), ("tools/t.ts", "const n: number = 2; return n")]);
    assert_eq!(project.json(0, &["tool", "call", "t", "{}"])["result"], 2);
}

#[test]
fn an_approval_under_the_wrong_name_or_in_the_wrong_place_is_an_error() {
    const TOOL: (&str, &str) = ("tools/t.yaml", "body: return 1");
    const NODE: (&str, &str) = ("nodes/n.yaml", "config_schema: {properties: {}}\nbody: return");
    for (file, text, remedy) in [
        (TOOL.0, "needs_approval: true\nbody: return 1", "write `require_approval`"),
        (TOOL.0, "require_tool_approval: true\nbody: return 1", "write `require_approval`"),
        (NODE.0, "requiresConfirmation: yes\nbody: return", "write `require_approval`"),
        (AGENT.0, "require_approval: [t]", "write `require_tool_approval`"),
        (AGENT.0, "tools: [{ref: t, require_approval: true}]", "in tenon.toml"),
    ] {
        let project = Project::new(&[SCRIPTED, TOOL]);
        project.write(file, text);
        assert_has(project.tenon(&["check"]).expect(2).stderr, &["nothing would wait for a person", remedy]);
    }
    for node in
        ["type: tool, data: {tool_ref: t, require_approval: true}", "type: n, data: {require_approval: true}"]
    {
        let refused = project(&format!("id: a, {node}"), &[TOOL, NODE]).tenon(&["run", "w", "hi"]).expect(2);
        assert_has(refused.stderr, &["nothing would wait for a person"]);
    }
    check(0, &[(TOOL.0, "needs_approval: false\nbody: return 1")]);
}

#[test]
fn the_wrong_folder_or_the_wrong_command_is_pointed_out() {
    let project = Project::new(&[]);
    assert_has(project.tenon(&["run", "hello"]).expect(2).stderr, &["not a project", "tenon init"]);
    assert_has(project.tenon(&["runs", "backup", "nightly"]).expect(2).stderr, &["nothing is backed up"]);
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
    project.piped(&["var", "set", "QUERY", "-", "--generic"], b"piped\n").expect(0);
    assert_fields(&project.json(0, &["var", "list"]), json!({"0.value": "piped"}));
}

#[test]
fn a_line_that_cannot_be_read_fails_a_chat() {
    let ran = Project::new(&[SCRIPTED, AGENT]).piped(&["chat", "a"], b"one\ncaf\xe9\nthree\n").expect(2);
    assert_has(ran.stderr, &["UTF-8"]);
}

#[test]
fn a_problem_quotes_no_key() {
    for file in [
        ("tenon.toml", "[providers.openai]\napi_key = sk-literal-98765"),
        ("agents/a.json", r#"{"api_key": "sk-literal-98765", "temprature": 1}"#),
    ] {
        let said = check(2, &[file]);
        assert!(said.contains(file.0) && !said.contains("98765"), "{said}");
    }
}

#[test]
fn a_vault_under_another_key_is_not_taken_for_an_empty_one() {
    let grant = "[grants.t]\nhttp = [{url = 'https://example.com', query = {k = 'var:K'}}]";
    let project = Project::new(&[("tenon.toml", grant), ("tools/t.yaml", "body: return 1")]);
    project.json(0, &["var", "set", "K", "value"]);
    let checked: CommandOutput =
        project.command(&["check"]).env("TENON_VAULT_KEY", "ab".repeat(32)).output().unwrap().into();
    assert!(
        checked.stderr.contains("vault") && !checked.stderr.contains("has no value"),
        "{}",
        checked.stderr
    );
}

#[test]
fn a_journal_that_is_cut_before_its_first_step_tests_nothing() {
    let project = project("id: a, type: set_state, next: end", &[]);
    project.json(0, &["run", "w", "--id", "r"]);
    project.json(0, &["runs", "export", "r", "-o", "r.jsonl"]);
    let journal = fs::read_to_string(project.path().join("r.jsonl")).unwrap();
    project.write("r.jsonl", journal.split_inclusive('\n').next().unwrap());
    assert_has(project.tenon(&["replay", "r.jsonl"]).expect(2).stderr, &["no step"]);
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
