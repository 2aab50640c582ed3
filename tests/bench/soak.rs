//! Mixed work on one server that prunes by itself, while one tenant does its worst and another is timed.
//! `scripts/bench soak SECONDS` sets the length, which is ten minutes by default.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::commands::SMALL_WORKFLOW;
use crate::hostile::{ABUSES, Abuse, Tenant};
use crate::measure::{WEATHER, WEATHER_TOOL, folder, median, report_time, tenon, verdict};
use crate::serve::weather_reply;
use crate::served::{Client, Served};
use crate::server::Server;

/// The most that the last fifth's memory or disk may be, as a multiple of the second fifth's.
const FLAT: f64 = 1.1;
const MAX_P99_US: f64 = 50_000.0;
const SAMPLES: u32 = 200;
/// The timed tenant begins a run this often.
const PACE: Duration = Duration::from_millis(20);
/// A run is looked up this long after it was accepted. By then it has ended, and is not yet pruned.
const CHECKED_AFTER: Duration = Duration::from_secs(4);

/// This goes round until it has taken as many steps as a run may.
const ENDLESS: &str = "nodes:
- {id: start, type: start, next: again}
- {id: again, type: loop, data: {max_steps: 1000000, on_limit: exit}, next: {continue: pass, exit: end}}
- {id: pass, type: delay, data: {seconds: 0}, next: again}
- {id: end, type: stop}";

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
    let seconds = env::args().find_map(|argument| argument.parse().ok()).unwrap_or(600);
    let (length, outside) = (Duration::from_secs(seconds), Server::start(|_| Some(weather_reply())));
    // The store must have filled before the second fifth begins.
    let folder = project(&outside.url, (seconds / 20).clamp(8, 120));
    let [hostile, calm] = ["hostile", "calm"].map(|name| add_token(folder.path(), name));
    let served = Served::tenon(folder.path());
    // The first run of each tenant links its workflow and measures its disk.
    let mut timed = served.client();
    timed.token = calm;
    start(&mut timed, "small", "first", false);
    let began = Instant::now();
    let rounds = || (0..).take_while(|_| began.elapsed() < length);
    let abuse = |abuse: Abuse| {
        let mut tenant = Tenant::new(&served, &hostile);
        rounds().for_each(|round| abuse(&mut tenant, round));
        tenant.statuses
    };
    let (mut memory, mut disk, mut statuses) = (Vec::new(), Vec::new(), BTreeMap::<u16, u64>::new());
    let (mut times, (runs, lost)) = thread::scope(|scope| {
        let (served, rounds) = (&served, &rounds);
        let spawn = |(kind, work)| scope.spawn(move || repeat(served, kind, work, rounds()));
        let clients: Vec<_> = MIX.into_iter().enumerate().map(spawn).collect();
        let abusers = ABUSES.map(|kind| scope.spawn(move || abuse(kind)));
        let timer = scope.spawn(|| Vec::from_iter(rounds().map(|_| time_a_run(&mut timed))));
        for _ in 0..SAMPLES {
            thread::sleep(length / SAMPLES);
            // Mapped files come and go with the system's cache, and could hide a leak.
            memory.push(served.memory_mb("RssAnon"));
            disk.push(size_of(&folder.path().join(".tenon")) as f64 / 1e6);
        }
        for (status, count) in abusers.into_iter().flat_map(|abuser| abuser.join().unwrap()) {
            *statuses.entry(status).or_default() += count;
        }
        let counts = clients.into_iter().map(|client| client.join().unwrap());
        (timer.join().unwrap(), counts.fold((0, 0), |sum, count| (sum.0 + count.0, sum.1 + count.1)))
    });
    drop(served);
    let orders: Vec<_> = outside.requests().into_iter().filter(|request| request.path == "/orders").collect();
    let distinct: HashSet<_> = orders.iter().map(|order| &order.body).collect();
    assert!(!orders.is_empty() && distinct.len() == orders.len(), "a POST was repeated");

    println!(
        "| A mixed soak of {seconds} s and {runs} runs | {lost} lost | | | 0 | {} |",
        verdict(lost == 0)
    );
    println!("| The hostile tenant's requests, by status | {statuses:?} | | | | |");
    times.sort_by(f64::total_cmp);
    let (count, [middle, slowest]) =
        (times.len(), [times.len() / 2, times.len() - 1].map(|at| times[at] / 1e3));
    let work =
        format!("The p99 of another tenant's {count} runs (median {middle:.1} ms, slowest {slowest:.0} ms)");
    report_time(&work, times[times.len() * 99 / 100], MAX_P99_US);
    for (what, samples) in [("private memory", memory), ("disk space", disk)] {
        let fifths: Vec<_> = samples.chunks(samples.len() / 5).map(|fifth| median(fifth.to_vec())).collect();
        let growth = fifths[4] / fifths[1];
        println!(
            "| The server's {what} in each fifth | {fifths:.0?} MB | | {growth:.2}× from the second | ≤ {FLAT}× | {} |",
            verdict(growth <= FLAT)
        );
    }
}

/// Returns how many runs were accepted, and how many of those did not end as they must.
fn repeat(
    served: &Served,
    kind: usize,
    (work, rest): (Work, u64),
    rounds: impl Iterator<Item = u64>,
) -> (u64, u64) {
    let (mut client, mut unchecked, mut counts) = (served.client(), VecDeque::new(), (0, 0));
    let mut check = |client: &mut Client, (_, id, status): (Instant, String, &str)| {
        client.send(&format!("GET /api/runs/{id}"), "application/json", "");
        let run: Value = serde_json::from_str(&client.receive().1).unwrap();
        counts = (counts.0 + 1, counts.1 + u64::from(run["status"] != status));
    };
    for round in rounds {
        let id = format!("{kind}-{round}");
        unchecked.extend(work(served, &mut client, &id).map(|status| (Instant::now(), id, status)));
        while let Some(run) = unchecked.pop_front_if(|run| run.0.elapsed() > CHECKED_AFTER) {
            check(&mut client, run);
        }
        thread::sleep(Duration::from_millis(rest));
    }
    for run in unchecked {
        thread::sleep(CHECKED_AFTER.saturating_sub(run.0.elapsed()));
        check(&mut client, run);
    }
    counts
}

/// In microseconds.
fn time_a_run(client: &mut Client) -> f64 {
    let began = Instant::now();
    client.ask("small");
    client.expect_weather();
    let took = began.elapsed();
    thread::sleep(PACE.saturating_sub(took));
    took.as_secs_f64() * 1e6
}

fn add_token(project: &Path, tenant: &str) -> String {
    let arguments = ["token", "add", tenant, "--tenant", tenant, "--scope", "run,author", "--event", "*"];
    String::from_utf8(tenon(project, &arguments).output().unwrap().stdout).unwrap().trim().to_owned()
}

/// Files come and go meanwhile, and one that has gone counts as empty.
fn size_of(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size_of(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

/// Runs are kept for `age` seconds. The hostile tenant has the default quotas, but for a smaller disk.
fn project(outside: &str, age: u64) -> tempfile::TempDir {
    let settings = format!(
        "accept_submissions = true
        [retention]\nruns = '{age}s'\nfailed_runs = '{age}s'\nids = '{age}s'
        [tenants.hostile]\nshared = ['*']\ndisk_mb = 128
        [tenants.calm]\nshared = ['*']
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
        ("workflows/nothing.yaml", &around("type: delay, data: {seconds: 0}")),
        ("workflows/endless.yaml", ENDLESS),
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

/// A hundred turns share a thread. Retention spares threads, so the client deletes its own.
fn chats(_: &Served, client: &mut Client, id: &str) -> Option<&'static str> {
    if id.ends_with("00") {
        client.send("DELETE /api/threads/talk", "*/*", "");
        assert_eq!(client.receive().0, 204);
        return None;
    }
    let turn = json!({ "agent": "guide", "message": "Lisbon?", "id": id, "thread": "talk" });
    assert_eq!(client.call("POST /api/chat", &turn)["reply"], WEATHER);
    // A deletion may wait long enough for the last turns' runs to be pruned.
    None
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
