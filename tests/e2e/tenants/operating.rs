//! What the operator does about tenants from the command line.

use serde_json::json;

use crate::serve::fixture::{ASK, Served, column};
use crate::support::{Project, assert_has};

#[test]
fn a_tenant_s_runs_are_pointed_out_and_can_be_cancelled_and_pruned() {
    let greet =
        "nodes: [{id: start, type: start, next: end}, {id: end, type: stop, data: {reply: '{{var.NAME}}'}}]";
    let project = Project::new(&[
        ("tenon.toml", "[tenants.acme]\nshared = ['*']\n[tenants.idle]"),
        ("workflows/greet.yaml", greet),
        ASK,
    ]);
    let token = project.json(0, &["token", "add", "t", "--tenant", "acme", "--scope", "run"]);
    let served = Served::start(&project, &[]);
    let acme = served.with_token(token["token"].as_str().unwrap());
    acme.post(200, "/api/runs", json!({ "workflow": "ask", "id": "theirs" }));
    assert_has(acme.run("greet", "")["error"]["message"].clone(), &["PUT /api/variables/NAME"]);

    let listed = project.tenon(&["runs", "list", "--status", "paused"]).expect(0).stderr;
    assert!(listed.contains("--tenant acme") && !listed.contains("idle"), "{listed}");
    let theirs = project.json(0, &["runs", "list", "--status", "paused", "--tenant", "acme"]);
    assert_eq!(column(&theirs, "run_id"), json!(["theirs"]));
    project.json(0, &["runs", "cancel", "theirs", "--tenant", "acme"]);
    assert_has(project.tenon(&["runs", "prune"]).expect(0).stderr, &["Deleted 0", "--tenant acme"]);
    assert_eq!(project.json(0, &["runs", "prune", "--tenant", "acme"])["runs"], 1);
    project.json(2, &["runs", "backup", "theirs.backup", "--tenant", "acme"]);
}
