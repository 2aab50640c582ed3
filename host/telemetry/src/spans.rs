//! Which parts of a run's trace become spans, and how those nest.
//!
//! Each segment of a run, from its start or a resume to its next stop, is a tree of its own within the
//! run's one trace. A step that is under way at a pause appears in both stretches, so no span waits for
//! a parent that may never end.

use std::time::{Duration, SystemTime};

use opentelemetry::InstrumentationScope;
use opentelemetry::trace::{Link, SpanId, Status};
use opentelemetry_sdk::trace::{SpanData, SpanEvents, SpanLinks};
use tenon_access::TraceParent;
use tenon_journal::{Span, SpanKind, Trace};

use super::conventions::{Conventions, ModelCall, SpanContent};
use super::ids::{RunIds, remote_context};

/// The spans of the run's latest segment, each after its children. `resumed_by` becomes a link.
pub(super) fn of_run(
    trace: &Trace,
    ids: &RunIds,
    resumed_by: Option<TraceParent>,
    captures_content: bool,
) -> Vec<SpanData> {
    let mut segment = Stretch {
        ids,
        conventions: Conventions { trace, captures_content },
        scope: InstrumentationScope::builder("tenon").with_version(env!("CARGO_PKG_VERSION")).build(),
        since_us: trace.resumed_us,
        spans: Vec::new(),
        positions: 0,
    };
    let (id, end_us) = (segment.next_id(), trace.start_us + trace.duration_us);
    segment.add_all(&trace.spans, id);
    let parent_id = ids.parent.map_or(SpanId::INVALID, |parent| SpanId::from_bytes(parent.span_id));
    let mut root = segment.span(segment.conventions.of_run(), id, parent_id, trace.start_us, end_us);
    root.parent_span_is_remote = ids.parent.is_some();
    root.links.links.extend(resumed_by.map(|caller| Link::with_context(remote_context(caller))));
    segment.spans.push(root);
    segment.spans
}

struct Stretch<'a> {
    ids: &'a RunIds,
    conventions: Conventions<'a>,
    scope: InstrumentationScope,
    since_us: u64,
    spans: Vec<SpanData>,
    positions: usize,
}

impl Stretch<'_> {
    /// Returns when the last of the spans that it added ended.
    fn add_all(&mut self, spans: &[Span], parent_id: SpanId) -> Option<u64> {
        let (mut last_end, mut exchange) = (None, ModelCall::default());
        let is_work =
            |span: &&Span| matches!(span.kind, SpanKind::Step | SpanKind::Branch | SpanKind::Effect);
        for span in spans.iter().filter(is_work) {
            let id = match &span.effect {
                Some(key) if span.children.is_empty() => self.ids.of_effect(&key.call, key.index),
                _ => self.next_id(),
            };
            let own_end = span.duration_us.map(|duration| span.start_us + duration);
            let end = own_end.filter(|end| *end > self.since_us).max(self.add_all(&span.children, id));
            if let Some(end) = end {
                let description = self.conventions.of_span(span, &exchange);
                self.spans.push(self.span(description, id, parent_id, span.start_us, end));
            }
            exchange.note(span);
            last_end = last_end.max(end);
        }
        last_end
    }

    fn next_id(&mut self) -> SpanId {
        self.positions += 1;
        self.ids.of_position(self.since_us, self.positions)
    }

    fn span(&self, what: SpanContent, id: SpanId, parent_id: SpanId, start_us: u64, end_us: u64) -> SpanData {
        let time = |us: u64| SystemTime::UNIX_EPOCH + Duration::from_micros(us.max(self.since_us));
        SpanData {
            span_context: self.ids.context(id),
            parent_span_id: parent_id,
            parent_span_is_remote: false,
            span_kind: what.kind,
            name: what.name.into(),
            start_time: time(start_us),
            end_time: time(end_us),
            attributes: what.attributes,
            dropped_attributes_count: 0,
            events: SpanEvents::default(),
            links: SpanLinks::default(),
            status: what.error.map_or(Status::Unset, Status::error),
            instrumentation_scope: self.scope.clone(),
        }
    }
}
