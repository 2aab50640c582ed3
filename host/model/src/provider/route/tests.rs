//! The vendors' own addresses, to which no test may send. These only work out the route.

use std::time::Duration;

use tenon_access::Egress;

use super::*;
use crate::MessageFile;

fn provider(name: &str, table: &str) -> Provider {
    Provider::new(name.to_owned(), toml::from_str(&format!("api_key = 'key'\n{table}")).unwrap())
}

fn request(model: &str) -> Request {
    Request { model: model.to_owned(), messages: vec![Message::user("Hi")], ..Request::default() }
}

/// The protocol and the base URL, or the error.
fn route(provider: &Provider, environment: &[(&str, &str)], request: &Request) -> String {
    let egress = Egress::new(Secrets::from_map(environment.iter().copied()));
    match provider.route(&egress, None, request) {
        Ok((endpoint, protocol)) => format!("{} {}", protocol.name(), endpoint.base_url),
        Err(fault) => fault.to_string(),
    }
}

#[test]
fn openai_speaks_responses_only_where_that_is_sure_to_work() {
    let (responses, chat) =
        ("Responses https://api.openai.com/v1", "Chat Completions https://api.openai.com/v1");
    for (table, model, expected) in [
        ("", "gpt-6-luna", responses),
        ("", "gpt-4o", responses),
        ("", "a-model-of-tomorrow", responses),
        ("base_url = 'https://api.openai.com/v1/'", "gpt-6-luna", responses),
        ("", "gpt-4o-search-preview", chat),
        ("", "gpt-5-search-api", chat),
        ("", "gpt-audio-1.5", chat),
        ("", "gpt-audio-1.5-2099-01-01", chat),
        ("api = 'openai-chat'", "gpt-6-luna", chat),
        ("base_url = 'https://llm.example/v1'", "gpt-6-luna", "Chat Completions https://llm.example/v1"),
    ] {
        assert_eq!(route(&provider("openai", table), &[], &request(model)), expected, "{table} {model}");
    }
    let (openai, mut request) = (provider("openai", ""), request("gpt-6-luna"));
    let moved = route(&openai, &[("OPENAI_BASE_URL", "https://llm.example/v1")], &request);
    assert_eq!(moved, "Chat Completions https://llm.example/v1");

    let sound = MessageFile { mime_type: "audio/wav".to_owned(), ..MessageFile::default() };
    request.messages.insert(0, Message::assistant("I hear it."));
    request.messages.insert(0, Message::User { text: String::new(), attachments: vec![sound] });
    assert_eq!(route(&openai, &[], &request), chat);
}

#[test]
fn azure_takes_its_endpoint_in_each_form_that_the_portal_shows() {
    let (azure, origin) = (provider("azure", ""), "https://openai-eu.openai.azure.com");
    for ending in ["", "/", "/openai/v1/", "/openai/deployments/a/chat/completions?api-version=2024-10-21"] {
        let environment = [("AZURE_OPENAI_ENDPOINT", &*format!("{origin}{ending}"))];
        assert_eq!(route(&azure, &environment, &request("mine")), format!("Responses {origin}/openai/v1"));
    }
    let environment = [("AZURE_OPENAI_ENDPOINT", origin)];
    assert!(route(&azure, &environment, &request("DeepSeek-V4-Pro")).starts_with("Chat Completions"));
    assert!(route(&azure, &[], &request("mine")).contains("AZURE_OPENAI_ENDPOINT"));
}

#[test]
fn bedrock_chooses_by_model() {
    let host = "https://bedrock-mantle.eu-west-1.api.aws";
    for (model, protocol, path) in [
        ("anthropic.claude-haiku-4-5", Anthropic.name(), "/anthropic/v1"),
        ("openai.gpt-6-luna", "Responses", "/openai/v1"),
        ("openai.gpt-of-tomorrow", "Responses", "/openai/v1"),
        ("openai.gpt-oss-120b", "Chat Completions", "/v1"),
        ("google.gemma-4-31b", "Chat Completions", "/openai/v1"),
        ("qwen.of-tomorrow", "Chat Completions", "/v1"),
    ] {
        let found = route(&provider("bedrock", ""), &[("AWS_REGION", "eu-west-1")], &request(model));
        assert_eq!(found, format!("{protocol} {host}{path}"));
    }
    let own = provider("bedrock", "region = 'eu-west-1'");
    assert!(route(&own, &[("AWS_REGION", "us-east-1")], &request("m")).contains(host));
}

#[test]
fn a_region_cannot_name_another_host() {
    let bedrock = provider("bedrock", "");
    for region in ["x.example/", "x.example#", "x@x.example", "x:1", "us-east-1\n.x", "x。example"] {
        let found = route(&bedrock, &[("AWS_DEFAULT_REGION", region)], &request("m"));
        assert!(found.contains("cannot use the value of AWS_DEFAULT_REGION"), "{found}");
    }
    assert!(route(&bedrock, &[], &request("m")).contains("set the environment variable AWS_REGION"));
}

#[test]
fn the_other_presets_have_their_vendors_addresses() {
    for (name, expected) in [
        ("vertex", "Gemini https://aiplatform.googleapis.com/v1beta1/publishers/google"),
        ("groq", "Chat Completions https://api.groq.com/openai/v1"),
        ("openrouter", "Chat Completions https://openrouter.ai/api/v1"),
    ] {
        assert_eq!(route(&provider(name, ""), &[], &request("m")), expected);
    }
}

#[test]
fn the_default_limit_is_on_silence_and_leaves_a_model_time_to_reason() {
    let egress = Egress::new(Secrets::from_map([("UNUSED", "")]));
    let minutes = |table, model| {
        let provider = provider("openai", table);
        let (endpoint, _) = provider.route(&egress, None, &request(model)).unwrap();
        let in_minutes = |limit: Duration| limit.as_secs() / 60;
        (in_minutes(endpoint.timeout), endpoint.idle_timeout.map(in_minutes))
    };
    assert_eq!(minutes("", "gpt-4o"), (60, Some(5)));
    assert_eq!(minutes("", "gpt-6-luna"), (60, Some(20)));
    assert_eq!(minutes("", "unknown"), (60, Some(20)));
    assert_eq!(minutes("timeout_ms = 600000", "gpt-4o"), (10, None));
    assert_eq!(minutes("idle_timeout_ms = 60000", "gpt-6-luna"), (60, Some(1)));
}
