use std::process::Command;
use std::time::Duration;

use serde_json::json;
use tenon_base::FaultKind;
use tenon_mcp::ServerConfig;

use crate::support::{Project, Running, SCRIPT, SECRET, assert_fails, config, listen};

/// The scripted server, and a config for each of its paths.
fn serve(project: &Project) -> (Running, impl Fn(&str) -> ServerConfig + use<>) {
    let (server, port) = listen(Command::new("node").args([SCRIPT, "http"]).current_dir(&project.folder));
    let at = move |path: &str| {
        let url = format!("http://127.0.0.1:{port}/{path}");
        config(json!({"url": url, "token_env": "KEY", "headers": {"X-Team": "blue {{env.KEY}}"}}))
    };
    (server, at)
}

#[tokio::test]
async fn credentials_are_sent_and_masked_when_echoed() {
    let project = Project::new();
    let (_server, at) = serve(&project);
    for token in ["KEY", "env:KEY", "{{ env.KEY }}"] {
        let config = ServerConfig { token_env: Some(token.into()), ..at("mcp") };
        let headers = project.run(&config, "headers").await.unwrap();
        assert_eq!(headers["authorization"], "Bearer [redacted]");
        assert_eq!(headers["x-team"], "blue [redacted]");
        assert!(!headers.to_string().contains(SECRET));
    }
    project.servers.close().await;
    assert_eq!(project.events("DELETE"), ["/mcp"]);
}

#[tokio::test]
async fn refusals_name_their_remedy_and_redirects_are_not_followed() {
    let project = Project::new();
    let (_server, at) = serve(&project);
    for (path, kind, expected) in [
        ("status/302", FaultKind::Config, "redirects are not followed"),
        ("status/307", FaultKind::Config, "redirects are not followed"),
        ("status/401", FaultKind::Config, "check the credential"),
        ("status/404", FaultKind::Config, "streamable HTTP endpoint"),
        ("status/503", FaultKind::Network, "try again later"),
        ("page", FaultKind::Network, "text/html"),
    ] {
        assert_fails(project.run(&at(path), "pid").await, kind, false, &[expected]);
    }
    assert!(!project.events("").iter().any(|event| event.contains("elsewhere")));
}

#[tokio::test]
async fn a_session_forgotten_while_idle_is_replaced_before_the_call() {
    let project = Project::new();
    let (_server, at) = serve(&project);
    project.run(&at("mcp"), "forget").await.unwrap();
    tokio::time::sleep(Duration::from_millis(2100)).await;
    project.run(&at("mcp"), "pid").await.unwrap();
    assert_eq!(project.events("call"), ["forget", "pid"]);
    assert_eq!(project.events("notifications/initialized").len(), 2);
}

#[tokio::test]
async fn a_flood_and_a_dead_server_are_reported() {
    let project = Project::new();
    let (_server, at) = serve(&project);
    let config = at("mcp?key={{env.KEY}}");
    assert_fails(project.run(&config, "flood").await, FaultKind::OutputLimit, true, &["16 MiB"]);
    assert_fails(project.run(&config, "crash").await, FaultKind::Network, true, &["broke the connection"]);
    assert_fails(project.run(&config, "pid").await, FaultKind::Network, false, &["that it is running"]);
    assert_eq!(project.events("call"), ["flood", "crash"]);
}
