//! Spans sent to a collector. OpenTelemetry's Python package decodes those in protobuf.

use std::collections::HashSet;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::fixture::{Fixture, RUN, list, text};
use super::traces::traced;
use crate::serve::fixture::Served;
use crate::support::postgres::Postgres;
use crate::support::{CommandOutput, Request, Response, Server, assert_has, target_dir};

pub const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
pub const AS_JSON: (&str, &str) = ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");

/// Prints a request in OTLP's JSON encoding, which differs from protobuf's own only in its ids.
const DECODER: &str = "
import base64, gzip, json, sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
body = sys.stdin.buffer.read()
request = ExportTraceServiceRequest.FromString(gzip.decompress(body) if sys.argv[1] == 'gzip' else body)
in_hex = lambda fields: {k: base64.b64decode(v).hex() if k.endswith('Id') else v for k, v in fields.items()}
print(json.dumps(json.loads(MessageToJson(request, use_integers_for_enums=True), object_hook=in_hex)))";

pub fn collector() -> Server {
    Server::start(|_| Some(Response::ok("")))
}

fn exporting(fixture: &Fixture, arguments: &[&str], variables: &[(&str, &str)]) -> CommandOutput {
    fixture.command(arguments).envs(variables.iter().copied()).output().unwrap().into()
}

fn decoded(sent: &Request) -> Value {
    if sent.header("content-type") == Some("application/json") {
        return serde_json::from_str(&sent.body).unwrap();
    }
    let mut python = Command::new(target_dir().join("schemathesis/bin/python"));
    python.args(["-c", DECODER, sent.header("content-encoding").unwrap_or_default()]);
    let child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.expect("scripts/test has installed the decoder");
    child.stdin.take().unwrap().write_all(&sent.bytes).unwrap();
    CommandOutput::from(child.wait_with_output().unwrap()).expect(0).json()
}

/// A list of attributes as an object of plain values.
fn plain(attributes: &Value) -> Value {
    fn value(typed: &Value) -> Value {
        match typed.as_object().unwrap().iter().next().unwrap() {
            (kind, Value::String(digits)) if kind == "intValue" => digits.parse::<i64>().unwrap().into(),
            (kind, array) if kind == "arrayValue" => list(&array["values"]).iter().map(value).collect(),
            (_, other) => other.clone(),
        }
    }
    let attributes = attributes.as_array().into_iter().flatten();
    attributes.map(|attribute| (text(&attribute["key"]), value(&attribute["value"]))).collect()
}

/// All the spans that a collector was sent, each with its attributes as an object.
pub fn spans(collector: &Server) -> Vec<Value> {
    let bodies = collector.requests().into_iter().map(|sent| decoded(&sent));
    let mut spans: Vec<_> =
        bodies.flat_map(|body| list(&body["resourceSpans"][0]["scopeSpans"][0]["spans"]).to_vec()).collect();
    spans.iter_mut().for_each(|span| span["attributes"] = plain(&span["attributes"]));
    spans
}

fn is_hex_id(id: &Value, bytes: usize) -> bool {
    let digits = text(id).as_bytes();
    digits.len() == 2 * bytes && digits.iter().all(u8::is_ascii_hexdigit) && digits.iter().any(|d| *d != b'0')
}

#[test]
fn a_run_is_one_trace_of_well_formed_spans_without_its_data() {
    for (setting, content_type) in [
        (("OTEL_EXPORTER_OTLP_PROTOCOL", ""), "application/x-protobuf"),
        (("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"), "application/x-protobuf"),
        (AS_JSON, "application/json"),
    ] {
        let (fixture, collector) = (traced(), collector());
        let variables = [
            (ENDPOINT, &*format!("{}/", collector.url)),
            ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b, authorization=Basic%20abc="),
            ("OTEL_RESOURCE_ATTRIBUTES", "service.name=overruled,region=eu%20west"),
            ("OTEL_SERVICE_NAME", "billing"),
            setting,
        ];
        exporting(&fixture, RUN, &variables).expect(3);
        exporting(&fixture, &["resume", "r", "private-answer"], &variables).expect(0);

        for sent in collector.requests() {
            assert_eq!((&*sent.method, &*sent.path), ("POST", "/v1/traces"));
            let headers = ["content-type", "x-team", "authorization"].map(|name| sent.header(name).unwrap());
            assert_eq!(headers, [content_type, "a b", "Basic abc="]);
            let body = decoded(&sent);
            assert!(!body.to_string().contains("private"), "{body}");
            let resource = plain(&body["resourceSpans"][0]["resource"]["attributes"]);
            assert_eq!([&resource["service.name"], &resource["region"]], ["billing", "eu west"]);
        }
        assert_well_formed(&spans(&collector));
    }
}

fn assert_well_formed(spans: &[Value]) {
    let ids: HashSet<_> = spans.iter().map(|span| text(&span["spanId"])).collect();
    assert_eq!(ids.len(), spans.len());
    for span in spans {
        assert!(is_hex_id(&span["traceId"], 16) && is_hex_id(&span["spanId"], 8), "{span}");
        assert_eq!(span["traceId"], spans[0]["traceId"]);
        assert!(span["name"] == "invoke_workflow w" || ids.contains(text(&span["parentSpanId"])), "{span}");
        let [start, end] =
            ["startTimeUnixNano", "endTimeUnixNano"].map(|key| text(&span[key]).parse::<u64>().unwrap());
        assert!(start <= end && start > 10_u64.pow(18), "{span}");
        assert_eq!(span["kind"], if text(&span["name"]).starts_with("POST") { 3 } else { 1 });
        assert_ne!(span["status"]["code"], 2);
    }
    let count = |name: &str| spans.iter().filter(|span| span["name"] == name).count();
    // `ask` is both a step and the question within it.
    let names = ["invoke_workflow w", "a", "left", "b", "merge", "ask", "done"];
    assert_eq!(names.map(count), [2, 1, 1, 1, 1, 2, 1]);
}

#[test]
fn a_run_in_postgresql_is_exported_as_one_in_the_local_store_is() {
    let (fixture, collector, database) = (traced(), collector(), Postgres::shared().database());
    let variables = [(ENDPOINT, &*collector.url), ("TENON_STORE", &database)];
    exporting(&fixture, RUN, &variables).expect(3);
    exporting(&fixture, &["resume", "r", "yes"], &variables).expect(0);
    assert_well_formed(&spans(&collector));
}

#[test]
fn steps_made_before_a_crash_are_exported_after_it() {
    let (fixture, collector) = (Fixture::new(), collector());
    fixture.node("act", "await get('/slow?hold');");
    fixture
        .flow("w", "- {id: a, type: set_state, data: {value: 1}, next: b}\n- {id: b, type: act, next: done}");
    fixture.run_until("/slow").kill();
    exporting(&fixture, RUN, &[("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)]).expect(0);
    let names: Vec<_> = spans(&collector).iter().map(|span| text(&span["name"]).to_owned()).collect();
    assert!(["a", "b", "done"].iter().all(|step| names.iter().any(|name| name == step)), "{names:?}");
}

#[test]
fn a_failure_marks_its_spans_and_the_exact_endpoint_wins() {
    let (fixture, collector) = (Fixture::of_body("throw new Error('no');", ""), collector());
    let exact = format!("{}/exact", collector.url);
    let variables =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url), ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &exact)];
    exporting(&fixture, &["run", "w"], &[variables[0], ("OTEL_SDK_DISABLED", "true")]).expect(1);
    exporting(&fixture, &["run", "w"], &variables).expect(1);
    assert_eq!(collector.requests().iter().map(|sent| &sent.path).collect::<Vec<_>>(), ["/exact"]);
    assert_eq!(spans(&collector).iter().map(|span| &span["status"]["code"]).collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn a_collector_in_trouble_is_named_and_harms_no_run() {
    let fixture = Fixture::of_body("", "");
    let collector = Server::start(|sent| match &*sent.path {
        "/broken" => Some(Response { status: 500, ..Response::ok("") }),
        "/gone" => None,
        _ => loop {
            std::thread::park();
        },
    });
    for path in ["/broken", "/gone", "/silent"] {
        let url = format!("{}{path}", collector.url);
        let variables =
            [("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*url), ("OTEL_EXPORTER_OTLP_TIMEOUT", "1000")];
        assert_has(exporting(&fixture, &["run", "w"], &variables).expect(0).stderr, &["OTLP collector"]);
    }
    // Only the broken connection is tried again.
    let count = |path| collector.requests().iter().filter(|sent| sent.path == path).count();
    assert!(count("/broken") == 1 && count("/gone") > 1 && count("/silent") == 1);

    let grpc = [(ENDPOINT, &*collector.url), ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")];
    assert_has(exporting(&fixture, &["run", "w"], &grpc).expect(0).stderr, &["`grpc`", "http/protobuf"]);
}

#[test]
fn spans_that_a_collector_rejects_are_reported() {
    let rejection = json!({"partialSuccess": {"rejectedSpans": 2, "errorMessage": "too old"}});
    let (fixture, collector) =
        (Fixture::of_body("", ""), Server::start(move |_| Some(Response::ok(&rejection))));
    let ran = exporting(&fixture, RUN, &[(ENDPOINT, &collector.url), AS_JSON]).expect(0);
    assert_has(ran.stderr, &["warning", "rejected_spans=2", "too old"]);
}

#[test]
fn a_command_gives_a_stalled_collector_two_seconds() {
    let fixture = Fixture::new();
    fixture.flow("w", "- {id: a, type: set_state, data: {value: 1}, next: done}");
    let began = Arc::new(OnceLock::new());
    let first_request = began.clone();
    let collector = Server::start(move |_| {
        first_request.get_or_init(Instant::now);
        loop {
            std::thread::park();
        }
    });
    let ran = exporting(&fixture, RUN, &[(ENDPOINT, &collector.url)]).expect(0);
    assert!(began.get().unwrap().elapsed() < Duration::from_secs(5));
    assert_has(ran.stderr, &["stopped waiting for the OTLP collector", "unsent_runs=1"]);
}

#[test]
fn a_run_with_more_spans_than_a_batch_holds_arrives_whole() {
    let (fixture, collector) = (Fixture::new(), collector());
    let step = |n| format!("- {{id: s{n}, type: set_state, data: {{value: 1}}, next: s{}}}\n", n + 1);
    let steps: String = (0..2500).map(step).collect();
    fixture.flow("w", &steps.replace("id: s0,", "id: a,").replace("s2500", "done"));
    fixture.write("tenon.toml", "[limits]\nmax_steps = 5000");
    exporting(&fixture, RUN, &[(ENDPOINT, &collector.url), AS_JSON]).expect(0);
    let is_step = |span: &&Value| span["attributes"]["tenon.node_type"] == "set_state";
    assert_eq!(spans(&collector).iter().filter(is_step).count(), 2500);
    assert!(collector.requests().len() >= 5);
}

#[test]
fn a_server_answers_while_its_collector_stalls_and_sends_each_span_once_before_it_stops() {
    let (fixture, released) = (Fixture::new(), Arc::new(OnceLock::new()));
    fixture.flow("w", "- {id: a, type: human, data: {prompt: Why}, next: done}");
    let gate = released.clone();
    let collector = Server::start(move |_| Some(Response::ok(*gate.wait())));
    let variables = [(ENDPOINT, &*collector.url), AS_JSON, ("OTEL_EXPORTER_OTLP_TIMEOUT", "600000")];
    let served = Served::spawn(fixture.command(&["serve", "--listen", "0", "--json"]).envs(variables));
    // These are more than the queue of batches holds, so the later ones are read only after their resume.
    for id in 0..100 {
        served.post(200, "/api/runs", json!({"workflow": "w", "id": id.to_string()}));
        served.post(200, &format!("/api/runs/{id}/resume"), json!({"message": "So"}));
    }
    served.signal("TERM");
    released.get_or_init(|| "{}");
    assert!(!served.finish().expect(0).stderr.contains("OTLP"));

    let spans = spans(&collector);
    let count =
        |status: &str| spans.iter().filter(|span| span["attributes"]["tenon.status"] == status).count();
    assert_eq!(["paused", "completed"].map(count), [100, 100]);
    let named = |name: &str| spans.iter().filter(|span| span["name"] == name).count();
    assert_eq!(["a", "done"].map(named), [100; 2]);
}
