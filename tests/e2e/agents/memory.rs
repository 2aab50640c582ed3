//! Threads, the context window and summaries.

use serde_json::{Value, json};

use super::fixture::{Fixture, assert_fields, column, meeting_point};
use super::model::{Prompt, error};
use crate::support::{CommandOutput, Response, assert_has};

const SUMMARIZING: &str = "context_window: 1000, summarization_enabled: true, summarization_threshold: 0.5";

fn remembering(memory: &str, model: impl Fn(&Prompt) -> Response + Send + Sync + 'static) -> Fixture {
    Fixture::with_model(
        &[("agents/a.yaml", &format!("tools: [toolkit:calculator]\nmemory_config: {{{memory}}}"))],
        model,
    )
}

/// With its echo, it makes a turn of 108 tokens.
fn long(number: usize) -> String {
    format!("{:.<200}", format!("turn {number} "))
}

fn summarizer(prompt: &Prompt) -> Response {
    if prompt.system().starts_with("Summarize") { prompt.say("They counted.") } else { prompt.obey() }
}

fn turns(fixture: &Fixture) -> Value {
    fixture.project.json(0, &["transcript", "t"])[0]["turns"].take()
}

#[test]
fn the_driver_and_the_kind_of_node_decide_what_is_remembered() {
    let fixture = remembering("", Prompt::obey);
    for (thread, (node, remembers)) in [
        ("agent, data: {agent_ref: a}", true),
        ("agent, data: {agent_ref: a, driver: in_memory}", false),
        ("agent, data: {memory_config: {driver: eloquent}}", true),
        ("llm", false),
        ("llm, data: {memory: true}", true),
    ]
    .into_iter()
    .enumerate()
    {
        fixture.flow(&format!("id: n, type: {node}, next: end"));
        for message in ["one", "two"] {
            fixture.project.json(0, &["run", "w", message, "--thread", &thread.to_string()]);
        }
        assert_eq!(fixture.last_prompt().texts("user"), ["one", "two"][usize::from(!remembers)..], "{node}");
    }
    fixture.project.json(0, &["chat", "a", "three", "--thread", "0"]);
    assert_eq!(fixture.last_prompt().texts("user"), ["one", "two", "three"]);
}

#[test]
fn agents_share_a_conversation_only_by_name() {
    let fixture = remembering("", Prompt::obey);
    fixture.flow(
        "id: one, type: agent, data: {agent_ref: a, message: one}, next: two
         id: two, type: agent, data: {message: two, shared_history: desk}, next: three
         id: three, type: agent, data: {agent_ref: a, message: three}, next: four
         id: four, type: agent, data: {message: four, shared_history: desk}, next: end",
    );
    for arguments in [&["run", "w"][..], &["run", "w"], &["run", "w", "--thread", "t"]] {
        let run = fixture.project.json(0, arguments);
        let heard: Vec<_> =
            fixture.prompts().iter().rev().take(4).map(|prompt| prompt.texts("user").join(" ")).collect();
        assert_eq!(heard, ["two four", "one three", "two", "one"]);
        assert_eq!(run["state"]["__memory"], Value::Null);
    }
}

#[test]
fn branches_do_not_hear_each_other_and_their_memory_is_no_result() {
    let fixture = remembering("", Prompt::obey);
    fixture.flow(
        "id: f, type: fork, data: {join: j}, next: {left: l, right: r}
         id: l, type: agent, data: {agent_ref: a, message: west, output_key: l}, next: j
         id: r, type: agent, data: {agent_ref: a, message: east, output_key: r}, next: j
         id: j, type: join, data: {output_key: both}, next: end",
    );
    for arguments in [&["run", "w"][..], &["run", "w", "--thread", "t"], &["run", "w", "--thread", "t"]] {
        let expected = json!({"warnings": [], "state.both": {"left": "west", "right": "east"}});
        assert_fields(&fixture.project.json(0, arguments), expected);
    }
    assert!(
        fixture
            .model
            .requests()
            .iter()
            .all(|request| request.body.contains("west") != request.body.contains("east"))
    );
    assert_eq!(fixture.last_prompt().texts("user").len(), 2);
}

#[test]
fn the_window_drops_whole_turns_and_the_transcript_keeps_them() {
    let fixture = remembering("context_window: 250", Prompt::obey);
    let sum = |number| format!("call sum {}\n\n{}", json!({"number1": number, "number2": 0}), long(number));
    let runs: Vec<_> = (1..=5).map(|number| fixture.chat(0, &sum(number))).collect();
    let prompt = fixture.last_prompt();
    let turn = ["user", "assistant", "tool", "assistant"];
    assert_eq!(column(&prompt.0["messages"], "role"), json!([&["system"], &turn[..], &turn[..3]].concat()));
    assert_eq!(prompt.texts("tool"), ["4", "5"]);
    assert_eq!(fixture.spans(&runs[4], "name", "history_compaction")[0]["output"]["mode"], "non_destructive");
    assert_eq!(column(&turns(&fixture), "number"), json!([1, 2, 3, 4, 5]));
    assert_has(
        fixture.project.tenon(&["transcript", "t"]).stdout,
        &["turn 1 ", "a called: sum", "sum gave: 1"],
    );

    let huge = "word ".repeat(1000);
    fixture.chat(0, &huge);
    assert_eq!(fixture.last_prompt().texts("user"), [huge]);
    fixture.assert_replays(&runs[4]);
}

#[test]
fn a_cheaper_model_summarizes_at_the_threshold_and_not_at_every_turn() {
    let fixture = remembering(SUMMARIZING, summarizer);
    fixture.settings("[summarizer]\nname = 'cheap'");
    let runs: Vec<_> = (1..=10).map(|number| fixture.chat(0, &long(number))).collect();
    let prompts = fixture.prompts();
    let cheap: Vec<_> = (0..prompts.len()).filter(|index| prompts[*index].0["model"] == "cheap").collect();
    assert_eq!(cheap, [5, 10]);
    assert_has(prompts[5].user(), &["USER: turn 1 ", "ASSISTANT: turn 4 "]);
    assert_has(prompts[10].user(), &["They counted.", "USER: turn 5 "]);
    assert_has(prompts[7].system(), &["They counted."]);
    assert_eq!(prompts[7].texts("user"), [5, 6, 7].map(long));

    let span = json!({"mode": "compaction", "summarizer_source": "dedicated", "messages_summarized": 8});
    assert_fields(&fixture.spans(&runs[5], "name", "history_compaction")[0]["output"], span);
    assert_eq!(runs[5]["usage"]["total_tokens"], 2200);
    assert_eq!(turns(&fixture).as_array().unwrap().len(), 10);
    fixture.settings("").assert_replays(&runs[5]);
}

#[test]
fn a_failed_summary_falls_back_to_the_agent_s_model_and_then_to_trimming() {
    for is_any_able in [true, false] {
        let fixture = remembering(
            "context_window: 150, summarization_enabled: true, summarizer_model: cheap",
            move |prompt| {
                let fails = prompt.0["model"] == "cheap"
                    || (!is_any_able && prompt.system().starts_with("Summarize"));
                if fails { error(500, "server_error", "try later") } else { summarizer(prompt) }
            },
        );
        fixture.chat(0, &long(1));
        let run = fixture.chat(0, &long(2));
        let prompt = fixture.last_prompt();
        assert_eq!(prompt.texts("user"), [long(2)]);
        assert_eq!(prompt.system().contains("They counted."), is_any_able);
        assert_eq!(run["warnings"].to_string().contains("try later"), !is_any_able);
        fixture.assert_replays(&run);
    }
}

#[test]
fn a_failed_turn_hides_nothing_and_leaves_nothing() {
    let fixture = remembering("", |prompt| match prompt.user() {
        "bad" => error(400, "invalid_request", "no"),
        _ => prompt.obey(),
    });
    for (message, code) in [("one", 0), ("bad", 1), ("two", 0)] {
        fixture.chat(code, message);
    }
    assert_eq!(fixture.last_prompt().texts("user"), ["one", "two"]);
}

#[test]
fn runs_that_overlap_on_one_thread_each_add_their_turn() {
    let meet = meeting_point(3);
    let fixture = remembering("", move |prompt| {
        meet();
        prompt.obey()
    });
    let children = ["one", "two", "three"]
        .map(|message| fixture.project.spawn(&["chat", "a", message, "--thread", "t", "--json"]));
    let runs = children.map(|child| CommandOutput::from(child.wait_with_output().unwrap()).expect(0).json());
    fixture.chat(0, "zero");
    let prompt = fixture.last_prompt();
    let mut heard = prompt.texts("user");
    assert_eq!(prompt.texts("assistant"), heard[..3]);
    heard.sort_unstable();
    assert_eq!(heard, ["one", "three", "two", "zero"]);
    runs.iter().for_each(|run| fixture.assert_replays(run));
}

#[test]
fn a_branch_hears_the_same_with_a_thread_as_without() {
    let fixture = remembering("", Prompt::obey);
    fixture.flow(
        "id: a, type: agent, data: {agent_ref: a, message: before}, next: f
         id: f, type: fork, data: {join: j}, next: {only: b}
         id: b, type: agent, data: {agent_ref: a, message: within}, next: j
         id: j, type: join, next: end",
    );
    let heard = [&["run", "w"][..], &["run", "w", "--thread", "t"]].map(|arguments| {
        fixture.project.json(0, arguments);
        fixture.last_prompt().texts("user").join(" ")
    });
    assert_eq!(heard[0], heard[1]);
}
