//! The bounded queue between runs and the thread that talks to the collector.
//!
//! The SDK's batch processor drops whatever spans exceed its queue, which would cut a large run short.
//! Here a run waits its turn unread, at the cost of its id, and is then sent whole.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::Value;
use opentelemetry_sdk::trace::SpanData;
use tenon_base::{Result, Throttle, throttled};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio::time::{Instant, timeout_at};

use super::client::Collector;

const MAX_WAITING_RUNS: usize = 10_000;
/// How many runs are read into spans at once.
const READERS: usize = 2;
const MAX_WAITING_BATCHES: usize = 64;
const MAX_BATCH_SPANS: usize = 512;
/// Collectors commonly refuse a request of more than 4 MB.
const MAX_BATCH_BYTES: usize = 1 << 20;
/// How long a flush waits for a collector that accepts nothing.
const FLUSH_STALL: Duration = Duration::from_secs(2);
const MAX_FLUSH: Duration = Duration::from_secs(30);

pub(super) struct Queue {
    readers: Semaphore,
    batches: mpsc::Sender<SpanBatch>,
    state: watch::Sender<QueueState>,
}

#[derive(Clone, Copy, Default)]
struct QueueState {
    /// The runs that are neither sent nor dropped yet.
    waiting: usize,
    /// When the first request left that the collector has not accepted since.
    stalled_since: Option<Instant>,
    /// Whether a flush has given up on all the runs that wait.
    is_given_up: bool,
    dropped_runs: u64,
    dropped_spans: usize,
}

/// Counts a run as waiting for as long as it lives.
struct QueueSlot(watch::Sender<QueueState>);

impl Drop for QueueSlot {
    fn drop(&mut self) {
        self.0.send_modify(|state| state.waiting -= 1);
    }
}

#[derive(Default)]
struct SpanBatch {
    spans: Vec<SpanData>,
    bytes: usize,
    tickets: Vec<Arc<QueueSlot>>,
}

impl SpanBatch {
    fn is_full(&self) -> bool {
        self.spans.len() >= MAX_BATCH_SPANS || self.bytes >= MAX_BATCH_BYTES
    }
}

impl Queue {
    pub fn start(collector: Collector) -> Result<Self, String> {
        let (batches, unsent) = mpsc::channel(MAX_WAITING_BATCHES);
        let state = watch::Sender::new(QueueState::default());
        let sending = send_all(collector, unsent, state.clone());
        let work = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime.block_on(sending),
            Err(error) => tracing::warn!("no traces are sent to the OTLP collector: {error}"),
        };
        std::thread::Builder::new()
            .name("tenon-otlp".to_owned())
            .spawn(work)
            .map_err(|error| error.to_string())?;
        Ok(Self { readers: Semaphore::new(READERS), batches, state })
    }

    /// Returns at once. `read` runs on the caller's runtime, to which the store's connections belong.
    pub fn push(
        &'static self,
        run_id: String,
        read: impl Future<Output = Result<Vec<SpanData>>> + Send + 'static,
    ) {
        self.state.send_modify(|state| (state.waiting, state.is_given_up) = (state.waiting + 1, false));
        let ticket = Arc::new(QueueSlot(self.state.clone()));
        if self.state.borrow().waiting > MAX_WAITING_RUNS {
            return self.drop_run(&run_id, &format!("{MAX_WAITING_RUNS} runs are waiting for it"));
        }
        tokio::spawn(async move {
            let _permit = self.readers.acquire().await;
            let mut spans = match Box::pin(read).await {
                Ok(spans) => spans.into_iter().peekable(),
                Err(error) => return self.drop_run(&run_id, &error.to_string()),
            };
            while spans.peek().is_some() {
                let mut batch = SpanBatch { tickets: vec![ticket.clone()], ..SpanBatch::default() };
                while let Some(span) = spans.next_if(|_| !batch.is_full()) {
                    batch.bytes += text_bytes(&span);
                    batch.spans.push(span);
                }
                if self.batches.send(batch).await.is_err() {
                    return self.drop_run(&run_id, "the exporter has stopped");
                }
            }
        });
    }

    fn drop_run(&self, run_id: &str, cause: &str) {
        self.state.send_modify(|state| state.dropped_runs += 1);
        let dropped_runs = self.state.borrow().dropped_runs;
        throttled!(tracing::warn!(
            run_id,
            dropped_runs,
            "a trace is not sent to the OTLP collector: {cause}"
        ));
    }

    pub async fn flush(&self) {
        let (began, mut changes) = (Instant::now(), self.state.subscribe());
        loop {
            let QueueState { waiting, stalled_since, is_given_up, .. } = *changes.borrow_and_update();
            if waiting == 0 || is_given_up {
                return;
            }
            let stall_ends = stalled_since.map(|since| since.max(began) + FLUSH_STALL);
            let deadline = stall_ends.into_iter().fold(began + MAX_FLUSH, Instant::min);
            if timeout_at(deadline, changes.changed()).await.is_err() {
                self.state.send_modify(|state| state.is_given_up = true);
                return tracing::warn!(unsent_runs = waiting, "stopped waiting for the OTLP collector");
            }
        }
    }
}

async fn send_all(
    collector: Collector,
    mut unsent: mpsc::Receiver<SpanBatch>,
    state: watch::Sender<QueueState>,
) {
    let (throttle, mut has_failed) = (Throttle::new(), false);
    while let Some(mut batch) = unsent.recv().await {
        // The runs that stopped during the last request share the next one.
        while !batch.is_full()
            && let Ok(more) = unsent.try_recv()
        {
            batch.bytes += more.bytes;
            batch.spans.extend(more.spans);
            batch.tickets.extend(more.tickets);
        }
        let spans = batch.spans.len();
        state.send_modify(|state| state.stalled_since = state.stalled_since.or_else(|| Some(Instant::now())));
        match collector.send(batch.spans).await {
            Ok(()) => {
                state.send_modify(|state| state.stalled_since = None);
                let QueueState { dropped_spans, dropped_runs, .. } = *state.borrow();
                if std::mem::take(&mut has_failed) {
                    throttled!(tracing::warn!(
                        dropped_spans,
                        dropped_runs,
                        "the OTLP collector answers again"
                    ));
                }
                tracing::debug!(spans, "sent spans to the OTLP collector");
            }
            Err(cause) => {
                has_failed = true;
                state.send_modify(|state| state.dropped_spans += spans);
                let dropped_spans = state.borrow().dropped_spans;
                if throttle.try_acquire() {
                    tracing::warn!(dropped_spans, "spans did not reach the OTLP collector: {cause}");
                }
            }
        }
    }
}

fn text_bytes(span: &SpanData) -> usize {
    let length = |value: &Value| if let Value::String(text) = value { text.as_str().len() } else { 0 };
    span.name.len() + span.attributes.iter().map(|attribute| length(&attribute.value)).sum::<usize>()
}
