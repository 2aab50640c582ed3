//! One completion over the network, from the request to a checked response.

use std::sync::Mutex;

use serde_json::{Map, Value};
use tenon_base::{Fault, FaultKind, lock};

use crate::catalog::Abilities;
use crate::history::{self, is_blank};
use crate::json::Json;
use crate::protocol::{Protocol, ReplyError, RequestContext, error_text};
use crate::reply::{Counts, PartialReply, PauseCause};
use crate::settings::{KnownRestrictions, Restriction, SentSettings};
use crate::transport::{AttemptError, Endpoint, EventParser, RetryAdvice, StreamEvent};
use crate::window::was_cut;
use crate::{Delta, Finish, OnToken, Overflow, Price, Request, Response, TokenUsage, check_provider_options};

/// How often a reply that pauses part way is asked to go on.
const MAX_CONTINUATIONS: usize = 10;

/// Why a model gave no reply.
#[derive(Clone, Debug)]
pub struct CompletionError {
    /// The cause and the remedy.
    pub fault: Fault,
    /// Set if a shorter request may succeed. No token has been streamed then.
    pub overflow: Option<Overflow>,
    /// Whether the provider works, and found fault with the request.
    pub is_rejected: bool,
    /// What the provider counted for replies that could not be used, and so charges for.
    pub usage: Option<TokenUsage>,
}

impl From<Fault> for CompletionError {
    fn from(fault: Fault) -> Self {
        Self { fault, overflow: None, is_rejected: false, usage: None }
    }
}

pub(crate) struct Completion<'a> {
    pub endpoint: Endpoint<'a>,
    pub protocol: &'a dyn Protocol,
    pub request: &'a Request,
    pub on_token: Option<OnToken<'a>>,
    /// The provider's own `provider_options`, which those of the request lie over.
    pub options: &'a Map<String, Value>,
    pub caches_prompts: bool,
    /// The model's context window, if it is known.
    pub window: Option<usize>,
    pub known_restrictions: &'a KnownRestrictions,
    /// The sum over every request so far, whether or not its reply was used.
    pub billed: Mutex<Counts>,
}

/// Why a request brought no reply.
enum SendFailure {
    /// The request may succeed without this.
    Refused(Restriction),
    Failed(CompletionError),
}

impl From<Fault> for SendFailure {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault.into())
    }
}

impl<'a> Completion<'a> {
    pub async fn run(&self, abilities: Abilities, price: Option<Price>) -> Result<Response, CompletionError> {
        check_provider_options(self.options)?;
        let mut settings = SentSettings::new(self.request, abilities);
        self.protocol.adjust(&mut settings);
        self.known_restrictions.apply(&mut settings);
        let mut was_refused = false;
        // Each refusal applies once, so this ends.
        let mut reply = loop {
            match self.whole_reply(&settings).await {
                Ok(reply) => break reply,
                Err(SendFailure::Failed(error)) => {
                    return Err(CompletionError { usage: lock(&self.billed).usage(price), ..error });
                }
                Err(SendFailure::Refused(restriction)) => {
                    tracing::debug!(
                        provider = self.endpoint.provider,
                        ?restriction,
                        "a provider refused part of a request"
                    );
                    settings.avoid(restriction);
                    self.protocol.adjust(&mut settings);
                    was_refused = true;
                }
            }
        };
        if was_refused {
            self.known_restrictions.remember(&settings);
        }
        reply.counts = *lock(&self.billed);
        Ok(Response { warnings: settings.into_warnings(), ..reply.into_response(self.protocol, price) })
    }

    /// Asks, and asks again for as long as the provider pauses part way.
    async fn whole_reply(&self, settings: &SentSettings<'a>) -> Result<PartialReply<'a>, SendFailure> {
        let mut turns = history::turns(settings, self.protocol);
        // At the end of the prompt, the request for a call leaves the cached beginning as it is.
        if let Some((turn, request)) = turns.last_mut().zip(settings.request_for_call()) {
            turn.say(request.into());
        }
        let mut reply = PartialReply::new(self.request, None);
        for _ in 0..=MAX_CONTINUATIONS {
            let call = RequestContext {
                request: self.request,
                settings,
                turns: &turns,
                stream: self.on_token.is_some(),
                is_official: self.endpoint.is_official,
                caches_prompts: self.caches_prompts
                    && !settings.refuses(Restriction::CacheMarks)
                    && !self.sets("cache_control"),
                window: self.window,
                paused: &reply.items,
                continuation: reply.continuation.as_deref(),
            };
            let next = match self.send(&call, reply.paused.is_some()).await {
                // To begin again after a pause would repeat the words before it.
                Err(SendFailure::Failed(error)) if reply.paused.is_some() => Err(error.fault.into()),
                sent => sent,
            };
            reply = next?.after(reply);
            let is_spent =
                settings.parameters.max_tokens.is_some_and(|most| reply.counts.completion >= Some(most));
            // Claude's limit is for each request, also amid its hosted tools.
            if is_spent && reply.paused == Some(PauseCause::Unfinished) {
                (reply.paused, reply.finish) = (None, Some(Finish::Length));
            }
            if reply.paused.is_none() {
                return Ok(reply);
            }
        }
        let problem = format!("paused its reply more than {MAX_CONTINUATIONS} times; narrow the task");
        Err(self.endpoint.failure(FaultKind::Model, &problem, RetryAdvice::Never).fault.into())
    }

    fn sets(&self, option: &str) -> bool {
        self.options.contains_key(option) || self.request.provider_options.contains_key(option)
    }

    async fn send(
        &self,
        call: &RequestContext<'_>,
        is_continued: bool,
    ) -> Result<PartialReply<'a>, SendFailure> {
        let (path, mut body) = (self.protocol.path(call)?, self.protocol.body(call)?);
        body.merge(self.options);
        body.merge(&self.request.provider_options);
        let mut attempts = 0;
        loop {
            let mut reply = PartialReply::new(self.request, self.on_token);
            let attempt = self.endpoint.timed(self.attempt(call, &path, &body, &mut reply)).await;
            lock(&self.billed).add(reply.counts);
            if let Some(on_token) = self.on_token.filter(|_| attempt.is_err() && !reply.reasoning.is_empty())
            {
                on_token(Delta::Reasoning("\n\n"));
            }
            let failure = match attempt {
                Ok(()) => return Ok(reply),
                // The listener would see the same words twice.
                Err(failure) if reply.has_emitted() => return Err(failure.fault.into()),
                Err(AttemptError { fault, retry: RetryAdvice::Shorter(overflow), .. }) => {
                    return Err(SendFailure::Failed(CompletionError {
                        overflow: Some(overflow),
                        is_rejected: true,
                        ..fault.into()
                    }));
                }
                Err(failure) => failure,
            };
            let objection = failure.objection.as_deref().filter(|_| !is_continued);
            if let Some(restriction) = objection.and_then(|text| Restriction::named_in(text, call.settings)) {
                return Err(SendFailure::Refused(restriction));
            }
            // The model takes tools here only without reasoning, and cannot do without reasoning.
            if let Some(text) = objection.filter(|text| {
                call.settings.refuses(Restriction::ReasoningWithTools) && text.contains("reasoning")
            }) {
                return Err(self.endpoint.needs_responses(text, &self.request.model).fault.into());
            }
            if let AttemptError { fault, retry: RetryAdvice::Rejected, .. } = failure {
                return Err(SendFailure::Failed(CompletionError { is_rejected: true, ..fault.into() }));
            }
            self.endpoint.back_off(failure, &mut attempts).await?;
        }
    }

    async fn attempt(
        &self,
        call: &RequestContext<'_>,
        path: &str,
        body: &Json<'_>,
        reply: &mut PartialReply<'_>,
    ) -> Result<(), AttemptError> {
        let endpoint = &self.endpoint;
        let mut stream = endpoint.post(path, body, &self.request.model).await?;
        if let Some(key) = endpoint.key.as_ref().filter(|_| reply.is_streamed())
            && let Ok(key) = key.render(endpoint.egress.secrets())
        {
            reply.hide(&key, stream.masker());
        }
        let mut events = EventParser::new(self.on_token.is_some() && self.protocol.streams_lines());
        loop {
            match stream.lines().await {
                Ok(Some(lines)) => {
                    events.feed(&lines).into_iter().try_for_each(|event| self.read(event, reply))?
                }
                Err(fault) if reply.finish.is_none() => return Err(endpoint.broken(fault)),
                // A connection that drops after the reply's end has lost nothing of it.
                Ok(None) | Err(_) => break,
            }
        }
        events.flush().into_iter().try_for_each(|event| self.read(event, reply))?;
        if reply.finish.is_none() {
            return Err(if events.is_whole() {
                endpoint.unreadable(self.protocol.name())
            } else {
                endpoint.cut_off()
            });
        }

        self.protocol.close(call, reply).map_err(|error| self.failure(error))?;
        reply.end_stream(stream.masker());
        if let Some(limit) =
            reply.counts.prompt.filter(|counted| !endpoint.is_official && was_cut(call.request, *counted))
        {
            return Err(endpoint.cut_prompt(limit));
        }
        if reply.finish == Some(Finish::ToolCalls) && reply.calls.is_empty() && is_blank(&reply.text) {
            return Err(endpoint.unusable_reply("it stopped for a tool call, and sent none"));
        }
        Ok(())
    }

    fn failure(&self, error: ReplyError) -> AttemptError {
        match error {
            ReplyError::Reported(text) => self.endpoint.reported(&text),
            ReplyError::Unusable(text) => self.endpoint.unusable_reply(&text),
        }
    }

    fn read(&self, event: StreamEvent, reply: &mut PartialReply) -> Result<(), AttemptError> {
        match event {
            StreamEvent::Json(event) => {
                let reported = error_in(&event).map(ReplyError::Reported);
                reported
                    .map_or_else(|| self.protocol.read(event, reply), Err)
                    .map_err(|error| self.failure(error))
            }
            StreamEvent::Done => {
                // Some compatible servers never give a finish reason.
                let has_content = !reply.text.is_empty() || !reply.calls.is_empty();
                reply.finish = reply.finish.or(has_content.then_some(Finish::Stop));
                Ok(())
            }
            StreamEvent::Truncated if reply.finish.is_some() => Ok(()),
            StreamEvent::Truncated => Err(self.endpoint.cut_off()),
            StreamEvent::Invalid => Err(self.endpoint.unreadable(self.protocol.name())),
        }
    }
}

fn error_in(event: &Value) -> Option<String> {
    let error = event.get("error").filter(|error| !error.is_null());
    error.or((event["type"] == "error").then_some(event)).map(error_text)
}
