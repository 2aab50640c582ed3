//! Sending runs to an OpenTelemetry collector, as OTLP over HTTP.
//!
//! Spans are made from a run's journal once the run has stopped, so a crash loses none and a step pays
//! nothing. The exporter belongs to the process, as the environment variables that configure it do.

#![allow(missing_docs, reason = "most of these items are public only to the crates above")]

mod client;
mod content;
mod conventions;
mod ids;
mod queue;
mod settings;
mod spans;

use std::sync::LazyLock;

use tenon_access::TraceParent;
use tenon_base::Result;
use tenon_journal::{CallKey, Start, Trace};

use self::ids::RunIds;
use self::queue::Queue;
use self::settings::ExportSettings;

static EXPORTER: LazyLock<Option<Exporter>> = LazyLock::new(|| {
    let exporter = ExportSettings::from_environment().map(|settings| Exporter::start(settings?));
    exporter?.inspect_err(|cause| tracing::warn!("no traces are sent to the OTLP collector: {cause}")).ok()
});

pub struct Exporter {
    settings: ExportSettings,
    queue: Queue,
}

impl Exporter {
    /// `None` unless the environment names a collector.
    pub fn get() -> Option<&'static Self> {
        EXPORTER.as_ref()
    }

    fn start(settings: ExportSettings) -> Result<Self, String> {
        Ok(Self { queue: Queue::start(client::Collector::new(&settings)?)?, settings })
    }

    /// The span that the effect at this place will be exported as.
    pub fn span_of_effect(&self, start: &Start, at: &CallKey, index: usize) -> TraceParent {
        let ids = RunIds::new(&start.run_id, start.time, start.traceparent);
        TraceParent {
            trace_id: ids.trace_id.to_bytes(),
            span_id: ids.of_effect(at, index).to_bytes(),
            is_sampled: self.settings.samples(&ids),
        }
    }

    /// Sends what a run has done since it last stopped, in the background. `read` gives its trace.
    pub fn export(&'static self, start: &Start, read: impl Future<Output = Result<Trace>> + Send + 'static) {
        let ids = RunIds::new(&start.run_id, start.time, start.traceparent);
        if !self.settings.samples(&ids) {
            return;
        }
        let resumed_by = TraceParent::current().filter(|caller| Some(*caller) != start.traceparent);
        self.queue.push(start.run_id.clone(), async move {
            let trace = read.await?;
            let convert = || spans::of_run(&trace, &ids, resumed_by, self.settings.captures_content);
            Ok(tenon_base::block_in_place(convert))
        });
    }
}

/// Does `work` as part of a caller's trace: the runs that it starts become children of the span that
/// `traceparent` names. A malformed header is ignored, and so is any header while no collector is set.
pub fn continue_trace<Work: Future>(
    traceparent: Option<&str>,
    work: Work,
) -> impl Future<Output = Work::Output> + use<Work> {
    let parent = traceparent.and_then(TraceParent::parse).filter(|_| Exporter::get().is_some());
    TraceParent::scope(parent, work)
}

/// Waits until the spans of the runs that have stopped are sent. It gives up once the collector has
/// accepted nothing for 2 seconds, or after 30 seconds in all. [`Project::close`](tenon_project::Project::close)
/// calls it.
pub async fn flush_traces() {
    if let Some(exporter) = Exporter::get() {
        exporter.queue.flush().await;
    }
}
