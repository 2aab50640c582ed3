//! Embeddings, in batches that the provider takes.

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use serde_json::value::RawValue;
use tenon_base::{Fault, FaultKind};

use crate::history::is_blank;
use crate::json::{Json, LenientJson, object};
use crate::protocol::gemini_model_path;
use crate::transport::{AttemptError, Endpoint, RetryAdvice, mentions};
use crate::{Price, TokenUsage};

/// Cohere's limit, which is the lowest; Gemini takes 100.
const MAX_BATCH_TEXTS: usize = 96;
/// What servers say of a batch that is too large, where they do not say that it is too long.
const TOO_LARGE: &[&str] = &["batch", "too many inputs", "too large", "tokens per request", "array length"];

#[derive(Clone, Copy)]
pub(crate) enum EmbeddingApi {
    OpenAi,
    Gemini,
    Ollama,
}

/// The members of all three replies.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Embeddings {
    #[serde(alias = "data")]
    embeddings: Vec<Embedding>,
    #[serde(alias = "usageMetadata")]
    usage: Value,
    prompt_eval_count: Option<u64>,
}

#[derive(Deserialize)]
struct Indexed {
    #[serde(alias = "values")]
    embedding: Vec<f32>,
    index: Option<usize>,
}

/// A bare list of numbers, or an object around one.
struct Embedding(Indexed);

/// `untagged` would buffer each number as text, and then fail to read it as a float.
impl<'de> Deserialize<'de> for Embedding {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let indexed = match json.starts_with('[') {
            true => serde_json::from_str(json).map(|embedding| Indexed { embedding, index: None }),
            false => serde_json::from_str(json),
        };
        indexed.map(Self).map_err(de::Error::custom)
    }
}

impl EmbeddingApi {
    pub async fn embed(
        self,
        endpoint: &Endpoint<'_>,
        model: &str,
        texts: &[String],
        max_bytes: usize,
        price: Option<Price>,
    ) -> Result<(Vec<Vec<f32>>, TokenUsage), Fault> {
        let (mut vectors, mut usage) = (Vec::with_capacity(texts.len()), TokenUsage::default());
        let mut max_texts = MAX_BATCH_TEXTS;
        'batches: while vectors.len() < texts.len() {
            let batch = first_batch(&texts[vectors.len()..], max_texts, max_bytes);
            let (path, body) = self.request(model, batch)?;
            let mut attempts = 0;
            let reply = loop {
                match endpoint.timed(attempt(endpoint, &path, &body, model)).await {
                    Ok(reply) => break reply,
                    Err(failure) if batch.len() > 1 && is_too_large(&failure) => {
                        max_texts = batch.len().div_ceil(2);
                        tracing::debug!(
                            provider = endpoint.provider,
                            max_texts,
                            "halving a batch of embeddings"
                        );
                        continue 'batches;
                    }
                    Err(failure) => endpoint.back_off(failure, &mut attempts).await?,
                }
            };
            usage += match reply.tokens() {
                Some(tokens) => {
                    Price::charge(price, TokenUsage { prompt_tokens: tokens, ..TokenUsage::default() })
                }
                None => TokenUsage::estimate(batch.iter().map(String::len).sum(), 0),
            };

            let start = vectors.len();
            vectors.extend(reply.in_order());
            let has_dimensions = |vector: &Vec<f32>| !vector.is_empty() && vector.len() == vectors[0].len();
            if vectors.len() - start != batch.len() || !vectors[start..].iter().all(has_dimensions) {
                let problem = format!(
                    "did not give one vector of the same size for each text; check that `{model}` embeds"
                );
                return Err(endpoint.failure(FaultKind::Model, &problem, RetryAdvice::Never).fault);
            }
        }
        Ok((vectors, usage))
    }

    fn request<'a>(self, model: &'a str, batch: &'a [String]) -> Result<(String, Json<'a>), Fault> {
        // Providers refuse a whole batch for one empty text.
        let texts = batch.iter().map(|text| if is_blank(text) { "." } else { text });
        Ok(match self {
            Self::OpenAi => ("/embeddings".into(), object! {"model": model, "input": Json::list(texts)}),
            Self::Ollama => ("/embed".into(), object! {"model": model, "input": Json::list(texts)}),
            Self::Gemini => {
                let model = gemini_model_path(model)?;
                let content = |text| object! {"parts": vec![object! {"text": text}]};
                let request = |text| object! {"model": model.clone(), "content": content(text)};
                (format!("/{model}:batchEmbedContents"), object! {"requests": Json::list(texts.map(request))})
            }
        })
    }
}

impl Embeddings {
    fn tokens(&self) -> Option<u64> {
        self.prompt_eval_count.or(self.usage.count(&["prompt_tokens", "promptTokenCount"]))
    }

    fn in_order(mut self) -> impl Iterator<Item = Vec<f32>> {
        self.embeddings.sort_by_key(|Embedding(indexed)| indexed.index);
        self.embeddings.into_iter().map(|Embedding(indexed)| indexed.embedding)
    }
}

fn is_too_large(AttemptError { fault, retry, .. }: &AttemptError) -> bool {
    matches!(retry, RetryAdvice::Shorter(_))
        || (fault.kind == FaultKind::Model && mentions(&fault.message, TOO_LARGE))
}

/// At least one text.
fn first_batch(texts: &[String], max_texts: usize, max_bytes: usize) -> &[String] {
    let mut bytes = 0;
    let fitting = texts.iter().take(max_texts).take_while(|text| {
        bytes += text.len();
        bytes <= max_bytes
    });
    &texts[..fitting.count().max(1)]
}

async fn attempt(
    endpoint: &Endpoint<'_>,
    path: &str,
    body: &Json<'_>,
    model: &str,
) -> Result<Embeddings, AttemptError> {
    let mut stream = endpoint.post(path, body, model).await?;
    let mut reply = Vec::new();
    while let Some(lines) = stream.lines().await.map_err(|fault| endpoint.broken(fault))? {
        reply.extend(lines);
    }
    serde_json::from_slice(&reply)
        .map_err(|error| if error.is_eof() { endpoint.cut_off() } else { endpoint.unreadable("embeddings") })
}
