//! Why an attempt failed, in words with a remedy, and whether another may succeed.

use std::time::Duration;

use serde_json::Value;
use tenon_access::HttpResponse;
use tenon_base::{Fault, FaultKind};

use super::Endpoint;
use crate::Overflow;
use crate::json::LenientJson;
use crate::protocol::error_text;

const MAX_QUOTED_CHARACTERS: usize = 600;

pub(crate) struct AttemptError {
    pub fault: Fault,
    pub retry: RetryAdvice,
    /// The provider's own words, if it found fault with the request.
    pub objection: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum RetryAdvice {
    Never,
    /// Never, since the request itself is at fault.
    Rejected,
    Soon,
    After(Duration),
    /// Only with a shorter request.
    Shorter(Overflow),
}

impl RetryAdvice {
    fn soon_if(is_transient: bool) -> Self {
        if is_transient { Self::Soon } else { Self::Never }
    }
}

impl Endpoint<'_> {
    pub fn failure(&self, kind: FaultKind, problem: &str, retry: RetryAdvice) -> AttemptError {
        AttemptError {
            fault: Fault::new(kind, format!("the provider `{}` {problem}", self.provider)),
            retry,
            objection: None,
        }
    }

    pub(super) fn undelivered(&self, fault: Fault) -> AttemptError {
        let problem = match fault.kind {
            // The egress path's own remedy is a grant, which a provider does not take.
            FaultKind::Denied => {
                "redirected away from its `base_url`; set that to the final address".to_owned()
            }
            _ => format!("failed: {fault}"),
        };
        let kind = if fault.kind == FaultKind::Denied { FaultKind::Config } else { fault.kind };
        self.failure(kind, &problem, RetryAdvice::soon_if(kind == FaultKind::Network))
    }

    /// A reply that began and could not be read to its end.
    pub fn broken(&self, fault: Fault) -> AttemptError {
        if fault.kind == FaultKind::Network { self.cut_off() } else { self.undelivered(fault) }
    }

    pub fn cut_off(&self) -> AttemptError {
        let problem = "sent a reply that was cut off before its end; try again, and if it recurs, \
                       check the time limits of any proxy on the way";
        self.failure(FaultKind::Network, problem, RetryAdvice::Soon)
    }

    pub fn unreadable(&self, expected: &str) -> AttemptError {
        let problem = format!("sent something that is no {expected} reply; check its `base_url` and `api`");
        self.failure(FaultKind::Model, &problem, RetryAdvice::Never)
    }

    /// An error that came with a successful status.
    pub fn reported(&self, text: &str) -> AttemptError {
        if let Some(overflow) = Overflow::read(text, mentions(text, &["rate_limit"])) {
            return self.too_long(&quoted(text), overflow);
        }
        let is_transient =
            mentions(text, &["overloaded", "rate_limit", "server_error", "api_error", "unavailable"]);
        let problem = format!("failed while answering ({}); try again, or use another model", quoted(text));
        let objection = (!is_transient).then(|| text.to_owned());
        let is_rejected = !is_transient && mentions(text, &["[invalid_", "policy"]);
        let retry = if is_rejected { RetryAdvice::Rejected } else { RetryAdvice::soon_if(is_transient) };
        AttemptError { objection, ..self.failure(FaultKind::Model, &problem, retry) }
    }

    /// A reply that the model spoiled by chance, so that another attempt may do better.
    pub fn unusable_reply(&self, text: &str) -> AttemptError {
        let problem = format!("gave no usable reply ({}); try again, or use another model", quoted(text));
        self.failure(FaultKind::Model, &problem, RetryAdvice::Soon)
    }

    pub(super) fn rejection(&self, response: &HttpResponse, model: &str) -> AttemptError {
        let body = serde_json::from_slice(&response.body).unwrap_or(Value::Null);
        let body = body.get(0).unwrap_or(&body);
        let text = match body.get("error").unwrap_or(body) {
            Value::Null => String::from_utf8_lossy(&response.body).into_owned(),
            error => error_text(error),
        };
        let status = response.status;
        let said = format!("{status} {}", quoted(&text));
        let said = said.trim_end();
        let final_one = |kind, problem: String| self.failure(kind, &problem, RetryAdvice::Never);

        // Gemini answers 400 to a bad key, and Mistral, DeepSeek and Groq to an unknown or retired model.
        let lacks_model =
            mentions(&text, &["invalid model", "model_not_found", "model not exist", "decommissioned"])
                || (status == 404
                    && !body.is_null()
                    && (mentions(&text, &["model"]) || text.contains(model)));
        let overflow = Overflow::read(&text, status == 429).or((status == 413).then(Overflow::default));
        // A server that crashes may speak of its context too.
        if let Some(overflow) = overflow.filter(|_| status < 500 || mentions(&text, &["exceed", "too long"]))
        {
            return self.too_long(said, overflow);
        }
        // OpenAI names the field at fault apart from its message.
        let objection =
            matches!(status, 400 | 404 | 422).then(|| format!("{}: {text}", body["error"]["param"].text()));
        let failure = match status {
            400..=404 if lacks_model => final_one(
                FaultKind::Config,
                format!(
                    "has no model `{model}` ({said}); check its spelling, \
                     and that it is installed or open to your key"
                ),
            ),
            400 if mentions(&text, &["api key"]) => final_one(FaultKind::Config, self.key_problem(said)),
            401 | 403 => final_one(FaultKind::Config, self.key_problem(said)),
            404 | 405 => final_one(
                FaultKind::Config,
                format!(
                    "has nothing at {} ({said}); check its `base_url` and `api`, and the model",
                    response.url
                ),
            ),
            // Anthropic answers 400 to an empty account.
            400 | 402 | 429
                if status == 402 || mentions(&text, &["insufficient_quota", "credit balance"]) =>
            {
                final_one(
                    FaultKind::Model,
                    format!("says that the account is out of credit ({said}); check its billing"),
                )
            }
            408 | 429 | 500 | 502..=504 | 520..=529 => {
                let state = if status == 429 { "is limiting requests" } else { "is unavailable" };
                let retry = asked_wait(response, body).map_or(RetryAdvice::Soon, RetryAdvice::After);
                let problem = format!("{state} ({said}); try again later, or raise its `max_retries`");
                self.failure(FaultKind::Model, &problem, retry)
            }
            500.. => final_one(FaultKind::Model, format!("has a fault of its own ({said}); try again later")),
            _ if mentions(&text, &["/v1/responses", "web_search_options"]) => {
                self.needs_responses(said, model)
            }
            _ => self.failure(
                FaultKind::Model,
                &format!("rejected the request to `{model}` ({said})"),
                RetryAdvice::Rejected,
            ),
        };
        AttemptError { objection, ..failure }
    }

    /// A reply to a prompt that the server cut to `limit` tokens.
    pub fn cut_prompt(&self, limit: u64) -> AttemptError {
        let overflow = Overflow { limit: usize::try_from(limit).ok(), counted: None };
        self.too_long(&format!("it read only {limit} tokens of it"), overflow)
    }

    pub fn needs_responses(&self, said: &str, model: &str) -> AttemptError {
        let problem = format!(
            "needs the Responses API for this request to `{model}` ({}); set `api = \"openai-responses\"` under [providers.{}]",
            quoted(said),
            self.provider
        );
        self.failure(FaultKind::Config, &problem, RetryAdvice::Never)
    }

    fn too_long(&self, said: &str, overflow: Overflow) -> AttemptError {
        let problem = format!(
            "found the request too long ({said}); shorten the text or its files, or use a model that takes more"
        );
        self.failure(FaultKind::Model, &problem, RetryAdvice::Shorter(overflow))
    }

    fn key_problem(&self, said: &str) -> String {
        match &self.key {
            None => format!("wants a key ({said}); set `api_key` under [providers.{}]", self.provider),
            Some(key) if key.is_literal() => format!("refused its key ({said}); check `api_key`"),
            Some(key) => format!("refused its key ({said}); check the value of {key:?}"),
        }
    }
}

/// `Retry-After`, OpenAI's finer `retry-after-ms`, or the `retryDelay` in Gemini's body.
fn asked_wait(response: &HttpResponse, body: &Value) -> Option<Duration> {
    let seconds =
        |text: &str, scale: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * scale).ok();
    let mut delays = body["error"]["details"].items().iter().map(|detail| detail["retryDelay"].text());
    let milliseconds = response.header("retry-after-ms").and_then(|text| seconds(text, 0.001));
    milliseconds
        .or_else(|| response.retry_after())
        .or_else(|| seconds(response.header("retry-after")?, 1.0))
        .or_else(|| delays.find_map(|delay| seconds(delay.strip_suffix('s')?, 1.0)))
}

pub(crate) fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// A server's words on one line of bounded length, with nothing that a terminal would obey.
fn quoted(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    let mut characters =
        words.filter(|word| !word.is_empty()).flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(MAX_QUOTED_CHARACTERS).collect();
    line.extend(characters.next().map(|_| '…'));
    line
}
