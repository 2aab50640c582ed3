//! Answers that must fit a schema.

use serde_json::json;

use super::fixture::{Fixture, assert_fields, text};
use crate::support::assert_has;

const LEAD: (&str, &str) = (
    "schemas/Lead.json",
    r#"{"type": "object", "required": ["tier", "seats"], "additionalProperties": false,
        "properties": {"tier": {"enum": ["hot", "cold"]}, "seats": {"type": "integer", "minimum": 1}}}"#,
);
const HOT: &str = r#"{"tier":"hot","seats":40}"#;

#[test]
fn conditions_branch_on_the_fields_of_an_answer() {
    let fixture = Fixture::new(&[LEAD, ("agents/a.yaml", "output_class: Lead")]);
    let inline = format!("output_schema: {}", LEAD.1.replace('\n', ""));
    for (kind, fields) in [
        ("llm", r"structured: true, output_class: 'App\Neuron\Lead', stream: true"),
        ("agent", &inline),
        ("agent", "agent_ref: a"),
    ] {
        fixture.flow(&format!(
            "id: a, type: {kind}, data: {{output_key: lead, {fields}}}, next: c
             id: c, type: condition, data: {{state_key: lead.tier, operator: equals, value: hot}}, next: {{'true': call, 'false': end}}
             id: call, type: stop, data: {{reply: 'Sell {{{{lead.seats}}}}'}}"
        ));
        assert_fields(&fixture.run(0, HOT), json!({"reply": "Sell 40", "state.lead.seats": 40}));
        assert_ne!(fixture.run(0, r#"{"tier":"cold","seats":1}"#)["reply"], "Sell 1");
        let native = json!({"type": "json_schema", "json_schema.schema.required": ["tier", "seats"]});
        assert_fields(&fixture.last_prompt().0["response_format"], native);
    }
    assert_eq!(
        fixture.project.tenon(&["chat", "a", HOT]).expect(0).json(),
        json!({"tier": "hot", "seats": 40})
    );
    assert_eq!(fixture.agent("agent_ref: a, structured: false").run(0, "prose")["reply"], "prose");
}

#[test]
fn json_is_found_in_prose_and_in_a_fence() {
    let fixture = Fixture::new(&[LEAD]);
    fixture.agent("output_class: Lead");
    let draft = HOT.replace("40", "4");
    for answer in [
        format!("Voilà [1]: {HOT}. Enjoy!"),
        format!("See [1]:\n```json\n{HOT}\n``` and not {{}}"),
        format!("<think>Perhaps {draft}</think>{HOT}"),
    ] {
        assert_eq!(fixture.run(0, &answer)["state"]["reply"]["seats"], 40);
    }
    assert_eq!(fixture.prompts().len(), 3);
    fixture.run(1, &format!("It could be {draft}, but it is {HOT}"));
    assert_has(*fixture.last_prompt().texts("user").last().unwrap(), &["several JSON values"]);
}

#[test]
fn the_model_is_told_its_errors_once() {
    let fixture = Fixture::with_model(&[LEAD], |prompt| match prompt.texts("user")[..] {
        [first, _] if first.contains("warm") => prompt.say(HOT),
        _ => prompt.say(prompt.texts("user")[0]),
    });
    let run = fixture.agent("output_class: Lead").run(0, r#"{"tier":"warm","seats":0}"#);
    assert_has(fixture.last_prompt().user(), &["tier", "seats"]);
    assert_eq!(run["state"]["reply"]["tier"], "hot");
    fixture.assert_replays(&run);

    for answer in [r#"{"tier":"hot"}"#, "é```é{é", &"[".repeat(10_000)] {
        let before = fixture.prompts().len();
        let failed = fixture.run(1, answer);
        assert_eq!((text(&failed["error"]["kind"]), fixture.prompts().len() - before), ("model", 2));
    }
}
