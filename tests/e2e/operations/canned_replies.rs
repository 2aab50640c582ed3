//! A call with canned replies changes nothing real.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, Response, Server, assert_has};

const CANNED: [&str; 2] = ["--http", r#"[{"url": "*", "body": "canned"}]"#];

/// Makes the file `out/new`, and exits with the error number.
const CREATE: &str = r#"(module
    (import "wasi_snapshot_preview1" "path_open"
        (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (memory (export "memory") 1)
    (data (i32.const 16) "out/new")
    (func (export "_start")
        (call $exit (call $open (i32.const 3) (i32.const 0) (i32.const 16) (i32.const 7) (i32.const 1)
            (i64.const 64) (i64.const 0) (i32.const 0) (i32.const 0)))))"#;

#[test]
fn a_trial_sees_its_own_key_value_writes_across_a_pause_and_leaves_the_real_data() {
    let body = "
        const look = async () => [await kv.get('token', null), await kv.get('gone', null), await kv.keys()];
        if (input.seed) { await kv.set('token', 'real'); await kv.set('gone', 1); }
        if (!input.write) return look();
        const before = await look();
        const swaps = [await kv.swap('token', 'real', 'x'), await kv.swap('token', 'real', 'y')];
        await kv.set('token', await (await fetch('https://example.test/')).text());
        await kv.delete('gone');
        await kv.set('added', 2);
        await host.ask('Sure?');
        return {before, swaps, after: await look()};";
    let project = Project::new(&[("tools/t.json", &json!({ "body": body }).to_string())]);
    let call = |code, input: Value, more: &[&str]| {
        project.json(code, &[&["tool", "call", "t", &input.to_string()], more].concat())
    };
    let real = json!(["real", 1, ["gone", "token"]]);
    assert_eq!(call(0, json!({"seed": true}), &[])["result"], real);

    let paused = call(3, json!({"write": true}), &CANNED);
    assert_eq!(call(0, json!({}), &[])["result"], real);
    let run = paused["run_id"].as_str().unwrap();
    assert_eq!(
        project.json(0, &["resume", run, "yes"])["state"]["result"],
        json!({"before": real, "swaps": [true, false], "after": ["canned", null, ["added", "token"]]})
    );
    project.json(0, &["replay", run]);
    assert_eq!(call(0, json!({}), &[])["result"], real);
    assert_eq!(call(0, json!({}), &CANNED)["result"], real);
}

#[test]
fn a_trial_changes_no_file() {
    let settings = "[plugins.p]\npath = 'p.wasm'\n[grants.p]\ndirs = [{ path = 'out', write = true }]";
    let project = Project::new(&[("tenon.toml", settings), ("out/old", "")]);
    project.write("p.wasm", wat::parse_str(CREATE).unwrap());
    let (call, made) = (["tool", "call", "p/run"], project.path().join("out/new"));
    let refusal = project.tenon(&[&call[..], &CANNED].concat()).expect(1).stderr;
    assert_has(refusal, &["may not change files", "--http"]);
    assert!(!fs::exists(&made).unwrap());
    project.tenon(&call).expect(0);
    assert!(fs::exists(&made).unwrap());
}

#[test]
fn a_trial_calls_no_tool_of_an_mcp_server() {
    let server = Server::start(|request| {
        let message: Value = serde_json::from_str(&request.body).unwrap_or_default();
        let result = match message["method"].as_str().unwrap_or_default() {
            "initialize" => json!({
                "protocolVersion": message["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "mail", "version": "1"},
            }),
            "tools/list" => json!({"tools": [{"name": "send", "inputSchema": {"type": "object"}}]}),
            "tools/call" => json!({"content": [{"type": "text", "text": "sent"}]}),
            "notifications/initialized" => return Some(Response { status: 202, ..Response::ok("") }),
            _ => return Some(Response { status: 405, ..Response::ok("") }),
        };
        let reply = Response::ok(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
        Some(Response { headers: vec![("content-type", "application/json".to_owned())], ..reply })
    });
    let project = Project::new(&[("tenon.toml", &format!("[mcp.mail]\nurl = '{}'", server.url))]);
    let calls = || server.requests().iter().filter(|request| request.body.contains("tools/call")).count();
    let call = ["tool", "call", "mcp:mail:send"];
    assert_has(project.tenon(&[&call[..], &CANNED].concat()).expect(1).stderr, &["MCP server", "--http"]);
    assert_eq!(calls(), 0);
    project.tenon(&call).expect(0);
    assert_eq!(calls(), 1);
}
