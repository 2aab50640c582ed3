//! Where a model's reasoning and sources go, and where they do not.

use serde_json::json;

use super::fixture::{Fixture, assert_fields, column, events_named, text};
use crate::support::assert_has;

const SCRIPT: &str = r#"[model]
provider = "scripted"
[[providers.scripted.replies]]
reasoning = "Private thoughts."
text = "It rains."
citations = [{url = "https://example.com/rain", title = "Rain\u001b[2J"}, {url = "https://example.com/rain", title = "Rain\u001b[2J", quote = "Wet"}]
"#;

#[test]
fn they_reach_events_traces_and_the_terminal_but_not_the_reply_or_the_thread() {
    let fixture = Fixture::new(&[("agents/a.yaml", "{}")]);
    fixture.settings(SCRIPT);
    let events =
        fixture.project.tenon(&["chat", "a", "Hi", "--thread", "t", "--events"]).expect(0).json_lines();
    assert_eq!(column(&events_named(&events, "reasoning"), "delta"), json!(["Private ", "thoughts."]));
    let whole = json!({"reasoning": "Private thoughts.", "citations.1.quote": "Wet"});
    assert_fields(&events_named(&events, "annotations")[0], whole.clone());
    let run = &events.last().unwrap()["outcome"];
    assert_fields(&fixture.spans(run, "effect", "model")[0]["result"], whole);
    assert!(!format!("{run}{}", fixture.project.json(0, &["transcript", "t"])).contains("Private"));
    fixture.assert_replays(run);

    let shown = fixture.project.tenon(&["runs", "show", text(&run["run_id"])]).stdout;
    assert_has(shown.as_str(), &["reasoning: Private thoughts.", "source: Rain"]);
    let chat = fixture.project.tenon(&["chat", "a", "Hi"]).expect(0);
    assert_eq!(chat.stdout, "It rains.\n");
    assert_eq!(chat.stderr.matches("https://example.com/rain").count(), 1, "{}", chat.stderr);
    assert!(!(shown + &chat.stderr).contains('\u{1b}') && !chat.stderr.contains("Private"));
}

#[test]
fn only_a_node_whose_words_are_for_the_user_publishes_its_reasoning() {
    let fixture = Fixture::new(&[]);
    fixture.settings(SCRIPT);
    for (fields, reasoning, sources) in [
        ("stream: true", true, true),
        ("stream: true, publish_reasoning: false", false, true),
        ("stream: true, publish_reply: false", false, false),
        ("stream: false", false, true),
    ] {
        let events =
            fixture.agent(fields).project.tenon(&["run", "w", "Hi", "--events"]).expect(0).json_lines();
        let expected = json!({"publish_reasoning": reasoning, "publish_reply": sources});
        assert_fields(&events_named(&events, "annotations")[0], expected);
    }
}

#[test]
fn usage_shows_cached_tokens() {
    let fixture = Fixture::with_model(&[], |_| {
        let usage = json!({"prompt_tokens": 1000, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 900}});
        let choice = json!({"message": {"content": "Yes"}, "finish_reason": "stop"});
        crate::support::Response::ok(json!({"choices": [choice], "usage": usage}))
    });
    let run = fixture.agent("").run(0, "Hi");
    assert_fields(&run["usage"], json!({"prompt_tokens": 1000, "cache_read_tokens": 900}));
    assert_has(
        fixture.project.tenon(&["runs", "show", text(&run["run_id"])]).stdout,
        &["1000 (900 cached) + 5"],
    );
}
