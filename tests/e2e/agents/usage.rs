//! Tokens, cost and their caps. Each reply of the model uses 1,000 and 100 tokens.

use serde_json::json;

use super::fixture::{CALL_REFUND, Fixture, REFUND, assert_fields, column, events_named, text};
use super::model::delegate;
use crate::support::assert_has;

const THREE_CALLS: &str = "id: one, type: llm, next: two
    id: two, type: llm, next: three
    id: three, type: llm, next: {default: end, error: end}";

#[test]
fn usage_is_given_for_each_call_node_and_run_across_a_pause() {
    let fixture = Fixture::new(&[REFUND, ("agents/expert.yaml", "{}")]);
    fixture.flow(
        "id: l, type: llm, data: {prompt: Hello}, next: a
         id: a, type: agent, data: {tools: [refund, agent:expert], require_tool_approval: [refund]}, next: end",
    );
    let paused = fixture.run(3, &format!("{}\n\n{CALL_REFUND}", delegate("expert", "Think")));
    assert_eq!(paused["usage"]["total_tokens"], 4400);
    let resumed =
        fixture.project.tenon(&["resume", text(&paused["run_id"]), "--approve", "--events"]).expect(0);
    let events = resumed.json_lines();
    assert_fields(
        &events_named(&events, "step_completed")[0],
        json!({"node_id": "a", "usage.total_tokens": 4400}),
    );
    let usage = &events.last().unwrap()["outcome"]["usage"];
    assert_fields(usage, json!({"prompt_tokens": 5000, "completion_tokens": 500, "currency": "USD"}));
    assert!((usage["estimated_cost"].as_f64().unwrap() - 0.00075).abs() < 1e-9, "{usage}");

    assert_eq!(fixture.spans(&paused, "name", "l")[0]["usage"]["total_tokens"], 1100);
    let calls = column(&fixture.spans(&paused, "effect", "model").into(), "result");
    assert_eq!(column(&column(&calls, "usage"), "prompt_tokens"), json!(vec![1000; 5]));
    assert_eq!(calls[0]["model"], "gpt-6-luna");
}

#[test]
fn one_unknown_price_makes_the_total_unknown_and_a_dot_in_a_name_does_not() {
    let fixture = Fixture::new(&[]);
    let prices = "[providers.openai.prices]\n'own-1.5' = {prompt_per_1k = 1, completion_per_1k = 10}";
    fixture.settings(prices);
    for (second, cost) in [("own-1.5", json!(4.0)), ("unlisted", json!(null))] {
        fixture.flow(&format!(
            "id: one, type: llm, data: {{model: own-1.5}}, next: two
             id: two, type: llm, data: {{model: {second}}}, next: end"
        ));
        let run = fixture.run(0, "Hello");
        assert_fields(&run["usage"], json!({"estimated_cost": cost, "total_tokens": 2200}));
        let shown = fixture.project.tenon(&["runs", "show", text(&run["run_id"])]);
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
        let fixture = Fixture::new(&[]);
        let failed = fixture.settings(settings).flow(THREE_CALLS).run(1, "Hello");
        assert_eq!((text(&failed["error"]["kind"]), fixture.prompts().len()), ("budget", calls));
        assert_has(failed["error"]["message"].clone(), &[part, "tenon.toml"]);
        fixture.assert_replays(&failed);
        assert_eq!(fixture.settings("").resume(0, &failed, &[])["usage"]["total_tokens"], 3300);
    }
}

#[test]
fn a_cap_reaches_into_specialists() {
    let fixture = Fixture::new(&[("agents/expert.yaml", "{}")]);
    fixture.settings("[limits]\nmax_tokens = 1000").agent("tools: [agent:expert]");
    let failed = fixture.run(1, &delegate("expert", "Think"));
    assert_eq!((text(&failed["error"]["kind"]), fixture.prompts().len()), ("budget", 1));
}

#[test]
fn a_search_by_keyword_costs_nothing_so_no_cap_stops_it() {
    let fixture = Fixture::new(&[("knowledge/faq/returns.md", "Returns take ten days.")]);
    fixture
        .settings("[limits]\nmax_tokens = 1000")
        .flow("id: l, type: llm, next: r\nid: r, type: rag, next: end");
    assert_eq!(fixture.run(0, "returns")["state"]["rag_context"]["chunk_count"], 1);
}
