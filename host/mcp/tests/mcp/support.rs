use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tenon_access::{Secrets, SendError};
use tenon_base::FaultKind;
use tenon_mcp::{ServerConfig, Servers};

pub const SECRET: &str = "s3cr3t-value-91";
pub const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/scripted.mjs");

/// A folder and its servers, with the secret `KEY`.
pub struct Project {
    pub folder: TempDir,
    pub servers: Servers,
}

impl Project {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { servers: Servers::new(folder.path(), Secrets::from_map([("KEY", SECRET)])), folder }
    }

    pub async fn call(
        &self,
        config: &ServerConfig,
        tool: &str,
        arguments: Value,
    ) -> Result<Value, SendError> {
        self.servers.call("test", config, tool, arguments).await
    }

    /// Calls a tool that takes no arguments.
    pub async fn run(&self, config: &ServerConfig, tool: &str) -> Result<Value, SendError> {
        self.call(config, tool, Value::Null).await
    }

    pub async fn names(&self, config: &ServerConfig) -> Vec<String> {
        self.servers.tools("test", config).await.unwrap().into_iter().map(|tool| tool.name).collect()
    }

    /// The rest of each event of the scripted server that begins so.
    pub fn events(&self, prefix: &str) -> Vec<String> {
        let log = std::fs::read_to_string(self.folder.path().join("events.log")).unwrap_or_default();
        log.lines().filter_map(|line| Some(line.strip_prefix(prefix)?.trim().to_owned())).collect()
    }
}

pub fn config(table: Value) -> ServerConfig {
    serde_json::from_value(table).unwrap()
}

pub fn scripted(mode: &str) -> ServerConfig {
    config(json!({"command": "node", "args": [SCRIPT, mode], "env": {"KEY": "{{env.KEY}}"}}))
}

pub fn reference_server(name: &str) -> String {
    let path = format!("{}/../../tests/mcp-servers/node_modules/.bin/{name}", env!("CARGO_MANIFEST_DIR"));
    assert!(Path::new(&path).exists(), "run `npm ci` in tests/mcp-servers");
    path
}

#[track_caller]
pub fn assert_fails(
    result: Result<Value, SendError>,
    kind: FaultKind,
    maybe_delivered: bool,
    parts: &[&str],
) {
    let error = result.unwrap_err();
    assert_eq!((error.fault.kind, error.maybe_delivered), (kind, maybe_delivered), "{error}");
    assert!(parts.iter().all(|part| error.fault.message.contains(part)), "{error}");
    assert!(!error.fault.message.contains(SECRET) && !error.fault.message.contains('\x1b'), "{error}");
}

pub async fn eventually(what: &str, happened: impl Fn() -> bool) {
    for _ in 0..1500 {
        if happened() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("gave up waiting until {what}");
}

/// A child that is killed when dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Starts an HTTP server that prints its port, and returns that.
pub fn listen(command: &mut Command) -> (Running, u16) {
    let mut server = Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines().map_while(Result::ok);
    let port = lines.find_map(|line| line.parse().ok()).expect("the server listens");
    std::thread::spawn(move || lines.count());
    (server, port)
}
