//! A provider caches a prompt's beginning, so one request of a thread should begin as the last did.

use std::time::Duration;

use super::fixture::Fixture;
use super::model::Prompt;

fn extends(earlier: &Prompt, later: &Prompt) -> bool {
    earlier.0["tools"] == later.0["tools"] && later.messages().starts_with(earlier.messages())
}

#[test]
fn the_support_template_keeps_its_prefix_from_turn_to_turn() {
    let (fixture, project) = (Fixture::new(&[]), crate::serve::fixture::template("support"));
    let provider = format!("[providers.openai]\nbase_url = '{}/v1'\napi_key = 'test'", fixture.model.url);
    project.write("tenon.toml", provider);
    for message in ["Hello", r#"call find_order {"order_id":"4821"}"#, "Thanks"] {
        project.json(0, &["chat", "support", message, "--thread", "t"]);
        std::thread::sleep(Duration::from_millis(600));
    }
    let prompts = fixture.prompts();
    assert_eq!(prompts.len(), 4);
    let date = |prompt: &Prompt| prompt.system().split_once("Today is ").unwrap().1[..10].to_owned();
    // Only midnight may change it.
    assert!(prompts.windows(2).all(|pair| extends(&pair[0], &pair[1]) || date(&pair[0]) != date(&pair[1])));
}

#[test]
fn a_full_window_is_trimmed_in_steps_that_keep_the_prefix_for_many_turns() {
    let fixture =
        Fixture::with_model(&[("agents/a.yaml", "memory_config: {context_window: 3000}")], |prompt| {
            prompt.say("Yes")
        });
    let lines: String =
        (0..130).map(|turn| format!("{turn} {}\n", "x".repeat(200 + turn * 37 % 200))).collect();
    fixture.project.piped(&["chat", "a", "--thread", "t"], lines).expect(0);
    let prompts = fixture.prompts().split_off(50);
    assert_eq!(prompts.len(), 80);
    let misses = prompts.windows(2).filter(|pair| !extends(&pair[0], &pair[1])).count();
    assert!((1..=12).contains(&misses), "{misses} of 79 requests began anew");
    for prompt in prompts {
        let tokens = prompt.texts("user").concat().len() / 4;
        assert!((1800..=3000).contains(&tokens), "{tokens}");
    }
}
