//! Answers whose text the test chooses, over each transport.

use std::process::Command;

use serde_json::{Value, json};
use tenon_base::FaultKind;
use tenon_mcp::ServerConfig;

use crate::support::{Project, Running, SCRIPT, assert_fails, config, listen, scripted};

/// Over stdio, as events, and as a JSON body.
fn transports(project: &Project) -> (Running, [ServerConfig; 3]) {
    let (server, port) = listen(Command::new("node").args([SCRIPT, "http"]).current_dir(&project.folder));
    let at = |path| config(json!({"url": format!("http://127.0.0.1:{port}/{path}")}));
    (server, [scripted("plain"), at("events"), at("mcp")])
}

#[tokio::test]
async fn numbers_keep_their_digits() {
    let project = Project::new();
    let (_server, configs) = transports(&project);
    let numbers =
        "[7302145598120334817,123456789012345678901234567890,0.12345678901234567890123,1.50,1e+999]";
    let block = r#"{"type":"text","text":"a","annotations":{"priority":0.50}}"#;
    let raw = format!(r#""result":{{"content":[{block}],"structuredContent":{{"n":{numbers}}}}}"#);
    for config in &configs {
        assert_eq!(
            project.call(config, "reply", json!({"raw": raw})).await.unwrap()["n"].to_string(),
            numbers
        );
        let given: Value = numbers.parse().unwrap();
        let heard = project.call(config, "reply", json!({"quote": given})).await.unwrap();
        assert!(heard.as_str().unwrap().contains(numbers), "{heard}");
    }
}

#[tokio::test]
async fn a_null_is_sent_where_the_schema_allows_it() {
    let sent = json!({"clearable": null, "plain": null});
    let received = Project::new().call(&scripted("plain"), "arguments", sent).await.unwrap();
    assert_eq!(received, json!({"clearable": null}));
}

#[tokio::test]
async fn an_unreadable_answer_fails_its_call_at_once_and_says_why() {
    let project = Project::new();
    let (_server, [stdio, events, body]) = transports(&project);
    for (raw, cause) in [
        (r#""result":{"content":[],"structuredContent":{"id":99,"n":NaN}}"#, "not valid JSON"),
        (r#""result":{"content":[{"type":"text","text":"\ud83d"}]}"#, "not valid JSON"),
        (r#""error":"it broke""#, "no JSON-RPC response"),
    ] {
        for (config, said) in [(&stdio, cause), (&events, cause), (&body, "no JSON-RPC message")] {
            assert_fails(
                project.call(config, "reply", json!({"raw": raw})).await,
                FaultKind::Network,
                true,
                &[said],
            );
            project.run(config, "pid").await.unwrap();
        }
    }
}
