use serde_json::json;

use super::{files, words};
use crate::serve::fixture::Served;
use crate::support::Project;

#[test]
fn only_the_plan_that_was_shown_is_applied_and_tenants_keep_their_data() {
    let project = Project::new(&[]);
    project.write("tenon.toml", "[tenants.acme]\nshared = ['count']\n");
    project.write("tools/count.yaml", "body: kv.set('n', kv.get('n', 0) + 1); return kv.get('n')\n");
    let served = Served::start(&project, &["--studio"]);
    let token = project.json(0, &words("token add app --tenant acme --scope run,author"));
    let tenant = served.with_token(token["token"].as_str().unwrap());
    let count =
        |name: &str| tenant.post(200, &format!("/api/tools/{name}/call"), json!({}))["result"].clone();
    assert_eq!(count("count"), 1);

    let rename = json!({ "action": "rename", "kind": "tools", "name": "count", "to": "tally" });
    let planned = || {
        let plan = served.post(200, "/api/refactorings/plan", rename.clone());
        format!("/api/refactorings?version={}", plan["version"].as_str().unwrap())
    };
    let outdated = planned();
    project.write("agents/a.yaml", "tools: [count]\n");
    served.post(412, &outdated, rename.clone());
    tenant.post(403, &planned(), rename.clone());
    served.post(400, "/api/refactorings", json!({ "action": "rename", "kind": "tools", "name": "count" }));
    served.post(200, &planned(), rename.clone());
    assert_eq!(count("tally"), 2);

    let version = served.get("/api/tools/tally")["version"].clone();
    served.send("DELETE /api/tools/tally", &[("if-match", version.as_str().unwrap())], "").json(204);
    assert!(!files(&project).contains_key("tools/tally.yaml"));
    let undo =
        format!("/api/refactorings/{}/undo", served.get("/api/refactorings")[0]["id"].as_str().unwrap());
    served.post(200, &undo, json!({}));
    served.post(404, &undo, json!({}));
    assert_eq!(count("tally"), 3);
}

#[test]
fn what_has_no_grant_is_deleted_while_the_settings_are_broken() {
    let (project, _shop) = super::shop();
    let served = Served::start(&project, &["--studio"]);
    let delete = |path: &str| {
        let version = served.get(path)["version"].take();
        served.send(&format!("DELETE {path}"), &[("if-match", version.as_str().unwrap())], "")
    };
    project.write("tenon.toml", "[grants");
    delete("/api/workflows/ask").json(204);
    let key = json!({ "action": "delete", "kind": "variables", "name": "KEY" });
    served.post(200, "/api/refactorings?erase=true", key);
    let history = served.get("/api/refactorings");
    assert_eq!(history.as_array().unwrap().len(), 1);
    served.post(200, &format!("/api/refactorings/{}/undo", history[0]["id"].as_str().unwrap()), json!({}));
    assert!(files(&project).contains_key("workflows/ask.yaml"));
}

#[test]
fn erasing_a_tenant_erases_what_a_deletion_kept_of_it() {
    let project = Project::new(&[]);
    project.write("tenon.toml", "[tenants.acme]\nshared = ['count']\n");
    project.write("tools/count.yaml", "body: kv.set('n', kv.get('n', 0) + 1); return kv.get('n')\n");
    let served = Served::start(&project, &["--studio"]);
    let count = |name: &str| {
        let token = project.json(0, &words(&format!("token add {name} --tenant acme --scope run,author")));
        let tenant = served.with_token(token["token"].as_str().unwrap());
        tenant.post(200, "/api/tools/count/call", json!({}))["result"].clone()
    };
    assert_eq!([count("a"), count("b")], [1, 2]);
    super::apply(&project, "delete tool count");
    project.json(0, &words("tenant erase acme --yes"));
    project.json(0, &["undo"]);
    assert_eq!(count("c"), 1);
}
