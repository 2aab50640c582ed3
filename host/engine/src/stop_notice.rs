//! The outbox of the triggers that follow other runs.
//!
//! A notice is stored in the commit that stops its run, so no crash can lose it. A server removes the notice once
//! it has started the triggers' runs.

use serde::{Deserialize, Serialize};
use tenon_base::digest;
use tenon_journal::{End, Failure, Journal};
use tenon_link::config::Config;
use tenon_store::{KvWrite, Status};

/// The scope of the notices, whose keys begin with their time.
pub const STOP_NOTICES: &str = "stop-notices";
const MAX_ERROR_BYTES: usize = 8 << 10;

/// This is a stored format.
#[derive(Serialize, Deserialize)]
pub struct StopNotice {
    pub run_id: String,
    pub workflow: String,
    pub status: Status,
    pub error: Option<Failure>,
    /// The ids of the questions that are new at this stop.
    #[serde(default)]
    pub questions: Vec<String>,
    /// The triggers that watched the run when it stopped.
    pub triggers: Vec<String>,
    /// Only a server under this profile takes the notice.
    #[serde(default)]
    pub profile: String,
    pub time: u64,
}

/// Adds a notice to the journal's next commit, if any trigger watches for this end. A pause counts only if it
/// has new `questions`.
pub(crate) fn post(journal: &Journal, config: &Config, workflow: &str, end: &End, questions: Vec<String>) {
    let watching = config.triggers.iter().filter(|(_, trigger)| trigger.watches(workflow, end.status));
    let triggers: Vec<_> = watching.map(|(name, _)| name.get_ref().clone()).collect();
    if triggers.is_empty() || (end.status == Status::Paused && questions.is_empty()) {
        return;
    }
    let (run_id, mut error) = (journal.run_id().to_owned(), end.error.clone());
    error
        .iter_mut()
        .for_each(|Failure { message, .. }| message.truncate(message.floor_char_boundary(MAX_ERROR_BYTES)));
    let key = format!("{:020}-{}", end.time, digest(&run_id));
    let notice = StopNotice {
        run_id,
        workflow: workflow.to_owned(),
        status: end.status,
        error,
        questions,
        triggers,
        profile: config.profile().to_owned(),
        time: end.time,
    };
    journal.put(KvWrite::new(STOP_NOTICES, &key, Some(serde_json::to_vec(&notice).expect("keys are text"))));
}
