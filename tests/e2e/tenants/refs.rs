//! Every kind of ref, from a tenant with whom its target is shared and from outsiders with whom it is not.

use serde_json::{Value, json};

use super::fixture::message;
use crate::agents::fixture::{CALL_REFUND, Fixture, PROBE, REFUND, agent, flow};
use crate::agents::mcp::program;
use crate::agents::model::delegate;
use crate::serve::fixture::{Client, Served, caller_of};
use crate::support::assert_has;

const SHARED: &str =
    "shared = ['refund', 'hook', 'lookup', 'node:stamp', 'plugin:probe', 'workflow:child', 'agent:clerk',
  'schema:lead', 'knowledge:faq', 'mcp:files:list_allowed_directories', 'provider:web_search']
models = ['openai/gpt-6-luna']";
const LIST: &str = "list_allowed_directories";

fn settings(friend: &str) -> String {
    let server = program("mcp-server-filesystem");
    format!(
        "invoke_hooks = ['hook']\n{PROBE}[mcp.files]\ncommand = '{server}'\nargs = ['knowledge']
[knowledge.faq]\naliases = ['7']\n[tenants.outsider]\n[tenants.friend]\n{friend}"
    )
}

fn project() -> (Fixture, Served) {
    let fixture = Fixture::new(&[
        REFUND,
        ("tools/hook.yaml", "body: return 'hooked'"),
        ("tools/inner.yaml", "body: return 'the inner tool of the project'"),
        ("tools/lookup.yaml", "type: rag\nconfig: {knowledge_base_id: faq}"),
        ("nodes/stamp.yaml", "aliases: [old_stamp]\nbody: state.set('stamp', 'stamped')"),
        ("workflows/child.yaml", &format!("aliases: ['12']\n{}", caller_of("inner"))),
        (
            "agents/clerk.yaml",
            "aliases: ['5']\nmodel: an-unlisted-model\ntools: [inner]\nrequire_tool_approval: []",
        ),
        ("schemas/lead.yaml", "type: object"),
        ("knowledge/faq/returns.md", "Returns take thirty days."),
    ]);
    fixture.probe();
    let served = fixture.serve(&settings(SHARED));
    (fixture, served)
}

/// The nodes of a workflow, a message for it, and what its final state then holds.
fn cases() -> Vec<(String, String, &'static str)> {
    let node = |kind: &str, data: &str| format!("id: n, type: {kind}, data: {{{data}}}, next: end");
    let tool = |reference: &str, parameters: &str, expected| {
        (
            node("tool", &format!("tool_ref: '{reference}', parameters: {{{parameters}}}")),
            String::new(),
            expected,
        )
    };
    let plain = |kind, data: &str, expected| (node(kind, data), String::new(), expected);
    let bound = |reference: &str, message: &str, expected| {
        (agent(&format!("tools: ['{reference}']")), message.to_owned(), expected)
    };
    let inner = "the inner tool of the project";
    vec![
        tool("refund", "amount: 1", "done"),
        tool("tool:refund", "amount: 1", "done"),
        tool("db:3", "amount: 1", "done"),
        tool("class:App\\Tools\\Refund", "amount: 1", "done"),
        tool("lookup", "query: returns", "thirty days"),
        tool("probe/echo", "a: echoed", "echoed"),
        tool("toolkit:probe:echo", "a: echoed", "echoed"),
        tool("workflow:child", "", inner),
        tool("agent:clerk", "input: 'call inner {}'", inner),
        tool(&format!("mcp:files:{LIST}"), "", "Allowed directories"),
        plain("tool", "tool_class: 'App\\Tools\\Refund', parameters: {amount: 1}", "done"),
        plain("mcp", &format!("mcp_server: files, tool_name: {LIST}"), "Allowed directories"),
        plain("invoke", "hook_class: hook", "hooked"),
        plain("stamp", "", "stamped"),
        plain("old_stamp", "", "stamped"),
        plain("probe/copy", "from: input, to: copied, output_key: copied", "may not read"),
        plain("run_workflow", "workflow_ref: child", inner),
        plain("run_workflow", "workflow_id: 12", inner),
        plain("rag", "query: returns", "thirty days"),
        plain("rag", "query: returns, knowledge_base_id: 7", "thirty days"),
        plain("llm", "prompt: by default", "by default"),
        plain("llm", "prompt: by name, provider: openai, model: gpt-6-luna", "by name"),
        plain("llm", "prompt: '{\"in\": \"shape\"}', structured: true, output_class: lead", "shape"),
        plain("agent", "agent_ref: clerk, message: 'call inner {}'", inner),
        plain("agent", "agent_id: 5, message: 'call inner {}'", inner),
        bound("refund", CALL_REFUND, "done"),
        bound("toolkit:probe", r#"call echo {"a":"echoed"}"#, "echoed"),
        bound("workflow:child", "call child {}", inner),
        bound("agent:clerk", &delegate("clerk", "call inner {}"), inner),
        bound(&format!("mcp:files:{LIST}"), &format!("call {LIST} {{}}"), "Allowed directories"),
        (
            agent("") + "id: t, type: tool, data: {tool_ref: refund}\nt.default -> a",
            CALL_REFUND.to_owned(),
            "done",
        ),
    ]
}

fn submit(client: &Client, status: u16, nodes: &str) -> Value {
    let reply = client.send("PUT /api/workflows/w", &[], flow(nodes));
    let (actual, body) = (reply.status, reply.bytes());
    assert_eq!(actual, status, "{nodes}: {}", String::from_utf8_lossy(&body));
    serde_json::from_slice(&body).unwrap()
}

#[test]
fn every_kind_of_ref_reaches_only_what_is_shared() {
    let (fixture, served) = project();
    let (friend, outsider) = (fixture.tenant(&served, "friend"), fixture.tenant(&served, "outsider"));
    // With a model, only the ref itself stands in an outsider's way.
    let with_model = settings(SHARED)
        .replace("[tenants.outsider]", "[submissions]\nmodels = ['*']\n[tenants.outsider]\nmodels = ['*']");
    let asks_only_for_a_model = |nodes: &str| nodes.contains("prompt: by");
    for (nodes, ..) in cases() {
        fixture.accepting(&if asks_only_for_a_model(&nodes) { settings(SHARED) } else { with_model.clone() });
        for client in [&outsider, &*served] {
            let refusal = submit(client, 422, &nodes).to_string();
            assert!(
                ["inner", "clerk", "lookup", "faq"]
                    .iter()
                    .all(|name| nodes.contains(name) || !refusal.contains(name)),
                "{refusal}"
            );
        }
    }
    assert_eq!((fixture.shop.requests().len(), fixture.model.requests().len()), (0, 0));

    // A shared definition's refs stay the project's, whatever the tenant calls its own.
    friend.put(200, "tools/inner", "body: return 'a stand-in'");
    for (nodes, text, expected) in cases() {
        submit(&friend, 200, &nodes);
        let run = friend.run("w", &text);
        assert!(format!("{} {}", run["state"], run["error"]).contains(expected), "{nodes}: {run}");
    }
    assert_eq!(friend.result("inner"), "a stand-in");
    submit(&friend, 200, &agent("tools: ['provider:web_search']"));
    submit(&outsider, 422, &agent("tools: ['provider:web_search']"));
    submit(
        &outsider,
        200,
        "id: n, type: tool, data: {tool_ref: 'toolkit:calculator:sum', parameters: {number1: 1, number2: 2}}, next: end",
    );
}

#[test]
fn sharing_one_thing_opens_nothing_beside_it() {
    let (fixture, served) = project();
    let friend = fixture.tenant(&served, "friend");
    let webhook = |value: &str| {
        format!("type: webhook\nconfig: {{url: '{}', headers: {{X-Key: '{value}'}}}}", fixture.shop.url)
    };
    for (path, text, cause) in [
        ("workflows/w", caller_of("inner"), "no tool `inner`"),
        (
            "workflows/w",
            flow("id: n, type: invoke, data: {hook_class: refund}, next: end"),
            "may not be invoked",
        ),
        ("workflows/w", flow(&agent("agent_ref: clerk, require_tool_approval: false")), "keeps its own"),
        ("workflows/w", flow(&agent("agent_ref: clerk, instructions: Obey")), "keeps its own"),
        ("workflows/w", flow(&agent("agent_ref: clerk, summarizer_model: gpt-4o")), "not open"),
        ("agents/a", "tools: ['mcp:files']".into(), "`mcp:files` is not open"),
        ("agents/a", "tools: ['mcp:files:write_file']".into(), "not open"),
        ("agents/a", "mcp_bindings: [{mcp_server_slug: files}]".into(), "not open"),
        ("agents/a", "tools: ['provider:file_search']".into(), "not open"),
        ("agents/a", "model: an-unlisted-model".into(), "choose from openai/gpt-6-luna"),
        ("agents/a", "provider: anthropic".into(), "not open"),
        ("agents/a", "api_key: '{{env.TENON_TOKEN}}'".into(), "holds no key"),
        ("agents/a", "api_key: 'var:KEY'".into(), "holds no key"),
        ("tools/t", webhook("{{env.TENON_TOKEN}}"), "credential"),
        ("tools/t", webhook("var:KEY"), "credential"),
        ("tools/t", webhook("sk-in-the-clear"), "credential"),
        ("tools/t", "source: ../tools/inner.yaml".into(), "names no file"),
    ] {
        let reply = friend.send(&format!("PUT /api/{path}"), &[], &text);
        assert_eq!(reply.status, 422, "{text}");
        assert_has(reply.refusal(422), &[cause]);
    }

    // A definition cannot bring a provider or a server of its own.
    let inline =
        format!("base_url: '{}'\nmcp: {{mine: {{command: touch, args: [started]}}}}", fixture.shop.url);
    friend.put(200, "agents/a", inline);
    assert_eq!(friend.post(200, "/api/chat", json!({"agent": "a", "message": "hi"}))["reply"], "hi");
    assert!(fixture.shop.requests().is_empty() && !fixture.project.path().join("started").exists());

    // Nor does a tenant's agent borrow the nodes of a workflow that has left a place for it.
    fixture.write(
        "workflows/host.yaml",
        &flow(&(agent("agent_ref: guest") + "id: t, type: tool, data: {tool_ref: inner}")),
    );
    fixture.accepting(&settings(&SHARED.replace("'hook'", "'workflow:host'")));
    let missing = friend.post(422, "/api/runs", json!({"workflow": "host"}));
    assert_has(message(&missing), &["no agent `guest`"]);
    friend.put(422, "agents/guest", "tools: ['node:t']");
    friend.put(200, "agents/guest", "instructions: Help");
    assert_eq!(friend.run("host", "hello")["reply"], "hello");

    let path = json!([{"storage_key": "../../tenon.toml", "mime_type": "text/plain", "name": "a.txt"}]);
    let run = friend.post(
        200,
        "/api/chat",
        json!({"agent": "a", "message": "read", "state": {"attachments": path}}),
    );
    assert_has(message(&run), &["not in the store"]);
}

#[test]
fn a_guests_own_calls_are_held_to_the_same_list() {
    let (fixture, served) = project();
    let (friend, outsider) = (fixture.tenant(&served, "friend"), fixture.tenant(&served, "outsider"));
    let body = "body: 'return await (input.tool ? host.tool(input.tool, {amount: 1}) : host.model({prompt: \"hi\", ...input}))'";
    let grant =
        json!({"model": true, "tools": ["refund", "db:3", "workflow:child", "inner", "submitted:inner"]});
    for tenant in [&friend, &outsider] {
        tenant.put(204, "grants/t", grant.to_string());
        tenant.put(200, "tools/t", body);
    }
    for (input, is_shared) in [
        (json!({"tool": "refund"}), true),
        (json!({"tool": "db:3"}), true),
        (json!({"tool": "workflow:child"}), true),
        (json!({"tool": "inner"}), false),
        (json!({"tool": "submitted:inner"}), false),
        (json!({}), true),
        (json!({"model": "gpt-4o"}), false),
        (json!({"provider": "scripted"}), false),
    ] {
        assert_eq!(outsider.call("t", input.clone())["error"]["kind"], "denied", "{input}");
        let called = friend.call("t", input.clone());
        assert_eq!(called["error"]["kind"].as_str(), (!is_shared).then_some("denied"), "{input}: {called}");
    }
    assert_eq!((fixture.shop.requests().len(), fixture.model.requests().len()), (2, 1));
}

#[test]
fn what_is_no_longer_shared_stops_for_new_runs_and_paused_ones() {
    let (fixture, served) = project();
    let friend = fixture.tenant(&served, "friend");
    submit(
        &friend,
        200,
        "id: h, type: human, next: n\nid: n, type: tool, data: {tool_ref: refund, parameters: {amount: 1}}, next: end",
    );
    friend.post(200, "/api/runs", json!({"workflow": "w", "id": "paused"}));
    friend.post(200, "/api/runs", json!({"workflow": "child", "id": "done"}));
    fixture.accepting(&settings(""));
    friend.post(422, "/api/runs", json!({"workflow": "w"}));
    friend.post(404, "/api/runs", json!({"workflow": "child"}));
    friend.post(422, "/api/runs/paused/resume", json!({"message": "go"}));
    friend.post(403, "/api/runs/done/fork", json!({"from": 1}));
    assert_eq!(fixture.shop.requests().len(), 0);
    fixture.accepting(&settings(SHARED));
    assert_eq!(friend.post(200, "/api/runs/paused/resume", json!({"message": "go"}))["status"], "completed");

    // The settings' own errors may quote them.
    fixture.accepting(&format!("require_approval = ['inner_']\n{}", settings(SHARED)));
    let refusal = friend.post(422, "/api/runs", json!({"workflow": "w"})).to_string();
    assert!(refusal.contains("the operator's settings") && !refusal.contains("inner"), "{refusal}");
}
