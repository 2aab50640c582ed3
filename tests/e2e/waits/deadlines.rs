//! Deadlines on questions, waits and approvals, and who may answer.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::project;
use crate::serve::fixture::Served;
use crate::support::assert_has;

const LATE: &str = "id: late, type: stop, data: {reply: late}";
const PAY: (&str, &str) = ("tools/pay.yaml", "require_approval: true\nbody: return 'paid'");

#[test]
fn with_no_server_a_late_answer_or_event_does_not_count() {
    let nodes = "id: a, type: human, timeout_ms: 500, next: {default: end, timeout: b}
        id: b, type: wait, timeout_ms: 500, data: {event: paid, key: 7}, next: end";
    let project = project(nodes, &[]);
    project.json(3, &["run", "w", "--id", "r"]);
    sleep(Duration::from_millis(500));
    assert_has(project.tenon(&["resume", "r", "yes"]).expect(2).stderr, &["has expired"]);
    assert_eq!(project.json(3, &["resume", "r"])["pauses"][0]["node_id"], "b");

    sleep(Duration::from_millis(500));
    assert_eq!(project.json(0, &["send", "paid", "7", "1"])["runs"], json!([]));
    assert_eq!(project.json(1, &["resume", "r"])["error"]["kind"], "timeout");
    project.json(0, &["replay", "r"]);
    assert_eq!(project.json(0, &["run", "order", "7"])["reply"], "got 1");
}

#[test]
fn a_server_keeps_the_deadlines_of_an_earlier_one_and_of_a_run_under_way() {
    let nodes = "id: a, type: human, timeout_ms: 1000, next: {default: end, timeout: b}
        id: b, type: fork, next: {one: wait, two: nap, default: merge}
        id: wait, type: wait, timeout_ms: 100, data: {event: paid, key: 7}, next: {timeout: mark}
        id: mark, type: set_state, data: {key: expired, value: true}, next: merge
        id: nap, type: delay, data: {seconds: 1}, next: merge
        id: merge, type: join, next: end";
    let project = project(nodes, &[]);
    Served::start(&project, &[]).post(200, "/api/runs", json!({ "workflow": "w", "id": "r" }));
    let served = Served::start(&project, &[]);
    assert_eq!(served.until("r", "completed")["state"]["expired"], true);
    let steps = served.follow("r", "").filter(|it| it.event == "step_completed");
    let nodes: Vec<_> = steps.map(|mut step| step.data["node_id"].take()).collect();
    assert_eq!(nodes[..4], ["a", "wait", "mark", "nap"]);
    project.json(0, &["replay", "r"]);
}

#[test]
fn an_approval_that_expires_runs_nothing_and_a_time_limit_alone_is_no_deadline() {
    let nodes = "id: a, type: tool, timeout_ms: 300, data: {tool_ref: pay}, next: {default: end, timeout: b}
        id: b, type: tool, approval_timeout_ms: 100, data: {tool_ref: pay}, next: {default: end, error: c}
        id: c, type: tool, timeout_ms: 30000, data: {tool_ref: pay}, next: late";
    let project = project(&format!("{nodes}\n{LATE}"), &[PAY]);
    let served = Served::start(&project, &[]);
    served.begin("w", "r");
    crate::support::wait_until("`c` asks", || served.get("/api/runs/r")["pauses"][0]["node_id"] == "c");
    let run = served.until("r", "paused");
    assert_eq!(
        json!([run["state"]["error"]["kind"], run["pauses"][0]["deadline_ms"]]),
        json!(["timeout", null])
    );
    assert!(!served.get("/api/runs/r/trace").to_string().contains("paid"));
    let refusal = served.post(409, "/api/runs/r/resume", json!({ "approve": true, "pause": "p1" }));
    assert_has(refusal["error"]["message"].clone(), &["has expired"]);
    assert_eq!(served.post(200, "/api/runs/r/resume", json!({ "approve": true }))["reply"], "late");
}

#[test]
fn a_question_can_need_the_scope_approve() {
    let project = project("id: a, type: human, data: {scope: approve}, next: end", &[]);
    let served = Served::start(&project, &[]);
    let [runner, approver] = ["run", "approve"].map(|scope| served.with_scopes(&project, scope));
    runner.post(200, "/api/runs", json!({ "workflow": "w", "id": "r" }));
    runner.post(403, "/api/runs/r/resume", json!({ "message": "mine" }));
    let run = approver.post(200, "/api/runs/r/resume", json!({ "message": "theirs" }));
    assert_eq!(run["state"]["human_response"], "theirs");
}

#[test]
fn an_event_that_came_early_wins_over_a_short_deadline() {
    let nodes = "id: a, type: fork, next: {one: wait, two: nap, default: merge}
        id: wait, type: wait, timeout_ms: 1, data: {event: paid, key: 7}, next: merge
        id: nap, type: delay, data: {seconds: 0.3}, next: merge
        id: merge, type: join, next: end";
    let project = project(nodes, &[]);
    project.json(0, &["send", "paid", "7", "40"]);
    assert_eq!(project.json(0, &["run", "w"])["state"]["event"], 40);
}

#[test]
fn a_deadline_or_a_timeout_handle_that_would_do_nothing_is_reported() {
    let nodes = "id: a, type: run_workflow, approval_timeout_ms: 100, data: {workflow_ref: order}, next: b
        id: b, type: human, next: {default: end, timeout: late}";
    let output = project(&format!("{nodes}\n{LATE}"), &[]).tenon(&["check"]).expect(2);
    assert_has(
        output.stderr + &output.stdout,
        &["`approval_timeout_ms` has no effect", "`b` has no deadline"],
    );
}
