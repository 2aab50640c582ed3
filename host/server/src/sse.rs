//! Server-sent events.

use std::convert::Infallible;
use std::future::ready;

use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, TryStreamExt};
use tenon::{Follower, RunEvent};

use crate::auth::Caller;
use crate::body::header;
use crate::error::{ApiError, ApiResult};

/// Streams `events` for as long as the caller's token is valid. They are made only as the client reads.
pub fn respond(caller: Caller, events: impl Stream<Item = Event> + Send + 'static) -> Response {
    let events = events.map(Ok::<_, Infallible>).take_until(caller.until_revoked());
    // Without the header, nginx holds events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new())).into_response()
}

/// Streams the events of one run.
pub fn of_run(caller: Caller, follower: Follower) -> Response {
    let resources = caller.resources.clone();
    // Each reader holds its own copy of an event until the client reads it.
    let counted = follower.into_stream().and_then(move |event| {
        resources.memory.clear();
        let json = event.json();
        ready(resources.memory.reserve(json.len()).map(|()| (event, json)))
    });
    let until_error = counted.scan(false, |has_failed, event| {
        ready((!std::mem::replace(has_failed, event.is_err())).then_some(event))
    });
    let events = until_error.map(|event| match event {
        Ok((RunEvent { id, event, .. }, json)) => {
            Event::default().id(id.to_string()).event(event.name()).data(json)
        }
        Err(error) => Event::default().event("error").data(ApiError::from(error).body().to_string()),
    });
    respond(caller, events)
}

/// Whether events are the client's first choice.
pub fn is_wanted(headers: &HeaderMap) -> ApiResult<bool> {
    Ok(header(headers, "accept")?.is_some_and(|accept| accept.trim_start().starts_with("text/event-stream")))
}

/// Returns the header `Last-Event-ID`, or 0 if there is none.
pub fn last_event_id(headers: &HeaderMap) -> ApiResult<u64> {
    let id = header(headers, "last-event-id")?.filter(|id| !id.is_empty()).map_or(Ok(0), str::parse);
    id.map_err(|_| ApiError::invalid("`Last-Event-ID` must be the `id` of an event, which is a whole number"))
}
