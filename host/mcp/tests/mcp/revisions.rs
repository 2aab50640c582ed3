//! Servers that speak only 2026-07-28, which has no `initialize`.

use std::process::Command;

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_mcp::ServerConfig;

use crate::support::{Project, Running, SCRIPT, assert_fails, config, eventually, listen, scripted};

const MODERN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/mcp-servers/modern.mjs");

fn over_http(project: &Project, mode: &str, path: &str) -> (Running, ServerConfig) {
    let (server, port) = listen(Command::new("node").args([MODERN, mode]).current_dir(&project.folder));
    (server, config(json!({ "url": format!("http://127.0.0.1:{port}/{path}") })))
}

fn refusing(error: Value) -> ServerConfig {
    config(json!({ "command": "node", "args": [SCRIPT, "refusing", error.to_string()] }))
}

async fn use_every_tool(project: &Project, config: ServerConfig) {
    assert_eq!(project.names(&config).await, ["echo", "ask", "later", "hang"]);
    for region in ["eu", " Zürich\n"] {
        let arguments = json!({ "region": region, "share": 0.25 });
        assert_eq!(project.call(&config, "echo", arguments.clone()).await.unwrap(), arguments);
    }
    assert_eq!(project.run(&config, "later").await.unwrap(), "xx");
    assert_fails(project.run(&config, "ask").await, FaultKind::ToolError, true, &["a person's answer"]);
    let impatient = ServerConfig { timeout_ms: 1000, ..config };
    assert_fails(project.run(&impatient, "hang").await, FaultKind::Timeout, true, &["`hang`"]);
    eventually("the call is cancelled", || project.events("cancelled").len() == 1).await;
    assert_eq!(project.events("start").len(), 1);
    project.servers.close().await;
}

#[tokio::test]
async fn the_sdks_server_works_over_stdio() {
    use_every_tool(&Project::new(), config(json!({ "command": "node", "args": [MODERN, "stdio"] }))).await;
}

#[tokio::test]
async fn the_sdks_server_works_over_http() {
    for mode in ["json", "sse"] {
        let project = Project::new();
        let (_server, config) = over_http(&project, mode, "mcp");
        use_every_tool(&project, config).await;
    }
}

#[tokio::test]
async fn a_proxy_that_drops_a_required_header_is_named() {
    let project = Project::new();
    let (_server, config) = over_http(&project, "json", "proxy");
    let result = project.call(&config, "echo", json!({ "region": "eu" })).await;
    assert_fails(result, FaultKind::Config, false, &["no proxy drops"]);
}

#[tokio::test]
async fn only_a_server_that_refuses_initialize_is_asked_to_discover() {
    let project = Project::new();
    project.run(&scripted("stdio"), "pid").await.unwrap();
    assert!(project.events("server/discover").is_empty());
    for code in [-32600, -32601, -32602, -32020, -32022] {
        project.run(&refusing(json!({ "code": code, "message": "no" })), "pid").await.unwrap();
    }
}

#[tokio::test]
async fn a_refusal_keeps_its_reason() {
    let project = Project::new();
    let future =
        refusing(json!({ "code": -32022, "message": "no", "data": { "supported": ["2031-01-01"] } }));
    assert_fails(project.run(&future, "pid").await, FaultKind::Config, false, &["2031-01-01", "newer Tenon"]);
    let older = refusing(json!({ "code": -32603, "message": "set API_KEY" }));
    assert_fails(project.run(&older, "pid").await, FaultKind::Config, false, &["set API_KEY"]);
}
