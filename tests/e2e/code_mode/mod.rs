//! Agents whose model writes programs. The model is a loopback server that sends the program that it is given.

mod data;
mod declarations;
mod durability;
mod limits;
mod mcp_server;
mod programs;
mod search;

use std::process::Command;

use serde_json::{Value, json};

use crate::agents::fixture::{Fixture, REFUND, text};
use crate::support::CommandOutput;
use crate::support::python::COMPONENTIZE_PY;

const DOUBLE: (&str, &str) = (
    "tools/double.yaml",
    "description: Doubles a number
input_schema: {type: object, properties: {n: {type: integer}}, required: [n]}
output_schema: {type: integer}
body: return input.n * 2",
);

/// The workflow `w` is an agent with these fields, and the project has `refund` and `double`.
fn coding(fields: &str) -> Fixture {
    let fixture = Fixture::new(&[REFUND, DOUBLE]);
    fixture.agent(fields);
    fixture
}

/// The line that makes the model send this program.
fn program(code: &str) -> String {
    format!("call run_code {}", json!({ "code": code }))
}

fn with_python(fixture: &Fixture, arguments: &[&str]) -> Command {
    let mut command = fixture.project.command(arguments);
    command.env("COMPONENTIZE_PY", &*COMPONENTIZE_PY).arg("--json");
    command
}

/// The JSON that a command prints, with the toolchain that Python needs.
#[track_caller]
fn tenon(fixture: &Fixture, code: i32, arguments: &[&str]) -> Value {
    CommandOutput::from(with_python(fixture, arguments).output().unwrap()).expect(code).json()
}

/// What the model gets back from a program.
#[track_caller]
fn result_of(fixture: &Fixture, code: &str) -> String {
    text(&tenon(fixture, 0, &["run", "w", &program(code)])["reply"]).to_owned()
}
