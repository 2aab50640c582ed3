//! Ten minutes of mixed work on one server. `TENON_SOAK_SECONDS` sets another length.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::{Value, json};

use crate::commands::SMALL_WORKFLOW;
use crate::measure::{WEATHER, WEATHER_TOOL, folder, median, tenon, verdict};
use crate::serve::weather_reply;
use crate::served::{Client, Served};
use crate::server::Server;

/// The most that the last fifth's memory may be, as a multiple of the second fifth's.
const FLAT: f64 = 1.1;

/// One round of a kind of work, given an id. Returns the status that a run of that id must end in.
type Work = fn(&Served, &mut Client, &str) -> Option<&'static str>;

/// Each kind of work has a client, which rests this many milliseconds between rounds.
const MIX: [(Work, u64); 10] = [
    (waits, 5),
    (posts_in_background, 20),
    (pauses, 20),
    (chats, 50),
    (leaves_a_stream, 50),
    (cancels, 200),
    (misbehaves, 500),
    (submits, 500),
    (calls_over_mcp, 20),
    (sends_nonsense, 50),
];

pub fn all() {
    let length =
        Duration::from_secs(env::var("TENON_SOAK_SECONDS").map_or(600, |text| text.parse().unwrap()));
    let outside = Server::start(|_| Some(weather_reply()));
    let folder = project(&outside.url);
    let (served, began) = (Served::tenon(folder.path()), Instant::now());
    let repeat = |kind: usize, (work, rest): (Work, u64)| {
        let (mut client, mut runs) = (served.client(), Vec::new());
        for round in (0..).take_while(|_| began.elapsed() < length) {
            let id = format!("{kind}-{round}");
            runs.extend(work(&served, &mut client, &id).map(|status| (id, status)));
            thread::sleep(Duration::from_millis(rest));
        }
        runs
    };
    let mut memory = Vec::new();
    let accepted: Vec<_> = thread::scope(|scope| {
        let spawn = |(kind, work)| scope.spawn(move || repeat(kind, work));
        let clients: Vec<_> = MIX.into_iter().enumerate().map(spawn).collect();
        for _ in 0..200 {
            thread::sleep(length / 200);
            // Mapped files come and go with the system's cache, and could hide a leak.
            memory.push(served.memory_mb("RssAnon"));
        }
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    // Lets the last runs in the background end.
    thread::sleep(Duration::from_secs(2));
    drop(served);

    let listed = tenon(folder.path(), &["runs", "list", "--json", "--limit", "99999999"]).output().unwrap();
    let listed: Vec<Value> = serde_json::from_slice(&listed.stdout).unwrap();
    let stored: HashMap<_, _> = listed.iter().map(|run| (run["run_id"].as_str(), &run["status"])).collect();
    let is_lost = |(id, status): &&(String, &str)| stored.get(&Some(id)).is_none_or(|found| *found != status);
    let lost = accepted.iter().filter(is_lost).count();
    let orders: Vec<_> = outside.requests().into_iter().filter(|request| request.path == "/orders").collect();
    let distinct: HashSet<_> = orders.iter().map(|order| &order.body).collect();
    assert!(!orders.is_empty() && distinct.len() == orders.len(), "a POST was repeated");

    let fifths: Vec<_> = memory.chunks(40).map(|samples| median(samples.to_vec())).collect();
    let (seconds, runs, growth) = (length.as_secs(), accepted.len(), fifths[4] / fifths[1]);
    println!(
        "| A mixed soak of {seconds} s and {runs} runs | {lost} lost | | | 0 | {} |",
        verdict(lost == 0)
    );
    println!(
        "| Its private memory in each fifth | {fifths:.0?} MB | | {growth:.2}× from the second | ≤ {FLAT}× | {} |",
        verdict(growth <= FLAT)
    );
}

fn project(outside: &str) -> tempfile::TempDir {
    let settings = format!(
        "accept_submissions = true
        [providers.openai]\nbase_url = '{outside}'\napi_key = ''
        [grants.order]\nhttp = ['{outside}']
        [limits.spin]\ntimeout_ms = 30
        [limits.hoard]\nmemory_mb = 16
        [mcp_server]\nexpose = ['weather']"
    );
    let order =
        format!("body: |\n  await fetch('{outside}/orders', {{method: 'POST', body: context.run_id}})");
    let around = |node: &str| {
        format!(
            "nodes:\n- {{id: start, type: start, next: it}}\n- {{id: it, {node}, next: end}}\n- {{id: end, type: stop}}"
        )
    };
    folder(&[
        ("tenon.toml", &settings),
        ("agents/guide.yaml", "instructions: Tell the weather."),
        ("tools/weather.yaml", WEATHER_TOOL),
        ("tools/order.yaml", &order),
        ("tools/spin.yaml", "body: for (;;) {}"),
        ("tools/hoard.yaml", "body: for (const all = [];;) all.push(new Uint8Array(1e6).fill(1))"),
        ("workflows/small.yaml", SMALL_WORKFLOW),
        ("workflows/order.yaml", &around("type: tool, data: {tool_ref: order}")),
        ("workflows/spin.yaml", &around("type: tool, data: {tool_ref: spin}")),
        ("workflows/hoard.yaml", &around("type: tool, data: {tool_ref: hoard}")),
        ("workflows/ask.yaml", &around("type: human, data: {prompt: Sure?}")),
        ("workflows/nap.yaml", &around("type: delay, data: {seconds: 1}")),
        ("workflows/sleep.yaml", &around("type: delay, data: {seconds: 3600}")),
    ])
}

fn start(client: &mut Client, workflow: &str, id: &str, background: bool) -> Value {
    let run = json!({ "workflow": workflow, "message": "Lisbon", "id": id, "background": background });
    client.call("POST /api/runs", &run)
}

fn waits(_: &Served, client: &mut Client, id: &str) -> Option<&'static str> {
    assert_eq!(start(client, "small", id, false)["reply"], WEATHER);
    Some("completed")
}

fn posts_in_background(_: &Served, client: &mut Client, id: &str) -> Option<&'static str> {
    start(client, "order", id, true);
    Some("completed")
}

fn pauses(_: &Served, client: &mut Client, id: &str) -> Option<&'static str> {
    assert_eq!(start(client, "ask", id, false)["status"], "paused");
    client.call(&format!("POST /api/runs/{id}/resume"), &json!({ "message": "yes" }));
    Some("completed")
}

/// Ten turns share a thread.
fn chats(_: &Served, client: &mut Client, id: &str) -> Option<&'static str> {
    let turn = json!({ "agent": "guide", "message": "Lisbon?", "id": id, "thread": id[..id.len() - 1] });
    assert_eq!(client.call("POST /api/chat", &turn)["reply"], WEATHER);
    Some("completed")
}

fn leaves_a_stream(served: &Served, _: &mut Client, id: &str) -> Option<&'static str> {
    let mut client = served.client();
    client.send("POST /api/runs", "text/event-stream", &json!({ "workflow": "nap", "id": id }).to_string());
    assert_eq!(client.line(), "HTTP/1.1 200 OK");
    Some("completed")
}

fn cancels(_: &Served, client: &mut Client, id: &str) -> Option<&'static str> {
    start(client, "sleep", id, true);
    client.call(&format!("POST /api/runs/{id}/cancel"), &json!({}));
    Some("cancelled")
}

fn misbehaves(_: &Served, client: &mut Client, id: &str) -> Option<&'static str> {
    start(client, if id.ends_with(['0', '2', '4', '6', '8']) { "spin" } else { "hoard" }, id, false);
    Some("failed")
}

fn submits(_: &Served, client: &mut Client, id: &str) -> Option<&'static str> {
    client.call("PUT /api/tools/version", &json!({ "body": format!("return '{id}'") }));
    assert_eq!(client.call("POST /api/tools/version/call", &json!({ "input": {} }))["result"], id);
    None
}

fn calls_over_mcp(_: &Served, client: &mut Client, _: &str) -> Option<&'static str> {
    assert_eq!(client.call_mcp("weather", json!({ "city": "Lisbon" }))["content"][0]["text"], WEATHER);
    None
}

fn sends_nonsense(served: &Served, _: &mut Client, _: &str) -> Option<&'static str> {
    let mut client = served.client();
    client.send("POST /api/runs", "*/*", &"[".repeat(10_000));
    assert_eq!(client.receive().0, 400);
    None
}
