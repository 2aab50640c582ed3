//! A served project, and an HTTP client that sends exactly what it is told to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{CommandOutput, Project, wait_until};

pub const OPERATOR: &str = "the-operators-own-token";
pub const STREAM: (&str, &str) = ("accept", "text/event-stream");

/// Asks for a name, and greets it.
pub const ASK: (&str, &str) = (
    "workflows/ask.yaml",
    "nodes:
  - {id: start, type: start, next: ask}
  - {id: ask, type: human, data: {prompt: 'Who?', output_key: name}, next: end}
  - {id: end, type: stop, data: {reply: 'Hello {{name}}'}}",
);

/// A workflow that waits, and then replies `woke`.
pub fn sleeper(seconds: f64) -> String {
    format!(
        "nodes:
  - {{id: start, type: start, next: nap}}
  - {{id: nap, type: delay, data: {{seconds: {seconds}}}, next: end}}
  - {{id: end, type: stop, data: {{reply: woke}}}}"
    )
}

/// A workflow that sleeps for ten minutes under a time limit, and so keeps its place and its memory.
pub fn resident_sleeper() -> String {
    sleeper(600.0).replace("next: end}", "next: end, timeout_ms: 700000}")
}

/// A workflow that replies with what a tool gives for the message.
pub fn caller_of(tool: &str) -> String {
    format!(
        "nodes:
  - {{id: start, type: start, next: call}}
  - {{id: call, type: tool, data: {{tool_ref: {tool}, parameters: {{text: '{{{{input}}}}'}}}}, next: end}}
  - {{id: end, type: stop, data: {{reply: '{{{{tool_result.result}}}}'}}}}"
    )
}

/// A project made from a template.
pub fn template(id: &str) -> Project {
    let project = Project::new(&[]);
    project.tenon(&["init", "--template", id]).expect(0);
    project
}

/// The server's process, which is killed on drop. It derefs to the operator's client.
pub struct Served {
    child: Option<Child>,
    client: Client,
}

#[derive(Clone)]
pub struct Client {
    /// `127.0.0.1:PORT`
    pub address: String,
    pub token: String,
}

pub struct Reply {
    pub status: u16,
    headers: Vec<(String, String)>,
    reader: BufReader<TcpStream>,
    /// Of a chunked body, what has been read and not yet taken.
    pending: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub id: String,
    pub event: String,
    pub data: Value,
}

impl Served {
    pub fn start(project: &Project, arguments: &[&str]) -> Self {
        let mut command = project.command(&[&["serve", "--listen", "0", "--json"], arguments].concat());
        Self::spawn(command.env("TENON_TOKEN", OPERATOR))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let started: Value = serde_json::from_str(&line).unwrap_or_default();
        let Some(url) = started["url"].as_str() else { panic!("{line} {:?}", child.wait_with_output()) };
        let token = started["token"].as_str().unwrap_or(OPERATOR).to_owned();
        Self { child: Some(child), client: Client { address: url.replace("http://", ""), token } }
    }

    /// A client with a new token of these scopes, which is named after them.
    pub fn with_scopes(&self, project: &Project, scopes: &str) -> Client {
        let added = project.json(0, &["token", "add", &scopes.replace(',', "-"), "--scope", scopes]);
        self.with_token(added["token"].as_str().unwrap())
    }

    pub fn pid(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.pid());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    pub fn stop(self) -> CommandOutput {
        self.signal("TERM");
        self.finish()
    }

    pub fn finish(mut self) -> CommandOutput {
        self.child.take().unwrap().wait_with_output().unwrap().into()
    }

    /// The most memory that it has had resident, in megabytes.
    pub fn peak_mb(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1000
    }
}

impl std::ops::Deref for Served {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Client {
    pub fn with_token(&self, token: &str) -> Self {
        Self { address: self.address.clone(), token: token.to_owned() }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream
    }

    /// Sends a request such as `GET /api/runs`. `headers` replace the usual ones; an empty one is left out.
    pub fn write(&self, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> TcpStream {
        let (bearer, length) = (format!("Bearer {}", self.token), body.as_ref().len().to_string());
        let usual = [("host", &*self.address), ("authorization", &bearer), ("content-length", &length)];
        let usual = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let headers = usual.chain(headers).filter(|(_, value)| !value.is_empty());
        let head: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = self.connect();
        stream
            .write_all(&[format!("{line} HTTP/1.1\r\n{head}\r\n").as_bytes(), body.as_ref()].concat())
            .unwrap();
        stream
    }

    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
        Reply::read(self.write(line, headers, body))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send(&format!("GET {path}"), &[], "").json(200)
    }

    #[track_caller]
    pub fn post(&self, status: u16, path: &str, body: Value) -> Value {
        self.send(&format!("POST {path}"), &[], body.to_string()).json(status)
    }

    #[track_caller]
    pub fn run(&self, workflow: &str, message: &str) -> Value {
        self.post(200, "/api/runs", json!({ "workflow": workflow, "message": message }))
    }

    #[track_caller]
    pub fn begin(&self, workflow: &str, id: &str) {
        self.post(202, "/api/runs", json!({ "workflow": workflow, "id": id, "background": true }));
    }

    /// The run, once it has this status.
    pub fn until(&self, id: &str, status: &str) -> Value {
        let mut run = Value::Null;
        wait_until(&format!("run {id} is {status}"), || {
            run =
                serde_json::from_slice(&self.send(&format!("GET /api/runs/{id}"), &[], "").bytes()).unwrap();
            run["status"] == status
        });
        run
    }

    pub fn follow(&self, id: &str, after: &str) -> Reply {
        self.send(&format!("GET /api/runs/{id}/events"), &[("last-event-id", after)], "")
    }

    /// `line` is a metric without its prefix, and its value.
    pub fn until_metric(&self, line: &str) {
        wait_until(line, || self.metrics().contains(&format!("tenon_{line}\n")));
    }

    pub fn metrics(&self) -> String {
        String::from_utf8(self.send("GET /metrics", &[], "").bytes()).unwrap()
    }
}

impl Reply {
    pub fn read(stream: TcpStream) -> Self {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let status = head.first().expect("there is a response").split(' ').nth(1).unwrap().parse().unwrap();
        let headers = head.iter().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        Self { status, headers, reader, pending: Vec::new() }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn bytes(mut self) -> Vec<u8> {
        let mut body = vec![0; self.header("content-length").parse().unwrap_or(0)];
        self.reader.read_exact(&mut body).unwrap();
        body
    }

    /// Expects this status. No body is null.
    #[track_caller]
    pub fn json(self, status: u16) -> Value {
        let (actual, body) = (self.status, self.bytes());
        assert_eq!(actual, status, "{:.2000}", String::from_utf8_lossy(&body));
        if body.is_empty() { Value::Null } else { serde_json::from_slice(&body).unwrap() }
    }

    /// Expects this status, and returns the error's message.
    #[track_caller]
    pub fn refusal(self, status: u16) -> Value {
        self.json(status)["error"]["message"].take()
    }

    /// The events up to the first with this name.
    pub fn through(&mut self, name: &str) -> Vec<Sent> {
        let mut events = Vec::new();
        while events.last().is_none_or(|last: &Sent| last.event != name) {
            events.push(self.next().unwrap_or_else(|| panic!("no `{name}` after {events:?}")));
        }
        events
    }

    /// False at the end of the body.
    fn read_chunk(&mut self) -> bool {
        let mut line = String::new();
        self.reader.read_line(&mut line).unwrap();
        let length = usize::from_str_radix(line.trim(), 16).expect("the stream ends properly");
        let mut chunk = vec![0; length + 2];
        self.reader.read_exact(&mut chunk).unwrap();
        self.pending.extend(&chunk[..length]);
        length > 0
    }
}

/// The events of a stream.
impl Iterator for Reply {
    type Item = Sent;

    fn next(&mut self) -> Option<Sent> {
        assert_eq!((self.status, self.header("content-type")), (200, "text/event-stream"));
        loop {
            let pending = String::from_utf8_lossy(&self.pending).into_owned();
            let Some((block, _)) = pending.split_once("\n\n") else {
                self.read_chunk().then_some(())?;
                continue;
            };
            self.pending.drain(..block.len() + 2);
            let field = |name| block.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
            if !block.starts_with(':') && block != "data: [DONE]" {
                let data = serde_json::from_str(field("data: ")).unwrap();
                return Some(Sent { id: field("id: ").to_owned(), event: field("event: ").to_owned(), data });
            }
        }
    }
}

/// One field of each element.
pub fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|element| element[field].clone()).collect()
}

/// The element whose `name` this is.
#[track_caller]
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|element| element["name"] == name);
    found.unwrap_or_else(|| panic!("no `{name}` in {list}"))
}
