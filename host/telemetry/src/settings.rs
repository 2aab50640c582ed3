//! The standard `OTEL_…` variables. The OpenTelemetry crates read those for headers and compression.

use std::time::Duration;

use opentelemetry::trace::{SpanKind, TraceContextExt};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::Protocol;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::TelemetryResourceDetector;
use opentelemetry_sdk::trace::{Config, SamplingDecision, ShouldSample};
use tenon_base::env_var;

use super::ids::{RunIds, remote_context};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct ExportSettings {
    pub url: String,
    pub protocol: Protocol,
    pub timeout: Duration,
    pub resource: Resource,
    /// Whether spans hold prompts, replies, reasoning, and the arguments and results of tools.
    pub captures_content: bool,
    /// Without one, every run is exported, so that no caller can hide a run from the operator.
    sampler: Option<Box<dyn ShouldSample>>,
}

impl ExportSettings {
    /// `None` if no collector is named, or export is turned off.
    pub fn from_environment() -> Option<Result<Self, String>> {
        let of_base =
            |base: String| format!("{}/v1/traces", base.trim_end_matches('/').trim_end_matches("/v1/traces"));
        let url = env_var("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
            .or_else(|| env_var("OTEL_EXPORTER_OTLP_ENDPOINT").map(of_base))?;
        let is_off =
            is_one_of("OTEL_SDK_DISABLED", &["true"]) || is_one_of("OTEL_TRACES_EXPORTER", &["none"]);
        (!is_off).then(|| Self::for_collector(url))
    }

    fn for_collector(url: String) -> Result<Self, String> {
        let protocol = match setting("PROTOCOL").as_deref() {
            None | Some("http/protobuf") => Protocol::HttpBinary,
            Some("http/json") => Protocol::HttpJson,
            Some(other) => {
                return Err(format!(
                    "Tenon does not speak `{other}`; set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or \
                     http/json, and use the collector's HTTP port, usually 4318"
                ));
            }
        };
        // The exporter skips such a pair in silence.
        if setting("HEADERS").is_some_and(|headers| {
            headers.split(',').any(|pair| !pair.trim().is_empty() && !pair.contains('='))
        }) {
            return Err(
                "OTEL_EXPORTER_OTLP_HEADERS has a header without `=`; write it as `name=value,name=value`"
                    .to_owned(),
            );
        }
        let timeout = setting("TIMEOUT").and_then(|text| text.parse().ok()).filter(|ms| *ms > 0);
        Ok(Self {
            url,
            protocol,
            timeout: timeout.map_or(DEFAULT_TIMEOUT, Duration::from_millis),
            resource: resource(),
            captures_content: is_one_of(
                "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT",
                &["true", "1", "span_only", "span_and_event"],
            ),
            sampler: env_var("OTEL_TRACES_SAMPLER").map(|_| Config::default().sampler),
        })
    }

    /// The answer depends on the ids alone, so every process that advances a run gives the same one.
    pub fn samples(&self, ids: &RunIds) -> bool {
        self.sampler.as_ref().is_none_or(|sampler| {
            let parent =
                ids.parent.map(|parent| Context::new().with_remote_span_context(remote_context(parent)));
            let result =
                sampler.should_sample(parent.as_ref(), ids.trace_id, "", &SpanKind::Internal, &[], &[]);
            result.decision == SamplingDecision::RecordAndSample
        })
    }
}

/// The SDK's own reader of these variables does not undo percent-encoding, which the standard asks for.
fn resource() -> Resource {
    let decode =
        |text: &str| percent_encoding::percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let listed = env_var("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
    let pairs = listed.split(',').filter_map(|pair| pair.split_once('='));
    Resource::builder_empty()
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_service_name("tenon")
        .with_attributes(pairs.map(|(key, value)| KeyValue::new(decode(key), decode(value))))
        .with_attributes(env_var("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}

fn is_one_of(name: &str, values: &[&str]) -> bool {
    env_var(name).is_some_and(|set| values.iter().any(|value| set.eq_ignore_ascii_case(value)))
}

fn setting(name: &str) -> Option<String> {
    env_var(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| env_var(&format!("OTEL_EXPORTER_OTLP_{name}")))
}
