//! Mutated input for each parser of Tenon's own. None may panic, and each keeps a promise besides.

use std::fs;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tenon_access::{Ceiling, HttpRequest, TenantGrant};
use tenon_base::FaultKind;
use tenon_graph::{Condition, Document, Graph, Report, State, Template, TemplateScope};
use tenon_package::{Bundle, Digest, LOCK_FILE, PluginLock};
use tokio::runtime::Runtime;

use super::mutation::{fuzz, fuzz_bytes};
use crate::agents::fixture::{Fixture, flow};
use crate::serve::fixture::Served;
use crate::support::{Project, Response};

const NOW_MS: u64 = 1_741_966_245_123;
const NODES: &str = "id: a, type: set_state, data: {key: 'list.{append}', value: '{{input}} 1'}, next: b
    id: b, type: loop, data: {state_key: list.1, max_steps: 3}, next: {continue: a, exit: c}
    id: c, type: fork, next: {left: d, right: e, default: f}
    id: d, type: each, data: {items: list, concurrency: 2}, next: {item: g, default: f}
    id: e, type: tool, data: {tool_ref: t, parameters: {n: $list}}, retry: 2, timeout_ms: 9000, next: f
    id: f, type: join, next: end
    id: g, type: delay, data: {seconds: 0}";

fn state() -> State {
    let entries = json!({"input": "12", "when": "2024-02-29", "list": [1, "two", {"é": [null, 2.5]}]});
    State::new(entries.as_object().unwrap().clone())
}

#[test]
fn a_mutated_definition_is_read_or_refused_at_one_of_its_lines() {
    let yaml = flow(NODES) + "input_schema: &s\n  type: object\nmeta:\n  <<: *s\n  note: |\n    text\n";
    let json = format!("{:#}", Document::parse("w.yaml", &yaml).unwrap().value());
    for (file, sample) in [("w.yaml", yaml), ("w.json", json)] {
        fuzz(1000, &[sample], |text| {
            let problems = match Document::parse(file, text) {
                Ok(document) => {
                    let report = Report::new(&document);
                    Graph::read("w", &report).check_paths(&report);
                    report.finish()
                }
                Err(problem) => vec![*problem],
            };
            let lines = text.split(['\n', '\r']).count();
            assert!(problems.iter().all(|problem| problem.line <= lines + 1), "{problems:?}");
            !problems.iter().any(|problem| problem.is_error())
        });
    }
}

#[test]
fn a_mutated_template_changes_only_its_placeholders() {
    let (state, samples) =
        (state(), ["Dear {{ input }}, {{list.2.é.1}}", "- {{list.*}} {{when}}{{list.0}}."]);
    fuzz(5000, &samples, |text| {
        let mut scope = TemplateScope::new(&state, &|| NOW_MS);
        let rendered = Template::parse(text).render(&mut scope).unwrap();
        let (before, after) = (text.split("{{").next().unwrap(), text.rsplit("}}").next().unwrap());
        assert!(
            rendered.starts_with(before) && rendered.ends_with(after.trim_start_matches('}')),
            "{rendered}"
        );
        scope.missing.is_empty()
    });
}

#[test]
fn a_mutated_rule_and_its_opposite_never_agree() {
    let samples = [
        r#"{"state_key": "when", "value_type": "date", "value": "2024-02-29T00:00:00+01:00"}"#,
        r#"{"state_key": "when", "value_type": "date", "value": "02/29/2024"}"#,
        r#"{"state_key": "input", "value_type": "date", "value": 1709164800}"#,
        r#"{"state_key": "list.{last}.é.1", "value_type": "number", "value": "2.5e0", "strict": true}"#,
        r#"{"state_key": "{{list.*}}", "value": [1, "two", {"é": [null, 2.5]}]}"#,
    ];
    let state = state();
    fuzz(3000, &samples, |text| {
        let Ok(rule @ Value::Object(_)) = serde_json::from_str(text) else { return false };
        let holds = |operator: &str| {
            let mut rule = rule.clone();
            rule["operator"] = operator.into();
            let document = Document::from_value("rule", rule);
            Condition::read(&Report::new(&document)).holds(&mut TemplateScope::new(&state, &|| NOW_MS))
                == Ok(true)
        };
        assert!(holds("equals") != holds("not_equals") && !(holds("gt") && holds("lte")));
        holds("contains");
        true
    });
}

/// Patterns and addresses are compared as values, and nothing is sent.
#[test]
fn no_mutated_grant_within_a_ceiling_allows_what_the_ceiling_does_not() {
    let listed = json!(["https://*.example.com/v2", "http://example.org:*"]);
    let ceiling: Ceiling = serde_json::from_value(listed.clone()).unwrap();
    let widest = ceiling.apply(&TenantGrant::read(&json!({"http": listed})).unwrap());
    let samples = [
        "https://a.example.com/v2/x https://a.example.com:443/v2/x/y?z=1",
        "https://*.b.example.com/v2/ https://c.b.EXAMPLE.com./v2/%41",
        "http://example.org:80 http://example.org/a/../b",
    ];
    fuzz(20_000, &samples, |text| {
        let (pattern, url) = text.split_once(' ').unwrap_or((text, text));
        let Ok(written) = TenantGrant::read(&json!({"http": [pattern]})) else { return false };
        let request = HttpRequest { method: "GET".into(), url: url.into(), ..HttpRequest::default() };
        let name = tenon_base::Owner::Tenant.qualify("t");
        let is_allowed = ceiling.apply(&written).check_http(&name, &request).is_ok();
        assert!(
            !is_allowed || (ceiling.check(&written).is_ok() && widest.check_http(&name, &request).is_ok())
        );
        is_allowed
    });
}

#[test]
fn mutated_dates_and_numbers_give_a_result_or_invalid_input() {
    let samples =
        ["2024-02-29T23:59:59.5+05:30", "5 March 2024 3:04 pm", "3 weeks ago", "next sunday", "1709164800"];
    fuzz(600, &samples, |text| {
        let mut is_date = false;
        for tool in tenon_toolkit::KEYS.iter().flat_map(|key| &tenon_toolkit::toolkit(key).unwrap().tools) {
            let argument = |(name, schema): (&String, &Value)| {
                let value = match schema["type"].as_str() {
                    _ if schema["enum"].is_array() => schema["enum"][0].clone(),
                    _ if name.contains("zone") => "Pacific/Apia".into(),
                    Some("array") => json!([text, 2]),
                    Some("boolean") => true.into(),
                    _ => text.into(),
                };
                (name.clone(), value)
            };
            let input: Value =
                tool.input_schema["properties"].as_object().unwrap().iter().map(argument).collect();
            match tool.call(&input, &|| NOW_MS) {
                Ok(_) => is_date |= tool.name == "date_difference",
                Err(fault) => assert_eq!(fault.kind, FaultKind::InvalidInput, "{}", tool.name),
            }
        }
        is_date
    });
}

#[test]
fn a_mutated_lock_is_refused_or_survives_being_written_again() {
    let sample = format!(
        "format = 1\n[plugins.mail]\nsource = 'oci://registry.example/mail:1'\nversion = '1.2.0'\ndigest = '{}'
imports = ['http']\n[plugins.mail.offers]\n'tool send' = '0a1b'\n[plugins.mail.needs]\ntools = ['geocode']
http = ['https://*.example.com', {{url = 'https://example.org:8443/v2', methods = ['GET']}}]
credentials = [{{name = 'KEY', host = 'example.org', placement = 'header:X-Key'}}]\n",
        Digest::of("plugin")
    );
    let project = Project::new(&[]);
    fuzz_bytes(400, &[sample], |bytes| {
        let Ok(lock) = PluginLock::read(project.write(LOCK_FILE, bytes).path()) else { return false };
        lock.write(project.path()).unwrap();
        assert_eq!(PluginLock::read(project.path()).unwrap(), lock);
        true
    });
}

#[test]
fn a_mutated_stream_of_a_model_completes_or_fails_its_run() {
    let sample = r#": ping

event: chunk
data: {"choices": [{"index": 0, "delta": {"content": "Hé"}}]}

data: {"choices": [{"delta": {"content": "llo", "tool_calls": []},
data: "finish_reason": "stop"}]}

data: {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}

data: [DONE]

"#;
    let stream = Arc::new(Mutex::new(String::new()));
    let sent = stream.clone();
    let fixture = Fixture::with_model(&[], move |_| Response::ok(sent.lock().unwrap()));
    let served = Served::start(&fixture.agent("stream: true").project, &[]);
    fuzz(150, &[sample], |text| {
        text.clone_into(&mut stream.lock().unwrap());
        let outcome = served.run("w", "Hello");
        assert!(matches!(outcome["error"]["kind"].as_str(), None | Some("model" | "network")), "{outcome}");
        outcome["reply"] == "Héllo"
    });
}

/// A project with the completed run `r`, which has loops, branches and effects.
fn with_a_run() -> (Fixture, Value) {
    let fixture = Fixture::new(&[("tools/t.yaml", "body: kv.set('n', input.n); return kv.get('n')")]);
    let outcome = fixture.flow(NODES).project.json(0, &["run", "w", "Hello", "--id", "r"]);
    (fixture, outcome)
}

#[test]
fn a_mutated_export_is_replayed_or_refused() {
    let (fixture, _) = with_a_run();
    fixture.project.tenon(&["runs", "export", "r", "-o", "r.jsonl"]).expect(0);
    let exported = fs::read(fixture.project.path().join("r.jsonl")).unwrap();
    let (runtime, project) = (Runtime::new().unwrap(), tenon::Project::open(fixture.project.path()).unwrap());
    fuzz_bytes(300, &[exported], |bytes| {
        let replayed = runtime.block_on(project.replays().run_exported(bytes.to_vec()));
        replayed.is_ok_and(|replayed| replayed.difference.is_none())
    });
}

#[test]
fn a_mutated_log_gives_the_run_as_it_was_or_an_error() {
    let (fixture, outcome) = with_a_run();
    let read = |file: &str| fs::read(fixture.project.path().join(".tenon/store").join(file)).unwrap();
    let (runtime, synced) = (Runtime::new().unwrap(), read("synced"));
    fuzz_bytes(60, &[read("log")], |log| {
        let copy = Project::new(&[]);
        copy.write(".tenon/store/log", log).write(".tenon/store/synced", &synced);
        runtime.block_on(async {
            let project = tenon::Project::open(copy.path()).unwrap();
            let stored = project.outcome("r").await;
            project.close().await;
            stored.inspect(|stored| assert_eq!(json!(stored.state), outcome["state"])).is_ok()
        })
    });
}

/// An untrusted author can make the digests right, so the index is mutated beneath them.
#[test]
fn a_mutated_bundle_is_linked_or_refused() {
    let fixture = Fixture::new(&[
        ("tools/t.yaml", "type: webhook\nconfig: {url: 'https://example.com/{n}'}"),
        ("knowledge/notes/a.md", "Saws cut wood."),
    ]);
    fixture.flow(&format!("id: r, type: rag, data: {{query: wood}}, next: a\n{NODES}"));
    fixture.project.tenon(&["export", "workflow", "w", "-o", "w.tenon"]).expect(0);
    let path = fixture.project.path().join("w.tenon");
    let Bundle { index, blobs } = Bundle::read(&path).unwrap();
    let (runtime, project) = (Runtime::new().unwrap(), tenon::Project::open(fixture.project.path()).unwrap());
    fuzz_bytes(300, &[index], |index| {
        fs::write(&path, Bundle { index: index.to_vec(), blobs: blobs.clone() }.pack().unwrap()).unwrap();
        runtime.block_on(project.bundle(&path)).is_ok()
    });
}
