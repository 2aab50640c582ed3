//! The `wait` node, and the ways to send its event.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::{ORDER, project};
use crate::serve::fixture::{Served, column};
use crate::support::{Project, assert_has, wait_until};
use crate::triggers::NOTHING;

fn paid(key: &str, data: Value) -> Value {
    json!({ "event": "paid", "key": key, "data": data })
}

#[test]
fn with_no_server_the_command_continues_every_run_that_waits_for_the_key() {
    let project = Project::new(&[ORDER]);
    assert_has(project.tenon(&["run", "order", "7", "--id", "a"]).expect(3).stderr, &["send paid 7"]);
    let paused = project.json(3, &["run", "order", "7", "--id", "b"]);
    assert_eq!(paused["pauses"][0]["event"], json!({ "name": "paid", "key": "7" }));
    project.json(3, &["run", "order", "8", "--id", "other"]);
    assert_has(project.tenon(&["resume", "a", "yes"]).expect(2).stderr, &["tenon send"]);

    assert_eq!(
        column(&project.json(0, &["send", "paid", "7", "40"])["runs"], "reply"),
        json!(["got 40", "got 40"])
    );
    project.json(0, &["replay", "a"]);
    project.json(3, &["resume", "other"]);
    project.json(3, &["run", "order", "7"]);
}

#[test]
fn early_events_are_taken_once_each_in_order_unless_they_are_repeats_or_have_expired() {
    let project = Project::new(&[ORDER]);
    project.json(0, &["send", "paid", "7", "0", "--ttl-ms", "1"]);
    let send = |data, id| project.json(0, &["send", "paid", "7", data, "--id", id])["repeat"].take();
    assert_eq!([send("1", "one"), send("1", "one"), send("2", "two")], [false, true, false]);
    for reply in ["got 1", "got 2"] {
        assert_eq!(project.json(0, &["run", "order", "7"])["reply"], reply);
    }
    project.json(0, &["runs", "prune"]);
    assert_eq!(send("1", "one"), true);
    project.json(3, &["run", "order", "7"]);
}

#[test]
fn a_cancelled_or_pruned_run_does_not_use_up_an_event() {
    let project = Project::new(&[ORDER]);
    project.json(3, &["run", "order", "7", "--id", "pruned"]);
    project.json(0, &["runs", "prune", "--status", "paused"]);
    project.json(3, &["run", "order", "7", "--id", "cancelled"]);
    project.json(0, &["runs", "cancel", "cancelled"]);
    assert_eq!(project.json(0, &["send", "paid", "7", "1"])["runs"], json!([]));
    assert_eq!(project.json(0, &["run", "order", "7"])["reply"], "got 1");
}

#[test]
fn events_reach_branches_whether_their_run_is_paused_or_under_way() {
    let nodes = "id: a, type: fork, next: {one: all, two: nap, default: merge}
        id: all, type: each, data: {items: keys}, next: {item: wait, default: merge}
        id: wait, type: wait, data: {event: paid, key: '{{item}}'}
        id: nap, type: delay, data: {seconds: 1.5}, next: merge
        id: merge, type: join, next: end";
    let project = project(nodes, &[]);
    let served = Served::start(&project, &[]);
    served.post(202, "/api/events", paid("early", json!(1)));
    let state = json!({ "keys": ["early", "live", "late"] });
    served.post(202, "/api/runs", json!({ "workflow": "w", "id": "r", "state": state, "background": true }));
    wait_until("the run waits", || served.get("/api/runs/r")["pauses"].as_array().unwrap().len() == 2);
    let large = "x".repeat(100_000);
    served.post(202, "/api/events", paid("live", json!(large)));
    assert_eq!(column(&served.until("r", "paused")["pauses"], "kind"), json!(["event"]));
    served.post(202, "/api/events", paid("late", json!(3)));
    assert_eq!(served.until("r", "completed")["state"]["results"], json!([1, large, 3]));
    project.json(0, &["replay", "r"]);
}

#[test]
fn a_webhook_sends_its_body_once_and_a_waiting_run_is_no_question() {
    let settings = "triggers.asks = { workflow = 'alert', on = 'paused' }
        triggers.pay = { event = 'paid', key = '{{body.order}}', verify.scheme = 'none' }";
    let project = Project::new(&[ORDER, ("tenon.toml", settings), ("workflows/alert.yaml", NOTHING)]);
    project.json(0, &["check"]);
    let served = Served::start(&project, &[]);
    let run = served.run("order", "7")["run_id"].take();
    sleep(Duration::from_millis(600));
    assert_eq!((served.get("/api/inbox"), served.runs_of("alert").len()), (json!([]), 0));

    let deliver = |body| served.send("POST /hooks/pay", &[("idempotency-key", "k")], body);
    assert_has(deliver("{}").refusal(400), &["body.order"]);
    deliver(r#"{"order":7}"#).json(202);
    assert_eq!(served.until(run.as_str().unwrap(), "completed")["state"]["event"], json!({ "order": 7 }));
    deliver(r#"{"order":7}"#).json(200);
    assert_eq!(served.run("order", "7")["status"], "paused");
}

#[test]
fn a_tenants_events_are_its_own() {
    let project =
        Project::new(&[ORDER, ("tenon.toml", "tenants.a.shared = ['*']\ntenants.b.shared = ['*']")]);
    let served = Served::start(&project, &[]);
    let [a, b] = ["a", "b"].map(|name| {
        served.with_token(
            project.json(0, &["token", "add", name, "--tenant", name, "--event", "paid"])["token"]
                .as_str()
                .unwrap(),
        )
    });
    a.post(200, "/api/runs", json!({ "workflow": "order", "message": "7", "id": "r" }));
    for (client, data) in [(&*served, "operator"), (&b, "b")] {
        assert_eq!(client.post(202, "/api/events", paid("7", json!(data)))["runs"], json!([]));
    }
    assert_eq!(a.post(202, "/api/events", paid("7", json!("a")))["runs"], json!(["r"]));
    assert_eq!(a.until("r", "completed")["reply"], "got a");
    assert_eq!(
        [b.run("order", "7")["reply"].take(), served.run("order", "7")["reply"].take()],
        ["got b", "got operator"]
    );
}

#[test]
fn a_submitted_workflow_or_a_bundle_cannot_take_the_projects_events() {
    let project =
        Project::new(&[ORDER, ("tenon.toml", "accept_submissions = true\nbundles.b.path = 'b.tenon'")]);
    project.json(0, &["export", "workflow", "order", "-o", "b.tenon"]);
    let served = Served::start(&project, &[]);
    assert!(served.send("PUT /api/workflows/theirs", &[], ORDER.1).status < 300);
    served.post(202, "/api/events", paid("7", json!("ours")));
    for (workflow, name) in [("theirs", "submitted:paid"), ("b", "bundle:b/paid")] {
        let run = served.run(workflow, "7");
        assert_eq!(run["pauses"][0]["event"]["name"], name);
        served.post(202, "/api/events", json!({ "event": name, "key": "7", "data": "its own" }));
        assert_eq!(served.until(run["run_id"].as_str().unwrap(), "completed")["reply"], "got its own");
    }
    assert_eq!(served.run("order", "7")["reply"], "got ours");
}

#[test]
fn bad_events_and_waits_are_refused_with_their_cause() {
    let project = project("id: a, type: wait, data: {event: paid, key: 'order-{{missing}}'}, next: end", &[]);
    assert_has(project.json(1, &["run", "w"])["error"]["message"].take(), &["nothing at `missing`"]);
    let served = Served::start(&project, &[]);
    served.post(400, "/api/events", paid("", json!(1)));
    served.post(413, "/api/events", paid("7", json!("x".repeat(1 << 20))));
    served.post(400, "/api/events", json!({ "event": "paid", "key": 7, "ttl_ms": u64::MAX }));
    served.with_scopes(&project, "author").post(403, "/api/events", paid("7", json!(1)));
    assert_eq!(served.run("order", "7")["status"], "paused");
}

#[test]
fn a_projects_own_node_type_named_wait_keeps_working() {
    let project = project("id: a, type: wait, next: end", &[]);
    assert_has(project.tenon(&["run", "w"]).expect(2).stderr, &["name the event"]);
    project.write("nodes/wait.yaml", "body: state.set('own', true)");
    assert_eq!(project.json(0, &["run", "w"])["state"]["own"], true);
}
