//! The `traceparent` header of W3C Trace Context, and the current task's parent span.

use std::fmt;

use serde::{Deserialize, Serialize};

tokio::task_local! {
    static CURRENT: Option<TraceParent>;
}

/// A span of a distributed trace. Its JSON form is the header's text, and is a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TraceParent {
    /// The id of the trace.
    pub trace_id: [u8; 16],
    /// The id of the span.
    pub span_id: [u8; 8],
    /// Whether the span is recorded.
    pub is_sampled: bool,
}

impl TraceParent {
    /// The name of the header, and of the key in an MCP request's `_meta`.
    pub const HEADER: &str = "traceparent";

    /// Reads a header. Only its numbers are kept, so no text of the sender's is ever passed on.
    pub fn parse(header: &str) -> Option<Self> {
        let mut fields = header.trim_ascii().split('-');
        let [version] = hex_field(fields.next()?)?;
        let (trace_id, span_id) = (hex_field(fields.next()?)?, hex_field(fields.next()?)?);
        let [flags] = hex_field(fields.next()?)?;
        // A later version may add fields.
        let is_whole = version != 0xff && (version > 0 || fields.next().is_none());
        (is_whole && trace_id != [0; 16] && span_id != [0; 8]).then_some(Self {
            trace_id,
            span_id,
            is_sampled: flags & 1 == 1,
        })
    }

    /// The span that the current task works under, if any.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|current| *current).ok().flatten()
    }

    /// Runs `work` with `parent` as its current span. Tasks that `work` spawns do not inherit the span.
    pub fn scope<Work: Future>(parent: Option<Self>, work: Work) -> impl Future<Output = Work::Output> {
        CURRENT.scope(parent, work)
    }
}

fn hex_field<const BYTES: usize>(field: &str) -> Option<[u8; BYTES]> {
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let is_valid = field.len() == 2 * BYTES && field.bytes().all(is_digit);
    let number = u128::from_str_radix(is_valid.then_some(field)?, 16).ok()?;
    number.to_be_bytes().last_chunk().copied()
}

impl fmt::Display for TraceParent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (trace_id, span_id) = (u128::from_be_bytes(self.trace_id), u64::from_be_bytes(self.span_id));
        write!(formatter, "00-{trace_id:032x}-{span_id:016x}-{:02x}", u8::from(self.is_sampled))
    }
}

impl From<TraceParent> for String {
    fn from(parent: TraceParent) -> Self {
        parent.to_string()
    }
}

impl TryFrom<String> for TraceParent {
    type Error = &'static str;

    fn try_from(header: String) -> Result<Self, Self::Error> {
        Self::parse(&header).ok_or("this is not a traceparent")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01";

    #[test]
    fn a_changed_header_is_refused_or_read_as_it_is_written() {
        assert_eq!(TraceParent::parse(HEADER).unwrap().to_string(), HEADER);
        let (mut random, alphabet) = (fastrand::Rng::with_seed(1), ['0', 'a', 'F', 'g', '+', '-', '\n', 'é']);
        for _ in 0..5000 {
            let mut header: Vec<_> = HEADER.chars().collect();
            let (at, character) = (random.usize(3..52), alphabet[random.usize(..alphabet.len())]);
            match random.u8(..3) {
                0 => header[at] = character,
                1 => header.insert(at, character),
                _ => _ = header.remove(at),
            }
            let header: String = header.into_iter().collect();
            assert!(TraceParent::parse(&header).is_none_or(|read| read.to_string() == header), "{header}");
        }
    }

    #[test]
    fn only_a_later_version_may_have_more_fields_and_no_id_is_zero() {
        let reads = |header: String| TraceParent::parse(&header).is_some();
        assert!(reads(format!("01{}-more", &HEADER[2..])));
        assert!(!reads(format!("{HEADER}-more")) && !reads(format!("ff{}", &HEADER[2..])));
        assert!(!reads(HEADER.replace("00f067aa0ba902b7", &"0".repeat(16))));
        assert!(!reads(HEADER.replace("0af7651916cd43dd8448eb211c80319c", &"0".repeat(32))));
    }
}
