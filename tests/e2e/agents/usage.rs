//! Tokens, cost and their caps. Each reply of the model uses 1,000 and 100 tokens.

use serde_json::json;

use super::model::delegate;
use super::rig::{CALL_REFUND, REFUND, Rig, assert_fields, column, events_named, text};
use crate::support::assert_has;

const THREE_CALLS: &str = "id: one, type: llm, next: two
    id: two, type: llm, next: three
    id: three, type: llm, next: {default: end, error: end}";

#[test]
fn usage_is_given_for_each_call_node_and_run_across_a_pause() {
    let rig = Rig::new(&[REFUND, ("agents/expert.yaml", "{}")]);
    rig.flow(
        "id: l, type: llm, data: {prompt: Hello}, next: a
         id: a, type: agent, data: {tools: [refund, agent:expert], require_tool_approval: [refund]}, next: end",
    );
    let paused = rig.run(3, &format!("{}\n\n{CALL_REFUND}", delegate("expert", "Think")));
    assert_eq!(paused["usage"]["total_tokens"], 4400);
    let resumed = rig.project.tenon(&["resume", text(&paused["run_id"]), "--approve", "--events"]).expect(0);
    let events = resumed.json_lines();
    assert_fields(
        &events_named(&events, "step_completed")[0],
        json!({"node_id": "a", "usage.total_tokens": 4400}),
    );
    let usage = &events.last().unwrap()["outcome"]["usage"];
    assert_fields(usage, json!({"prompt_tokens": 5000, "completion_tokens": 500, "currency": "USD"}));
    assert!((usage["estimated_cost"].as_f64().unwrap() - 0.00075).abs() < 1e-9, "{usage}");

    assert_eq!(rig.spans(&paused, "name", "l")[0]["usage"]["total_tokens"], 1100);
    let calls = column(&rig.spans(&paused, "effect", "model").into(), "result");
    assert_eq!(column(&column(&calls, "usage"), "prompt_tokens"), json!(vec![1000; 5]));
    assert_eq!(calls[0]["model"], "gpt-6-luna");
}

#[test]
fn one_unknown_price_makes_the_total_unknown_and_a_dot_in_a_name_does_not() {
    let rig = Rig::new(&[]);
    let prices = "[providers.openai.prices]\n'own-1.5' = {prompt_per_1k = 1, completion_per_1k = 10}";
    rig.settings(prices);
    for (second, cost) in [("own-1.5", json!(4.0)), ("unlisted", json!(null))] {
        rig.flow(&format!(
            "id: one, type: llm, data: {{model: own-1.5}}, next: two
             id: two, type: llm, data: {{model: {second}}}, next: end"
        ));
        let run = rig.run(0, "Hello");
        assert_fields(&run["usage"], json!({"estimated_cost": cost, "total_tokens": 2200}));
        let shown = rig.project.tenon(&["runs", "show", text(&run["run_id"])]);
        assert_eq!((shown.stdout + &shown.stderr).contains("unknown"), cost.is_null());
    }
}

#[test]
fn a_cap_ends_the_run_past_any_handle_until_it_is_raised() {
    for (settings, calls, part) in [
        ("[limits]\nmax_tokens = 2000", 2, "max_tokens"),
        ("[limits]\nmax_cost = 0.00025", 2, "max_cost"),
        ("[limits]\nmax_cost = 9\n[model]\nname = 'unlisted'", 1, "unknown price"),
    ] {
        let rig = Rig::new(&[]);
        let failed = rig.settings(settings).flow(THREE_CALLS).run(1, "Hello");
        assert_eq!((text(&failed["error"]["kind"]), rig.prompts().len()), ("budget", calls));
        assert_has(failed["error"]["message"].clone(), &[part, "tenon.toml"]);
        rig.assert_replays(&failed);
        assert_eq!(rig.settings("").resume(0, &failed, &[])["usage"]["total_tokens"], 3300);
    }
}

#[test]
fn a_cap_reaches_into_specialists() {
    let rig = Rig::new(&[("agents/expert.yaml", "{}")]);
    rig.settings("[limits]\nmax_tokens = 1000").agent("tools: [agent:expert]");
    let failed = rig.run(1, &delegate("expert", "Think"));
    assert_eq!((text(&failed["error"]["kind"]), rig.prompts().len()), ("budget", 1));
}

#[test]
fn a_search_by_keyword_costs_nothing_so_no_cap_stops_it() {
    let rig = Rig::new(&[("knowledge/faq/returns.md", "Returns take ten days.")]);
    rig.settings("[limits]\nmax_tokens = 1000")
        .flow("id: l, type: llm, next: r\nid: r, type: rag, next: end");
    assert_eq!(rig.run(0, "returns")["state"]["rag_context"]["chunk_count"], 1);
}
