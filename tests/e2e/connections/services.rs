//! `auth` in `[mcp.NAME]` and `[providers.NAME]`.

use serde_json::json;

use super::Fixture;
use super::oauth::{MACHINE, WITH_SECRET};
use super::signatures::BEDROCK;
use crate::support::{Project, Response, Server, assert_has};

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

#[test]
fn discovery_refuses_a_private_address_and_metadata_about_another_server() {
    let (project, private) = (Project::new(&[]), Server::start(|_| Some(Response::ok("{}"))));
    let secure = private.url.replace("http:", "https:");
    for (changes, said) in [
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
        (json!({}), "registers no clients"),
    ] {
        let server = Server::start(move |request| {
            let own = format!("http://{}", request.header("host").unwrap());
            let mut metadata = json!({
                "resource": own, "authorization_servers": [own], "issuer": own, "authorization_endpoint": own,
                "token_endpoint": own, "code_challenge_methods_supported": ["S256"],
            });
            metadata.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            Some(Response::ok(metadata))
        });
        project.write("tenon.toml", DISCOVERED.replace("URL", &server.url));
        assert_has(project.tenon(&["connect", "crm", "--no-open"]).expect(2).stderr, &[said]);
    }
    assert!(private.requests().is_empty());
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
            })),
        })
    });
    fixture.set(
        &DISCOVERED.replace("URL", &server.url).replace("discover =", "client_id = 'person', discover ="),
    );
    assert_has(fixture.sign_in().expect(2).stderr, &["the sign-in did not come from it"]);
    assert!(server.requests().iter().all(|request| request.path != "/token"));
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
