//! The registry, test calls, and the rest of what an editor shows.

use serde_json::{Value, json};

use super::fixture::{Served, column, named, template};
use crate::support::{Project, Response, Server, assert_has};

#[test]
fn the_registry_has_built_in_custom_and_plugin_members() {
    let project = template("starter");
    let grant =
        "http = [{ url = 'https://api.example.com', headers = { Authorization = 'Bearer hush-hush-0123' } }]";
    project
        .add_guest("csv")
        .write("tenon.toml", format!("[plugins.csv]\npath = 'csv.wasm'\n[grants.csv]\n{grant}"));
    let served = Served::start(&project, &[]);
    let (tools, nodes, plugins) =
        (served.get("/api/tools"), served.get("/api/nodes"), served.get("/api/plugins"));
    assert_eq!(named(&tools, "word_count")["input_schema"]["required"], json!(["text"]));
    let custom = named(&nodes, "by_length");
    assert_eq!(
        json!([custom["label"], custom["handles"], custom["origin"]]),
        json!(["By length", ["short", "long"], "project"])
    );
    let member = format!("csv/{}", plugins[0]["nodes"][0].as_str().unwrap());
    assert_eq!(named(&nodes, &member)["origin"], "plugin");
    assert_eq!(plugins[0]["grant"]["http"][0]["has_credentials"], true);
    assert!(!plugins.to_string().contains("hush"));

    assert!(tools.as_array().unwrap().iter().any(|tool| tool["origin"] == "built_in"));
    assert_eq!(column(&served.get("/api/workflows"), "name"), json!(["hello"]));
    assert_has(served.get("/api/services")["providers"].to_string(), &["scripted", "openai"]);
    assert_has(served.get("/api/templates")[0]["files"]["workflows/hello.yaml"].clone(), &["nodes:"]);
    let languages = &served.get("/api/session")["languages"];
    assert_eq!(
        json!([languages[0]["label"], languages[2]["names"]]),
        json!(["JavaScript", ["python", "py"]])
    );
    assert_has(languages[2]["tool"].clone(), &["language: python"]);
}

#[test]
fn the_checker_knows_every_field_and_handle_of_the_built_in_types() {
    let project = Project::new(&[]);
    let served = Served::start(&project, &[]);
    let types = served.get("/api/nodes");
    for built_in in types.as_array().unwrap().iter().filter(|built_in| built_in["name"] != "note") {
        let fields = built_in["config_schema"]["properties"].as_object().unwrap().iter();
        let data: Value = fields.map(|(key, schema)| (key, schema["default"].clone())).collect();
        let handles = built_in["handles"].as_array().unwrap().iter();
        let next: Value = handles.map(|handle| (handle.as_str().unwrap(), "end")).collect();
        let check = |node: Value| {
            let graph = json!({ "nodes": [{ "id": "s", "type": "start", "next": "n" }, node, { "id": "end", "type": "stop" }] });
            served.post(200, "/api/workflows/w/check", graph)["problems"].take()
        };
        let is_of_a_field = |problem: &&Value| !problem["message"].to_string().contains("has no rule");
        let problems = |node: Value| check(node).as_array().unwrap().iter().filter(is_of_a_field).count();
        let mut node = json!({ "id": "n", "type": built_in["name"], "data": data, "next": next });
        let (with_all, said) = (problems(node.clone()), check(node.clone()).to_string());
        assert!(!said.contains("has no handle") && !said.contains("of `n` leads nowhere"), "{said}");
        // A field that is unknown is one more problem, so those above were all known.
        node["data"] = json!({});
        assert_eq!(problems(node.clone()), with_all, "{built_in}");
        node["data"]["zzzzzz"] = json!(null);
        assert_eq!(problems(node.clone()), with_all + 1, "{built_in}");
        node["data"] = json!({ "tool_mode": true });
        let is_toolable = !check(node).to_string().contains("has no tool mode");
        assert_eq!(built_in["toolable"], is_toolable, "{built_in}");
    }
}

#[test]
fn a_test_call_gives_its_result_logs_time_and_denials() {
    let shop = Server::start(|_| Some(Response::ok("reached")));
    let project = template("starter");
    let body =
        format!("console.warn('trying'); try {{ await fetch('{}') }} catch {{ return 'caught' }}", shop.url);
    project.write("tools/curious.json", json!({ "body": body }).to_string());
    project.write("tools/gated.yaml", "{require_approval: true, body: return 1}");
    let served = Served::start(&project, &[]);
    let call = |name: &str, body| served.post(200, &format!("/api/{name}/call"), body);

    let counted = call("tools/word_count", json!({ "input": { "text": "a bc" } }));
    assert_eq!((&counted["result"]["longest"], counted.get("run_id")), (&json!("bc"), None));
    assert!(counted["duration_ms"].as_f64().unwrap() > 0.0);
    assert_eq!(call("tools/word_count", json!({}))["error"]["kind"], "invalid_input");
    let curious = call("tools/curious", json!({}));
    assert_eq!(
        json!([curious["result"], curious["logs"]]),
        json!(["caught", [{ "level": "warn", "message": "trying" }]])
    );
    assert_has(curious["denials"][0].clone(), &["[grants.curious]"]);
    assert!(shop.requests().is_empty());

    let gated = call("tools/gated", json!({}));
    let resume = format!("/api/runs/{}/resume", gated["run_id"].as_str().unwrap());
    assert_eq!(
        (&gated["status"], &served.post(200, &resume, json!({ "approve": true }))["state"]["result"]),
        (&json!("paused"), &json!(1))
    );
    let judged = call("nodes/by_length", json!({ "data": { "words": 9 } }));
    assert_eq!(judged["result"], json!({ "handle": "long", "state": { "length": "9 words" } }));
    served.post(404, "/api/tools/nothing/call", json!({}));
    served.post(404, "/api/nodes/nothing/call", json!({}));
}

#[test]
fn knowledge_is_searched_and_credentials_are_listed_by_name_only() {
    let project = template("support");
    let served = Served::start(&project, &["--studio"]);
    assert_eq!(served.get("/api/knowledge"), json!(["policies"]));
    let found =
        served.post(200, "/api/knowledge/policies/search", json!({ "query": "return an item", "top_k": 1 }));
    assert_eq!(column(&found["hits"], "source_name"), json!(["returns.md"]));
    served.post(404, "/api/knowledge/..%2Ftools/search", json!({ "query": "a" }));

    served.send("PUT /api/variables/KEY", &[], r#"{"value":"hush"}"#).json(204);
    served.send("PUT /api/variables/SHOP", &[], r#"{"value":"Oak","kind":"generic"}"#).json(204);
    let listed = json!([{ "name": "KEY", "kind": "credential" }, { "name": "SHOP", "kind": "generic", "value": "Oak" }]);
    assert_eq!((served.get("/api/variables"), project.json(0, &["var", "list"])), (listed.clone(), listed));
    served.send("DELETE /api/variables/KEY", &[], "").json(204);
    served.send("DELETE /api/variables/KEY", &[], "").json(404);
}
