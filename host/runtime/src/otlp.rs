//! Sending a run's spans to an OpenTelemetry collector, as OTLP over HTTP in its JSON encoding.
//!
//! Spans carry names, times and outcomes, and none of the state, bodies or query strings.

use std::env;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tenon_access::{Grant, HttpRequest, LogLevel};
use tenon_sandbox::digest;
use tenon_store::Status;

use crate::{Event, EventKind, Outcome, Project, Span, SpanKind, Trace};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const SPANS_A_REQUEST: usize = 2000;
const MAX_RESPONSE_BYTES: usize = 1 << 20;
const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

/// Sends what the run has finished since it last paused or failed. A failure is logged and harms nothing.
pub(crate) async fn export(project: &Project, outcome: &Outcome) {
    // An interrupted run sends its spans together with those of its next stretch.
    let Some(url) = endpoint().filter(|_| outcome.status != Status::Interrupted) else { return };
    let limit =
        setting("TIMEOUT").and_then(|ms| ms.parse().ok()).map_or(DEFAULT_TIMEOUT, Duration::from_millis);
    let sent = tokio::time::timeout(limit, Box::pin(send(project, outcome, &url))).await;
    if let (Err(cause), Some(listener)) =
        (sent.unwrap_or_else(|_| Err("it did not answer in time".to_owned())), &project.listener)
    {
        let message = &format!("the trace did not reach the OTLP collector: {cause}");
        listener(&Event {
            kind: EventKind::Log { node_id: "", level: LogLevel::Warn, message },
            run_id: &outcome.run_id,
            frame: "",
        });
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn endpoint() -> Option<String> {
    let base = || {
        variable("OTEL_EXPORTER_OTLP_ENDPOINT")
            .map(|base| format!("{}/v1/traces", base.trim_end_matches('/')))
    };
    let url = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(base)?;
    let is = |name, value: &str| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    (!is("OTEL_SDK_DISABLED", "true") && !is("OTEL_TRACES_EXPORTER", "none")).then_some(url)
}

/// The `key=value,key=value` lists of the standard variables.
fn pairs(list: Option<String>) -> Vec<(String, String)> {
    let decode =
        |text: &str| percent_encoding::percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let list = list.unwrap_or_default();
    list.split(',')
        .filter_map(|pair| pair.split_once('='))
        .map(|(key, value)| (decode(key), decode(value)))
        .collect()
}

async fn send(project: &Project, outcome: &Outcome, url: &str) -> Result<(), String> {
    if setting("PROTOCOL").as_deref() == Some("grpc") {
        return Err(
            "Tenon sends OTLP over HTTP, not gRPC; use the collector's HTTP port, usually 4318".to_owned()
        );
    }
    let trace =
        project.read_trace(&outcome.run_id, outcome.status).await.map_err(|error| error.to_string())?;
    let mut headers: serde_json::Map<_, _> =
        pairs(setting("HEADERS")).into_iter().map(|(name, value)| (name, value.into())).collect();
    headers.insert("content-type".to_owned(), "application/json".into());
    let grant = Grant::deserialize(json!({ "http": [{ "url": url.split('?').next(), "headers": headers }] }))
        .map_err(|error| error.to_string())?;

    let mut resource: indexmap::IndexMap<_, _> =
        pairs(variable("OTEL_RESOURCE_ATTRIBUTES")).into_iter().collect();
    let service = resource.entry("service.name".to_owned()).or_insert_with(|| "tenon".to_owned());
    variable("OTEL_SERVICE_NAME").into_iter().for_each(|name| *service = name);
    let resource: Vec<_> = resource.iter().map(|(key, value)| attribute(key, value)).collect();

    for spans in spans_of(&trace).chunks(SPANS_A_REQUEST) {
        let scope =
            json!({ "scope": { "name": "tenon", "version": env!("CARGO_PKG_VERSION") }, "spans": spans });
        let body =
            json!({ "resourceSpans": [{ "resource": { "attributes": resource }, "scopeSpans": [scope] }] });
        let request = HttpRequest {
            method: "POST".to_owned(),
            url: url.to_owned(),
            headers: Vec::new(),
            body: body.to_string().into(),
        };
        let response = project
            .shared
            .egress
            .send("OTLP", &grant, request, MAX_RESPONSE_BYTES)
            .await
            .map_err(|error| error.to_string())?;
        if response.status >= 300 {
            return Err(format!("it answered with the status {}", response.status));
        }
    }
    Ok(())
}

/// Each stretch of a run is a root span of the same trace, and holds what ended during it.
fn spans_of(trace: &Trace) -> Vec<Value> {
    let Trace { outcome, workflow, start_us, resumed_us, .. } = trace;
    let trace_id = digest(format!("{} {start_us}", outcome.run_id))[..32].to_owned();
    let mut exporter = Exporter { trace_id, since: *resumed_us, spans: Vec::new() };
    let attributes =
        [attribute("tenon.run_id", &outcome.run_id), attribute("tenon.status", &outcome.status.to_string())];
    let root = json!({ "name": format!("run {workflow}"), "kind": INTERNAL, "attributes": attributes });
    let root_id = exporter.push(
        root,
        "",
        (*resumed_us, start_us + trace.duration_us),
        outcome.status == Status::Failed,
    );
    exporter.add_all(&trace.spans, &root_id);
    exporter.spans
}

struct Exporter {
    trace_id: String,
    since: u64,
    spans: Vec<Value>,
}

impl Exporter {
    fn add_all(&mut self, spans: &[Span], parent_id: &str) {
        for span in spans
            .iter()
            .filter(|span| !matches!(span.kind, SpanKind::Log | SpanKind::Failure | SpanKind::Context))
        {
            match span.duration_us.map(|duration| span.start_us + duration).filter(|end| *end >= self.since) {
                Some(end) => {
                    let id = self.push(fields_of(span), parent_id, (span.start_us, end), has_failed(span));
                    self.add_all(&span.children, &id);
                }
                None => self.add_all(&span.children, parent_id),
            }
        }
    }

    /// Returns the span's id.
    fn push(
        &mut self,
        mut span: Value,
        parent_id: &str,
        (start, end): (u64, u64),
        has_failed: bool,
    ) -> String {
        let id = digest(format!("{} {} {}", self.trace_id, self.since, self.spans.len()))[..16].to_owned();
        span["traceId"] = self.trace_id.as_str().into();
        span["spanId"] = id.as_str().into();
        span["parentSpanId"] = parent_id.into();
        span["startTimeUnixNano"] = format!("{start}000").into();
        span["endTimeUnixNano"] = format!("{end}000").into();
        span["status"] = json!({ "code": if has_failed { STATUS_ERROR } else { 0 } });
        self.spans.push(span);
        id
    }
}

fn fields_of(span: &Span) -> Value {
    let known = ["node_type", "handle", "step", "effect", "attempt"]
        .into_iter()
        .filter_map(|key| Some((key, span.detail.get(key)?)));
    let attributes: Vec<_> =
        known.map(|(key, value)| attribute(&format!("tenon.{key}"), &tenon_graph::text_of(value))).collect();
    let (name, kind) = match span.detail.get("effect").and_then(Value::as_str) {
        Some("http" | "model" | "mcp") => (span.name.split(['?', '#']).next().unwrap_or_default(), CLIENT),
        None | Some("tool") => (&*span.name, INTERNAL),
        Some(effect) => (effect, INTERNAL),
    };
    json!({ "name": name, "kind": kind, "attributes": attributes })
}

fn has_failed(span: &Span) -> bool {
    match span.detail.get("handle") {
        Some(handle) => handle == "error",
        None => span.kind == SpanKind::Step || span.detail.contains_key("error"),
    }
}

fn attribute(key: &str, value: &str) -> Value {
    json!({ "key": key, "value": { "stringValue": value } })
}
