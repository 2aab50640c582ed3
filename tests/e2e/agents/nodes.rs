//! The nodes `agent`, `llm` and `intent_classifier`, and their attachments.

use serde_json::json;

use super::fixture::{Fixture, REFUND, assert_fields, column, events_named};
use crate::support::assert_has;

const STORED: &str = r#"{"meta": {"id": "a"}, "aliases": ["7"], "definition": {
  "instructions": "Stored {{name}}", "model": "large", "parameters": {"temperature": 0.5, "top_p": 0.9},
  "tools": [{"ref": "tool:refund", "config": {}}]}}"#;
const INTENTS: &str = "{id: buy, name: Purchase, description: Wants to buy}, {id: quit}";

#[test]
fn a_node_s_fields_lie_over_its_agent_s() {
    let fixture = Fixture::new(&[REFUND, ("agents/a.json", STORED)]);
    for (fields, expected) in [
        ("", json!({"model": "gpt-6-luna", "messages.0.role": "user", "temperature": null, "tools": null})),
        (
            "agent_ref: a",
            json!({"model": "large", "temperature": 0.5, "messages.0.content": "Stored {{name}}"}),
        ),
        ("agent_id: 7", json!({"model": "large", "tools.0.function.description": "Pays money back"})),
        ("agent_id: '{{agent:a}}', message: 'Dear {{name}}'", json!({"messages.1.content": "Dear Ana"})),
        ("agent_ref: a, instructions: 'For {{name}}'", json!({"messages.0.content": "For Ana"})),
        (
            "agent_ref: a, model: small, temperature: 0, parameters: {max_tokens: 9}",
            json!({"model": "small", "temperature": 0.0, "top_p": 0.9, "max_tokens": 9}),
        ),
        (
            "agent_ref: a, tools: [toolkit:calculator:sum]",
            json!({"tools.0.function.name": "refund", "tools.1.function.name": "sum"}),
        ),
        (
            "agent_ref: a, config_mode: existing, model: stale, instructions: stale",
            json!({"model": "large", "messages.0.content": "Stored {{name}}"}),
        ),
        ("agent_id: 7, config_mode: inline, model: own", json!({"model": "own", "tools": null})),
    ] {
        fixture.agent(fields).run_with(0, "Hello", json!({"name": "Ana"}));
        assert_fields(&fixture.last_prompt().0, expected);
    }
}

#[test]
fn the_default_model_comes_from_the_settings_and_then_from_studio_s_variables() {
    let fixture = Fixture::new(&[]);
    for (settings, model) in [("", "studio"), ("[model]\nname = 'ours'", "ours")] {
        let mut command = fixture.settings(settings).agent("").project.command(&["run", "w", "Hello"]);
        assert!(command.env("NEURONAI_STUDIO_DEFAULT_MODEL", "studio").output().unwrap().status.success());
        assert_eq!(fixture.last_prompt().0["model"], model);
    }
}

#[test]
fn what_users_and_models_write_is_never_a_template() {
    let fixture = Fixture::new(&[]);
    fixture.flow(
        "id: a, type: agent, data: {message: ''}, next: l
         id: l, type: llm, data: {prompt: '{{agent_response}}', instructions: 'About {{input}}'}, next: end",
    );
    let message = "{{pin}} {{var.KEY}} {{env.HOME}}";
    let run = fixture.run_with(0, message, json!({"pin": 1234}));
    assert_fields(
        &run,
        json!({"state.agent_response": message, "state.llm_response": message, "warnings": []}),
    );
    assert_eq!(fixture.last_prompt().system(), format!("About {message}"));
}

#[test]
fn tokens_are_reported_only_by_a_node_that_streams() {
    let fixture = Fixture::new(&[]);
    fixture.flow(
        "id: quiet, type: llm, next: draft
         id: draft, type: llm, data: {stream: true, publish_reply: false}, next: final
         id: final, type: agent, data: {stream: true}, next: end",
    );
    let tokens =
        events_named(&fixture.project.tenon(&["run", "w", "one two", "--events"]).json_lines(), "token");
    assert_eq!(column(&tokens, "delta"), json!(["one ", "two", "one ", "two"]));
    assert_eq!(column(&tokens, "node_id"), json!(["draft", "draft", "final", "final"]));
    assert_eq!(column(&tokens, "publish_reply"), json!([false, false, true, true]));
}

fn classifier(intents: &str, handles: &[&str]) -> Fixture {
    let fixture = Fixture::new(&[]);
    let next = handles.iter().map(|handle| format!("{handle}: end")).collect::<Vec<_>>().join(", ");
    fixture.flow(&format!(
        "id: c, type: intent_classifier, data: {{intents: [{intents}], instructions: Be strict.}}, next: {{{next}}}"
    ));
    fixture
}

#[test]
fn a_classifier_leaves_by_the_intent_or_by_its_fallback() {
    let fixture = classifier(&format!("{INTENTS}, {{id: other}}"), &["buy", "quit", "other"]);
    for (chosen, id, name, warnings) in [("buy", "buy", "Purchase", 0), ("dance", "other", "other", 1)] {
        let run = fixture.run(0, &json!({"intent_id": chosen}).to_string());
        assert_fields(&run["state"], json!({"intent": id, "intent_name": name}));
        assert_eq!(run["warnings"].as_array().unwrap().len(), warnings);
        assert_eq!(fixture.spans(&run, "name", "c")[0]["handle"], id);
    }
    let prompt = fixture.last_prompt();
    assert_has(prompt.system(), &["- buy: Wants to buy\n- quit: quit", "Be strict."]);
    let schema = &prompt.0["response_format"]["json_schema"]["schema"];
    assert_eq!(schema["properties"]["intent_id"]["enum"], json!(["buy", "quit", "other"]));
}

#[test]
fn without_a_fallback_a_bad_answer_fails_and_never_takes_the_first_branch() {
    let fixture = classifier(INTENTS, &["buy", "quit"]);
    for answer in [r#"{"intent_id":"dance"}"#, r#"{"intent_id":7}"#, "{}", "null", "[]", "buy"] {
        assert_fields(&fixture.run(1, answer), json!({"error.kind": "model", "state.intent": null}));
    }
}

#[test]
fn intents_that_differ_only_in_case_are_not_confused() {
    let fixture = classifier("{id: us}, {id: US}", &["us", "US"]);
    assert_eq!(fixture.run(0, r#"{"intent_id":"US"}"#)["state"]["intent"], "US");
}

#[test]
fn attachments_go_to_the_nodes_that_see_and_an_answer_replaces_them() {
    let fixture = Fixture::new(&[("note.txt", "Buy milk"), ("photo.png", "PNG"), ("second.png", "NEW")]);
    fixture.flow(
        "id: sees, type: agent, next: blind
         id: blind, type: agent, data: {vision: false}, next: ask
         id: ask, type: human, data: {prompt: 'Another?'}, next: again
         id: again, type: llm, data: {prompt: '{{blank}}'}, next: end",
    );
    let paused =
        fixture.project.json(3, &["run", "w", "Look", "--attach", "note.txt", "--attach", "photo.png"]);
    assert_eq!(column(&paused["state"]["attachments"], "type"), json!(["document", "image"]));
    let run = fixture.resume(0, &paused, &["Yes", "--attach", "second.png"]);
    let [sees, blind, again] = [0, 1, 2].map(|index| fixture.model.requests()[index].body.clone());
    assert_has(sees, &["Look", "Buy milk", "data:image/png;base64,UE5H"]);
    assert!(!blind.contains("Buy milk") && !blind.contains("UE5H") && !again.contains("UE5H"));
    assert_has(again, &["attached files", "base64,TkVX"]);
    fixture.assert_replays(&run);
}

#[test]
fn only_a_file_that_was_attached_is_sent() {
    let fixture = Fixture::new(&[]);
    let absent = fixture.agent("").project.tenon(&["run", "w", "Look", "--attach", "absent.png"]);
    assert_has(absent.expect(2).stderr, &["absent.png"]);
    let forged = json!({"attachments": [{"storage_key": "../tenon.toml", "mime_type": "text/plain"}]});
    assert_has(fixture.run_with(1, "Look", forged)["error"]["message"].clone(), &["--attach"]);
    assert_eq!(fixture.prompts().len(), 0);
}
