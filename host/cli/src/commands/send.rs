//! `send`.

use std::time::Duration;

use tenon::{NewEvent, Result, Status};

use super::CommandContext;
use crate::args::SendArgs;
use crate::{Exit, input, view};

impl CommandContext {
    pub(super) async fn send(&self, args: SendArgs) -> Result<Exit> {
        let data =
            args.data.map(|json| input::json(&json, "the event's data")).transpose()?.unwrap_or_default();
        let ttl = args.ttl_ms.map(Duration::from_millis);
        let project = match &args.tenant {
            Some(name) => self.project.tenant(name)?,
            None => self.watched(false).0,
        };
        self.stop_cleanly_on_signals();
        let sent =
            project.events().send(NewEvent { name: args.event, key: args.key, data, id: args.id, ttl }).await;
        if args.tenant.is_some() {
            project.close().await;
        }
        let sent = sent?;
        if self.is_json {
            view::print_json(&sent);
        } else if sent.runs.is_empty() {
            view::note(match sent.is_repeat {
                true => "An event with this id was sent before, so this one is dropped.",
                false => "No run waits for this event yet. It is kept for the first that does.",
            });
        }
        for outcome in sent.runs.iter().filter(|_| !self.is_json) {
            view::note(format_args!("Run {} took the event, and is {}.", outcome.run_id, outcome.status));
            if !outcome.reply.is_empty() {
                view::print_text(&outcome.reply);
            }
            if outcome.status != Status::Running {
                view::outcome::explain(outcome, &self.tenon);
            }
        }
        let has_failed = sent.runs.iter().any(|outcome| outcome.status == Status::Failed);
        Ok(if has_failed { Exit::Failed } else { Exit::Completed })
    }
}
