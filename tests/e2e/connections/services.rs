//! `auth` in `[mcp.NAME]` and `[providers.NAME]`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::Fixture;
use super::oauth::{MACHINE, WITH_SECRET};
use super::signatures::BEDROCK;
use crate::support::{CommandOutput, Project, Response, Server, assert_has};

const ASK_MCP: &str = "nodes: [{id: a, type: start, next: b}, {id: c, type: stop},
  {id: b, type: mcp, data: {mcp_server: crm, tool_name: whoami, output_key: out}, next: c}]";
const DISCOVERED: &str = "mcp.crm = { url = 'URL/mcp', auth = 'crm' }
connections.crm = { type = 'oauth2', grant = 'authorization_code', discover = 'URL/mcp' }";

#[test]
fn discovery_registers_a_client_whose_tokens_are_for_that_server() {
    let fixture = Fixture::new(3600);
    fixture.set(DISCOVERED);
    fixture.project.write("workflows/ask.yaml", ASK_MCP);
    fixture.sign_in().expect(0);
    fixture.control("revoke");
    let outcome = fixture.tenon(&["run", "ask", "--json"]).expect(0).json();
    assert_has(outcome["state"]["out"].to_string(), &["ana Bearer [redacted]"]);
    assert_eq!(fixture.grants(), json!(["authorization_code", "refresh_token"]));
    assert_eq!(fixture.control("log")["audience"], format!("{}/mcp", fixture.url));
    fixture.assert_nothing_leaked();
}

/// A server that is its own issuer, at whatever address it is asked, with these changes to its metadata.
fn describing_itself(changes: Value) -> Server {
    Server::start(move |request| {
        let own = format!("http://{}", request.header("host").unwrap());
        let mut metadata = json!({
            "resource": own, "authorization_servers": [own], "issuer": own, "authorization_endpoint": own,
            "token_endpoint": own, "code_challenge_methods_supported": ["S256"],
        });
        metadata.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let challenge =
            changes["challenge"].as_str().map(|url| format!("Bearer resource_metadata=\"{url}\""));
        Some(Response {
            headers: Vec::from_iter(challenge.map(|it| ("www-authenticate", it))),
            ..Response::ok(metadata)
        })
    })
}

#[test]
fn discovery_refuses_a_private_address_and_metadata_about_another_server() {
    let (project, private) = (Project::new(&[]), Server::start(|_| Some(Response::ok("{}"))));
    let secure = private.url.replace("http:", "https:");
    project.write("tenon.toml", DISCOVERED.replace("URL", "http://tracker.test"));
    for (changes, said) in [
        (json!({"challenge": private.url}), "neither the server's own"),
        (json!({"authorization_servers": [private.url]}), "neither the server's own"),
        (
            json!({"authorization_servers": [secure.replace("127.0.0.1", "localhost")]}),
            "neither the server's own",
        ),
        (json!({"token_endpoint": secure}), "neither the server's own"),
        (json!({"authorization_endpoint": private.url}), "neither the server's own"),
        (json!({"registration_endpoint": private.url}), "neither the server's own"),
        (json!({"resource": private.url}), "another server"),
        (json!({"issuer": private.url}), "another issuer"),
        (json!({"code_challenge_methods_supported": ["plain"]}), "PKCE"),
        (json!({"authorization_endpoint": "http://tracker.test/?a=b&resource=c"}), "parameter `resource`"),
        (
            json!({"authorization_endpoint": "http://tracker.test/?redirect%5Furi=c"}),
            "parameter `redirect_uri`",
        ),
        (json!({"authorization_endpoint": "http://tracker.test/?request_uri=c"}), "parameter `request_uri`"),
        (json!({"scopes_supported": ["a\nb"]}), "not a short word"),
        (json!({}), "registers no clients"),
    ] {
        // As the proxy, the mock answers for a server that is not on this machine.
        let (server, mut connect) =
            (describing_itself(changes), project.command(&["connect", "crm", "--no-open"]));
        let output = CommandOutput::from(connect.env("HTTP_PROXY", &server.url).output().unwrap());
        assert_has(output.expect(2).stderr, &[said]);
    }
    assert!(private.requests().is_empty());
}

#[test]
fn a_clients_secret_goes_only_to_the_issuer_that_the_operator_named() {
    let (fixture, server) = (Fixture::new(3600), describing_itself(json!({})));
    let connection = |server: &str| {
        format!(
            "mcp.crm = {{ url = 'URL/mcp', auth = 'crm' }}\n[connections.crm]\ntype = 'oauth2'\n\
             grant = 'client_credentials'\ndiscover = '{server}/mcp'\nissuer = 'URL'\n{WITH_SECRET}"
        )
    };
    fixture.set(&connection(&server.url));
    assert_has(fixture.tenon(&["connect", "crm"]).expect(2).stderr, &["does not name", "check its `issuer`"]);
    assert!(server.requests().iter().all(|request| request.header("authorization").is_none()));

    fixture.set(&connection("URL"));
    let result =
        fixture.tenon(&["tool", "call", "mcp:crm:whoami", "--json"]).expect(0).json()["result"].take();
    assert_eq!(result, "basic Bearer [redacted]");
    assert_eq!(fixture.control("log")["audience"], format!("{}/mcp", fixture.url));
}

#[test]
fn a_server_cannot_widen_the_scopes_that_the_operator_listed() {
    let fixture = Fixture::new(3600);
    let server = Server::start(|_| {
        let challenge = "Bearer error=\"insufficient_scope\", scope=\"contacts admin\"".to_owned();
        Some(Response { status: 403, headers: vec![("www-authenticate", challenge)], body: String::new() })
    });
    let url = &server.url;
    fixture.set(&format!(
        "mcp.crm = {{ url = '{url}', auth = 'crm' }}\n[connections.crm]\n{MACHINE}\n{WITH_SECRET}"
    ));
    let output = fixture.tenon(&["tool", "call", "mcp:crm:whoami"]);
    assert_has(
        output.stderr,
        &["needs the scope \"contacts admin\"", "add admin to the `scopes` of [connections.crm]"],
    );
    assert_eq!(fixture.grants(), json!(["client_credentials"]));
}

#[test]
fn a_code_from_another_issuer_is_not_sent_to_the_discovered_one() {
    let fixture = Fixture::new(3600);
    let other = format!("{}/auth", fixture.url);
    let server = Server::start(move |request| {
        let own = format!("http://{}", request.header("host").unwrap());
        Some(match request.path.strip_prefix("/login") {
            Some(query) => {
                let location = format!("{other}{query}&scope=openid");
                Response { status: 302, headers: vec![("location", location)], body: String::new() }
            }
            None => Response::ok(json!({
                "resource": own, "authorization_servers": [own], "issuer": own, "token_endpoint": format!("{own}/token"),
                "authorization_endpoint": format!("{own}/login"), "code_challenge_methods_supported": ["S256"],
                "registration_endpoint": own, "client_id": "person",
            })),
        })
    });
    fixture.set(&DISCOVERED.replace("URL", &server.url));
    assert_has(fixture.sign_in().expect(2).stderr, &["the sign-in did not come from it"]);
    assert!(server.requests().iter().all(|request| request.path != "/token"));
}

#[test]
fn a_code_from_a_page_at_another_origin_needs_iss_or_the_operators_issuer() {
    let page = Server::start(|_| Some(Response::ok(json!({ "client_id": "a" }))));
    for (setting, iss, code) in [("", "", 2), ("", "&iss=URL", 0), ("issuer = 'URL', ", "", 0)] {
        let server = describing_itself(json!({
            "authorization_endpoint": page.url, "registration_endpoint": page.url, "access_token": "made-up-token",
        }));
        let settings = DISCOVERED.replace("discover =", &format!("{setting}discover ="));
        let project = Project::new(&[("tenon.toml", &settings.replace("URL", &server.url))]);
        let mut connect = project.command(&["connect", "crm", "--no-open"]).spawn().unwrap();
        let mut stderr = BufReader::new(connect.stderr.take().unwrap()).lines().map(Result::unwrap);
        let link = stderr.nth(1).unwrap().replace("%3A", ":").replace("%2F", "/");
        let parameter = |name| link.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)).unwrap();
        let (host, path) = parameter("redirect_uri=http://").split_once('/').unwrap();
        let (state, iss) = (parameter("state="), iss.replace("URL", &server.url));
        let mut browser = TcpStream::connect(host).unwrap();
        let line = format!("GET /{path}?code=from-the-page&state={state}{iss} HTTP/1.1");
        browser.write_all(format!("{line}\r\nhost: {host}\r\n\r\n").as_bytes()).unwrap();
        let said: String = stderr.collect();
        assert_eq!(connect.wait().unwrap().code(), Some(code), "{said}");
        assert_eq!(said.contains("no `iss`"), code == 2, "{said}");
        assert_eq!(server.requests().iter().any(|request| request.body.contains("from-the-page")), code == 0);
    }
}

#[test]
fn an_mcp_server_gets_a_token_and_a_new_one_after_a_401() {
    let fixture = Fixture::new(3600);
    fixture.set(&format!(
        "mcp.crm = {{ url = 'URL/mcp', auth = 'crm' }}\n[connections.crm]\n{MACHINE}\n{WITH_SECRET}"
    ));
    fixture.project.write("workflows/ask.yaml", ASK_MCP);
    for grants in [1, 2] {
        let outcome = fixture.tenon(&["run", "ask", "--json"]).expect(0).json();
        assert_has(outcome["state"]["out"].to_string(), &["basic Bearer [redacted]"]);
        assert_eq!(fixture.grants().as_array().unwrap().len(), grants);
        fixture.control("revoke");
    }
    fixture.assert_nothing_leaked();
}

#[test]
fn bedrock_takes_sigv4_and_vertex_a_service_account() {
    let mut fixture = Fixture::new(3600);
    let account = json!({ "client_email": "robot@example.com", "private_key_id": "k1", "private_key": fixture.variables["RSA"] });
    fixture.variables.insert("ACCOUNT".into(), account.to_string());
    fixture.set(&format!(
        "grants.ask.model = true
        providers.bedrock = {{ base_url = 'URL/aws/v1', auth = 'aws' }}
        providers.vertex = {{ base_url = 'URL/vertex/v1/projects/p/locations/global/publishers/google', auth = 'google' }}
        [connections.aws]\n{BEDROCK}
        [connections.google]
        type = 'oauth2'
        grant = 'jwt_bearer'
        token_url = 'URL/assertion'
        key = '{{{{env.ACCOUNT}}}}'
        scopes = ['cloud']"
    ));
    fixture
        .project
        .write("tools/ask.yaml", "body: 'return host.model({ ...input, model: \"m\", prompt: \"Who?\" })'");
    for (provider, reply) in
        [("bedrock", "signed [redacted]"), ("vertex", "robot@example.com k1 cloud Bearer [redacted]")]
    {
        let input = json!({ "provider": provider }).to_string();
        assert_eq!(
            fixture.tenon(&["tool", "call", "ask", &input, "--json"]).expect(0).json()["result"],
            reply
        );
    }
    fixture.assert_nothing_leaked();
}
