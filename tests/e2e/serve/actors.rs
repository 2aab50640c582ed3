//! Who started a run and who answered it, by every way in and with either store.

use serde_json::{Value, json};

use super::fixture::{ASK, Client, Served, column};
use crate::support::postgres::Postgres;
use crate::support::{Project, Response, Server, wait_until};

const EXPOSED: &str = "[mcp_server]\nexpose = ['workflow:*']\nwait_ms = 1000\n";

fn stores() -> [String; 2] {
    [String::new(), format!("store = '{}'\n", Postgres::shared().database())]
}

fn token(name: &str) -> Value {
    json!({"kind": "token", "name": name})
}

/// Who started the run, and who gave each answer.
fn actors(served: &Served, id: &str) -> (Value, Vec<Value>) {
    fn answers(spans: &Value) -> Vec<Value> {
        let each = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let within = |span: &Value| [each(&span["answers"]), answers(&span["children"])].concat();
        each(spans).iter().flat_map(within).collect()
    }
    let mut trace = served.get(&format!("/api/runs/{id}/trace"));
    (trace["started_by"].take(), answers(&trace["steps"]).iter().map(|it| it["by"].clone()).collect())
}

fn call_tool(client: &Client, name: &str, arguments: Value) -> String {
    let params = json!({ "name": name, "arguments": arguments });
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let headers = [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
    client.send("POST /mcp", &headers, body.to_string()).json(200).to_string()
}

fn say(client: &Client, protocol: &str, text: &str) -> String {
    let body = match protocol {
        "ai-sdk" => {
            json!({"id": protocol, "messages": [{"id": text, "role": "user", "parts": [{"type": "text", "text": text}]}]})
        }
        _ => {
            json!({"threadId": protocol, "runId": text, "messages": [{"id": text, "role": "user", "content": text}]})
        }
    };
    let reply = client.send(&format!("POST /api/workflows/ask/{protocol}"), &[], body.to_string());
    reply.map(|sent| sent.data.to_string()).collect()
}

#[test]
fn chat_streams_and_mcp_record_their_tokens_and_do_not_show_them() {
    for store in stores() {
        let project = Project::new(&[ASK, ("tenon.toml", &format!("{store}{EXPOSED}"))]);
        let served = Served::start(&project, &[]);
        let [asker, desk] = ["run", "run,approve"].map(|scopes| served.with_scopes(&project, scopes));
        for way in ["ai-sdk", "ag-ui", "mcp"] {
            match way {
                "mcp" => call_tool(&asker, "workflow_ask", json!({"input": "Hi"})),
                _ => say(&asker, way, "Hi"),
            };
            let id = served.get("/api/runs")[0]["run_id"].as_str().unwrap().to_owned();
            served.until(&id, "paused");
            let said = match way {
                "mcp" => call_tool(&desk, "tenon_resume", json!({"run_id": id, "answer": "Ana"})),
                _ => say(&desk, way, "Ana"),
            };
            let outcome = served.until(&id, "completed");
            assert_eq!(actors(&served, &id), (token("run"), vec![token("run-approve")]), "{way}");
            assert!(!format!("{said}{outcome}").contains("run-approve"), "{said}");
        }

        let author = served.with_scopes(&project, "author");
        for path in ["/api/runs?details=true", "/api/inbox"] {
            author.send(&format!("GET {path}"), &[], "").refusal(403);
        }
        served.send("DELETE /api/threads/ai-sdk", &[], "").json(204);
        let starters = column(&served.get("/api/runs?details=true"), "started_by");
        assert_eq!(starters, json!([token("run"), token("run"), null]));
    }
}

#[test]
fn a_run_that_another_process_executes_records_who_answered() {
    const BESIDE: &str = "nodes:
  - {id: start, type: start, next: split}
  - {id: split, type: fork, next: {a: one, b: slow, default: merge}}
  - {id: one, type: human, data: {prompt: One, output_key: one}, next: two}
  - {id: two, type: human, data: {prompt: Two, output_key: two}, next: merge}
  - {id: slow, type: tool, data: {tool_ref: poll}, next: merge}
  - {id: merge, type: join, next: end}
  - {id: end, type: stop}";
    for store in stores() {
        let (release, released) = std::sync::mpsc::channel::<()>();
        let released = std::sync::Mutex::new(released);
        let slow = Server::start(move |_| {
            _ = released.lock().unwrap().recv();
            Some(Response::ok("ok"))
        });
        let project = Project::new(&[
            ("workflows/w.yaml", BESIDE),
            ("tools/poll.yaml", &format!("type: webhook\nconfig: {{url: '{}'}}", slow.url)),
            ("tenon.toml", &format!("{store}[grants.poll]\nhttp = ['{}']", slow.url)),
        ]);
        let [executing, other] = [(); 2].map(|()| Served::start(&project, &[]));
        let until_asked = |prompt: &str| {
            wait_until(prompt, || other.get("/api/inbox")[0]["pauses"][0]["prompt"] == prompt);
        };
        executing.begin("w", "r");
        until_asked("One");
        let desk = other.with_scopes(&project, "approve");
        desk.post(202, "/api/runs/r/resume", json!({"message": "1", "background": true}));
        until_asked("Two");
        let answering = project.command(&["resume", "r", "2"]).spawn().unwrap();
        wait_until("both are answered", || actors(&other, "r").1.len() == 2);
        drop(release);
        assert!(answering.wait_with_output().unwrap().status.success());
        let answered = vec![token("approve"), json!({"kind": "command_line"})];
        assert_eq!(actors(&other, "r"), (json!({"kind": "operator"}), answered));
    }
}

#[test]
fn the_inbox_follows_a_paused_run_that_another_process_takes_to_its_next_question() {
    let again = "next: again}\n  - {id: again, type: human, data: {prompt: 'Sure?'}, next: end}";
    let project = Project::new(&[(ASK.0, &ASK.1.replace("next: end}", again))]);
    let served = Served::start(&project, &[]);
    project.json(3, &["run", "ask", "Hi", "--id", "r"]);
    for (prompt, code) in [("Who?", 3), ("Sure?", 0)] {
        let (read, remembered) = (served.get("/api/inbox"), served.get("/api/inbox"));
        assert_eq!((&read[0]["pauses"][0]["prompt"], &read), (&json!(prompt), &remembered));
        project.json(code, &["resume", "r", "Ana"]);
    }
    assert_eq!(served.get("/api/inbox"), json!([]));
}
