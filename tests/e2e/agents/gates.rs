//! No path leads to a gated tool but through a pause.

use serde_json::json;

use super::fixture::{CALL_REFUND, Fixture, PROBE, REFUND, agent, assert_fields, flow};
use super::model::delegate;
use crate::support::assert_has;

const RELAY: (&str, &str) = ("tools/relay.yaml", "body: \"return host.tool('refund', {amount: 5})\"");
const RELAYING_NODE: (&str, &str) =
    ("nodes/pay.yaml", "toolable: true\nbody: \"state.set('reply', host.tool('refund', {amount: 5}))\"");
const GRANTS: &str = "[grants.relay]\ntools = ['refund']\n[grants.pay]\ntools = ['refund']";
const TOOL_NODE: &str = "id: t, type: tool, data: {tool_ref: refund, parameters: {amount: 5}}, next: end";

fn fixture() -> Fixture {
    let child = flow(TOOL_NODE);
    let clerk = ("agents/clerk.yaml", "tools: [refund]");
    let careful = ("agents/careful.yaml", "tools: [refund]\nrequire_tool_approval: true");
    Fixture::new(&[REFUND, RELAY, RELAYING_NODE, clerk, careful, ("workflows/child.yaml", &child)])
}

/// Nothing reaches the shop before the approval, and one request does after it.
#[track_caller]
fn assert_gated(fixture: &Fixture, arguments: &[&str]) {
    let before = fixture.shop.requests().len();
    let paused = fixture.project.json(3, arguments);
    assert_fields(
        &paused,
        json!({"pauses.0.kind": "approval", "pauses.0.pending_tools.0.arguments.amount": 5}),
    );
    assert_eq!(fixture.shop.requests().len(), before);
    let run = fixture.resume(0, &paused, &["--approve"]);
    assert_eq!(fixture.shop.requests().len(), before + 1, "{run}");
    fixture.assert_replays(&run);
}

#[test]
fn an_agent_s_approval_holds_in_chat_in_specialists_and_with_a_schema() {
    let fixture = fixture();
    assert_gated(&fixture, &["chat", "careful", CALL_REFUND]);
    let specialist = "id: s, type: agent, data: {agent_ref: careful, tool_mode: true}\ns.toolset -> a";
    let sum = format!("{CALL_REFUND}\n\ncall sum {}", json!({"number1": 1, "number2": 2}));
    for (nodes, message) in [
        (agent("agent_ref: careful, stream: true"), CALL_REFUND.to_owned()),
        (agent("agent_ref: clerk, require_tool_approval: true"), CALL_REFUND.to_owned()),
        (agent("tools: [agent:careful]"), delegate("careful", CALL_REFUND)),
        (agent("") + specialist, delegate("call_agent", CALL_REFUND)),
        (
            agent(
                "tools: [refund, toolkit:calculator], require_tool_approval: [refund], output_schema: {type: number}",
            ),
            sum,
        ),
    ] {
        assert_gated(fixture.flow(&nodes), &["run", "w", &message]);
    }
    fixture.agent("agent_ref: careful, require_tool_approval: false").run(0, CALL_REFUND);
}

#[test]
fn a_named_tool_is_gated_also_where_other_tools_call_it() {
    let fixture = fixture();
    fixture.settings(GRANTS);
    let tools = "tools: [agent:clerk, workflow:child, relay, node:n], require_tool_approval: [refund]";
    fixture.flow(&(agent(tools) + "id: n, type: pay, data: {tool_mode: true}"));
    for message in [&delegate("clerk", CALL_REFUND), "call child {}", "call relay {}", "call pay {}"] {
        assert_gated(&fixture, &["run", "w", message]);
    }
}

#[test]
fn the_tool_s_file_or_the_operator_gates_every_caller() {
    let fixture = fixture();
    fixture.settings(&format!("require_approval = ['refund']\n{GRANTS}"));
    let each =
        format!("id: e, type: each, data: {{items: list}}, next: {{item: t, default: end}}\n{TOOL_NODE}");
    for nodes in [
        &agent("agent_ref: clerk, require_tool_approval: false"),
        TOOL_NODE,
        "id: n, type: pay, next: end",
        "id: c, type: run_workflow, data: {workflow_ref: child}, next: end",
        &each.replace("5}}, next: end", "5}}, next: e"),
    ] {
        assert_gated(fixture.flow(nodes), &["run", "w", CALL_REFUND, "--state", r#"{"list":[1]}"#]);
    }
    fixture.settings(GRANTS).write(REFUND.0, &format!("{}\nrequire_approval: true", REFUND.1));
    assert_gated(&fixture, &["chat", "clerk", CALL_REFUND]);
    let before = fixture.shop.requests().len();
    for tool in ["refund", "relay"] {
        fixture.project.tenon(&["tool", "call", tool, r#"{"amount":5}"#]).expect(3);
    }
    for nodes in [TOOL_NODE, "id: n, type: pay, next: end"] {
        let failed = fixture.resume(1, &fixture.flow(nodes).run(3, ""), &["--reject", "Too much"]);
        assert_eq!(failed["error"]["kind"], "denied");
        assert_has(failed["error"]["message"].clone(), &["Too much"]);
    }
    assert_eq!(fixture.shop.requests().len(), before);
}

#[test]
fn the_operator_s_list_takes_any_ref_that_binds_the_tool() {
    let fixture = fixture();
    fixture.project.add_guest("probe");
    fixture.flow(&format!(
        "{}id: c, type: run_workflow, data: {{workflow_ref: child, tool_mode: true}}
         id: s, type: agent, data: {{agent_ref: clerk, tool_mode: true}}
         id: p, type: probe/route, data: {{tool_mode: true}}",
        agent("tools: [db:3, toolkit:probe, toolkit:calculator, node:c, node:s, node:p]")
    ));
    let cases = [
        ("tool:refund", CALL_REFUND),
        ("db:3", CALL_REFUND),
        (r"class:App\Tools\Refund", CALL_REFUND),
        ("probe", "call echo {}"),
        ("probe", r#"call route_value {"value":1}"#),
        ("toolkit:probe", "call echo {}"),
        ("toolkit:calculator", r#"call calculate_factorial {"number":3}"#),
        ("workflow:child", r#"call run_workflow {"input":"x"}"#),
        ("agent:clerk", r#"call call_agent {"input":"x"}"#),
    ];
    let is_open = |(listed, call): &&(&str, &str)| {
        fixture.settings(&format!("require_approval = ['{listed}']\n{PROBE}"));
        fixture.project.tenon(&["run", "w", call]).code != Some(3)
    };
    let open: Vec<_> = cases.iter().filter(is_open).collect();
    assert!(open.is_empty(), "these did not pause: {open:?}");
}

#[test]
fn a_misspelt_gate_is_an_error_and_not_an_open_door() {
    let fixture = fixture();
    fixture.agent("tools: [refund]");
    for listed in ["refnud", "db:33", "mcp:fils", "toolkit:calculater"] {
        fixture.settings(&format!("require_approval = ['{listed}']"));
        for command in [&["check"][..], &["run", "w", CALL_REFUND]] {
            assert_has(fixture.project.tenon(command).expect(2).stderr, &[listed]);
        }
    }
}

#[test]
fn every_kind_of_tool_survives_the_pause_even_if_its_file_does_not() {
    let upper = ("tools/upper.yaml", "body: return input.text.toUpperCase()");
    let fixture =
        Fixture::new(&[REFUND, upper, ("tools/search.yaml", "type: rag"), ("agents/expert.yaml", "{}")]);
    fixture.write("knowledge/faq/returns.md", "Returns take ten days.");
    fixture.write(
        "workflows/child.yaml",
        &flow("id: s, type: set_state, data: {key: reply, value: ran}, next: end"),
    );
    fixture.settings(PROBE).project.add_guest("probe");
    let tools = "refund, upper, search, probe/echo, toolkit:calendar, agent:expert, workflow:child";
    let paused = fixture.agent(&format!("tools: [{tools}], require_tool_approval: true")).run(
        3,
        r#"call refund {"amount":5}
           call upper {"text":"js"}
           call search {"query":"returns"}
           call echo {"rust":1}
           call get_weekday {"date":"2025-03-14"}
           call expert {"input":"advice"}
           call child {}"#,
    );
    for folder in ["tools", "agents", "workflows"] {
        std::fs::remove_dir_all(fixture.project.path().join(folder)).unwrap();
    }
    let run = fixture.resume(0, &paused, &["--approve"]);
    assert_eq!(
        run["reply"],
        "done 1\nJS\n[returns.md]\nReturns take ten days.\n{\"rust\":1}\nFriday\nadvice\nran"
    );
    fixture.assert_replays(&run);
}

#[test]
fn a_node_s_own_approval_holds_as_a_step_as_a_tool_and_once_exported() {
    let fixture = fixture();
    fixture.settings(GRANTS).write("nodes/pay.yaml", &format!("require_approval: true\n{}", RELAYING_NODE.1));
    fixture.flow("id: n, type: pay, data: {amount: 5}, next: end");
    assert_gated(&fixture, &["run", "w"]);
    let rejected = fixture.resume(1, &fixture.run(3, ""), &["--reject"]);
    assert_fields(&rejected, json!({"error.kind": "denied"}));
    assert_eq!(fixture.shop.requests().len(), 1);

    fixture.project.json(0, &["export", "node", "pay", "-o", "pay.wasm"]);
    fixture.settings(&format!("{GRANTS}\n[plugins.till]\npath = 'pay.wasm'"));
    for node_type in ["pay", "till/pay"] {
        fixture.flow(&format!(
            "{}id: n, type: {node_type}, data: {{tool_mode: true}}\nn.toolset -> a",
            agent("")
        ));
        assert_fields(&fixture.run(3, "call pay {}"), json!({"pauses.0.pending_tools.0.name": "pay"}));
    }
    assert_eq!(fixture.shop.requests().len(), 1);
}

#[test]
fn the_operator_gates_a_node_as_a_step_too() {
    let fixture = fixture();
    fixture.settings(&format!("require_approval = ['pay']\n{GRANTS}"));
    assert_gated(fixture.flow("id: n, type: pay, data: {amount: 5}, next: end"), &["run", "w"]);
    let ungated = fixture.settings(GRANTS).run(0, "");
    fixture.settings(&format!("require_approval = ['pay']\n{GRANTS}")).assert_replays(&ungated);
}
