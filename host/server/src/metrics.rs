//! Metrics for Prometheus. No label holds a client's text, so their number is fixed.

use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tenon::{Service, Status};

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    requests: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
}

impl Metrics {
    pub fn new() -> Self {
        let histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        Self { requests: Family::default(), seconds: Family::new_with_constructor(histogram) }
    }

    pub fn observe(&self, route: &str, status: StatusCode, took: Duration) {
        let route = ("route", route.to_owned());
        self.requests.get_or_create(&[route.clone(), ("status", status.as_str().to_owned())]).inc();
        self.seconds.get_or_create(&[route]).observe(took.as_secs_f64());
    }

    pub fn text(&self, service: &Service) -> String {
        let (activity, mut registry) = (service.activity(), Registry::with_prefix("tenon"));
        let statuses =
            [Status::Completed, Status::Failed, Status::Paused, Status::Cancelled, Status::Interrupted];
        let stops = statuses.map(|status| (status, activity.stops.get(&status).copied().unwrap_or(0)));
        let tokens = [("prompt", activity.prompt_tokens), ("completion", activity.completion_tokens)];
        let gauge = |value: u64| ConstGauge::new(value.cast_signed());

        registry.register("http_requests", "Responses begun", self.requests.clone());
        registry.register("http_response_seconds", "Time until a response begins", self.seconds.clone());
        registry.register("runs_active", "Runs being advanced", gauge(activity.running));
        registry.register("runs", "Times that a run has ended, paused or stopped", counters("status", stops));
        registry.register(
            "runs_recovered",
            "Interrupted runs resumed",
            ConstCounter::new(activity.recovered),
        );
        let fenced = ConstCounter::new(activity.fenced);
        registry.register("runs_fenced", "Runs whose claim this server lost", fenced);
        registry.register("model_tokens", "Tokens of finished steps", counters("kind", tokens));
        let stale = gauge(service.stale_count() as u64);
        registry.register("definitions_stale", "Broken definitions that run as they last worked", stale);
        let (runs, instances) = service.project().capacity().load();
        registry.register("runs_queued", "Runs that wait to begin", gauge(runs.waiting as u64));
        registry.register(
            "instances",
            "Guest instances in use, not counting nested calls",
            gauge(instances.held as u64),
        );
        registry.register(
            "instances_queued",
            "Calls that wait for an instance",
            gauge(instances.waiting as u64),
        );
        let held = gauge(service.project().capacity().reserved_bytes() as u64);
        registry.register("host_memory_bytes", "What the host holds for runs and requests", held);
        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}

fn counters(
    label: &'static str,
    counts: impl IntoIterator<Item = (impl ToString, u64)>,
) -> Family<Labels<1>, Counter> {
    let family = Family::<_, Counter>::default();
    for (value, count) in counts {
        family.get_or_create(&[(label, value.to_string())]).inc_by(count);
    }
    family
}
