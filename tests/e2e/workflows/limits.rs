//! Every limit of a guest, for JS and for Rust, beside a call that stays within it.

use serde_json::{Value, json};

use super::{
    PROBE, assert_fields, body, failure_of, http_grant, meeting_point, project, result_of, run, wrapped,
};
use crate::support::{CommandOutput, Project, Response, Server, assert_has};

const SMALL: &str = "[limits]\nmemory_mb = 16\noutput_kb = 64\n";

/// `tool` is one of the probe's, or else a JS body. Its failure is caught, and another guest runs after it.
#[track_caller]
fn outcome(settings: &str, tool: &str, input: &Value) -> Value {
    let (name, code) = if tool.starts_with("probe/") { (tool, "return") } else { ("t", tool) };
    let nodes = format!(
        "id: a, type: tool, data: {{tool_ref: {name}, parameters: '{{{{given}}}}'}}, next: {{default: b, error: b}}
         id: b, type: after, next: end"
    );
    let settings = format!("{settings}\n{PROBE}[limits.after]\ntimeout_ms = 30000");
    let files = [
        ("tools/t.yaml", &*body(code)),
        ("nodes/after.yaml", "body: state.set('reply', 'carried on')"),
        ("tenon.toml", &settings),
    ];
    let mut outcome = run(project(&nodes, &files).add_guest("probe"), 0, json!({"given": input}));
    assert_eq!(outcome["reply"], "carried on");
    outcome["state"]["error"].take()
}

#[test]
fn too_much_memory_or_output_fails_only_that_call() {
    for (tool, field, within, beyond, kind, setting) in [
        ("probe/overallocate", "mb", 8, 32, "memory", "memory_mb"),
        ("probe/big_result", "kb", 60, 65, "output_limit", "output_kb"),
        ("probe/log_flood", "kb", 50, 1_000_000, "output_limit", "output_kb"),
        ("try { new Uint8Array(input.mb << 20).fill(1) } catch {}", "mb", 8, 32, "memory", "memory_mb"),
        (
            "const all = []; while (all.length < input.n) all.push({})",
            "n",
            1000,
            100_000_000,
            "memory",
            "memory_mb",
        ),
        ("return 'x'.repeat(input.kb << 10)", "kb", 60, 65, "output_limit", "output_kb"),
        (
            "for (let i = 0; i < input.n; i++) try { console.log('') } catch {}",
            "n",
            100,
            100_000_000,
            "output_limit",
            "output_kb",
        ),
        (
            "const half = 'x'.repeat(input.kb << 9); console.log(half); return half",
            "kb",
            60,
            66,
            "output_limit",
            "output_kb",
        ),
        (
            "for (let i = 0; i < input.n; i++) kv.set('k', 'x'.repeat(1 << 19))",
            "n",
            1,
            9,
            "output_limit",
            "memory_mb",
        ),
    ] {
        assert_eq!(outcome(SMALL, tool, &json!({field: within})), Value::Null, "{tool}");
        let error = outcome(SMALL, tool, &json!({field: beyond}));
        assert_eq!(error["kind"], kind, "{tool}: {error}");
        assert_has(error["message"].clone(), &[setting, "[limits."]);
    }
}

#[test]
fn no_way_of_taking_time_dodges_the_limit() {
    // Only two requests ever come.
    let silent = meeting_point(3);
    let settings =
        format!("[limits]\ntimeout_ms = 100\n{}{}", http_grant("t", &silent), http_grant("probe", &silent));
    for (tool, input) in [
        ("probe/spin", json!({})),
        ("probe/sleep", json!({"ms": 3_600_000})),
        ("probe/fetch", json!({"url": silent.url})),
        ("for (;;) try { for (;;); } catch {}", json!({})),
        ("for (;;) await 0", json!({})),
        ("await new Promise((wake) => setTimeout(wake, 3600000))", json!({})),
        ("/(a+)+$/.test('a'.repeat(60) + 'b')", json!({})),
        ("await fetch(input.url)", json!({"url": silent.url})),
    ] {
        assert_eq!(outcome(&settings, tool, &input)["kind"], "timeout", "{tool}");
    }
    let raised =
        "[limits]\ntimeout_ms = 100\n[limits.t]\ntimeout_ms = 30000\n[limits.probe]\ntimeout_ms = 30000";
    for tool in ["probe/sleep", "const end = Date.now() + input.ms; while (Date.now() < end);"] {
        assert_eq!(outcome(raised, tool, &json!({"ms": 150})), Value::Null, "{tool}");
    }
    let prompt = Server::start(|_| Some(Response::ok("")));
    let raised = format!("{raised}\n{}", http_grant("t", &prompt));
    for tool in [
        "/(a+)+$/.test('a'.repeat(8) + 'b')",
        "(function down(depth) { if (depth) down(depth - 1) })(100)",
        "await new Promise((wake) => setTimeout(wake, 150))",
        "await fetch(input.url)",
    ] {
        assert_eq!(outcome(&raised, tool, &json!({"url": prompt.url})), Value::Null, "{tool}");
    }
}

#[test]
fn a_trap_or_a_wrong_input_fails_only_that_call() {
    for (tool, input, kind, words) in [
        ("probe/recurse", json!({}), "guest_error", "stack overflow"),
        ("probe/panic", json!({}), "guest_error", "panicked"),
        ("probe/fail", json!({}), "guest_error", "the probe failed"),
        ("probe/wait_unknown", json!({"task": 7}), "guest_error", "task 7"),
        ("probe/sleep", json!({"ms": "soon"}), "invalid_input", "`ms`"),
        ("(function again() { again() })()", json!({}), "guest_error", "stack overflow"),
        ("JSON.parse('['.repeat(1e6))", json!({}), "guest_error", "stack overflow"),
        ("return JSON.parse('['.repeat(110) + ']'.repeat(110))", json!({}), "invalid_input", "100 levels"),
        ("kv.get('k'.repeat(1025))", json!({}), "invalid_input", "1024 bytes"),
        ("crypto.getRandomValues(new Uint8Array(65537))", json!({}), "guest_error", "65,536"),
        (
            "await Promise.all(Array.from({length: 1025}, () => host.tool('t')))",
            json!({}),
            "output_limit",
            "1024 at once",
        ),
    ] {
        let error = outcome("", tool, &input);
        assert_eq!(error["kind"], kind, "{tool}: {error}");
        assert_has(error["message"].clone(), &[words]);
    }
}

#[test]
fn a_response_may_take_a_quarter_of_the_memory() {
    let server = Server::start(|request| Some(Response::ok("x".repeat(request.path[1..].parse().unwrap()))));
    let settings = format!("{SMALL}{}", http_grant("t", &server));
    for (bytes, kind) in [(1 << 20, None), ((4 << 20) + 1, Some("output_limit"))] {
        let error =
            outcome(&settings, "await fetch(input.url)", &json!({"url": format!("{}/{bytes}", server.url)}));
        assert_eq!(error["kind"].as_str(), kind);
    }
}

#[test]
fn a_flood_of_state_is_refused_whole() {
    let flood = body("for (let i = 0; i < state.get('n'); i++) state.set(`k${i}`, 'x'.repeat(1 << 19))");
    let project =
        project("id: a, type: flood, next: end", &[("nodes/flood.yaml", &flood), ("tenon.toml", SMALL)]);
    assert!(run(&project, 0, json!({"n": 1}))["state"]["k0"].is_string());
    assert_fields(
        &run(&project, 1, json!({"n": 1000})),
        json!({"error.kind": "output_limit", "state.k0": null}),
    );
}

#[test]
fn tools_call_tools_four_deep() {
    let project = Project::new(&[
        ("tools/t.yaml", &body("return input.n && 1 + host.tool('t', {n: input.n - 1})")),
        ("tenon.toml", "[grants.t]\ntools = ['t']"),
    ]);
    assert_eq!(result_of(&project, "t", json!({"n": 4})), 4);
    failure_of(&project, "t", json!({"n": 5}), "depth_limit");
}

#[test]
fn spinning_guests_do_not_starve_another() {
    let spinners = std::thread::available_parallelism().unwrap().get() * 2;
    let project = project(
        "id: a, type: each, data: {items: list, concurrency: 1024}, next: {item: b, default: end}\nid: b, type: relay",
        // All spin until the last element has had its turn.
        &[(
            "nodes/relay.yaml",
            &body(
                "if (state.get('item')) kv.set('go', true);\nwhile (!kv.get('go')) for (let i = 0; i < 1e6; i++);",
            ),
        )],
    );
    let list = [vec![false; spinners.min(100)], vec![true]].concat();
    assert_eq!(run(&project, 0, json!({"list": list}))["state"]["errors"], json!([]));
}

#[test]
fn every_call_gets_a_fresh_instance() {
    let plant = body(
        "const seen = globalThis.marker ?? [].marker ?? null;\nglobalThis.marker = Array.prototype.marker = 'planted';\nreturn seen;",
    );
    for tool in ["plant", "probe/marker"] {
        let nodes = format!(
            "id: a, type: each, data: {{items: list, concurrency: 1}}, next: {{item: b, default: end}}
             id: b, type: tool, data: {{tool_class: {tool}}}"
        );
        let project = project(&nodes, &[("tools/plant.yaml", &plant), ("tenon.toml", PROBE)]);
        let outcome = run(project.add_guest("probe"), 0, json!({"list": [1, 2, 3]}));
        assert_fields(&outcome, json!({"state.results": [null, null, null], "state.errors": []}));
    }
}

#[test]
fn a_schema_cannot_hold_the_host() {
    let mut schema = json!({"$ref": "#/$defs/d0", "$defs": {"d40": {"type": "string"}}});
    for level in 0..40 {
        let next = format!("#/$defs/d{}", level + 1);
        schema["$defs"][format!("d{level}")] =
            json!({"anyOf": [{"$ref": next, "minProperties": 0}, {"$ref": next, "maxProperties": 9}]});
    }
    let project =
        Project::new(&[("tools/t.json", &json!({"body": "return 1", "input_schema": schema}).to_string())]);
    // The limit on processor time ends a host that is held.
    let ran = CommandOutput::from(
        wrapped(&project, "sh", &["-c", "ulimit -t 5; exec \"$TENON\" tool call t"]).output().unwrap(),
    );
    assert!(matches!(ran.code, Some(1 | 2)), "{:?}", ran.code);
    assert_has(ran.stderr, &["schema"]);
}
