//! The id of a triggered run is `TRIGGERS~OCCASION`. Every server makes the same id for the same occasion, so
//! the store lets only one of them start the run.

/// `triggers` are those that led to the run, ending with the one that starts it.
pub fn run_id(triggers: &[&str], occasion: &str) -> String {
    format!("{}~{occasion}", triggers.join("."))
}

/// An occasion that no other call gives.
pub fn new_occasion() -> String {
    tenon_base::new_id().replace('-', "")
}

/// The triggers that led to a run, in order. An id of any other form than a trigger's has none.
pub fn earlier_triggers(run_id: &str) -> Vec<&str> {
    let triggered = run_id.split_once('~').filter(|(_, occasion)| is_occasion(occasion.as_bytes()));
    triggered.map_or_else(Vec::new, |(triggers, _)| triggers.split('.').collect())
}

/// An occasion is 32 hex digits, or a time such as `20270104T080000Z`. A `-` and a profile's name may follow.
fn is_occasion(text: &[u8]) -> bool {
    let text = text.split(|byte| *byte == b'-').next().unwrap_or_default();
    let is_time = || {
        let shape = text.iter().map(|byte| if byte.is_ascii_digit() { b'0' } else { *byte });
        shape.eq(*b"00000000T000000Z")
    };
    text.len() == 32 && text.iter().all(tenon_base::is_hex_digit) || is_time()
}

pub fn is_started_by(run_id: &str, trigger: &str) -> bool {
    earlier_triggers(run_id).last() == Some(&trigger)
}
