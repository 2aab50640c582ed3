//! Sending to a provider: the time limit, retries, and what its failures mean.

mod events;
mod failure;

use std::time::Duration;

use tenon_access::{Egress, Grant, HttpRequest, HttpStream, Masker, SecretText};
use tenon_base::{Fault, FaultKind, QualifiedName, fault};

pub(crate) use self::events::{EventParser, StreamEvent};
pub(crate) use self::failure::{AttemptError, RetryAdvice, mentions};
use crate::json::Json;

const MAX_RESPONSE_BYTES: usize = 128 << 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
/// A provider that asks for a longer wait fails the call, rather than hold a run in silence.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// A provider's server, and the terms on which one call reaches it.
pub(crate) struct Endpoint<'a> {
    pub provider: &'a str,
    pub sender: &'a QualifiedName,
    pub egress: &'a Egress,
    pub grant: Grant,
    pub base_url: String,
    pub is_official: bool,
    pub key: Option<SecretText>,
    /// The limit on a whole attempt.
    pub timeout: Duration,
    /// The limit on each wait for the provider's next line.
    pub idle_timeout: Option<Duration>,
    pub max_retries: u32,
}

/// The body of a successful response, held to the limit on silence.
pub(crate) struct ResponseBody<'a> {
    stream: HttpStream,
    endpoint: &'a Endpoint<'a>,
}

impl ResponseBody<'_> {
    pub async fn lines(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.endpoint.unless_idle(self.stream.lines()).await?
    }

    pub fn masker(&self) -> &Masker {
        self.stream.masker()
    }
}

impl Endpoint<'_> {
    /// Sends once, and returns a successful response.
    pub async fn post(
        &self,
        path: &str,
        body: &Json<'_>,
        model: &str,
    ) -> Result<ResponseBody<'_>, AttemptError> {
        let request = HttpRequest {
            method: "POST".to_owned(),
            url: format!("{}{path}", self.base_url),
            headers: vec![("content-type".to_owned(), "application/json".to_owned())],
            body: body.to_bytes(),
            returns_redirects: false,
        };
        let sending = self.egress.stream(self.sender, &self.grant, request, MAX_RESPONSE_BYTES);
        let sent = self.unless_idle(sending).await.map_err(|fault| self.undelivered(fault))?;
        let stream = sent.map_err(|error| self.undelivered(error.fault))?;
        match stream.head().status {
            200..300 => Ok(ResponseBody { stream, endpoint: self }),
            _ => Err(self.rejection(stream.head(), model)),
        }
    }

    async fn unless_idle<T>(&self, wait: impl Future<Output = T>) -> Result<T, Fault> {
        let limit = self.idle_timeout.unwrap_or(Duration::MAX);
        tokio::time::timeout(limit, wait).await.map_err(|_| {
            fault!(Timeout,
                "it sent nothing for {} ms", limit.as_millis();
                "to wait longer, raise `idle_timeout_ms` under [providers.{}]", self.provider
            )
        })
    }

    /// Holds one attempt to the time limit. The provider may still be at work, so that is final.
    pub async fn timed<T>(
        &self,
        attempt: impl Future<Output = Result<T, AttemptError>>,
    ) -> Result<T, AttemptError> {
        tokio::time::timeout(self.timeout, attempt).await.unwrap_or_else(|_| {
            let problem = format!(
                "did not finish within {} ms; to wait longer, raise `timeout_ms` under [providers.{}]",
                self.timeout.as_millis(),
                self.provider
            );
            Err(self.failure(FaultKind::Timeout, &problem, RetryAdvice::Never))
        })
    }

    /// Waits for the next attempt, or gives up. `attempts` counts those that have failed.
    pub async fn back_off(&self, failure: AttemptError, attempts: &mut u32) -> Result<(), Fault> {
        *attempts += 1;
        let note = match wait(failure.retry, *attempts) {
            Some(wait) if wait > MAX_RETRY_AFTER => format!(" (it asks for a wait of {} s)", wait.as_secs()),
            Some(wait) if *attempts <= self.max_retries => {
                tokio::time::sleep(wait).await;
                return Ok(());
            }
            Some(_) if *attempts > 1 => format!(" (tried {attempts} times)"),
            _ => String::new(),
        };
        Err(Fault::new(failure.fault.kind, format!("{}{note}", failure.fault)))
    }
}

fn wait(retry: RetryAdvice, attempts: u32) -> Option<Duration> {
    match retry {
        RetryAdvice::Never | RetryAdvice::Rejected | RetryAdvice::Shorter(_) => None,
        RetryAdvice::After(wait) => Some(wait),
        RetryAdvice::Soon => {
            let doubled = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(attempts - 1));
            // Runs that failed together should not return together.
            Some(doubled.min(MAX_BACKOFF).mul_f64(1.0 - fastrand::f64() / 2.0))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_what_the_provider_asks_or_else_doubles_up_to_a_limit() {
        let asked = Duration::from_secs(40);
        assert_eq!(wait(RetryAdvice::After(asked), 1), Some(asked));
        for (attempts, most) in [(1, 500), (2, 1000), (5, 8000), (u32::MAX, 8000)] {
            assert!((most / 2..=most).contains(&wait(RetryAdvice::Soon, attempts).unwrap().as_millis()));
        }
    }
}
