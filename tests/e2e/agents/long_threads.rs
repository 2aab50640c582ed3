//! Conversations that outgrow a model's window, and what they cost the store and the host.

use serde_json::{Value, json};

use super::fixture::{CALL_REFUND, Fixture, REFUND, text};
use super::model::{Prompt, error};
use crate::serve::fixture::Served;
use crate::support::{Response, assert_has};

const AGENT: (&str, &str) = ("agents/a.yaml", "instructions: Be brief.");
const LONG_TOOL: (&str, &str) = (
    "tools/long.yaml",
    "body: return `result ${input.n} `.padEnd(input.size, '.')\ninput_schema: {type: object, properties: {n: {}, size: {}}}",
);

fn tokens(prompt: &Prompt, bytes_per_token: usize) -> usize {
    (prompt.0["messages"].to_string().len() + prompt.0["tools"].to_string().len()) / bytes_per_token
}

/// A model that takes 2,000 tokens of this many bytes, and may say so as it refuses.
fn small(bytes_per_token: usize, gives_figures: bool) -> impl Fn(&Prompt) -> Response + Send + Sync {
    move |prompt| match tokens(prompt, bytes_per_token) {
        ..=2000 if prompt.system().starts_with("Summarize") => prompt.say("They counted."),
        ..=2000 if prompt.user().starts_with("call ") => prompt.obey(),
        ..=2000 => prompt.say("Noted."),
        count if gives_figures => {
            error(400, "invalid_request_error", &format!("prompt is too long: {count} tokens > 2000 maximum"))
        }
        _ => error(400, "context_length_exceeded", "Your input is too big."),
    }
}

fn message(number: usize, bytes: usize) -> String {
    format!("{:.<bytes$}", format!("turn {number} "))
}

fn with_window(fixture: &Fixture, tokens: usize) {
    fixture.settings(&format!("[providers.openai.context_windows]\n'*' = {tokens}"));
}

fn exported(fixture: &Fixture, run: &Value) -> String {
    let file = fixture.project.path().join("run.jsonl");
    fixture.project.tenon(&["runs", "export", text(&run["run_id"]), "-o", file.to_str().unwrap()]).expect(0);
    std::fs::read_to_string(file).unwrap()
}

fn say(served: &Served, message: &str) -> Value {
    let run = served.post(200, "/api/chat", json!({"agent": "a", "thread": "t", "message": message}));
    assert_eq!(run["status"], "completed", "{}", run["error"]);
    run
}

#[test]
fn a_journal_holds_no_word_of_earlier_turns_and_replays_without_them() {
    let fixture = Fixture::with_model(&[], small(400, true));
    fixture.write("agents/a.yaml", "memory_config: {context_window: 4000, summarization_enabled: true}");
    let runs: Vec<_> = (1..=20).map(|number| fixture.chat(0, &message(number, 1000))).collect();
    assert_has(fixture.last_prompt().system(), &["They counted."]);
    assert!(fixture.last_prompt().texts("user").len() > 8);
    let journals: Vec<_> = runs.iter().map(|run| exported(&fixture, run)).collect();
    assert!(!journals[19].contains("They counted."));
    for (index, journal) in journals.iter().enumerate().skip(1) {
        assert!(!journal.contains("turn 1 ") && !journal.contains(&format!("turn {index} ")), "{journal}");
        assert!(journal.len() < journals[0].len() + 2000, "{journal}");
    }

    let elsewhere = Fixture::new(&[]);
    elsewhere.write("agents/a.yaml", "memory_config: {context_window: 4000, summarization_enabled: true}");
    let summarizing = journals.iter().find(|journal| journal.contains("They counted.")).unwrap();
    for journal in [summarizing, &journals[19]] {
        let file = elsewhere.project.write("run.jsonl", journal).path().join("run.jsonl");
        assert_eq!(elsewhere.project.json(0, &["replay", file.to_str().unwrap()])["reply"], "Noted.");
    }
    assert!(elsewhere.model.requests().is_empty());
}

#[test]
fn a_window_from_the_table_of_models_is_kept_to_with_no_refusal() {
    let fixture = Fixture::with_model(&[AGENT], |prompt| prompt.say("Noted."));
    // Its 128,000 tokens are fewer than an agent's default `context_window`.
    fixture.settings("[model]\nname = 'gpt-4o'");
    let served = Served::start(&fixture.project, &[]);
    (1..=16).for_each(|number| _ = say(&served, &message(number, 40_000)));
    let sizes: Vec<_> = fixture.prompts().iter().map(|prompt| tokens(prompt, 4)).collect();
    assert_eq!(sizes.len(), 16);
    assert!((100_000..112_000).contains(sizes.iter().max().unwrap()), "{sizes:?}");
}

#[test]
fn a_stated_window_counts_the_instructions_the_tools_and_the_reply() {
    let kept = |agent: String, description: String| {
        let tool = format!("body: return 1\ndescription: a{description}");
        let fixture = Fixture::with_model(&[("tools/t.yaml", &tool)], |prompt| prompt.say("Noted."));
        with_window(fixture.write("agents/a.yaml", &format!("tools: [t]\n{agent}")), 2000);
        (1..=5).for_each(|number| _ = fixture.chat(0, &message(number, 1600)));
        fixture.last_prompt().texts("user").len()
    };
    let page = "x".repeat(1700);
    assert_eq!(kept("max_tokens: 100".into(), String::new()), 4);
    assert_eq!(kept("max_tokens: 1000".into(), String::new()), 2);
    assert_eq!(kept(format!("max_tokens: 100\ninstructions: {page}"), String::new()), 3);
    assert_eq!(kept("max_tokens: 100".into(), page), 3);
}

#[test]
fn a_prompt_that_is_refused_as_too_long_is_trimmed_and_sent_again() {
    for (bytes_per_token, gives_figures) in [(4, true), (2, true), (2, false)] {
        let fixture = Fixture::with_model(&[AGENT], small(bytes_per_token, gives_figures));
        let runs: Vec<_> = (1..=16).map(|number| fixture.chat(0, &message(number, 600))).collect();
        let prompts = fixture.prompts();
        let tries = prompts.iter().filter(|prompt| prompt.user() == message(16, 600)).count();
        assert_eq!(tries, if gives_figures { 2 } else { 3 });
        assert!(fixture.last_prompt().texts("user").ends_with(&[&message(15, 600), &message(16, 600)]));
        assert_eq!(fixture.spans(&runs[15], "name", "history_compaction").len(), 1);
        assert_eq!(runs[15]["usage"]["total_tokens"], 1100);
        fixture.assert_replays(&runs[15]);

        let failed = fixture.chat(1, &message(17, 9000));
        assert_has(failed["error"]["message"].clone(), &["too long", "shorten"]);
        assert!(fixture.prompts().len() <= prompts.len() + 3);
        fixture.chat(0, "Still there?");
    }
}

#[test]
fn a_conversation_in_the_state_is_trimmed_alike() {
    let fixture = Fixture::with_model(&[AGENT], small(4, true));
    let node = |n| {
        format!(
            "id: n{n}, type: agent, data: {{agent_ref: a, message: '{}'}}, next: n{}\n",
            message(n, 2500),
            n + 1
        )
    };
    fixture.flow(
        &((1..=5).map(node).collect::<String>()
            + "id: n6, type: set_state, data: {key: reply, value: done}, next: end"),
    );
    let run = fixture.run(0, "");
    assert_eq!(fixture.last_prompt().texts("user"), [4, 5].map(|number| message(number, 2500)));
    fixture.assert_replays(&run);
}

#[test]
fn a_reply_that_a_full_window_cuts_off_is_asked_for_again() {
    let fixture = Fixture::with_model(&[AGENT], |prompt| match prompt.texts("user").len() {
        ..4 => prompt.say("Noted."),
        _ => prompt.reply(json!({"content": "No"}), "length"),
    });
    with_window(&fixture, 1200);
    let runs: Vec<_> = (1..=4).map(|number| fixture.chat(0, &message(number, 600))).collect();
    assert_eq!((&runs[3]["reply"], &runs[3]["usage"]["total_tokens"]), (&json!("Noted."), &json!(2200)));
}

#[test]
fn a_reply_that_is_cut_off_far_from_the_window_keeps_its_history_and_is_not_paid_for_twice() {
    let fixture = Fixture::with_model(&[AGENT], |prompt| match prompt.texts("user").len() {
        1 => prompt.say("Noted."),
        _ => prompt.reply(json!({"content": "No"}), "length"),
    });
    fixture.chat(0, "I am Al");
    fixture.chat(1, "Who am I?");
    assert_eq!(fixture.prompts().len(), 2);
}

#[test]
fn one_large_turn_does_not_push_out_all_before_it() {
    for size in [5000, 20_000] {
        let agent = ("agents/a.yaml", "{tools: [long], memory_config: {context_window: 2000}}");
        let fixture = Fixture::with_model(&[agent, LONG_TOOL], |prompt| {
            if prompt.round() == 0 { prompt.obey() } else { prompt.say("Read.") }
        });
        fixture.chat(0, "I am Al");
        fixture.chat(0, &format!("call long {}", json!({"n": 1, "size": size})));
        fixture.chat(0, &message(3, 3600));
        assert_eq!(fixture.last_prompt().texts("user").len(), 3, "{size}");
    }
}

#[test]
fn a_long_tool_loop_loses_its_oldest_results_first_and_says_so() {
    let fixture = Fixture::with_model(&[("agents/a.yaml", "tools: [long]"), LONG_TOOL], small(4, true));
    let rounds: Vec<_> = (1..=5).map(|n| format!("call long {}", json!({"n": n, "size": 2500}))).collect();
    let run = fixture.chat(0, &rounds.join("\n\n"));
    assert_eq!(text(&run["reply"]).len(), 2500);
    let prompt = fixture.last_prompt();
    assert_has(prompt.texts("tool")[0], &["result 1 ", "[truncated to fit the context window]"]);
    assert_has(run["warnings"][0]["message"].clone(), &["cut short", "budget_tool_results"]);
    let turn = &fixture.project.json(0, &["transcript", "t"])[0]["turns"][0];
    assert_eq!(text(&turn["messages"][2]["text"]).len(), 2500);
    fixture.assert_replays(&run);

    with_window(&fixture, 2000);
    fixture.write("agents/a.yaml", "{tools: [long], max_tokens: 100}").chat(0, "And then?");
    assert_eq!(fixture.last_prompt().texts("user"), [&*rounds.join("\n\n"), "And then?"]);
}

#[test]
fn a_summary_is_due_at_the_model_s_window_and_its_transcript_is_made_to_fit() {
    let fixture = Fixture::with_model(&[], |prompt| match prompt.system().starts_with("Summarize") {
        true => small(4, true)(prompt),
        false => prompt.say("Noted."),
    });
    with_window(fixture.write("agents/a.yaml", "memory_config: {summarization_enabled: true}"), 8000);
    let runs: Vec<_> = (1..=4).map(|number| fixture.chat(0, &message(number, 7000))).collect();
    assert_eq!(runs[3]["warnings"], json!([]));
    let prompts = fixture.prompts();
    assert_has(prompts[prompts.len() - 2].user(), &["USER: turn 1 ", "USER: turn 3 ", "[truncated"]);
    assert_has(fixture.last_prompt().system(), &["They counted."]);
    fixture.settings("").assert_replays(&runs[3]);
}

#[test]
fn a_file_counts_at_its_size_and_gives_way_to_a_note() {
    let agent = ("agents/a.yaml", "memory_config: {context_window: 5000}");
    let fixture = Fixture::with_model(&[agent], |prompt| prompt.say("Noted."));
    for name in ["one", "two"] {
        let file = fixture
            .project
            .write(&format!("{name}.txt"), name.repeat(4000))
            .path()
            .join(format!("{name}.txt"));
        fixture.project.json(0, &["chat", "a", "Read", "--thread", "t", "--attach", file.to_str().unwrap()]);
    }
    fixture.chat(0, "And?");
    let prompt = fixture.last_prompt();
    assert_eq!(prompt.texts("user")[0], "Read\n\n(The file one.txt is left out, for lack of room.)");
    assert_has(prompt.texts("user")[1], &[&"two".repeat(4000)]);
}

#[test]
fn files_count_in_a_tenant_s_memory_however_they_are_named() {
    let fixture = Fixture::with_model(&[AGENT], |prompt| prompt.say("Noted."));
    let served = fixture.serve("[tenants.a]\nshared = ['*']\ncapacity.host_memory_mb = 32");
    let tenant = fixture.tenant(&served, "a");
    let mut file = tenant.send("POST /api/attachments?name=a.txt", &[], "word ".repeat(300_000)).json(201);
    file["size"] = 1.into();
    let mut image = file.clone();
    image["mime_type"] = "image/png".into();
    let chat = |file: &Value, copies| {
        let state = json!({"attachments": vec![file; copies]});
        tenant.post(200, "/api/chat", json!({"agent": "a", "thread": "t", "message": "Read", "state": state}))
    };
    assert_eq!(chat(&image, 100)["error"]["kind"], "host_memory");
    assert!(fixture.model.requests().is_empty());
    for _ in 0..4 {
        assert_eq!(chat(&file, 2)["status"], "completed");
        assert!((3_000_000..3_010_000).contains(&fixture.model.requests().pop().unwrap().body.len()));
    }
    served.until_metric("host_memory_bytes 0");
}

#[test]
fn a_paused_turn_goes_on_with_the_history_that_it_began_with() {
    let fixture =
        Fixture::new(&[("agents/a.yaml", "{tools: [refund], require_tool_approval: true}"), REFUND]);
    fixture.chat(0, "before");
    let paused = fixture.chat(3, CALL_REFUND);
    fixture.chat(0, "meanwhile");
    fixture.resume(0, &paused, &["--approve"]);
    assert_eq!(fixture.last_prompt().texts("user"), ["before", CALL_REFUND]);
}

#[test]
fn a_fork_sees_its_thread_as_it_was_and_leaves_it_alone() {
    let fixture = Fixture::new(&[AGENT, ("agents/b.yaml", "instructions: Be kind.")]);
    let flow = |second: &str| {
        fixture.flow(&format!(
            "id: x, type: agent, data: {{agent_ref: a, message: '{{{{input}}}}1'}}, next: y
             id: y, type: agent, data: {{agent_ref: {second}, message: '{{{{input}}}}2'}}, next: end"
        ));
    };
    flow("a");
    let runs = ["p", "q", "r"].map(|message| {
        fixture.project.json(0, &["chat", "b", message, "--thread", "t"]);
        fixture.project.json(0, &["run", "w", message, "--thread", "t"])
    });
    let before = fixture.project.json(0, &["transcript", "t"]);
    let fork = |run: &Value, more: &[&str]| {
        fixture.project.json(0, &["chat", "a", "elsewhere"]);
        let forked =
            fixture.project.json(0, &[&["runs", "fork", text(&run["run_id"]), "--from"], more].concat());
        fixture.assert_replays(&forked);
        (forked, fixture.last_prompt().texts("user").join(" "))
    };
    for step in ["1", "2"] {
        let (forked, heard) = fork(&runs[1], &[step]);
        assert_eq!(heard, "p1 p2 q1 q2");
        assert_eq!(fork(&forked, &["2"]).1, heard);
    }
    flow("b");
    assert_eq!(fork(&runs[1], &["2", "--latest"]).1, "p q q2");
    assert_eq!(fixture.project.json(0, &["transcript", "t"]), before);
}

/// These journals hold the earlier turns themselves. Tenon wrote them in format 1, with the scripted provider.
#[test]
fn journals_of_format_1_with_a_summary_replay() {
    let agent = "{instructions: x, tools: ['toolkit:calculator'], require_tool_approval: true,
                  memory_config: {context_window: 400, summarization_enabled: true}}";
    let fixture = Fixture::new(&[("agents/a.yaml", agent)]);
    for (journal, status) in [
        (include_str!("version-1/summarized-and-paused.jsonl"), "paused"),
        (include_str!("version-1/after-a-summary.jsonl"), "completed"),
    ] {
        let file = fixture.project.write("run.jsonl", journal).path().join("run.jsonl");
        let replayed = fixture.project.tenon(&["replay", file.to_str().unwrap(), "--json"]).json();
        assert_eq!((&replayed["status"], &replayed["difference"]), (&json!(status), &Value::Null));
    }
}
