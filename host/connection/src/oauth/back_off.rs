//! Spaces out the requests for tokens that a server has refused. Some servers lock out a client that insists.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tenon_base::{Fault, FaultKind, lock};

const FIRST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// The last refusal of each request, by a digest of the credentials in it. New credentials are thus tried at once.
#[derive(Default)]
pub(super) struct BackOff(Mutex<HashMap<String, Refused>>);

struct Refused {
    fault: Fault,
    wait: Duration,
    until: Instant,
}

impl BackOff {
    /// Fails as the request last did, until its wait is over.
    pub fn check(&self, request: &str, now: Instant) -> Result<(), Fault> {
        let refusals = lock(&self.0);
        refusals.get(request).filter(|refused| now < refused.until).map_or(Ok(()), |it| Err(it.fault.clone()))
    }

    /// A failure of the network may pass at any moment, and so causes no wait.
    pub fn record(&self, request: String, failure: Option<&Fault>, now: Instant) {
        let mut refusals = lock(&self.0);
        refusals.retain(|_, refused| now < refused.until + LONGEST_WAIT);
        match failure {
            None => drop(refusals.remove(&request)),
            Some(fault) if fault.kind == FaultKind::Config => {
                let wait = refusals.get(&request).map_or(FIRST_WAIT, |last| LONGEST_WAIT.min(2 * last.wait));
                refusals.insert(request, Refused { fault: fault.clone(), wait, until: now + wait });
            }
            Some(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use tenon_base::fault;

    use super::*;

    #[test]
    fn the_wait_doubles_up_to_five_minutes_and_ends_with_a_success() {
        let (back_off, start, refusal) = (BackOff::default(), Instant::now(), fault!(Config, "refused"));
        let mut sent = Vec::new();
        for second in 0..1000 {
            let now = start + Duration::from_secs(second);
            if back_off.check("a", now).is_ok() {
                back_off.record("a".into(), Some(&refusal), now);
                sent.push(second);
            }
            assert!(back_off.check("b", now).is_ok());
        }
        assert_eq!(sent, [0, 5, 15, 35, 75, 155, 315, 615, 915]);
        back_off.record("a".into(), None, start);
        back_off.record("a".into(), Some(&fault!(Network, "busy")), start);
        assert!(back_off.check("a", start).is_ok());
    }
}
