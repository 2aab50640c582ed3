//! `[retention]`, which has a server prune the store by itself.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use serde::Deserialize;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A run outlives its age by at most the age divided by this number.
const ROUNDS_AN_AGE: u32 = 10;

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retention {
    /// How long a completed or cancelled run is kept after it ends.
    pub runs: Age,
    /// The same for failed runs. They can be resumed, so they stay unless this is set.
    pub failed_runs: Option<Age>,
    /// How long a run's id is remembered after the run is pruned.
    #[serde(default = "default_ids")]
    pub ids: Age,
}

/// A length of time of at least a second, such as `"30d"`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Age(pub Duration);

impl Retention {
    /// Stripe can send an event again for 30 days.
    pub const IDS: Age = Age(DAY.saturating_mul(31));

    /// The time from one pruning to the next.
    pub fn interval(&self) -> Duration {
        let shortest = self.failed_runs.map_or(self.runs.0, |failed| failed.0.min(self.runs.0));
        (shortest / ROUNDS_AN_AGE).clamp(Duration::from_secs(1), DAY)
    }
}

fn default_ids() -> Age {
    Retention::IDS
}

impl TryFrom<String> for Age {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let signed =
            text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let age = signed.ok().and_then(|signed| Duration::try_from(signed).ok());
        age.filter(|age| age.as_secs() > 0).map(Self).ok_or_else(|| {
            format!(
                "{text:?} is not an age; write a second or more, in days or less, as in \"30d\" or \"12h\""
            )
        })
    }
}
