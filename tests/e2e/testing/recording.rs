//! `tenon test --from-run`.

use std::fs;

use serde_json::json;

use super::FETCH;
use crate::support::{Project, Response, Server, assert_has};

/// Returns the text of the new test, which must pass.
#[track_caller]
fn record(project: &Project, run: &str) -> String {
    let report = project.json(0, &["test", "--from-run", run]);
    fs::read_to_string(project.path().join(report["cases"][0]["file"].as_str().unwrap())).unwrap()
}

#[test]
fn a_run_with_every_kind_of_effect_becomes_a_case_that_passes_offline_and_notices_an_edit() {
    let server = Server::start(|request| {
        let body = if request.path == "/large" {
            "x".repeat(9000)
        } else {
            r#"{"$ref": 12345678901234567890}"#.to_owned()
        };
        Some(Response { headers: vec![("set-cookie", "session=private".into())], ..Response::ok(body) })
    });
    let url = &server.url;
    let workflow = format!(
        "nodes:
  - {{id: start, type: start, next: small}}
  - {{id: small, type: tool, data: {{tool_ref: get, parameters: {{url: '{url}/small', body: '{{{{input}}}}'}}, output_key: small}}, next: large}}
  - {{id: large, type: tool, data: {{tool_ref: get, parameters: {{url: '{url}/large'}}, output_key: large}}, next: count}}
  - {{id: count, type: tool, data: {{tool_ref: count, output_key: count}}, next: dice}}
  - {{id: dice, type: tool, data: {{tool_ref: dice, output_key: dice}}, next: ask}}
  - {{id: ask, type: human, data: {{prompt: Well, output_key: answer}}, next: paid}}
  - {{id: paid, type: wait, data: {{event: paid, key: k}}, next: model}}
  - {{id: model, type: llm, data: {{prompt: '{{{{answer}}}}'}}, next: end}}
  - {{id: end, type: stop, data: {{reply: '{{{{var.SHOP}}}} {{{{count.result}}}} {{{{event.cents}}}} {{{{llm_response}}}}'}}}}"
    );
    let settings = format!(
        "model.provider = 'scripted'\ngrants.get.http = [{{url = '{url}', headers = {{x-key = '{{{{var.KEY}}}}'}}}}]"
    );
    let project = Project::new(&[
        ("tenon.toml", &settings),
        ("workflows/w.yaml", &workflow),
        ("tools/get.yaml", FETCH),
        ("tools/dice.yaml", "body: return crypto.randomUUID()"),
        (
            "tools/count.yaml",
            "body: const n = (await kv.get('n')) ?? 0; await kv.set('n', n + 1); return n + 1",
        ),
        ("note.txt", "attached"),
    ]);
    project.piped(&["var", "set", "KEY"], "the-secret-key").expect(0);
    project.piped(&["var", "set", "SHOP", "--generic"], "Oak").expect(0);
    project.tenon(&["tool", "call", "count", "{}"]).expect(0);
    project.tenon(&["run", "w", "Hello: #1", "--id", "r", "--attach", "note.txt"]).expect(3);
    project.tenon(&["resume", "r", "yes"]).expect(3);
    project.tenon(&["send", "paid", "k", r#"{"cents": 40}"#]).expect(0);

    let text = record(&project, "r");
    assert_has(&*text, &["Oak 2 40 yes", "body_file", "note.txt"]);
    assert!(
        !text.contains("the-secret-key") && !text.contains("session=") && !text.contains("dice:"),
        "{text}"
    );
    assert_eq!(server.requests().len(), 2);
    assert_has(project.tenon(&["test", "--from-run", "r"]).expect(2).stderr, &["already exists"]);
    project.write("tools/count.yaml", "body: return 0");
    assert_eq!(project.json(1, &["test"])["cases"][0]["failures"][0]["path"], json!(["reply"]));
}

#[test]
fn a_chat_a_tool_call_and_a_node_call_become_cases() {
    let project = Project::new(&[]);
    project.tenon(&["init", "--template", "support"]).expect(0);
    project.write("nodes/pick.yaml", "handles: [a, b]\nbody: state.set('seen', data.n); return 'b'");
    let latest = || project.json(0, &["runs", "list"])[0]["run_id"].as_str().unwrap().to_owned();

    project.tenon(&["chat", "support", "Please refund order 4821"]).expect(3);
    project.tenon(&["resume", &latest(), "--approve"]).expect(0);
    assert_has(record(&project, &latest()), &["agent: support", "approve: true", "Refunded 189.90"]);
    project.tenon(&["chat", "support", "Can I return a saw?"]).expect(0);
    assert_has(record(&project, &latest()), &["search:"]);
    project.tenon(&["tool", "call", "issue_refund", r#"{"order_id": "4821", "amount": 5}"#]).expect(3);
    project.tenon(&["resume", &latest(), "--approve"]).expect(1);
    assert_has(record(&project, &latest()), &["tool: issue_refund", "kind: guest_error"]);
    project.tenon(&["node", "call", "pick", r#"{"n": 3}"#]).expect(0);
    assert_has(record(&project, &latest()), &["node: pick", "handle: b", "seen: 3"]);
}
