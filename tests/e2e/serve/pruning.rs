//! What a chat leaves in the store goes with its runs.

use std::fs;

use serde_json::json;

use super::fixture::Served;
use crate::sandbox::files_under;
use crate::support::Project;

const ASKS_TWICE: &str = "nodes:
  - {id: start, type: start, next: who}
  - {id: who, type: human, data: {prompt: 'Who?', output_key: name}, next: where}
  - {id: where, type: human, data: {prompt: 'Where?', output_key: town}, next: end}
  - {id: end, type: stop, data: {reply: '{{name}} of {{town}}'}}";

/// Whether any file of the store holds this text.
pub fn is_stored(project: &Project, text: &str) -> bool {
    let contents = files_under(&project.path().join(".tenon")).into_iter().flat_map(fs::read);
    contents.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

#[test]
fn the_records_of_a_chat_are_pruned_with_its_run_and_no_sooner() {
    let project = Project::new(&[("workflows/w.yaml", ASKS_TWICE)]);
    let served = Served::start(&project, &[]);
    let say = |thread: &str, text: &str| -> String {
        let message = json!({"id": text, "role": "user", "parts": [{"type": "text", "text": text}]});
        let body = json!({"id": thread, "messages": [message]}).to_string();
        let events = served.send("POST /api/workflows/w/ai-sdk", &[], body);
        events.filter_map(|event| event.data["delta"].as_str().map(str::to_owned)).collect()
    };
    assert_eq!(["hi", "Ann", "Bath"].map(|text| say("over", text)), ["Who?", "Where?", "Ann of Bath"]);
    let ended = served.get("/api/runs")[0]["run_id"].as_str().unwrap().to_owned();
    assert_eq!(["hi", "Bo"].map(|text| say("open", text)), ["Who?", "Where?"]);
    assert!(is_stored(&project, &ended));

    project.tenon(&["runs", "prune"]).expect(0);
    // The space of a deleted value comes back with the next pruning.
    served.begin("w", "other");
    served.post(200, "/api/runs/other/cancel", json!({}));
    project.tenon(&["runs", "prune"]).expect(0);
    assert!(!is_stored(&project, &ended));

    assert_eq!(["Rye", "Bo"].map(|text| say("open", text).ends_with("Bo of Rye")), [true, true]);
    assert_eq!(served.get("/api/runs").as_array().unwrap().len(), 1);
}

#[test]
fn a_server_keeps_no_event_of_a_thread_that_another_process_has_deleted() {
    let project = Project::new(&[("workflows/w.yaml", ASKS_TWICE)]);
    let served = Served::start(&project, &[]);
    served.post(200, "/api/runs", json!({"workflow": "w", "message": "PRIVATE", "thread": "t", "id": "r"}));
    let is_told = || served.follow("r", "").any(|event| event.data.to_string().contains("PRIVATE"));
    assert!(is_told());
    project.tenon(&["threads", "delete", "t"]).expect(0);
    assert!(!is_told());
}
