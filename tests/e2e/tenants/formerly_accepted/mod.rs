//! Definitions that version 1 accepted, and that `check` now refuses, still link where they are stored.
//!
//! Version 1 made both samples from `w.yaml` and `cancel.yaml`, whose placeholder and default are
//! wrong. The backup has the project's run `paused`, and both files as submissions of the tenant `a`.

use serde_json::{Value, json};

use super::fixture::message;
use crate::agents::fixture::Fixture;
use crate::support::{Project, assert_has};

const TOOL: &str = include_str!("cancel.yaml");

fn restored() -> Fixture {
    let fixture = Fixture::new(&[]);
    fixture
        .project
        .write("backup", include_bytes!("backup.tenon"))
        .tenon(&["runs", "restore", "backup"])
        .expect(0);
    fixture
}

/// The tool has no grant, so a request that got as far as leaving would be `denied`.
#[track_caller]
fn assert_sent_nothing(run: &Value) {
    assert_has(run["reply"].clone(), &["invalid_input: ", "`orderId`"]);
}

#[test]
fn a_paused_run_goes_on_but_the_same_files_start_no_new_one() {
    let project = restored().project;
    project.write("tools/cancel.yaml", TOOL).write("workflows/w.yaml", include_str!("w.yaml"));
    for refused in [&["run", "w"][..], &["export", "workflow", "w", "-o", "new.tenon"]] {
        assert_has(project.tenon(refused).expect(2).stderr, &["`{orderId}`", "this default"]);
    }
    assert_sent_nothing(&project.json(0, &["resume", "paused", "yes"]));
}

#[test]
fn a_bundle_runs_with_warnings() {
    let project = Project::new(&[("tenon.toml", "[bundles.old]\npath = 'old.tenon'")]);
    project.write("old.tenon", include_bytes!("bundle.tenon"));
    assert_has(project.tenon(&["check"]).expect(0).stderr, &["`{orderId}`", "this default"]);
    project.json(3, &["run", "old.tenon", "--id", "new"]);
    assert_sent_nothing(&project.json(0, &["resume", "new", "yes"]));
}

#[test]
fn a_stored_submission_is_used_but_cannot_be_submitted_again() {
    let fixture = restored();
    let served = fixture.serve("[tenants.a]");
    let a = fixture.tenant(&served, "a");
    assert_has(message(&a.call("cancel", json!({"order_id": "7", "limit": 1}))), &["`orderId`"]);
    assert_eq!(a.post(200, "/api/runs", json!({"workflow": "w"}))["status"], "paused");
    a.put(200, "workflows/other", include_str!("w.yaml"));
    for name in ["cancel", "copy"] {
        assert_has(a.put(422, &format!("tools/{name}"), TOOL).to_string(), &["`{orderId}`", "this default"]);
    }
}
