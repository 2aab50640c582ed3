//! Counting what one guest call asks for against its quotas.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;
use tenon_base::{Fault, FaultKind, fault};
use tenon_journal::DENIAL_NOTE;
use tenon_link::config::Quotas;

use super::Call;

/// A guest that catches its denials could otherwise fill the journal with them.
const MAX_NOTES: usize = 20;
const MAX_NOTE_CHARS: usize = 1000;

pub(super) struct Meter {
    pub quotas: Quotas,
    requests: AtomicUsize,
    state_bytes: AtomicUsize,
    notes: AtomicUsize,
}

impl Meter {
    pub fn new(quotas: Quotas) -> Self {
        Self { quotas, requests: 0.into(), state_bytes: 0.into(), notes: 0.into() }
    }

    pub fn request(&self) -> Result<(), Fault> {
        match self.quotas.requests {
            Some(most) if self.requests.fetch_add(1, Ordering::Relaxed) >= most as usize => {
                Err(denial(format!("make {most} requests"), "max_requests"))
            }
            _ => Ok(()),
        }
    }

    /// Counts a write to the state. A refused write uses none of the quota.
    pub fn write(&self, path: &str, value: &impl Serialize) -> Result<(), Fault> {
        let Some(most) = self.quotas.state_kb else { return Ok(()) };
        let length = serde_json::to_string(value).expect("keys are text").len();
        let total = self.state_bytes.load(Ordering::Relaxed) + path.len() + length;
        if total > (most as usize) << 10 {
            return Err(denial(format!("write {most} KB to the state"), "state_kb"));
        }
        self.state_bytes.store(total, Ordering::Relaxed);
        Ok(())
    }

    /// Records a denied access to the state in the trace. A denied effect is recorded as the effect's outcome.
    pub fn note(&self, call: &Call, fault: &Fault) {
        if fault.kind == FaultKind::Denied && self.notes.fetch_add(1, Ordering::Relaxed) < MAX_NOTES {
            let whole = (fault.message.len() <= MAX_NOTE_CHARS).then(|| serde_json::json!(fault));
            call.note(
                DENIAL_NOTE,
                whole.unwrap_or_else(|| format!("{:.MAX_NOTE_CHARS$}", fault.message).into()),
            );
        }
    }
}

fn denial(allowed: String, setting: &str) -> Fault {
    fault!(Denied, "one call may {allowed}"; "to allow more, raise `{setting}` in tenon.toml")
}
