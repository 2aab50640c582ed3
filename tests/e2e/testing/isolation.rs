//! A test touches no real data and sends nothing, and grants still hold.

use std::fs;

use serde_json::json;

use super::{FETCH, failures, passes};
use crate::support::{Project, Response, Server, assert_has};

#[test]
fn nothing_reaches_a_server_a_model_a_token_endpoint_a_collector_or_an_mcp_server() {
    let server = Server::start(|_| Some(Response::ok("real")));
    let url = &server.url;
    let settings = format!(
        "model = {{provider = 'own', name = 'm'}}
providers.own = {{base_url = '{url}/v1', api_key = 'k'}}
knowledge.docs = {{embeddings_provider = 'own', embeddings_model = 'e'}}
connections.crm = {{type = 'oauth2', grant = 'client_credentials', token_url = '{url}/token', client_id = 'c', client_secret = '{{{{var.KEY}}}}'}}
connections.key = {{type = 'hmac', secret = '{{{{var.KEY}}}}'}}
grants.get.http = [{{url = '{url}/api/', auth = 'crm', rate = '1/h'}}]
grants.quiet.http = ['{url}']
grants.seal.sign = ['key']
mcp.local = {{command = 'touch', args = ['started']}}
mcp.remote = {{url = '{url}/mcp', exclude_tools = ['drop']}}"
    );
    let project = Project::new(&[
        ("tenon.toml", &settings),
        ("tools/get.yaml", FETCH),
        ("tools/quiet.yaml", "body: try { await fetch(input.url) } catch {}"),
        ("tools/seal.yaml", "body: return (await host.sign(input.with, 'a')).length"),
        ("tools/find.yaml", "{type: rag, description: Finds, config: {knowledge_base_id: docs}}"),
        ("knowledge/docs/a.md", "Saws are sharp."),
        ("agents/plain.yaml", "instructions: Answer."),
        ("agents/served.yaml", "tools: [mcp:local, mcp:remote]"),
    ]);
    let run = |code, tests: String| {
        let mut command = project.write("tests/t.yaml", tests).command(&["test", "--json"]);
        let output = command.env("OTEL_EXPORTER_OTLP_ENDPOINT", url).output().unwrap();
        crate::support::CommandOutput::from(output).expect(code).json()
    };
    run(
        0,
        format!(
            "cases:
  - &get {{tool: get, input: {{url: '{url}/api/a'}}, http: [{{url: '{url}/*', body: canned}}], expect: {{result: canned}}}}
  - *get
  - {{tool: seal, input: {{with: key}}, expect: {{result: 32}}}}
  - {{tool: seal, input: {{with: crm}}, expect: {{error: {{kind: denied}}}}}}
  - {{tool: find, input: {{query: sharp saws}}, expect: {{result: {{$contains: Saws are}}}}}}
  - {{tool: find, input: {{query: saws}}, search: [{{hits: [{{content: canned}}]}}], expect: {{result: {{$contains: canned}}}}}}
  - agent: served
    message: Go
    tools: [{{name: 'mcp:local:read', result: text}}, {{name: 'mcp:remote:drop'}}]
    model: [{{tool_calls: [{{name: read}}]}}, '{{{{message}}}}']
    expect: {{reply: text, prompts: [{{tools: [read]}}, {{}}]}}"
        ),
    );
    let report = run(
        1,
        format!(
            "cases:
  - {{tool: get, input: {{url: '{url}/api/a', body: hello}}}}
  - {{tool: quiet, input: {{url: '{url}/b'}}}}
  - {{agent: plain, message: Hi}}
  - {{agent: served, message: Hi, model: [Hello]}}
  - {{tool: get, input: {{url: '{url}/other'}}, http: [{{url: '*'}}]}}"
        ),
    );
    let message = |case: usize| report["cases"][case]["failures"][0]["message"].clone();
    assert_has(message(0), &["with the body hello", &format!("http: [{{method: POST, url: \"{url}/api/a\"")]);
    assert_has(message(1), &["`quiet` sent GET"]);
    assert_has(message(2), &["`own/m` was asked \"Hi\"", "model: ["]);
    assert_has(message(3), &["tools: [{name: \"mcp:local:TOOL\""]);
    assert_has(message(4), &["[grants.get]"]);
    assert!(server.requests().is_empty(), "{:?}", server.requests());
    assert!(!project.path().join("started").exists() && !project.path().join(".tenon").exists());
}

#[test]
fn the_store_and_the_vault_are_neither_read_nor_changed() {
    let project = Project::new(&[
        (
            "tools/count.yaml",
            "body: const n = (await kv.get('n')) ?? 0; await kv.set('n', n + 1); return n + 1",
        ),
        (
            "workflows/w.yaml",
            "nodes: [{id: start, type: start, next: end}, {id: end, type: stop, data: {reply: '{{var.SHOP}}'}}]",
        ),
    ]);
    project.piped(&["var", "set", "SHOP", "--generic"], "real").expect(0);
    assert_eq!(project.tenon(&["tool", "call", "count", "{}"]).expect(0).stdout.trim(), "1");
    passes(
        &project,
        "cases:
  - {tool: count, expect: {result: 1}}
  - {tool: count, expect: {result: 1}}
  - {tool: count, kv: {count: {n: 41}}, expect: {kv: {count: {n: 42}}}}
  - {workflow: w, expect: {error: no variable SHOP}}
  - {workflow: w, variables: {SHOP: mine}, expect: {reply: mine}}",
    );
    assert_eq!(project.json(0, &["runs", "list"]).as_array().unwrap().len(), 1);
    assert_eq!(project.tenon(&["tool", "call", "count", "{}"]).expect(0).stdout.trim(), "2");
}

#[test]
fn writable_folders_are_replaced_for_every_guest_and_keep_their_rules() {
    let body = "body: |
  import fs from 'node:fs';
  if (input.text) fs.appendFileSync(input.path, input.text);
  return fs.readFileSync(input.path, 'utf8');";
    let project = Project::new(&[
        (
            "tenon.toml",
            "grants.edit.dirs = [{path = 'out', write = true}, {path = 'new', write = true}, 'data']\ngrants.read.dirs = ['out']",
        ),
        ("tools/edit.yaml", body),
        ("tools/read.yaml", body),
        ("out/log.txt", "real"),
        ("data/a.txt", "real"),
    ]);
    passes(
        &project,
        "tool: edit
cases:
  - {input: {path: out/log.txt, text: a}, expect: {result: a, files: {$exact: {out/log.txt: a}}}}
  - {input: {path: out/log.txt, text: b}, files: {out/log.txt: given}, expect: {result: givenb}}
  - {input: {path: new/a.txt, text: c}, expect: {result: c}}
  - {input: {path: data/a.txt}, expect: {result: real}}
  - {input: {path: data/a.txt}, files: {data/a.txt: given}, expect: {result: given}}
  - {input: {path: data/a.txt, text: d}, files: {data/a.txt: given}, expect: {status: failed}}
  - {input: {path: out/.env, text: e}, expect: {status: failed}}
  - {tool: read, input: {path: out/log.txt}, expect: {error: ENOENT}}",
    );
    assert_has(
        &*failures(&project, "cases: [{tool: read, input: {path: data/a.txt}}]")[0],
        &["`status` differs"],
    );
    let real =
        ["out/log.txt", "data/a.txt"].map(|file| fs::read_to_string(project.path().join(file)).unwrap());
    assert_eq!(json!(real), json!(["real", "real"]));
    assert!(!project.path().join("new").exists());
}

#[test]
fn a_guest_can_write_a_data_set_but_no_evaluation() {
    let project = Project::new(&[
        ("tenon.toml", "grants.save.dirs = [{path = '.', as = '/p', write = true}]"),
        (
            "tools/save.yaml",
            "body: |\n  import fs from 'node:fs';\n  fs.writeFileSync(`/p/evals/${input.name}`, 'a');",
        ),
        ("evals/old.csv", ""),
    ]);
    project.tenon(&["tool", "call", "save", r#"{"name": "rows.csv"}"#]).expect(0);
    project.tenon(&["tool", "call", "save", r#"{"name": "e.YAML"}"#]).expect(1);
    assert_eq!(fs::read_dir(project.path().join("evals")).unwrap().count(), 2);
}

#[test]
fn a_project_on_postgres_is_tested_without_a_connection() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = format!("store = 'postgres://tenon@{}/shop'", listener.local_addr().unwrap());
    let project =
        Project::new(&[("tenon.toml", &settings), ("tools/keep.yaml", "body: await kv.set('a', 1)")]);
    passes(&project, "cases: [{tool: keep, expect: {kv: {keep: {a: 1}}}}]");
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}
