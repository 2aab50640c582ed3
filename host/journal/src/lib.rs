//! The journal records everything that happened in a run, as JSON Lines.
//!
//! [`Journal`] appends each [`Entry`]. Resuming and replaying read the entries as a [`History`], and tracing
//! reads them as a [`Trace`].

#![allow(missing_docs, reason = "most of these items are public only to the crates above")]

mod actor;
mod alarm;
mod attachment;
mod decisions;
mod earlier_attempts;
mod entry;
mod event;
mod event_clock;
mod history;
mod key;
mod mailbox;
mod migration;
mod observations;
mod outcome;
mod packing;
mod pauses;
mod progress;
mod run_files;
mod similarity;
pub mod thread;
mod trace;
mod trial_writes;
mod visit_log;
mod writer;

pub use tenon_access::EffectKind;

pub use self::actor::Actor;
pub use self::alarm::{Alarm, StoredAlarm};
pub use self::attachment::Attachment;
pub use self::decisions::ToolSchemas;
pub use self::earlier_attempts::{
    EarlierAttempts, EarlierOutcome, has_earlier_approval, replaces_approved_write, retry_after,
};
pub use self::entry::{EffectClass, End, Entry, Failed, Resumed, Round, Start, Step};
pub use self::event::{Annotations, Changes, Event, EventKind, Listener, Payload, as_object, raw_json};
pub use self::event_clock::EventClock;
pub use self::history::{FrameLog, History, Purpose, RecordedStep, parse};
pub use self::key::{CallKey, EffectKey, nested_prefix};
pub use self::mailbox::{Delivery, EventAddress, Mailbox, Receipt, SentEvent, Waiter};
pub use self::migration::Format;
pub use self::observations::{ObservationCounts, ObservationRecorder, Observations};
pub use self::outcome::{Answer, Decision, Failure, Outcome, Pause, PauseKind, PendingTool, Usage, Warning};
pub use self::packing::{is_self_contained, unpack, unpack_after, unpacked_length};
pub use self::pauses::{OpenPauses, SubmittedAnswer};
pub use self::progress::{CHOSEN_KEYS, Progress};
pub use self::run_files::RunFiles;
pub use self::similarity::{InexactRequest, Similarity};
pub use self::thread::{Conversation, Summary, Thread, Turn};
pub use self::trace::{Span, SpanKind, Trace};
pub use self::trial_writes::{TrialWrite, TrialWrites};
pub use self::visit_log::{AttemptLog, CallLog, EffectRecord, VisitLog};
pub use self::writer::Journal;

/// The name of the note that records a denial which did not come from an effect.
pub const DENIAL_NOTE: &str = "denied";

/// Microseconds since the Unix epoch, the unit of every time in a journal.
pub fn now_us() -> u64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}
