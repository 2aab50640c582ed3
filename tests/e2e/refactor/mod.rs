//! Renaming and deleting definitions.

mod crashes;
mod deleting;
mod former_names;
mod renaming;
mod routes;
mod runs;

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::support::{Project, Response, Server, assert_has};

const LOOK: &str = r#"# Counts its calls.
body: |
  const calls = kv.get("calls", 0) + 1;
  kv.set("calls", calls);
  const shop = await fetch("SHOP").then(() => "answered", () => "refused");
  return `${calls} ${shop}`;
"#;

const SETTINGS: &str = r#"# The shop.
invoke_hooks = ["look"]

# Only look may have the key.
[grants.look] # Stays here.
http = [{ url = "SHOP", headers = { Authorization = "Bearer {{var.KEY}}" } }]

[limits.look]
timeout_ms = 20000
"#;

const ASK: &str = r#"nodes:
  - {id: start, type: start, next: ask}
  - {id: ask, type: human, next: look}
  - {id: look, type: tool, data: {tool_ref: look}, next: done} # The id stays.
  - {id: done, type: stop, data: {reply: "{{tool_result.result}}"}}
"#;

/// The tool `look` has a key for the shop, and has been called once.
fn shop() -> (Project, Server) {
    let shop = Server::start(|_| Some(Response::ok("ok")));
    let [look, settings] = [LOOK, SETTINGS].map(|text| text.replace("SHOP", &shop.url));
    let project = Project::new(&[]);
    project.write("tools/look.yaml", look).write("tenon.toml", settings).write("workflows/ask.yaml", ASK);
    project.json(0, &["var", "set", "KEY", "the-secret-key"]);
    assert_eq!(call(&project, "look"), "1 answered");
    (project, shop)
}

fn call(project: &Project, tool: &str) -> Value {
    project.json(0, &["tool", "call", tool])["result"].clone()
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// Applies a refactoring, and returns its plan.
#[track_caller]
fn apply(project: &Project, line: &str) -> Value {
    project.json(0, &words(&format!("{line} --yes")))["plan"].clone()
}

/// Expects a command to be refused for this reason, and to change no file.
#[track_caller]
fn refused(project: &Project, line: &str, reason: &str) {
    let before = files(project);
    assert_has(project.tenon(&words(line)).expect(2).stderr, &[reason]);
    assert_eq!(files(project), before);
}

/// The `FILE:LINE` of each of a plan's mentions.
fn mentions(plan: &Value) -> Vec<String> {
    let place = |mention: &Value| format!("{}:{}", mention["file"].as_str().unwrap(), mention["line"]);
    plan["mentions"].as_array().unwrap().iter().map(place).collect()
}

/// The text of each file that is not hidden.
fn files(project: &Project) -> BTreeMap<String, String> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![project.path().to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.strip_prefix(project.path()).unwrap().to_str().unwrap().to_owned();
            if path.is_dir() && !name.starts_with('.') {
                folders.push(path);
            } else if !name.starts_with('.') {
                files.insert(name, fs::read_to_string(path).unwrap());
            }
        }
    }
    files
}
