//! Context windows, and the ways in which providers say that a request is too long.

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_model::{CompletionError, Overflow, Parameters, preset_names};

use crate::server::Answer;
use crate::support::*;

fn error(status: u16, message: &str) -> Answer {
    Answer::new(status, json!({"error": {"message": message}}))
}

async fn refusal(provider: &str, answer: Answer) -> CompletionError {
    let (models, _server) = serve(provider, "max_retries = 0", [answer]);
    models.complete(&request(provider, "m"), None, None).await.unwrap_err()
}

#[tokio::test]
async fn each_provider_s_refusal_for_length_is_known_with_its_figures() {
    let failed = json!({"status": "failed", "error": {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}});
    let mistral = "Prompt contains 140000 tokens and 0 draft tokens, too large for model with 131072 maximum context length";
    let stated = [
        (
            "openai",
            400,
            "This model's maximum context length is 8192 tokens. However, your messages resulted in 8545 tokens.",
            8192,
            Some(8545),
        ),
        (
            "openai",
            400,
            "Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 300,100 tokens.",
            272_000,
            Some(300_100),
        ),
        (
            "openai",
            429,
            "Request too large for gpt-4o in organization org-99999999 on tokens per min (TPM): Limit 30000, Requested 45000.",
            30_000,
            Some(45_000),
        ),
        (
            "openai",
            400,
            "request (5140 tokens) exceeds the available context size (4096 tokens), try increasing it",
            4096,
            Some(5140),
        ),
        ("anthropic", 400, "prompt is too long: 213462 tokens > 200000 maximum", 200_000, Some(213_462)),
        (
            "anthropic",
            400,
            "input length and `max_tokens` exceed context limit: 190000 + 16384 > 200000, decrease one",
            200_000,
            None,
        ),
        (
            "gemini",
            400,
            "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
            1_048_575,
            Some(1_196_265),
        ),
        (
            "cohere",
            400,
            "too many tokens: total number of tokens in the prompt cannot exceed 128000",
            128_000,
            None,
        ),
        (
            "huggingface",
            422,
            "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens",
            4096,
            Some(5000),
        ),
    ];
    let stated = stated.map(|(provider, status, text, limit, counted)| {
        (provider, error(status, text), Some(limit), counted)
    });
    let others = [
        (
            "mistral",
            Answer::new(400, json!({"object": "error", "message": mistral})),
            Some(131_072),
            Some(140_000),
        ),
        (
            "openai-responses",
            Answer::events(json!([{"type": "response.failed", "response": failed}])),
            None,
            None,
        ),
        (
            "ollama",
            Answer::new(500, json!({"error": "prompt too long; exceeded max context length by 9 tokens"})),
            None,
            None,
        ),
        ("anthropic", Answer::new(413, "<html>"), None, None),
    ];
    for (provider, answer, limit, counted) in stated.into_iter().chain(others) {
        let CompletionError { fault, overflow, .. } = refusal(provider, answer).await;
        assert_eq!(overflow, Some(Overflow { limit, counted }), "{fault}");
        assert_fault(Err::<Value, _>(fault), FaultKind::Model, &["too long", "shorten"]);
    }
}

#[tokio::test]
async fn a_rate_limit_or_an_outage_is_not_the_request_s_fault() {
    for (answer, phrase) in [
        (error(429, "Too many tokens, please wait before trying again."), "is limiting requests"),
        (error(503, "Overloaded"), "is unavailable"),
        (error(500, "crashed while allocating context size 4096"), "is unavailable"),
        (error(507, "No space"), "a fault of its own"),
        (Answer::new(530, "error code: 1016"), "a fault of its own"),
    ] {
        let CompletionError { fault, overflow, .. } = refusal("openai", answer).await;
        assert!(overflow.is_none() && fault.message.contains(phrase), "{fault}");
    }
}

#[test]
fn the_next_size_follows_the_provider_s_figures_and_always_shrinks() {
    let reply = Parameters { max_tokens: Some(1000), ..Parameters::default() };
    for (limit, counted, expected) in [
        (Some(9000), Some(40_000), 4000),
        (Some(9000), None, 8000),
        (Some(90_000), None, 10_000),
        (Some(90_000), Some(90_001), 18_000),
        (None, None, 10_000),
    ] {
        assert_eq!(Overflow { limit, counted }.next_size(20_000, &reply), expected);
    }
}

#[test]
fn a_window_is_the_operator_s_or_else_the_vendor_s_and_leaves_room_for_the_reply() {
    let models = models(
        "openai.context_windows.'gpt-4o' = 1000
         local = {base_url = 'http://localhost:1', context_windows = {'*' = 8000}}
         gateway.base_url = 'http://localhost:1'",
    );
    let room = |provider, model, max_tokens| {
        models.prompt_capacity(provider, model, &Parameters { max_tokens, ..Parameters::default() })
    };
    assert_eq!(room("openai", "gpt-4o", None), Some(750));
    assert_eq!(room("openai-responses", "gpt-4o", None), Some(128_000 - 16_384));
    assert_eq!(room("local", "any", Some(100)), Some(7900));
    assert_eq!(room("gateway", "gpt-4o", None), None);
    for provider in preset_names().filter(|provider| *provider != "scripted") {
        let Some(model) = models.default_model(provider) else { continue };
        assert!(
            models.prompt_capacity(provider, model, &Parameters::default()) > Some(100_000),
            "{provider}"
        );
    }
}
