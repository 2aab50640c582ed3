//! Runs that kill their server, and journals that cannot be read.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use serde_json::{Value, json};
use tenon_store::{Batch, LocalStore, Store};

use super::fixture::{ASK, Served, caller_of, column, resident_sleeper};
use crate::agents::fixture::flow;
use crate::support::{Project, assert_has, wait_until};

/// Waits in a branch, where nothing but its stillness shows that it is harmless.
const RESTING_BRANCH: &str = "
    id: a, type: fork, next: {one: nap, default: merge}
    id: nap, type: delay, timeout_ms: 700000, data: {seconds: 600}, next: merge
    id: merge, type: join, next: end";

fn with_a_spinner() -> Project {
    Project::new(&[
        ("tenon.toml", "[limits]\ntimeout_ms = 600000"),
        ("tools/spin.yaml", "body: for (;;) {}"),
        ("workflows/spin.yaml", &caller_of("spin")),
        ("workflows/nap.yaml", &resident_sleeper()),
        ("workflows/branch.yaml", &flow(RESTING_BRANCH)),
    ])
}

async fn make_unreadable(project: &Project, run: &str) {
    let store = LocalStore::open(project.path().join(".tenon/store"), "local");
    let claim = store.claim(run).await.unwrap();
    let batch = Batch { entries: b"{\"from_a_later_version\": {}}\n".to_vec(), ..Batch::default() };
    store.append(run, claim.fence, claim.next_seq, batch).await.unwrap();
    store.release(run, claim.fence);
    store.close().await;
}

/// A project whose run `r` is interrupted, and the file of that run's pin.
fn with_an_interrupted_run() -> (Project, PathBuf) {
    let project = Project::new(&[("workflows/nap.yaml", &resident_sleeper())]);
    Served::start(&project, &[]).begin("nap", "r");
    let pin =
        fs::read_dir(project.path().join(".tenon/store/blobs")).unwrap().next().unwrap().unwrap().path();
    (project, pin)
}

/// Kills so many servers, each while it loads the pin. That is a pipe meanwhile, where they wait.
fn die_while_linking(project: &Project, pin: &Path, times: usize) {
    let aside = project.path().join("pin");
    fs::rename(pin, &aside).unwrap();
    assert!(Command::new("mkfifo").arg(pin).status().unwrap().success());
    for _ in 0..times {
        let (served, pin) = (Served::start(project, &[]), pin.to_owned());
        let writer = thread::spawn(|| File::options().write(true).open(pin).unwrap());
        wait_until("the server reads the pin", || writer.is_finished());
        drop(served);
    }
    fs::rename(aside, pin).unwrap();
}

#[tokio::test]
async fn a_run_with_which_the_server_keeps_dying_as_it_is_loaded_is_left_failed_unread() {
    let (project, pin) = with_an_interrupted_run();
    die_while_linking(&project, &pin, 5);
    make_unreadable(&project, "r").await;
    let served = Served::start(&project, &[]);
    wait_until("it has failed", || column(&served.get("/api/runs"), "status") == json!(["failed"]));
    assert_has(served.stop().expect(0).stderr, &["died 5 times", "`tenon resume r`"]);
    assert_eq!(project.json(0, &["runs", "prune", "--status", "failed"])["runs"], 1);
}

#[test]
fn crashes_while_a_run_is_loaded_are_forgotten_once_it_goes_on() {
    let (project, pin) = with_an_interrupted_run();
    let goes_on_in_a_server = || {
        let served = Served::start(&project, &["--grace", "0"]);
        served.until_metric("runs_recovered_total 1");
        served.stop().expect(0);
    };
    die_while_linking(&project, &pin, 4);
    goes_on_in_a_server();

    die_while_linking(&project, &pin, 5);
    let mut by_hand = project.spawn(&["resume", "r", "--events"]);
    BufReader::new(by_hand.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    by_hand.kill().and_then(|()| by_hand.wait()).unwrap();
    goes_on_in_a_server();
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
    make_unreadable(&project, "bad").await;

    let served = Served::start(&project, &[]);
    let (inbox, usage) = (served.get("/api/inbox"), served.get("/api/usage"));
    assert_eq!(column(&inbox, "run_id"), json!(["after", "bad", "before"]));
    assert_eq!((&inbox[0]["pauses"][0]["prompt"], &inbox[0]["unreadable"]), (&json!("Who?"), &Value::Null));
    assert_has(inbox[1]["unreadable"].clone(), &["from_a_later_version"]);
    assert_eq!((&usage["runs"], column(&usage["unreadable"], "run_id")), (&json!(2), json!(["bad"])));
}
