//! Server-sent events.

use std::io::Write;
use std::time::Instant;

use serde_json::{Value, json};

use super::fixture::{ASK, STREAM, Sent, Served, sleeper, template};
use crate::support::{Project, wait_until};

/// Its events hold the message 150 times.
const BIG: &str = "nodes:
  - {id: start, type: start, next: loop}
  - {id: loop, type: loop, data: {state_key: never, max_steps: 150, on_limit: exit}, next: {continue: copy, exit: end}}
  - {id: copy, type: set_state, data: {key: copy, value: '{{input}}{{__loop_iterations.loop}}'}, next: loop}
  - {id: end, type: stop, data: {reply: done}}";

/// The name of each, with its node, leaving out those that the journal cannot tell of.
fn milestones(events: &[Sent]) -> Vec<String> {
    let kept = events.iter().filter(|sent| sent.event != "step_started");
    kept.map(|sent| format!("{} {}", sent.event, sent.data["node_id"].as_str().unwrap_or_default())).collect()
}

#[test]
fn a_stream_has_the_commands_events_and_continues_after_any_of_them() {
    let project = template("support");
    let served = Served::start(&project, &[]);
    let body = json!({ "agent": "support", "message": "Where is 4821?", "id": "r" }).to_string();
    let events: Vec<_> = served.send("POST /api/chat", &[STREAM], &body).collect();
    let printed = project.tenon(&["chat", "support", "Where is 4821?", "--events"]).expect(0).json_lines();
    let names: Vec<_> = events.iter().map(|sent| sent.event.as_str()).collect();
    assert_eq!(names, printed.iter().map(|event| event["event"].as_str().unwrap()).collect::<Vec<_>>());
    assert!(names.contains(&"token") && names.contains(&"tool_call"));

    let (last, earlier) = events.split_last().unwrap();
    assert_eq!(last.data["outcome"], served.get("/api/runs/r"));
    for (index, sent) in earlier.iter().enumerate() {
        assert_eq!(served.follow("r", &sent.id).collect::<Vec<_>>(), events[index + 1..]);
    }
    assert_eq!(served.follow("r", &last.id).status, 204);
    assert_eq!(served.send("POST /api/chat", &[STREAM], &body).collect::<Vec<_>>(), events);
    served.follow("r", "soon").json(400);
    served.follow("nope", "").json(404);
}

#[test]
fn a_stream_ends_at_a_pause_and_continues_across_answers_and_restarts() {
    let project = Project::new(&[ASK]);
    let served = Served::start(&project, &[]);
    let [here, there] = ["here", "there"].map(|id| {
        served.begin("ask", id);
        served.follow(id, "").collect::<Vec<_>>()
    });
    assert_eq!(here.last().unwrap().event, "trace_paused");
    assert_eq!(served.follow("here", &here.last().unwrap().id).status, 204);
    let answered: Vec<_> =
        served.send("POST /api/runs/here/resume", &[STREAM], r#"{"message":"Ana"}"#).collect();
    assert_eq!(served.follow("here", &here.last().unwrap().id).collect::<Vec<_>>(), answered);
    let whole: Vec<_> = served.follow("here", "").collect();
    assert_eq!(whole, [&here[..], &answered].concat());

    project.json(0, &["resume", "there", "Bea"]);
    let by_command: Vec<_> = served.follow("there", &there.last().unwrap().id).collect();
    assert_eq!(milestones(&by_command), milestones(&answered));
    assert_eq!(by_command.last().unwrap().data["outcome"]["reply"], "Hello Bea");

    drop(served);
    let served = Served::start(&project, &[]);
    for (index, sent) in whole[..whole.len() - 1].iter().enumerate() {
        let rest: Vec<_> = served.follow("here", &sent.id).collect();
        assert_eq!(milestones(&rest), milestones(&whole[index + 1..]));
        assert!(rest.iter().all(|sent| sent.data["stored"] == true));
    }
}

#[test]
fn a_run_of_another_process_is_followed_and_a_cancel_ends_the_stream() {
    let project = Project::new(&[("workflows/nap.yaml", &sleeper(600.0))]);
    let served = Served::start(&project, &[]);
    let command = project.spawn(&["run", "nap", "--id", "r"]);
    served.until("r", "running");
    let mut events = served.follow("r", "");
    events.through("trace_started");
    served.post(200, "/api/runs/r/cancel", json!({}));
    assert_eq!(events.last().unwrap().data["outcome"]["status"], "cancelled");
    assert_eq!(command.wait_with_output().unwrap().status.code(), Some(1));
}

#[test]
fn readers_that_stall_hold_back_no_run_and_little_memory_and_miss_no_step() {
    let project = Project::new(&[("workflows/big.yaml", BIG)]);
    let served = Served::start(&project, &["--client-timeout", "600"]);
    let (before, began) = (served.peak_mb(), Instant::now());
    let body = json!({ "workflow": "big", "message": "x".repeat(100_000), "id": "r" }).to_string();
    let stalled = served.send("POST /api/runs", &[STREAM], &body);
    let _others: Vec<_> = (0..20).map(|_| served.follow("r", "")).collect();
    while !served.metrics().contains("tenon_runs_total{status=\"completed\"} 1") {
        assert!(began.elapsed().as_secs() < 60, "the run waits for its readers");
        std::thread::sleep(std::time::Duration::from_millis(50));
    }

    let events: Vec<_> = stalled.collect();
    assert!(events.iter().map(|sent| sent.id.parse::<u64>().unwrap()).is_sorted_by(|a, b| a < b));
    let copies = events.iter().filter_map(|sent| sent.data["changes"]["copy"].as_str());
    let passes: Vec<Value> = copies.map(|copy| copy.trim_start_matches('x').parse().unwrap()).collect();
    assert_eq!(passes, (1..=150).collect::<Vec<_>>());
    assert_eq!(events.last().unwrap().event, "trace_completed");
    // Each of the 21 streams has 15 MB of events, so holding them would take over 315 MB.
    assert!(served.peak_mb() < before + 180, "{before} MB, then {} MB", served.peak_mb());
}

#[test]
#[cfg(target_os = "linux")]
fn a_reader_that_takes_nothing_is_dropped() {
    let project = Project::new(&[("workflows/big.yaml", BIG)]);
    let served = Served::start(&project, &["--client-timeout", "1"]);
    let body = json!({ "workflow": "big", "message": "x".repeat(100_000), "id": "r" }).to_string();
    let mut stalled = served.write("POST /api/runs", &[STREAM], body);
    wait_until("the server hangs up", || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        stalled.write_all(b"\n").is_err()
    });
    assert_eq!(served.until("r", "completed")["reply"], "done");
}

#[test]
fn changes_tell_of_files_and_runs() {
    let project = Project::new(&[ASK]);
    let served = Served::start(&project, &[]);
    let mut changes = served.send("GET /api/changes", &[STREAM], "");
    let mut authors = served.with_scopes(&project, "author").send("GET /api/changes", &[STREAM], "");
    changes.through("resync");
    served.post(200, "/api/runs", json!({ "workflow": "ask", "id": "r" }));
    project.write("tools/new.yaml", "body: return 1");
    let heard = changes.through("definitions");
    assert_eq!(heard[heard.len() - 2].data, json!({ "event": "run", "run_id": "r", "status": "paused" }));
    assert_eq!(heard[heard.len() - 1].data["files"], json!(["tools/new.yaml"]));
    assert_eq!(authors.through("definitions").len(), 2);

    project.json(0, &["token", "remove", "author"]);
    assert!(authors.all(|sent| sent.event == "definitions"), "the stream ends");
}
