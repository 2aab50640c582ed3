//! Answers, chat histories and MCP messages that are large, and within the limit of a body.

use serde_json::json;

use super::fixture::{ASK, Served};
use super::pruning::is_stored;
use crate::support::{Project, wait_until};

const ASKS_BESIDE_A_DELAY: &str = "nodes:
  - {id: start, type: start, next: fork}
  - {id: fork, type: fork, next: {ask: ask, nap: nap, default: join}}
  - {id: ask, type: human, data: {prompt: 'Who?', output_key: name}, next: again}
  - {id: again, type: human, data: {prompt: 'Is it {{name}}'}, next: join}
  - {id: nap, type: delay, timeout_ms: 700000, data: {seconds: 600}, next: join}
  - {id: join, type: join, next: end}
  - {id: end, type: stop}";

#[test]
fn a_long_answer_reaches_a_run_that_is_under_way_and_is_pruned_with_it() {
    let project = Project::new(&[("workflows/w.yaml", ASKS_BESIDE_A_DELAY)]);
    let served = Served::start(&project, &[]);
    let until_asked = |prompt: &str| {
        wait_until("the run asks", || served.get("/api/runs/r")["pauses"][0]["prompt"] == prompt);
    };
    served.begin("w", "r");
    until_asked("Who?");
    let name = "x".repeat(200 << 10);
    served.post(202, "/api/runs/r/resume", json!({"message": name, "background": true}));
    until_asked(&format!("Is it {name}"));
    assert_eq!(served.get("/api/runs/r")["status"], "running");

    served.post(200, "/api/runs/r/cancel", json!({}));
    assert!(is_stored(&project, &name[..1000]));
    project.tenon(&["runs", "prune"]).expect(0);
    assert!(!is_stored(&project, &name[..1000]));
}

#[test]
#[cfg(target_os = "linux")]
fn a_chats_history_takes_little_more_memory_than_its_text() {
    let project = Project::new(&[ASK]);
    let served = Served::start(&project, &[]);
    served.run("ask", "");
    let (before, numbers) = (served.peak_mb(), "0,".repeat(2_000_000));
    for (route, head, field) in
        [("ai-sdk", r#""id":"t""#, "parts"), ("ag-ui", r#""threadId":"u","runId":"r""#, "content")]
    {
        let messages = format!(r#"{{"role":"tool","{field}":[{numbers}0]}},{{"role":"user","{field}":[]}}"#);
        let body = format!(r#"{{{head},"messages":[{messages}]}}"#);
        let mut events = served.send(&format!("POST /api/workflows/ask/{route}"), &[], body);
        assert!(events.any(|event| event.data["delta"] == "Who?"));
    }
    // Parsed, the numbers take 140 MB.
    assert!(served.peak_mb() < before + 60, "{} MB, from {before}", served.peak_mb());
}

#[cfg(target_os = "linux")]
#[test]
fn an_mcp_message_with_too_many_values_is_not_parsed() {
    let project = Project::new(&[
        ("tenon.toml", "[mcp_server]\nexpose = ['length']"),
        ("tools/length.yaml", "body: return String(input.of.length)"),
    ]);
    let served = Served::start(&project, &[]);
    let call = |of: String| {
        let params = format!(r#"{{"name":"length","arguments":{{"of":{of}}}}}"#);
        let headers =
            [("accept", "application/json, text/event-stream"), ("content-type", "application/json")];
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
        served.send("POST /mcp", &headers, body)
    };
    let (numbers, before) = (|count: usize| format!("[{}0]", "0,".repeat(count - 1)), served.peak_mb());
    // serde_json would parse the text under this key as JSON.
    let within_text = json!({"$serde_json::private::RawValue": numbers(2_000_000)}).to_string();
    crate::support::assert_has(call(numbers(2_000_000)).refusal(413), &["too many values", "send fewer"]);
    crate::support::assert_has(call(within_text).refusal(400), &["RawValue", "rename it"]);
    assert!(served.peak_mb() < before + 40, "{} MB, from {before}", served.peak_mb());

    for (of, length) in [(numbers(100_000), "100000"), (json!("0,".repeat(1_500_000)).to_string(), "3000000")]
    {
        assert_eq!(call(of).json(200)["result"]["content"][0]["text"], length);
    }
}
