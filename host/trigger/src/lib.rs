//! The rules by which runs start by themselves. Nothing here does I/O; `tenon-service` acts on these rules.

#![allow(missing_docs, reason = "these items are public only to the crates above")]

mod run_id;
mod schedule;
mod settings;
mod verify;

pub use self::run_id::{
    earlier_triggers, is_replayable, is_started_by, new_occasion, replayable_occasion, run_id,
};
pub use self::schedule::{Missed, Overlap, Schedule, ScheduleCursor, SchedulePlan, Times};
pub use self::settings::{RunWatch, Trigger, TriggerSource, TriggerTarget, WebhookTrigger};
pub use self::verify::{DeliveryIdentity, REPLAY_WINDOW, Verifier, WebhookRequest};
