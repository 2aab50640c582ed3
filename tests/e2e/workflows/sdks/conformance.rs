//! What every SDK must do. `tests/conformance` holds the same plugin in each language.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::super::{answer, assert_fields, column, failure_of, flow, meeting_point, project, result_of, run};
use crate::support::{Project, Response, Server, assert_has};

pub const FILE: &str = "conformance/conformance.wasm";

pub fn check(component: &[u8]) {
    let project = project(
        "id: copy, type: c/copy, data: {source: lead.name, output_key: out}, next: {found: end, missing: flag, error: end}
         id: flag, type: set_state, data: {key: is_missing, value: true}, next: end",
        &[("tools/double.yaml", "body: return input.n * 2")],
    );
    project.write("c.wasm", component);
    for case in [
        describes_itself,
        passes_json,
        keeps_digits,
        fails,
        starts_fresh,
        sends_requests,
        keeps_data,
        pauses,
        passes_files,
        is_a_node,
        gates_a_node,
        runs_branches,
    ] {
        grant(&project, "");
        case(&project);
    }
}

fn grant(project: &Project, grant: &str) {
    let settings = "[model]\nprovider = 'scripted'\n[plugins.c]\npath = 'c.wasm'\n[grants.c]\n";
    project.write("tenon.toml", format!("{settings}{grant}\n"));
}

fn describes_itself(project: &Project) {
    let tools = project.json(0, &["tool", "list"]);
    let names =
        ["echo", "fail", "count", "guarded", "about", "post", "gather", "remember", "consult", "reverse"];
    assert_eq!(column(&tools, "name").as_array().unwrap()[1..], names.map(|name| format!("c/{name}")));
    let echo = json!({
        "description": "Returns its input.", "idempotent": true, "require_approval": false,
        "input_schema.properties.times.default": 3, "input_schema.required": ["value"],
    });
    assert_fields(&tools[1], echo);
    assert_fields(
        &tools[4],
        json!({"idempotent": false, "require_approval": true, "input_schema.type": "object"}),
    );
    let copy = json!({
        "name": "c/copy", "description": "Copies state.", "label": "Copy state", "icon": "copy", "category": "data",
        "handles": ["found", "missing"], "toolable": true, "tool_exposure.slug": "copy_state", "idempotent": false,
        "require_approval": false,
    });
    assert_fields(&project.json(0, &["node", "list"])[0], copy);
    assert_has(
        project.tenon(&["plugin", "inspect", "c.wasm"]).expect(0).stdout,
        &["conformance", "0.1.0", "model", "double"],
    );
}

fn passes_json(project: &Project) {
    let mut random = fastrand::Rng::with_seed(5);
    let value: Value = (0..200).map(|_| any_value(&mut random, 4)).collect();
    project.write("input.json", json!({ "value": value }).to_string());
    assert_eq!(
        project.json(0, &["tool", "call", "c/echo", "@input.json"])["result"],
        json!({"value": value, "times": 3})
    );
    assert_has(failure_of(project, "c/echo", json!({"value": 1, "times": "x"}), "invalid_input"), &["times"]);
}

fn keeps_digits(project: &Project) {
    let numbers = "[7302145598120334817,-123456789012345678901234567890,0.12345678901234567890123,1e+999]";
    let value: Value = numbers.parse().unwrap();
    assert_eq!(result_of(project, "c/echo", json!({ "value": value }))["value"], value);
    grant(project, "state = {read = ['lead']}");
    assert_eq!(run(project, 0, json!({"lead": {"name": value}}))["state"]["out"], value);
}

fn any_value(random: &mut fastrand::Rng, depth: u32) -> Value {
    let text = |random: &mut fastrand::Rng| -> String {
        let pieces = [
            "a", "é", "日", "🙂", "\"", "\\", "\\u0041", "\n", "\u{1}", "]", "}", ",", ":", ".", " ", "{{x}}",
        ];
        (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()).collect()
    };
    match random.u8(..if depth == 0 { 5 } else { 8 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => random.i64(-(1 << 53)..1 << 53).into(),
        3 => (f64::from(random.i16(..)) + 0.1).into(),
        4 => text(random).into(),
        5 => (0..random.usize(..4)).map(|_| any_value(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (text(random), any_value(random, depth - 1))).collect(),
    }
}

fn fails(project: &Project) {
    assert_has(failure_of(project, "c/fail", json!({"how": "input"}), "invalid_input"), &["not that one"]);
    assert_has(failure_of(project, "c/fail", json!({"how": "error"}), "guest_error"), &["it broke"]);
    failure_of(project, "c/fail", json!({"how": "crash"}), "guest_error");
}

fn starts_fresh(project: &Project) {
    grant(project, "[grants.twice]\ntools = ['c/count']");
    project.write("tools/twice.yaml", "body: return [host.tool('c/count'), host.tool('c/count')]");
    assert_eq!(result_of(project, "twice", json!({})), json!([1, 1]));

    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let (began, first) = (now(), project.tenon(&["tool", "call", "c/about"]).expect(0));
    assert_has(first.stderr.as_str(), &["careful"]);
    let (first, second) = (first.json(), result_of(project, "c/about", json!({})));
    let times = [began, first["before"].as_u64().unwrap(), first["after"].as_u64().unwrap() - 19, now()];
    assert!(times.is_sorted(), "{times:?}");
    for field in ["random", "run_id", "key"] {
        assert_ne!(first[field], second[field], "{field}");
    }
}

fn sends_requests(project: &Project) {
    let server = Server::start(|request| {
        let headers = vec![("X-Answer", format!("{} not", request.header("x-question").unwrap()))];
        let body = format!("{} {} {}", request.method, request.body, request.header("x-key").unwrap());
        Some(Response { status: 418, headers, body })
    });
    let input = json!({"url": server.url, "body": "chá 🙂"});
    assert_has(failure_of(project, "c/post", input.clone(), "denied"), &["[grants.c]"]);
    assert!(server.requests().is_empty());

    let meeting = meeting_point(2);
    grant(
        project,
        &format!(
            "http = ['{}', {{url = '{}', headers = {{X-Key = 'a-made-up-key'}}}}]",
            meeting.url, server.url
        ),
    );
    let expected = json!({"status": 418, "answer": "why not", "body": "POST chá 🙂 [redacted]"});
    assert_eq!(result_of(project, "c/post", input), expected);
    let ungranted = Server::start(|_| None);
    let urls = [format!("{}/a", meeting.url), ungranted.url, format!("{}/b", meeting.url)];
    assert_eq!(result_of(project, "c/gather", json!({ "urls": urls })), json!(["/a", "denied", "/b"]));
}

fn keeps_data(project: &Project) {
    for visits in [1, 2] {
        let expected = json!({"visits": visits, "swaps": [true, false, true], "keys": ["a/1", "a/2"], "left": ["visits"]});
        assert_eq!(result_of(project, "c/remember", json!({})), expected);
    }
}

fn pauses(project: &Project) {
    failure_of(project, "c/consult", json!({}), "denied");
    let key = "[connections.key]\ntype = 'hmac'\nsecret = 'a-made-up-key'";
    grant(project, &format!("model = true\ntools = ['double']\nsign = ['key']\n{key}"));
    let paused = project.json(3, &["tool", "call", "c/consult"]);
    let consulted = &answer(project, 0, &paused, "Go on?", "sim ✓")["state"]["result"];
    let signature = "02bb1a005aa8479abeecd7956cffeb89b48596de9716e6d1cb8e6bb43f93eadd";
    assert_fields(consulted, json!({"0": 42, "2": "sim ✓", "3": signature}));
    assert_has(consulted[1].clone(), &["ping"]);
}

fn passes_files(project: &Project) {
    let steps =
        "id: r, type: tool, data: {tool_ref: c/reverse, parameters: {file: '{{attachments.0}}'}}, next: end";
    project.write("workflows/files.yaml", flow(steps)).write("a.png", b"\0\xff\x01").write("out/kept", "");
    let run = |code| project.json(code, &["run", "files", "--attach", "a.png", "--out", "saved"]);
    assert_fields(&run(1), json!({"error.kind": "denied"}));
    grant(project, "dirs = [{ path = 'out', write = true }]");
    let entry =
        json!({"files.0.type": "image", "files.0.mime_type": "image/png", "files.0.name": "reversed-a.png"});
    assert_fields(&run(0), entry);
    for file in ["out/kept", "saved/reversed-a.png"] {
        assert_eq!(std::fs::read(project.path().join(file)).unwrap(), b"\x01\xff\0");
    }
    let forged = json!({"file": {"storage_key": "0".repeat(64), "mime_type": "a/b", "name": "x"}});
    assert_has(failure_of(project, "c/reverse", forged, "invalid_input"), &["not in the store"]);
    let tools = project.json(0, &["tool", "list"]);
    let reverse = crate::serve::fixture::named(&tools, "c/reverse");
    assert_fields(reverse, json!({"input_schema.properties.file.format": "file"}));
}

fn is_a_node(project: &Project) {
    let lead = |name: &str| json!({"lead": {"name": name}});
    assert_fields(&run(project, 0, lead("Ana")), json!({"state.error.kind": "denied", "state.out": null}));
    grant(project, "state = {read = ['lead']}");
    assert_fields(&run(project, 0, lead("Ana")), json!({"state.out": "Ana", "state.is_missing": null}));
    assert_fields(&run(project, 0, json!({})), json!({"state.error": null, "state.is_missing": true}));
    assert_fields(
        &run(project, 0, lead("poison")),
        json!({"state.error.kind": "guest_error", "state.out": null}),
    );
}

fn runs_branches(project: &Project) {
    let steps = "id: all, type: c/spread, next: {item: ask, default: end}
        id: ask, type: human, data: {prompt: '{{n}}?', output_key: said}, next: all";
    project.write("workflows/spread.yaml", flow(steps));
    assert_fields(&project.json(1, &["run", "spread"]), json!({"error.kind": "denied"}));
    grant(project, "state = {read = ['said'], write = ['n', 'out']}");
    let paused = answer(project, 3, &project.json(3, &["run", "spread"]), "2?", "two");
    let expected = json!({"state.out": ["two", "one"], "state.said": null, "warnings": []});
    assert_fields(&answer(project, 0, &paused, "1?", "one"), expected);
}

fn gates_a_node(project: &Project) {
    project.write("workflows/gated.yaml", flow("id: gate, type: c/gate, next: end"));
    let paused = project.json(3, &["run", "gated", "--id", "gated"]);
    assert_eq!(paused["pauses"][0]["kind"], "approval");
    project.json(0, &["resume", "gated", "--approve"]);
}
