//! Each way in which TLS fails, through each client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread;

use crate::support::{CommandOutput, Project, assert_has};

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

pub struct TlsServer(Child);

impl Drop for TlsServer {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

fn openssl(project: &Project, arguments: &str) -> Command {
    let mut command = Command::new("openssl");
    command.args(arguments.split_whitespace()).current_dir(project.path());
    command
}

fn make(project: &Project, arguments: &str) {
    CommandOutput::from(openssl(project, arguments).output().unwrap()).expect(0);
}

/// A project whose commands trust the issuer `ours`, and not `theirs`.
pub fn with_issuers() -> Project {
    let project = Project::new(&[]);
    for name in ["ours", "theirs"] {
        make(&project, &format!("req -x509 {NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.crt"));
    }
    project
}

pub fn issue(project: &Project, issuer: &str, host: &str, days: i32) {
    project.write("extensions", format!("subjectAltName = {host}"));
    make(project, &format!("req -new {NEW_KEY} -subj /CN=server -keyout server.key -out server.csr"));
    let signer = format!("-CA {issuer}.crt -CAkey {issuer}.key -set_serial 1");
    make(
        project,
        &format!("x509 -req -in server.csr {signer} -days {days} -extfile extensions -out server.crt"),
    );
}

/// The server, and its `HOST:PORT`.
pub fn serve(project: &Project, name: &str) -> (TlsServer, String) {
    let mut command =
        openssl(project, &format!("s_server -accept 127.0.0.1:0 -www -cert {name}.crt -key {name}.key"));
    let mut server = TlsServer(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.as_mut().unwrap()).lines();
    let address = lines.find_map(|line| Some(line.unwrap().strip_prefix("ACCEPT ")?.to_owned())).unwrap();
    (server, address)
}

fn run(project: &Project, address: &str, arguments: &[&str]) -> CommandOutput {
    let url = format!("https://{address}");
    let settings = format!(
        "[grants.get]\nhttp = ['{url}']\n[mcp.remote]\nurl = '{url}/mcp'\n\
         [providers.openai]\nbase_url = '{url}/v1'\nmax_retries = 0"
    );
    project.write("tenon.toml", settings).write("agents/a.yaml", "provider: openai\nmodel: m");
    project.write("tools/get.yaml", format!("body: return (await fetch('{url}')).status"));
    let mut command = project.command(arguments);
    command.env("SSL_CERT_FILE", project.path().join("ours.crt")).env("OPENAI_API_KEY", "none");
    command.output().unwrap().into()
}

#[track_caller]
fn assert_every_client_says(project: &Project, address: &str, parts: &[&str]) {
    let plugin = format!("https://{address}/p.wasm");
    let commands: [&[&str]; 4] = [
        &["tool", "call", "get"],
        &["chat", "a", "Hi"],
        &["tool", "call", "mcp:remote:any"],
        &["plugin", "inspect", &plugin],
    ];
    for command in commands {
        let said = run(project, address, command).stderr;
        assert_has(&*said, parts);
        assert!(!said.contains("and port"), "{said}");
    }
}

#[test]
fn a_bad_certificate_is_named_with_its_remedy() {
    let project = with_issuers();
    for (issuer, host, days, parts) in [
        ("theirs", "IP:127.0.0.1", 1, ["not from a trusted issuer", "SSL_CERT_FILE"]),
        ("ours", "IP:127.0.0.1", -1, ["has expired", "renewed"]),
        ("ours", "DNS:other.test", 1, ["for another host name", "subjectAltName"]),
    ] {
        issue(&project, issuer, host, days);
        let (_server, address) = serve(&project, "server");
        assert_every_client_says(&project, &address, &parts);
    }
    let (_server, address) = serve(&project, "theirs");
    assert_every_client_says(&project, &address, &["self-signed", "CA:FALSE"]);

    // The remedy works.
    issue(&project, "ours", "IP:127.0.0.1", 1);
    let (_server, address) = serve(&project, "server");
    assert_eq!(run(&project, &address, &["tool", "call", "get"]).expect(0).stdout.trim(), "200");
}

#[test]
fn plain_http_behind_an_https_address_is_named() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            _ = stream.read(&mut [0; 4096]);
            _ = stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
        }
    });
    assert_every_client_says(&with_issuers(), &address, &["does not speak TLS", "http://"]);
}
