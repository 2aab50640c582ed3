//! The server on loopback, with its clients on the same cores.

use std::sync::{Arc, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::commands::SMALL_WORKFLOW;
use crate::measure::{Target, WEATHER, WEATHER_TOOL, folder, in_turns, python, report, report_memory, tenon};
use crate::served::{Client, Served};
use crate::server::{Response, Server};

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
        let (runs, time) = load(&served, ask_for_weather);
        completed += runs;
        time
    };
    let [ours, theirs] = in_turns([&mut load_tenon, &mut || load(&peer, ask_for_weather).1]);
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

pub fn weather_reply() -> Response {
    let message = json!({ "role": "assistant", "content": WEATHER });
    Response::ok(json!({ "choices": [{ "index": 0, "message": message, "finish_reason": "stop" }] }))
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
    let mut clients: Vec<_> = (0..WAITING_RUNS).map(|_| served.client()).collect();
    clients.iter_mut().for_each(|client| client.ask("slow"));
    let began = Instant::now();
    while model.requests().len() < WAITING_RUNS {
        assert!(began.elapsed().as_secs() < 60, "only {} runs reached the model", model.requests().len());
        thread::sleep(Duration::from_millis(100));
    }
    thread::sleep(LOAD);
    drop(closed);
    clients.iter_mut().for_each(Client::expect_weather);
    report_memory("The server's peak with 1,000 runs waiting on a model", served.memory_mb("VmHWM"), 250.0);
}

pub fn ask_for_weather(client: &mut Client) {
    client.ask("small");
    client.expect_weather();
}

/// How many runs completed, and the microseconds for each after the warm-up.
pub fn load(served: &Served, run: impl Fn(&mut Client) + Sync) -> (usize, f64) {
    let began = Instant::now();
    let ends_of_runs = || {
        let (mut client, mut ends) = (served.client(), Vec::new());
        while began.elapsed() < WARM_UP + LOAD {
            run(&mut client);
            ends.push(began.elapsed());
        }
        ends
    };
    let ends: Vec<_> = thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(ends_of_runs)).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let counted = ends.iter().filter(|end| (WARM_UP..WARM_UP + LOAD).contains(*end)).count();
    (ends.len(), LOAD.as_secs_f64() * 1e6 / counted as f64)
}
