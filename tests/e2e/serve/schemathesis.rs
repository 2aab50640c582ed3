//! Requests made up from the OpenAPI document.

use std::env;
use std::process::Command;

use super::fixture::{OPERATOR, Served, template};
use crate::support::{CommandOutput, Project, target_dir};

#[test]
fn schemathesis_finds_no_5xx_and_no_response_that_the_document_does_not_describe() {
    let project = template("starter");
    project
        .write("tenon.toml", "[model]\nprovider = 'scripted'")
        .write("agents/support.yaml", "description: Echoes");
    project.write("knowledge/hello/a.md", "A document");
    let (served, scratch) = (Served::start(&project, &["--studio"]), Project::new(&[]));
    served.begin("hello", "order-4821");
    let setting = |name, usual: &str| env::var(name).unwrap_or_else(|_| usual.to_owned());
    let mut command = Command::new(target_dir().join("schemathesis/bin/schemathesis"));
    command
        .args(["run", &format!("http://{}/api/openapi.json", served.address)])
        .args(["--header", &format!("Authorization: Bearer {OPERATOR}")])
        .args(["--checks", "not_a_server_error,content_type_conformance,response_schema_conformance"])
        .args(["--phases", &setting("TENON_TEST_PHASES", "examples,fuzzing")])
        .args(["--max-examples", &setting("TENON_TEST_EXAMPLES", "8")])
        .args(["--seed", &setting("TENON_TEST_SEED", "6")])
        .args(["--suppress-health-check", "all", "--no-color"])
        .env_clear()
        .current_dir(scratch.path());
    CommandOutput::from(command.output().expect("scripts/test has installed schemathesis")).expect(0);
    assert_eq!(served.stop().expect(0).stderr.matches("panicked").count(), 0);
}
