//! A server that has 100,000 runs waiting, half for an event and half in a `delay`.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::{folder, median, report_memory, report_time, verdict};
use crate::served::Served;

const RUNS: usize = 100_000;
const CLIENTS: usize = 32;
const EVENTS: usize = 500;
const IDLE: Duration = Duration::from_secs(30);

const WAITS: &str = "nodes:
  - {id: start, type: start, next: wait}
  - {id: wait, type: wait, timeout_ms: 86400000, data: {event: paid, key: '{{input}}'}, next: end}
  - {id: end, type: stop, data: {reply: '{{event}}'}}";
const SLEEPS: &str = "nodes:
  - {id: start, type: start, next: nap}
  - {id: nap, type: delay, data: {seconds: 86400}, next: end}
  - {id: end, type: stop}";

pub fn all() {
    let folder = folder(&[("workflows/waits.yaml", WAITS), ("workflows/sleeps.yaml", SLEEPS)]);
    let served = Served::tenon(folder.path());
    let start_runs = |first: usize| {
        let mut client = served.client();
        for number in (first..RUNS / 2).step_by(CLIENTS) {
            client.call("POST /api/runs", &json!({ "workflow": "sleeps", "background": true }));
            let run = json!({ "workflow": "waits", "message": number.to_string() });
            assert_eq!(client.call("POST /api/runs", &run)["status"], "paused");
        }
    };
    thread::scope(|scope| (0..CLIENTS).for_each(|first| drop(scope.spawn(move || start_runs(first)))));
    // The index catches up with the log first.
    thread::sleep(Duration::from_secs(5));

    let before = served.cpu_seconds();
    thread::sleep(IDLE);
    let percent = (served.cpu_seconds() - before) / IDLE.as_secs_f64() * 100.0;
    report_memory("A server with 100,000 waiting runs", served.memory_mb("VmRSS"), 150.0);
    println!("| Its idle processor time | {percent:.2}% of a core | | | < 1% | {} |", verdict(percent < 1.0));

    let mut client = served.client();
    let continue_run = |number: usize| {
        let (event, began) = (json!({ "event": "paid", "key": number * 97, "data": "yes" }), Instant::now());
        let sent = client.call("POST /api/events", &event);
        client.send(&format!("GET /api/runs/{}/events", sent["runs"][0].as_str().unwrap()), "*/*", "");
        let (_, events) = client.receive();
        assert!(events.contains("trace_completed"), "{events}");
        began.elapsed().as_secs_f64() * 1e6
    };
    let time = median((0..EVENTS).map(continue_run).collect());
    report_time("From sending an event until its run has completed", time, 10_000.0);
}
