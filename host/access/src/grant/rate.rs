//! The `rate` of an `http` entry.

use std::num::NonZeroUsize;
use std::time::Duration;

use serde::Deserialize;

/// At most `requests` in any span of `window`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate {
    /// How many requests a window allows.
    pub requests: NonZeroUsize,
    /// A second, a minute or an hour.
    pub window: Duration,
}

impl Rate {
    fn parse(text: &str) -> Option<Self> {
        let (requests, unit) = text.split_once('/')?;
        let seconds = match unit.trim() {
            "s" | "sec" | "second" => 1,
            "m" | "min" | "minute" => 60,
            "h" | "hour" => 60 * 60,
            _ => return None,
        };
        Some(Self { requests: requests.trim().parse().ok()?, window: Duration::from_secs(seconds) })
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| {
            format!(
                "{text:?} is not a rate; write a count above zero, as in \"10/s\", \"100/min\" or \"500/h\""
            )
        })
    }
}
