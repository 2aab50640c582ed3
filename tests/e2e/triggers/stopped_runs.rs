//! Triggers that follow other runs.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::NOTHING;
use crate::agents::fixture::flow;
use crate::serve::fixture::{ASK, Served, caller_of, column};
use crate::support::{Project, assert_has};

/// Several rounds of the server's search for stopped runs.
const SETTLE: Duration = Duration::from_secs(1);

fn project(settings: &str) -> Project {
    let fails = caller_of("broken");
    Project::new(&[
        ("tenon.toml", settings),
        ("tools/broken.yaml", "body: throw new Error('out of paper')"),
        ("workflows/fails.yaml", &fails),
        ("workflows/a.yaml", NOTHING),
        ("workflows/b.yaml", NOTHING),
        ASK,
    ])
}

#[test]
fn a_run_that_failed_with_no_server_fires_its_trigger_once_and_again_if_it_fails_again() {
    let project = project("[triggers.alert]\nworkflow = 'a'\non = 'failed'");
    project.json(1, &["run", "fails", "x", "--id", "r"]);
    project.json(1, &["run", "fails", "x", "--id", "r"]);
    project.json(0, &["run", "b"]);
    let servers = [(); 2].map(|()| Served::start(&project, &[]));
    let trigger = servers[0].triggers_of("a", 1).remove(0);
    assert_eq!(
        json!([trigger["name"], trigger["run_id"], trigger["workflow"]]),
        json!(["alert", "r", "fails"])
    );
    assert_has(trigger["error"]["message"].clone(), &["out of paper"]);

    servers[1].post(200, "/api/runs/r/resume", json!({}));
    servers[0].triggers_of("a", 2);
    sleep(SETTLE);
    assert_eq!(servers[0].runs_of("a").len(), 2);
}

#[test]
fn a_pause_gives_its_question_and_a_completed_run_its_reply() {
    let project = project(
        "[triggers.asks]\nworkflow = 'a'\non = 'paused'\n[triggers.done]\nworkflow = 'b'\non = 'completed'\nwatch = ['ask']",
    );
    let served = Served::start(&project, &[]);
    served.begin("ask", "r");
    assert_eq!(column(&served.triggers_of("a", 1)[0]["pauses"], "prompt"), json!(["Who?"]));
    served.post(200, "/api/runs/r/resume", json!({ "message": "Ana" }));
    assert_eq!(served.triggers_of("b", 1)[0]["reply"], "Hello Ana");
    sleep(SETTLE);
    assert_eq!(["a", "b"].map(|workflow| served.runs_of(workflow).len()), [1, 1]);
}

#[test]
fn triggers_that_start_each_other_stop_after_one_round() {
    let project = project(
        "[triggers.to_b]\nworkflow = 'b'\non = 'completed'\n[triggers.to_a]\nworkflow = 'a'\non = 'completed'",
    );
    let served = Served::start(&project, &[]);
    served.run("a", "");
    served.triggers_of("a", 2);
    sleep(SETTLE);
    assert_eq!(["a", "b"].map(|workflow| served.runs_of(workflow).len()), [2, 1]);
}

#[test]
fn a_tenants_run_fires_no_trigger() {
    let project = project("[tenants.acme]\nshared = ['*']\n[triggers.alert]\nworkflow = 'a'\non = 'failed'");
    let served = Served::start(&project, &[]);
    let token = project.json(0, &["token", "add", "t", "--tenant", "acme"]);
    let tenant = served.with_token(token["token"].as_str().unwrap());
    assert_eq!(tenant.run("fails", "x")["status"], "failed");
    served.begin("fails", "own");
    served.triggers_of("a", 1);
    sleep(SETTLE);
    assert_eq!(column(&served.triggers_of("a", 1).into(), "run_id"), json!(["own"]));
    assert_eq!(tenant.runs_of("a").len(), 0);
}

#[test]
fn only_new_questions_fire_and_also_those_beside_a_long_delay() {
    let project = project("[triggers.asks]\nworkflow = 'a'\non = 'paused'");
    let nodes = "id: f, type: fork, next: {one: first, two: other, three: nap, default: merge}
        id: first, type: human, next: second
        id: second, type: human, next: merge
        id: other, type: human, next: merge
        id: nap, type: delay, data: {seconds: SECONDS}, next: merge
        id: merge, type: join, next: end";
    let served = Served::start(&project, &[]);
    for (before, name, seconds) in [(0, "pauses", "0"), (2, "sleeps", "600")] {
        project.write(&format!("workflows/{name}.yaml"), flow(&nodes.replace("SECONDS", seconds)));
        served.begin(name, name);
        let pauses = served.triggers_of("a", before + 1)[before]["pauses"].clone();
        let answer = |node: &str| {
            let pause = pauses.as_array().unwrap().iter().find(|pause| pause["node_id"] == node).unwrap();
            let answer = json!({ "message": "yes", "pause": pause["id"], "background": true });
            served.post(202, &format!("/api/runs/{name}/resume"), answer);
        };
        answer("other");
        sleep(SETTLE);
        assert_eq!(served.runs_of("a").len(), before + 1);
        answer("first");
        let trigger = served.triggers_of("a", before + 2).remove(before + 1);
        assert_eq!(column(&trigger["pauses"], "node_id"), json!(["second"]));
    }
}
