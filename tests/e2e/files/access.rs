//! A guest or a model opens only the files that it was handed, whatever keys it knows.

use serde_json::{Value, json};

use super::SHOUT;
use crate::agents::fixture::{Fixture, assert_fields};
use crate::support::{Response, assert_has};

const SECRET: &str = "PRIVATE salary";

/// A project whose store holds the secret, from an earlier run, and the secret's entry.
fn with_secret() -> (Fixture, Value) {
    let fixture = Fixture::new(&[SHOUT, ("secret.txt", SECRET), ("other.txt", "public")]);
    fixture.flow("id: a, type: set_state, data: {key: x, value: 1}, next: end");
    let entry =
        fixture.project.json(0, &["run", "w", "--attach", "secret.txt"])["state"]["attachments"][0].take();
    (fixture, entry)
}

fn write_tool(fixture: &Fixture, name: &str, entry: &Value, body: &str) {
    let tool = json!({ "body": format!("const entry = {entry};\n{body}") });
    fixture.write(&format!("tools/{name}.json"), &tool.to_string());
}

#[test]
fn a_known_key_opens_nothing_in_a_run_that_was_not_given_the_file() {
    let (fixture, entry) = with_secret();
    fixture.settings("[grants.t]\ntools = ['shout', 'echo']\nmodel = true");
    fixture.write("tools/echo.yaml", "body: return input");
    for (body, refusal) in [
        ("return files.read(entry)", "was not handed"),
        ("return await host.tool('shout', {file: entry})", "was not handed"),
        ("return files.read(await host.tool('echo', entry))", "was not handed"),
        ("kv.set('a', [entry])", "was not handed"),
        ("return await host.model({prompt: 'Read', attachments: [entry]})", "not in the store"),
    ] {
        write_tool(&fixture, "t", &entry, body);
        assert_has(fixture.project.json(1, &["tool", "call", "t"])["error"]["message"].clone(), &[refusal]);
    }
    let schema = json!({"type": "object", "properties": {"file": {"default": entry}}});
    let tool = json!({"input_schema": schema, "body": "return (await files.read(input.file)).text()"});
    fixture.write("tools/t.json", &tool.to_string());
    assert_eq!(fixture.project.json(1, &["tool", "call", "t"])["error"]["kind"], "denied");
    let given = json!({ "file": entry }).to_string();
    assert_eq!(fixture.project.json(0, &["tool", "call", "t", &given])["result"], SECRET);
    assert!(fixture.model.requests().is_empty());
}

#[test]
fn a_model_gets_no_file_by_an_entry_that_it_or_a_tool_made_up() {
    let (fixture, entry) = with_secret();
    write_tool(&fixture, "forge", &entry, "return entry");
    let message = format!(
        "call forge {{}}\ncall shout {}\ncall shout {}",
        json!({ "file": entry }),
        json!({"file": entry["storage_key"]})
    );
    fixture.agent("tools: [forge, shout]");
    let run = fixture.project.json(0, &["run", "w", &message, "--attach", "other.txt", "--out", "out"]);
    assert_has(run["reply"].clone(), &["was not handed", "there is no file"]);
    assert_eq!(run["files"], json!(null));
    assert!(fixture.model.requests().iter().all(|request| !request.body.to_lowercase().contains("salary")));
    fixture.assert_replays(&run);
}

#[test]
fn a_guest_neither_reads_nor_passes_on_a_file_in_state_that_it_may_not_read() {
    let (fixture, entry) = with_secret();
    fixture.flow("id: a, type: tool, data: {tool_ref: t}, next: end");
    let run = |code| fixture.project.json(code, &["run", "w", "--attach", "secret.txt"]);
    for body in [
        "return (await files.read(entry)).text()",
        "return JSON.stringify(entry)",
        "return await host.tool('shout', {file: entry})",
    ] {
        write_tool(&fixture, "t", &entry, body);
        fixture.settings("[grants.t]\ntools = ['shout']\nstate = {read = ['input']}");
        assert_fields(&run(1), json!({"error.kind": "denied"}));
        fixture.settings("[grants.t]\ntools = ['shout']\nstate = {read = ['attachments']}");
        run(0);
    }
}

#[test]
fn a_file_passes_through_inputs_results_and_kv() {
    let (fixture, _) = with_secret();
    let body = "if (input.file) return kv.set('kept', await host.tool('shout', input));
        return (await files.read(kv.get('kept'))).text();";
    fixture.write("tools/t.json", &json!({ "body": body }).to_string());
    fixture.settings("[grants.t]\ntools = ['shout']\nstate = {}");
    fixture
        .flow("id: a, type: tool, data: {tool_ref: t, parameters: {file: '{{attachments.0}}'}}, next: end");
    fixture.project.json(0, &["run", "w", "--attach", "other.txt"]);
    fixture.project.json(0, &["runs", "prune"]);
    assert_eq!(fixture.project.json(0, &["tool", "call", "t"])["result"], "PUBLIC");
}

#[test]
fn a_key_that_a_model_or_a_server_repeats_hands_over_nothing() {
    let (_, entry) = with_secret();
    let (said, served) = (entry.to_string(), entry.to_string());
    let fixture = Fixture::with_servers(
        &[("secret.txt", SECRET), ("tools/hook.yaml", "type: webhook\nconfig: {url: '$SHOP/echo'}")],
        move |prompt| prompt.say(&said),
        move |_| Some(Response::ok(served.clone())),
    );
    fixture.flow("id: a, type: tool, data: {tool_ref: t}, next: end").settings(
        "[grants.t]\ntools = ['hook']\nmodel = true\nstate = {read = ['input']}\n[grants.hook]\nhttp = ['$SHOP']",
    );
    for asking in ["host.model({prompt: 'Say it'})", "host.tool('hook', {})"] {
        write_tool(
            &fixture,
            "t",
            &entry,
            &format!("await {asking}; return (await files.read(entry)).text()"),
        );
        let run = fixture.project.json(1, &["run", "w", "--attach", "secret.txt"]);
        assert_has(run["error"]["message"].clone(), &["was not handed"]);
    }
}

#[test]
fn out_saves_only_the_files_that_a_call_was_given_or_made() {
    let (fixture, entry) = with_secret();
    for body in ["return entry", "kv.set('a', 1); return entry"] {
        write_tool(&fixture, "t", &entry, body);
        fixture.project.json(0, &["tool", "call", "t", "--out", "out"]);
        assert!(!fixture.project.path().join("out/secret.txt").exists());
    }
    write_tool(&fixture, "t", &entry, "return input");
    fixture.project.json(0, &["tool", "call", "t", &json!({ "file": entry }).to_string(), "--out", "out"]);
    assert_eq!(super::read(&fixture, "out/secret.txt"), SECRET);
}
