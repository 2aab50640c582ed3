//! Reading, checking and saving definitions.

use std::fs;

use serde_json::{Value, json};

use super::fixture::{Served, caller_of, column};
use crate::support::{Project, assert_has};

const JSON: (&str, &str) = ("content-type", "application/json");

#[test]
fn the_studio_saves_texts_as_they_are_and_overwrites_nothing_unseen() {
    let project = Project::new(&[("workflows/w.yaml", &caller_of("t"))]);
    let served = Served::start(&project, &["--studio"]);
    let on_disk = |file| fs::read_to_string(project.path().join(file)).unwrap();
    let save = |tag: &str, text: &str| served.send("PUT /api/tools/t", &[("if-match", tag)], text);
    let text = "# kept\nmetadata: {a: 1}\nbody:   return 1\n";
    let first = save("", text).header("etag").to_owned();
    let read = served.send("GET /api/tools/t", &[], "");
    assert_eq!((read.header("etag"), &*on_disk("tools/t.yaml")), (&*first, text));
    assert_eq!(read.json(200)["value"], json!({ "metadata": { "a": 1 }, "body": "return 1" }));
    assert_eq!(served.run("w", "")["reply"], "1");

    assert_has(save("", "body: return 2").refusal(412), &["exists"]);
    project.write("tools/t.yaml", "body: return 3");
    assert_has(save(&first, "body: return 2").refusal(412), &["has changed"]);
    served.send("DELETE /api/tools/t", &[("if-match", &first)], "").json(412);
    assert_eq!(on_disk("tools/t.yaml"), "body: return 3");

    // An editor saves what is broken, and runs it as it is.
    let saved = save(served.get("/api/tools/t")["version"].as_str().unwrap(), "body: return (").json(200);
    assert_eq!((&saved["ok"], &saved["problems"][0]["line"]), (&json!(false), &json!(1)));
    served.post(422, "/api/runs", json!({ "workflow": "w" }));
    served.send("DELETE /api/tools/t", &[("if-match", saved["version"].as_str().unwrap())], "").json(204);
    assert_has(save(&first, text).refusal(412), &["deleted"]);

    served.send("PUT /api/schemas/Lead", &[JSON], r#"{"type":"object"}"#).json(200);
    assert_eq!(
        column(&served.get("/api/definitions"), "file"),
        json!(["workflows/w.yaml", "schemas/Lead.json"])
    );
}

#[test]
fn only_the_operator_in_the_studio_writes_files_or_sees_keys() {
    let agent = "provider: scripted\napi_key: sk-a-literal-key-0123456789";
    let project = Project::new(&[
        ("agents/a.yaml", agent),
        ("tools/t.yaml", "source: t.js"),
        ("tools/t.js", "return 1"),
    ]);
    let (plain, studio) = (Served::start(&project, &[]), Served::start(&project, &["--studio"]));
    for client in [&*plain, &studio.with_scopes(&project, "run,author,approve")] {
        assert_has(
            client.send("PUT /api/tools/new", &[], "body: return 1").refusal(403),
            &["accept_submissions"],
        );
        client.send("DELETE /api/agents/a", &[], "").json(403);
        client.send("GET /api/tools/t/source", &[], "").json(403);
        client.send("PUT /api/variables/KEY", &[], r#"{"value":"v"}"#).json(403);
        let read = client.get("/api/agents/a");
        assert!(read["value"]["provider"] == "scripted" && !read.to_string().contains("literal-key"));
        let checked = client.send("POST /api/tools/new/check", &[], "source: t.js").json(200);
        assert_has(checked["problems"][0]["help"].clone(), &["`body`"]);
        assert_eq!(client.get("/api/session")["edits_files"], false);
    }
    assert_eq!(studio.get("/api/agents/a")["text"], agent);

    let source = studio.get("/api/tools/t/source");
    studio.send("PUT /api/tools/t/source", &[], "return 2").json(412);
    studio
        .send("PUT /api/tools/t/source", &[("if-match", source["version"].as_str().unwrap())], "return 2")
        .json(200);
    assert_eq!(studio.post(200, "/api/tools/t/call", json!({}))["result"], 2);
    project.write("tenon.toml", "").write("tools/t.yaml", "source: ../tenon.toml");
    studio.send("GET /api/tools/t/source", &[], "").json(404);
}

#[test]
fn an_unsaved_definition_is_checked_with_lines_and_nodes() {
    let project = Project::new(&[]);
    let served = Served::start(&project, &[]);
    let places = |checked: Value| {
        let problems =
            checked["problems"].as_array().unwrap().iter().filter(|problem| problem["severity"] == "error");
        problems.map(|problem| json!([problem["line"], problem["node_id"]])).collect::<Value>()
    };
    let check = |path: &str, text: &str| served.send(&format!("POST /api/{path}/check"), &[], text).json(200);
    assert_eq!(places(check("workflows/w", &caller_of("nothing"))), json!([[3, "call"]]));
    let graph = json!({ "graph": {
        "nodes": [{ "id": "s", "type": "start" }, { "id": "e", "type": "stop" }],
        "edges": [{ "source": "s", "target": "gone" }],
    } });
    let checked = served.send("POST /api/workflows/w/check", &[JSON], graph.to_string()).json(200);
    assert_eq!(
        (&checked["problems"][0]["pointer"], places(checked.clone())),
        (&json!("/graph/edges/0/target"), json!([[1, "s"]]))
    );
    assert_eq!(places(check("tools/t", "body: |\n  const a = 1;\n  return a +* 2;")), json!([[3, null]]));
    assert_eq!(check("nodes/n", "body: for (;;) {}"), json!({ "ok": true, "problems": [] }));
    assert_eq!(places(check("agents/a", "provider: scripted\ntools: [nothing]")), json!([[2, null]]));
    assert_eq!(check("schemas/S", "type: 7")["ok"], false);
    assert_eq!(served.get("/api/definitions"), json!([]));

    project.write("workflows/w.yaml", caller_of("nothing"));
    assert_eq!(places(served.get("/api/check")), json!([[3, "call"]]));
}
