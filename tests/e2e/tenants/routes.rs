//! Two tenants, and every operation of the OpenAPI document.

use std::collections::BTreeSet;

use serde_json::json;

use super::fixture::COUNT;
use crate::agents::fixture::{Fixture, PROBE};
use crate::serve::fixture::{ASK, Client, Reply, STREAM, Served, sleeper};

/// In all that `alpha` has, and in nothing that is sent to ask for it.
const ALPHAS: &str = "marmalade";
/// In all that the project has and does not share.
const OPERATORS: &str = "quince";

const MCP_HEADERS: [(&str, &str); 2] =
    [("accept", "application/json, text/event-stream"), ("content-type", "application/json")];
const CHAT: &str = r#"{"id": "ask", "messages": [{"role": "user", "parts": []}]}"#;

/// An operation, what fills its path, its body, and the statuses for `beta` and then for `alpha`.
/// `$KEY` is the key of an attachment of `alpha`'s.
const OPERATIONS: &[(&str, &str, &str, u16, u16)] = &[
    ("GET /api/health", "", "", 200, 200),
    ("GET /api/openapi.json", "", "", 200, 200),
    ("GET /metrics", "", "", 403, 403),
    ("GET /api/session", "", "", 200, 200),
    ("GET /api/changes", "", "", 406, 406),
    ("GET /api/runs", "", "", 200, 200),
    ("GET /api/runs/{id}", "paused", "", 404, 200),
    ("GET /api/runs/{id}/trace", "paused", "", 404, 200),
    ("GET /api/runs/{id}/events", "paused", "", 404, 200),
    ("POST /api/upgrades", "", "{}", 200, 200),
    ("GET /api/inbox", "", "", 200, 200),
    ("GET /api/usage", "", "", 200, 200),
    ("GET /api/threads", "", "", 200, 200),
    ("GET /api/threads/{id}", "talk", "", 404, 200),
    ("GET /api/attachments/{id}", "$KEY", "", 404, 200),
    ("GET /api/workflows", "", "", 200, 200),
    ("GET /api/agents", "", "", 200, 200),
    ("GET /api/tools", "", "", 200, 200),
    ("GET /api/nodes", "", "", 200, 200),
    ("GET /api/plugins", "", "", 200, 200),
    ("GET /api/services", "", "", 200, 200),
    ("GET /api/templates", "", "", 200, 200),
    ("POST /api/templates/{id}", "starter", "", 403, 403),
    ("GET /api/settings", "", "", 403, 403),
    ("POST /api/settings/preview", "", r#"{"grant": {"name": "own", "add": {"model": true}}}"#, 403, 403),
    ("POST /api/settings/apply", "", "", 403, 403),
    ("POST /api/settings/offer", "", r#"{"message": ""}"#, 403, 403),
    ("GET /api/{kind}/{name}/access", "own", "", 403, 403),
    ("POST /api/connections/{name}/sign-in", "crm", "", 403, 403),
    ("DELETE /api/connections/{name}/sign-in", "crm", "", 403, 403),
    ("GET /api/triggers", "", "", 403, 403),
    ("POST /api/triggers/{name}/fire", "morning", "{}", 403, 403),
    ("GET /api/knowledge", "", "", 200, 200),
    ("POST /api/knowledge/{name}/index", "faq", "", 403, 403),
    ("GET /api/knowledge/{name}/documents", "faq", "", 403, 403),
    ("GET /api/knowledge/{name}/documents/{id}", "faq", "", 403, 403),
    ("PUT /api/knowledge/{name}/documents/{id}", "faq", "Jam", 403, 403),
    ("DELETE /api/knowledge/{name}/documents/{id}", "faq", "", 403, 403),
    ("GET /api/tests", "", "", 403, 403),
    ("GET /api/tests/{name}", "a.yaml", "", 403, 403),
    ("PUT /api/tests/{name}", "a.yaml", "", 403, 403),
    ("DELETE /api/tests/{name}", "a.yaml", "", 403, 403),
    ("POST /api/tests/{name}/check", "a.yaml", "", 403, 403),
    ("POST /api/test-runs", "", "", 403, 403),
    ("POST /api/runs/{id}/test", "done", "", 403, 403),
    ("GET /api/datasets/{name}", "a.csv", "", 403, 403),
    ("PUT /api/datasets/{name}", "a.csv", "", 403, 403),
    ("DELETE /api/datasets/{name}", "a.csv", "", 403, 403),
    ("POST /api/datasets/{name}/check", "a.csv", "", 403, 403),
    ("GET /api/evaluations", "", "", 403, 403),
    ("GET /api/evaluations/{name}", "a", "", 403, 403),
    ("PUT /api/evaluations/{name}", "a", "", 403, 403),
    ("DELETE /api/evaluations/{name}", "a", "", 403, 403),
    ("POST /api/evaluations/{name}/check", "a", "", 403, 403),
    ("GET /api/evaluations/{name}/plan", "a", "", 403, 403),
    ("POST /api/evaluations/{name}/start", "a", "", 403, 403),
    ("POST /api/evaluations/{name}/cancel", "a", "", 403, 403),
    ("GET /api/evaluations/{name}/results", "a", "", 403, 403),
    ("DELETE /api/evaluations/{name}/results/{id}", "a", "", 403, 403),
    ("GET /api/evaluations/{name}/cases", "a", "", 403, 403),
    ("GET /api/variables", "", "", 200, 200),
    ("GET /api/quotas", "", "", 200, 200),
    ("GET /api/tenants/{name}/export", "alpha", "", 403, 403),
    ("DELETE /api/tenants/{name}", "alpha", "", 403, 403),
    ("GET /api/submissions", "", "", 200, 200),
    ("GET /api/connections", "", "", 200, 200),
    ("GET /api/grants", "", "", 200, 200),
    ("GET /api/definitions", "", "", 200, 200),
    ("GET /api/check", "", "", 200, 200),
    ("GET /api/refactorings", "", "", 403, 403),
    ("POST /api/refactorings", "", r#"{"action": "delete", "kind": "tools", "name": "open"}"#, 403, 403),
    ("POST /api/refactorings/plan", "", r#"{"action": "delete", "kind": "tools", "name": "open"}"#, 403, 403),
    ("POST /api/refactorings/{id}/undo", "any", "", 403, 403),
    ("DELETE /api/refactorings/{id}", "any", "", 403, 403),
    ("GET /api/{kind}/{name}", "own", "", 404, 200),
    ("GET /api/{kind}/{name}", "open", "", 404, 404),
    ("GET /api/{kind}/{name}", "closed", "", 404, 404),
    ("GET /api/{kind}/{name}/source", "open", "", 403, 403),
    ("PUT /api/{kind}/{name}/source", "open", "return 1", 403, 403),
    ("GET /api/modules", "", "", 403, 403),
    ("GET /api/modules/{name}", "tools%2Fopen.js", "", 403, 403),
    ("PUT /api/modules/{name}", "tools%2Fopen.js", "return 1", 403, 403),
    ("DELETE /api/modules/{name}", "tools%2Fopen.js", "", 403, 403),
    ("POST /api/runs", "", r#"{"workflow": "ask"}"#, 404, 200),
    ("POST /api/runs", "", r#"{"workflow": "closed"}"#, 404, 404),
    (
        "POST /api/runs",
        "",
        r#"{"workflow": "nap", "attachments": [{"storage_key": "$KEY", "name": "a.txt"}]}"#,
        404,
        200,
    ),
    ("POST /api/runs", "", r#"{"workflow": "nap", "id": "paused"}"#, 200, 409),
    ("POST /api/chat", "", r#"{"agent": "own", "message": "hi"}"#, 404, 200),
    ("POST /api/chat", "", r#"{"agent": "open", "message": "hi", "thread": "talk"}"#, 200, 200),
    (
        "POST /api/chat",
        "",
        r#"{"agent": "open", "message": "hi", "state": {"attachments": [{"storage_key": "$KEY", "mime_type": "text/plain"}]}}"#,
        200,
        200,
    ),
    ("POST /api/events", "", r#"{"event": "paid", "key": "7", "id": "once"}"#, 202, 202),
    ("POST /hooks/{name}", "any", "", 404, 404),
    ("POST /mcp", "", r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}"#, 200, 200),
    ("GET /api/{kind}/{name}/ai-sdk/{id}/stream", "ask", "", 204, 200),
    ("POST /api/{kind}/{name}/ai-sdk", "ask", CHAT, 404, 200),
    ("POST /api/{kind}/{name}/ag-ui", "ask", r#"{"threadId": "t", "runId": "r", "messages": []}"#, 404, 200),
    (
        "POST /api/{kind}/{name}/ag-ui",
        "nap",
        r#"{"threadId": "ask", "runId": "r", "messages": [], "resume": [{"interruptId": "0:p1:0:paused", "status": "resolved"}]}"#,
        404,
        200,
    ),
    ("POST /api/runs/{id}/replay", "done", "", 404, 200),
    ("POST /api/runs/{id}/fork", "done", r#"{"from": 1}"#, 404, 200),
    ("POST /api/runs/{id}/resume", "to-answer", r#"{"message": "Ann"}"#, 404, 200),
    ("POST /api/runs/{id}/cancel", "to-cancel", "", 404, 200),
    ("POST /api/attachments", "", "a note", 201, 201),
    ("POST /api/tools/{name}/call", "own", "", 404, 200),
    ("POST /api/tools/{name}/call", "closed", "", 404, 404),
    ("POST /api/tools/{name}/call", "own%2Fecho", "", 404, 200),
    ("POST /api/nodes/{name}/call", "own", "", 404, 200),
    ("POST /api/knowledge/{name}/search", "faq", r#"{"query": "jam"}"#, 404, 200),
    ("POST /api/{kind}/{name}/check", "closed", "body: return 1", 200, 200),
    ("DELETE /api/threads/{id}", "talk", "", 204, 204),
    ("DELETE /api/threads/{id}", "talk", "", 404, 404),
    ("DELETE /api/variables/{name}", "KEY", "", 404, 204),
    ("DELETE /api/grants/{name}", "own", "", 404, 204),
    ("DELETE /api/components/{name}", "own", "", 404, 204),
    ("DELETE /api/{kind}/{name}", "own", "", 404, 204),
    ("DELETE /api/{kind}/{name}", "open", "", 404, 404),
    ("PUT /api/variables/{name}", "KEY", r#"{"value": "v"}"#, 204, 204),
    ("PUT /api/connections/{name}", "own", r#"{"type": "hmac", "secret": "var:KEY"}"#, 204, 204),
    ("DELETE /api/connections/{name}", "own", "", 204, 204),
    ("PUT /api/grants/{name}", "own", "{}", 204, 204),
    ("PUT /api/components/{name}", "own", "$WASM", 200, 200),
    ("PUT /api/{kind}/{name}", "own", "body: return 2", 200, 200),
    ("PUT /api/{kind}/{name}", "closed", "body: return 2", 200, 200),
];

fn project() -> Fixture {
    let described = format!("description: {OPERATORS}");
    let fixture = Fixture::new(&[
        ("tools/open.yaml", "source: open.js"),
        ("tools/open.js", &format!("return 1 // {OPERATORS}")),
        ("tools/count.yaml", COUNT),
        ("tools/closed.yaml", &format!("{described}\nbody: return '{OPERATORS}'")),
        ("tools/quince.yaml", "body: return ("),
        ("nodes/quince_node.yaml", "body: return"),
        ("agents/open.yaml", "instructions: Help"),
        ("agents/quince.yaml", &described),
        ("workflows/closed.yaml", &format!("{described}\n{}", ASK.1)),
        ("workflows/nap.yaml", &sleeper(0.0)),
        ("knowledge/faq/a.md", "Jam"),
        ("knowledge/quince/a.md", OPERATORS),
    ]);
    let both = "shared = ['open', 'count', 'agent:open', 'workflow:nap', 'plugin:probe'";
    fixture.accepting(&format!(
        "{PROBE}[grants.probe]\nhttp = ['https://quince.example']\n[plugins.quince_plugin]\npath = 'probe.wasm'
[providers.quince]\nbase_url = '$MODEL'\n[mcp.quince]\nurl = '$SHOP'
[mcp_server]\nexpose = ['closed']
[tenants.alpha]\nmodels = ['openai/*']\nexpose = ['tool:*']\n{both}, 'knowledge:faq']
[tenants.beta]\nexpose = ['tool:*', 'closed', 'workflow:*']\n{both}]"
    ));
    fixture.project.json(0, &["var", "set", "QUINCE", OPERATORS, "--generic"]);
    fixture
}

/// Returns the key of its attachment.
fn furnish(alpha: &Client, wasm: &[u8]) -> String {
    let code = format!("description: {ALPHAS}\nbody: console.log('{ALPHAS}')");
    for (path, text) in
        [("tools/own", &*code), ("nodes/own", &code), ("tools/marmalade", &code), ("workflows/ask", ASK.1)]
    {
        alpha.put(200, path, text);
    }
    alpha.put(200, "agents/own", format!("description: {ALPHAS}"));
    alpha.put(200, "workflows/marmalade", sleeper(0.0));
    alpha.put(200, "components/own", wasm);
    alpha.put(204, "grants/own", json!({"tools": [ALPHAS]}).to_string());
    alpha.put(204, "variables/KEY", json!({"value": ALPHAS, "kind": "generic"}).to_string());
    for (id, workflow) in
        [("paused", "ask"), ("to-answer", "ask"), ("to-cancel", "ask"), ("done", ALPHAS), (ALPHAS, "ask")]
    {
        alpha.post(
            200,
            "/api/runs",
            json!({"workflow": workflow, "id": id, "message": ALPHAS, "thread": "ask"}),
        );
    }
    text_of(alpha.send("POST /api/workflows/ask/ai-sdk", &[], CHAT));
    for thread in ["talk", ALPHAS] {
        alpha.post(200, "/api/chat", json!({"agent": "open", "message": ALPHAS, "thread": thread}));
    }
    let uploaded = alpha.send("POST /api/attachments?name=a.txt", &[], ALPHAS).json(201);
    uploaded["storage_key"].as_str().unwrap().to_owned()
}

fn text_of(reply: Reply) -> String {
    match reply.header("content-type") {
        "text/event-stream" => reply.map(|sent| sent.data.to_string()).collect(),
        _ => String::from_utf8(reply.bytes()).unwrap(),
    }
}

#[test]
fn no_operation_shows_or_changes_what_is_another_tenants_or_the_operators() {
    let fixture = project();
    let wasm = fixture.probe();
    let served = Served::start(&fixture.project, &["--studio"]);
    let document = served.get("/api/openapi.json");
    let described = document["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
        let methods = item.as_object().unwrap().keys().filter(|key| *key != "parameters");
        methods.map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let tested: BTreeSet<_> = OPERATIONS.iter().map(|(operation, ..)| (*operation).to_owned()).collect();
    let untested: Vec<_> = described.filter(|operation| !tested.contains(operation)).collect();
    assert!(untested.is_empty(), "add these to OPERATIONS: {untested:?}");

    let (alpha, beta) = (fixture.tenant(&served, "alpha"), fixture.tenant(&served, "beta"));
    let mut changes = beta.send("GET /api/changes", &[STREAM], "");
    served.post(200, "/api/runs", json!({"workflow": "closed", "id": OPERATORS}));
    served.post(200, "/api/chat", json!({"agent": "open", "message": OPERATORS, "thread": "talk"}));
    let key = furnish(&alpha, &wasm);
    assert_eq!(
        [alpha.result("count"), alpha.result("count"), beta.result("count"), served.result("count")],
        [1, 2, 1, 1]
    );
    let belongings = |client: &Client| -> [String; 7] {
        let lists =
            ["runs", "threads/talk", "submissions", "variables", "definitions", "tools/own", "grants"];
        lists.map(|list| text_of(client.send(&format!("GET /api/{list}"), &[], "")))
    };
    let (alphas, operators, asked_before) =
        (belongings(&alpha), belongings(&served), fixture.model.requests().len());

    let send_all = |client: &Client, is_alpha: bool| {
        for &(operation, name, body, for_beta, for_alpha) in OPERATIONS {
            let is_chat = operation.contains("/ag-ui") || operation.contains("/ai-sdk");
            let kind = if is_chat { "workflows" } else { "tools" };
            let line = operation.replace("{kind}", kind).replace("{id}", name).replace("{name}", name);
            let line = line
                .replace("$KEY", &key)
                .replace("POST /api/attachments", "POST /api/attachments?name=b.txt");
            let body = if body == "$WASM" { wasm.clone() } else { body.replace("$KEY", &key).into() };
            let reply = client.send(&line, if line == "POST /mcp" { &MCP_HEADERS } else { &[] }, body);
            let (status, text) = (reply.status, text_of(reply));
            assert_eq!(status, if is_alpha { for_alpha } else { for_beta }, "{line}: {text:.500}");
            let folder = fixture.project.path().to_str().unwrap();
            let leaks =
                text.contains(OPERATORS) || text.contains(folder) || (!is_alpha && text.contains(ALPHAS));
            assert!(!leaks, "{line}: {text}");
        }
    };
    send_all(&beta, false);
    let asked = &fixture.model.requests()[asked_before..];
    assert!(
        asked.len() == 1 && !asked[0].body.contains(ALPHAS) && !asked[0].body.contains(OPERATORS),
        "{asked:?}"
    );
    assert_eq!(belongings(&alpha), alphas);
    send_all(&alpha, true);
    assert_eq!(belongings(&served), operators);

    beta.post(200, "/api/runs", json!({"workflow": "nap", "id": "last"}));
    let heard: Vec<_> = changes.by_ref().take_while(|sent| sent.data["run_id"] != "last").collect();
    let heard = format!("{heard:?}");
    assert!(heard.contains("paused") && !heard.contains(ALPHAS) && !heard.contains(OPERATORS), "{heard}");
}

#[test]
fn a_token_names_a_tenant_that_exists_and_keeps_its_scopes() {
    let fixture = Fixture::new(&[]);
    let served = fixture.serve("[tenants.a]");
    let refused = fixture.project.json(2, &["token", "add", "t", "--tenant", "b"]);
    crate::support::assert_has(super::fixture::message(&refused), &["no tenant `b`"]);
    let added = fixture.project.json(0, &["token", "add", "t", "--tenant", "a"]);
    let runner = served.with_token(added["token"].as_str().unwrap());
    assert_eq!(runner.get("/api/session")["tenant"], "a");
    for path in ["tools/t", "components/t", "grants/t", "variables/T"] {
        runner.put(403, path, r#"{"value": "v"}"#);
        runner.delete(403, path);
    }
}
