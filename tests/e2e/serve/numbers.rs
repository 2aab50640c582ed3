//! Long numbers keep their digits through definitions, the API, a pause, a model's tool call and MCP.

use serde_json::{Value, json};

use super::fixture::Served;
use crate::support::{Project, Response, Server, assert_has};

const NUMBERS: &str = "[7302145598120334817,123456789012345678901234567890,0.12345678901234567890123]";

fn numbers() -> Value {
    NUMBERS.parse().unwrap()
}

#[test]
fn they_survive_definitions_a_pause_templates_and_a_webhook() {
    let service = Server::start(|request| Some(Response::ok(&request.body)));
    let workflow = format!(
        "nodes:
  - {{id: start, type: start, next: set}}
  - {{id: set, type: set_state, data: {{key: written, value: {NUMBERS}}}, next: ask}}
  - {{id: ask, type: human, data: {{prompt: '{{{{given.1}}}} {{{{written.2}}}} {{{{price}}}}'}}, next: send}}
  - {{id: send, type: tool, data: {{tool_ref: echo, parameters: {{a: '{{{{given}}}}', b: '{{{{written}}}}'}}, output_key: got}}, next: end}}
  - {{id: end, type: stop}}"
    );
    let webhook = json!({
        "type": "webhook", "description": "Echoes", "config": {"method": "POST", "url": service.url},
        "input_schema": {"type": "object", "properties": {"a": {}, "b": {}, "c": {"default": numbers()}}},
    });
    let project = Project::new(&[
        ("tenon.toml", &format!("[grants.echo]\nhttp = ['{}']", service.url)),
        ("workflows/w.yaml", &workflow),
        ("tools/echo.json", &webhook.to_string()),
    ]);
    let state = format!(r#"{{"workflow": "w", "state": {{"given": {NUMBERS}, "price": 1.50}}}}"#);
    let paused = Served::start(&project, &[]).post(200, "/api/runs", state.parse().unwrap());
    assert_eq!(paused["pauses"][0]["prompt"], "123456789012345678901234567890 0.12345678901234567890123 1.5");

    let id = paused["run_id"].as_str().unwrap();
    let done = project.json(0, &["resume", id, "yes"]);
    let sent = json!({"a": numbers(), "b": numbers(), "c": numbers()});
    assert_eq!((&service.requests()[0].body, &done["state"]["got"]["result"]), (&sent.to_string(), &sent));
    project.tenon(&["replay", id]).expect(0);
}

#[test]
fn they_survive_the_mcp_server() {
    let project = Project::new(&[
        ("tenon.toml", "[mcp_server]\nexpose = ['echo']"),
        ("tools/echo.yaml", "body: return input"),
    ]);
    let params = json!({"name": "echo", "arguments": {"n": numbers()}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let headers = [("accept", "application/json, text/event-stream"), ("content-type", "application/json")];
    let served = Served::start(&project, &[]);
    let answer = served.send("POST /mcp", &headers, call.to_string()).json(200);
    assert_has(answer["result"]["content"][0]["text"].clone(), &[NUMBERS]);
}

#[test]
fn they_survive_a_models_tool_call() {
    let model = Server::start(|request| {
        let function = json!({"name": "echo", "arguments": format!(r#"{{"n":{NUMBERS}}}"#)});
        let (delta, reason) = match request.body.contains(r#""role":"tool""#) {
            true => (json!({"content": "done"}), "stop"),
            false => (json!({"tool_calls": [{"index": 0, "id": "c", "function": function}]}), "tool_calls"),
        };
        let event = json!({"choices": [{"delta": delta, "finish_reason": reason}]});
        let body = format!("data: {event}\n\ndata: [DONE]\n\n");
        Some(Response { status: 200, headers: vec![("content-type", "text/event-stream".into())], body })
    });
    let config = format!(
        "[model]\nprovider = 'openai'\nmodel = 'm'\n[providers.openai]\napi_key = 'test'\nbase_url = '{}/v1'",
        model.url
    );
    let project = Project::new(&[
        ("tenon.toml", &config),
        ("agents/a.yaml", "instructions: Help.\ntools: [echo]"),
        ("tools/echo.yaml", "description: Echoes\nbody: return input"),
    ]);
    assert_eq!(project.json(0, &["chat", "a", "Go"])["reply"], "done");
    let second: Value = model.requests()[1].body.parse().unwrap();
    assert_has(second["messages"].as_array().unwrap().last().unwrap()["content"].clone(), &[NUMBERS]);
}

#[test]
fn a_schema_holds_a_long_number_to_its_bounds() {
    let schema = "input_schema: {type: object, properties: {most: {maximum: 100}, whole: {type: integer}, \
                  id: {enum: [123456789012345678901234567890]}}}";
    let project = Project::new(&[("tools/t.yaml", &format!("{schema}\nbody: return 1"))]);
    project.json(
        0,
        &["tool", "call", "t", r#"{"most": 1.00e2, "whole": 1e999, "id": 123456789012345678901234567890}"#],
    );
    for input in [
        r#"{"most": 1e999}"#,
        r#"{"most": 100.00000000000000000001}"#,
        r#"{"whole": 1.00000000000000000001}"#,
        r#"{"id": 123456789012345678901234567891}"#,
    ] {
        assert_eq!(
            project.json(1, &["tool", "call", "t", input])["error"]["kind"],
            "invalid_input",
            "{input}"
        );
    }
}
