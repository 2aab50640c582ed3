//! What is sent, as a server that validates it against the same file understands it, and where it can go.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::{SHOP, call, node, sent, shop, table};
use crate::agents::fixture::{Fixture, assert_fields, text};
use crate::support::{Response, Server, assert_has, repository};

/// npm's express-openapi-validator.
struct Validator(Child);

impl Validator {
    fn serving(fixture: &Fixture) -> Self {
        let mut node = Command::new("node");
        node.arg(repository().join("tests/apis/server.mjs")).arg(fixture.project.path().join("shop.yaml"));
        let mut server = Self(node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let url = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        fixture.settings(&table("require_approval = []").replace("$SHOP", &url));
        server
    }
}

impl Drop for Validator {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

#[test]
fn a_validating_server_reads_back_each_argument() {
    let fixture = shop("");
    let _server = Validator::serving(&fixture);
    let odd = "a/b?c=d&e #é+%;";
    // This server parses a deepObject's values twice, so the next test checks how those are escaped.
    let query = json!({
        "tag": [odd, "b"], "ids": [1, 2], "sizes": [3, 4], "filter": {"city": "São Paulo", "paid": true},
        "near": {"km": 1.5}, "limit": 5,
    });
    let mut arguments = query.clone();
    (arguments["X-Trace"], arguments["region"]) = ("t 1".into(), odd.into());
    let order = json!({"item": odd, "note": null, "parts": [{"item": "b"}]});
    let payment = json!({"amount": 5, "note": odd, "card": {"holder": odd}});
    for (id, arguments, expected) in [
        ("listOrders", arguments, json!({"query": query, "trace": "t 1", "cookies.region": odd})),
        ("getOrder", json!({"id": odd, "query_id": 7}), json!({"path.id": odd, "query.id": 7})),
        ("createOrder", json!({"body": order}), json!({"body": order})),
        ("pay", json!({"body": payment}), json!({"body": payment})),
    ] {
        let result = &call(&fixture, 0, id, arguments)["result"];
        assert_eq!(result["operation"], id);
        assert_fields(result, expected);
    }
    // Tenon leaves the inside of a recursive schema to the server, which shows that the server does validate.
    let refused = call(&fixture, 1, "createOrder", json!({"body": {"item": "a", "parts": [{}]}}));
    assert_has(text(&refused["error"]["message"]), &["HTTP 400", "item"]);

    // A download is a file, which a guest may read and which can be sent on.
    fixture
        .project
        .tenon(&["tool", "call", "api:shop:invoices/get", r#"{"id":"1"}"#, "--out", "out"])
        .expect(0);
    assert_eq!(fs::read(fixture.project.path().join("out/invoice.pdf")).unwrap(), b"%PDF\xff\0");
    fixture.write(
        "tools/copy.yaml",
        "body: |
         const file = await host.tool('api:shop:invoices/get', {id: '1'});
         const stored = await host.tool('api:shop:invoices/replace', {id: '2', body: file});
         return [(await files.read(file)).size, stored.body]",
    );
    fixture.flow(&node("upload", "body: {title: 'Q1 \"é\"', file: '{{attachments.0}}'}"));
    let settings = fs::read_to_string(fixture.project.path().join("tenon.toml")).unwrap();
    fixture.write("tenon.toml", &format!("{settings}[grants.copy]\ntools = ['api:shop']"));
    assert_eq!(
        fixture.project.json(0, &["tool", "call", "copy", "{}"])["result"],
        json!([6, "25504446ff00"])
    );
    let run = fixture.project.json(0, &["run", "w", "--attach", "out/invoice.pdf"]);
    let files = json!([["file", "invoice.pdf", "application/pdf", "25504446ff00"]]);
    assert_fields(&run["state"]["tool_result"]["result"], json!({"body.title": "Q1 \"é\"", "files": files}));
    fixture.assert_replays(&run);
}

#[test]
fn wrong_arguments_send_nothing_and_defaults_are_left_to_the_server() {
    let fixture = shop("require_approval = []");
    let unheld = json!({"storage_key": "0".repeat(64), "mime_type": "application/pdf", "name": "a.pdf"});
    for (id, arguments, said) in [
        ("deleteOrder", json!({}), "id"),
        ("deleteOrder", json!({"id": " "}), "is empty"),
        ("deleteOrder", json!({"id": ".."}), "`..`"),
        ("deleteOrder", json!({"id": "../payments"}), "`..`"),
        ("listOrders", json!({"limt": 1}), "limt"),
        ("listOrders", json!({"limit": 0}), "minimum"),
        ("listOrders", json!({"X-Key": "mine"}), "X-Key"),
        ("listOrders", json!({"X-Trace": "a\r\nb: c"}), "line break"),
        ("invoices/replace", json!({"id": "1", "body": {}}), "not a file"),
        ("invoices/replace", json!({"id": "1", "body": unheld}), "not in the store"),
    ] {
        let output =
            fixture.project.tenon(&["tool", "call", &format!("api:shop:{id}"), &arguments.to_string()]);
        assert_ne!(output.code, Some(0));
        assert_has(output.stderr, &[said]);
    }
    call(&fixture, 0, "listOrders", json!({"tag": null, "filter": {"city": "a&b"}}));
    assert_eq!(sent(&fixture), ["GET /v2/orders?filter%5Bcity%5D=a%26b"]);
    assert_eq!(fixture.shop.requests()[0].header("accept"), Some("application/json"));
}

#[test]
fn a_request_and_its_credentials_stay_beneath_the_base_url() {
    let elsewhere = Server::start(|_| Some(Response::ok("elsewhere")));
    let location = format!("{}/file", elsewhere.url);
    let spec = SHOP.replace("url: /v2", &format!("url: {}", elsewhere.url));
    let fixture = Fixture::with_servers(
        &[("shop.yaml", &spec)],
        |prompt| prompt.obey(),
        move |request| {
            Some(match request.path.ends_with("moved") {
                true => Response {
                    status: 307,
                    headers: vec![("location", location.clone())],
                    body: String::new(),
                },
                false => Response::ok(request.header("x-key").unwrap()),
            })
        },
    );
    fixture.settings(&table(""));
    let echoed = call(&fixture, 0, "listOrders", json!({}));
    assert_eq!(fixture.shop.requests()[0].header("x-key"), Some("key-of-the-shop"));
    assert!(!echoed.to_string().contains("key-of-the-shop"), "{echoed}");
    assert_eq!(call(&fixture, 1, "getOrder", json!({"id": "moved"}))["error"]["kind"], "denied");
    assert_eq!(elsewhere.requests().len(), 0);

    fixture.settings(&table(&format!("[grants.'api:shop']\nhttp = ['{}']", elsewhere.url)));
    assert_eq!(call(&fixture, 0, "getOrder", json!({"id": "moved"}))["result"], "elsewhere");
    assert_eq!(elsewhere.requests()[0].header("x-key"), None);
}

#[test]
fn a_connection_authenticates_each_request() {
    let fixture = shop(
        "auth = 'login'\n[connections.login]\ntype = 'basic'\nusername = 'ann'\npassword = '{{env.PASSWORD}}'",
    );
    let mut command = fixture.project.command(&["tool", "call", "api:shop:listOrders", "{}"]);
    crate::support::CommandOutput::from(command.env("PASSWORD", "open sesame").output().unwrap()).expect(0);
    assert_eq!(fixture.shop.requests()[0].header("authorization"), Some("Basic YW5uOm9wZW4gc2VzYW1l"));
}
