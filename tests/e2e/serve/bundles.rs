//! Serving bundles from a folder that has no source.

use std::fs;

use serde_json::{Value, json};

use super::fixture::{ASK, Client, Served, caller_of, column, named};
use crate::support::{Project, Response, Server, assert_has};

/// The bundle's own name for its workflow is `w`, and the operator's is `greet`.
const GREET: &str = "[bundles.greet]\npath = 'greet.tenon'\n";
const EXPOSE: &str = "[mcp_server]\nexpose = ['workflow:*', 'agent:*']\n";

fn export(author: &Project, kind: &str, name: &str) -> Vec<u8> {
    author.json(0, &["export", kind, name, "-o", "out.tenon"]);
    fs::read(author.path().join("out.tenon")).unwrap()
}

fn bundle_of(workflow: &str) -> Vec<u8> {
    export(&Project::new(&[("workflows/w.yaml", workflow)]), "workflow", "w")
}

/// Asks for a name, and greets it with this word.
fn greeter(word: &str) -> Vec<u8> {
    bundle_of(&format!("description: Greets\n{}", ASK.1.replace("Hello", word)))
}

fn production(settings: &str, bundle: Vec<u8>) -> Project {
    let project = Project::new(&[("tenon.toml", &format!("allow_builder_tools = false\n{settings}"))]);
    project.write("greet.tenon", bundle);
    project
}

fn tampered(mut bundle: Vec<u8>) -> Vec<u8> {
    let at = bundle.windows(4).position(|window| window == b"Who?").unwrap();
    bundle[at..][..4].copy_from_slice(b"PIN?");
    bundle
}

#[track_caller]
fn resume(client: &Client, status: u16, paused: &Value, answer: Value) -> Value {
    client.post(status, &format!("/api/runs/{}/resume", paused["run_id"].as_str().unwrap()), answer)
}

#[track_caller]
fn greeting(client: &Client, paused: &Value) -> Value {
    resume(client, 200, paused, json!({ "message": "Ana" }))["reply"].take()
}

#[track_caller]
fn mcp(client: &Client, status: u16, method: &str, params: Value) -> Value {
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let headers = [("accept", "application/json, text/event-stream"), ("content-type", "application/json")];
    client.send("POST /mcp", &headers, request.to_string()).json(status)["result"].take()
}

#[track_caller]
fn call(client: &Client, name: &str, arguments: Value) -> Value {
    mcp(client, 200, "tools/call", json!({ "name": name, "arguments": arguments }))
}

#[track_caller]
fn exposed(client: &Client) -> Value {
    column(&mcp(client, 200, "tools/list", json!({}))["tools"], "name")
}

#[test]
fn a_paused_run_keeps_its_bundle_across_a_replacement_and_a_restart() {
    let project = production(&format!("{GREET}{EXPOSE}"), greeter("Hello"));
    let served = Served::start(&project, &[]);
    assert_eq!(named(&served.get("/api/workflows"), "greet")["description"], "Greets");
    assert_eq!(served.get("/api/agents"), json!([]));
    assert_eq!(exposed(&served), json!(["workflow_greet", "tenon_resume"]));
    let [first, second] = [(); 2].map(|()| served.run("greet", ""));
    let called = call(&served, "workflow_greet", json!({ "input": "" }))["structuredContent"].take();
    assert_eq!(called["status"], "paused");

    project.write("greet.tenon", greeter("Welcome"));
    assert_eq!(greeting(&served, &served.run("greet", "")), "Welcome Ana");
    assert_eq!(greeting(&served, &first), "Hello Ana");

    drop(served);
    let served = Served::start(&project, &[]);
    let resumed = call(&served, "tenon_resume", json!({ "run_id": called["run_id"], "answer": "Bo" }));
    assert_eq!(resumed["content"][0]["text"], "Hello Bo");
    fs::remove_file(project.path().join("greet.tenon")).unwrap();
    assert_eq!(greeting(&served, &second), "Hello Ana");
    served.post(422, "/api/runs", json!({ "workflow": "greet" }));
    assert_eq!(project.json(0, &["runs", "list", "--workflow", "greet"]).as_array().unwrap().len(), 3);
}

#[test]
fn a_failed_call_is_resumed_with_the_latest_bundle() {
    let failing = caller_of("'workflow:child'");
    let author = Project::new(&[("workflows/w.yaml", &failing)]);
    let child = |reply: &str| {
        let nodes = format!("nodes: [{{id: a, type: start, next: b}}, {reply}]");
        export(author.write("workflows/child.yaml", nodes), "workflow", "w")
    };
    let denied = "{id: b, type: stop, data: {reply: '{{var.REGION}}'}}";
    let project = production(&format!("{GREET}{EXPOSE}"), child(denied));
    let served = Served::start(&project, &[]);
    assert_eq!(served.run("greet", "")["status"], "failed");
    assert_eq!(call(&served, "workflow_greet", json!({ "input": "" }))["isError"], true);

    project.write("greet.tenon", child("{id: b, type: stop, data: {reply: mended}}"));
    let failed = project.json(0, &["runs", "list", "--status", "failed"]);
    assert_eq!(column(&failed, "workflow"), json!(["tool workflow:greet", "greet"]));
    assert_eq!(resume(&served, 200, &failed[0], json!({ "latest": true }))["state"]["result"], "mended");
    assert_eq!(resume(&served, 200, &failed[1], json!({ "latest": true }))["reply"], "mended");
}

#[test]
fn an_agents_bundle_chats_over_http_and_answers_over_mcp() {
    let author = Project::new(&[("agents/helper.yaml", "provider: scripted\ndescription: Helps")]);
    let replies = "[[providers.scripted.replies]]\ntext = 'At your service'\n";
    let project = production(&format!("{GREET}{EXPOSE}{replies}"), export(&author, "agent", "helper"));
    let served = Served::start(&project, &[]);
    assert_eq!(named(&served.get("/api/agents"), "greet")["description"], "Helps");
    let chatted = served.post(200, "/api/chat", json!({ "agent": "greet", "message": "Hi", "thread": "t" }));
    assert_eq!(chatted["reply"], "At your service");
    assert_eq!(project.json(0, &["chat", "greet", "Again", "--thread", "t"])["status"], "completed");
    assert_eq!(project.json(0, &["transcript", "t"])[0]["turns"].as_array().unwrap().len(), 2);
    assert_eq!(
        call(&served, "agent_greet", json!({ "input": "Hi" }))["content"][0]["text"],
        "At your service"
    );
    served.post(404, "/api/runs", json!({ "workflow": "greet" }));
    let unknown = served.post(404, "/api/chat", json!({ "agent": "helper", "message": "Hi" }));
    assert_has(unknown["error"]["message"].clone(), &["bundles: `greet`"]);
}

#[test]
fn grants_belong_to_the_bundles_name_and_not_to_what_it_calls_itself() {
    let server = Server::start(|_| Some(Response::ok("served")));
    let author = Project::new(&[
        ("workflows/w.yaml", &caller_of("fetch")),
        ("tools/fetch.yaml", "body: return await (await fetch(input.text)).text()"),
    ]);
    let bundle = export(&author, "workflow", "w");
    let settings = |grantee: &str| {
        let other = "[bundles.other]\npath = 'other.tenon'\n";
        format!(
            "allow_builder_tools = false\n{GREET}{other}{EXPOSE}[grants.'{grantee}']\nhttp = ['{}']\n",
            server.url
        )
    };
    let project = Project::new(&[("tenon.toml", &settings("fetch"))]);
    project.write("greet.tenon", &bundle).write("other.tenon", &bundle);
    let served = Served::start(&project, &[]);
    let over_mcp = |name| call(&served, name, json!({ "input": server.url }))["content"][0]["text"].take();
    let remedy = r#"[grants."bundle:greet/fetch"]"#;
    assert_has(served.run("greet", &server.url)["error"]["message"].clone(), &[remedy]);
    assert_has(over_mcp("workflow_greet"), &[remedy]);
    assert!(server.requests().is_empty());

    project.write("tenon.toml", settings("bundle:greet/fetch"));
    assert_eq!(served.run("greet", &server.url)["reply"], "served");
    assert_eq!(over_mcp("workflow_greet"), "served");
    assert_eq!(served.run("other", &server.url)["error"]["kind"], "denied");
    assert_has(over_mcp("workflow_other"), &["bundle:other/fetch"]);

    // A repeated id must not return the result of the other bundle, which is also `w` inside.
    served.post(200, "/api/runs", json!({ "workflow": "greet", "id": "once", "message": server.url }));
    served.post(409, "/api/runs", json!({ "workflow": "other", "id": "once", "message": server.url }));

    drop(served);
    project.write("tenon.toml", settings("bundle:greet/fetch").replace("other.tenon", "greet.tenon"));
    let served = Served::start(&project, &[]);
    let refused = served.post(422, "/api/runs", json!({ "workflow": "other", "message": server.url }));
    assert_has(refused["error"]["message"].clone(), &["both name this file"]);
    assert_has(project.json(0, &["check"])["problems"].to_string(), &["both name this file"]);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn tokens_scopes_and_approvals_apply_to_a_bundle_and_tenants_do_not_see_it() {
    let tenant = "[tenants.acme]\nexpose = ['workflow:*', 'workflow:greet']\n";
    let settings = format!("require_approval = ['workflow:greet']\n{GREET}{EXPOSE}{tenant}");
    let project = production(&settings, greeter("Hello"));
    let served = Served::start(&project, &[]);
    let [runner, approver] = ["run", "approve"].map(|scope| served.with_scopes(&project, scope));
    let start = json!({ "workflow": "greet" });
    served.with_token("wrong").post(401, "/api/runs", start.clone());
    approver.post(403, "/api/runs", start.clone());
    mcp(&approver, 403, "tools/list", json!({}));
    assert_eq!(greeting(&runner, &runner.run("greet", "")), "Hello Ana");

    let gated = call(&runner, "workflow_greet", json!({ "input": "" }))["structuredContent"].take();
    assert_eq!(gated["pauses"][0]["kind"], "approval");
    resume(&runner, 403, &gated, json!({ "approve": true }));
    assert_eq!(resume(&approver, 200, &gated, json!({ "approve": true }))["pauses"][0]["prompt"], "Who?");

    let added = project.json(0, &["token", "add", "acme", "--tenant", "acme"]);
    let tenant = served.with_token(added["token"].as_str().unwrap());
    assert_eq!(tenant.get("/api/workflows"), json!([]));
    assert!(!exposed(&tenant).to_string().contains("greet"));
    tenant.post(404, "/api/runs", start);
    let unknown = tenant.post(404, "/api/runs", json!({ "workflow": "absent" }));
    assert!(!unknown.to_string().contains("greet"));
    served.send("GET /api/workflows/greet", &[], "").json(404);
}

#[test]
fn a_submission_cannot_take_a_bundles_name() {
    let project = production(&format!("accept_submissions = true\n{GREET}"), greeter("Hello"));
    let served = Served::start(&project, &[]);
    let graph = json!({"nodes": [{"id": "a", "type": "start", "next": "b"}, {"id": "b", "type": "stop"}]});
    let refused = served.send("PUT /api/workflows/greet", &[], graph.to_string()).json(409);
    assert_has(refused["error"]["message"].clone(), &["its own workflow `greet`"]);
}

#[test]
fn a_tampered_bundle_never_runs() {
    let good = greeter("Hello");
    let project = production(&format!("{GREET}{EXPOSE}"), tampered(good.clone()));
    let served = Served::start(&project, &[]);
    let refused = served.post(422, "/api/runs", json!({ "workflow": "greet" }));
    assert_has(refused["error"]["message"].clone(), &["the bundle greet.tenon is refused", "tampered with"]);
    assert!(!exposed(&served).to_string().contains("greet"));
    assert_eq!(project.json(0, &["runs", "list"]), json!([]));

    let asks_as_it_did = || {
        assert_eq!(served.run("greet", "")["pauses"][0]["prompt"], "Who?");
        assert_eq!(exposed(&served)[0], "workflow_greet");
        let called = call(&served, "workflow_greet", json!({ "input": "" }));
        assert_eq!(called["structuredContent"]["pauses"][0]["prompt"], "Who?");
    };
    // After a good version, the server keeps to that one, also while a copy is only half done.
    for bundle in [good.clone(), tampered(good.clone()), good[..600].to_vec()] {
        project.write("greet.tenon", bundle);
        asks_as_it_did();
    }
    assert_has(served.stop().stderr, &["`greet` goes on as it last worked", "tampered with"]);
}

#[test]
fn where_signatures_are_required_only_a_signed_bundle_is_served() {
    let author = Project::new(&[]);
    let keygen = |file| author.json(0, &["plugin", "keygen", "-o", file])["public_key"].take();
    let settings = |key: &Value| format!("require_signatures = true\nsigners.acme = {key}\n{GREET}");
    let project = production(&settings(&keygen("key")), greeter("Hello"));
    let sign = || {
        let key = author.path().join("key");
        project.json(0, &["plugin", "sign", "greet.tenon", "--key", key.to_str().unwrap()]);
    };
    let served = Served::start(&project, &[]);
    let refused = || served.post(422, "/api/runs", json!({ "workflow": "greet" }))["error"]["message"].take();
    assert_has(refused(), &["no signature"]);
    sign();
    assert_eq!(greeting(&served, &served.run("greet", "")), "Hello Ana");

    project.write("greet.tenon", greeter("Welcome"));
    assert_eq!(greeting(&served, &served.run("greet", "")), "Hello Ana");
    sign();
    assert_eq!(greeting(&served, &served.run("greet", "")), "Welcome Ana");

    project.write("tenon.toml", settings(&keygen("another")));
    assert_has(refused(), &["the bundle is refused"]);
}

#[test]
fn a_file_of_the_project_comes_before_a_bundle_and_check_says_so() {
    let project = production(GREET, greeter("Welcome"));
    assert_eq!(project.json(0, &["check"])["problems"], json!([]));
    assert_has(
        project.tenon(&["export", "workflow", "greet", "-o", "x"]).expect(2).stderr,
        &["a bundle already"],
    );
    project.write("workflows/greet.yaml", ASK.1);
    let served = Served::start(&project, &[]);
    assert_eq!(column(&served.get("/api/workflows"), "file"), json!(["workflows/greet.yaml"]));
    assert_eq!(greeting(&served, &served.run("greet", "")), "Hello Ana");
    assert_has(
        project.json(0, &["check"])["problems"].to_string(),
        &["runs workflows/greet.yaml, and not this"],
    );
    fs::remove_file(project.path().join("workflows/greet.yaml")).unwrap();
    assert_eq!(greeting(&served, &served.run("greet", "")), "Welcome Ana");
}
