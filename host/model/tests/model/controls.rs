//! How `reasoning`, `tool_choice` and `provider_options` reach each protocol.

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_graph::{Reasoning, ToolChoice};
use tenon_model::Request;

use crate::support::*;

#[tokio::test]
async fn each_protocol_spells_a_level_of_reasoning_in_its_own_way() {
    use Reasoning::{High, Low, Medium, None as Off};
    let thinking = "/generationConfig/thinkingConfig";
    for (provider, model, level, pointer, expected) in [
        ("openai-responses", "gpt-6-luna", Low, "/reasoning", json!({"effort": "low", "summary": "auto"})),
        ("openai-responses", "gpt-6-luna", Off, "/reasoning", json!({"effort": "none"})),
        ("openai", "gpt-6-luna", High, "/reasoning_effort", json!("high")),
        (
            "anthropic",
            "claude-opus-5-5",
            High,
            "/thinking",
            json!({"type": "adaptive", "display": "summarized"}),
        ),
        ("anthropic", "claude-opus-5-5", High, "/output_config", json!({"effort": "high"})),
        ("anthropic", "claude-opus-5-5", High, "/max_tokens", json!(31_384)),
        ("anthropic", "claude-next", Low, "/output_config", json!({"effort": "low"})),
        ("anthropic", "claude-haiku-5-5", Off, "/thinking", json!({"type": "disabled"})),
        (
            "anthropic",
            "claude-haiku-4-5",
            Medium,
            "/thinking",
            json!({"type": "enabled", "budget_tokens": 8192}),
        ),
        (
            "gemini",
            "gemini-3.8-flash",
            Low,
            thinking,
            json!({"thinkingLevel": "LOW", "includeThoughts": true}),
        ),
        ("gemini", "gemini-2.5-flash-lite", Off, thinking, json!({"thinkingBudget": 0})),
        ("ollama", "qwen3", Low, "/think", json!(true)),
        ("ollama", "qwen3", Off, "/think", json!(false)),
        ("ollama", "gpt-oss:20b", Medium, "/think", json!("medium")),
        ("deepseek", "deepseek-flash", Off, "/thinking", json!({"type": "disabled"})),
        ("deepseek", "deepseek-flash", Off, "/reasoning_effort", Value::Null),
        ("deepseek", "deepseek-flash", High, "/reasoning_effort", json!("high")),
    ] {
        let mut request = request(provider, model);
        request.parameters.reasoning = Some(level);
        let body = sent(&request).await;
        assert_eq!(body.pointer(pointer).unwrap_or(&Value::Null), &expected, "{model}: {body}");
    }
}

#[tokio::test]
async fn each_protocol_spells_a_choice_of_tool_in_its_own_way() {
    let calling = "/toolConfig/functionCallingConfig";
    let function = json!({"type": "function", "function": {"name": "csv_parse"}});
    for (provider, pointer, spellings) in [
        ("openai", "/tool_choice", json!(["none", "required", function])),
        (
            "openai-responses",
            "/tool_choice",
            json!(["none", "required", {"type": "function", "name": "csv_parse"}]),
        ),
        (
            "anthropic",
            "/tool_choice",
            json!([{"type": "none"}, {"type": "any"}, {"type": "tool", "name": "csv_parse"}]),
        ),
        (
            "gemini",
            calling,
            json!([{"mode": "NONE"}, {"mode": "ANY"}, {"mode": "ANY", "allowedFunctionNames": ["csv_parse"]}]),
        ),
    ] {
        let mut request = Request { tools: vec![tool("csv/parse", city_schema())], ..request(provider, "m") };
        assert_eq!(sent(&request).await.pointer(pointer), None);
        let choices = [ToolChoice::None, ToolChoice::Required, ToolChoice::Tool("csv/parse".into())];
        for (position, choice) in choices.into_iter().enumerate() {
            request.tool_choice = choice;
            assert_eq!(sent(&request).await.pointer(pointer), Some(&spellings[position]), "{provider}");
        }
        request.tools.clear();
        assert_eq!(sent(&request).await.pointer(pointer), None, "a choice without tools is refused");
    }
}

#[tokio::test]
async fn ollama_is_shown_no_tools_or_is_asked_for_the_call_in_words() {
    let mut request = Request { tool_choice: ToolChoice::None, ..with_weather(request("ollama", "m")) };
    assert_eq!(sent(&request).await.get("tools"), None);
    request.tool_choice = ToolChoice::Tool("weather".into());
    let prompt = "Weather in Lisbon?\n\nReply now with a call of the tool `weather`.";
    assert_eq!(sent(&request).await["messages"][1]["content"], prompt);
}

#[tokio::test]
async fn ollama_finds_what_a_schema_says_at_its_top_in_the_description_of_the_tool() {
    let schema = json!({"type": "object", "properties": {}, "minProperties": 1});
    let body = sent(&Request { tools: vec![tool("find", schema)], ..request("ollama", "m") }).await;
    let parameters = json!({"type": "object", "properties": {}});
    let expected =
        json!({"name": "find", "description": "Looks it up (minProperties: 1)", "parameters": parameters});
    assert_eq!(body["tools"][0]["function"], expected);
}

#[tokio::test]
async fn a_limit_under_the_least_that_the_responses_api_takes_is_raised() {
    let mut request = request("openai-responses", "m");
    request.parameters.max_tokens = Some(5);
    assert_eq!(sent(&request).await["max_output_tokens"], 16);
}

#[tokio::test]
async fn options_are_merged_member_by_member_and_the_requests_own_win() {
    let settings =
        "provider_options = { labels = { team = 'a', stage = 'b' }, generationConfig = { seed = 1 } }";
    let (models, server) = serve("gemini", settings, [plain("gemini")]);
    let mut request = request("gemini", "m");
    (request.parameters.temperature, request.parameters.top_p) = (Some(0.5), Some(0.9));
    let options = json!({"labels": {"team": "c"}, "generationConfig": {"topK": 3, "topP": null}});
    request.provider_options = options.as_object().unwrap().clone();
    models.complete(&request, None, None).await.unwrap();
    let body = server.last_body();
    assert_eq!(body["labels"], json!({"team": "c", "stage": "b"}));
    assert_eq!(body["generationConfig"], json!({"temperature": 0.5, "seed": 1, "topK": 3}));
}

#[tokio::test]
async fn an_option_of_another_type_replaces_the_whole_object() {
    let mut request = request("anthropic", "claude-sonnet-5-5");
    request.parameters.reasoning = Some(Reasoning::Low);
    request.provider_options.insert("thinking".into(), json!({"type": "between_tools"}));
    assert_eq!(sent(&request).await["thinking"], json!({"type": "between_tools"}));
}

#[tokio::test]
async fn options_cannot_replace_the_model_the_messages_or_the_tools() {
    for key in ["model", "models", "messages", "input", "contents", "system", "tools", "stream"] {
        let (models, server) = serve("openai", &format!("provider_options.{key} = 'x'"), [plain("openai")]);
        let mut request = request("openai", "m");
        assert_fault(models.complete(&request, None, None).await, FaultKind::Config, &[key]);
        request.provider = "scripted".into();
        request.provider_options.insert(key.into(), "x".into());
        assert_fault(models.complete(&request, None, None).await, FaultKind::Config, &[key]);
        assert!(server.seen().is_empty());
    }
}
