//! WASI commands as tools.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;

use super::super::{assert_fields, failure_of, flow, result_of, run};
use super::{done, errands, failed, steps, with_wat};
use crate::support::assert_has;

#[test]
fn a_go_command_reads_json_and_prints_its_result() {
    let project = errands("");
    assert_eq!(done(&project, &["environment", "fill 24"]), json!([[], 24]));
    assert_eq!(done(&project, &["say plain", "log unreached"]), "plain");
    let logged = project.tenon(&["tool", "call", "go/run", &steps(&["log a-note"]).to_string()]).expect(0);
    assert_has(logged.stderr, &["a-note"]);
    assert!(!logged.stdout.contains("a-note"));
    assert_has(failed(&project, "juggle balls", "guest_error"), &["exited", "there is no step juggle"]);
}

#[test]
fn a_command_is_described_beside_it() {
    let project = errands("docs = 'go.json'");
    project.write("go.json", r#"{"description": "Runs errands", "input_schema": {"required": ["steps"]}}"#);
    assert_fields(
        &project.json(0, &["tool", "list"])[0],
        json!({"name": "go/run", "description": "Runs errands"}),
    );
    assert_has(failure_of(&project, "go/run", json!({}), "invalid_input"), &["steps"]);
    project.write(
        "go.json",
        r#"{"description": "", "input_schema": {"properties": {"steps": {"type": "array", "default": 1}}}}"#,
    );
    assert_has(project.tenon(&["check"]).expect(0).stderr, &["go/run", "this default does not fit"]);
    project.write("go.json", r#"{"descriptoin": ""}"#);
    assert_has(project.tenon(&["check"]).expect(2).stderr, &["go.json", "descriptoin"]);
}

#[test]
fn a_commands_clock_sleep_and_randomness_are_journaled() {
    let project = errands("");
    let input = steps(&["now", "random", "sleep 300", "now", "random"]);
    let node = format!(
        "id: a, type: tool, data: {{tool_class: go/run, parameters: {input}, output_key: out}}, next: end"
    );
    project.write("workflows/w.yaml", flow(&node));
    let began = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let [first, second] = [(); 2].map(|()| run(&project, 0, json!({})));
    let seen = &first["state"]["out"];
    let (before, after) = (seen[0].as_u64().unwrap(), seen[3].as_u64().unwrap());
    assert!(before >= began && after >= before + 300, "{seen}");
    assert_ne!(seen[1], seen[4]);
    assert_ne!(seen[1], second["state"]["out"][1]);

    let id = first["run_id"].as_str().unwrap();
    assert_has(project.tenon(&["runs", "show", id]).expect(0).stdout, &["wait "]);
    assert_eq!(project.json(0, &["replay", id])["state"]["out"], *seen);
}

#[test]
fn a_command_is_held_to_the_limits() {
    let project = errands("[limits.go]\ntimeout_ms = 2000\nmemory_mb = 32\noutput_kb = 64");
    assert_has(failed(&project, "flood", "output_limit"), &["64 KB"]);
    assert_has(failed(&project, "fill 40", "memory"), &["32 MB"]);
    assert_has(failed(&project, "sleep 600000", "timeout"), &["2000 ms"]);
}

#[test]
fn a_command_may_be_a_component_of_any_wasi_0_2() {
    let command = |status| {
        with_wat(&format!(
            r#"(component
              (core module $m (func (export "run") (result i32) i32.const {status}))
              (core instance $i (instantiate $m))
              (func $run (result (result)) (canon lift (core func $i "run")))
              (instance $cli (export "run" (func $run)))
              (export "wasi:cli/run@0.2.0" (instance $cli)))"#
        ))
    };
    assert_eq!(result_of(&command(0), "p/run", json!({})), "");
    assert_has(failure_of(&command(1), "p/run", json!({}), "guest_error"), &["exited"]);
}
