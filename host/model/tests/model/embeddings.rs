//! Embeddings on the three protocols that have them.

use serde_json::{Value, json};
use tenon_base::FaultKind;

use crate::server::Answer;
use crate::support::*;

fn openai(numbers: std::ops::Range<u16>) -> Answer {
    let item = |(index, number): (usize, u16)| {
        json!({"object": "embedding", "index": index,
        "embedding": [number, 0.5]})
    };
    let data: Value = numbers.enumerate().rev().map(item).collect();
    Answer::json(
        json!({"object": "list", "data": data, "usage": {"prompt_tokens": 500, "total_tokens": 500}}),
    )
}

#[tokio::test]
async fn texts_go_in_batches_by_count_and_size_and_come_back_in_order() {
    let mut texts: Vec<_> = (0..100).map(|number| number.to_string()).collect();
    texts[98] = "x".repeat(300_000);
    let busy = Answer::new(429, "").header("retry-after-ms", "1");
    let (models, server) =
        serve("openai", "", [openai(0..96), busy, openai(96..98), openai(98..99), openai(99..100)]);

    let (vectors, usage) = models.embed("openai", "text-embedding-3-small", &texts).await.unwrap();
    assert_eq!(vectors, (0..100_u16).map(|number| [number.into(), 0.5]).collect::<Vec<_>>());
    assert!(usage.prompt_tokens == 2000 && (usage.cost.unwrap() - 0.00004).abs() < 1e-12);
    let sizes: Vec<_> =
        server.seen().iter().map(|seen| seen.body["input"].as_array().unwrap().len()).collect();
    assert_eq!((sizes, &*server.seen()[0].target), (vec![96, 2, 2, 1, 1], "/embeddings"));
}

#[tokio::test]
async fn gemini_and_ollama_embed() {
    let requests = json!({"requests": [{"model": "models/e", "content": {"parts": [{"text": "words"}]}}]});
    for (provider, answer, target, body) in [
        (
            "gemini",
            json!({"embeddings": [{"values": [0.25]}]}),
            "/v1beta/models/e:batchEmbedContents",
            requests,
        ),
        (
            "ollama",
            json!({"embeddings": [[0.25]], "prompt_eval_count": 2}),
            "/api/embed",
            json!({"model": "e", "input": ["words"]}),
        ),
    ] {
        let (models, server) = serve(provider, "", [Answer::json(answer)]);
        let (vectors, usage) = models.embed(provider, "e", &["words".into()]).await.unwrap();
        assert_eq!((vectors, usage.prompt_tokens, usage.cost), (vec![vec![0.25]], 2, None));
        assert_eq!((&*server.seen()[0].target, server.last_body()), (target, body));
    }
}

#[tokio::test]
async fn missing_or_uneven_vectors_and_a_provider_without_any_are_errors() {
    let texts = ["a".to_owned(), "b".to_owned()];
    for embeddings in [json!([[1]]), json!([[1], [1, 2]]), json!([[], []])] {
        let (models, _server) = serve("ollama", "", [Answer::json(json!({"embeddings": embeddings}))]);
        assert_fault(models.embed("ollama", "e", &texts).await, FaultKind::Model, &["one vector"]);
    }
    let (models, _server) = serve("anthropic", "", [plain("anthropic")]);
    assert_fault(models.embed("anthropic", "e", &texts).await, FaultKind::Config, &["no embeddings"]);
}

#[tokio::test]
async fn calls_can_be_spawned_and_share_a_connection() {
    let (models, server) = serve("openai", "", [plain("openai"), openai(0..1)]);
    let calls = async move {
        ask(&models, &request("openai", "m"), true).await.0?;
        models.embed("openai", "e", &["a".into()]).await
    };
    tokio::spawn(calls).await.unwrap().unwrap();
    assert_eq!(server.seen().iter().map(|seen| seen.connection).collect::<Vec<_>>(), [0, 0]);
}
