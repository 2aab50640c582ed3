//! `reasoning`, `provider_options` and `tool_choice`, and who may set them.

use serde_json::{Value, json};

use super::fixture::{CALL_REFUND, Fixture, REFUND, agent, assert_fields, column, events_named, flow, text};
use super::model::Prompt;
use crate::support::assert_has;

fn sent(fixture: &Fixture, key: &str) -> Value {
    fixture.prompts().iter().map(|prompt| prompt.0[key].clone()).collect()
}

#[test]
fn mistakes_are_reported_with_their_remedy() {
    let fixture = Fixture::new(&[REFUND]);
    for (fields, parts) in [
        ("reasoning: true", ["`reasoning` cannot be `true`", "`medium`"]),
        ("fallback: [gpt-5]", ["`gpt-5` does not name", "PROVIDER/MODEL"]),
        ("fallback: [opnai/x]", ["no provider `opnai`", "openai"]),
        ("fallbacks: [openai/x]", ["no field `fallbacks`", "`fallback`"]),
        ("provider_options: seed", ["must be an object", "seed: 7"]),
        ("provider_options: {messages: []}", ["provider_options", "`messages`"]),
        ("tool_choice: required", ["requires a tool", "`tools`"]),
        ("tool_choice: refnd, tools: [refund]", ["`refnd`", "did you mean `refund`"]),
        ("tool_choice: {type: function}", ["must be text", "`required`"]),
    ] {
        fixture.agent(fields);
        let said = fixture.project.tenon(&["check"]).expect(2).stderr;
        assert_has(said, &[&parts[..], &["workflows/w.yaml"]].concat());
    }
    fixture.agent("").settings("[providers.ollama]\nprovider_options = {model = 'other'}");
    assert_has(fixture.project.tenon(&["check"]).expect(2).stderr, &["tenon.toml", "`model`"]);
}

#[test]
fn reasoning_is_read_as_people_type_it_and_a_guest_may_set_it() {
    let fixture = Fixture::new(&[(
        "tools/t.yaml",
        "body: \"return await host.model({prompt: 'Hi', reasoning: 'none'})\"",
    )]);
    let script = "[model]\nprovider = 'scripted'\n[[providers.scripted.replies]]\nreasoning = 'Hmm.'";
    fixture.settings(&format!("{script}\n[grants.t]\nmodel = true"));
    let thought =
        || fixture.spans(&fixture.run(0, "Hello"), "effect", "model")[0]["result"]["reasoning"].clone();
    for level in ["none", "no", "off", "false", "None"] {
        fixture.agent(&format!("reasoning: {level}"));
        assert_eq!(thought(), Value::Null, "{level}");
    }
    fixture.agent("reasoning: High");
    assert_eq!(thought(), "Hmm.");
    fixture.flow("id: t, type: tool, data: {tool_ref: 'tool:t'}, next: end");
    assert_eq!(thought(), Value::Null);
}

#[test]
fn provider_options_are_data_and_stay_with_their_provider() {
    let fixture = Fixture::new(&[(
        "agents/a.yaml",
        "{provider: openai, provider_options: {user: '{{input}}', seed: 7}}",
    )]);
    fixture.settings("[providers.other]\nbase_url = '$MODEL/v1'\napi_key = 'k'");
    fixture.agent("agent_ref: a").run(0, "Hello");
    fixture.agent("agent_ref: a, provider: other, model: m").run(0, "Hello");
    assert_eq!(
        (sent(&fixture, "user"), sent(&fixture, "seed")),
        (json!(["{{input}}", null]), json!([7, null]))
    );
}

#[test]
fn only_the_projects_own_files_set_provider_options() {
    let fixture = Fixture::new(&[REFUND, ("agents/a.yaml", "{tools: [refund], fallback: [openai/dear]}")]);
    fixture.agent("provider_options: {seed: 7}");
    let refused = fixture.project.tenon(&["export", "workflow", "w", "-o", "w.tenon"]).expect(2);
    assert_has(refused.stderr, &["a bundle may not set `provider_options`"]);
    let elsewhere = tempfile::tempdir().unwrap();
    let outside = elsewhere.path().join("w.yaml");
    std::fs::rename(fixture.project.path().join("workflows/w.yaml"), &outside).unwrap();
    let refused = fixture.project.tenon(&["run", outside.to_str().unwrap(), "Hello"]).expect(2);
    assert_has(refused.stderr, &["outside the project may not set"]);

    let served = fixture.serve("[tenants.t]\nshared = ['agent:a']\nmodels = ['openai/cheap']");
    let tenant = fixture.tenant(&served, "t");
    for (fields, part) in [
        ("provider: openai, model: cheap, provider_options: {seed: 7}", "may not set `provider_options`"),
        ("agent_ref: a, provider_options: {seed: 7}", "may not set `provider_options`"),
        ("provider: openai, model: cheap, fallback: [openai/dear]", "dear"),
        ("agent_ref: a, fallback: [openai/dear]", "dear"),
        ("agent_ref: a, tool_choice: refund", "chooses its own tools"),
    ] {
        assert_has(tenant.put(422, "workflows/w", flow(&agent(fields))).to_string(), &[part]);
    }
    assert!(fixture.prompts().is_empty());
}

#[test]
fn a_tool_is_forced_in_the_first_round_only_also_across_a_pause() {
    let fixture = Fixture::new(&[REFUND]);
    fixture
        .agent("tools: [refund], tool_choice: 'tool:refund', require_tool_approval: true, tool_max_runs: 1");
    let run = fixture.resume(0, &fixture.run(3, CALL_REFUND), &["--approve"]);
    assert_eq!(run["reply"], "done 1");
    assert_eq!(
        sent(&fixture, "tool_choice"),
        json!([{"type": "function", "function": {"name": "refund"}}, null])
    );
    fixture.assert_replays(&run);
}

#[test]
fn a_model_that_ignores_the_choice_is_reminded_once_and_its_reply_is_not_used() {
    let model = |prompt: &Prompt| match (prompt.texts("user").concat(), prompt.round()) {
        (said, 0) if said.contains("Willing") && said.contains("You must now") => prompt.call(CALL_REFUND),
        (_, 0) => prompt.say("I have refunded it."),
        _ => prompt.say("Paid."),
    };
    let fixture =
        Fixture::with_model(&[REFUND, ("agents/a.yaml", "{tools: [refund], tool_choice: required}")], model);
    let events =
        fixture.project.tenon(&["chat", "a", "Willing", "--thread", "t", "--events"]).expect(0).json_lines();
    assert_eq!(column(&events_named(&events, "token"), "delta"), json!(["Paid."]));
    let kept = fixture.project.json(0, &["transcript", "t"]).to_string();
    assert!(!kept.contains("You must") && !kept.contains("I have"), "{kept}");

    let failed = fixture.project.json(1, &["chat", "a", "Stubborn"]);
    assert_has(text(&failed["error"]["message"]), &["`tool_choice`", "also after it was told"]);
    assert_eq!(fixture.prompts().len(), 5);

    let fixture = Fixture::with_model(&[REFUND], |prompt| prompt.call(CALL_REFUND));
    assert_eq!(fixture.agent("tools: [refund], tool_choice: none").run(1, "Pay")["error"]["kind"], "model");
    assert_eq!(fixture.orders(), json!([]));
}

#[test]
fn the_scripted_provider_obeys_the_choice_beside_a_schema() {
    let fixture = Fixture::new(&[REFUND]);
    fixture.settings("[[providers.scripted.replies]]\nwhen = {message = 'pay'}\ntool_calls = [{name = 'refund', arguments = {amount = 5}}]");
    assert_eq!(
        fixture.agent("provider: scripted, tools: [refund], tool_choice: none").run(0, "pay")["reply"],
        "pay"
    );
    assert_eq!(fixture.orders(), json!([]));
    let schema = "{type: object, properties: {ok: {const: true}}, required: [ok]}";
    fixture
        .agent(&format!("provider: scripted, tools: [refund], tool_choice: refund, output_schema: {schema}"));
    assert_fields(&fixture.run(0, "Hello"), json!({"state.reply.ok": true}));
    assert_eq!(fixture.shop.requests().len(), 1);
}

#[test]
fn a_setting_that_a_model_refuses_is_one_warning_however_many_rounds() {
    let fixture = Fixture::with_model(&[REFUND], |prompt| match prompt.0.get("temperature") {
        Some(_) => {
            let message = "Unsupported parameter: 'temperature' is not supported with this model.";
            super::model::error(400, "unsupported_parameter", message)
        }
        None => prompt.obey(),
    });
    fixture.agent("model: own, temperature: 0.2, tools: [refund], require_tool_approval: true");
    let paused = fixture.run(3, &[CALL_REFUND; 2].join("\n\n"));
    let run = fixture.resume(0, &fixture.resume(3, &paused, &["--approve"]), &["--approve"]);
    assert_eq!(run["warnings"].as_array().unwrap().len(), 1);
    let warning = &run["warnings"][0]["message"];
    assert_has(text(warning), &["temperature"]);
    fixture.project.tenon(&["runs", "export", text(&run["run_id"]), "-o", "r.jsonl"]).expect(0);
    let journal = std::fs::read_to_string(fixture.project.path().join("r.jsonl")).unwrap();
    assert_eq!(journal.matches(&warning.to_string()).count(), 1);
}
