//! A setting or a schema that a model refuses is left out, with one warning.

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_graph::{Reasoning, ToolChoice};
use tenon_model::{Parameters, Request};

use crate::server::Answer;
use crate::support::*;

fn refusal(message: &str, param: Option<&str>) -> Answer {
    Answer::new(400, json!({"error": {"message": message, "type": "invalid_request_error", "param": param}}))
}

/// A request with everything that can be refused.
fn demanding(provider: &str, model: &str, reasoning: Option<Reasoning>) -> Request {
    let mut schema = city_schema();
    schema["properties"]["city"]["maxLength"] = 5000.into();
    Request {
        tools: vec![tool("weather", schema)],
        tool_choice: ToolChoice::Required,
        output_schema: Some(city_schema()),
        parameters: Parameters {
            temperature: Some(0.2),
            top_p: Some(0.9),
            max_tokens: Some(9000),
            reasoning,
        },
        ..request(provider, model)
    }
}

/// The pointers at which two values differ, with the second one's value there.
fn changes(before: &Value, after: &Value, path: &str) -> Vec<(String, Value)> {
    match (before, after) {
        _ if before == after => Vec::new(),
        (Value::Object(old), Value::Object(new)) => {
            let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
            keys.flat_map(|key| changes(&before[key], &after[key], &format!("{path}/{key}"))).collect()
        }
        (Value::Array(_), _) | (_, Value::Array(_) | Value::Object(_)) => vec![(path.into(), "…".into())],
        _ => vec![(
            path.into(),
            after.as_str().filter(|text| text.len() > 20).map_or(after.clone(), |_| "…".into()),
        )],
    }
}

#[tokio::test]
async fn only_what_an_error_names_is_changed_and_the_lesson_is_kept() {
    let (low, off) = (Some(Reasoning::Low), Some(Reasoning::None));
    for (provider, model, reasoning, error, param, expected, warning) in [
        (
            "openai",
            "my-deployment",
            None,
            "Unsupported value: 'temperature' does not support 0.2 with this model.",
            Some("temperature"),
            json!({"/temperature": null}),
            "`temperature`",
        ),
        (
            "openai",
            "my-deployment",
            None,
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            Some("max_tokens"),
            json!({"/max_tokens": null, "/max_completion_tokens": 9000}),
            "",
        ),
        (
            "openai",
            "my-deployment",
            None,
            "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions.",
            Some("reasoning_effort"),
            json!({"/reasoning_effort": "none"}),
            "openai-responses",
        ),
        (
            "openai",
            "my-deployment",
            off,
            "Unsupported value: 'reasoning_effort' does not support 'none' with this model.",
            None,
            json!({"/reasoning_effort": "low"}),
            "it was sent `low`",
        ),
        (
            "openai",
            "m",
            None,
            "Invalid schema for function 'weather': 'temperature' is too long.",
            Some("tools[0].function.parameters"),
            json!({"/tools": "…"}),
            "descriptions",
        ),
        (
            "openai-responses",
            "my-deployment",
            low,
            "Your organization must be verified to generate reasoning summaries.",
            Some("reasoning.summary"),
            json!({"/reasoning/summary": null}),
            "no summary",
        ),
        (
            "openai-responses",
            "gpt-next",
            None,
            "Invalid schema for response_format 'output'.",
            Some("text.format.schema"),
            json!({"/instructions": "…", "/text": null}),
            "output schema",
        ),
        (
            "anthropic",
            "claude-next",
            None,
            "`temperature` is deprecated for this model.",
            None,
            json!({"/temperature": null}),
            "`temperature`",
        ),
        (
            "anthropic",
            "claude-next",
            None,
            "The compiled grammar is too large. Simplify your tool schemas.",
            None,
            json!({"/output_config": null, "/tools": "…", "/system": "…"}),
            "output schema",
        ),
        (
            "anthropic",
            "m",
            None,
            "tool_choice: type \"any\" is not supported for this model.",
            None,
            json!({"/tool_choice": null, "/messages": "…"}),
            "`tool_choice`",
        ),
        (
            "anthropic",
            "m",
            low,
            "\"thinking.type.enabled\" is not supported for this model.",
            None,
            json!({"/thinking/type": "adaptive", "/thinking/budget_tokens": null, "/thinking/display": "summarized",
                   "/output_config/effort": "low"}),
            "",
        ),
        (
            "gemini",
            "m",
            off,
            "Thinking level MINIMAL is not supported for this model.",
            None,
            json!({"/generationConfig/thinkingConfig/thinkingLevel": "LOW",
                   "/generationConfig/thinkingConfig/includeThoughts": true}),
            "it was sent `low`",
        ),
        ("ollama", "m", low, "\"m\" does not support thinking", None, json!({"/think": null}), "`reasoning`"),
    ] {
        let (models, server) = serve(provider, "max_retries = 0", [refusal(error, param), plain(provider)]);
        let request = demanding(provider, model, reasoning);
        let first = models.complete(&request, None, None).await.unwrap();
        let second = models.complete(&request, None, None).await.unwrap();
        let bodies: Vec<_> = server.seen().into_iter().map(|seen| seen.body).collect();
        assert_eq!(Value::from_iter(changes(&bodies[0], &bodies[1], "")), expected, "{error}");
        assert_eq!((bodies.len(), &bodies[2], &second.warnings), (3, &bodies[1], &first.warnings), "{error}");
        let said = first.warnings.iter().filter(|said| said.contains(warning)).count();
        assert_eq!(said, usize::from(!warning.is_empty()), "{error}: {:?}", first.warnings);
    }
}

#[tokio::test]
async fn a_model_that_takes_no_tools_on_chat_completions_is_pointed_to_responses() {
    let errors = [
        "Function tools with reasoning_effort are not supported",
        "'reasoning_effort' does not support 'none'",
    ];
    let (models, _server) = serve("openai", "", errors.map(|error| refusal(error, None)));
    let failed = models.complete(&with_weather(request("openai", "m")), None, None).await;
    assert_fault(failed, FaultKind::Config, &["api = \"openai-responses\""]);
}

#[tokio::test]
async fn the_name_of_a_model_is_not_taken_for_a_setting() {
    let error = refusal("Model kimi-k2-thinking does not support temperature", None);
    let (models, server) = serve("openai", "", [error, plain("openai")]);
    models
        .complete(&demanding("openai", "kimi-k2-thinking", Some(Reasoning::High)), None, None)
        .await
        .unwrap();
    assert_eq!((server.seen().len(), &server.last_body()["reasoning_effort"]), (2, &json!("high")));
}

#[tokio::test]
async fn a_rejection_within_a_successful_reply_is_no_outage() {
    for (code, is_rejected) in [("invalid_prompt", true), ("server_error", false)] {
        let failed = json!({"status": "failed", "output": [], "error": {"code": code, "message": "No"}});
        let (models, _server) = serve("openai-responses", "max_retries = 0", [Answer::json(failed)]);
        let error = models.complete(&request("openai-responses", "m"), None, None).await.unwrap_err();
        assert_eq!(error.is_rejected, is_rejected);
    }
}

#[test]
fn a_model_that_its_vendor_does_not_list_is_warned_of() {
    let warns = |tables, model| {
        models(tables)
            .retirement("anthropic", model, "2027-01-01".parse().unwrap())
            .is_some_and(|(said, _)| said.contains("misspelt"))
    };
    assert!(warns("", "claude-opus-5.5") && !warns("", "claude-haiku-4-5"));
    assert!(!warns("anthropic.base_url = 'https://gateway.example'", "small"));
    assert!(!warns("anthropic.prices.next = { prompt_per_1k = 1, completion_per_1k = 1 }", "next"));
}

#[tokio::test]
async fn a_refusal_of_one_request_does_not_weaken_another() {
    let answers = [refusal("Invalid schema for response_format 'output'", None), plain("openai")];
    let (models, server) = serve("openai", "", answers);
    let mut request = Request { output_schema: Some(city_schema()), ..request("openai", "gpt-next") };
    assert_eq!(models.complete(&request, None, None).await.unwrap().warnings.len(), 1);
    request.output_schema.as_mut().unwrap()["description"] = "Another".into();
    assert_eq!(models.complete(&request, None, None).await.unwrap().warnings, [""; 0]);
    assert_eq!(server.last_body()["response_format"]["type"], "json_schema");
}

#[tokio::test]
async fn a_server_that_refuses_everything_is_given_up_on_and_keeps_the_limit_on_tokens() {
    let error = "temperature top_p reasoning max_tokens max_completion_tokens tool_choice schema cache_control stream_options";
    let (models, server) = serve("openai", "", [refusal(error, None)]);
    let failed = models.complete(&demanding("openai", "m", Some(Reasoning::None)), None, None).await;
    assert_fault(failed, FaultKind::Model, &["rejected the request", "temperature"]);
    assert_eq!((server.seen().len(), &server.last_body()["max_completion_tokens"]), (11, &json!(9000)));
}

#[tokio::test]
async fn what_the_table_knows_to_be_refused_is_never_sent() {
    let low = Some(Reasoning::Low);
    for (provider, model, reasoning, absent, present, warnings) in [
        ("anthropic", "claude-opus-5-5", None, &["temperature", "top_p", "tool_choice"][..], "max_tokens", 3),
        ("anthropic", "claude-haiku-4-5", None, &["top_p"], "temperature", 1),
        ("anthropic", "claude-haiku-4-5", low, &["top_p", "thinking"], "tool_choice", 2),
        ("anthropic", "claude-sonnet-4-6", low, &["temperature", "top_p"], "thinking", 2),
        ("openai-responses", "gpt-6-luna", None, &["temperature", "top_p"], "tool_choice", 2),
        ("openai-responses", "gpt-6-luna", Some(Reasoning::None), &[], "temperature", 0),
        ("openai-responses", "gpt-5.4-mini", None, &["reasoning"], "temperature", 0),
        ("openai-responses", "gpt-5.4-mini", low, &["temperature", "top_p"], "reasoning", 2),
        ("openai", "gpt-4o", low, &["reasoning_effort"], "temperature", 1),
        ("openai", "gpt-4o", Some(Reasoning::None), &["reasoning_effort"], "temperature", 0),
    ] {
        let (models, server) = serve(provider, "", [plain(provider)]);
        let response = models.complete(&demanding(provider, model, reasoning), None, None).await.unwrap();
        let body = server.last_body();
        assert!(absent.iter().all(|key| body.get(key).is_none()) && body.get(present).is_some(), "{body}");
        assert_eq!(response.warnings.len(), warnings, "{model}: {:?}", response.warnings);
    }
}

#[tokio::test]
async fn claude_is_sent_at_most_sixteen_unions_as_a_format() {
    for (count, is_enforced) in [(16, true), (17, false)] {
        let field = |number: usize| match number % 2 {
            0 => json!({"type": ["string", "null"]}),
            _ => json!({"anyOf": [{"type": "string"}, {"type": "number"}]}),
        };
        let names: Vec<_> = (0..count).map(|number| format!("f{number}")).collect();
        let properties = Value::from_iter(names.iter().cloned().zip((0..).map(field)));
        let schema = json!({"type": "object", "properties": properties, "required": names});
        let (models, server) = serve("anthropic", "", [plain("anthropic")]);
        let request = Request { output_schema: Some(schema), ..request("anthropic", "claude-haiku-4-5") };
        let warnings = models.complete(&request, None, None).await.unwrap().warnings;
        let body = server.last_body();
        assert_eq!(
            [body.get("output_config").is_some(), body.get("system").is_none(), warnings.is_empty()],
            [is_enforced; 3]
        );
    }
}

#[tokio::test]
async fn a_pattern_that_openai_refuses_moves_into_the_description() {
    for (pattern, is_sent) in [
        (r"^(?!\.)(?!.*\.\.)[a-z.]+@[a-z]+$", false),
        (r"(?<=a)b", false),
        (r"(a)\1", false),
        (r"^\p{L}+$", false),
        (r"^[(?=]\d{3}\/\w+$", true),
    ] {
        let schema = json!({"type": "object", "properties": {"to": {"type": "string", "pattern": pattern}}});
        let (models, server) = serve("openai-responses", "", [plain("openai-responses")]);
        let request = Request { tools: vec![tool("mail", schema)], ..request("openai-responses", "m") };
        let warnings = models.complete(&request, None, None).await.unwrap().warnings;
        let expected = match is_sent {
            true => json!({"type": "string", "pattern": pattern}),
            false => json!({"type": "string", "description": format!("(pattern: {})", json!(pattern))}),
        };
        assert_eq!(server.last_body()["tools"][0]["parameters"]["properties"]["to"], expected);
        assert_eq!(warnings.iter().any(|warning| warning.contains("the tool `mail`")), !is_sent);
    }
}

#[tokio::test]
async fn a_prompt_is_never_cut_in_silence() {
    let (models, server) = serve("ollama", "context_windows.m = 8192", [plain("ollama")]);
    models.complete(&request("ollama", "m"), None, None).await.unwrap();
    let body = server.last_body();
    assert_eq!(
        json!([body["truncate"], body["shift"], body["options"]["num_ctx"]]),
        json!([false, false, 8192])
    );

    for (word, counted, limit) in
        [("word ", 1024, Some(1024)), ("word ", 5611, None), ("word ", 8192, None), ("     ", 1024, None)]
    {
        let long = Request { system: Some(word.repeat(5600)), ..request("openai", "m") };
        let choice = json!({"message": {"content": "Hi"}, "finish_reason": "stop"});
        let answer = Answer::json(json!({"choices": [choice], "usage": {"prompt_tokens": counted}}));
        let outcome = serve("openai", "", [answer]).0.complete(&long, None, None).await;
        assert_eq!(outcome.err().and_then(|error| error.overflow?.limit), limit);
    }
}
