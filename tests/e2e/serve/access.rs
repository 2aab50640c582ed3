//! Tokens, scopes, and the checks that keep web pages out.

use std::fs;

use serde_json::json;

use super::fixture::{ASK, OPERATOR, Served, column, template};
use crate::support::{Project, assert_has};

/// Every operation but that of webhooks, as `METHOD /path`, with a body that gets as far as its scope.
fn operations(served: &Served) -> Vec<(String, &'static str)> {
    let (document, mut operations) = (served.get("/api/openapi.json"), Vec::new());
    for (path, item) in
        document["paths"].as_object().unwrap().iter().filter(|(path, _)| !path.starts_with("/hooks"))
    {
        let filled = path.replace("{id}", "r").replace("{kind}", "tools").replace("{name}", "x");
        for method in item.as_object().unwrap().keys().filter(|key| *key != "parameters") {
            let (query, body) = match (method.as_str(), path.as_str()) {
                ("post", "/api/runs") => ("", r#"{"workflow":"x"}"#),
                ("post", "/api/chat") => ("", r#"{"agent":"x","message":""}"#),
                ("post", "/api/runs/{id}/fork") => ("", r#"{"from":1}"#),
                ("post", "/api/events") => ("", r#"{"event":"x","key":"k"}"#),
                ("post", "/api/attachments") => ("?name=a.txt", ""),
                ("post", "/api/knowledge/{name}/search") => ("", r#"{"query":""}"#),
                ("put", "/api/variables/{name}") => ("", r#"{"value":""}"#),
                ("post", "/api/{kind}/{name}/ag-ui") => ("", r#"{"threadId":"t","runId":"r","messages":[]}"#),
                ("post", "/api/{kind}/{name}/ai-sdk") => ("", r#"{"id":"t","messages":[]}"#),
                _ => ("", ""),
            };
            operations.push((format!("{} {filled}{query}", method.to_uppercase()), body));
        }
    }
    operations
}

#[test]
fn every_operation_needs_a_token_and_its_scope() {
    let project = Project::new(&[]);
    let served = Served::start(&project, &["--studio"]);
    let operations = operations(&served);
    let passing = |client: &super::fixture::Client, refused: u16| -> Vec<String> {
        let passed = operations.iter().filter(|(line, body)| client.send(line, &[], body).status != refused);
        passed.map(|(line, _)| line.replace("/api", "").replace("GET ", "")).collect()
    };
    for token in ["", "wrong", &OPERATOR[1..], &format!("{OPERATOR}x")] {
        assert_eq!(passing(&served.with_token(token), 401), ["/health", "/openapi.json"]);
    }
    let anyone = [
        "/health",
        "/openapi.json",
        "/metrics",
        "/session",
        "/changes",
        "/quotas",
        "/workflows",
        "/agents",
        "/tools",
        "/nodes",
    ];
    let beyond_anyone = |scopes| {
        let passed = passing(&served.with_scopes(&project, scopes), 403);
        passed.into_iter().filter(|line| !anyone.contains(&line.as_str())).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(
        beyond_anyone("run"),
        "POST /runs, /runs, /runs/r, /runs/r/trace, /runs/r/events, POST /runs/r/resume, POST /runs/r/cancel, \
         /inbox, /usage, POST /chat, /threads, /threads/r, DELETE /threads/r, \
         POST /attachments?name=a.txt, /attachments/r, POST /mcp, POST /tools/x/ag-ui, POST /tools/x/ai-sdk, \
         /tools/x/ai-sdk/r/stream"
    );
    assert_eq!(
        beyond_anyone("approve"),
        "/runs, /runs/r, /runs/r/trace, /runs/r/events, /inbox, /usage, /threads, /threads/r, \
         POST /attachments?name=a.txt, /attachments/r, \
         POST /tools/x/ag-ui, POST /tools/x/ai-sdk, /tools/x/ai-sdk/r/stream"
    );
    assert_eq!(
        beyond_anyone("author"),
        "/plugins, /services, /templates, /knowledge, POST /knowledge/x/search, /variables, /submissions, /definitions, /check, \
         /tools/x, POST /tools/x/check"
    );
}

#[test]
fn a_token_that_only_runs_cannot_approve() {
    let project = template("support");
    let served = Served::start(&project, &[]);
    let (runner, approver) = (served.with_scopes(&project, "run"), served.with_scopes(&project, "approve"));
    let turn = json!({ "agent": "support", "message": "Please refund order 4821", "id": "r" });
    let paused = runner.post(200, "/api/chat", turn.clone());
    assert_eq!(paused["pauses"][0]["kind"], "approval");

    for verdict in [
        json!({ "approve": true }),
        json!({ "reject": true }),
        json!({ "retry": true }),
        json!({ "done": "{}" }),
        json!({ "fail": true }),
    ] {
        assert_has(
            runner.post(403, "/api/runs/r/resume", verdict)["error"]["message"].take(),
            &["`approve`"],
        );
    }
    runner.post(409, "/api/runs/r/resume", json!({ "message": r#"{"approved":true}"# }));
    runner.post(
        400,
        "/api/runs/r/resume",
        json!({ "except": [paused["pauses"][0]["pending_tools"][0]["call_id"]] }),
    );
    runner.post(403, "/api/runs/r/fork", json!({ "from": 1 }));
    runner.post(403, "/api/tools/issue_refund/call", json!({ "input": { "order_id": "4821", "amount": 1 } }));
    assert_eq!(runner.post(200, "/api/runs/r/resume", json!({})), paused);
    assert_eq!(runner.post(200, "/api/chat", turn), paused);

    let call = paused["pauses"][0]["pending_tools"][0]["call_id"].as_str().unwrap();
    let approval = json!({ "approve": true, "edits": { call: { "amount": 20 } } });
    assert_has(approver.post(200, "/api/runs/r/resume", approval)["reply"].take(), &["Refunded 20.00"]);
}

#[test]
fn tokens_are_kept_as_digests_never_logged_and_revoked_at_once() {
    let project = Project::new(&[ASK]);
    let served = Served::spawn(&mut project.command(&["serve", "--listen", "0", "--json"]));
    assert!(served.address.starts_with("127.0.0.1:") && served.token.len() > 64);
    let runner = served.with_scopes(&project, "run");
    runner.run("ask", "");
    assert_eq!(runner.get("/api/session")["scopes"], json!(["run"]));
    assert_eq!(column(&project.json(0, &["token", "list"]), "name"), json!(["run"]));
    assert_has(project.tenon(&["token", "add", "run"]).expect(2).stderr, &["already a token `run`"]);
    let stored =
        [".tenon/tokens.json", ".tenon/store/log"].map(|file| fs::read(project.path().join(file)).unwrap());

    project.json(0, &["token", "remove", "run"]);
    let refused = runner.send("GET /api/runs", &[], "");
    assert_eq!(refused.header("www-authenticate"), "Bearer");
    let (secrets, message) = ([served.token.clone(), runner.token], refused.refusal(401));
    let seen =
        format!("{message} {} {}", String::from_utf8_lossy(&stored.concat()), served.stop().expect(0).stderr);
    assert!(secrets.iter().all(|secret| !seen.contains(&secret[6..])));

    let mut empty = project.command(&["serve", "--listen", "0"]);
    assert_eq!(empty.env("TENON_TOKEN", "").output().unwrap().status.code(), Some(2));
}

#[test]
fn other_sites_are_refused_even_with_the_token() {
    let project = Project::new(&[ASK]);
    let site = "https://app.example.com";
    let served = Served::start(&project, &["--allow-origin", site, "--allow-host", "api.example.com"]);
    let start = |headers: &[(&str, &str)]| served.send("POST /api/runs", headers, r#"{"workflow":"ask"}"#);
    assert_has(start(&[("host", "rebound.example.org")]).refusal(403), &["--allow-host"]);
    assert_has(start(&[("origin", "https://example.org")]).refusal(403), &["--allow-origin"]);
    start(&[("origin", "null")]).json(403);
    start(&[("host", "")]).json(400);
    served.send("GET /api/health", &[("host", "rebound.example.org")], "").json(403);
    served.send("GET /nowhere", &[("host", "rebound.example.org")], "").json(403);
    assert_eq!(served.get("/api/runs"), json!([]));

    start(&[("host", "api.example.com")]).json(200);
    let own = start(&[("origin", &format!("http://{}", served.address))]);
    assert_eq!((own.status, own.header("access-control-allow-origin")), (200, ""));
    assert_eq!(start(&[("origin", site)]).header("access-control-allow-origin"), site);
    let preflight = served.send("OPTIONS /api/runs", &[("origin", site), ("authorization", "")], "");
    assert_eq!((preflight.status, preflight.header("access-control-allow-origin")), (204, site));
    assert_has(
        project.tenon(&["serve", "--listen", "0", "--allow-origin", "*"]).expect(2).stderr,
        &["not an origin"],
    );
}
