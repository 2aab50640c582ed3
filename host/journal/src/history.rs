//! Folds a stored journal into what a run needs in order to resume.

use std::collections::{BTreeMap, HashMap, VecDeque};

use indexmap::IndexSet;
use tenon_base::{MemoryReservation, Result, fault, refused};
use tenon_model::TokenUsage;
use tenon_store::Status;

use super::migration::Migration;
use super::{
    End, Entry, EventClock, Failed, OpenPauses, Round, RunFiles, Start, Step, TrialWrites, VisitLog,
};
use crate::{Failure, Warning};

const DAY_US: u64 = 24 * 3600 * 1_000_000;

pub struct History {
    pub start: Start,
    /// The digest of the run's current definitions.
    pub pin: String,
    /// The log of each frame, by the frame's path.
    pub frames: HashMap<String, FrameLog>,
    pub pauses: OpenPauses,
    pub files: RunFiles,
    pub warnings: IndexSet<Warning>,
    pub checkpoints: HashMap<String, Step<'static>>,
    pub steps: u64,
    /// How many steps were made by other definitions or another run, and so cannot be replayed.
    pub inherited_steps: u64,
    pub usage: TokenUsage,
    /// The parts of `usage`, by the start of their day in UTC and by their model.
    pub spending: BTreeMap<(u64, Option<String>), TokenUsage>,
    pub is_cancelling: bool,
    /// Whether the store came from a backup, so that the run may have done more than this journal holds.
    pub is_restored: bool,
    pub trial_writes: TrialWrites,
    pub event_clock: EventClock,
    pub resumes: u32,
    /// `None` while the run is under way, and after a crash.
    pub end: Option<End>,
    /// The time until which the run was unloaded to sleep, unless it has been resumed since.
    pub wakes_ms: Option<u64>,
    /// How often a server has recovered the run since the run last made progress or was cleared.
    pub crash_count: u32,
    /// The reservation for the history's memory, if that memory is counted.
    pub held: Option<MemoryReservation>,
}

#[derive(Default)]
pub struct FrameLog {
    pub steps: VecDeque<RecordedStep>,
    pub visits: HashMap<u32, VisitLog>,
}

pub struct RecordedStep {
    /// The step's position in the whole run, from 1.
    pub number: u64,
    pub step: Step<'static>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The effects of finished steps are dropped.
    Resume,
    Replay,
}

/// The entries of a journal's batches, or of an exported journal.
pub fn parse(batches: &[Vec<u8>]) -> impl Iterator<Item = Result<Entry<'static>>> {
    let mut migration = Migration::default();
    let entries = batches.iter().flat_map(|batch| serde_json::Deserializer::from_slice(batch).into_iter());
    entries.map(move |entry| {
        let mut entry = entry.map_err(|cause| {
            refused!(
                Invalid, "this is not a journal that this version can read ({cause})"; "a newer Tenon may"
            )
        })?;
        migration.apply(&mut entry)?;
        Ok(entry)
    })
}

impl History {
    pub fn new(start: Start) -> Self {
        Self {
            pin: start.pin.clone(),
            event_clock: EventClock::starting_at(start.time),
            files: RunFiles::at_start(&start),
            start,
            frames: HashMap::new(),
            pauses: OpenPauses::default(),
            warnings: IndexSet::new(),
            checkpoints: HashMap::new(),
            steps: 0,
            inherited_steps: 0,
            usage: TokenUsage::default(),
            spending: BTreeMap::new(),
            is_cancelling: false,
            is_restored: false,
            trial_writes: TrialWrites::default(),
            resumes: 0,
            end: None,
            wakes_ms: None,
            crash_count: 0,
            held: None,
        }
    }

    pub fn read(batches: &[Vec<u8>], purpose: Purpose) -> Result<Self> {
        if batches.is_empty() {
            return Err(refused!(Missing, "there is no such run"; "it may just have been pruned"));
        }
        let mut entries = parse(batches);
        let Some(Entry::Start(start)) = entries.next().transpose()? else {
            return Err(refused!(Invalid, "this journal does not begin with the start of a run"));
        };
        let mut history = Self::new(start.into_owned());
        for entry in entries {
            history.apply(entry?, purpose);
        }
        Ok(history)
    }

    pub fn holding((history, held): (Self, MemoryReservation)) -> Self {
        Self { held: Some(held), ..history }
    }

    /// Drops the branches and child workflows of the main path's finished steps.
    pub fn forget_finished_frames(&mut self) {
        let Some(last) = self.frames.get("").and_then(|main| main.steps.back()).map(|last| last.step.visit)
        else {
            return;
        };
        let opened_at = |path: &str| path.strip_prefix('/')?.split_once(':')?.0.parse::<u32>().ok();
        self.frames.retain(|path, _| opened_at(path).is_none_or(|visit| visit > last));
    }

    /// Whether the run's content was erased because its thread was deleted.
    pub fn is_erased(&self) -> bool {
        self.pin.is_empty()
    }

    pub fn status(&self) -> Status {
        self.end.as_ref().map_or(Status::Interrupted, |end| end.status)
    }

    pub fn apply(&mut self, entry: Entry<'static>, purpose: Purpose) {
        self.pauses.apply(&entry);
        self.files.apply(&entry);
        self.event_clock.apply(&entry);
        self.crash_count = match &entry {
            Entry::Resumed(resumed) if resumed.unattended => self.crash_count + 1,
            Entry::Resumed(_) | Entry::Cleared | Entry::Asleep { .. } => 0,
            Entry::Step(_) | Entry::Result { .. } | Entry::Failed(_) => 0,
            _ => self.crash_count,
        };
        // An event or a deadline closes a pause before any process resumes the run.
        if matches!(entry, Entry::Answer { .. }) {
            self.end.take_if(|end| end.status == Status::Paused);
        }
        let (frame, visit) = match entry {
            Entry::Start(_) | Entry::Cleared | Entry::Annotated { .. } | Entry::Listed { .. } => return,
            Entry::Asleep { wakes_ms } => return self.wakes_ms = Some(wakes_ms),
            Entry::File(_) | Entry::AgentFile(_) | Entry::ExportedFile { .. } => return,
            Entry::Step(step) => return self.add_step(step, purpose),
            Entry::Warning(warning) => return self.warnings.extend([warning]),
            Entry::End(end) => return self.end = Some(end),
            Entry::Cancelling => return self.is_cancelling = true,
            Entry::TrialWrite(write) => return self.trial_writes.apply(write),
            // A trial sends nothing, so a restore puts nothing in doubt.
            Entry::Restored if self.start.canned_http.is_some() => return,
            Entry::Restored => {
                let visits = self.frames.values_mut().flat_map(|frame| frame.visits.values_mut());
                visits.for_each(VisitLog::doubt_unsent_writes);
                return self.is_restored = true;
            }
            Entry::Resumed(resumed) => {
                (self.is_cancelling, self.wakes_ms) = (false, None);
                self.start.profile = self.start.profile.take().or(resumed.profile);
                if resumed.pin.is_some() {
                    self.supersede_open_attempts(resumed.time);
                }
                self.resumes += u32::from(self.end.take().is_some_and(|end| end.status == Status::Failed));
                if resumed.pin.is_some() || resumed.forked_from.is_some() {
                    self.inherited_steps = self.steps;
                }
                return self.pin = resumed.pin.unwrap_or_else(|| self.pin.clone());
            }
            Entry::Upgraded { pin, defaults, .. } => {
                (self.pin, self.inherited_steps) = (pin, self.steps);
                return self.start.state.extend(tenon_graph::SharedValue::share_all(defaults));
            }
            Entry::Visit { ref frame, visit, .. } => (&**frame, visit),
            Entry::Spent { ref frame, visit, usage, ref model, time } => {
                self.usage += usage;
                let day = time.unwrap_or(self.start.time) / DAY_US * DAY_US;
                *self.spending.entry((day, model.clone())).or_default() += usage;
                (&**frame, visit)
            }
            Entry::Failed(ref failed) => (&*failed.frame, failed.visit),
            Entry::Seen { ref at, .. }
            | Entry::Intent { ref at, .. }
            | Entry::Sending { ref at, .. }
            | Entry::Result { ref at, .. }
            | Entry::Log { ref at, .. }
            | Entry::Note { ref at, .. }
            | Entry::Pause { ref at, .. }
            | Entry::BranchesCancelled { ref at, .. }
            | Entry::Answer { ref at, .. } => (&*at.frame, at.visit),
        };
        self.frames.entry(frame.to_owned()).or_default().visits.entry(visit).or_default().apply(&entry);
    }

    fn supersede_open_attempts(&mut self, time: u64) {
        let failure = Failure::from(fault!(Diverged, "the definitions changed"));
        let round = Round { resumes: self.resumes, outer_retries: 0 };
        for (frame, log) in &mut self.frames {
            for (visit, log) in &mut log.visits {
                log.supersede(|| Failed {
                    frame: frame.as_str().into(),
                    visit: *visit,
                    failure: failure.clone(),
                    round,
                    time,
                });
            }
        }
    }

    fn add_step(&mut self, step: Step<'static>, purpose: Purpose) {
        self.steps += 1;
        if let Some(key) = step.checkpoint.clone().filter(|_| !step.cached) {
            self.checkpoints.insert(key, step.clone());
        }
        let frame = self.frames.entry(step.frame.clone().into_owned()).or_default();
        if purpose == Purpose::Resume {
            frame.visits.remove(&step.visit);
        }
        frame.steps.push_back(RecordedStep { number: self.steps, step });
    }
}
