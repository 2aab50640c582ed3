//! `tenon trigger`, and what `tenon check` says of triggers.

use serde_json::{Value, json};

use super::NOTHING;
use crate::serve::fixture::named;
use crate::support::{Project, assert_has};

const SETTINGS: &str = "[triggers.morning]
workflow = 'w'
cron = '0 8 * * MON-FRI'
timezone = 'Asia/Tokyo'

[triggers.pushes]
workflow = 'w'
verify = { scheme = 'github', secret = '{{var.HOOK}}' }
";

#[test]
fn a_trigger_is_tried_with_sample_fields_and_listed_with_its_times_and_last_run() {
    let project = Project::new(&[("tenon.toml", SETTINGS), ("workflows/w.yaml", NOTHING)]);
    let fired = project.json(0, &["trigger", "fire", "pushes", r#"{"body": {"ref": "main"}}"#]);
    let expected = json!({ "name": "pushes", "body": { "ref": "main" }, "headers": {}, "query": {} });
    assert_eq!(fired["state"]["trigger"], expected);
    assert_has(
        project.tenon(&["trigger", "fire", "pushes", r#"{"bdy": 1}"#]).expect(2).stderr,
        &["`bdy`", "`body`"],
    );
    assert_has(project.tenon(&["trigger", "fire", "push"]).expect(2).stderr, &["`pushes`"]);

    let listed = project.json(0, &["trigger", "list"]);
    assert_eq!(named(&listed, "pushes")["last_run"]["run_id"], fired["run_id"]);
    let morning = named(&listed, "morning");
    assert_eq!(morning["last_run"], Value::Null);
    let hours: Vec<_> =
        morning["next"].as_array().unwrap().iter().map(|time| &time.as_str().unwrap()[10..]).collect();
    assert_eq!(hours, ["T23:00:00Z"; 3]);
    assert_has(
        project.tenon(&["trigger", "list"]).expect(0).stdout,
        &["in Asia/Tokyo", "POST /hooks/pushes", "completed"],
    );
}

#[test]
fn check_names_a_missing_workflow_or_secret_and_a_wrong_pattern_on_its_line() {
    let watcher = "[triggers.alert]\nworkflow = 'pager'\non = 'failed'\nwatch = ['ww']";
    let project =
        Project::new(&[("tenon.toml", &format!("{SETTINGS}{watcher}")), ("workflows/w.yaml", NOTHING)]);
    assert_has(
        project.tenon(&["check"]).expect(2).stderr,
        &["`pager`", "`ww`", "tenon var set HOOK", "tenon.toml:9"],
    );
    project.write("tenon.toml", SETTINGS.replace("MON-FRI", "MON-FRY"));
    assert_has(project.tenon(&["check"]).expect(2).stderr, &["MON-FRY", "five fields", "tenon.toml:1"]);
}
