//! Rebuilds events from a journal: starts, finished steps, annotations, pauses and ends.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use tenon_base::{MemoryReservation, Result, StoreError};
use tenon_engine::Environment;
use tenon_journal as journal;
use tenon_journal::{Changes, Entry, Event, EventClock, EventKind, History, Payload, Progress, Purpose};
use tenon_project::Project;

use super::RunEvent;

/// The most memory that one reader's events take at a time.
const PAGE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct EventPage {
    pub events: VecDeque<RunEvent>,
    /// Whether the range has more events than this page.
    pub has_more: bool,
}

/// A reader's position in a journal, so that following a run reads only the new batches.
#[derive(Default)]
pub(super) struct JournalCursor {
    position: ReadPosition,
    earlier: EarlierBatches,
}

#[derive(Default)]
struct ReadPosition {
    batches: u64,
    /// The event clock after those batches.
    clock: EventClock,
}

/// The batches that a reader has passed, to whose text later batches may refer.
#[derive(Default)]
enum EarlierBatches {
    #[default]
    NotNeeded,
    /// The journal's first batches, unpacked.
    Kept(Vec<Vec<u8>>, MemoryReservation),
    NoRoom,
}

impl JournalCursor {
    /// The events whose ids are above `after`, and at most `through`.
    pub async fn read(
        &mut self,
        project: &Project,
        run_id: &str,
        after: u64,
        through: u64,
    ) -> Result<EventPage> {
        if self.position.clock.last_id > after {
            *self = Self::default();
        }
        let environment = project.internals().environment;
        loop {
            let (Self { position, earlier }, is_fetched) = (&mut *self, AtomicBool::new(false));
            let first = position.batches;
            let fetch = async {
                let batches = earlier.fetch(environment, run_id, first).await?;
                is_fetched.store(batches.is_some(), Ordering::Relaxed);
                Ok(batches.unwrap_or_default())
            };
            let read = |batches: &[Vec<u8>]| match is_fetched.load(Ordering::Relaxed) {
                true => position.page(run_id, batches, after, through),
                false => Ok(None),
            };
            let (page, _held) = environment.read_fetched(fetch, 1, read).await?;
            match page {
                None if first > 0 => {
                    *position = ReadPosition::default();
                    // The run may have been erased since, so a reading from the start trusts only the store.
                    if matches!(earlier, EarlierBatches::Kept(..)) {
                        *earlier = EarlierBatches::NotNeeded;
                    }
                }
                page => return Ok(page.unwrap_or_default()),
            }
        }
    }
}

impl EarlierBatches {
    /// The batches from `first` on, in a form that needs no earlier ones. Returns `None` if there is no such form.
    async fn fetch(
        &mut self,
        environment: &Environment,
        run_id: &str,
        first: u64,
    ) -> Result<Option<Vec<Vec<u8>>>, StoreError> {
        let store = &environment.store;
        let known = if let Self::Kept(lines, _) = self { lines.len() as u64 } else { first };
        let stored = store.journal_from(run_id, known).await?;
        let (lines, memory, stored) = match std::mem::replace(self, Self::NoRoom) {
            Self::Kept(lines, memory) => (lines, memory, stored),
            unchanged if first == 0 || journal::is_self_contained(&stored) => {
                *self = unchanged;
                return Ok(Some(stored));
            }
            Self::NotNeeded => (Vec::new(), environment.hold(), store.journal(run_id).await?),
            Self::NoRoom => return Ok(None),
        };
        if !journal::unpacked_length(&stored).is_ok_and(|length| memory.reserve_spare(length)) {
            return Ok(None);
        }
        let Ok(lines) = memory.compute(|| journal::unpack_after(lines, stored)) else { return Ok(None) };
        let later = lines.get(first as usize..).map(<[_]>::to_vec);
        *self = Self::Kept(lines, memory);
        Ok(later)
    }
}

impl ReadPosition {
    /// Returns `None` if an event cannot be rebuilt without the earlier batches.
    fn page(
        &mut self,
        run_id: &str,
        batches: &[Vec<u8>],
        after: u64,
        through: u64,
    ) -> Result<Option<EventPage>> {
        let (mut page, mut bytes, mut clock) = (EventPage::default(), 0, self.clock);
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
                if let Entry::Upgraded { defaults, .. } = &entry {
                    progress.add_defaults(defaults);
                }
                // Steps are dropped as they are applied, because a long run has written far more than its
                // state holds.
                if let Entry::Step(step) = &entry {
                    history.drain_steps(&step.frame, progress);
                }
            }
            let Some(id) = clock.apply(&entry) else { continue };
            if id > through || bytes > PAGE_BYTES {
                return Ok(Some(EventPage { has_more: id <= through, ..page }));
            }
            if id > after {
                let Some(event) = event_of(run_id, entry, known.as_ref()) else { return Ok(None) };
                let event = RunEvent::new(id, event);
                bytes += event.bytes;
                page.events.push_back(event);
            }
        }
        *self = Self { batches: self.batches + batches.len() as u64, clock };
        Ok(Some(page))
    }
}

/// The event of an entry that has an id. Returns `None` if that takes the run's history, which is not `known`.
fn event_of(run_id: &str, entry: Entry, known: Option<&(History, Progress)>) -> Option<Event> {
    let stored = |frame: &str, kind| Event { stored: true, ..Event::new(run_id.into(), frame, kind) };
    Some(match entry {
        Entry::Step(step) => stored(
            &step.frame,
            EventKind::StepCompleted {
                node_id: step.node.into(),
                node_type: step.node_type.into(),
                node_title: None,
                handle: step.handle.into(),
                duration_ms: step.duration as f64 / 1000.0,
                changes: Payload::new(Changes(step.writes.into_owned())),
                usage: None,
            },
        ),
        Entry::Pause { at, pause, .. } => stored(&at.frame, EventKind::of_pause(pause)),
        Entry::Annotated { at, annotations, .. } => {
            stored(&at.frame, EventKind::Annotations(annotations.into_owned().into()))
        }
        Entry::End(_) => {
            let (history, progress) = known?;
            stored("", EventKind::of_outcome(history.outcome_of(progress.clone(), run_id).into()))
        }
        beginning => {
            let resumed = matches!(beginning, Entry::Resumed(_));
            stored("", EventKind::TraceStarted { workflow: known?.0.start.workflow.as_str().into(), resumed })
        }
    })
}
