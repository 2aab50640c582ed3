//! Connections, against oidc-provider, SeaweedFS and other programs that check what Tenon sends.

mod cloud;
mod oauth;
mod services;
mod settings;
mod signatures;
mod tenants;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{CommandOutput, Project, repository};

/// A tool that sends `input.url`, and returns the JSON or the text that comes back, with the status.
const CALL: &str = "body: |
  const response = await fetch(input.url, input.options), text = await response.text();
  return { status: response.status, ...(text.startsWith('{') ? JSON.parse(text) : { text }) };";

/// A child process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// `tests/oauth/server.mjs`, and a project that has its keys in the environment.
struct Fixture {
    url: String,
    variables: BTreeMap<String, String>,
    project: Project,
    _server: Running,
}

impl Fixture {
    fn new(token_seconds: u32) -> Self {
        let mut command = node("server.mjs");
        command
            .arg(token_seconds.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = Running(command.spawn().unwrap());
        let line = BufReader::new(server.0.stdout.take().unwrap()).lines().next();
        let mut ready: Value =
            line.expect("scripts/test has installed tests/oauth").unwrap().parse().unwrap();
        Self {
            url: ready["url"].as_str().unwrap().to_owned(),
            variables: serde_json::from_value(ready["variables"].take()).unwrap(),
            project: Project::new(&[("tools/call.yaml", CALL)]),
            _server: server,
        }
    }

    /// Writes the settings, in which `URL` stands for the server's address.
    fn set(&self, settings: &str) {
        self.project.write("tenon.toml", settings.replace("URL", &self.url));
    }

    /// Grants the whole server to `call`, with the connection `crm`.
    fn connect_with(&self, connection: &str) {
        self.set(&format!(
            "grants.call.http = [{{ url = 'URL', auth = 'crm' }}]\n[connections.crm]\n{connection}"
        ));
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.project.command(arguments);
        command.envs(&self.variables);
        command
    }

    fn tenon(&self, arguments: &[&str]) -> CommandOutput {
        self.command(arguments).output().unwrap().into()
    }

    fn start_call(&self, path: &str) -> Child {
        let input =
            json!({ "url": format!("{}{path}", self.url), "options": { "method": "POST", "body": "chá" } });
        self.command(&["tool", "call", "call", &input.to_string(), "--json"]).spawn().unwrap()
    }

    #[track_caller]
    fn call(&self, path: &str) -> Value {
        finish(self.start_call(path), 0)["result"].take()
    }

    #[track_caller]
    fn failure(&self, path: &str) -> Value {
        finish(self.start_call(path), 1)["error"]["message"].take()
    }

    /// Runs `tenon connect crm`, and acts as the person whom it asks.
    fn sign_in(&self) -> CommandOutput {
        let mut child = self.command(&["connect", "crm", "--no-open"]).spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        let [advice, link] = [(); 2].map(|()| stderr.by_ref().lines().next().expect("a prompt").unwrap());
        let code = advice.split_once("the code ").and_then(|(_, rest)| rest.split(' ').next());
        assert!(
            node("browser.mjs").arg(link.trim()).args(code).output().unwrap().status.success(),
            "{advice}"
        );
        let stderr = std::io::read_to_string(stderr).unwrap();
        CommandOutput { stderr, ..child.wait_with_output().unwrap().into() }
    }

    /// Uses one of the server's routes for tests.
    fn control(&self, route: &str) -> Value {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        write!(stream, "GET /{route} HTTP/1.0\r\n\r\n").unwrap();
        std::io::read_to_string(stream).unwrap().split_once("\r\n\r\n").unwrap().1.parse().unwrap()
    }

    fn grants(&self) -> Value {
        self.control("log")["grants"].take()
    }

    /// Searches every file of the project, and each run's trace, for every token and for the client's secret.
    fn assert_nothing_leaked(&self) {
        let mut texts = Vec::new();
        read_all(self.project.path(), &mut texts);
        let runs = self.tenon(&["runs", "list", "--json"]).expect(0).json();
        for run in runs.as_array().unwrap().iter().take(3) {
            texts.push(
                self.tenon(&["runs", "show", run["run_id"].as_str().unwrap(), "--json"]).expect(0).stdout,
            );
        }
        assert!(texts.iter().any(|text| text.contains("[redacted]")), "no echo was recorded");
        let tokens: Vec<String> = serde_json::from_value(self.control("log")["tokens"].take()).unwrap();
        for secret in tokens.iter().chain([&self.variables["SECRET"]]) {
            assert!(!texts.iter().any(|text| text.contains(secret)), "{secret} is kept in the clear");
        }
    }
}

fn node(script: &str) -> Command {
    let mut command = Command::new("node");
    command.arg(repository().join("tests/oauth").join(script));
    command
}

#[track_caller]
fn finish(child: Child, code: i32) -> Value {
    CommandOutput::from(child.wait_with_output().unwrap()).expect(code).json()
}

fn read_all(folder: &Path, texts: &mut Vec<String>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            read_all(&path, texts);
        } else if path.is_file() {
            texts.push(String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned());
        }
    }
}
