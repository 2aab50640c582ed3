use futures_util::future::join_all;
use serde_json::json;
use tenon_base::FaultKind;
use tenon_mcp::ServerConfig;

use crate::support::{Project, SECRET, assert_fails, eventually, scripted};

#[tokio::test]
async fn concurrent_calls_share_one_server_until_its_settings_change() {
    let (project, mut config) = (Project::new(), scripted("plain"));
    for result in join_all((0..20).map(|_| project.call(&config, "meet", json!({"count": 20})))).await {
        assert_eq!(result.unwrap(), "met");
    }
    config.exclude_tools.push("hang".into());
    project.run(&config, "pid").await.unwrap();
    assert_eq!(project.events("start").len(), 1);

    config.env.insert("OTHER".into(), "1".into());
    project.run(&config, "pid").await.unwrap();
    assert_eq!(project.events("start").len(), 2);
    eventually("the first server ends", || project.events("end of input").len() == 1).await;
}

#[tokio::test]
async fn filters_hold_for_listing_and_calling_on_every_page() {
    let (project, mut config) = (Project::new(), scripted("plain"));
    assert_eq!(project.names(&config).await.len(), 11);
    config.only_tools = ["pid", "crash", "headers"].map(Into::into).into();
    config.exclude_tools = vec!["crash".into()];
    assert_eq!(project.names(&config).await, ["pid", "headers"]);
    for tool in ["crash", "reply"] {
        assert_fails(project.run(&config, tool).await, FaultKind::Config, false, &["`only_tools`"]);
    }
    config.only_tools.push("pdi".into());
    let unknown = project.run(&config, "pdi").await;
    assert_fails(unknown, FaultKind::Config, false, &["no tool `pdi`; use one of: pid, headers"]);
    assert!(project.events("call").is_empty());
}

#[tokio::test]
async fn results_take_their_plainest_form_and_are_masked() {
    let (project, config) = (Project::new(), scripted("plain"));
    let text = |text: &str| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    for (result, expected) in [
        (json!({"content": []}), json!("")),
        (json!({"content": [text("a"), text(SECRET)]}), json!("a\n[redacted]")),
        (json!({"content": [text("a"), image]}), json!([text("a"), image])),
        (json!({"content": [text("a")], "structuredContent": null}), json!("a")),
        (
            json!({"content": [text("a")], "structuredContent": {SECRET: [1, SECRET]}}),
            json!({"[redacted]": [1, "[redacted]"]}),
        ),
    ] {
        assert_eq!(project.call(&config, "reply", json!({"result": result})).await.unwrap(), expected);
    }
    let failed = json!({"result": {"content": [text(&format!("bad {SECRET}"))], "isError": true}});
    assert_fails(
        project.call(&config, "reply", failed).await,
        FaultKind::ToolError,
        true,
        &["bad [redacted]"],
    );
    assert_fails(project.run(&config, "raise").await, FaultKind::ToolError, true, &["with [redacted]"]);
}

#[tokio::test]
async fn arguments_are_an_object_without_optional_nulls() {
    let (project, config) = (Project::new(), scripted("plain"));
    let sent = json!({"needed": null, "optional": null, "nested": {"kept": null}, "text": "{{env.KEY}}"});
    let received = json!({"needed": null, "nested": {"kept": null}, "text": "{{env.KEY}}"});
    assert_eq!(project.call(&config, "arguments", sent).await.unwrap(), received);
    let list = project.call(&config, "arguments", json!([1])).await;
    assert_fails(list, FaultKind::InvalidInput, false, &["JSON object"]);
}

#[tokio::test]
async fn a_crash_is_explained_and_the_call_is_not_repeated() {
    let (project, config) = (Project::new(), scripted("plain"));
    let parts = ["exit status: 3", "fatal: bad key [redacted]"];
    assert_fails(project.run(&config, "crash").await, FaultKind::Network, true, &parts);
    project.run(&config, "pid").await.unwrap();
    assert_eq!(project.events("call"), ["crash", "pid"]);
    assert_fails(project.run(&scripted("broken"), "pid").await, FaultKind::Network, false, &parts);
}

#[tokio::test]
async fn a_server_that_never_greets_times_out() {
    let config = ServerConfig { timeout_ms: 300, ..scripted("mute") };
    let parts = ["did not start within 300 ms", "`timeout_ms`"];
    assert_fails(Project::new().run(&config, "pid").await, FaultKind::Timeout, false, &parts);
}

#[tokio::test]
async fn a_slow_call_is_cancelled_and_a_frozen_server_replaced() {
    let (project, patient) = (Project::new(), scripted("plain"));
    let hasty = ServerConfig { timeout_ms: 1500, ..patient.clone() };
    let first = project.run(&patient, "pid").await.unwrap();
    assert_fails(project.run(&hasty, "hang").await, FaultKind::Timeout, true, &["answer `hang` within"]);
    eventually("the server is told", || project.events("notifications/cancelled").len() == 1).await;
    assert_eq!(project.run(&patient, "pid").await.unwrap(), first);

    assert_fails(project.run(&hasty, "freeze").await, FaultKind::Timeout, true, &[]);
    assert_fails(project.run(&hasty, "pid").await, FaultKind::Timeout, false, &["list its tools"]);
    assert_ne!(project.run(&patient, "pid").await.unwrap(), first);
    project.servers.close().await;
}

#[tokio::test]
async fn floods_are_bounded() {
    let (project, config) = (Project::new(), scripted("plain"));
    assert_fails(project.run(&config, "flood").await, FaultKind::OutputLimit, true, &["16 MiB"]);
    project.run(&config, "pid").await.unwrap();
    assert_fails(project.run(&scripted("endless"), "pid").await, FaultKind::OutputLimit, false, &["pages"]);
}
