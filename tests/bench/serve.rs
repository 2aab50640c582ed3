//! The server on loopback, with its clients on the same cores.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::commands::SMALL_WORKFLOW;
use crate::measure::{Target, WEATHER, WEATHER_TOOL, folder, in_turns, python, report, report_memory, tenon};
use crate::server::{Response, Server};

const TOKEN: &str = "benchmark";
const CLIENTS: usize = 16;
const WARM_UP: Duration = Duration::from_millis(500);
const LOAD: Duration = Duration::from_secs(3);
const WAITING_RUNS: usize = 1000;

pub const SLOW_WORKFLOW: &str = r#"nodes:
  - {id: start, type: start, next: weather}
  - {id: weather, type: tool, data: {tool_ref: weather, parameters: {city: "{{input}}"}}, next: say}
  - {id: say, type: llm, data: {prompt: "Say: {{tool_result.result}}"}, next: end}
  - {id: end, type: stop}"#;

pub fn all() {
    throughput();
    waiting();
}

fn throughput() {
    let folder = folder(&[("tools/weather.yaml", WEATHER_TOOL), ("workflows/small.yaml", SMALL_WORKFLOW)]);
    let served = Served::tenon(folder.path());
    let peer = Served::start(python("served_workflow.py").current_dir(&folder));
    let mut completed = 0;
    let mut load_tenon = || {
        let (runs, time) = served.load();
        completed += runs;
        time
    };
    let [ours, theirs] = in_turns([&mut load_tenon, &mut || peer.load().1]);
    drop(served);
    let listed =
        tenon(folder.path(), &["runs", "list", "--json", "--status", "completed", "--limit", "9999999"])
            .output();
    assert_eq!(serde_json::from_slice::<Vec<Value>>(&listed.unwrap().stdout).unwrap().len(), completed);
    let (work, other) = (
        format!("A stored run over HTTP, among {CLIENTS} clients ({:.0} a second)", 1e6 / ours),
        format!("LangGraph with SQLite behind uvicorn ({:.0} a second)", 1e6 / theirs),
    );
    report(&work, ours, (&other, theirs), Target::Faster(20.0));
}

/// Each run has a client that waits for it, and a connection to a model that answers none until all ask.
fn waiting() {
    let gate = Arc::new(RwLock::new(()));
    let (closed, behind_gate) = (gate.write().unwrap(), gate.clone());
    let model = Server::start(move |_| Some(behind_gate.read().map(|_| weather_reply()).unwrap()));
    let settings = format!("[providers.openai]\nbase_url = '{}'\napi_key = ''", model.url);
    let folder = folder(&[
        ("tenon.toml", &settings),
        ("tools/weather.yaml", WEATHER_TOOL),
        ("workflows/slow.yaml", SLOW_WORKFLOW),
    ]);
    // Otherwise the peak might be that of compiling the JS engine.
    assert!(tenon(folder.path(), &["check"]).output().unwrap().status.success());
    let served = Served::tenon(folder.path());
    let mut clients: Vec<_> = (0..WAITING_RUNS).map(|_| served.client("slow")).collect();
    clients.iter_mut().for_each(Client::ask);
    let began = Instant::now();
    while model.requests().len() < WAITING_RUNS {
        assert!(began.elapsed().as_secs() < 60, "only {} runs reached the model", model.requests().len());
        thread::sleep(Duration::from_millis(100));
    }
    thread::sleep(LOAD);
    drop(closed);
    clients.iter_mut().for_each(Client::expect_weather);
    report_memory("The server's peak with 1,000 runs waiting on a model", served.peak_mb(), 250.0);
}

/// A model's answer.
pub fn weather_reply() -> Response {
    let choice = json!({ "index": 0, "message": { "role": "assistant", "content": WEATHER }, "finish_reason": "stop" });
    Response::ok(json!({ "choices": [choice] }))
}

/// A server's process, which is killed on drop.
pub struct Served {
    child: Child,
    address: String,
}

/// One connection that stays open, and asks for the same run again and again.
pub struct Client {
    stream: BufReader<TcpStream>,
    request: String,
}

impl Served {
    pub fn tenon(project: &Path) -> Self {
        Self::start(tenon(project, &["serve", "--listen", "0", "--json"]).env("TENON_TOKEN", TOKEN))
    }

    fn start(command: &mut Command) -> Self {
        let (mut child, mut line) = (command.stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let started: Value = serde_json::from_str(&line).expect("the server prints its address");
        Self { child, address: started["url"].as_str().unwrap().replace("http://", "") }
    }

    pub fn client(&self, workflow: &str) -> Client {
        let body = json!({ "workflow": workflow, "message": "Lisbon" }).to_string();
        let head = format!(
            "host: {}\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {}",
            self.address,
            body.len()
        );
        let stream = BufReader::new(TcpStream::connect(&self.address).unwrap());
        Client { stream, request: format!("POST /api/runs HTTP/1.1\r\n{head}\r\n\r\n{body}") }
    }

    /// How many runs completed, and the microseconds for each after the warm-up.
    fn load(&self) -> (usize, f64) {
        let began = Instant::now();
        let ends_of_runs = || {
            let (mut client, mut ends) = (self.client("small"), Vec::new());
            while began.elapsed() < WARM_UP + LOAD {
                client.ask();
                client.expect_weather();
                ends.push(began.elapsed());
            }
            ends
        };
        let ends: Vec<_> = thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(ends_of_runs)).collect();
            clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
        });
        let counted = ends.iter().filter(|end| (WARM_UP..WARM_UP + LOAD).contains(end)).count();
        (ends.len(), LOAD.as_secs_f64() * 1e6 / counted as f64)
    }

    pub fn peak_mb(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        kibibytes.unwrap().trim().parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Client {
    pub fn ask(&mut self) {
        self.stream.get_mut().write_all(self.request.as_bytes()).unwrap();
    }

    pub fn expect_weather(&mut self) {
        let head = self.stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let length = head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
        let mut body = vec![0; length.expect("the response has a length")];
        self.stream.read_exact(&mut body).unwrap();
        let body = String::from_utf8_lossy(&body);
        assert!(body.contains(r#""status":"completed""#) && body.contains(WEATHER), "{body}");
    }
}
