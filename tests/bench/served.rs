//! A server's process, and a client that costs the shared cores little.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::measure::{WEATHER, tenon};

pub const TOKEN: &str = "benchmark";

/// Killed on drop.
pub struct Served {
    child: Child,
    address: String,
}

/// One connection that stays open.
pub struct Client {
    stream: BufReader<TcpStream>,
    address: String,
    pub token: String,
}

impl Served {
    pub fn tenon(project: &Path) -> Self {
        Self::start(tenon(project, &["serve", "--listen", "0", "--json"]).env("TENON_TOKEN", TOKEN))
    }

    pub fn start(command: &mut Command) -> Self {
        let (mut child, mut line) = (command.stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let started: Value = serde_json::from_str(&line).expect("the server prints its address");
        Self { child, address: started["url"].as_str().unwrap().replace("http://", "") }
    }

    pub fn client(&self) -> Client {
        Client::connect(&self.address)
    }

    /// The processor time that the server has used. Linux counts it in hundredths of a second.
    pub fn cpu_seconds(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
        fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
    }

    /// A field of `/proc/PID/status`, such as `VmHWM` for the peak.
    pub fn memory_mb(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.trim_matches(|letter: char| !letter.is_ascii_digit()).parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Client {
    pub fn connect(address: &str) -> Self {
        let stream = BufReader::new(TcpStream::connect(address).unwrap());
        Self { stream, address: address.to_owned(), token: TOKEN.to_owned() }
    }

    /// Starts a run about Lisbon, and does not wait for it.
    pub fn ask(&mut self, workflow: &str) {
        self.send("POST /api/runs", "*/*", &format!(r#"{{"workflow":"{workflow}","message":"Lisbon"}}"#));
    }

    pub fn expect_weather(&mut self) {
        let (_, body) = self.receive();
        assert!(body.contains(r#""status":"completed""#) && body.contains(WEATHER), "{body}");
    }

    /// The JSON that answers `request`, which is a method and a path.
    pub fn call(&mut self, request: &str, body: &Value) -> Value {
        self.send(request, "application/json", &body.to_string());
        let (status, body) = self.receive();
        assert!(status < 300, "{request}: {status} {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// The result of an MCP tool.
    pub fn call_mcp(&mut self, name: &str, arguments: Value) -> Value {
        let params = json!({ "name": name, "arguments": arguments });
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        self.send("POST /mcp", "application/json, text/event-stream", &message.to_string());
        let (_, body) = self.receive();
        let answer = body.lines().rev().find_map(|line| line.strip_prefix("data: ")).unwrap_or(&body);
        serde_json::from_str::<Value>(answer).unwrap_or_else(|_| panic!("{body}"))["result"].take()
    }

    pub fn send(&mut self, request: &str, accept: &str, body: &str) {
        self.try_send(request, accept, body).unwrap();
    }

    /// The status and the body of the response, or `None` if the server has closed the connection. It may do so
    /// after it refuses a request whose body it has not read.
    pub fn exchange(&mut self, request: &str, body: &str) -> Option<(u16, String)> {
        self.try_send(request, "application/json", body).ok()?;
        self.stream.fill_buf().is_ok_and(|bytes| !bytes.is_empty()).then(|| self.receive())
    }

    fn try_send(&mut self, request: &str, accept: &str, body: &str) -> std::io::Result<()> {
        let (address, token, length) = (&self.address, &self.token, body.len());
        let message = format!(
            "{request} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\naccept: {accept}\r\n\
             content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        self.stream.get_mut().write_all(message.as_bytes())
    }

    /// The status and the body of the next response.
    pub fn receive(&mut self) -> (u16, String) {
        let status = self.line().split(' ').nth(1).expect("the server answers").parse().unwrap();
        let head = std::iter::repeat_with(|| self.line()).take_while(|line| !line.is_empty());
        let mut body = Vec::new();
        match head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last() {
            Some(length) => self.read(length, &mut body),
            None if status == 204 => {}
            None => loop {
                let length = u64::from_str_radix(&self.line(), 16).expect("the body comes in chunks");
                self.read(length, &mut body);
                self.line();
                if length == 0 {
                    break;
                }
            },
        }
        (status, String::from_utf8(body).unwrap())
    }

    pub fn line(&mut self) -> String {
        self.stream.by_ref().lines().next().expect("the connection is open").unwrap()
    }

    fn read(&mut self, length: u64, body: &mut Vec<u8>) {
        self.stream.by_ref().take(length).read_to_end(body).unwrap();
    }
}
