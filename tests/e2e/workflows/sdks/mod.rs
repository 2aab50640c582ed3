//! Whole plugins, from `plugin new` to a workflow, in each language that has an SDK.

mod building;
mod conformance;
mod first_party;
mod trials;

use std::{env, fs};

use serde_json::json;

use super::{assert_fields, failure_of, project, result_of, run};
use crate::support::{CommandOutput, Project, assert_has, python, repository, rust, target_dir};

/// `plugin build`, with the developer's settings for npm, pip and cargo.
fn build(project: &Project, arguments: &[&str]) -> CommandOutput {
    let mut command = project.command(&[&["plugin", "build"], arguments].concat());
    command.envs(env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("TENON_")));
    command.env("COMPONENTIZE_PY", &*python::COMPONENTIZE_PY);
    command.envs(rust::variables()).output().unwrap().into()
}

/// Rust's dependencies are compiled once, and not in every run of the tests.
fn build_conformance(project: &Project, language: &str) -> CommandOutput {
    let kept = target_dir().join("plugin-builds").join(language);
    build(project, &["conformance", "--build-dir", kept.to_str().unwrap()])
}

/// Takes the template through to a workflow, and then puts the conformance plugin in its place.
fn works_from_new_to_conformance(language: &str, conformance_source: Option<&str>) -> Project {
    let project = project(
        "id: measure, type: conformance/measure, data: {text: '{{input}}', output_key: words}, next: {short: end, long: flag}
         id: flag, type: set_state, data: {key: is_long, value: true}, next: end",
        &[],
    );
    let entry = project.json(0, &["plugin", "new", "conformance", "--lang", language])["file"].take();
    let build = || {
        let built = build_conformance(&project, language).expect(0);
        assert!(!built.stderr.to_lowercase().contains("warning"), "{}", built.stderr);
        assert_has(built.stderr, &["tenon plugin add conformance/conformance.wasm"]);
    };
    build();
    let trial = ["tool", "call", "greet", r#"{"name": "Zoë"}"#, "--plugin", conformance::FILE];
    assert_eq!(project.json(0, &trial)["result"], "Hello, Zoë!");

    project.tenon(&["plugin", "add", conformance::FILE, "--yes"]).expect(0);
    assert_eq!(result_of(&project, "conformance/greet", json!({"name": "Ana"})), "Hello, Ana!");
    assert_has(
        failure_of(&project, "conformance/greet", json!({"name": ""}), "invalid_input"),
        &["is empty"],
    );
    assert_fields(
        &run(&project, 0, json!({"input": " one  two "})),
        json!({"state.words": 2, "state.is_long": null}),
    );
    assert_fields(
        &run(&project, 0, json!({"input": "a ".repeat(11)})),
        json!({"state.words": 11, "state.is_long": true}),
    );

    if let Some(source) = conformance_source {
        let source = fs::read(repository().join("tests/conformance").join(source)).unwrap();
        project.write(entry.as_str().unwrap(), source);
        build();
        conformance::check(&fs::read(project.path().join(conformance::FILE)).unwrap());
    }
    project
}

#[test]
fn a_plugin_in_rust_works_and_conforms() {
    let project = works_from_new_to_conformance("rust", Some("rust/src/lib.rs"));

    // A build script is a native program, and is confined as the compiler is.
    let canary = project.path().join("canary.txt");
    let script = format!(
        "fn main() {{ panic!(\"{{:?}} {{:?}}\", std::fs::read_to_string({canary:?}), std::env::var(\"COMPONENTIZE_PY\")) }}"
    );
    project.write("canary.txt", "a canary").write("conformance/build.rs", script);
    assert_has(
        build_conformance(&project, "rust").expect(2).stderr,
        &["PermissionDenied", "Err(NotPresent)"],
    );
}

#[test]
fn a_plugin_in_typescript_works_and_conforms() {
    works_from_new_to_conformance("ts", Some("js/index.ts"));
}

#[test]
fn a_plugin_in_javascript_works() {
    works_from_new_to_conformance("js", None);
}

#[test]
fn a_plugin_in_python_works_and_conforms() {
    works_from_new_to_conformance("python", Some("python/plugin.py"));
}

#[test]
fn a_plugin_in_php_works_and_conforms() {
    works_from_new_to_conformance("php", Some("php/plugin.php"));
}

#[test]
fn a_plugin_in_c_works_and_conforms() {
    works_from_new_to_conformance("c", Some("c/plugin.c"));
}
