//! Exporting and erasing a tenant's data.

use std::io::Read;

use serde_json::{Value, json};

use super::fixture::{COUNT, on_both_stores};
use crate::agents::fixture::Fixture;
use crate::serve::fixture::{ASK, Client, resident_sleeper};
use crate::support::assert_has;

/// Gives a tenant some of everything, each with `mark` in it.
fn furnish(client: &Client, mark: &str) {
    client.put(200, "tools/count", format!("description: {mark}\n{COUNT}"));
    client.result("count");
    client.put(204, "variables/NOTE", json!({ "value": mark, "kind": "generic" }).to_string());
    client.put(204, "variables/KEY", r#"{"value": "the-credential"}"#);
    client.post(200, "/api/chat", json!({ "agent": "a", "message": mark, "thread": "t" }));
    client.post(200, "/api/runs", json!({ "workflow": "ask", "message": mark, "id": "paused" }));
    client.post(202, "/api/runs", json!({ "workflow": "sleep", "message": mark, "background": true }));
    client.post(202, "/api/events", json!({ "event": "e", "key": "k", "data": mark }));
    client.send("POST /api/attachments?name=a.txt", &[], mark).json(201);
    client.send("POST /api/attachments?name=a.bin", &[], [0xff, 0, 1]).json(201);
}

#[test]
fn a_tenants_data_is_exported_whole_and_erased_for_good() {
    on_both_stores(|store| {
        let fixture =
            Fixture::new(&[ASK, ("agents/a.yaml", "{}"), ("workflows/sleep.yaml", &resident_sleeper())]);
        // This makes the key, which a shared store never does.
        fixture.project.json(0, &["var", "set", "OWN", "x", "--generic"]);
        let both = format!("{store}\n[tenants]\na.shared = ['*']\nb.shared = ['*']");
        let (served, project) = (fixture.serve(&both), &fixture.project);
        let (a, b) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"));
        furnish(&a, "marmalade");
        furnish(&b, "quince");
        let export = |name: &str| {
            project.json(0, &["tenant", "export", name, "data.jsonl"]);
            std::fs::read_to_string(project.path().join("data.jsonl")).unwrap()
        };
        let text = export("a");
        assert!(
            !text.contains("quince")
                && !text.contains("the-credential")
                && text.contains(r#""base64":"/wAB""#)
        );
        let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let marked =
            lines.iter().filter(|line| line.to_string().contains("marmalade") && line["type"] != "blob");
        let mut places: Vec<_> =
            marked.map(|line| line["scope"].as_str().or(line["type"].as_str()).unwrap()).collect();
        places.dedup();
        assert_eq!(places, ["variable", "entry", "events", "submissions", "threads", "file"]);
        assert_eq!(lines.iter().filter(|line| line["type"] == "run").count(), 4);
        assert_eq!(lines.last().unwrap()["type"], "end");

        let mut sent = String::new();
        served
            .write("GET /api/tenants/a/export", &[("connection", "close")], "")
            .read_to_string(&mut sent)
            .unwrap();
        assert!(sent.contains("marmalade") && sent.ends_with("{\"type\":\"end\"}\n\r\n0\r\n\r\n"), "{sent}");
        served.with_scopes(project, "run,author,approve").delete(403, "tenants/a");
        served.delete(404, "tenants/typo");
        project.tenon(&["tenant", "erase", "a"]).expect(2);

        let erased = served.send("DELETE /api/tenants/a", &[], "").json(200);
        assert!(erased["runs"] == 4 && erased["tokens"] == 1, "{erased}");
        a.send("GET /api/runs", &[], "").json(401);
        assert_eq!(export("a").lines().count(), 2);
        let a = fixture.tenant(&served, "a");
        for list in ["runs", "threads", "submissions", "variables"] {
            assert_eq!(a.get(&format!("/api/{list}")), json!([]), "{list}");
        }
        a.post(404, "/api/tools/count/call", json!({}));
        assert_eq!(b.result("count"), 2);
        assert_has(export("b"), &["quince"]);

        // A tenant that has left the settings can still be exported and erased, beside a server that runs its work.
        fixture.accepting(store);
        assert_has(export("b"), &["quince"]);
        assert_eq!(project.json(0, &["tenant", "erase", "b", "--yes"])["runs"], 5);
        project.json(2, &["tenant", "erase", "b", "--yes"]);
        let found = std::process::Command::new("grep")
            .args(["-rlE", "marmalade|quince", ".tenon"])
            .current_dir(project.path())
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&found.stdout), "");
    });
}
