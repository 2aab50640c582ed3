//! The id of a triggered run is `TRIGGERS~OCCASION`. Every server makes the same id for the same occasion, so
//! the store lets only one of them start the run.

/// `triggers` are those that led to the run, ending with the one that starts it.
pub fn run_id(triggers: &[&str], occasion: &str) -> String {
    format!("{}~{occasion}", triggers.join("."))
}

/// The triggers that led to a run, in order.
pub fn earlier_triggers(run_id: &str) -> Vec<&str> {
    run_id.split_once('~').map_or_else(Vec::new, |(triggers, _)| triggers.split('.').collect())
}

pub fn is_started_by(run_id: &str, trigger: &str) -> bool {
    earlier_triggers(run_id).last() == Some(&trigger)
}
