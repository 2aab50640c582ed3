//! The clouds' presets, batches of embeddings that are refused, and the limits on time.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tenon_access::Secrets;
use tenon_base::FaultKind::{Config, Model, Timeout};

use crate::server::{Answer, Ending, Server};
use crate::support::*;

#[tokio::test]
async fn each_cloud_gets_its_own_path_and_key() {
    let bearer = &*format!("Bearer {KEY}");
    let gemini = "/v1beta1/publishers/google/models/m:generateContent";
    let (azure, bedrock) = ("AZURE_OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK");
    for (provider, variable, path, model, speaks, target) in [
        ("azure", azure, "", "mine", "openai-responses", "/openai/v1/responses"),
        ("azure", azure, "/openai/v1", "mine", "openai", "/openai/v1/chat/completions"),
        ("bedrock", bedrock, "", "anthropic.claude-haiku-4-5", "anthropic", "/anthropic/v1/messages"),
        ("bedrock", bedrock, "", "openai.gpt-6-luna", "openai-responses", "/openai/v1/responses"),
        ("bedrock", bedrock, "", "openai.gpt-oss-20b", "openai", "/v1/chat/completions"),
        ("bedrock", bedrock, "/api/v1", "anthropic.claude-haiku-4-5", "openai", "/api/v1/chat/completions"),
        ("vertex", "GOOGLE_API_KEY", "", "m", "gemini", gemini),
        ("groq", "GROQ_API_KEY", "/openai/v1", "m", "openai", "/openai/v1/chat/completions"),
        ("openrouter", "OPENROUTER_API_KEY", "/api/v1", "a/m", "openai", "/api/v1/chat/completions"),
    ] {
        let server = Server::start([plain(speaks)]);
        let table = format!("{provider}.base_url = '{}{path}'", server.url);
        let models = models_with(&table, Secrets::from_map([(variable, KEY)]));
        assert_eq!(models.complete(&request(provider, model), None, None).await.unwrap().text, "Hi");
        let seen = server.seen().remove(0);
        let (header, value) =
            if provider == "vertex" { ("x-goog-api-key", KEY) } else { ("authorization", bearer) };
        assert_eq!((&*seen.target, &*seen.headers[header]), (target, value));
    }
    assert_fault(models("azure.region = 'westus'").check("azure", "m"), Config, &["only Bedrock"]);
}

#[test]
fn cached_tokens_may_be_given_prices() {
    let table = "prices.m = { prompt_per_1k = 1, completion_per_1k = 2, cache_read_per_1k = 0.1, cache_write_per_1k = -1 }";
    let error = toml::from_str::<tenon_model::ProviderConfig>(table).unwrap_err();
    assert!(error.message().contains("0 or more"), "{error}");
    let models = models(&format!("[mistral]\n{}", table.replace("-1", "1.25")));
    assert!(models.has_price("mistral", "m") && !models.has_price("mistral", "other"));
}

fn vectors(numbers: std::ops::Range<u16>) -> Answer {
    Answer::json(json!({"data": numbers.map(|number| json!({"embedding": [number]})).collect::<Value>()}))
}

fn batch_sizes(server: &Server) -> Vec<usize> {
    server.seen().iter().map(|seen| seen.body["input"].as_array().unwrap().len()).collect()
}

#[tokio::test]
async fn mistral_gets_batches_within_its_limit() {
    let (models, server) =
        serve("mistral", "", [vectors(0..20), vectors(20..40), vectors(40..60), vectors(60..64)]);
    models.embed("mistral", "mistral-embed", &vec!["word ".repeat(400); 64]).await.unwrap();
    assert_eq!(batch_sizes(&server), [20, 20, 20, 4]);
}

#[tokio::test]
async fn a_batch_that_is_too_large_is_halved_until_one_text_is_left() {
    let texts = vec!["text".to_owned(); 7];
    for (status, message) in [
        (400, "Too many tokens overall, split into more batches."),
        (400, "Requested 400000 tokens, max 300000 tokens per request"),
        (413, ""),
        (422, "batch size 7 > maximum allowed batch size 2"),
    ] {
        let refusal = Answer::new(status, json!({"error": {"message": message}}));
        let answers =
            [refusal.clone(), refusal.clone(), vectors(0..2), vectors(2..4), vectors(4..6), vectors(6..7)];
        let (models, server) = serve("openai", "", answers);
        let (embedded, _) = models.embed("openai", "e", &texts).await.unwrap();
        assert_eq!(embedded, (0..7_u16).map(|number| [f32::from(number)]).collect::<Vec<_>>());
        assert_eq!(batch_sizes(&server), [7, 4, 2, 2, 2, 1]);

        let (models, server) = serve("openai", "", [refusal]);
        assert_fault(models.embed("openai", "e", &texts).await, Model, &[message]);
        assert_eq!(batch_sizes(&server), [7, 4, 2, 1]);
    }
}

/// Streams a word every 50 ms, and returns its address.
fn drip(words: usize) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || -> std::io::Result<()> {
        let (mut socket, _) = listener.accept()?;
        BufReader::new(&socket).lines().next();
        socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")?;
        for _ in 0..words {
            write!(socket, "data: {}\n\n", json!({"choices": [{"delta": {"content": "a"}}]}))?;
            thread::sleep(Duration::from_millis(50));
        }
        socket.write_all(b"data: [DONE]\n\n")?;
        socket.shutdown(std::net::Shutdown::Write)?;
        std::io::copy(&mut socket, &mut std::io::sink()).map(drop)
    });
    url
}

#[tokio::test]
async fn a_live_stream_outlasts_the_limit_on_silence_but_not_the_whole_limit() {
    let request = request("local", "m");
    let patient = models(&format!("local = {{ base_url = '{}', idle_timeout_ms = 1000 }}", drip(30)));
    assert_eq!(ask(&patient, &request, true).await.0.unwrap().text, "a".repeat(30));

    let hurried = models(&format!("local = {{ base_url = '{}', timeout_ms = 200 }}", drip(usize::MAX)));
    assert_fault(ask(&hurried, &request, true).await.0, Timeout, &["200 ms", "raise `timeout_ms`"]);
}

#[tokio::test]
async fn silence_ends_a_call_before_its_reply_or_within_it() {
    let phrases = ["sent nothing for 50 ms", "`idle_timeout_ms` under [providers.openai]"];
    let begun = Answer::events(json!([{"choices": [{"delta": {"content": "a"}}]}])).ending(Ending::Stall);
    let (stalling, server) = serve("openai", "idle_timeout_ms = 50", [begun]);
    assert_fault(ask(&stalling, &request("openai", "m"), true).await.0, Timeout, &phrases);
    assert!(server.seen().len() <= 1);

    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let table =
        format!("openai = {{ base_url = 'http://{}', idle_timeout_ms = 50 }}", mute.local_addr().unwrap());
    assert_fault(ask(&models(&table), &request("openai", "m"), false).await.0, Timeout, &phrases);
    assert_fault(models(&table).embed("openai", "e", &["a".into()]).await, Timeout, &phrases);
}
