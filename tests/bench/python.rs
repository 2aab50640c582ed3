//! Python bodies: one call in a fresh instance, and the time from an edit to its result.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::json;
use tenon::Project;

use crate::componentize_py::COMPONENTIZE_PY;
use crate::guests::call;
use crate::measure::{Target, WEATHER, folder, in_turns, peer, report, sample_process, tenon};

const BODY: &str = r#"return f"Weather in {input['city']}: sunny, 21 degrees""#;
const INPUT: &str = r#"{"city":"Lisbon"}"#;
const EDITS: usize = 9;

pub fn all() {
    let folder = folder(&[("tools/weather.json", "")]);
    let edit_and_call = || {
        let schema =
            json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
        let body = format!("{BODY}  # {}", fastrand::u64(..));
        let definition = json!({"language": "python", "input_schema": schema, "body": body});
        fs::write(folder.path().join("tools/weather.json"), definition.to_string()).unwrap();
        let mut call = tenon(folder.path(), &["tool", "call", "weather", INPUT]);
        call.env("COMPONENTIZE_PY", &*COMPONENTIZE_PY);
        call
    };
    let [edit, stock] = in_turns([&mut || sample_process(EDITS, WEATHER, edit_and_call), &mut stock_build]);

    let project = Project::open(folder.path()).unwrap();
    let [ours, theirs] = in_turns([&mut || call(&project, "weather"), &mut || peer(&["monty"])]);
    report("Python tool call, fresh instance", ours, ("Monty", theirs), Target::Within(2.0));
    let stock = ("componentize-py, then compiling", stock);
    report("Edit a Python body, then `tool call`", edit, stock, Target::Faster(4.0));
}

/// No two snapshots are alike, so each is compiled anew, as after an edit.
fn stock_build() -> f64 {
    let app = include_str!("peers/stock_weather.py");
    let folder = folder(&[("app.py", app), ("tenon.toml", "[plugins.stock]\npath = 'index.wasm'")]);
    let wit = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../wit");
    let mut build = Command::new(&*COMPONENTIZE_PY);
    build.current_dir(&folder).arg("-d").arg(wit).args(["-w", "plugin", "componentize", "app"]);
    let mut call = tenon(folder.path(), &["tool", "call", "stock/weather", INPUT]);
    call.env("TENON_CACHE_DIR", folder.path().join("cache"));

    let started = Instant::now();
    let (built, called) = (build.output().unwrap(), call.output().unwrap());
    let took = started.elapsed().as_secs_f64() * 1e6;
    assert!(String::from_utf8_lossy(&called.stdout).contains(WEATHER), "{built:?} {called:?}");
    took
}
