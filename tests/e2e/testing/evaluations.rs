//! `tenon eval`, against a provider on loopback.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::FETCH;
use crate::support::{Project, Response, Server, assert_has, wait_until};

/// `reply` gets the system prompt and the last message. Each reply costs $0.02.
fn provider(reply: impl Fn(&str, &str) -> Option<String> + Send + Sync + 'static) -> Server {
    Server::start(move |request| {
        let asked: Value = serde_json::from_str(&request.body).unwrap();
        let messages = asked["messages"].as_array().unwrap();
        let Some(text) =
            reply(messages[0]["content"].as_str().unwrap(), messages.last()?["content"].as_str().unwrap())
        else {
            return Some(Response { status: 400, ..Response::ok(r#"{"error": {"message": "not now"}}"#) });
        };
        let usage = json!({ "prompt_tokens": 10, "completion_tokens": 10 });
        let choice = json!({ "index": 0, "message": { "role": "assistant", "content": text }, "finish_reason": "stop" });
        let headers = vec![("content-type", "application/json".to_owned())];
        Some(Response { headers, ..Response::ok(json!({ "choices": [choice], "usage": usage })) })
    })
}

/// A project with the agent `a`, and the rows `n1` to `n8`, whose `expected` is their message in capitals.
fn project_with(server: &Server, evaluation: &str) -> Project {
    let settings = format!(
        "model = {{provider = 'own', name = 'm'}}
providers.own = {{base_url = '{}/v1', api_key = '{{{{var.KEY}}}}', prices.m = {{prompt_per_1k = 1, completion_per_1k = 1}}}}",
        server.url
    );
    let rows: String = (1..=8)
        .map(|n| {
            format!(
                "{}\n",
                json!({ "id": format!("n{n}"), "input": format!("w{n}"), "expected": format!("W{n}") })
            )
        })
        .collect();
    let project = Project::new(&[
        ("tenon.toml", &settings),
        ("agents/a.yaml", "instructions: Shout."),
        ("evals/rows.jsonl", &rows),
        ("evals/e.yaml", &format!("agent: a\ndata: rows.jsonl\n{evaluation}")),
    ]);
    project.piped(&["var", "set", "KEY"], "the-real-key").expect(0);
    project
}

fn shouts(system: &str, message: &str) -> Option<String> {
    let is_right = system.contains("Shout") || (system.contains("Mostly") && message != "w1");
    Some(if is_right { message.to_uppercase() } else { message.to_owned() })
}

const EXACT: &str = "scorers: [{name: exact, expect: {reply: '{{expected}}'}}]\n";

#[test]
fn rules_bodies_and_judges_score_each_repeat_with_its_cost() {
    let server = provider(|system, message| {
        match system.contains("You grade") {
        true => Some(json!({ "reason": system.lines().find(|line| line.starts_with("It says")), "score": if message.contains("w1") { 0.0 } else { 0.5 } }).to_string()),
        false => shouts(system, message),
    }
    });
    let project = project_with(
        &server,
        "repeats: 2
scorers:
  - {name: exact, expect: {reply: '{{expected}}'}, threshold: 1}
  - {name: second, body: 'return input.output.reply === \"W2\" && input.row.id === \"n2\"'}
  - {name: judged, judge: 'It says {{expected}} to {{input}}'}",
    );
    let report = project.json(0, &["eval", "e", "--limit", "2", "--threshold", "0.58"]);
    let variant = &report["variants"][0];
    assert_eq!(variant["scores"], json!({ "exact": 1.0, "second": 0.5, "judged": 0.25 }));
    assert_eq!(
        [&variant["samples"], &variant["tokens"], &variant["cost"], &variant["scoring_cost"]],
        [&json!(4), &json!(20.0), &json!(0.08), &json!(0.08)]
    );
    let sample = &report["samples"][0];
    assert_eq!(
        [&sample["output"], &sample["cost"], &sample["scores"]["judged"]["reason"]],
        [&json!("W1"), &json!(0.02), &json!("It says W1 to w1")]
    );
    assert!(sample["duration_ms"].as_f64().unwrap() > 0.0);
    assert_eq!(
        (server.requests().len(), server.requests()[0].header("authorization")),
        (8, Some("Bearer the-real-key"))
    );
    assert_eq!(project.json(0, &["runs", "list"]), json!([]));

    let failed = project.tenon(&["eval", "e", "--limit", "2", "--threshold", "0.6"]).expect(1);
    assert_has(failed.stderr, &["scores 0.583, below the threshold of 0.6"]);
    assert_has(failed.stdout, &["exact 1.000, second 0.500, judged 0.250", "$0.0800"]);
}

#[test]
fn variants_and_past_evaluations_are_compared_and_noise_is_named() {
    let server = provider(shouts);
    let variants = "variants: {loud: , mostly: {with: {instructions: Mostly.}}, quiet: {edit: {agents/a.yaml: {instructions: Hush.}}}}";
    let project = project_with(&server, &format!("{EXACT}{variants}"));
    let report = project.json(0, &["eval", "e", "--out", "base.jsonl"]);
    let [mostly, quiet] = [0, 1].map(|index| &report["comparisons"][index]);
    assert_eq!(
        [&mostly["overall"]["verdict"], &mostly["overall"]["difference"]],
        [&json!("within_noise"), &json!(-0.125)]
    );
    assert_eq!(
        mostly["changed_cases"],
        json!([{ "case": "n1", "label": "w1", "baseline": 1.0, "candidate": 0.0 }])
    );
    assert_eq!(
        [&quiet["overall"]["verdict"], &quiet["overall"]["p_value"]],
        [&json!("worse"), &json!(2.0 / 256.0)]
    );
    // That all eight cases got worse does not show that every case would.
    assert!((-0.7..-0.68).contains(&quiet["overall"]["interval"][1].as_f64().unwrap()), "{quiet}");
    // Repeats are not more cases.
    let few = project.json(
        0,
        &[
            "eval",
            "e",
            "--limit",
            "3",
            "--repeats",
            "3",
            "--variant",
            "loud",
            "--variant",
            "quiet",
            "--fail-if-worse",
        ],
    );
    assert_eq!(few["comparisons"][0]["overall"]["verdict"], "too_few_cases");

    let rows = fs::read_to_string(project.path().join("evals/rows.jsonl")).unwrap();
    project
        .write("agents/a.yaml", "instructions: Hush.")
        .write("evals/rows.jsonl", rows.replace("w8", "other"));
    let later = project
        .json(1, &["eval", "e", "--variant", "loud", "--baseline", "base.jsonl:loud", "--fail-if-worse"]);
    assert_eq!(
        [&later["comparisons"][0]["overall"]["cases"], &later["comparisons"][0]["skipped_cases"]],
        [7, 1]
    );
    assert_has(later["failures"][0].clone(), &["is worse than"]);

    let (sent, first) = (server.requests().len(), format!("{}:mostly", report["id"].as_str().unwrap()));
    assert_has(
        project.tenon(&["eval", "e", "--show", "latest", "--baseline", &first]).expect(0).stdout,
        &["6 cases got worse", "worse\n"],
    );
    assert_eq!(project.json(0, &["eval", "e", "--list"]).as_array().unwrap().len(), 3);
    assert_has(
        project.tenon(&["eval", "e", "--baseline", "nope"]).expect(2).stderr,
        &["no evaluation `nope`"],
    );
    assert_eq!(server.requests().len(), sent);
}

#[test]
fn a_killed_evaluation_goes_on_without_asking_again_and_errors_can_be_retried() {
    let is_open = Arc::new(AtomicBool::new(false));
    let opened = is_open.clone();
    let server = provider(move |system, message| {
        let was_open = opened.load(Ordering::SeqCst);
        wait_until("the provider goes on", || message != "w4" || opened.load(Ordering::SeqCst));
        shouts(system, message).filter(|_| was_open || message != "w2")
    });
    let project = project_with(&server, EXACT);
    let mut child = project.spawn(&["eval", "e", "--jobs", "1"]);
    wait_until("the fourth case is asked", || server.requests().len() == 4);
    assert_has(project.tenon(&["eval", "e"]).expect(2).stderr, &["another process"]);
    child.kill().and_then(|()| child.wait()).unwrap();
    let shown = project.json(1, &["eval", "e", "--show", "latest"]);
    assert_eq!([&shown["finished"], &shown["variants"][0]["errors"]], [&json!(false), &json!(1)]);
    let file = project.path().join(format!(".tenon/evals/e/{}.jsonl", shown["id"].as_str().unwrap()));
    fs::write(&file, fs::read_to_string(&file).unwrap() + r#"{"variant":"def"#).unwrap();

    is_open.store(true, Ordering::SeqCst);
    let report = project.json(0, &["eval", "e"]);
    assert_eq!([&report["id"], &report["variants"][0]["score"]], [&shown["id"], &json!(1.0)]);
    assert_eq!(server.requests().len(), 4 + 6);
    assert_eq!(project.json(0, &["eval", "e", "--show", "latest"])["samples"], report["samples"]);
    project.write("agents/a.yaml", "instructions: Hush.");
    assert_has(project.tenon(&["eval", "e", "--resume", "latest"]).expect(2).stderr, &["had other data"]);
}

#[test]
fn spending_stops_at_max_cost_and_goes_on_once_it_is_raised() {
    let server = provider(shouts);
    let project = project_with(&server, &format!("{EXACT}max_cost: 0.05"));
    assert_has(
        project.tenon(&["eval", "e", "--jobs", "1"]).expect(1).stderr,
        &["only 3 of 8", "`max_cost` was reached"],
    );
    project
        .write("evals/e.yaml", format!("agent: a\ndata: rows.jsonl\n{EXACT}max_cost: 1"))
        .tenon(&["eval", "e"])
        .expect(0);
    assert_eq!(server.requests().len(), 8);
}

#[test]
fn effects_are_canned_unless_the_file_allows_them_and_grants_still_hold() {
    let server = Server::start(|_| Some(Response::ok("real")));
    let url = &server.url;
    let rows = format!(
        "\u{feff}id;input.url;input.body;http:json\r\ncanned;{url}/a;x;\"[{{\"\"url\"\": \"\"*\"\", \"\"body\"\": \"\"fake\"\"}}]\"\r\nopen;{url}/a;\"two\nlines\";\r\nclosed;{url}/b;x;\r\n"
    );
    let evaluation = "tool: get\ndata: rows.csv\nexpect: {result: {$length: 4}}\n";
    let project = Project::new(&[
        ("tenon.toml", &format!("grants.get.http = ['{url}/a']")),
        ("tools/get.yaml", FETCH),
        ("evals/rows.csv", &rows),
        ("evals/e.yaml", evaluation),
    ]);
    let samples = project.json(0, &["eval", "e"])["samples"].take();
    assert_eq!(
        [&samples[0]["output"], &samples[1]["scores"]["expect"]["score"]],
        [&json!("fake"), &json!(0.0)]
    );
    assert_has(samples[1]["error"].clone(), &["no reply fits", "allow: [\"get\"]"]);
    assert!(server.requests().is_empty());

    let samples = project.write("evals/e.yaml", format!("{evaluation}allow: [get]")).json(0, &["eval", "e"])
        ["samples"]
        .take();
    assert_eq!([&samples[0]["output"], &samples[1]["output"]], ["fake", "real"]);
    assert_has(samples[2]["error"].clone(), &["[grants.get]"]);
    assert_eq!(Vec::from_iter(server.requests().into_iter().map(|request| request.body)), ["two\nlines"]);
}

#[test]
fn mistakes_are_found_before_any_model_is_asked() {
    let server = provider(shouts);
    let project = project_with(&server, EXACT);
    project
        .write("evals/short.csv", "message,expected\r\n\"a\r\nb\",A\r\nc\r\n")
        .write("evals/twice.jsonl", "{\"input\": \"a\"}\n\n{\"input\": \"a\"}");
    for (text, parts) in [
        (format!("data: short.csv\n{EXACT}"), ["short.csv:4", "1 cells"]),
        (format!("data: twice.jsonl\n{EXACT}"), ["twice.jsonl:3", "`repeats`"]),
        (format!("data: ../tenon.toml\n{EXACT}"), ["e.yaml:2", "is hidden"]),
        ("data: rows.jsonl".to_owned(), ["nothing would be scored", "`scorers`"]),
        (
            format!("data: rows.jsonl\n{}", EXACT.replace("expected", "wanted")),
            ["rows.jsonl:1", "no `wanted`"],
        ),
        (format!("data: rows.jsonl\n{EXACT}allow: [pay]"), ["e.yaml:4", "`pay`"]),
        (format!("data: rows.jsonl\n{EXACT}threshold: 80"), ["e.yaml:4", "from 0 to 1"]),
        (format!("data: rows.jsonl\n{EXACT}repaets: 2"), ["e.yaml:4", "`repeats`"]),
        (format!("data: rows.jsonl\n{EXACT}variants: {{a: , b: {{agent: c}}}}"), ["no agent `c`", "`a`"]),
        ("data: rows.jsonl\nscorers: [{name: s, body: 'return ('}]".to_owned(), ["e.yaml:3", ""]),
    ] {
        let refused = project.write("evals/e.yaml", format!("agent: a\n{text}")).json(2, &["eval", "e"]);
        assert_has(refused["error"]["message"].clone(), &parts);
    }
    assert!(server.requests().is_empty());

    project.write("evals/e.yaml", "agent: a\ndata: rows.jsonl\nscorers: [{name: s, body: return 7}]");
    assert_has(
        project.tenon(&["eval", "e", "--limit", "1"]).expect(1).stderr,
        &["it gave 7", "no score for 1"],
    );
}

#[test]
fn a_rows_values_are_never_operators_or_templates() {
    let rows = [json!({ "$absent": false }), json!("{{id}}")].map(|value| {
        [value.clone(), json!("other")]
            .map(|given| format!("{}\n", json!({ "input": { "value": given }, "expected": value })))
            .concat()
    });
    let project = Project::new(&[
        ("tools/echo.yaml", "body: return input.value"),
        ("evals/rows.jsonl", &rows.concat()),
        (
            "evals/e.yaml",
            "tool: echo\ndata: rows.jsonl\nscorers: [{name: s, expect: {result: '{{expected}}'}}]",
        ),
    ]);
    let samples = project.json(0, &["eval", "e"])["samples"].take();
    assert_eq!(
        [0, 1, 2, 3].map(|row| samples[row]["scores"]["s"]["score"].as_f64().unwrap()),
        [1.0, 0.0, 1.0, 0.0]
    );
}

#[test]
fn a_scorer_that_would_mean_nothing_is_refused_before_any_run() {
    let project = Project::new(&[
        ("tools/t.yaml", "body: return 'x'"),
        ("evals/rows.jsonl", r#"{"input": {}, "answers": ["x"], "topic": ""}"#),
    ]);
    for (scorer, wanted) in [
        ("expect: {}", "checks nothing"),
        ("judge: 'It names {{tpoic}}'", "the row has no `tpoic`"),
        ("expect: {result: {$any: '{{answers}}'}}", "no scorer sees it"),
        ("expect: {result: {$icontains: '{{topic}}'}}", "an empty text"),
    ] {
        project.write(
            "evals/e.yaml",
            format!("{{tool: t, data: rows.jsonl, scorers: [{{name: s, {scorer}}}]}}"),
        );
        assert_has(&*project.tenon(&["eval", "e"]).expect(2).stderr, &[wanted]);
    }
}

#[test]
fn a_spreadsheets_empty_rows_are_no_cases_a_rule_sees_kv_and_a_failed_run_scores_nothing() {
    let project = Project::new(&[
        ("tools/t.yaml", "body: kv.set('seen', true); if (input.n === '2') throw 1; return 1"),
        ("evals/rows.csv", "\u{feff}input.n;;\r\n1;;\r\n2;;\r\n;;\r\n;;\r\n"),
        (
            "evals/e.yaml",
            "{tool: t, data: rows.csv, expect: {status: completed}, scorers: [{name: s, expect: {kv: {t: {seen: true}}}}]}",
        ),
    ]);
    project.tenon(&["eval", "e", "--out", "out.jsonl"]).expect(0);
    let stored = fs::read_to_string(project.path().join("out.jsonl")).unwrap();
    let samples = stored.lines().skip(1).map(|line| serde_json::from_str::<Value>(line).unwrap());
    let seen = samples.map(|sample| json!([sample["scores"]["s"]["score"], sample["error"].is_string()]));
    assert_eq!(Vec::from_iter(seen), [json!([1.0, false]), json!([0.0, true])]);
    project.write("evals/rows.csv", b"input.n\nCaf\xe9\n");
    assert_has(&*project.tenon(&["eval", "e"]).expect(2).stderr, &["CSV UTF-8"]);
}

#[test]
fn an_evaluation_is_not_resumed_once_a_file_of_its_cases_has_changed() {
    let evaluation = "tool: t\ndata: rows.jsonl\nexpect: {result: 1}
http: [{url: 'https://a.example/*', body_file: page.txt}]";
    let project = Project::new(&[
        ("tools/t.yaml", "body: return 1"),
        ("evals/e.yaml", evaluation),
        ("evals/rows.jsonl", r#"{"input": {}, "attachments": ["note.txt"]}"#),
        ("evals/note.txt", "old"),
        ("evals/page.txt", "old"),
    ]);
    project.tenon(&["eval", "e"]).expect(0);
    for file in ["evals/note.txt", "evals/page.txt"] {
        project.write(file, "old").tenon(&["eval", "e", "--resume", "latest"]).expect(0);
        let refused = project.write(file, "new").tenon(&["eval", "e", "--resume", "latest"]).expect(2);
        assert_has(refused.stderr, &["had other data"]);
        project.write(file, "old");
    }
}

#[test]
fn a_low_score_says_that_its_run_paused() {
    let project = Project::new(&[
        crate::serve::fixture::ASK,
        ("evals/rows.jsonl", r#"{"message": "Hi"}"#),
        ("evals/e.yaml", "{workflow: ask, data: rows.jsonl, scorers: [{name: s, expect: {reply: done}}]}"),
    ]);
    project.tenon(&["eval", "e", "--out", "out.jsonl"]).expect(0);
    assert_has(
        fs::read_to_string(project.path().join("out.jsonl")).unwrap(),
        &["the run paused", "`answers`"],
    );
}
