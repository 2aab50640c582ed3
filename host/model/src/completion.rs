//! One completion over the network, from the request to a checked response.

use serde_json::Value;
use tenon_graph::{Fault, FaultKind};

use crate::history::{self, is_blank};
use crate::json::Json;
use crate::protocol::{Call, Protocol, error_text};
use crate::reply::Reply;
use crate::transport::{Endpoint, Event, Events, Failure, Retry};
use crate::{Finish, OnToken, Overflow, Price, Request, Response};

/// How often a reply that pauses amid the provider's own tools is asked to go on.
const MAX_CONTINUATIONS: usize = 10;

/// Why a model gave no reply.
#[derive(Clone, Debug)]
pub struct CompletionError {
    /// The cause and the remedy.
    pub fault: Fault,
    /// Set if a shorter request may succeed. No token has been streamed then.
    pub overflow: Option<Overflow>,
}

impl From<Fault> for CompletionError {
    fn from(fault: Fault) -> Self {
        Self { fault, overflow: None }
    }
}

pub(crate) struct Completion<'a> {
    pub endpoint: Endpoint<'a>,
    pub protocol: &'a dyn Protocol,
    pub request: &'a Request,
    pub on_token: Option<OnToken<'a>>,
}

impl<'a> Completion<'a> {
    pub async fn run(&self, price: Option<Price>) -> Result<Response, CompletionError> {
        let turns = history::turns(self.request, self.protocol)?;
        let mut reply = Reply::new(self.request, None);
        for _ in 0..=MAX_CONTINUATIONS {
            let call = Call {
                request: self.request,
                turns: &turns,
                stream: self.on_token.is_some(),
                is_official: self.endpoint.is_official,
                paused: &reply.items,
            };
            let sent = self.send(&self.protocol.path(&call)?, &self.protocol.body(&call)?).await;
            // To begin again after a pause would repeat the words before it.
            let next = sent.map_err(|error| if reply.paused { error.fault.into() } else { error })?;
            reply = next.after(reply);
            if !reply.paused {
                return Ok(reply.into_response(self.protocol, price));
            }
        }
        let problem = format!("paused its own tools more than {MAX_CONTINUATIONS} times; narrow the task");
        Err(self.endpoint.failure(FaultKind::Model, &problem, Retry::Never).fault.into())
    }

    async fn send(&self, path: &str, body: &Json<'_>) -> Result<Reply<'a>, CompletionError> {
        let mut attempts = 0;
        loop {
            let mut reply = Reply::new(self.request, self.on_token);
            match self.endpoint.timed(self.attempt(path, body, &mut reply)).await {
                Ok(()) => return Ok(reply),
                // The listener would see the same words twice.
                Err(failure) if reply.has_emitted() => return Err(failure.fault.into()),
                Err(Failure { fault, retry: Retry::Shorter(overflow) }) => {
                    return Err(CompletionError { fault, overflow: Some(overflow) });
                }
                Err(failure) => self.endpoint.back_off(failure, &mut attempts).await?,
            }
        }
    }

    async fn attempt(&self, path: &str, body: &Json<'_>, reply: &mut Reply<'_>) -> Result<(), Failure> {
        let endpoint = &self.endpoint;
        let mut stream = endpoint.post(path, body, &self.request.model).await?;
        if let Some((live, key)) = reply.live.as_mut().zip(endpoint.key.as_ref())
            && let Ok(key) = key.render(endpoint.egress.secrets())
        {
            live.hide(key, stream.masker());
        }
        let mut events = Events::new(self.on_token.is_some() && self.protocol.streams_lines());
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

        self.protocol.close(reply);
        reply.end_stream(stream.masker());
        if reply.finish == Some(Finish::ToolCalls) && reply.calls.is_empty() && is_blank(&reply.text) {
            return Err(endpoint.reported("it stopped for a tool call, and sent none"));
        }
        Ok(())
    }

    fn read(&self, event: Event, reply: &mut Reply) -> Result<(), Failure> {
        match event {
            Event::Json(event) => {
                let outcome = error_in(&event).map_or_else(|| self.protocol.read(event, reply), Err);
                outcome.map_err(|text| self.endpoint.reported(&text))
            }
            Event::Done => {
                // Some compatible servers never give a finish reason.
                let has_content = !reply.text.is_empty() || !reply.calls.is_empty();
                reply.finish = reply.finish.or(has_content.then_some(Finish::Stop));
                Ok(())
            }
            Event::Truncated if reply.finish.is_some() => Ok(()),
            Event::Truncated => Err(self.endpoint.cut_off()),
            Event::Invalid => Err(self.endpoint.unreadable(self.protocol.name())),
        }
    }
}

fn error_in(event: &Value) -> Option<String> {
    let error = event.get("error").filter(|error| !error.is_null());
    error.or((event["type"] == "error").then_some(event)).map(error_text)
}
