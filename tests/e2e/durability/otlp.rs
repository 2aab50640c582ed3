//! Spans sent to a collector, held to the JSON encoding of OTLP.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::rig::{RUN, Rig, list, text};
use super::traces::traced;
use crate::support::{Ran, Response, Server, assert_has};

fn collector() -> Server {
    Server::start(|_| Some(Response::ok("{}")))
}

fn exporting(rig: &Rig, arguments: &[&str], variables: &[(&str, &str)]) -> Ran {
    rig.command(arguments).envs(variables.iter().copied()).output().unwrap().into()
}

fn spans(collector: &Server) -> Vec<Value> {
    let bodies = collector.requests().into_iter().map(|sent| serde_json::from_str(&sent.body).unwrap());
    bodies
        .flat_map(|body: Value| list(&body["resourceSpans"][0]["scopeSpans"][0]["spans"]).to_vec())
        .collect()
}

fn is_hex_id(id: &Value, bytes: usize) -> bool {
    let digits = text(id).as_bytes();
    digits.len() == 2 * bytes && digits.iter().all(u8::is_ascii_hexdigit) && digits.iter().any(|d| *d != b'0')
}

#[test]
fn a_run_is_one_trace_of_well_formed_spans_without_its_data() {
    let (rig, collector) = (traced(), collector());
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*format!("{}/", collector.url)),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a%20b, authorization=Basic%20abc="),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=overruled,region=eu"),
        ("OTEL_SERVICE_NAME", "billing"),
    ];
    exporting(&rig, RUN, &variables).expect(3);
    exporting(&rig, &["resume", "r", "private-answer"], &variables).expect(0);

    for sent in collector.requests() {
        assert_eq!((&*sent.method, &*sent.path), ("POST", "/v1/traces"));
        let headers = ["content-type", "x-team", "authorization"].map(|name| sent.header(name).unwrap());
        assert_eq!(headers, ["application/json", "a b", "Basic abc="]);
        assert!(!sent.body.contains("private"), "{}", sent.body);
        let attribute = |key, value| json!({ "key": key, "value": { "stringValue": value } });
        assert_eq!(
            serde_json::from_str::<Value>(&sent.body).unwrap()["resourceSpans"][0]["resource"]["attributes"],
            json!([attribute("service.name", "billing"), attribute("region", "eu")])
        );
    }
    let spans = spans(&collector);
    let ids: HashSet<_> = spans.iter().map(|span| text(&span["spanId"])).collect();
    assert_eq!(ids.len(), spans.len());
    for span in &spans {
        assert!(is_hex_id(&span["traceId"], 16) && is_hex_id(&span["spanId"], 8), "{span}");
        assert_eq!(span["traceId"], spans[0]["traceId"]);
        assert!(ids.contains(text(&span["parentSpanId"])) || span["name"] == "run w", "{span}");
        let [start, end] =
            ["startTimeUnixNano", "endTimeUnixNano"].map(|key| text(&span[key]).parse::<u64>().unwrap());
        assert!(start <= end && start > 10_u64.pow(18), "{span}");
        assert_eq!(span["kind"], if text(&span["name"]).starts_with("POST") { 3 } else { 1 });
        assert_eq!(span["status"]["code"], 0);
    }
    let count = |name: &str| spans.iter().filter(|span| span["name"] == name).count();
    // `ask` is both a step and the question within it.
    assert_eq!(["run w", "a", "left", "b", "merge", "ask", "done"].map(count), [2, 1, 1, 1, 1, 2, 1]);
}

#[test]
fn steps_made_before_a_crash_are_exported_after_it() {
    let (rig, collector) = (Rig::new(), collector());
    rig.node("act", "await get('/slow?hold');");
    rig.flow("w", "- {id: a, type: set_state, data: {value: 1}, next: b}\n- {id: b, type: act, next: done}");
    rig.run_until("/slow").kill();
    exporting(&rig, RUN, &[("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)]).expect(0);
    let names: Vec<_> = spans(&collector).iter().map(|span| text(&span["name"]).to_owned()).collect();
    assert!(["a", "b", "done"].iter().all(|step| names.iter().any(|name| name == step)), "{names:?}");
}

#[test]
fn a_failure_marks_its_spans_and_the_exact_endpoint_wins() {
    let (rig, collector) = (Rig::of_body("throw new Error('no');", ""), collector());
    let exact = format!("{}/exact", collector.url);
    let variables =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url), ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &exact)];
    exporting(&rig, &["run", "w"], &[variables[0], ("OTEL_SDK_DISABLED", "true")]).expect(1);
    exporting(&rig, &["run", "w"], &variables).expect(1);
    assert_eq!(collector.requests().iter().map(|sent| &sent.path).collect::<Vec<_>>(), ["/exact"]);
    assert_eq!(spans(&collector).iter().map(|span| &span["status"]["code"]).collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn a_collector_in_trouble_is_named_and_harms_no_run() {
    let rig = Rig::of_body("", "");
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
        assert_has(exporting(&rig, &["run", "w"], &variables).expect(0).stderr, &["OTLP collector"]);
    }
    assert_eq!(collector.requests().len(), 3);
}
