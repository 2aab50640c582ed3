//! The ids of a run's trace and spans.
//!
//! They are digests of what the journal holds, so a request can name its span before that is exported,
//! and a run keeps its trace in whichever process it goes on.

use opentelemetry::trace::{SpanContext, SpanId, TraceFlags, TraceId, TraceState};
use sha2::{Digest, Sha256};
use tenon_access::TraceParent;
use tenon_journal::CallKey;

pub(super) struct RunIds {
    pub trace_id: TraceId,
    /// The caller's span, if the run began within a trace.
    pub parent: Option<TraceParent>,
    run: String,
}

impl RunIds {
    pub fn new(run_id: &str, start_us: u64, parent: Option<TraceParent>) -> Self {
        let run = format!("{run_id} {start_us}");
        let trace_id = TraceId::from_bytes(parent.map_or_else(|| digest(&run), |parent| parent.trace_id));
        Self { trace_id, parent, run }
    }

    pub fn of_effect(&self, CallKey { frame, visit, attempt, path }: &CallKey, index: usize) -> SpanId {
        SpanId::from_bytes(digest(&format!("{} {frame:?} {visit} {attempt} {path:?} {index}", self.run)))
    }

    /// The id of the span at this position among those that are exported for the time since `since_us`.
    pub fn of_position(&self, since_us: u64, position: usize) -> SpanId {
        SpanId::from_bytes(digest(&format!("{} {since_us} {position}", self.run)))
    }

    pub fn context(&self, span_id: SpanId) -> SpanContext {
        SpanContext::new(self.trace_id, span_id, TraceFlags::SAMPLED, false, TraceState::NONE)
    }
}

pub(super) fn remote_context(parent: TraceParent) -> SpanContext {
    let (trace_id, span_id) = (TraceId::from_bytes(parent.trace_id), SpanId::from_bytes(parent.span_id));
    let flags = TraceFlags::default().with_sampled(parent.is_sampled);
    SpanContext::new(trace_id, span_id, flags, true, TraceState::NONE)
}

fn digest<const BYTES: usize>(text: &str) -> [u8; BYTES] {
    *Sha256::digest(text).first_chunk().expect("an id is shorter than a digest")
}
