//! The vault, and keys that must show nowhere but in the request that needs them.

use std::fs;
use std::path::Path;

use super::fixture::{Fixture, text};
use super::model::{Prompt, error};
use crate::support::{Response, assert_has};

const KEY: &str = "sk-secret-4711-abcdef";

fn assert_no_key_in(path: &Path) {
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| assert_no_key_in(&entry.unwrap().path()));
    } else if path.is_file() {
        assert!(!String::from_utf8_lossy(&fs::read(path).unwrap()).contains(KEY), "{path:?} holds the key");
    }
}

#[test]
fn variables_are_set_listed_and_removed_and_only_generic_ones_render() {
    let fixture = Fixture::new(&[("agents/a.yaml", "instructions: 'Work for {{var.SHOP}}'")]);
    assert_has(fixture.chat(1, "Hello")["error"]["message"].clone(), &["tenon var set SHOP --generic"]);
    fixture.project.piped(&["var", "set", "KEY"], format!("{KEY}\n")).expect(0);
    fixture.project.tenon(&["var", "set", "SHOP", "Acme", "--generic"]).expect(0);
    for arguments in [&["var", "list"][..], &["var", "list", "--json"]] {
        let listed = fixture.project.tenon(arguments).expect(0).stdout;
        assert!(listed.contains("KEY") && listed.contains("Acme") && !listed.contains(KEY), "{listed}");
    }
    fixture.chat(0, "Hello");
    assert_eq!(fixture.last_prompt().system(), "Work for Acme");

    for fields in ["message: '{{var.KEY}}'", "instructions: '{{var.KEY}}'"] {
        assert_has(fixture.agent(fields).run(1, "Hello")["error"]["message"].clone(), &["KEY", "credential"]);
    }
    assert_eq!(fixture.prompts().len(), 1);
    assert_no_key_in(fixture.project.path());
    fixture.project.tenon(&["var", "remove", "KEY"]).expect(0);
    fixture.project.tenon(&["var", "remove", "KEY"]).expect(2);
    fixture.project.tenon(&["var", "set", "lower", "x"]).expect(2);
}

#[test]
fn a_key_reaches_its_server_after_a_pause_and_is_kept_nowhere() {
    let model = |prompt: &Prompt| match prompt.round() {
        0 => prompt.obey(),
        _ => error(401, "invalid_api_key", &format!("Incorrect API key provided: {KEY}")),
    };
    for (given, header) in [(KEY, format!("Bearer {KEY}")), ("var:KEY", "Bearer {{var.KEY}}".to_owned())] {
        let hook = format!("type: webhook\nconfig: {{url: '$SHOP', headers: {{Authorization: '{header}'}}}}");
        let fixture =
            Fixture::with_servers(&[("tools/hook.yaml", &hook)], model, |_| Some(Response::ok(KEY)));
        fixture.project.tenon(&["var", "set", "KEY", KEY]).expect(0);
        fixture.settings("[grants.hook]\nhttp = ['$SHOP']");
        fixture.agent(&format!("api_key: '{given}', tools: [hook], require_tool_approval: true"));
        for (code, arguments) in [
            (3, &["run", "w", "call hook {}", "--id", "r", "--thread", "t", "--events"][..]),
            (1, &["resume", "r", "--approve", "--events"]),
            (0, &["runs", "show", "r", "--json"]),
            (0, &["runs", "export", "r", "-o", ".tenon/r.jsonl"]),
            (0, &["runs", "backup", ".tenon/backup"]),
            (0, &["tool", "list", "--json"]),
            (0, &["replay", "r"]),
        ] {
            let ran = fixture.project.tenon(arguments).expect(code);
            assert!(!(ran.stdout + &ran.stderr).contains(KEY), "{arguments:?} shows the key");
        }
        assert_no_key_in(&fixture.project.path().join(".tenon"));
        for request in [fixture.model.requests(), fixture.shop.requests()].concat() {
            assert_eq!(request.header("authorization"), Some(&*format!("Bearer {KEY}")));
            assert!(!request.body.contains(KEY));
        }
        assert_eq!(fixture.last_prompt().results(), ["[redacted]"]);
    }
}

#[test]
fn an_agent_s_key_goes_to_no_other_provider() {
    let fixture = Fixture::new(&[("agents/a.yaml", &format!("provider: openai\napi_key: {KEY}"))]);
    fixture.settings("[providers.other]\nbase_url = '$MODEL/other'");
    fixture.agent("agent_ref: a, provider: other, model: any").run(0, "Hello");
    let request = &fixture.model.requests()[0];
    assert_eq!((&*request.path, request.header("authorization")), ("/other/chat/completions", None));
}

#[test]
fn a_corrected_literal_key_is_not_replaced_by_the_provider_s() {
    let fixture = Fixture::new(&[]);
    let fields =
        |key: &str| format!("api_key: {key}, tools: [toolkit:calculator], require_tool_approval: true");
    let paused = fixture.agent(&fields(KEY)).run(3, r#"call calculate_factorial {"number":3}"#);
    fixture.agent(&fields("sk-rotated-0815-abcdef")).project.tenon(&[
        "resume",
        text(&paused["run_id"]),
        "--approve",
    ]);
    assert!(
        fixture.model.requests().iter().all(|request| request.header("authorization") != Some("Bearer test"))
    );
}

#[test]
fn a_file_outside_the_project_may_not_name_a_secret() {
    let (fixture, outsider) = (Fixture::new(&[]), Fixture::new(&[]));
    let file = outsider.agent("api_key: env:HOME").project.path().join("workflows/w.yaml");
    assert_has(
        fixture.project.tenon(&["run", file.to_str().unwrap(), "Hello"]).expect(2).stderr,
        &["secret"],
    );
    assert_eq!(fixture.prompts().len(), 0);
}
