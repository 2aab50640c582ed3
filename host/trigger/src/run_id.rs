//! The id of a triggered run is `TRIGGERS~OCCASION`. Every server makes the same id for the same occasion, so
//! the store lets only one of them start the run.

/// Takes the place of the first digit in the occasion of a request that could be replayed at any time.
const REPLAYABLE: char = 'r';

/// `triggers` are those that led to the run, ending with the one that starts it.
pub fn run_id(triggers: &[&str], occasion: &str) -> String {
    format!("{}~{occasion}", triggers.join("."))
}

/// An occasion that no other call gives.
pub fn new_occasion() -> String {
    tenon_base::new_id().replace('-', "")
}

/// Marks an occasion of hex digits as replayable. The mark is in the id so that no later settings can undo it.
pub fn replayable_occasion(occasion: &str) -> String {
    format!("{REPLAYABLE}{}", &occasion[1..])
}

/// Whether a recording of the request that started this run would pass at any later time.
pub fn is_replayable(run_id: &str) -> bool {
    let occasion = run_id.split_once('~').unwrap_or_default().1;
    occasion.starts_with(REPLAYABLE) && is_occasion(occasion.as_bytes())
}

/// The triggers that led to a run, in order. An id of any other form than a trigger's has none.
pub fn earlier_triggers(run_id: &str) -> Vec<&str> {
    let triggered = run_id.split_once('~').filter(|(_, occasion)| is_occasion(occasion.as_bytes()));
    triggered.map_or_else(Vec::new, |(triggers, _)| triggers.split('.').collect())
}

/// An occasion is 32 hex digits, `r` and 31 of them, or a time such as `20270104T080000Z`. A `-` and a profile's
/// name may follow.
fn is_occasion(text: &[u8]) -> bool {
    let text = text.split(|byte| *byte == b'-').next().unwrap_or_default();
    let is_time = || {
        let shape = text.iter().map(|byte| if byte.is_ascii_digit() { b'0' } else { *byte });
        shape.eq(*b"00000000T000000Z")
    };
    let digits = text.strip_prefix(&[REPLAYABLE as u8]).unwrap_or(text);
    text.len() == 32 && digits.iter().all(tenon_base::is_hex_digit) || is_time()
}

pub fn is_started_by(run_id: &str, trigger: &str) -> bool {
    earlier_triggers(run_id).last() == Some(&trigger)
}
