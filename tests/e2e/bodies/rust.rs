use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{
    assert_error, assert_has_every_ability, assert_starts_and_exports, definition, fresh_rust, json_of,
    with_rust,
};
use crate::support::Project;

fn call(code: &str, input: Value, exit: i32) -> Value {
    let project = Project::new(&[("tools/t.yaml", &definition("rust", code))]);
    json_of(&mut with_rust(&project, &["tool", "call", "t", &input.to_string()]), exit)
}

#[test]
fn a_body_has_serde_and_its_own_items() {
    let code = r#"use std::collections::BTreeMap;
#[derive(Deserialize)]
struct Order { items: Vec<String> }
#[derive(serde::Serialize)]
struct Summary { counts: BTreeMap<String, u32>, share: f32, limit: usize }
const fn limit() -> usize { let base = 2; base + 1 }
let order: Order = serde_json::from_value(input)?;
let mut counts = BTreeMap::new();
for item in order.items {
    *counts.entry(item).or_default() += 1;
}
anyhow::ensure!(!counts.is_empty(), "no items");
Ok(Summary { counts, share: 0.1, limit: [0; { limit() }].len() }) // The end"#;
    let result = &call(code, json!({ "items": ["b", "a", "b"] }), 0)["result"];
    assert_eq!(*result, json!({ "counts": { "a": 1, "b": 2 }, "share": 0.1, "limit": 3 }));
}

#[test]
fn it_has_every_ability() {
    let code = r#"let n: u32 = state::get("n")?.context("no n")?;
println!("logged {n}");
let calls = kv::update("calls", |calls: Option<u32>| calls.unwrap_or(0) + 1)?;
let page: Value = http::get(data["url"].as_str().unwrap()).send()?.json()?;
let doubled: u32 = host::tool("double", &json!({ "n": n }))?;
let reply: Value = host::model(&json!({ "prompt": "Hi" }))?;
let answer = host::ask("Go on?")?;
state::set("seen", &(&page["path"], doubled, reply, answer, calls, context::info()?.run_id))?;
Ok("done")"#;
    assert_has_every_ability(&definition("rust", code), with_rust);
}

#[test]
fn new_tools_and_nodes_work_and_once_built_need_no_toolchain() {
    assert_starts_and_exports("rust", with_rust);
}

#[test]
fn compile_errors_name_the_authors_line() {
    for (code, line, words) in [
        ("let a = 1;\nlet b: String = a;\nOk(b)", 4, "expected `String`"),
        ("let a = 1;\nlet b = ;\nOk(a)", 4, "expected expression"),
        ("let count = 1;\nprintln!(\"{}\", cuont);\nOk(1)", 4, "`count`"),
        ("let a = 1;\nif a > 0 {\nOk(a)", 4, "brackets do not match"),
        ("let a = 1;\nOk(a) }\nfn other() {\n", 4, "brackets do not match"),
        ("Ok(1) ]; ignored![\n", 3, "brackets do not match"),
        ("Ok(1)\n/* never closed\n", 4, "unterminated"),
    ] {
        assert_error(&call(code, json!({}), 2), "compile", &[&format!("tools/t.yaml:{line}:"), words]);
    }
}

#[test]
fn failures_and_panics_name_the_authors_line() {
    let code = r#"fn pick(at: usize) -> u8 {
    vec![1][at]
}
let case = input["case"].as_str().unwrap();
if case == "parse" {
    case.parse::<u8>().context("not a number")?;
}
match case {
    "index" => Ok(pick(case.len())),
    "refused" => Ok(host::tool("other", &())?),
    _ => bail!("no such case"),
}"#;
    for (case, kind, line, words) in [
        (json!(1), "guest_error", 6, "panicked: called `Option::unwrap()`"),
        (json!("index"), "guest_error", 4, "index out of bounds"),
        (json!("parse"), "guest_error", 8, "not a number: invalid digit"),
        (json!("refused"), "denied", 12, "other"),
        (json!("other"), "guest_error", 13, "no such case"),
    ] {
        assert_error(
            &call(code, json!({ "case": case }), 1),
            kind,
            &[&format!("tools/t.yaml:{line}:"), words],
        );
    }
    assert_error(&call("bail!(\"always\")", json!({}), 1), "guest_error", &["tools/t.yaml:3: always"]);
}

#[test]
fn a_node_returns_a_handle_or_nothing() {
    let project = Project::new(&[("nodes/n.yaml", &definition("rust", r#"Ok(data["handle"].take())"#))]);
    let call = |data, exit| json_of(&mut with_rust(&project, &["node", "call", "n", data]), exit);
    assert_eq!(call("{}", 0)["handle"], "default");
    assert_error(&call(r#"{"handle": [1]}"#, 1), "guest_error", &["the name of a handle"]);
}

#[test]
fn a_missing_toolchain_or_target_gives_the_command_that_installs_it() {
    let project =
        Project::new(&[("tools/t.yaml", &fresh_rust("Ok(1)")), ("rustc", "#!/bin/sh\necho \"$HOME\"")]);
    let rustc = project.path().join("rustc");
    fs::set_permissions(&rustc, fs::Permissions::from_mode(0o755)).unwrap();
    // A `rustc` that a project brings along is not found through a relative folder.
    let failed = json_of(project.command(&["tool", "call", "t"]).env("PATH", "."), 2);
    assert_error(
        &failed,
        "compile",
        &["tools/t.yaml:1:", "no `rustc`", "sh -s -- -y --target wasm32-unknown-unknown"],
    );
    let failed = json_of(project.command(&["tool", "call", "t"]).env("PATH", project.path()), 2);
    assert_error(&failed, "compile", &["`rustup target add wasm32-unknown-unknown`"]);
}
