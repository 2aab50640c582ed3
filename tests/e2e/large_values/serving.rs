//! What packed journals cost a server.

use std::fs;

use serde_json::json;

use super::{project, prose};
use crate::serve::fixture::Served;

/// How many bytes a process has read from files and sockets.
fn bytes_read_by(served: &Served) -> usize {
    let counts = fs::read_to_string(format!("/proc/{}/io", served.pid())).unwrap();
    counts.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

#[test]
fn following_another_process_does_not_read_its_journal_again_at_each_step() {
    const COPIES: usize = 20;
    let pass = ["type: set_state, data: {key: copy, from_key: input}", "type: delay, data: {seconds: 0.15}"];
    let (project, message) = (project(&pass.repeat(COPIES)), prose(300_000));
    let served = Served::start(&project, &[]);
    let mut run =
        project.write("message", &message).spawn(&["run", "w", "--id", "r", "--message-file", "message"]);
    drop(run.stdout.take());
    served.until("r", "running");
    let before = bytes_read_by(&served);
    let copies = served.follow("r", "0").filter(|event| event.data["changes"]["copy"] == message).count();
    run.wait().unwrap();
    assert_eq!(copies, COPIES);
    let times = (bytes_read_by(&served) - before) / message.len();
    assert!(times < COPIES / 2, "the journal was read {times} times");
    served.until_metric("host_memory_bytes 0");
}

#[test]
fn text_that_is_kept_for_packing_leaves_room_for_other_runs() {
    let mut nodes = vec!["type: fill"; 5];
    nodes.extend([
        "type: set_state, data: {key: text, value: ''}",
        "type: delay, timeout_ms: 700000, data: {seconds: 600}",
    ]);
    let project = project(&nodes);
    project.write("tenon.toml", "capacity.host_memory_mb = 16");
    project.write("nodes/fill.yaml", "body: state.set('text', Array.from(Array(25000), Math.random).join())");
    let served = Served::start(&project, &[]);
    // Each run writes 2.4 MB, and then holds none of it.
    for id in ["a", "b", "c", "d", "e", "f", "g"] {
        served.begin("w", id);
        let last = served.follow(id, "0").find(|event| event.data["node_id"] == "n6").map(|it| it.event);
        assert_eq!(
            last.as_deref(),
            Some("step_started"),
            "{}",
            served.get(&format!("/api/runs/{id}"))["error"]
        );
    }
    served.post(
        202,
        "/api/runs",
        json!({ "workflow": "w", "message": prose(1_000_000), "background": true }),
    );
}
