//! Small guests and definitions that ask the host for a great deal.

use serde_json::{Value, json};

use crate::agents::fixture::Fixture;
use crate::support::{Project, assert_has};

/// `timers` keeps that many handles, and `random` takes that many bytes at once.
const GREEDY: &str = r#"(component
  (import "wasi:io/poll@0.2.0" (instance $poll (export "pollable" (type (sub resource)))))
  (alias export $poll "pollable" (type $pollable))
  (import "wasi:clocks/monotonic-clock@0.2.0" (instance $clock
    (alias outer 1 $pollable (type $outer))
    (export "pollable" (type $p (eq $outer)))
    (export "subscribe-duration" (func (param "when" u64) (result (own $p))))))
  (import "wasi:random/random@0.2.0" (instance $random
    (export "get-random-bytes" (func (param "len" u64) (result (list u8))))))
  (core module $heap
    (memory (export "memory") 1)
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 8)))
  (core instance $h (instantiate $heap))
  (alias core export $h "memory" (core memory $memory))
  (alias core export $h "realloc" (core func $realloc))
  (core func $timer (canon lower (func $clock "subscribe-duration")))
  (core func $bytes (canon lower (func $random "get-random-bytes") (memory $memory) (realloc $realloc)))
  (core module $m
    (import "host" "timer" (func $timer (param i64) (result i32)))
    (import "host" "bytes" (func $bytes (param i64 i32)))
    (func (export "timers") (param $n i32)
      (loop $more
        (drop (call $timer (i64.const 0)))
        (br_if $more (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
    (func (export "random") (param $n i32) (call $bytes (i64.extend_i32_u (local.get $n)) (i32.const 0))))
  (core instance $i (instantiate $m
    (with "host" (instance (export "timer" (func $timer)) (export "bytes" (func $bytes))))))
  (func (export "timers") (param "n" u32) (canon lift (core func $i "timers")))
  (func (export "random") (param "n" u32) (canon lift (core func $i "random"))))"#;

#[test]
fn handles_and_random_bytes_are_given_up_to_a_limit() {
    let project = Project::new(&[("tenon.toml", "[plugins.p]\npath = 'p.wasm'\n")]);
    project.write("p.wasm", wat::parse_str(GREEDY).unwrap());
    for (tool, limit) in [("p/timers", "10000"), ("p/random", "65536")] {
        project.json(0, &["tool", "call", tool, r#"{"n": 1000}"#]);
        let failed = project.json(1, &["tool", "call", tool, r#"{"n": 4000000000}"#]);
        assert_has(failed["error"]["message"].clone(), &[limit]);
    }
}

/// A workflow for which each level of the input takes the validator through this many references.
fn chained(links: usize, closing_keyword: &str) -> String {
    let link = |index: usize| (index.to_string(), json!({"$ref": format!("#/$defs/{}", index + 1)}));
    let last = (links.to_string(), json!({"properties": {"input": {}, "next": {"$ref": "#/$defs/0"}}}));
    let chain: Value = (0..links).map(link).chain([last]).collect();
    let nodes = json!([{"id": "start", "type": "start", "next": "end"}, {"id": "end", "type": "stop"}]);
    let schema = json!({"$ref": "#/$defs/0", "$defs": chain, closing_keyword: false});
    json!({"input_schema": schema, "nodes": nodes}).to_string()
}

#[test]
fn a_long_chain_of_references_does_not_end_the_server() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants.a]");
    let tenant = fixture.tenant(&served, "a");
    let start = json!({"workflow": "w", "state": (0..90).fold(json!({}), |inner, _| json!({"next": inner}))});
    tenant.put(200, "workflows/w", chained(400, "items"));
    assert_has(tenant.post(400, "/api/runs", start.clone())["error"]["message"].take(), &["too far"]);
    let refused = tenant.put(422, "workflows/w", chained(800, "unevaluatedProperties"));
    assert_has(refused["error"]["message"].clone(), &["too many references"]);
    for workflow in [chained(1, "items"), chained(1, "unevaluatedProperties")] {
        tenant.put(200, "workflows/w", workflow);
        assert_eq!(tenant.post(200, "/api/runs", start.clone())["status"], "completed");
    }
}

/// A node that writes 4 MB at `large.text`.
const FILL: (&str, &str) = ("nodes/fill.yaml", "body: state.set('large.text', 'x'.repeat(4 << 20))");

#[test]
fn branches_cannot_multiply_the_state_without_limit() {
    let fixture = Fixture::new(&[FILL]);
    let run = |code: i32, after_copying: &str| {
        fixture.flow(&format!(
            "id: a, type: fill, next: b
             id: b, type: each, data: {{items: list, on_error: fail}}, next: {{item: copy, default: end}}
             id: copy, type: set_state, data: {{key: large.mark, value: 1}}, next: last
             id: last, {after_copying}"
        ));
        fixture.run_with(code, "", json!({"list": vec![0; 160]}))["error"].take()
    };
    // A branch that waits keeps its copy, and one that has ended keeps only what it wrote.
    assert_has(run(1, "type: human, data: {prompt: 'Go on?'}")["message"].clone(), &["branches", "512 MB"]);
    assert_eq!(run(0, "type: stop"), Value::Null);
}

#[test]
fn placeholders_cannot_multiply_a_value_without_limit() {
    let fixture = Fixture::new(&[FILL, ("tools/count.yaml", "body: return input.list.length")]);
    let run = |code: i32, copies: usize| {
        let data = json!({"tool_ref": "count", "parameters": {"list": vec!["{{large}}"; copies]}});
        fixture
            .flow(&format!("id: a, type: fill, next: b\nid: b, type: tool, data: {data}, next: end"))
            .run(code, "")
    };
    assert_has(run(1, 1000)["error"]["message"].clone(), &["placeholders", "512 MB"]);
    assert_eq!(run(0, 2)["state"]["tool_result"]["result"], 2);
}
