//! Code mode for an MCP client, in front of tools, APIs and other servers.

use serde_json::{Value, json};

use super::{DOUBLE, coding};
use crate::agents::fixture::{Fixture, column, text};
use crate::agents::mcp::program as mcp_program;
use crate::serve::fixture::{Client, Served};
use crate::support::assert_has;

fn request(client: &Client, method: &str, params: Value) -> Value {
    let headers = [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let body = String::from_utf8(client.send("POST /mcp", &headers, message.to_string()).bytes()).unwrap();
    let line = body.lines().rfind(|line| line.contains("jsonrpc")).unwrap_or_else(|| panic!("{body}"));
    serde_json::from_str::<Value>(line.trim_start_matches("data:")).unwrap()["result"].take()
}

fn call(client: &Client, name: &str, arguments: Value) -> Value {
    request(client, "tools/call", json!({"name": name, "arguments": arguments}))
}

fn run_code(client: &Client, code: &str) -> String {
    text(&call(client, "run_code", json!({ "code": code }))["content"][0]["text"]).to_owned()
}

#[test]
fn a_client_finds_and_calls_what_is_exposed_and_cannot_approve() {
    let fixture = coding("");
    fixture.write("tools/broken.yaml", "body: return (");
    fixture.settings(&format!(
        "require_approval = ['refund']\n[mcp.all]\ncommand = {}\n[mcp_server]\ncode_mode = true\nexpose = ['tool:*', 'mcp:all']",
        json!(mcp_program("mcp-server-everything"))
    ));
    let served = Served::start(&fixture.project, &[]);
    let names = column(&request(&served, "tools/list", json!({}))["tools"], "name");
    assert_eq!(names, json!(["find_tools", "run_code", "tenon_resume"]));
    assert_has(
        call(&served, "find_tools", json!({"query": "echo"}))["content"][0]["text"].clone(),
        &["echo(args: {"],
    );
    assert_eq!(run_code(&served, "return tools.echo({message: `${await tools.double({n: 4})}`})"), "Echo: 8");
    assert_has(run_code(&served, "\nawait tools.hidden()"), &["line 2: there is no tool `hidden`"]);

    let code = "return Promise.all([1, 2].map((amount) => tools.refund({amount})))";
    let paused = call(&served, "run_code", json!({ "code": code }))["structuredContent"].take();
    assert_eq!(column(&paused["pauses"][0]["pending_tools"], "call_id"), json!(["1", "2"]));
    assert_eq!(fixture.orders(), json!([]));
    fixture.write("tools/hidden.yaml", "body: return 1");
    request(&served, "tools/list", json!({}));
    assert_eq!(run_code(&served, "return tools.hidden()"), "1");
    fixture.resume(0, &paused, &["--approve"]);
    assert_has(
        call(&served, "tenon_resume", json!({"run_id": paused["run_id"]}))["content"][0]["text"].clone(),
        &["done 1", "done 2"],
    );
}

#[test]
fn a_tenant_reaches_only_its_own_list() {
    let fixture = Fixture::new(&[DOUBLE, ("tools/hidden.yaml", "body: return 1")]);
    fixture.settings("[mcp_server]\ncode_mode = true\nexpose = ['hidden']\n[tenants.acme]\nshared = ['double']\nexpose = ['double']");
    let served = Served::start(&fixture.project, &[]);
    let token = fixture.project.json(0, &["token", "add", "acme", "--scope", "run", "--tenant", "acme"]);
    let tenant = served.with_token(text(&token["token"]));
    assert_eq!(run_code(&served, "return tools.hidden()"), "1");
    assert_eq!(run_code(&tenant, "return tools.double({n: 1})"), "2");
    assert_has(run_code(&tenant, "return tools.hidden()"), &["there is no tool `hidden`"]);
}
