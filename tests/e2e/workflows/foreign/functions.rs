//! Hand-written components, whose functions become tools.

use serde_json::json;

use super::super::{column, failure_of, flow, result_of, run};
use super::with_wat;
use crate::support::assert_has;

#[test]
fn functions_are_named_and_described_as_the_component_says() {
    let docs =
        r#"\01{"interfaces":{"up":{"funcs":{"step":{"docs":"Adds\\u001b one."}}}}}"#.replace('"', "\\\"");
    let project = with_wat(&format!(
        r#"(component
          (core module $m
            (func (export "up") (param i64) (result i64) (i64.add (local.get 0) (i64.const 1)))
            (func (export "down") (param i64) (result i64) (i64.sub (local.get 0) (i64.const 1)))
            (func (export "nothing"))
            (func (export "open") (result i32) unreachable))
          (core instance $i (instantiate $m))
          (func $up (param "from" u64) (result u64) (canon lift (core func $i "up")))
          (func $down (param "from" s64) (result s64) (canon lift (core func $i "down")))
          (func $nothing (canon lift (core func $i "nothing")))
          (instance $up (export "step" (func $up)))
          (instance $down (export "step" (func $down)))
          (export "example:count/up@2.0.0" (instance $up))
          (export "example:count/down@2.0.0" (instance $down))
          (export "do-nothing" (func $nothing))
          (type $resource (resource (rep i32)))
          (export $cursor "cursor" (type $resource))
          (func (export "open") (result (own $cursor)) (canon lift (core func $i "open")))
          (@custom "package-docs" "{docs}"))"#
    ));
    let tools = project.json(0, &["tool", "list"]);
    assert_eq!(column(&tools, "name"), json!(["p/up.step", "p/down.step", "p/do-nothing"]));
    assert_eq!(column(&tools, "description"), json!(["Adds one.", "", ""]));
    let left_out = project.json(2, &["tool", "call", "p/open"])["error"]["message"].take();
    assert_has(left_out, &["no tool `open`, since it takes or returns a resource"]);
    assert_eq!(result_of(&project, "p/up.step", json!({"from": u64::MAX - 1})), u64::MAX);
    assert_eq!(result_of(&project, "p/down.step", json!({"from": 0})), -1);
    assert_eq!(result_of(&project, "p/do-nothing", json!({})), json!(null));
    assert_has(failure_of(&project, "p/up.step", json!({"from": -1}), "invalid_input"), &["from"]);
    assert_has(
        failure_of(&project, "p/down.step", json!({"from": u64::MAX}), "invalid_input"),
        &["out of range"],
    );
}

#[test]
fn a_wit_file_describes_a_worlds_own_types() {
    let project = with_wat(
        r#"(component
          (type $definition (enum "soft" "loud"))
          (import "volume" (type $volume (eq $definition)))
          (core module $m (func (export "same") (param i32) (result i32) (local.get 0)))
          (core instance $i (instantiate $m))
          (func (export "echo") (param "how" $volume) (result $volume) (canon lift (core func $i "same"))))"#,
    );
    let wit = "package a:b;\nworld w {\n/// How it sounds.\nenum volume { soft,\n/// Heard next door.\nloud }\n\
        /// Repeats.\nexport echo: func(how: volume) -> volume;\n}";
    project.write("w.wit", wit).write("tenon.toml", "[plugins.p]\npath = 'p.wasm'\ndocs = 'w.wit'");
    let tool = project.json(0, &["tool", "list"])[0].take();
    assert_eq!(tool["description"], "Repeats.");
    assert_eq!(
        tool["input_schema"]["properties"]["how"]["description"],
        "How it sounds.\nloud: Heard next door."
    );
    assert_eq!(result_of(&project, "p/echo", json!({"how": "loud"})), "loud");
}

#[test]
fn a_flood_of_handles_ends_the_call() {
    let project = with_wat(
        r#"(component
          (import "wasi:io/poll@0.2.0" (instance $poll (export "pollable" (type (sub resource)))))
          (alias export $poll "pollable" (type $pollable))
          (import "wasi:clocks/monotonic-clock@0.2.0" (instance $clock
            (alias outer 1 $pollable (type $outer))
            (export "pollable" (type $p (eq $outer)))
            (export "subscribe-duration" (func (param "when" u64) (result (own $p))))))
          (core func $timer (canon lower (func $clock "subscribe-duration")))
          (core module $m
            (import "host" "timer" (func $timer (param i64) (result i32)))
            (func (export "hoard") (loop $more (drop (call $timer (i64.const 0))) (br $more))))
          (core instance $i (instantiate $m (with "host" (instance (export "timer" (func $timer))))))
          (func (export "hoard") (canon lift (core func $i "hoard"))))"#,
    );
    assert_has(failure_of(&project, "p/hoard", json!({}), "guest_error"), &["more than 10000 WASI handles"]);
}

/// One process makes all the calls, so each gets the slot of memory that the last one left.
#[test]
fn a_marker_in_raw_memory_is_gone_in_the_next_call() {
    let project = with_wat(
        r#"(component
          (core module $m
            (memory 1)
            (data (i32.const 0) "\07")
            ;; Grows to 8 MB, then sums a word of every 512 bytes as it overwrites that with a marker.
            (func (export "swap") (result i64) (local $at i32) (local $sum i64)
              (drop (memory.grow (i32.const 127)))
              (loop $next
                (local.set $sum (i64.add (local.get $sum) (i64.load (local.get $at))))
                (i64.store (local.get $at) (i64.const 0x5ec7e7))
                (local.set $at (i32.add (local.get $at) (i32.const 512)))
                (br_if $next (i32.lt_u (local.get $at) (i32.const 0x800000))))
              (local.get $sum)))
          (core instance $i (instantiate $m))
          (func (export "swap") (result u64) (canon lift (core func $i "swap"))))"#,
    );
    let call = |(id, next)| {
        format!("id: {id}, type: tool, data: {{tool_class: p/swap, output_key: {id}}}, next: {next}\n")
    };
    project.write("workflows/w.yaml", flow(&[("a", "b"), ("b", "c"), ("c", "end")].map(call).concat()));
    let state = run(&project, 0, json!({}))["state"].take();
    assert_eq!(["a", "b", "c"].map(|key| &state[key]), [7, 7, 7], "{state}");
}
