//! The provider that needs no model.

use serde_json::{Value, json};
use tenon_model::{Finish, Message, Request};

use crate::schemas::lead_schema;
use crate::support::*;

const RULES: &str = r#"
    [[scripted.replies]]
    when = { message = "WEATHER", offers = "weather" }
    tool_calls = [{ name = "weather", arguments = { city = "Lisbon" } }, { name = "weather", arguments = "{oops" }]

    [[scripted.replies]]
    when = { after_tool = "weather", user = "lisbon", system = "brief" }
    text = "Tools said: {{message}}"

    [[scripted.replies]]
    when = { structured = true, model = "judge" }
    json = { score = 1 }

    [[scripted.replies]]
    when = { message = "secret" }
    finish = "refusal"
"#;

#[tokio::test]
async fn rules_drive_a_tool_loop_with_no_state() {
    let mut request = with_weather(request("scripted", "m"));
    let asking = take_turn(&models(RULES), &mut request, true).await;
    assert_eq!(
        calls(&asking),
        [["call_1_0", "weather", r#"{"city":"Lisbon"}"#], ["call_1_1", "weather", "{oops"]]
    );
    assert_eq!((asking.finish, asking.usage.cost), (Finish::ToolCalls, Some(0.0)));
    let answer = take_turn(&models(RULES), &mut request, true).await;
    assert_eq!((&*answer.text, answer.finish), ("Tools said: Sunny\nBad arguments", Finish::Stop));
}

#[tokio::test]
async fn a_rule_does_not_answer_its_own_tools_result() {
    let mut request = with_weather(request("scripted", "m"));
    request.messages = vec![Message::user("Hi"), result("a", "Fine weather", false)];
    assert_eq!(take_turn(&models(RULES), &mut request, false).await.text, "Fine weather");
}

#[tokio::test]
async fn other_rules_give_json_or_refuse_and_no_rule_echoes() {
    let models = models(RULES);
    let mut request = request("scripted", "judge");
    assert_eq!(ask(&models, &request, true).await.1, ["Weather ", "in ", "Lisbon?"]);
    request.output_schema = Some(json!({}));
    assert_eq!(ask(&models, &request, false).await.0.unwrap().text, r#"{"score":1}"#);
    let request = Request { messages: vec![Message::user("A secret")], output_schema: None, ..request };
    assert_stopped(ask(&models, &request, false).await.0, Finish::Refusal, "no reason");
}

async fn example(schema: &Value) -> Value {
    let request = Request { output_schema: Some(schema.clone()), ..request("scripted", "m") };
    models("").complete(&request, None, None).await.unwrap().text.parse().unwrap()
}

#[tokio::test]
async fn without_a_rule_a_schema_gets_a_value_that_fits() {
    for schema in [
        lead_schema(),
        json!(true),
        json!({"type": "string", "minLength": 9}),
        json!({"type": ["string", "null"], "maxLength": 2}),
        json!({"type": "string", "pattern": "^\\d+$", "examples": ["12"]}),
        json!({"type": "string", "format": "date-time"}),
        json!({"type": "integer", "exclusiveMinimum": 5, "multipleOf": 5}),
        json!({"type": "integer", "exclusiveMaximum": -2}),
        json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}),
        json!({"type": "array", "minItems": 3, "uniqueItems": true, "items": city_schema()}),
        json!({"type": "array", "minItems": 2, "prefixItems": [{"type": "boolean"}], "items": {"enum": [7]}}),
        json!({"allOf": [city_schema(), {"type": "object", "required": ["more"]}]}),
    ] {
        let value = example(&schema).await;
        let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
        assert!(validator.is_valid(&value), "{value} for {schema}");
    }
}

#[tokio::test]
async fn a_schema_with_no_small_value_still_gets_a_bounded_one() {
    let endless = json!({"properties": {"a": {"$ref": "#"}, "b": {"$ref": "#"}}, "required": ["a", "b"]});
    for schema in [endless, json!({"type": "array", "minItems": u64::MAX, "items": {"$ref": "#"}})] {
        assert!(example(&schema).await.to_string().len() < 2_000_000);
    }
}

#[tokio::test]
async fn embeddings_are_near_when_texts_share_words() {
    let texts = ["Refund my order", "the order's refund", "Sunny in Lisbon"].map(String::from);
    let (vectors, _) = models("").embed("scripted", "m", &texts).await.unwrap();
    let nearness = |other: usize| vectors[0].iter().zip(&vectors[other]).map(|(a, b)| a * b).sum::<f32>();
    assert!((nearness(0) - 1.0).abs() < 1e-6 && nearness(1) > 0.5 && nearness(2) < 0.1);
}
