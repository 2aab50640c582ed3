//! Providers' tables, keys, models and prices.

use tenon_access::{Secrets, VariableKind, Vault};
use tenon_base::FaultKind::{Config, InvalidInput};
use tenon_model::{Models, Parameters, ProviderConfig, Request, TokenUsage};

use crate::server::{Answer, Server};
use crate::support::*;

/// The `Authorization` header of a call.
async fn authorization(models: &Models, server: &Server, provider: &str, own_key: Option<&str>) -> String {
    models.complete(&request(provider, "m"), own_key, None).await.unwrap();
    server.seen().pop().unwrap().headers.remove("authorization").unwrap_or_default()
}

#[test]
fn a_missing_key_names_its_variable() {
    let models = models("[groq]\nbase_url = 'https://groq.example'\napi_key = '{{var.GROQ}}'");
    let missing = |provider| models.missing_key(provider).map_or(Ok(()), Err);
    assert_fault(missing("openai-responses"), Config, &["OPENAI_API_KEY", "tenon var set", "scripted"]);
    assert_fault(missing("anthropic"), Config, &["ANTHROPIC_API_KEY"]);
    assert_fault(missing("groq"), Config, &["`groq`", "tenon var set GROQ"]);
    assert_eq!([missing("ollama"), missing("scripted")], [Ok(()), Ok(())]);
    assert_eq!(models_with("", Secrets::from_map([("ANTHROPIC_KEY", KEY)])).missing_key("anthropic"), None);
}

#[tokio::test]
async fn keys_come_from_the_node_the_environment_or_the_vault_and_stay_with_their_vendor() {
    let folder = tempfile::tempdir().unwrap();
    let vault = Vault::of_project(&folder).with_key_file(folder.path().join("key"));
    for name in ["OPENAI_API_KEY", "MISTRAL_API_KEY"] {
        vault.set(name, "stored", VariableKind::Credential).unwrap();
    }
    let server = Server::start([plain("openai")]);
    let environment = [("OPENAI_KEY", "studio"), ("OWN", "own"), ("OPENAI_BASE_URL", &server.url)];
    let tables = "mistral.base_url = 'env:OPENAI_BASE_URL'\nlocal.base_url = 'env:OPENAI_BASE_URL'";
    let models = models_with(tables, Secrets::from_map(environment).with_vault(vault));

    for (provider, own_key, expected) in [
        ("openai", None, "Bearer studio"),
        ("openai", Some(""), "Bearer studio"),
        ("openai", Some("literal"), "Bearer literal"),
        ("openai", Some("env:OWN"), "Bearer own"),
        ("openai", Some("{{ env.OWN }}"), "Bearer own"),
        ("openai", Some("var:OPENAI_API_KEY"), "Bearer stored"),
        ("mistral", None, "Bearer stored"),
        ("local", None, ""),
    ] {
        assert_eq!(authorization(&models, &server, provider, own_key).await, expected);
    }
    assert_fault(
        models.complete(&request("openai", "m"), Some("env:UNSET"), None).await,
        Config,
        &["UNSET is not set"],
    );
}

#[tokio::test]
async fn a_server_that_wants_a_key_says_where_to_put_it() {
    let server = Server::start([Answer::new(401, "")]);
    let models =
        models(&format!("local = {{ base_url = '{}', headers = {{ X-Team = 'blue' }} }}", server.url));
    assert_fault(
        models.complete(&request("local", "m"), None, None).await,
        Config,
        &["`api_key` under [providers.local]"],
    );
    assert_eq!(server.seen()[0].headers["x-team"], "blue");
}

#[tokio::test]
async fn a_base_url_may_have_its_last_segment_or_not() {
    for (provider, written, target) in [
        ("ollama", "/api/", "/api/chat"),
        ("anthropic", "/v1", "/v1/messages"),
        ("anthropic", "/gateway", "/gateway/v1/messages"),
        ("gemini", "/v1", "/v1/models/m:generateContent"),
    ] {
        let server = Server::start([plain(provider)]);
        let models = models(&format!("{provider}.base_url = '{}{written}'", server.url));
        models.complete(&request(provider, "m"), None, None).await.unwrap();
        assert_eq!(server.seen()[0].target, target);
    }
}

#[test]
fn providers_and_models_are_checked_offline() {
    let models = models(&format!(
        "openai = {{ models = ['a', 'b'], api_key = '{KEY}' }}\nopenia = {{}}\nclaude.api = 'anthropic'\n\
         local.base_url = 'localhost:80'\nollama.replies = [{{}}]"
    ));
    assert_eq!(models.check("openai", "b"), Ok(()));
    assert_fault(models.check("openai", "c"), Config, &["no model `c`", "a, b", "`models`"]);
    assert_fault(models.check("claude", ""), Config, &["default_model"]);
    assert_fault(models.check("gpt", "a"), Config, &["no provider `gpt`", "claude, cohere"]);
    assert_fault(models.check("openia", "a"), Config, &["base_url"]);
    assert_fault(models.check("ollama", "a"), Config, &["replies"]);
    assert_fault(models.missing_key("local").map_or(Ok(()), Err), Config, &["must begin with https://"]);
    assert_eq!(
        ["openai", "claude", "local"].map(|name| models.default_model(name)),
        [Some("a"), Some("claude-haiku-4-5"), None]
    );
    assert!(!format!("{models:?}").contains(KEY));
}

#[test]
fn bad_settings_are_refused_when_read() {
    for (table, phrase) in [
        ("api = 'soap'", "openai-responses"),
        ("key = 'x'", "unknown field"),
        ("timeout_ms = 0", "nonzero"),
        ("prices.m = { prompt_per_1k = -1, completion_per_1k = 0 }", "0 or more"),
        ("replies = [{ when = { mesage = 'x' } }]", "unknown field"),
    ] {
        let error = toml::from_str::<ProviderConfig>(table).unwrap_err();
        assert!(error.message().contains(phrase), "{error}");
    }
}

#[tokio::test]
async fn parameters_are_held_to_their_ranges() {
    let none = Parameters::default();
    for (parameters, name) in [
        (Parameters { temperature: Some(2.5), ..none }, "temperature"),
        (Parameters { top_p: Some(f64::NAN), ..none }, "top_p"),
        (Parameters { max_tokens: Some(0), ..none }, "max_tokens"),
    ] {
        let request = Request { parameters, ..request("scripted", "m") };
        assert_fault(models("").complete(&request, None, None).await, InvalidInput, &[name]);
    }
}

#[tokio::test]
async fn an_unknown_price_or_count_makes_the_cost_unknown() {
    let counted =
        r#"{"choices": [{"message": {}}], "usage": {"prompt_tokens": 1000, "completion_tokens": 500}}"#;
    let counted = Answer::new(200, counted);
    let prices = "prices.'v1.5' = { prompt_per_1k = 1, completion_per_1k = 4 }";
    let (models, _server) = serve("openai", prices, [counted.clone(), counted, plain("openai")]);
    let mut usages = Vec::new();
    for model in ["v1.5", "other", "v1.5"] {
        usages.push(models.complete(&request("openai", model), None, None).await.unwrap().usage);
    }
    assert_eq!(usages.iter().map(|usage| usage.cost).collect::<Vec<_>>(), [Some(3.0), None, None]);
    assert_eq!((TokenUsage::default() + usages[0] + usages[0]).cost, Some(6.0));
    assert_eq!(
        usages.into_iter().sum::<TokenUsage>(),
        TokenUsage { prompt_tokens: 2005, completion_tokens: 1001, cost: None, ..TokenUsage::default() }
    );
}
