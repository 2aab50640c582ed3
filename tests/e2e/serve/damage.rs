//! Runs that kill their server, and journals that cannot be read.

use serde_json::{Value, json};
use tenon_store::{Batch, LocalStore, Store};

use super::rig::{ASK, Served, caller_of, column, sleeper};
use crate::agents::rig::flow;
use crate::support::{Project, assert_has, wait_until};

/// Waits in a branch, where nothing but its stillness shows that it is harmless.
const RESTING_BRANCH: &str = "
    id: a, type: fork, next: {one: nap, default: merge}
    id: nap, type: delay, data: {seconds: 600}, next: merge
    id: merge, type: join, next: end";

fn with_a_spinner() -> Project {
    Project::new(&[
        ("tenon.toml", "[limits]\ntimeout_ms = 600000"),
        ("tools/spin.yaml", "body: for (;;) {}"),
        ("workflows/spin.yaml", &caller_of("spin")),
        ("workflows/nap.yaml", &sleeper(600.0)),
        ("workflows/branch.yaml", &flow(RESTING_BRANCH)),
    ])
}

#[test]
fn a_run_with_which_the_server_keeps_dying_is_left_failed_and_no_other() {
    let project = with_a_spinner();
    let mut served = Served::start(&project, &[]);
    ["nap", "branch", "spin"].iter().for_each(|name| served.begin(name, name));
    let mut deaths = 0;
    // The server dies whenever the spinner runs.
    loop {
        let has_failed = || served.get("/api/runs?status=failed") != json!([]);
        wait_until("it runs or has failed", || {
            served.metrics().contains("tenon_instances 1\n") || has_failed()
        });
        if has_failed() {
            break;
        }
        deaths += 1;
        assert!(deaths <= 6, "it is continued for ever");
        drop(served);
        served = Served::start(&project, &[]);
    }
    let failed = served.get("/api/runs/spin");
    assert_eq!((deaths, &failed["error"]["kind"]), (6, &json!("crashed")));
    assert_has(failed["error"]["message"].clone(), &["5 times", "`tenon resume spin`"]);
    ["nap", "branch"].iter().for_each(|name| drop(served.until(name, "running")));

    served.post(202, "/api/runs/spin/resume", json!({"background": true}));
    served.until_metric("instances 1");
    drop(served);
    Served::start(&project, &[]).until_metric("instances 1");
}

#[test]
fn restarts_that_are_asked_for_count_against_no_run() {
    let project = with_a_spinner();
    for round in 0..8 {
        let served = Served::start(&project, &["--grace", "0"]);
        if round == 0 {
            served.begin("spin", "spin");
        }
        served.until_metric("instances 1");
        served.stop().expect(0);
    }
    assert_eq!(project.json(0, &["runs", "list"])[0]["status"], "interrupted");
}

#[tokio::test]
async fn an_unreadable_journal_is_named_and_hides_no_other_run() {
    let project = Project::new(&[ASK]);
    for id in ["before", "bad", "after"] {
        project.json(3, &["run", "ask", "--id", id]);
    }
    let store = LocalStore::open(project.path().join(".tenon/store"), "local");
    let claim = store.claim("bad").await.unwrap();
    let batch = Batch { entries: b"{\"from_a_later_version\": {}}\n".to_vec(), ..Batch::default() };
    store.append("bad", claim.fence, claim.next_seq, batch).await.unwrap();
    store.release("bad", claim.fence);
    store.close().await;

    let served = Served::start(&project, &[]);
    let (inbox, usage) = (served.get("/api/inbox"), served.get("/api/usage"));
    assert_eq!(column(&inbox, "run_id"), json!(["after", "bad", "before"]));
    assert_eq!((&inbox[0]["pauses"][0]["prompt"], &inbox[0]["unreadable"]), (&json!("Who?"), &Value::Null));
    assert_has(inbox[1]["unreadable"].clone(), &["from_a_later_version"]);
    assert_eq!((&usage["runs"], column(&usage["unreadable"], "run_id")), (&json!(2), json!(["bad"])));
}
