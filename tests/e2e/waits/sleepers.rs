//! Runs that only sleep are unloaded, in any branch.

use std::io::{BufRead, BufReader};
use std::time::Instant;

use serde_json::json;

use super::project;
use crate::agents::fixture::flow;
use crate::serve::fixture::{Served, sleeper};

const ONE_PLACE: (&str, &str) = ("tenon.toml", "[capacity]\nmax_runs = 1\nqueue_ms = 30000");
const RACE: (&str, &str) = (
    "nodes/race.yaml",
    "handles: [one, two, default]
body: state.set('won', await Promise.race([host.branch('one'), host.branch('two')]))",
);
const RACES: &str = "id: a, type: race, next: {one: ask, two: nap, default: end}
    id: ask, type: human, data: {prompt: 'Well?'}
    id: nap, type: delay, data: {seconds: 600}";

#[test]
fn sleepers_hold_no_place_and_wake_on_time_after_a_crash() {
    let in_turns = "id: a, type: each, data: {items: list, concurrency: 1}, next: {item: child, default: end}
        id: child, type: run_workflow, data: {workflow_ref: nap}";
    let (nap, races) = (sleeper(5.0), flow(RACES));
    let files = [ONE_PLACE, RACE, ("workflows/nap.yaml", &nap), ("workflows/races.yaml", &races)];
    let project = project(in_turns, &files);
    let served = Served::start(&project, &[]);
    served.begin("races", "race");
    served.until_metric("runs_active 0");
    let began = Instant::now();
    served.begin("nap", "nap");
    served.post(
        202,
        "/api/runs",
        json!({ "workflow": "w", "id": "each", "state": { "list": [1, 2] }, "background": true }),
    );
    assert_eq!(served.run("order", "7")["status"], "paused");
    assert_eq!(served.get("/api/runs?status=running").as_array().unwrap().len(), 3);
    served.until_metric("runs_active 0");

    drop(served);
    let served = Served::start(&project, &[]);
    assert_eq!(served.post(200, "/api/runs/race/resume", json!({ "message": "yes" }))["state"]["won"], "yes");
    assert_eq!(served.until("nap", "completed")["reply"], "woke");
    assert!(began.elapsed().as_secs() >= 5);
    // A sleeping element keeps its turn.
    assert_eq!(served.until("each", "completed")["state"]["results"], json!(["woke", "woke"]));
    assert!(began.elapsed().as_secs() >= 10);
    ["race", "each"].iter().for_each(|run| drop(project.json(0, &["replay", run])));
}

#[test]
fn with_no_terminal_a_question_beside_a_delay_is_printed_while_the_command_waits() {
    let project = project(RACES, &[RACE]);
    let mut command = project.spawn(&["run", "w", "--id", "r"]);
    let mut lines = BufReader::new(command.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.contains("Paused at `ask`: Well?")).unwrap();
    assert!(lines.next().unwrap().contains("resume r --pause p1 ANSWER"));
    assert_eq!(project.json(0, &["resume", "r", "yes"])["state"]["won"], "yes");
    assert!(command.wait().unwrap().success());
}
