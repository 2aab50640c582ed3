//! The three budgets, and their spans.

use serde_json::{Value, json};

use super::fixture::{Fixture, assert_fields, column};

const MARKER: &str = "\n\n[truncated]";

fn truncations(fixture: &Fixture, run: &Value) -> Value {
    column(&fixture.spans(run, "name", "context_truncation").into(), "output")
}

#[test]
fn each_placeholder_is_held_to_budget_state_also_in_instructions_and_llm_nodes() {
    let fixture = Fixture::new(&[]);
    let state = json!({"hard": "é".repeat(100), "prose": "Twenty-two characters. And more besides, much more.", "short": "fits"});
    for (kind, key) in [("agent", "message"), ("llm", "prompt")] {
        fixture.flow(&format!(
            "id: n, type: {kind}, data: {{budget_state: 10, {key}: '{{{{hard}}}}|{{{{short}}}}', instructions: '{{{{prose}}}}'}}, next: end"
        ));
        let run = fixture.run_with(0, "", state.clone());
        assert_eq!(fixture.last_prompt().user(), format!("{}{MARKER}|fits", "é".repeat(24)));
        assert_eq!(fixture.last_prompt().system(), format!("Twenty-two characters.{MARKER}"));
        let spans = truncations(&fixture, &run);
        let first = json!({"kind": "state_field", "field": "hard", "tokens_before": 25, "tokens_after": 10, "strategy": "hard"});
        assert_fields(&spans, json!({"0": first, "1.strategy": "sentence", "2": null}));
    }
}

#[test]
fn the_user_s_own_message_is_no_placeholder() {
    let fixture = Fixture::new(&[("agents/a.yaml", "memory_config: {budget_state: 10}")]);
    let question = "word ".repeat(40) + "and so: may I return it?";
    assert_eq!(fixture.chat(0, &question)["reply"], question);
}

#[test]
fn budget_rag_keeps_whole_chunks_under_any_key() {
    let fixture = Fixture::new(&[]);
    for name in ["a", "b", "c"] {
        fixture.write(&format!("knowledge/faq/{name}.txt"), &format!("returns{}", " word".repeat(20)));
    }
    for placeholder in ["found", "found.context"] {
        fixture.flow(&format!(
            "id: r, type: rag, data: {{output_key: found}}, next: a
             id: a, type: agent, data: {{message: '{{{{{placeholder}}}}}', budget_rag: 45, budget_state: 5}}, next: end"
        ));
        let run = fixture.run(0, "returns");
        let prompt = fixture.last_prompt();
        let (whole, cut) = prompt.user().split_once("\n\n---\n\n").unwrap();
        assert_eq!(whole, format!("[a.txt]\nreturns{}", " word".repeat(20)));
        assert!(cut.starts_with("[b.txt]") && cut.ends_with(MARKER) && prompt.user().len() <= 180, "{cut}");
        assert_fields(&truncations(&fixture, &run), json!({"0.kind": "rag_context", "0.field": placeholder}));
    }
}

#[test]
fn a_tool_s_result_is_cut_once_though_the_turn_pauses_after_it() {
    let agent = "tools: [long]\nrequire_tool_approval: true\nmemory_config: {budget_tool_results: 6}";
    let fixture =
        Fixture::new(&[("agents/a.yaml", agent), ("tools/long.yaml", "body: return 'x'.repeat(400)")]);
    let paused = fixture.chat(3, "call long {}\n\ncall long {}");
    fixture.resume(3, &paused, &["--approve"]);
    let run = fixture.resume(0, &paused, &["--reject"]);
    assert_eq!(fixture.last_prompt().texts("tool")[0], format!("xxxxxxxx{MARKER}"));
    let span = json!({"0.kind": "tool_result", "0.tool": "long", "0.tokens_before": 100, "1": null});
    assert_fields(&truncations(&fixture, &run), span);
}
