//! Submitted schemas that would take much memory to compile, or much time to check.

use serde_json::{Value, json};

use super::fixture::message;
use crate::agents::fixture::Fixture;
use crate::support::assert_has;

fn nodes() -> Value {
    json!([{"id": "start", "type": "start", "next": "end"}, {"id": "end", "type": "stop"}])
}

/// A workflow whose state has this schema at `v`.
fn taking(schema: Value, definitions: Value) -> String {
    json!({"input_schema": {"properties": {"v": schema}, "$defs": definitions}, "nodes": nodes()}).to_string()
}

fn many(count: usize, each: impl Fn(usize) -> Value) -> Value {
    (0..count).map(each).collect()
}

fn zeros(count: usize) -> Value {
    json!(vec![0; count])
}

#[test]
fn a_schema_that_would_take_much_memory_is_not_compiled() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants.a]");
    let (a, before) = (fixture.tenant(&served, "a"), served.peak_mb());
    let negated = |count| {
        (0..90).fold(json!({"allOf": many(count, |_| json!({"not": {}}))}), |inner, _| json!({"not": inner}))
    };
    let far = |count| json!({"properties": {"k".repeat(200_000): {"allOf": many(count, |_| json!({"minimum": 0}))}}});
    let patterned =
        |count| json!({"anyOf": many(count, |index| json!({"pattern": format!("{index}\\p{{L}}{{50}}")}))});
    for (hostile, modest) in
        [(negated(20_000), negated(10)), (far(10_000), far(10)), (patterned(1000), patterned(2))]
    {
        assert_has(message(&a.put(422, "workflows/w", taking(hostile, json!({})))), &["64 MB"]);
        a.put(200, "workflows/w", taking(modest, json!({})));
    }
    let field = |index: usize| {
        (format!("field{index}"), json!({"type": "string", "description": "A field", "pattern": "^\\w+$"}))
    };
    a.put(
        200,
        "workflows/w",
        taking(json!({"properties": (0..5000).map(field).collect::<Value>()}), json!({})),
    );
    assert!(served.peak_mb() < before + 150, "{before} MB, then {} MB", served.peak_mb());
}

#[test]
fn checking_a_value_takes_bounded_time() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants.a]");
    let a = fixture.tenant(&served, "a");
    let run =
        |status, value: Value| a.post(status, "/api/runs", json!({"workflow": "w", "state": {"v": value}}));

    let wide = json!({"items": {"allOf": many(10_000, |_| json!({"minimum": 0}))}});
    let fanned = json!({"allOf": many(1000, |_| json!({"$ref": "#/$defs/wide"}))});
    let intricate = json!({"pattern": "[ab]*a[ab]{5000}c"});
    for (schema, large, small) in [
        (wide.clone(), zeros(10_000), zeros(10)),
        (fanned, zeros(10), zeros(0)),
        (intricate, "ab".repeat(500_000).into(), format!("a{}c", "b".repeat(5000)).into()),
    ] {
        a.put(200, "workflows/w", taking(schema, json!({"wide": wide})));
        assert_has(message(&run(400, large)), &["would take too long"]);
        assert_eq!(run(200, small)["status"], "completed");
    }

    // Each level doubles the work.
    let closed = |levels| {
        (0..levels).fold(
            json!({"properties": {"a": {}}}),
            |inner, _| json!({"allOf": [inner], "unevaluatedProperties": false}),
        )
    };
    for (levels, status) in [(40, 400), (5, 200)] {
        a.put(200, "workflows/w", json!({"input_schema": closed(levels), "nodes": nodes()}).to_string());
        a.post(status, "/api/runs", json!({"workflow": "w", "state": {"a": 1}}));
    }
}

#[test]
fn naming_mismatches_takes_bounded_memory() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants.a]");
    let (a, before) = (fixture.tenant(&served, "a"), served.peak_mb());
    let run =
        |status, value: Value| a.post(status, "/api/runs", json!({"workflow": "w", "state": {"v": value}}));
    // Each mismatch would hold a copy of its path: 5 GB in all.
    a.put(
        200,
        "workflows/w",
        taking(json!({"additionalProperties": {"items": {"type": "string"}}}), json!({})),
    );
    assert_has(message(&run(400, json!({"k".repeat(100_000): zeros(50_000)}))), &["kkk.0`", "string"]);
    assert_has(message(&run(400, json!({"k": zeros(2)}))), &["`v.k.0`", "`v.k.1`"]);
    assert!(served.peak_mb() < before + 150, "{before} MB, then {} MB", served.peak_mb());
}

#[test]
fn a_costly_schema_is_not_tried_on_every_node_of_a_submission() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants.a]");
    let a = fixture.tenant(&served, "a");
    // Checking one node takes nearly all that one check may, and all of them would take many minutes.
    let fanned = json!({"allOf": many(100, |_| json!({"$ref": "#/$defs/wide"}))});
    let wide = json!({"allOf": many(9000, |_| json!({"minimum": 0}))});
    let schema = json!({"properties": {"v": fanned}, "$defs": {"wide": wide}});
    a.put(200, "nodes/n", json!({"body": "return", "config_schema": schema}).to_string());
    let chain = |count: usize, value: i32| {
        let node = |at: usize| json!({"id": format!("n{at}"), "type": "n", "data": {"v": value}, "next": format!("n{}", at + 1)});
        let ends = [
            json!({"id": "start", "type": "start", "next": "n0"}),
            json!({"id": format!("n{count}"), "type": "stop"}),
        ];
        json!({"nodes": (0..count).map(node).chain(ends).collect::<Value>()}).to_string()
    };
    a.put(200, "workflows/w", chain(3000, 1));
    assert_has(message(&a.put(422, "workflows/w", chain(1, -1))), &["schema of"]);
}

#[test]
fn a_reference_by_anchor_or_id_costs_what_its_target_does() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants.a]");
    let a = fixture.tenant(&served, "a");
    let run =
        |status, value: Value| a.post(status, "/api/runs", json!({"workflow": "w", "state": {"v": value}}));
    for (keyword, mark) in [("$anchor", "#"), ("$id", "")] {
        let to = |name: &str| json!({"$ref": format!("{mark}{name}")});
        let mut parts = json!({
            "outer": {keyword: "outer", "properties": {"inner": to("inner")}},
            "inner": {keyword: "inner", "type": ["string", "array"], "items": {"allOf": many(500, |_| json!({"minimum": 0}))}},
        });
        for name in (0..500).map(|index| format!("part{index}")) {
            parts[&name] = json!({keyword: name, "type": "string", "description": "A part"});
        }
        a.put(200, "workflows/w", taking(to("outer"), parts));
        assert_eq!(run(200, json!({"inner": "x".repeat(3 << 20)}))["status"], "completed");
        assert_has(message(&run(400, json!({"inner": 1}))), &["`v.inner`"]);
        assert_has(message(&run(400, json!({"inner": zeros(10_000)}))), &["would take too long"]);
    }
}
