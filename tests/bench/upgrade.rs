//! Upgrading paused runs, with a kill in the middle.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::cluster::Postgres;
use crate::measure::{folder, report_time, tenon};
use crate::served::Served;

const RUNS: usize = 10_000;
const WORKFLOW: &str = "nodes:
  - {id: start, type: start, next: note}
  - {id: note, type: set_state, data: {key: order, value: '{{input}}'}, next: ask}
  - {id: ask, type: human, data: {prompt: 'Refund {{order}}?', output_key: answer}, next: end}
  - {id: end, type: stop, data: {reply: 'old {{answer}}'}}";

pub fn all() {
    measure("local store", "local");
    let cluster = Postgres::new();
    measure("PostgreSQL", &cluster.database());
}

fn measure(name: &str, store: &str) {
    let lines = String::from_iter((0..RUNS).map(|number| format!("\"{number}\"\n")));
    // The killed process holds a few runs on PostgreSQL until its lease ends.
    let settings = format!("store = '{store}'\nlease_seconds = 2");
    let folder = folder(&[("workflows/w.yaml", WORKFLOW), ("tenon.toml", &settings), ("lines", &lines)]);
    let project = folder.path();
    tenon(project, &["run", "w", "--each", "lines", "--jobs", "32"]).output().unwrap();
    fs::write(project.join("workflows/w.yaml"), WORKFLOW.replace("old", "new")).unwrap();
    // Runs are upgraded in the order of the listing.
    let middle =
        report(project, &["runs", "list", "--limit", &(RUNS / 2).to_string()])[RUNS / 2 - 1]["run_id"].take();
    let served = Served::tenon(project);
    let (mut client, probe) = (served.client(), json!({ "runs": [middle], "dry_run": true }));

    let began = Instant::now();
    let mut first = tenon(project, &["runs", "upgrade"]).stderr(Stdio::null()).spawn().unwrap();
    while client.call("POST /api/upgrades", &probe)["current"] == 0 {
        thread::sleep(Duration::from_millis(50));
    }
    first.kill().and_then(|()| first.wait()).unwrap();
    let mut second = report(project, &["runs", "upgrade"]);
    assert_ne!(second["upgraded"], json!([]), "the kill came too late");
    while second["left"] != json!([]) {
        let left = second["left"].as_array().unwrap().iter().map(|left| left["run_id"].as_str().unwrap());
        second = report(project, &Vec::from_iter(["runs", "upgrade"].into_iter().chain(left)));
    }
    let time = began.elapsed().as_secs_f64() * 1e6;

    assert_eq!(report(project, &["runs", "upgrade", "--dry-run"])["current"], RUNS);
    let answer = json!({ "message": "yes", "pause": "p1" });
    assert_eq!(
        client.call(&format!("POST /api/runs/{}/resume", middle.as_str().unwrap()), &answer)["reply"],
        "new yes"
    );
    report_time(
        &format!("10,000 paused runs upgraded beside a server, with a kill in the middle ({name})"),
        time,
        10e6,
    );
}

fn report(project: &Path, arguments: &[&str]) -> Value {
    serde_json::from_slice(&tenon(project, arguments).arg("--json").output().unwrap().stdout).unwrap()
}
