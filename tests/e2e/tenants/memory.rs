//! What the host itself holds for runs and requests, and a tenant's portion of the server's.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use super::fixture::message;
use crate::agents::fixture::{Fixture, flow};
use crate::serve::fixture::{ASK, Client, OPERATOR, Reply, STREAM, Served, resident_sleeper};
use crate::support::{assert_has, wait_until};

const SHARING: &str = "[tenants.a]\nshared = ['*']\n[tenants.b]\nshared = ['*']";

/// Starts `long` with this many lists of one number. Each is 4 bytes of text, and 360 in memory.
fn start_with_lists(client: &Client, id: &str, lists: usize) -> Reply {
    let state = format!(r#"{{"lists": [{}[0]]}}"#, "[0],".repeat(lists - 1));
    let body = format!(r#"{{"workflow": "long", "id": "{id}", "background": true, "state": {state}}}"#);
    client.send("POST /api/runs", &[], body)
}

fn until_nothing_is_held(served: &Served) {
    // The request that asks holds nothing either.
    served.until_metric("host_memory_bytes 0");
}

#[test]
fn requests_are_held_to_the_memory_that_they_take_once_parsed() {
    let fixture = Fixture::new(&[("workflows/long.yaml", &resident_sleeper()), ASK]);
    let served = fixture.serve(SHARING);
    let (a, b, before) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"), served.peak_mb());
    // With an id, the input is held twice: 288 MB of the 384 that a tenant's large work may take.
    start_with_lists(&a, "first", 400_000).json(202);
    for _ in 0..8 {
        let refused = start_with_lists(&a, "second", 400_000);
        assert_eq!(refused.header("retry-after"), "1");
        assert_has(refused.refusal(429), &["the tenant `a`", "512 MB", "host_memory_mb"]);
    }
    a.send("GET /api/runs/second", &[], "").json(404);
    assert!(served.peak_mb() < before + 512, "{before} MB, then {} MB", served.peak_mb());

    assert_eq!(a.run("ask", "")["status"], "paused");
    start_with_lists(&b, "other", 300_000).json(202);
}

#[test]
fn the_server_has_a_limit_too_and_what_has_ended_holds_nothing() {
    let fixture = Fixture::new(&[("workflows/long.yaml", &resident_sleeper()), ASK]);
    let served = fixture.serve("[capacity]\nhost_memory_mb = 32");
    start_with_lists(&served, "first", 25_000).json(202);
    assert_has(start_with_lists(&served, "second", 25_000).refusal(503), &["the server", "try again"]);
    assert_has(start_with_lists(&served, "second", 100_000).refusal(413), &["keep less", "32 MB"]);
    // Reading a run takes memory as well.
    for path in ["first", "first/trace"] {
        served.send(&format!("GET /api/runs/{path}"), &[], "").json(503);
    }
    assert_eq!(served.run("ask", "")["status"], "paused");

    fixture.project.tenon(&["runs", "cancel", "first"]);
    until_nothing_is_held(&served);
    assert_eq!(served.get("/api/runs/first/trace")["status"], "cancelled");
    start_with_lists(&served, "second", 25_000).json(202);
}

/// Each element's branch copies the state's `large`, and waits with its copy.
const COPIES: &str = "
    id: a, type: each, data: {items: list, concurrency: 1024, on_error: fail}, next: {item: copy, default: end}
    id: copy, type: set_state, data: {key: large.mark, value: 1}, next: ask
    id: ask, type: human, data: {prompt: 'Go on?'}";

#[test]
fn a_run_that_grows_past_its_tenants_memory_fails_alone() {
    let fixture = Fixture::new(&[("workflows/w.yaml", &flow(COPIES)), ASK]);
    let served = fixture.serve(SHARING);
    let (a, before) = (fixture.tenant(&served, "a"), served.peak_mb());
    let run = |copies: usize| {
        let state = json!({"list": vec![0; copies], "large": {"text": "x".repeat(2 << 20)}});
        a.post(200, "/api/runs", json!({"workflow": "w", "state": state}))
    };
    let failed = run(1000);
    assert_eq!(failed["error"]["kind"], "host_memory", "{}", failed["error"]);
    assert_has(message(&failed), &["the tenant `a`", "host_memory_mb"]);
    assert!(served.peak_mb() < before + 600, "{before} MB, then {} MB", served.peak_mb());
    assert_eq!(run(20)["status"], "paused");
    until_nothing_is_held(&served);
}

#[test]
fn what_a_served_run_renders_and_records_is_bounded_and_a_command_has_no_such_limit() {
    let fixture = Fixture::new(&[("tools/count.yaml", "body: return input.text.length")]);
    let served = fixture.serve("[capacity]\nhost_memory_mb = 16");
    let run = |state: Value| served.post(200, "/api/runs", json!({"workflow": "w", "state": state}));
    let text = "x".repeat(200_000);

    let rendering = |copies: usize| {
        let data = json!({"tool_ref": "count", "parameters": {"text": "{{text}}.".repeat(copies)}});
        fixture.flow(&format!("id: a, type: tool, data: {data}, next: end"));
        run(json!({"text": text}))
    };
    assert_eq!(rendering(100)["error"]["kind"], "host_memory");
    assert_eq!(rendering(5)["state"]["tool_result"]["result"], 1_000_005);

    let writing = |passes: usize| {
        fixture.flow(&format!(
            "id: a, type: loop, data: {{state_key: never, max_steps: {passes}, on_limit: exit}}, next: {{continue: b, exit: end}}
             id: b, type: set_state, data: {{key: copy, from_key: text}}, next: a"
        ));
        run(json!({"text": text}))
    };
    assert_eq!(writing(5)["status"], "completed");
    let failed = writing(30);
    assert_has(message(&failed), &["read back in 10 MB", "host_memory_mb"]);
    let id = failed["run_id"].as_str().unwrap();
    assert_eq!(served.get(&format!("/api/runs/{id}"))["error"], failed["error"]);
    assert_eq!(fixture.resume(0, &failed, &[])["status"], "completed");
}

#[test]
fn a_tenant_has_a_quarter_of_the_connections_and_of_the_bodies_that_are_arriving() {
    let fixture = Fixture::new(&[ASK]);
    let usual = fixture.accepting(SHARING).project.command(&[]);
    // Of 320 descriptors, clients get half.
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -n 320; exec \"$0\" serve --listen 0 --json"]).arg(usual.get_program());
    command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
        .current_dir(fixture.project.path())
        .env("TENON_TOKEN", OPERATOR)
        .stdout(std::process::Stdio::piped());
    let served = Served::spawn(&mut command);
    let (a, b) = (fixture.tenant(&served, "a"), fixture.tenant(&served, "b"));

    let streams: Vec<_> = (0..40).map(|_| a.send("GET /api/changes", &[STREAM], "")).collect();
    assert!(streams.iter().all(|stream| stream.status == 200));
    assert_has(a.send("GET /api/runs", &[], "").refusal(429), &["requests and streams"]);
    assert_eq!(b.run("ask", "")["status"], "paused");
    drop(streams);
    wait_until("the streams have ended", || a.send("GET /api/runs", &[], "").status == 200);

    // Connections that send nothing, or half a head, make way. A stream goes on.
    let mut stream = b.send("GET /api/changes", &[STREAM], "");
    let mut idle: Vec<_> = (0..200).map(|_| served.connect()).collect();
    idle.iter_mut().step_by(2).for_each(|connection| connection.write_all(b"GET /api/hea").unwrap());
    let began = std::time::Instant::now();
    b.run("ask", "");
    assert!(began.elapsed().as_secs() < 15, "it waited for the idle connections to time out");
    stream.through("run");
    drop(idle);

    // Eight bodies that stop just short of their end hold all but a little of 32 MB.
    let upload = "POST /api/runs";
    let stall = |()| {
        let mut stream = a.write(upload, &[("content-length", &(4 << 20).to_string())], "");
        stream.write_all(&vec![b'x'; (4 << 20) - 1000]).map(|()| stream)
    };
    let (small, mut stalled) =
        (json!({"workflow": "ask", "message": "x".repeat(10_000)}).to_string(), Vec::new());
    // A small body that overtakes a large one has that one refused, so each try begins afresh.
    wait_until("the bodies have arrived", || {
        stalled.clear();
        stalled.extend([(); 8].map(stall));
        std::thread::sleep(std::time::Duration::from_millis(300));
        a.send(upload, &[], &small).status != 200
    });
    assert_has(a.send(upload, &[], &small).refusal(429), &["bodies arriving"]);
    b.send(upload, &[], &small).json(200);
}
