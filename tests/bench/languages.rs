//! Bodies: the time from an edit to its result, and the memory that many of them take.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::measure::{
    TENON, Target, WEATHER, figure, folder, in_turns, python, report, report_memory, sample_process, tenon,
};
use crate::rust;

const TOOLS: usize = 1000;
const EDITS: usize = 5;

pub fn all() {
    rust_edit();
    many_js_tools();
}

/// Cargo builds the same tool as a plugin, with its stock release profile, and runs nothing.
fn rust_edit() {
    let sdk = concat!(env!("CARGO_MANIFEST_DIR"), "/../../sdk");
    let package = format!(
        "[workspace]\n[package]\nname = 'weather'\nedition = '2024'\n[lib]\ncrate-type = ['cdylib']\n\
         [dependencies]\ntenon-sdk = {{ path = '{sdk}/rust' }}"
    );
    let lock = fs::read_to_string(format!("{sdk}/Cargo.lock")).unwrap();
    let folder = folder(&[
        ("Cargo.toml", &package),
        ("Cargo.lock", &lock),
        ("src/lib.rs", ""),
        ("tools/weather.yaml", ""),
    ]);
    let (project, sysroot) = (folder.path(), rust::sysroot());
    let edited_body = || {
        let edit = fastrand::u64(..);
        format!(
            r#"Ok(format!("Weather in {{}}: sunny, 21 degrees, {edit}", input["city"].as_str().unwrap()))"#
        )
    };
    let edit_and_call = || {
        let definition = json!({ "language": "rust", "body": edited_body() });
        fs::write(project.join("tools/weather.yaml"), definition.to_string()).unwrap();
        let mut call = tenon(project, &["tool", "call", "weather", r#"{"city":"Lisbon"}"#]);
        call.envs(rust::variables());
        call
    };
    let edit_and_build = || {
        let source = format!(
            "use tenon_sdk::{{Result, Value, tool}};\ntenon_sdk::plugin! {{ name: \"bench\", tools: [weather] }}\n\
             /// The weather.\n#[tool]\nfn weather(input: Value) -> Result<String> {{ {} }}",
            edited_body()
        );
        fs::write(project.join("src/lib.rs"), source).unwrap();
        let mut build = Command::new(sysroot.join("bin/cargo"));
        build.args([
            "build",
            "--release",
            "--target=wasm32-unknown-unknown",
            "--message-format=json",
            "--target-dir",
        ]);
        build.arg(crate::measure::target_dir().join("bare-cargo"));
        build.current_dir(project).envs(rust::variables()).env("CARGO_INCREMENTAL", "1");
        build
    };
    let [ours, theirs] = in_turns([&mut || sample_process(EDITS, WEATHER, edit_and_call), &mut || {
        sample_process(EDITS, r#""build-finished","success":true"#, edit_and_build)
    }]);
    report(
        "Edit a Rust body, then `tool call`",
        ours,
        ("Incremental `cargo build`", theirs),
        Target::Within(2.0),
    );
}

/// One run calls them all in turn, on an empty cache, so that it compiles each as well.
fn many_js_tools() {
    let mut nodes = vec![json!({ "id": "start", "type": "start", "next": "t0" })];
    let mut files = Vec::new();
    for n in 0..TOOLS {
        let body = format!("if ((input.n || 0) !== {n}) throw new Error('out of turn'); return {n} + 1");
        files.push((format!("tools/t{n}.json"), json!({ "body": body }).to_string()));
        let parameters = if n == 0 { json!({}) } else { json!({ "n": "{{tool_result.result}}" }) };
        let data = json!({ "tool_ref": format!("t{n}"), "parameters": parameters });
        nodes.push(
            json!({ "id": format!("t{n}"), "type": "tool", "data": data, "next": format!("t{}", n + 1) }),
        );
    }
    nodes.push(json!({ "id": format!("t{TOOLS}"), "type": "stop" }));
    files.push(("workflows/all.json".to_owned(), json!({ "nodes": nodes }).to_string()));
    let folder = folder(&files.iter().map(|(file, text)| (&**file, &**text)).collect::<Vec<_>>());
    let mut run = python("resident.py");
    run.args([TENON, "run", "all"]).current_dir(&folder).env("TENON_CACHE_DIR", folder.path().join("cache"));
    report_memory("1,000 different JS tools, compiled and called", figure(&mut run, "megabytes"), 500.0);
}
