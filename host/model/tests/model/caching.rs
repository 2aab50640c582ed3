//! Asking for prompt caching, and counting what came from the cache.

use serde_json::{Value, json};
use tenon_model::{Message, Request};

use crate::server::Answer;
use crate::support::*;

fn marks(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Object(members) if members.contains_key("cache_control") => vec![path.to_owned()],
        Value::Object(members) => {
            members.iter().flat_map(|(key, inner)| marks(inner, &format!("{path}/{key}"))).collect()
        }
        Value::Array(items) => {
            items.iter().zip(0..).flat_map(|(inner, at)| marks(inner, &format!("{path}/{at}"))).collect()
        }
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn claude_is_asked_to_cache_what_a_later_request_will_repeat() {
    let once = Request { system: Some("Be brief.".into()), ..request("anthropic", "claude-haiku-4-5") };
    assert_eq!(marks(&sent(&once).await, ""), ["/system/0"]);
    let with_tools = Request { system: None, ..with_weather(once.clone()) };
    assert_eq!(marks(&sent(&with_tools).await, ""), ["/messages/0/content/0", "/tools/0"]);

    let mut thread = once.clone();
    thread
        .messages
        .extend(["a", "b"].into_iter().flat_map(|text| [Message::assistant(text), Message::user(text)]));
    assert_eq!(
        marks(&sent(&thread).await, ""),
        ["/system/0", "/messages/2/content/0", "/messages/4/content/0"]
    );

    let (models, server) = serve("anthropic", "prompt_caching = false", [plain("anthropic")]);
    models.complete(&thread, None, None).await.unwrap();
    assert_eq!(marks(&server.last_body(), ""), [""; 0]);

    thread.provider_options.insert("cache_control".into(), json!({"type": "ephemeral", "ttl": "1h"}));
    assert_eq!(sent(&thread).await.to_string().matches("cache_control").count(), 1);
}

#[tokio::test]
async fn cached_tokens_are_counted_at_their_price() {
    let details = json!({"cached_tokens": 700, "cache_write_tokens": 200});
    for (provider, key, usage, written) in [
        (
            "openai",
            "usage",
            json!({"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": details}),
            200,
        ),
        ("openai-responses", "usage", json!({"input_tokens": 1000, "input_tokens_details": details}), 200),
        ("deepseek", "usage", json!({"prompt_tokens": 1000, "prompt_cache_hit_tokens": 700}), 0),
        ("gemini", "usageMetadata", json!({"promptTokenCount": 1000, "cachedContentTokenCount": 700}), 0),
        (
            "anthropic",
            "usage",
            json!({"input_tokens": 100, "cache_read_input_tokens": 700, "cache_creation_input_tokens": 200}),
            200,
        ),
    ] {
        let mut reply: Value = serde_json::from_str(&plain(provider).body).unwrap();
        reply[key] = usage;
        let prices = "prices.m = { prompt_per_1k = 1000, completion_per_1k = 0, cache_read_per_1k = 0, cache_write_per_1k = 2000 }";
        let (models, _server) = serve(provider, prices, [Answer::json(reply)]);
        let usage = models.complete(&request(provider, "m"), None, None).await.unwrap().usage;
        assert_eq!(
            (usage.prompt_tokens, usage.cache_read_tokens, usage.cache_write_tokens, usage.cost),
            (1000, 700, written, Some(300.0 + written as f64)),
            "{provider}"
        );
    }
}
