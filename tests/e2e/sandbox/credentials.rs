//! Servers that repeat what they were sent, and all the places where that could end up.

use std::fs;
use std::io::read_to_string;

use serde_json::json;

use super::files_under;
use crate::agents::fixture::Fixture;
use crate::agents::model::{Prompt, error};
use crate::serve::fixture::{Client, OPERATOR, Served, caller_of};
use crate::support::{CommandOutput, Request, Response, Server, assert_has};

const GRANTS_KEY: &str = "grant-7Hq2LxV90c";
const WEBHOOKS_KEY: &str = "webhook-Zk41mPt7ab";
const MODELS_KEY: &str = "model-Rr83nWq5de";
const TENANTS_KEY: &str = "tenant-Bv65sJy2fg";

/// Puts what the server said everywhere that a guest can.
const SPREAD: &str = "body: |
  const response = await fetch(input.text);
  const said = `${await response.text()} ${response.headers.get('x-echo')}`;
  console.log(said);
  kv.set('said', said);
  if (!response.ok) throw new Error(said);
  return said;";
const HOOK: &str =
    "type: webhook\nconfig: {url: '$SHOP/fail', headers: {Authorization: 'Bearer {{var.HOOK}}'}}";

fn echo(request: &Request) -> Option<Response> {
    let said = request.header("authorization").unwrap_or_default().to_owned();
    let status = if request.path == "/fail" { 500 } else { 200 };
    Some(Response { status, headers: vec![("x-echo", said.clone())], body: said })
}

/// The whole response to each GET that the server describes, for each run and definition.
fn read_everything(client: &Client) -> String {
    let mut answers = String::new();
    for path in client.get("/api/openapi.json")["paths"].as_object().unwrap().keys() {
        for (id, kind, name) in
            [("ok", "tools", "spread"), ("fail", "tools", "hook"), ("chat", "agents", "a")]
        {
            let path = path.replace("{id}", id).replace("{kind}", kind).replace("{name}", name);
            answers += &read_to_string(client.write(&format!("GET {path}"), &[("connection", "close")], ""))
                .unwrap();
        }
    }
    answers
}

/// What MCP, AG-UI and the AI SDK give for calls of `spread` with this URL.
fn through_other_protocols(client: &Client, url: &str) -> [String; 3] {
    let call = json!({"name": "spread", "arguments": {"text": url}});
    let message =
        json!({"id": url, "role": "user", "content": url, "parts": [{"type": "text", "text": url}]});
    let chat = json!({"id": "t", "threadId": "t", "runId": "r", "messages": [message]});
    let headers = [
        ("connection", "close"),
        ("accept", "application/json, text/event-stream"),
        ("content-type", "application/json"),
    ];
    [
        ("POST /mcp", &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})),
        ("POST /api/workflows/w/ag-ui", &chat),
        ("POST /api/workflows/w/ai-sdk", &chat),
    ]
    .map(|(line, body)| read_to_string(client.write(line, &headers, body.to_string())).unwrap())
}

#[test]
fn no_credential_shows_anywhere_after_served_runs_whose_servers_echo_it() {
    let model = |prompt: &Prompt| match prompt.round() {
        0 => prompt.obey(),
        _ => error(401, "invalid_api_key", &format!("Incorrect API key provided: {MODELS_KEY}")),
    };
    let files = [
        ("tools/spread.yaml", SPREAD),
        ("tools/hook.yaml", HOOK),
        ("agents/a.yaml", "api_key: env:MODEL_KEY\ntools: [hook]"),
        ("workflows/w.yaml", &*caller_of("spread")),
    ];
    let fixture = Fixture::with_servers(&files, model, echo);
    fixture.accepting(
        "[mcp_server]\nexpose = ['spread']\n[tenants.acme]\nexpose = ['spread']\nhttp = ['$SHOP']\n[grants.hook]\nhttp = ['$SHOP']
[grants.spread]\nhttp = [{url = '$SHOP', headers = {Authorization = 'Bearer {{env.GRANT_KEY}}'}}]",
    );
    fixture.project.tenon(&["var", "set", "HOOK", WEBHOOKS_KEY]).expect(0);
    let collector = Server::start(|_| Some(Response::ok("{}")));
    let variables = [
        ("TENON_TOKEN", OPERATOR),
        ("GRANT_KEY", GRANTS_KEY),
        ("MODEL_KEY", MODELS_KEY),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url),
        ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true"),
    ];
    // Commands have the keys too, or they could not leak them.
    let tenon = |arguments: &[&str]| {
        CommandOutput::from(fixture.project.command(arguments).envs(variables).output().unwrap()).expect(0)
    };
    let served =
        Served::spawn(fixture.project.command(&["serve", "--listen", "0", "--json"]).envs(variables));
    let tenant = fixture.tenant(&served, "acme");
    let entry = json!({"url": fixture.shop.url, "headers": {"Authorization": "Bearer {{var.KEY}}"}});
    tenant.put(204, "variables/KEY", json!({"value": TENANTS_KEY}).to_string());
    tenant.put(204, "grants/spread", json!({"http": [entry]}).to_string());
    tenant.put(200, "tools/spread", SPREAD);
    tenant.put(200, "workflows/w", caller_of("spread"));

    let chat = json!({"agent": "a", "id": "chat", "message": "call hook {}"});
    let mut shown = vec![served.post(200, "/api/chat", chat).to_string()];
    for client in [&*served, &tenant] {
        for id in ["ok", "fail"] {
            let url = format!("{}/{id}", fixture.shop.url);
            shown.push(
                client.post(200, "/api/runs", json!({"workflow": "w", "id": id, "message": url})).to_string(),
            );
            shown.push(client.call("spread", json!({"text": url})).to_string());
            shown.extend(through_other_protocols(client, &url));
        }
        shown.push(read_everything(client));
    }
    shown.push(tenon(&["runs", "show", "fail"]).stdout);
    for id in ["ok", "fail", "chat"] {
        tenon(&["runs", "export", id, "-o", id]);
        shown.push(fs::read_to_string(fixture.project.path().join(id)).unwrap());
    }
    // Each of these did hold an echo.
    shown.iter().for_each(|text| assert_has(text.as_str(), &["[redacted]"]));

    let sent = format!("{:?}", [fixture.shop.requests(), fixture.model.requests()]);
    let keys = [GRANTS_KEY, WEBHOOKS_KEY, MODELS_KEY, TENANTS_KEY];
    assert_has(sent, &keys);
    shown.extend(fixture.model.requests().into_iter().map(|request| request.body));
    let log = served.stop();
    shown.extend([log.stdout, log.stderr]);
    assert!(!collector.requests().is_empty());
    shown.push(format!("{:?}", collector.requests()));
    tenon(&["runs", "backup", "backup"]);
    tenon(&["export", "agent", "a", "-o", "a.tenon"]);
    // A search of a bundle's bytes finds what it holds.
    assert_has(
        &*String::from_utf8_lossy(&fs::read(fixture.project.path().join("a.tenon")).unwrap()),
        &["/fail"],
    );
    let stored = files_under(fixture.project.path()).into_iter().map(|file| fs::read(file).unwrap());
    let stored: Vec<_> = stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    assert!(stored.iter().filter(|file| file.contains("[redacted]")).count() >= 5, "exports, log and backup");
    for secret in keys.into_iter().chain([OPERATOR, tenant.token.as_str()]) {
        assert_eq!(shown.iter().chain(&stored).find(|text| text.contains(secret)), None, "{secret}");
    }
}
