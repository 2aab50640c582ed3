//! `tool call` and `node call` with canned replies, and on a component that is not installed.

use serde_json::json;

use super::super::{answer, assert_fields, body, http_grant};
use crate::support::{Project, Response, Server, assert_has};

#[test]
fn the_first_canned_reply_that_fits_answers_and_nothing_is_sent() {
    let server = Server::start(|_| Some(Response::ok("real")));
    let fetch = "const r = await fetch(input.url, input);\nreturn [r.status, r.headers.get('content-type'), await r.text()];";
    let project = Project::new(&[("tools/get.yaml", &body(fetch))]);
    let at = |path: &str| format!("{}{path}", server.url);
    let replies = json!([
        {"url": at("/a"), "method": "post", "when_body_has": "yes", "status": 201, "body": {"id": 7}},
        {"url": at("/a"), "headers": {"Content-Type": "text/x"}, "body": "plain"},
        {"url": at("/down"), "error": "no route"},
        {"url": at("/b/*"), "status": 404},
    ]);
    project.write("replies.json", replies.to_string());
    let call = |code, input: serde_json::Value| {
        project.json(code, &["tool", "call", "get", &input.to_string(), "--http", "@replies.json"])
    };
    let post = |text: &str| json!({"url": at("/a"), "method": "POST", "body": text});
    assert_eq!(call(0, post("oh yes"))["result"], json!([201, "application/json", r#"{"id":7}"#]));
    assert_eq!(call(0, post("no"))["result"], json!([200, "text/x", "plain"]));
    assert_eq!(call(0, json!({"url": at("/b/c?d")}))["result"], json!([404, null, ""]));
    assert_has(call(1, json!({"url": at("/down")}))["error"]["message"].take(), &["no route"]);
    let unfit = call(1, json!({"url": at("/a?x=1"), "method": "PUT", "body": "hi"}));
    assert_fields(&unfit, json!({"error.kind": "network"}));
    assert_has(unfit["error"]["message"].clone(), &["no canned reply fits PUT", "/a?x=1 with the body hi"]);
    assert!(server.requests().is_empty());

    let misspelt = project.tenon(&["tool", "call", "get", "--http", r#"[{"url": "*", "stauts": 1}]"#]);
    assert_has(misspelt.expect(2).stderr, &["the canned replies are wrong", "stauts"]);
}

#[test]
fn a_trial_that_pauses_still_sends_nothing_when_it_is_resumed() {
    let server = Server::start(|_| Some(Response::ok("real")));
    let code =
        "await host.ask('Sure?');\nstate.set('got', await (await fetch(data.url, {method: 'POST'})).text());";
    let project =
        Project::new(&[("nodes/send.yaml", &body(code)), ("tenon.toml", &http_grant("send", &server))]);
    let data = json!({ "url": server.url }).to_string();
    let paused =
        project.json(3, &["node", "call", "send", &data, "--http", r#"[{"url": "*", "body": "canned"}]"#]);
    assert_eq!(answer(&project, 0, &paused, "Sure?", "yes")["state"]["got"], "canned");
    assert!(server.requests().is_empty());
}

#[test]
fn a_file_is_tried_without_being_installed_and_never_as_an_installed_plugin() {
    let project = Project::new(&[]);
    project.add_guest("csv");
    let call = ["node", "call", "summarize", r#"{"text": "a\n1\n2"}"#, "--plugin", "csv.wasm"];
    assert_fields(&project.json(0, &call), json!({"handle": "default", "state.summary.rows": 2}));
    assert!(!project.path().join("tenon.toml").exists());

    project.write("tenon.toml", "[plugins.csv]\npath = 'csv.wasm'\n");
    assert_has(project.tenon(&call).expect(2).stderr, &["grants and data of the installed plugin `csv`"]);
    let absent = project.tenon(&["tool", "call", "x", "--plugin", "absent.wasm"]);
    assert_has(absent.expect(2).stderr, &["cannot read absent.wasm"]);
}
