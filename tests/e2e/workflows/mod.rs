//! Workflows, their tools and nodes, the sandbox around those, and the commands that drive them.

mod branches;
mod check;
mod children;
mod commands;
mod direct_calls;
mod examples;
mod failures;
mod first_use;
mod foreign;
mod grants;
mod ignored;
mod import;
mod javascript;
mod limits;
mod nodes;
mod plugins;
mod rules;
mod sdks;
pub mod terminal;
mod web_apis;

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::{Project, Response, Server, TENON, wait_until};

const PROBE: &str = "[plugins.probe]\npath = 'probe.wasm'\n";

/// A workflow with a node for each line, written without its braces. `start` leads to the first of
/// them, which stands on line 3, and `end` is a `stop`.
fn flow(nodes: &str) -> String {
    let nodes: Vec<_> = nodes.trim().lines().map(str::trim).collect();
    let first = nodes[0].split(',').next().unwrap().trim_start_matches("id: ");
    let nodes: String = nodes.iter().map(|node| format!("- {{{node}}}\n")).collect();
    format!("nodes:\n- {{id: start, type: start, next: {first}}}\n{nodes}- {{id: end, type: stop}}\n")
}

/// A tool or a node whose code begins on line 2.
fn body(code: &str) -> String {
    format!("body: |\n  {}\n", code.replace('\n', "\n  "))
}

/// A project whose workflow `w` has these nodes.
fn project(nodes: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::new(files);
    project.write("workflows/w.yaml", flow(nodes));
    project
}

#[track_caller]
fn run(project: &Project, code: i32, state: Value) -> Value {
    project.json(code, &["run", "w", "--state", &state.to_string()])
}

#[track_caller]
fn answer(project: &Project, code: i32, paused: &Value, prompt: &str, text: &str) -> Value {
    let pause = paused["pauses"].as_array().unwrap().iter().find(|pause| pause["prompt"] == prompt);
    let pause =
        pause.unwrap_or_else(|| panic!("nothing asks `{prompt}` in {paused}"))["id"].as_str().unwrap();
    project.json(code, &["resume", paused["run_id"].as_str().unwrap(), text, "--pause", pause])
}

#[track_caller]
fn result_of(project: &Project, tool: &str, input: Value) -> Value {
    project.json(0, &["tool", "call", tool, &input.to_string()])["result"].take()
}

/// Returns the message.
#[track_caller]
fn failure_of(project: &Project, tool: &str, input: Value, kind: &str) -> Value {
    let mut failed = project.json(1, &["tool", "call", tool, &input.to_string()]);
    assert_fields(&failed, json!({"ok": false, "error.kind": kind}));
    failed["error"]["message"].take()
}

/// Compares what stands at each dotted path; null also means absent.
#[track_caller]
fn assert_fields(actual: &Value, expected: Value) {
    for (path, expected) in expected.as_object().unwrap() {
        let found = actual.pointer(&format!("/{}", path.replace('.', "/"))).unwrap_or(&Value::Null);
        assert_eq!(found, expected, "at `{path}` of {actual}");
    }
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

/// Answers each request with its path, but none until this many have come.
fn meeting_point(parties: usize) -> Server {
    let arrived = AtomicUsize::new(0);
    Server::start(move |request| {
        arrived.fetch_add(1, Ordering::SeqCst);
        wait_until("all the requests overlap", || arrived.load(Ordering::SeqCst) >= parties);
        Some(Response::ok(&request.path))
    })
}

fn http_grant(name: &str, server: &Server) -> String {
    format!("[grants.{name}]\nhttp = ['{}']\n", server.url)
}

/// Another program, run as the binary would be. It finds the binary in `$TENON`.
fn wrapped(project: &Project, program: &str, arguments: &[&str]) -> Command {
    let (model, mut command) = (project.command(&[]), Command::new(program));
    command.args(arguments).current_dir(project.path()).env_clear().env("TENON", TENON);
    command.envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}
