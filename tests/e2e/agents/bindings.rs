//! Every way of giving an agent a tool, tool mode included.

use serde_json::json;

use super::fixture::{CALL_REFUND, Fixture, PROBE, REFUND, agent, assert_fields, flow, text};
use super::model::delegate;
use crate::support::assert_has;

const SCORE: &str = "description: Scores a lead
toolable: true
handles: [hot, cold]
config_schema:
  type: object
  additionalProperties: false
  properties: {size: {type: number}, bar: {type: number}}
  required: [size, bar]
body: |
  state.set('score', data.size * 2);
  return data.size * 2 > data.bar ? 'hot' : 'cold';";

fn child(reply: &str) -> String {
    flow(&format!("id: say, type: stop, data: {{reply: '{reply}'}}")).replace("- {id: end, type: stop}\n", "")
}

#[test]
fn each_kind_of_ref_offers_its_tools() {
    let files =
        [REFUND, ("agents/expert.yaml", "description: Knows"), ("workflows/child.yaml", &child("hi"))];
    let fixture = Fixture::new(&files);
    fixture.settings(PROBE).project.add_guest("probe");
    for (tools, names) in [
        ("tool:refund", &["refund"][..]),
        ("db:3", &["refund"]),
        ("tool:db:3", &["refund"]),
        (r"'class:App\Tools\Refund'", &["refund"]),
        ("refund, db:3", &["refund"]),
        ("probe/echo", &["echo"]),
        ("{ref: toolkit:probe, only: [echo, now]}", &["echo", "now"]),
        ("{ref: toolkit:calculator, only: [sum, divide], exclude: [divide]}", &["sum"]),
        ("{ref: toolkit:calendar, only: 'add_time, is_weekend'}", &["is_weekend", "add_time"]),
        ("toolkit:calculator:multiply", &["multiply"]),
        ("agent:expert, workflow:child", &["expert", "child"]),
    ] {
        fixture.agent(&format!("tools: [{tools}]")).run(0, "Hello");
        assert_eq!(fixture.last_prompt().tool_names(), names, "{tools}");
    }
    fixture.agent("tools: [{ref: toolkit:calculator, exclude: [sum]}]").run(0, "call sum {}");
    assert_eq!(fixture.last_prompt().tool_names().len(), 12);
    assert_has(fixture.last_prompt().results()[0], &["there is no tool `sum`"]);

    fixture
        .agent("tools: [{ref: provider:web_search, config: {options: {search_context_size: low}}}]")
        .run(0, "Hi");
    assert_fields(
        &fixture.last_prompt().0,
        json!({"web_search_options.search_context_size": "low", "tools": null}),
    );
}

#[test]
fn fixed_arguments_are_neither_seen_nor_set_by_the_model() {
    let fixture = Fixture::new(&[REFUND]);
    let node = "id: t, type: tool, data: {tool_ref: db:3, parameters: {order: $order}}";
    for nodes in [
        agent("tools: [{ref: refund, parameters: {order: '{{order}}'}}]"),
        format!("{}{node}\nt.default -> a", agent("")),
        format!("{}{node}", agent("tools: [node:t]")),
    ] {
        for state in [json!({"order": "mine"}), json!({})] {
            fixture.flow(&nodes).run_with(0, r#"call refund {"amount":5,"order":"yours"}"#, state.clone());
            assert_eq!(fixture.last_prompt().parameter_names("refund"), ["amount"]);
            assert_eq!(
                fixture.orders().as_array().unwrap().last().unwrap()["order"],
                state["order"],
                "{nodes}"
            );
        }
    }
}

#[test]
fn a_binding_of_a_node_is_narrowed_like_any_other() {
    let fixture = Fixture::new(&[]);
    let bound = agent("tools: [{ref: node:t, only: [sum], parameters: {number1: 1}}]");
    fixture
        .flow(&format!("{bound}id: t, type: tool, data: {{tool_ref: toolkit:calculator}}"))
        .run(0, "Hello");
    assert_eq!(fixture.last_prompt().tool_names(), ["sum"]);
    assert_eq!(fixture.last_prompt().parameter_names("sum"), ["number2"]);
}

#[test]
fn a_specialist_has_its_own_prompt_model_tools_and_limits_and_no_memory() {
    let fixture = Fixture::new(&[REFUND]);
    let exposure = "{slug: clerk, description: Pays, parameters: {input: {description: The order}}}";
    fixture.flow(&format!(
        "{}id: s, type: agent, data: {{tool_mode: true, tool_exposure: {exposure}, instructions: Pay., model: small, tool_max_runs: 1}}
         id: t, type: tool, data: {{tool_ref: refund}}
         s.toolset -> a
         t.default -> s",
        agent("instructions: Lead.")
    ));
    let too_many = delegate("clerk", "call refund {}\n\ncall refund {}");
    let run = fixture.run(0, &format!("{too_many}\n{}", delegate("clerk", CALL_REFUND)));
    assert_has(run["reply"].clone(), &["Error: ", "tool_max_runs", "\ndone 1"]);

    let prompts = fixture.prompts();
    let declared = json!({"description": "Pays", "parameters.properties.input.description": "The order"});
    assert_fields(prompts[0].tool("clerk"), declared);
    assert_eq!((prompts[0].tool_names(), prompts[3].tool_names()), (vec!["clerk"], vec!["refund"]));
    assert_eq!((prompts[3].system(), prompts[3].texts("user")), ("Pay.".to_owned(), vec![CALL_REFUND]));
    assert_eq!((text(&prompts[3].0["model"]), &run["usage"]["total_tokens"]), ("small", &json!(6600)));
    fixture.assert_replays(&run);
}

#[test]
fn a_workflow_in_tool_mode_gets_the_state_and_may_pause() {
    let asks = "id: ask, type: human, data: {prompt: '{{input}} for {{who}} in {{city}}?', output_key: reply}, next: end";
    let fixture = Fixture::new(&[("workflows/child.yaml", &flow(asks))]);
    fixture.flow(&format!(
        "{}id: c, type: run_workflow, data: {{workflow_ref: child, tool_mode: true, state_map: [{{key: who, value: '{{{{user}}}}'}}]}}
         c.toolset -> a",
        agent("")
    ));
    let paused =
        fixture.run_with(3, &delegate("run_workflow", "{{user}}"), json!({"user": "Ana", "city": "Porto"}));
    assert_eq!(paused["pauses"][0]["prompt"], "{{user}} for Ana in Porto?");
    let run = fixture.resume(0, &paused, &["Yes"]);
    assert_eq!((text(&run["reply"]), fixture.prompts().len()), ("Yes", 2));
    fixture.assert_replays(&run);
}

#[test]
fn a_model_sets_only_the_state_that_a_workflow_declares() {
    let fixture = Fixture::new(&[("workflows/child.yaml", &child("admin: {{is_admin}}"))]);
    let run = fixture.agent("tools: [workflow:child]").run(0, r#"call child {"input":"x","is_admin":true}"#);
    assert_eq!(fixture.last_prompt().parameter_names("child"), ["input"]);
    assert_ne!(run["reply"], "admin: true");

    let schema = "input_schema: {type: object, properties: {is_admin: {type: boolean}}}\n";
    fixture.write("workflows/child.yaml", &(child("admin: {{is_admin}}") + schema));
    assert_eq!(fixture.run(0, r#"call child {"is_admin":true}"#)["reply"], "admin: true");
}

#[test]
fn a_toolable_node_takes_what_its_data_leaves_open_and_changes_no_state() {
    let fixture = Fixture::new(&[("nodes/score.yaml", SCORE)]);
    fixture.settings(PROBE).project.add_guest("probe");
    fixture.flow(&format!(
        "{}id: n, type: score, data: {{tool_mode: true, bar: '{{{{bar}}}}'}}
         id: p, type: probe/route, data: {{tool_mode: true}}
         n.toolset -> a
         p.toolset -> a",
        agent("")
    ));
    let calls =
        "call score {\"size\":8}\ncall score {\"size\":8,\"bar\":99}\ncall route_value {\"value\":12}";
    let run = fixture.run_with(0, calls, json!({"bar": 10}));
    let prompt = fixture.last_prompt();
    assert_eq!(prompt.parameter_names("score"), ["size"]);
    assert_eq!(prompt.results()[0], r#"{"handle":"hot","result":16}"#);
    assert_has(prompt.results()[1], &["Error: ", "bar"]);
    assert_has(prompt.results()[2], &[r#""result":12"#]);
    assert_fields(&run["state"], json!({"score": null, "routed": null}));
    fixture.assert_replays(&run);
}

#[test]
fn what_does_not_resolve_is_named_with_its_remedy_before_any_call() {
    let circle = ("agents/circle.yaml", "tools: [agent:circle]");
    let fixture = Fixture::new(&[REFUND, circle, ("nodes/plain.yaml", "body: return")]);
    let beside = |node: &str| format!("{}id: n, {node}\nn.toolset -> a", agent(""));
    for (nodes, parts) in [
        (agent("tools: [tool:refnud]"), &["refnud", "`refund`"][..]),
        (agent("tools: [db:4]"), &["db:4", "refund"]),
        (agent(r"tools: ['class:App\Other']"), &["Other", "refund"]),
        (agent("tools: [plugin:x]"), &["plugin:x"]),
        (agent("tools: [toolkit:calculater]"), &["`calculator`"]),
        (agent("tools: [{ref: toolkit:calculator, exclude: [summ]}]"), &["`summ`", "`sum`"]),
        (agent("tools: [{ref: refund, parameters: {oder: mine}}]"), &["`oder`", "`order`"]),
        (agent("tools: [mcp:files]"), &["`files`", "tenon.toml"]),
        (agent("tools: [node:nowhere]"), &["`nowhere`"]),
        (agent("tools: [node:end]"), &["not a tool", "tool_mode"]),
        (agent("tools: [agent:circle]"), &["in a circle"]),
        (agent("agent_ref: cirlce"), &["`circle`"]),
        (agent("output_class: Lead"), &["Lead", "schemas/"]),
        (agent("provider: opnai"), &["`opnai`", "openai"]),
        (agent("tools: [refund], require_tool_approval: [refnud]"), &["`refund`"]),
        (agent("memory_config: {driver: redis}"), &["`eloquent`"]),
        (agent("tool_max_runs: 0"), &["tool_max_runs"]),
        (beside("type: plain, data: {tool_mode: true}"), &["toolable"]),
        (beside("type: agent, data: {}"), &["tool_mode"]),
        (beside("type: agent, data: {tool_mode: true}, next: end"), &["tool"]),
        (beside("type: agent, data: {tool_mode: true, tool_exposure: {slug: 1st}}"), &["`1st`"]),
    ] {
        assert_has(fixture.flow(&nodes).project.tenon(&["run", "w", "Hello"]).expect(2).stderr, parts);
    }
    assert_eq!(fixture.prompts().len(), 0);
}
