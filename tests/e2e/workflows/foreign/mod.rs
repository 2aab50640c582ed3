//! Components and commands that never heard of Tenon.

mod commands;
mod files;
mod functions;
mod recipes;
mod refusals;

use std::sync::Once;

use serde_json::{Value, json};

use super::{failure_of, result_of};
use crate::support::Project;

const ERRANDS: &str = "[plugins.go]\npath = 'errands.wasm'\n";

/// A project with the Go command as `go/run`, and these further settings.
fn errands(settings: &str) -> Project {
    let new = || {
        let project = Project::new(&[("tenon.toml", &format!("{ERRANDS}{settings}"))]);
        project.add_guest("errands");
        project
    };
    // Otherwise each test that starts early would compile it for itself.
    static COMPILED: Once = Once::new();
    COMPILED.call_once(|| _ = new().tenon(&["check"]));
    new()
}

/// Each text is a step's words, with spaces between.
fn steps(steps: &[&str]) -> Value {
    json!({ "steps": steps.iter().map(|step| step.split(' ').collect()).collect::<Vec<Vec<_>>>() })
}

#[track_caller]
fn done(project: &Project, errands: &[&str]) -> Value {
    result_of(project, "go/run", steps(errands))
}

#[track_caller]
fn failed(project: &Project, errand: &str, kind: &str) -> Value {
    failure_of(project, "go/run", steps(&[errand]), kind)
}

/// A project with this module or component as the plugin `p`.
fn with_wat(wat: &str) -> Project {
    let project = Project::new(&[("tenon.toml", "[plugins.p]\npath = 'p.wasm'\n")]);
    project.write("p.wasm", wat::parse_str(wat).unwrap());
    project
}
