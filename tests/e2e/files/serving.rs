//! Files over the API and in chat streams, on both stores.

use serde_json::{Value, json};

use super::SHOUT;
use crate::agents::fixture::{Fixture, text};
use crate::serve::fixture::Client;
use crate::support::assert_has;
use crate::support::postgres::Postgres;

const TENANTS: &str = "[tenants.a]\nshared = ['*']\n[tenants.b]\nshared = ['*']";

fn download(client: &Client, entry: &Value) -> (u16, Vec<u8>) {
    let reply = client.send(&format!("GET /api/attachments/{}", text(&entry["storage_key"])), &[], "");
    (reply.status, reply.bytes())
}

#[test]
fn a_called_tool_s_file_can_be_fetched_by_its_tenant_alone() {
    for store in [String::new(), format!("store = '{}'", Postgres::shared().database())] {
        let fixture = Fixture::new(&[SHOUT]);
        let served = fixture.serve(&format!("{store}\n{TENANTS}"));
        let [a, b] = ["a", "b"].map(|name| fixture.tenant(&served, name));
        let note = a.send("POST /api/attachments?name=note.txt", &[], "milk").json(201);
        let loud = a.call("shout", json!({ "file": note }))["result"].take();
        assert_eq!(download(&a, &loud), (200, b"MILK".to_vec()));
        assert_eq!([download(&b, &loud).0, download(&served, &loud).0], [404, 404]);
        assert_has(b.call("shout", json!({ "file": note })).to_string(), &["not in the store"]);

        let path =
            format!("GET /api/attachments/{}?name=../%C3%A9%22%0D%0Ax.html", text(&loud["storage_key"]));
        let named = a.send(&path, &[], "");
        let headers = ["content-type", "content-disposition"].map(|name| named.header(name));
        assert_eq!(headers, ["application/octet-stream", "attachment; filename*=UTF-8''%C3%A9___x.html"]);
    }
}

#[test]
fn a_blob_that_is_no_file_cannot_be_reached_by_its_digest() {
    let fixture = Fixture::new(&[SHOUT]);
    let run = fixture.agent("").run(0, "Hi");
    fixture.project.json(0, &["runs", "export", text(&run["run_id"]), "-o", "run.jsonl"]);
    let start: Value =
        serde_json::from_str(super::read(&fixture, "run.jsonl").lines().next().unwrap()).unwrap();
    let pin = json!({"storage_key": start["start"]["pin"], "mime_type": "text/plain", "name": "pin.txt"});
    let served = fixture.serve("");
    assert_eq!(download(&served, &pin).0, 404);
    served.post(404, "/api/runs", json!({"workflow": "w", "message": "Hi", "attachments": [pin]}));
    let in_state = served.post(
        200,
        "/api/runs",
        json!({"workflow": "w", "message": "Hi", "state": {"attachments": [pin]}}),
    );
    for refused in [in_state, served.call("shout", json!({ "file": pin }))] {
        assert_has(refused["error"]["message"].clone(), &["not in the store"]);
    }
}

#[test]
fn a_tenant_s_file_of_100_mb_is_held_in_memory_once() {
    let fixture = Fixture::new(&[("agents/a.yaml", "instructions: Help")]);
    let served = fixture.serve(TENANTS);
    let (tenant, content) = (fixture.tenant(&served, "a"), vec![7; 100 << 20]);
    tenant.post(200, "/api/chat", json!({"agent": "a", "message": "Hi"}));
    let before = served.peak_mb();
    let entry = tenant.send("POST /api/attachments?name=disk.img", &[], &content).json(201);
    let run = tenant.post(
        200,
        "/api/chat",
        json!({"agent": "a", "message": "Look", "attachments": vec![&entry; 10]}),
    );
    assert_has(run["reply"].clone(), &["104857600 bytes, is too large"]);
    assert!(served.peak_mb() < before + 130, "{} MB, from {before}", served.peak_mb());
    assert!(download(&tenant, &entry) == (200, content));
    served.until_metric("host_memory_bytes 0");
}

#[test]
fn chat_streams_take_uploads_and_give_files() {
    let fixture = Fixture::new(&[SHOUT, ("agents/a.yaml", "tools: [shout]")]);
    let served = fixture.serve("");
    let note = served.send("POST /api/attachments?name=note.txt", &[], "milk").json(201);
    let url = format!("/api/attachments/{}", text(&note["storage_key"]));
    let words = json!({"type": "text", "text": "call shout {\"file\":\"note.txt\"}"});
    let events = |route: &str, body: Value| -> Vec<Value> {
        let stream = served.send(&format!("POST /api/agents/a/{route}"), &[], body.to_string());
        stream.map(|event| event.data).collect()
    };
    let file = json!({"type": "file", "mediaType": "text/plain", "filename": "note.txt", "url": url});
    let parts = events(
        "ai-sdk",
        json!({"id": "t1", "messages": [{"id": "m", "role": "user", "parts": [words, file]}]}),
    );
    let file = json!({"type": "document", "source": {"type": "url", "value": url}, "metadata": {"filename": "note.txt"}});
    let message = json!({"id": "m", "role": "user", "content": [words, file]});
    let custom = events("ag-ui", json!({"threadId": "t2", "runId": "r", "messages": [message]}));
    let part = parts.iter().find(|part| part["type"] == "file").unwrap();
    let event = custom.iter().find(|event| event["name"] == "file").unwrap();
    assert_eq!((&part["url"], &part["mediaType"]), (&event["value"]["url"], &json!("text/plain")));
    assert_eq!(served.send(&format!("GET {}", text(&part["url"])), &[], "").bytes(), b"MILK");
}

#[test]
fn a_chat_response_has_only_the_files_that_are_new_since_the_last_question() {
    let fixture = Fixture::new(&[
        ("nodes/one.yaml", "body: state.set('one', new File(['1'], 'one.txt'))"),
        ("nodes/two.yaml", "body: await host.ask('More?'); state.set('two', new File(['2'], 'two.txt'))"),
    ]);
    let served = fixture.flow("id: a, type: one, next: b\nid: b, type: two, next: end").serve("");
    for (id, content) in [("m1", b"1"), ("m2", b"2")] {
        let message = json!({"id": id, "role": "user", "parts": [{"type": "text", "text": "Go"}]});
        let body = json!({"id": "t", "messages": [message]}).to_string();
        let parts = served.send("POST /api/workflows/w/ai-sdk", &[], body).map(|event| event.data);
        let files: Vec<Value> = parts.filter(|part| part["type"] == "file").collect();
        assert_eq!(files.len(), 1, "{files:?}");
        assert_eq!(served.send(&format!("GET {}", text(&files[0]["url"])), &[], "").bytes(), content);
    }
}
