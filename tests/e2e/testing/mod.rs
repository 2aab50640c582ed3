//! `tenon test` and `tenon eval`.

mod cases;
mod clock;
mod evaluations;
mod isolation;
mod recording;
mod shipped;

use serde_json::Value;

use crate::support::Project;

const FETCH: &str = "body: |
  const response = await fetch(input.url, { method: input.body ? 'POST' : 'GET', body: input.body });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.text();";

/// Runs a file of tests, all of which must pass.
#[track_caller]
fn passes(project: &Project, tests: &str) {
    project.write("tests/t.yaml", tests).tenon(&["test", "t"]).expect(0);
}

/// Runs a file of tests, all of which must fail, and returns the messages and diffs of each.
#[track_caller]
fn failures(project: &Project, tests: &str) -> Vec<String> {
    let report = project.write("tests/t.yaml", tests).json(1, &["test", "t"]);
    assert_eq!(report["passed"], 0, "{report}");
    let text = |failure: &Value| {
        format!(
            "{}: {}\n{}\n",
            failure["line"],
            failure["message"].as_str().unwrap(),
            failure["diff"].as_str().unwrap_or_default()
        )
    };
    let cases = report["cases"].as_array().unwrap();
    cases.iter().map(|case| case["failures"].as_array().unwrap().iter().map(text).collect()).collect()
}
