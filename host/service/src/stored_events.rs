//! The events that a journal can tell of again: beginnings, finished steps, annotations, pauses and ends.

use std::collections::VecDeque;

use serde::Serialize;
use tenon_base::Result;
use tenon_journal as journal;
use tenon_journal::{Entry, Event, EventClock, EventKind, History, Progress, Purpose};
use tenon_project::Project;

use super::RunEvent;

/// How much one reader holds at a time.
const PAGE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Page {
    pub events: VecDeque<RunEvent>,
    /// Whether more are in the range.
    pub is_cut: bool,
}

#[derive(Serialize)]
struct Stored<'a> {
    #[serde(flatten)]
    event: Event<'a>,
    stored: bool,
}

/// How far a reader has come, so that following a run costs only what is new.
#[derive(Clone, Copy, Default)]
pub(super) struct Bookmark {
    batches: u64,
    /// As it stands after those.
    clock: EventClock,
}

impl Bookmark {
    /// The events whose ids are above `after`, and at most `through`.
    pub async fn read(&mut self, project: &Project, run_id: &str, after: u64, through: u64) -> Result<Page> {
        if self.clock.last_id > after {
            *self = Self::default();
        }
        loop {
            let (first, fetch) = (self.batches, project.shared.store.journal_from(run_id, self.batches));
            let read = |batches: &[Vec<u8>]| self.page(run_id, batches, after, through);
            let (page, _held) = project.shared.environment.read_fetched(fetch, 1, read).await?;
            match page {
                None if first > 0 => *self = Self::default(),
                page => return Ok(page.unwrap_or_default()),
            }
        }
    }

    /// `None` if an event cannot be told without the batches before these.
    fn page(&mut self, run_id: &str, batches: &[Vec<u8>], after: u64, through: u64) -> Result<Option<Page>> {
        let (mut page, mut bytes, mut clock) = (Page::default(), 0, self.clock);
        let mut known = None;
        for entry in journal::parse(batches) {
            let entry = entry?;
            if let Entry::Start(start) = &entry {
                let mut start = start.clone().into_owned();
                let progress = Progress::at_start(std::mem::take(&mut start.state), &start);
                known = Some((History::new(start), progress));
            }
            if let Some((history, progress)) = &mut known {
                history.apply(entry.clone(), Purpose::Resume);
                // A long run has written far more than its state holds.
                if let Entry::Step(step) = &entry {
                    history.spend_steps(&step.frame, progress);
                }
            }
            let Some(id) = clock.apply(&entry) else { continue };
            if id > through || bytes > PAGE_BYTES {
                return Ok(Some(Page { is_cut: id <= through, ..page }));
            }
            if id > after {
                let Some(event) = event_of(id, run_id, &entry, known.as_ref()) else { return Ok(None) };
                bytes += event.json().len();
                page.events.push_back(event);
            }
        }
        *self = Self { batches: self.batches + batches.len() as u64, clock };
        Ok(Some(page))
    }
}

fn event_of(id: u64, run_id: &str, entry: &Entry, known: Option<&(History, Progress)>) -> Option<RunEvent> {
    let stored = |frame: &str, kind: EventKind| {
        RunEvent::new(id, &Stored { event: Event { kind, run_id, frame }, stored: true })
    };
    Some(match entry {
        Entry::Step(step) => stored(
            &step.frame,
            EventKind::StepCompleted {
                node_id: &step.node,
                node_type: &step.node_type,
                node_title: None,
                handle: &step.handle,
                duration_ms: step.duration as f64 / 1000.0,
                changes: &step.writes,
                usage: None,
            },
        ),
        Entry::Pause { at, pause, .. } => stored(&at.frame, EventKind::of_pause(pause)),
        Entry::Annotated { at, annotations, .. } => stored(&at.frame, EventKind::Annotations(annotations)),
        Entry::End(_) => {
            let (history, progress) = known?;
            stored("", EventKind::of_outcome(&history.outcome_of(progress.clone(), run_id)))
        }
        beginning => {
            let resumed = matches!(beginning, Entry::Resumed(_));
            stored("", EventKind::TraceStarted { workflow: &known?.0.start.workflow, resumed })
        }
    })
}
