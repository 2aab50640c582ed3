//! The types that need no authorization server, and `host.sign`.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};

use super::{CALL, Fixture, Running};
use crate::support::{Project, Response, Server, assert_has, wait_until};

pub const BEDROCK: &str = "type = 'aws_sigv4'\nregion = 'eu-west-1'\nservice = 'bedrock-mantle'
access_key_id = 'AKIDMADEUP'\nsecret_access_key = '{{env.SECRET}}'\nsession_token = 'made-up-session'";

fn call(project: &Project, input: &Value) -> Value {
    project.json(0, &["tool", "call", "call", &input.to_string()])["result"].take()
}

/// An HMAC by Node's own library.
fn hmac(algorithm: &str, key: &str, message: &str, encoding: &str) -> String {
    let script =
        "const [a, k, m, e] = process.argv.slice(1); require('crypto').createHmac(a, k).update(m).digest(e)";
    let output =
        Command::new("node").args(["-p", script, algorithm, key, message, encoding]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn each_entry_gets_its_own_credential_and_a_redirect_carries_none_away() {
    let elsewhere = Server::start(|_| Some(Response::ok("made-up-key a-made-up-password")));
    let target = elsewhere.url.clone();
    let server = Server::start(move |request| {
        Some(match request.path.as_str() {
            "/basic/away" => {
                Response { status: 302, headers: vec![("location", target.clone())], body: String::new() }
            }
            _ => Response::ok(request.header("authorization").unwrap_or_default()),
        })
    });
    let (url, other) = (&server.url, &elsewhere.url);
    let settings = format!(
        "grants.call.http = ['{other}', {{ url = '{url}/basic', auth = 'login' }},
            {{ url = '{url}/plain', auth = 'plain' }}, {{ url = '{url}/timed', auth = 'timed', query.v = '2' }}]
        connections.login = {{ type = 'basic', username = 'ana', password = 'a-made-up-password' }}
        connections.plain = {{ type = 'hmac', secret = 'made-up-key' }}
        [connections.timed]
        type = 'hmac'
        secret = '6f746865722d6b6579'
        secret_encoding = 'hex'
        algorithm = 'sha512'
        encoding = 'base64'
        header = 'X-Sign'
        prefix = 'v1='
        message = '{{timestamp_ms}}{{method}} {{path_and_query}} {{body}}'
        timestamp_header = 'X-Time'"
    );
    let project = Project::new(&[("tools/call.yaml", CALL), ("tenon.toml", &settings)]);
    let options = json!({ "method": "POST", "body": "chá", "headers": { "x-signature": "mine", "authorization": "mine" } });
    let send = |path: &str| {
        call(&project, &json!({ "url": format!("{url}{path}"), "options": options }))["text"].take()
    };
    let texts = ["/basic", "/plain", "/timed?a=b%20c", "/basic/away"].map(send);
    assert_eq!(texts, ["Basic [redacted]", "mine", "mine", "[redacted] [redacted]"]);

    let sent = server.requests();
    assert_eq!(sent[0].header("authorization"), Some("Basic YW5hOmEtbWFkZS11cC1wYXNzd29yZA=="));
    assert_eq!(sent[1].header("x-signature").unwrap(), hmac("sha256", "made-up-key", "chá", "hex"));
    let time = sent[2].header("x-time").unwrap();
    assert!((time.parse::<i64>().unwrap() / 1000 - crate::triggers::now()).abs() < 120);
    let signature = hmac("sha512", "other-key", &format!("{time}POST /timed?a=b%20c&v=2 chá"), "base64");
    assert_eq!(sent[2].header("x-sign").unwrap(), format!("v1={signature}"));
    assert_eq!(elsewhere.requests()[0].header("authorization"), None);
}

#[test]
fn jose_accepts_a_jwt_of_each_algorithm() {
    let fixture = Fixture::new(3600);
    let connection = |algorithm: &str, key: &str| {
        format!(
            "{{ type = 'jwt', algorithm = '{algorithm}', key = '{{{{env.{key}}}}}', key_id = 'k1', \
             claims = {{ iss = 7, aud = ['a'] }}, lifetime_seconds = 600 }}"
        )
    };
    let keys = [
        ("HS256", "SECRET"),
        ("HS384", "SECRET"),
        ("HS512", "SECRET"),
        ("RS256", "RSA_PKCS1"),
        ("RS384", "RSA"),
        ("RS512", "RSA"),
        ("PS256", "RSA"),
        ("PS384", "RSA"),
        ("PS512", "RSA"),
        ("ES256", "P256"),
        ("ES384", "P384"),
        ("EdDSA", "ED25519"),
    ];
    for (algorithm, key) in keys {
        fixture.set(&format!(
            "grants.call.http = [{{ url = 'URL', auth = 'c' }}]\nconnections.c = {}",
            connection(algorithm, key)
        ));
        let seen = fixture.call("/jwt");
        assert_eq!(
            json!([seen["alg"], seen["kid"], seen["iss"], seen["aud"]]),
            json!([algorithm, "k1", 7, ["a"]])
        );
        assert_eq!(seen["exp"].as_i64().unwrap() - seen["iat"].as_i64().unwrap(), 600);
        assert!(seen["echo"].as_str().unwrap().ends_with(".[redacted]"), "{seen}");
    }
    for (algorithm, key) in
        [("ES256", "RSA"), ("HS256", "RSA"), ("RS256", "SECRET"), ("RS256", "RSA_SHORT"), ("ES384", "P256")]
    {
        fixture.set(&format!("connections.c = {}", connection(algorithm, key)));
        assert_has(fixture.tenon(&["connect", "c"]).expect(2).stderr, &["does not suit", algorithm]);
    }
}

#[test]
fn aws4_agrees_on_the_signature_of_a_service_other_than_s3() {
    let fixture = Fixture::new(3600);
    fixture.connect_with(BEDROCK);
    for path in ["/aws", "/aws/model/a.b:0/x%20y/?b=2&a=é+*&flag&a-b=", "/aws//a%2Fb"] {
        assert_eq!(fixture.call(path)["status"], 200, "{path}");
    }
    fixture.connect_with(&BEDROCK.replace("{{env.SECRET}}", "a-wrong-secret"));
    assert_eq!(fixture.call("/aws")["status"], 403);
}

/// Starts SeaweedFS with one identity, and returns the address of its S3 API and the sockets that it leaves.
fn s3(folder: &std::path::Path) -> (Running, String, Vec<String>) {
    let identity = json!({
        "name": "tenon", "actions": ["Admin", "Read", "Write", "List"],
        "credentials": [{ "accessKey": "AKIDMADEUP", "secretKey": "a-made-up-secret" }],
    });
    fs::write(folder.join("s3.json"), json!({ "identities": [identity] }).to_string()).unwrap();
    let cache =
        env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let installed = cache.join("tenon-dev/seaweedfs/bin/weed");
    let mut command = Command::new(if installed.exists() { installed } else { "weed".into() });
    command.current_dir(folder).env("TMPDIR", folder).stdout(Stdio::null()).stderr(Stdio::null());
    command.args(
        "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=8 -s3 \
         -s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket=s3.sock -filer.localSocket=filer.sock"
            .split(' '),
    );
    let listeners = [(); 8].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
    let mut sockets = Vec::new();
    for (part, ports) in ["s3", "master", "volume", "filer"].into_iter().zip(ports.chunks(2)) {
        command.arg(format!("-{part}.port={}", ports[0])).arg(format!("-{part}.port.grpc={}", ports[1]));
        sockets.push(format!("/tmp/seaweedfs-{part}-grpc-{}.sock", ports[1]));
    }
    let server = Running(command.spawn().expect("scripts/install-seaweedfs has been run"));
    wait_until("SeaweedFS listens", || std::net::TcpStream::connect(("127.0.0.1", ports[0])).is_ok());
    (server, format!("http://127.0.0.1:{}", ports[0]), sockets)
}

#[test]
fn a_real_s3_server_accepts_signed_requests_and_refuses_a_wrong_key() {
    let (folder, project) = (tempfile::tempdir().unwrap(), Project::new(&[("tools/call.yaml", CALL)]));
    let (_server, url, sockets) = s3(folder.path());
    let set_key = |key: &str| {
        let connection =
            "type = 'aws_sigv4'\nregion = 'us-east-1'\nservice = 's3'\naccess_key_id = 'AKIDMADEUP'";
        let grant = format!("grants.call.http = [{{ url = '{url}', auth = 's3' }}]");
        project.write(
            "tenon.toml",
            format!("{grant}\n[connections.s3]\n{connection}\nsecret_access_key = '{key}'"),
        );
    };
    let send = |path: &str, options: Value| {
        call(&project, &json!({ "url": format!("{url}{path}"), "options": options }))
    };
    set_key("a-made-up-secret");
    assert_eq!(send("/reports", json!({ "method": "PUT" }))["status"], 200);
    for key in ["plain.txt", "2027/März (1)+a=b&c!*'.txt"] {
        let options =
            json!({ "method": "PUT", "body": key, "headers": { "x-amz-meta-note": "two  spaces" } });
        assert_eq!(send(&format!("/reports/{key}"), options)["status"], 200, "{key}");
        assert_eq!(send(&format!("/reports/{key}"), json!({})), json!({ "status": 200, "text": key }));
    }
    assert_has(send("/reports?prefix=2027/März+(&list-type=2", json!({}))["text"].take(), &["<KeyCount>1<"]);
    set_key("a-wrong-secret");
    assert_has(send("/reports/plain.txt", json!({}))["text"].take(), &["SignatureDoesNotMatch"]);
    sockets
        .into_iter()
        .filter(|socket| fs::exists(socket).unwrap())
        .for_each(|it| fs::remove_file(it).unwrap());
}

#[test]
fn a_guest_signs_only_with_a_granted_key_and_a_resumed_one_sees_the_same_signature() {
    let body = "body: |\n  const signature = host.sign('shop', 'chá').toHex();\n  return [signature, host.ask('Go on?')];";
    let project = Project::new(&[("tools/sign.yaml", body)]);
    let set = |grant: &str, key: &str| {
        project.write(
            "tenon.toml",
            format!("connections.shop = {{ type = 'hmac', secret = '{key}' }}\n{grant}"),
        );
    };
    set("", "made-up-key");
    let denied = project.json(1, &["tool", "call", "sign"])["error"].take();
    assert_eq!(denied["kind"], "denied");
    assert_has(denied["message"].clone(), &["sign = [\"shop\"]", "[grants.sign]"]);

    set("grants.sign.sign = ['shop']", "made-up-key");
    let paused = project.json(3, &["tool", "call", "sign"]);
    set("grants.sign.sign = ['shop']", "another-key");
    let resumed = project.json(0, &["resume", paused["run_id"].as_str().unwrap(), "yes"]);
    assert_eq!(resumed["state"]["result"], json!([hmac("sha256", "made-up-key", "chá", "hex"), "yes"]));
}
