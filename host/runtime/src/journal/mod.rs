//! The journal: all that happened in a run, as JSON Lines.
//!
//! Resuming, replaying and tracing are three readings of it.

mod decisions;
mod entry;
mod event_clock;
mod history;
mod likeness;
mod migration;
mod pauses;
mod progress;
mod seen;
mod trial_writes;
mod visit_log;
mod writer;

pub(crate) use decisions::ToolSchemas;
pub(crate) use entry::{
    CallPlace, Class, EffectKind, End, Entry, Failed, Resumed, Round, Start, Step, nested_prefix,
};
pub(crate) use event_clock::EventClock;
pub(crate) use history::{FrameLog, History, Purpose, RecordedStep, parse};
pub(crate) use likeness::{InexactRequest, Likeness};
pub(crate) use migration::Format;
pub(crate) use pauses::{Given, OpenPauses};
pub(crate) use progress::{CHOSEN_KEYS, Progress};
pub(crate) use seen::{Seen, SeenCounts, Tapes};
pub(crate) use trial_writes::{TrialWrite, TrialWrites};
pub(crate) use visit_log::{Attempt, CallLog, EffectRecord, VisitLog};
pub(crate) use writer::Journal;

/// The name of the note that records a denial which is no effect's outcome.
pub(crate) const DENIAL_NOTE: &str = "denied";

/// Microseconds since the Unix epoch, the unit of every time in a journal.
pub(crate) fn now_us() -> u64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}
