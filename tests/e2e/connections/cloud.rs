//! Cloud identities. Every connection here names the mock, so that no test can reach a real metadata service.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use super::{CALL, Fixture, read_all};
use crate::agents::fixture::Fixture as Host;
use crate::support::{Project, Response, Server, assert_has};
use crate::tenants::fixture::message;

const EC2_ROLES: &str = "/latest/meta-data/iam/security-credentials/";
const GCP_TOKEN: &str = "/computeMetadata/v1/instance/service-accounts/default/token";
const AWS: &str = "type = 'aws_sigv4', region = 'eu-west-1', service = 'bedrock-mantle'";

fn status(status: u16) -> Response {
    Response { status, ..Response::ok("") }
}

/// The three services. Each refuses a request that lacks its header, and Google's numbers its tokens.
fn metadata(secret: &str) -> Server {
    let keys = json!({
        "Code": "Success", "AccessKeyId": "AKIDMADEUP", "SecretAccessKey": secret, "Token": "made-up-session",
        "Expiration": "2099-01-01T00:00:00Z",
    });
    let issued = AtomicU32::new(0);
    Server::start(move |request| {
        let has_session = request.header("x-aws-ec2-metadata-token") == Some("a-session");
        Some(match (request.method.as_str(), request.path.as_str()) {
            ("PUT", "/latest/api/token")
                if request.header("x-aws-ec2-metadata-token-ttl-seconds").is_some() =>
            {
                Response::ok("a-session")
            }
            ("GET", EC2_ROLES) if has_session => Response::ok("robot\n"),
            ("GET", path) if has_session && path == format!("{EC2_ROLES}robot") => Response::ok(&keys),
            ("GET", "/pod") if request.header("authorization") == Some("the-pods-token") => {
                Response::ok(&keys)
            }
            ("GET", path)
                if path.starts_with(GCP_TOKEN) && request.header("metadata-flavor") == Some("Google") =>
            {
                let token = format!("made-up-token-{}", issued.fetch_add(1, Ordering::SeqCst));
                Response::ok(json!({ "access_token": token, "expires_in": 3599, "token_type": "Bearer" }))
            }
            _ => status(401),
        })
    })
}

fn ask(provider: &str) -> String {
    format!(
        "body: 'return [1, 2].map(() => host.model({{ provider: \"{provider}\", model: \"m\", prompt: \"Who?\" }}))'"
    )
}

fn assert_not_stored(project: &Project, secrets: &[&str]) {
    let mut texts = Vec::new();
    read_all(project.path(), &mut texts);
    assert!(texts.iter().any(|text| text.contains("[redacted]")), "no echo was recorded");
    assert!(!texts.iter().any(|text| secrets.iter().any(|secret| text.contains(secret))));
}

#[test]
fn bedrock_is_signed_with_the_role_of_an_instance_or_of_a_container() {
    let mut fixture = Fixture::new(3600);
    let secret = fixture.variables["SECRET"].clone();
    let mock = metadata(&secret);
    let token_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&token_file, "the-pods-token\n").unwrap();
    fixture.variables.extend([
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI".into(), format!("{}/pod", mock.url)),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE".into(), token_file.path().display().to_string()),
    ]);
    fixture.project.write("tools/ask.yaml", ask("bedrock"));
    for source in
        [format!("metadata = 'ec2', metadata_url = '{}'", mock.url), "metadata = 'container'".into()]
    {
        fixture.set(&format!(
            "grants.ask.model = true
            providers.bedrock = {{ base_url = 'URL/aws/v1', auth = 'aws' }}
            connections.aws = {{ {AWS}, {source} }}"
        ));
        let replies = fixture.tenon(&["tool", "call", "ask", "--json"]).expect(0).json()["result"].take();
        assert_eq!(replies, json!(["signed [redacted]", "signed [redacted]"]));
    }
    let paths: Vec<_> = mock.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, ["/latest/api/token", EC2_ROLES, &format!("{EC2_ROLES}robot"), "/pod"]);
    assert_not_stored(&fixture.project, &[&secret, "made-up-session"]);
}

#[test]
fn vertex_gets_the_machines_token_and_a_new_one_after_a_401() {
    let mock = metadata("");
    let vertex = Server::start(|request| {
        let token = request.header("authorization").unwrap();
        let content = json!({ "role": "model", "parts": [{ "text": token }] });
        let reply = json!({ "candidates": [{ "content": content, "finishReason": "STOP" }] });
        let headers = vec![("content-type", "application/json".into())];
        Some(if token.ends_with("-0") { status(401) } else { Response { headers, ..Response::ok(reply) } })
    });
    let settings = format!(
        "grants.ask.model = true
        providers.vertex = {{ base_url = '{}/v1/projects/p/locations/global/publishers/google', auth = 'gcp' }}
        connections.gcp = {{ type = 'gcp_metadata', scopes = ['a', 'b'], metadata_url = '{}' }}",
        vertex.url, mock.url
    );
    let project = Project::new(&[("tools/ask.yaml", &ask("vertex")), ("tenon.toml", &settings)]);
    project.tenon(&["check"]).expect(0);
    assert!(mock.requests().is_empty());
    let replies = project.json(0, &["tool", "call", "ask"])["result"].take();
    assert_eq!(replies, json!(["Bearer [redacted]", "Bearer [redacted]"]));
    let paths: Vec<_> = mock.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, [(); 2].map(|()| format!("{GCP_TOKEN}?scopes=a%2Cb")));
    assert_not_stored(&project, &["made-up-token"]);
}

#[test]
fn a_service_that_gives_no_identity_is_explained_and_neither_followed_nor_quoted() {
    let (project, elsewhere) = (Project::new(&[]), metadata("made-up"));
    let target = format!("{}/latest/api/token", elsewhere.url);
    for (code, body, said) in [
        (404, String::new(), "answered 404"),
        (307, String::new(), "answered 307"),
        (200, json!({ "SecretAccessKey": 918_273_645 }).to_string(), "gave no credentials"),
        (200, "x".repeat(100_000), "up to 64 KB"),
    ] {
        let target = target.clone();
        let mock = Server::start(move |_| {
            Some(Response { status: code, headers: vec![("location", target.clone())], body: body.clone() })
        });
        let connection =
            format!("connections.aws = {{ {AWS}, metadata = 'ec2', metadata_url = '{}' }}", mock.url);
        let stderr = project.write("tenon.toml", connection).tenon(&["connect", "aws"]).expect(2).stderr;
        assert!(!stderr.contains("918273645"), "{stderr}");
        assert_has(stderr, &["connection `aws`", said]);
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn neither_a_tenant_nor_a_guest_reaches_the_machines_identity() {
    let (mock, host) = (metadata("made-up"), Host::new(&[]));
    let url = &mock.url;
    let served = host.serve(&format!(
        "connections.gcp = {{ type = 'gcp_metadata', metadata_url = '{url}' }}\ntenants.a.http = ['{url}/api']"
    ));
    let tenant = host.tenant(&served, "a");
    let aws = |metadata| json!({ "type": "aws_sigv4", "region": "a", "service": "s3", "metadata": metadata, "metadata_url": url });
    // Discovery would pass by the tenant's ceiling.
    let discovering = json!({
        "type": "oauth2", "grant": "client_credentials", "discover": url, "issuer": url, "client_id": "a",
        "client_secret": "{{var.SECRET}}",
    });
    for settings in
        [aws("ec2"), aws("container"), json!({ "type": "gcp_metadata", "metadata_url": url }), discovering]
    {
        assert_has(
            message(&tenant.put(400, "connections/own", settings.to_string())),
            &["only the operator"],
        );
    }
    tenant.put(200, "tools/call", CALL);
    tenant.put(
        204,
        "grants/call",
        json!({"http": [{"url": format!("{url}/api"), "auth": "gcp"}]}).to_string(),
    );
    for (path, said) in [("/api", "there is no connection `gcp`"), (GCP_TOKEN, "may not")] {
        assert_has(message(&tenant.call("call", json!({ "url": format!("{url}{path}") }))), &[said]);
    }
    assert!(mock.requests().is_empty());
}
