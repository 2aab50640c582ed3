//! Output and argument schemas, as each provider is sent them.

use serde_json::{Value, json};
use tenon_model::Request;

use crate::support::*;

const IN_PROMPT: &str = "following this JSON Schema";

pub fn lead_schema() -> Value {
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {
            "pattern": {"type": "string", "pattern": "^\\w+$", "description": "A code"},
            "tier": {"$ref": "#/definitions/tier", "description": "How warm"},
            "score": {"oneOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]},
        },
        "required": ["pattern", "tier", "score"],
        "definitions": {"tier": {"type": "string", "const": "hot"}},
    })
}

fn tree_schema() -> Value {
    json!({"type": "object", "properties": {"left": {"$ref": "#"}, "right": {"$ref": "#"}}})
}

async fn structured(provider: &str, model: &str, schema: Value) -> Value {
    sent(&Request { output_schema: Some(schema), ..request(provider, model) }).await
}

fn translated(score: Value, is_closed: bool) -> Value {
    let mut schema = json!({
        "type": "object",
        "properties": {
            "pattern": {"type": "string", "description": r#"A code (pattern: "^\\w+$")"#},
            "tier": {"type": "string", "enum": ["hot"], "description": "How warm"},
            "score": {"anyOf": [score, {"type": "null"}]},
        },
        "required": ["pattern", "tier", "score"],
    });
    if is_closed {
        schema["additionalProperties"] = false.into();
    }
    schema
}

#[tokio::test]
async fn each_provider_gets_the_subset_that_it_takes() {
    let bounded = || json!({"type": "integer", "minimum": 1});
    let noted = json!({"type": "integer", "description": "(minimum: 1)"});
    let strict = json!({"name": "output", "strict": true, "schema": translated(bounded(), true)});
    for (provider, model, pointer, expected, is_in_prompt) in [
        ("openai", "gpt-4o", "/response_format/json_schema", strict.clone(), false),
        ("openai", "llama", "/response_format/json_schema", strict, true),
        ("openai-responses", "gpt-4o", "/text/format/schema", translated(bounded(), true), false),
        ("anthropic", "claude-x", "/output_config/format/schema", translated(noted, true), false),
        (
            "gemini",
            "gemini-2.5-flash",
            "/generationConfig/responseJsonSchema",
            translated(bounded(), false),
            false,
        ),
        ("ollama", "m", "/format", translated(bounded(), false), true),
        (
            "cohere",
            "m",
            "/response_format",
            json!({"type": "json_object", "schema": translated(bounded(), true)}),
            true,
        ),
        ("deepseek", "m", "/response_format", json!({"type": "json_object"}), true),
    ] {
        let body = structured(provider, model, lead_schema()).await;
        assert_eq!(body.pointer(pointer), Some(&expected), "{provider}");
        assert_eq!(body.to_string().contains(IN_PROMPT), is_in_prompt, "{provider}");
    }
}

#[tokio::test]
async fn strict_mode_is_given_up_rather_than_change_what_a_schema_allows() {
    let with = |property: Value| json!({"type": "object", "properties": {"a": property}, "required": ["a"]});
    for schema in [
        json!({"type": "object", "properties": {"optional": {"type": "string"}}}),
        with(json!({"type": "object", "additionalProperties": {"type": "number"}})),
        with(json!({})),
        tree_schema(),
    ] {
        let format = &structured("openai", "gpt-4o", schema.clone()).await["response_format"]["json_schema"];
        assert_eq!((&format["strict"], &format["schema"]), (&json!(false), &schema));
    }
}

#[tokio::test]
async fn a_schema_that_a_provider_cannot_enforce_goes_in_the_prompt() {
    for (provider, model, schema, has_tools, pointer) in [
        ("anthropic", "claude-x", tree_schema(), false, "/output_config"),
        ("gemini", "gemini-3", json!({"$ref": "#"}), false, "/generationConfig/responseJsonSchema"),
        (
            "openai",
            "gpt-4o",
            json!({"type": "array", "items": {"type": "string"}}),
            false,
            "/response_format",
        ),
        ("gemini", "gemini-2.5-flash", city_schema(), true, "/generationConfig/responseMimeType"),
        ("ollama", "m", city_schema(), true, "/format"),
        ("mistral", "m", city_schema(), true, "/response_format"),
    ] {
        let request = Request { output_schema: Some(schema), ..request(provider, model) };
        let body = sent(&if has_tools { with_weather(request) } else { request }).await;
        assert!(body.pointer(pointer).is_none() && body.to_string().contains(IN_PROMPT), "{body}");
    }
}

#[tokio::test]
async fn a_tools_arguments_are_always_a_plain_object() {
    let empty = json!({"type": "object", "properties": {}});
    for (schema, expected) in [
        (Value::Null, empty.clone()),
        (json!({"type": "object"}), empty),
        (
            json!({"properties": {"list": {"type": "array"}, "any": true}, "oneOf": [{"required": ["list"]}]}),
            json!({"type": "object", "properties": {"list": {"type": "array", "items": {}}, "any": {}},
                   "description": r#"(oneOf: [{"required":["list"]}])"#}),
        ),
        (tree_schema(), tree_schema()),
    ] {
        let body = sent(&Request { tools: vec![tool("t", schema)], ..request("anthropic", "m") }).await;
        assert_eq!(body["tools"][0]["input_schema"], expected);
    }
}
