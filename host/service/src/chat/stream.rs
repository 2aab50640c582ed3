//! Follows a run for a front end, until the run stops.

use std::collections::{HashMap, HashSet};

use futures_util::{Stream, stream};
use serde::Deserialize;
use tenon_base::Result;
use tenon_graph::{FileEntry, Write};
use tenon_journal as journal;
use tenon_journal::{Decision, Entry, EventKind, Outcome, PauseKind};
use tenon_store::Status;

use super::parts::PartBuilder;
use super::{Chat, ChatPart, ChatResponse};
use crate::Follower;

/// What a run says and does from some point on. The run does not wait for the stream's reader.
pub struct ChatStream {
    chat: Chat,
    run_id: String,
    message_id: Option<String>,
    follower: Follower,
    parts: PartBuilder,
    stopped: Option<Outcome>,
}

impl ChatStream {
    pub(super) fn new(chat: &Chat, run_id: String, seen: u64, begins_message: bool) -> Self {
        Self {
            chat: chat.clone(),
            message_id: begins_message.then(|| ChatResponse { run_id: run_id.clone(), after: seen }.id()),
            // The stream reads from the run's start, because earlier events say which calls are open.
            follower: Follower::new(&chat.service, &run_id, 0),
            parts: PartBuilder::new(&run_id, seen, begins_message),
            stopped: None,
            run_id,
        }
    }

    /// The id of the stream's run.
    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    /// The id of the response that the stream begins, or `None` if the stream continues a response.
    pub fn message_id(&self) -> Option<&str> {
        self.message_id.as_deref()
    }

    /// The stream's parts. The last item is [`ChatPart::End`] or an error.
    pub fn into_stream(self) -> impl Stream<Item = Result<ChatPart>> + Send {
        stream::try_unfold(self, |mut chat_stream| async {
            Ok(chat_stream.next().await?.map(|part| (part, chat_stream)))
        })
    }

    async fn next(&mut self) -> Result<Option<ChatPart>> {
        loop {
            if let Some(part) = self.parts.next_part() {
                return Ok(Some(part));
            }
            if let Some(outcome) = &self.stopped {
                // If this record is lost, a reader who rejoins only gets the response again.
                if let Err(error) = self.chat.record_delivered(outcome).await {
                    tenon_base::throttled!(tracing::warn!(
                        run_id = self.run_id,
                        "cannot record that a reply was sent: {error}"
                    ));
                }
                return Ok(None);
            }
            if let Some(event) = self.follower.next().await? {
                if matches!(
                    event.event.kind,
                    EventKind::TraceStarted { .. } | EventKind::ToolApprovalResolved { .. }
                ) {
                    self.read_decisions().await?;
                }
                self.parts.add_event(&event);
                continue;
            }
            let project = self.chat.service.project();
            let (outcome, is_stopping) =
                (project.outcome(&self.run_id).await?, *project.internals().environment.interrupted.borrow());
            // Someone may have resumed the run since its last event, and then the stream goes on.
            if is_stopping || outcome.status != Status::Running {
                self.read_decisions().await?;
                if !outcome.files.is_empty() && self.parts.follows_earlier_parts() {
                    self.read_sent_files().await?;
                }
                if let Some(question) = self.parts.end(&outcome)
                    && let Err(error) = self.chat.record_question(&question).await
                {
                    // If this record is lost, the question is only asked again.
                    tenon_base::throttled!(tracing::warn!(
                        run_id = self.run_id,
                        "cannot record that a question was asked: {error}"
                    ));
                }
                self.stopped = Some(outcome);
            }
        }
    }

    /// Reads which files the run had when its last question was answered. The response that asked had them.
    async fn read_sent_files(&mut self) -> Result<()> {
        let (sent, _held) = self
            .chat
            .service
            .internals()
            .environment
            .read_journal(&self.run_id, 1, |batches| {
                let (mut sent, mut added, mut questions) = (HashSet::new(), Vec::new(), HashSet::new());
                for entry in journal::parse(batches) {
                    match entry? {
                        Entry::AgentFile(file) => added.push(file),
                        Entry::Step(step) if step.frame.is_empty() => {
                            let writes = step.writes.iter().filter(|Write(path, _)| path != "attachments");
                            added.extend(writes.flat_map(|Write(_, value)| FileEntry::all_in(value)));
                        }
                        Entry::Pause { pause, .. } if pause.kind == PauseKind::Input => {
                            questions.insert(pause.id);
                        }
                        Entry::Answer { pause, .. } if questions.contains(&pause) => {
                            sent.extend(std::mem::take(&mut added));
                        }
                        _ => {}
                    }
                }
                Ok(sent)
            })
            .await?;
        self.parts.sent_files = sent;
        Ok(())
    }

    /// Reads the decisions from the journal, because no event says which calls of an approval were rejected.
    async fn read_decisions(&mut self) -> Result<()> {
        if !self.parts.lacks_decisions() {
            return Ok(());
        }
        let (batches, _held) = self
            .chat
            .service
            .internals()
            .environment
            .read_journal(&self.run_id, 1, |batches| Ok(batches.to_vec()))
            .await?;
        let (mut decisions, mut answered) = (HashMap::new(), None);
        for entry in journal::parse(&batches) {
            match (entry?, answered.take()) {
                (Entry::Answer { pause, .. }, _) => answered = Some(pause),
                (Entry::Result { outcome, .. }, Some(pause)) => {
                    let reply = (*outcome).clone().map(|reply| reply.into_value()).unwrap_or_default();
                    decisions.extend(Decision::deserialize(reply).map(|decision| (pause, decision)));
                }
                _ => {}
            }
        }
        self.parts.decisions = decisions;
        Ok(())
    }
}
