//! The id under which a front end answers a question. The id grants no access.

use std::fmt;
use std::str::FromStr;

use tenon_base::{Error, refused};

/// Identifies the question that a front end answers.
#[derive(Debug, PartialEq)]
pub struct QuestionId {
    /// The last event before the id was issued. The stream continues after that event.
    pub seen: u64,
    /// The id of the pause.
    pub pause: String,
    /// For an approval, the position of the call.
    pub call: usize,
    /// The run that asked.
    pub run_id: String,
}

impl fmt::Display for QuestionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}:{}", self.seen, self.pause, self.call, self.run_id)
    }
}

impl FromStr for QuestionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut fields = text.splitn(4, ':');
        let mut read = || {
            let (seen, pause) = (fields.next()?.parse().ok()?, fields.next()?.to_owned());
            Some(Self { seen, pause, call: fields.next()?.parse().ok()?, run_id: fields.next()?.to_owned() })
        };
        read().ok_or_else(|| {
            refused!(Invalid, "nothing was asked under the id `{text:.80}`"; "give the one from the stream")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_parses_is_written_back_as_the_same_id() {
        let (mut random, mut parsed) = (fastrand::Rng::with_seed(6), 0);
        for _ in 0..20_000 {
            let piece = |_| random.choice([":", ":", "1", "99999999999", "p", "é", "-"]).unwrap();
            let Ok(id) = (0..8).map(piece).collect::<String>().parse::<QuestionId>() else { continue };
            assert_eq!(id.to_string().parse::<QuestionId>().unwrap(), id);
            parsed += 1;
        }
        assert!(parsed > 50, "{parsed}");
    }
}
