//! What `tenon check` says of a project's models, and `tenon check --live`.

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use super::fixture::{Fixture, REFUND, assert_fields, column, text};
use super::model::{Prompt, error};
use crate::support::{Response, Server, assert_has};

/// The file and the message of each warning that has this phrase.
fn warnings(fixture: &Fixture, phrase: &str) -> Vec<String> {
    let report = fixture.project.json(0, &["check"]);
    let problems = report["problems"].as_array().unwrap().iter();
    let found = problems.filter(|problem| text(&problem["message"]).contains(phrase));
    let name = |problem: &Value| text(&problem["message"]).split('`').nth(1).unwrap().to_owned();
    let mut found: Vec<_> =
        found.map(|problem| format!("{} {}", text(&problem["file"]), name(problem))).collect();
    found.sort();
    found
}

/// These models were retired before the table was written, so no later date changes the outcome.
#[test]
fn a_retired_model_is_reported_wherever_it_is_named() {
    let agent = "model: gpt-4\nfallback: [openai/o1]\nsummarizer_model: o3-mini";
    let fixture =
        Fixture::new(&[("agents/a.yaml", agent), ("agents/b.yaml", "{}"), ("knowledge/faq/a.md", "Hello")]);
    fixture.flow(
        "id: one, type: agent, data: {agent_ref: a}, next: two
         id: two, type: llm, data: {model: gpt-4-turbo}, next: end",
    );
    fixture.settings(
        "[model]\nname = 'gpt-3.5-turbo'\n[summarizer]\nprovider = 'openai'\nname = 'o4-mini'
         [providers.deepseek]\nbase_url = '$MODEL'\ndefault_model = 'deepseek-chat'
         [providers.gemini]\nbase_url = '$MODEL'
         [providers.local]\nbase_url = '$MODEL'\ndefault_model = 'gpt-4'
         [knowledge.faq]\nembeddings_provider = 'gemini'\nembeddings_model = 'gemini-embedding-2-preview'",
    );
    let expected = [
        "agents/a.yaml openai/gpt-4",
        "agents/a.yaml openai/o1",
        "agents/a.yaml openai/o3-mini",
        "tenon.toml deepseek/deepseek-chat",
        "tenon.toml gemini/gemini-embedding-2-preview",
        "tenon.toml openai/gpt-3.5-turbo",
        "tenon.toml openai/o4-mini",
        "workflows/w.yaml openai/gpt-4-turbo",
    ];
    assert_eq!(warnings(&fixture, "was retired on 2026-"), expected);
    assert_has(fixture.project.tenon(&["check"]).stderr, &["agents/a.yaml:1", "use its successor, `"]);
    assert!(fixture.model.requests().is_empty());
}

#[test]
fn max_cost_needs_a_price_for_each_model() {
    let fixture =
        Fixture::new(&[("agents/a.yaml", "model: own-1.5\nfallback: [scripted/x, openai/gpt-6-luna]")]);
    assert!(warnings(&fixture, "no known price").is_empty());
    fixture.settings("[limits]\nmax_cost = 1");
    assert_eq!(warnings(&fixture, "no known price"), ["agents/a.yaml openai/own-1.5"]);
    assert_has(fixture.project.tenon(&["check"]).stderr, &["prices.\"own-1.5\"", "[providers.openai]"]);
    fixture.settings(
        "[limits]\nmax_cost = 1\n[providers.openai.prices]\n'*' = {prompt_per_1k = 0, completion_per_1k = 0}",
    );
    assert!(warnings(&fixture, "no known price").is_empty());
}

fn uses_the_tool(prompt: &Prompt) -> Response {
    match (text(&prompt.0["model"]), prompt.tool_names().first(), prompt.results().first()) {
        ("locked", ..) => error(401, "invalid_api_key", "Incorrect API key provided"),
        ("toolless", Some(_), _) => error(400, "invalid_request", "toolless does not support tools"),
        (_, _, Some(result)) => prompt.say(&format!("The code is {result}.")),
        (_, Some(tool), _) => prompt.call(&format!("call {tool} {{\"door\":\"front\"}}")),
        _ => prompt.say("OK"),
    }
}

#[test]
fn a_live_check_tries_each_model_once_and_at_the_same_time() {
    // Neither model is answered until both have been asked.
    let both = Arc::new(Barrier::new(2));
    let files = [
        REFUND,
        ("agents/a.yaml", "model: large\ntools: [refund]\nfallback: [openai/small]"),
        ("agents/b.yaml", "model: large"),
        ("agents/c.yaml", "provider: scripted"),
        ("knowledge/faq/a.md", "Hello"),
    ];
    let fixture = Fixture::with_model(&files, move |prompt| {
        both.wait();
        uses_the_tool(prompt)
    });
    let embedder = Server::start(|_| Some(Response::ok(json!({"data": [{"embedding": [1, 0]}]}))));
    fixture.settings(&format!(
        "[providers.vectors]\nbase_url = '{}'\n[providers.spare]\nbase_url = '$MODEL'
         [knowledge.faq]\nembeddings_provider = 'vectors'\nembeddings_model = 'e'",
        embedder.url
    ));
    assert_eq!(fixture.project.json(0, &["check"]).get("live"), None);
    assert!(fixture.model.requests().is_empty() && embedder.requests().is_empty());

    let report = fixture.project.json(0, &["check", "--live"]);
    assert_eq!(column(&report["live"], "model"), json!(["large", "small", null, "e"]));
    assert_fields(&report["live"][0], json!({"protocol": "Chat Completions", "warnings": [], "error": null}));
    assert_has(report["live"][2]["warnings"][0].clone(), &["`default_model` under [providers.spare]"]);
    assert_eq!(
        (fixture.prompts().len(), embedder.requests().len(), fixture.shop.requests().len()),
        (4, 1, 0)
    );
    assert!(fixture.prompts().iter().all(|prompt| prompt.tool_names() == ["get_code"]));
    assert_eq!(fixture.project.tenon(&["runs", "list"]).expect(0).stdout, "");
}

#[test]
fn a_live_check_that_fails_gives_the_cause_and_the_remedy() {
    let files =
        [REFUND, ("agents/a.yaml", "model: locked\napi_key: own"), ("agents/b.yaml", "model: toolless")];
    let fixture = Fixture::with_model(&files, uses_the_tool);
    let shown = fixture.project.tenon(&["check", "--live"]).expect(1);
    assert_has(shown.stdout, &["PROTOCOL", "locked", "Chat Completions", " ms", "failed", "ok"]);
    assert_has(shown.stderr, &["error: openai/locked", "refused its key", "warning: openai/toolless"]);
    assert!(
        fixture.model.requests().iter().any(|request| request.header("authorization") == Some("Bearer own"))
    );

    fixture.write("agents/b.yaml", "model: toolless\ntools: [refund]");
    let report = fixture.project.json(1, &["check", "--live"]);
    assert_eq!(report["ok"], false);
    assert_eq!(column(&column(&report["live"], "error"), "kind"), json!(["config", "model"]));

    let sent = fixture.model.requests().len();
    fixture.write("agents/b.yaml", "tools: [missing]").project.tenon(&["check", "--live"]).expect(2);
    assert_eq!(fixture.model.requests().len(), sent);
}
