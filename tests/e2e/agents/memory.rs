//! Threads, the context window and summaries.

use serde_json::{Value, json};

use super::model::{Prompt, error};
use super::rig::{Rig, assert_fields, column, meeting_point};
use crate::support::{Ran, Response, assert_has};

const SUMMARIZING: &str = "context_window: 1000, summarization_enabled: true, summarization_threshold: 0.5";

fn remembering(memory: &str, model: impl Fn(&Prompt) -> Response + Send + Sync + 'static) -> Rig {
    Rig::with_model(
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

fn turns(rig: &Rig) -> Value {
    rig.project.json(0, &["transcript", "t"])[0]["turns"].take()
}

#[test]
fn the_driver_and_the_kind_of_node_decide_what_is_remembered() {
    let rig = remembering("", Prompt::obey);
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
        rig.flow(&format!("id: n, type: {node}, next: end"));
        for message in ["one", "two"] {
            rig.project.json(0, &["run", "w", message, "--thread", &thread.to_string()]);
        }
        assert_eq!(rig.last_prompt().texts("user"), ["one", "two"][usize::from(!remembers)..], "{node}");
    }
    rig.project.json(0, &["chat", "a", "three", "--thread", "0"]);
    assert_eq!(rig.last_prompt().texts("user"), ["one", "two", "three"]);
}

#[test]
fn agents_share_a_conversation_only_by_name() {
    let rig = remembering("", Prompt::obey);
    rig.flow(
        "id: one, type: agent, data: {agent_ref: a, message: one}, next: two
         id: two, type: agent, data: {message: two, shared_history: desk}, next: three
         id: three, type: agent, data: {agent_ref: a, message: three}, next: four
         id: four, type: agent, data: {message: four, shared_history: desk}, next: end",
    );
    for arguments in [&["run", "w"][..], &["run", "w"], &["run", "w", "--thread", "t"]] {
        let run = rig.project.json(0, arguments);
        let heard: Vec<_> =
            rig.prompts().iter().rev().take(4).map(|prompt| prompt.texts("user").join(" ")).collect();
        assert_eq!(heard, ["two four", "one three", "two", "one"]);
        assert_eq!(run["state"]["__memory"], Value::Null);
    }
}

#[test]
fn branches_do_not_hear_each_other_and_their_memory_is_no_result() {
    let rig = remembering("", Prompt::obey);
    rig.flow(
        "id: f, type: fork, data: {join: j}, next: {left: l, right: r}
         id: l, type: agent, data: {agent_ref: a, message: west, output_key: l}, next: j
         id: r, type: agent, data: {agent_ref: a, message: east, output_key: r}, next: j
         id: j, type: join, data: {output_key: both}, next: end",
    );
    for arguments in [&["run", "w"][..], &["run", "w", "--thread", "t"], &["run", "w", "--thread", "t"]] {
        let expected = json!({"warnings": [], "state.both": {"left": "west", "right": "east"}});
        assert_fields(&rig.project.json(0, arguments), expected);
    }
    assert!(
        rig.model
            .requests()
            .iter()
            .all(|request| request.body.contains("west") != request.body.contains("east"))
    );
    assert_eq!(rig.last_prompt().texts("user").len(), 2);
}

#[test]
fn the_window_drops_whole_turns_and_the_transcript_keeps_them() {
    let rig = remembering("context_window: 250", Prompt::obey);
    let sum = |number| format!("call sum {}\n\n{}", json!({"number1": number, "number2": 0}), long(number));
    let runs: Vec<_> = (1..=5).map(|number| rig.chat(0, &sum(number))).collect();
    let prompt = rig.last_prompt();
    let turn = ["user", "assistant", "tool", "assistant"];
    assert_eq!(column(&prompt.0["messages"], "role"), json!([&["system"], &turn[..], &turn[..3]].concat()));
    assert_eq!(prompt.texts("tool"), ["4", "5"]);
    assert_eq!(rig.spans(&runs[4], "name", "history_compaction")[0]["output"]["mode"], "non_destructive");
    assert_eq!(column(&turns(&rig), "number"), json!([1, 2, 3, 4, 5]));
    assert_has(rig.project.tenon(&["transcript", "t"]).stdout, &["turn 1 ", "a called: sum", "sum gave: 1"]);

    let huge = "word ".repeat(1000);
    rig.chat(0, &huge);
    assert_eq!(rig.last_prompt().texts("user"), [huge]);
    rig.assert_replays(&runs[4]);
}

#[test]
fn a_cheaper_model_summarizes_at_the_threshold_and_not_at_every_turn() {
    let rig = remembering(SUMMARIZING, summarizer);
    rig.settings("[summarizer]\nname = 'cheap'");
    let runs: Vec<_> = (1..=10).map(|number| rig.chat(0, &long(number))).collect();
    let prompts = rig.prompts();
    let cheap: Vec<_> = (0..prompts.len()).filter(|index| prompts[*index].0["model"] == "cheap").collect();
    assert_eq!(cheap, [5, 10]);
    assert_has(prompts[5].user(), &["USER: turn 1 ", "ASSISTANT: turn 4 "]);
    assert_has(prompts[10].user(), &["They counted.", "USER: turn 5 "]);
    assert_has(prompts[7].system(), &["They counted."]);
    assert_eq!(prompts[7].texts("user"), [5, 6, 7].map(long));

    let span = json!({"mode": "compaction", "summarizer_source": "dedicated", "messages_summarized": 8});
    assert_fields(&rig.spans(&runs[5], "name", "history_compaction")[0]["output"], span);
    assert_eq!(runs[5]["usage"]["total_tokens"], 2200);
    assert_eq!(turns(&rig).as_array().unwrap().len(), 10);
    rig.settings("").assert_replays(&runs[5]);
}

#[test]
fn a_failed_summary_falls_back_to_the_agent_s_model_and_then_to_trimming() {
    for is_any_able in [true, false] {
        let rig = remembering(
            "context_window: 150, summarization_enabled: true, summarizer_model: cheap",
            move |prompt| {
                let fails = prompt.0["model"] == "cheap"
                    || (!is_any_able && prompt.system().starts_with("Summarize"));
                if fails { error(500, "server_error", "try later") } else { summarizer(prompt) }
            },
        );
        rig.chat(0, &long(1));
        let run = rig.chat(0, &long(2));
        let prompt = rig.last_prompt();
        assert_eq!(prompt.texts("user"), [long(2)]);
        assert_eq!(prompt.system().contains("They counted."), is_any_able);
        assert_eq!(run["warnings"].to_string().contains("try later"), !is_any_able);
        rig.assert_replays(&run);
    }
}

#[test]
fn a_failed_turn_hides_nothing_and_leaves_nothing() {
    let rig = remembering("", |prompt| match prompt.user() {
        "bad" => error(400, "invalid_request", "no"),
        _ => prompt.obey(),
    });
    for (message, code) in [("one", 0), ("bad", 1), ("two", 0)] {
        rig.chat(code, message);
    }
    assert_eq!(rig.last_prompt().texts("user"), ["one", "two"]);
}

#[test]
fn runs_that_overlap_on_one_thread_each_add_their_turn() {
    let meet = meeting_point(3);
    let rig = remembering("", move |prompt| {
        meet();
        prompt.obey()
    });
    let children = ["one", "two", "three"]
        .map(|message| rig.project.spawn(&["chat", "a", message, "--thread", "t", "--json"]));
    let runs = children.map(|child| Ran::from(child.wait_with_output().unwrap()).expect(0).json());
    rig.chat(0, "zero");
    let prompt = rig.last_prompt();
    let mut heard = prompt.texts("user");
    assert_eq!(prompt.texts("assistant"), heard[..3]);
    heard.sort_unstable();
    assert_eq!(heard, ["one", "three", "two", "zero"]);
    runs.iter().for_each(|run| rig.assert_replays(run));
}

#[test]
fn a_branch_hears_the_same_with_a_thread_as_without() {
    let rig = remembering("", Prompt::obey);
    rig.flow(
        "id: a, type: agent, data: {agent_ref: a, message: before}, next: f
         id: f, type: fork, data: {join: j}, next: {only: b}
         id: b, type: agent, data: {agent_ref: a, message: within}, next: j
         id: j, type: join, next: end",
    );
    let heard = [&["run", "w"][..], &["run", "w", "--thread", "t"]].map(|arguments| {
        rig.project.json(0, arguments);
        rig.last_prompt().texts("user").join(" ")
    });
    assert_eq!(heard[0], heard[1]);
}
