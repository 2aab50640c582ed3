//! One run for each line of JSON Lines.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use tenon_base::{Result, digest, refused};
use tenon_journal::{Outcome, Start};
use tokio::task::JoinError;

use super::start::StartOptions;
use crate::{Input, Workflow};

/// How far later lines may run ahead of a slow one, for each job.
const LOOKAHEAD: usize = 16;

/// The result of one line of a batch.
#[derive(Debug)]
pub struct Record {
    /// The line's number in the file, from 1.
    pub line: usize,
    /// The outcome of the line's run, or the reason why no run started.
    pub outcome: Result<Outcome>,
}

impl Workflow {
    /// Runs each line that is not blank, `jobs` at a time, and gives the results in order.
    ///
    /// A line is a message, an object for the state, or `{"message", "state"}`; it adds to `base`.
    /// The id of a line's run is derived from the line's content and from `base.id`, which names the
    /// batch. So in a repeated batch, finished lines are only reported, and the others continue.
    pub fn run_each<'a>(
        &'a self,
        lines: &'a str,
        base: &'a Input,
        jobs: NonZeroUsize,
    ) -> impl Stream<Item = Record> + 'a {
        let mut repeats = HashMap::<String, usize>::new();
        let slots = std::sync::Arc::new(tokio::sync::Semaphore::new(jobs.get()));
        let lines = (1..)
            .zip(lines.trim_start_matches('\u{feff}').lines())
            .filter(|(_, text)| !text.trim().is_empty());
        let runs = lines.take_while(|_| !*self.project.environment().interrupted.borrow()).map(
            move |(line, text)| {
                let start = input_of(text, base).and_then(|input| self.start_of(input)).map(|mut start| {
                    let content = digest(
                        json!([base.id, start.given]).to_string()
                            + self.project.profile().unwrap_or_default(),
                    );
                    let repeat = repeats.entry(content.clone()).and_modify(|count| *count += 1).or_default();
                    start.run_id = format!("each-{}-{repeat}", &content[..24]);
                    start
                });
                (line, start)
            },
        );
        // Slots are taken here, in the order of the lines, because the tasks may start in any order.
        let spawn = move |(line, start): (usize, Result<Start>)| {
            let (workflow, slots, attachments) = (self.clone(), slots.clone(), base.attachments.clone());
            async move {
                let slot = slots.acquire_owned().await;
                let running = tokio::spawn(async move {
                    let _slot = slot;
                    if *workflow.project.environment().interrupted.borrow() {
                        return None;
                    }
                    let options = StartOptions { retries_failed: true, ..StartOptions::default() };
                    let outcome = async { workflow.begin(start?, attachments, options).await };
                    Some(Record { line, outcome: outcome.await })
                });
                Some(running)
            }
        };
        let finished = |joined: Result<_, JoinError>| {
            std::future::ready(joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
        };
        stream::iter(runs)
            .filter_map(spawn)
            .buffered(jobs.get().saturating_mul(LOOKAHEAD))
            .filter_map(finished)
    }
}

fn input_of(line: &str, base: &Input) -> Result<Input> {
    let invalid = |cause: String| refused!(Invalid, "{cause}"; "write a JSON string or object on each line");
    let mut input = Input { id: None, ..base.clone() };
    let (message, state) = match tenon_graph::parse_json(line)
        .map_err(|cause| invalid(format!("the line is not JSON: {cause}")))?
    {
        Value::String(message) => (Some(message), Default::default()),
        Value::Object(mut object) => {
            let message =
                ["message", "input"].iter().find_map(|key| object.get(*key)?.as_str().map(str::to_owned));
            let is_request = object.iter().all(|(key, value)| {
                (key == "state" && value.is_object()) || (key == "message" && value.is_string())
            });
            match object.get_mut("state").map(|state| if is_request { state.take() } else { Value::Null }) {
                Some(Value::Object(state)) => (message, state),
                _ => (message, object),
            }
        }
        other => {
            return Err(invalid(format!(
                "the line is {}",
                if other.is_array() { "a list" } else { "a bare value" }
            )));
        }
    };
    input.message = message.or(input.message);
    input.state.extend(state);
    Ok(input)
}
