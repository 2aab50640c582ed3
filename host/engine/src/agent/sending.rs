//! Getting a reply from some model. A prompt is put together only as it leaves, is made shorter if
//! the provider finds it too long, and goes to the next fallback if the provider fails.

use std::sync::atomic::{AtomicBool, Ordering};

use tenon_base::{Fault, FaultKind, throttled};
use tenon_journal::EventKind;
use tenon_link::config::Config;
use tenon_model::{CompletionError, Delta, Finish, Models, OnToken, Parameters, Request, Response};

use super::history::ChatHistory;
use super::model::{ModelOptions, Reporting};
use super::prompt::{FittedPrompt, LearnedLimit, PromptReport};
use super::unfinished::complete;
use crate::call::Call;
use crate::is_fatal;

/// No provider stops a reply sooner than this unless it is told to, or the window is full.
const LEAST_DEFAULT_MAX_TOKENS: u64 = 4000;
/// A smaller prompt fills no model's window, so a reply that is cut off has met a limit of the server's.
const LEAST_FULL_PROMPT: usize = 1000;

/// What the settings and the grant make of a request as it leaves.
#[derive(Clone)]
pub(super) struct ModelChoice {
    pub provider: String,
    pub model: String,
    pub parameters: Parameters,
    /// Only the agent's own provider gets its key and its `provider_options`.
    pub is_own_provider: bool,
}

/// A reply, and how it was got.
pub(super) struct Completed {
    pub response: Response,
    pub report: PromptReport,
    pub choice: ModelChoice,
    /// 0 for the agent's own model, or else the number of the fallback.
    pub position: usize,
}

impl Call {
    /// Begins with the model that last answered in this turn, and asks each at most once.
    pub(super) async fn send_with_fallbacks(
        &self,
        config: &Config,
        own: ModelChoice,
        present: &Request,
        history: &mut ChatHistory,
        options: &ModelOptions<'_>,
    ) -> Result<Completed, Fault> {
        let visit = self.visit();
        let (node_id, has_streamed) = (&visit.node().id, AtomicBool::new(false));
        let Reporting { stream, publish_reply, publish_reasoning } = options.reporting;
        let emit = |token: Delta| match token {
            // A reply that does not make the forced call is thrown away, so nobody may read it first.
            Delta::Text(_) if present.tool_choice.is_forced() => {}
            Delta::Text(delta) => {
                has_streamed.store(true, Ordering::Relaxed);
                visit.emit(|| EventKind::Token {
                    node_id: node_id.into(),
                    delta: delta.into(),
                    publish_reply,
                });
            }
            Delta::Reasoning(delta) => visit.emit(|| EventKind::Reasoning {
                node_id: node_id.into(),
                delta: delta.into(),
                publish_reasoning,
            }),
        };
        let on_token = (stream && visit.run.listener.is_some()).then_some(&emit as OnToken);

        let (models, count) = (config.models(&visit.run.environment.egress), options.fallback.len() + 1);
        let names_at = |position: usize| match position.checked_sub(1) {
            Some(index) => (&options.fallback[index].provider, &options.fallback[index].model),
            None => (&own.provider, &own.model),
        };
        let name_at = |position| format!("`{}/{}`", names_at(position).0, names_at(position).1);
        let first = options.first % count;
        let mut position = first;
        loop {
            let (provider, model) = names_at(position);
            let admitted = match position {
                0 => Ok(own.clone()),
                _ => self.choose_allowed_model(config, options, provider, model).map(|(provider, model)| {
                    ModelChoice {
                        is_own_provider: provider == own.provider,
                        provider,
                        model,
                        parameters: own.parameters,
                    }
                }),
            };
            let error = match admitted {
                Ok(choice) => {
                    match self.send_until_it_fits(models, &choice, present, history, options, on_token).await
                    {
                        Ok((response, report)) => {
                            return Ok(Completed { response, report, choice, position });
                        }
                        Err(error) => error,
                    }
                }
                Err(fault) => fault.into(),
            };
            if is_providers_failure(&error) {
                // The provider's own words could quote the prompt.
                throttled!(
                    tracing::warn!(provider, model, error_kind = %error.fault.kind, "a model provider failed")
                );
            }
            // A fallback that cannot take this request must not keep it from the next, which may.
            let may_go_on =
                if position == 0 { is_providers_failure(&error) } else { !is_fatal(error.fault.kind) };
            let (Fault { kind, message }, next) = (error.fault, (position + 1) % count);
            if count == 1 || !may_go_on {
                return Err(Fault { kind, message });
            }
            if next == first {
                return Err(Fault::new(
                    kind,
                    format!("no model answered, and the last was {}: {message}", name_at(position)),
                ));
            }
            // Another model would say the same things again, after words that cannot be taken back.
            if has_streamed.load(Ordering::Relaxed) {
                let message = format!("the answer had begun to stream, so no fallback was asked: {message}");
                return Err(Fault::new(kind, message));
            }
            visit.warn(format!("falling back from {} to {}: {message}", name_at(position), name_at(next)))?;
            (position, history.limit) = (next, LearnedLimit::default());
        }
    }

    async fn send_until_it_fits(
        &self,
        models: &Models,
        ModelChoice { provider, model, parameters, is_own_provider }: &ModelChoice,
        present: &Request,
        history: &mut ChatHistory,
        options: &ModelOptions<'_>,
        on_token: Option<OnToken<'_>>,
    ) -> Result<(Response, PromptReport), CompletionError> {
        let (visit, name) = (self.visit(), format!("{provider}/{model}"));
        let api_key = options.api_key.filter(|_| *is_own_provider);
        let ledger = visit.run.environment.meters.as_ref().map(|meters| &meters.spending);
        let capacity = models.prompt_capacity(provider, model, parameters);
        // A summarizer may be another model than the agent's, so neither learns from the other.
        let mut own_limit = LearnedLimit::default();
        let (mut last_overflow, mut overflows, mut was_cut_off) =
            (None::<(usize, CompletionError)>, 0, false);
        loop {
            let (provider, model) = (provider.clone(), model.clone());
            let mut request = Request { provider, model, parameters: *parameters, ..present.clone() };
            if !is_own_provider {
                request.provider_options.clear();
            }
            let (prompt, limit) = match options.summarizes_through {
                Some(through) => (
                    FittedPrompt::of_summary(self, request, history, through, capacity, own_limit),
                    &mut own_limit,
                ),
                None => (
                    FittedPrompt::of_turn(self, request, history, capacity, options.has_code_mode).await?,
                    &mut history.limit,
                ),
            };
            if let Some((_, error)) =
                last_overflow.take_if(|(refused, _)| prompt.request.tokens() >= *refused)
            {
                return Err(error);
            }
            let is_scripted = || models.is_scripted(&prompt.request.provider);
            let completed =
                match visit.run.mocks().and_then(|mocks| mocks.model(&prompt.request, is_scripted())) {
                    Some(mocked) => mocked,
                    None => Box::pin(complete(ledger, models, &prompt.request, api_key, on_token)).await,
                };
            completed
                .as_ref()
                .err()
                .and_then(|error| error.usage)
                .into_iter()
                .for_each(|usage| visit.spend(name.clone(), usage));
            match completed {
                Ok(response) => {
                    visit.spend(name.clone(), response.usage);
                    // A prompt that only just fits leaves no room for the reply, and would do so at every turn.
                    let is_large = || {
                        prompt.request.tokens() >= capacity.map_or(LEAST_FULL_PROMPT, |capacity| capacity / 2)
                    };
                    if was_cut_off
                        || !prompt.has_history
                        || !has_filled_window(&response, parameters)
                        || !is_large()
                    {
                        return Ok((response, prompt.report));
                    }
                    (was_cut_off, limit.tokens) = (true, Some(prompt.request.tokens() / 4 * 3));
                    on_token
                        .into_iter()
                        .filter(|_| !response.text.is_empty())
                        .for_each(|emit| emit(Delta::Text("\n\n")));
                }
                Err(error @ CompletionError { overflow: Some(overflow), .. }) => {
                    let sent = prompt.request.tokens();
                    overflows += 1;
                    // If the provider's figures have not helped twice, halving ends the search soon.
                    let size =
                        overflow.next_size(sent, parameters).min(if overflows > 2 { sent / 2 } else { sent });
                    *limit = LearnedLimit { tokens: Some(size), shortens_results: !prompt.has_history };
                    last_overflow = Some((sent, error));
                }
                Err(error) => return Err(error),
            }
        }
    }
}

/// Whether the provider is down, busy, or closed to this key or model, and the request is not to blame.
fn is_providers_failure(CompletionError { fault, is_rejected, .. }: &CompletionError) -> bool {
    !is_rejected
        && matches!(
            fault.kind,
            FaultKind::Network | FaultKind::Timeout | FaultKind::Model | FaultKind::Config
        )
}

/// Whether a reply was stopped for its length before it reached any limit of its own.
fn has_filled_window(response: &Response, parameters: &Parameters) -> bool {
    let most = parameters.max_tokens.map_or(LEAST_DEFAULT_MAX_TOKENS, |most| most / 10 * 9);
    response.finish == Finish::Length && response.usage.completion_tokens < most
}
