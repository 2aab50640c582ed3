//! Studio's templates, unchanged, and those of `tenon init`.

use std::fs;

use serde_json::{Value, json};

use super::fixture::{Fixture, assert_fields, text};
use super::model::Prompt;
use crate::support::{Project, Response, assert_has, studio_file, studio_templates};

const ISSUE_REFUND: &str = r"aliases: ['class:DigitalElvis\NeuronAIStudio\Tools\IssueRefundTool']
input_schema: [{name: order_id, type: string, required: true}, {name: amount, type: string, required: true}]
body: return `refunded ${input.amount}`";

/// The workflow, its message, the answer to each pause, and what its reply must hold.
const CASES: &[(&str, &str, &[&str], &[&str])] = &[
    ("autonomous-lead-qualification", "I am Ana", &["No", "ana@shop.test"], &["I am Ana\nNo\nana@shop.test"]),
    ("basic-agent-chat", "Hello", &[], &["Hello"]),
    ("intent-router", "question", &[], &["Answer this support question"]),
    ("intent-router", "complaint", &[], &["Acknowledge the complaint"]),
    ("intent-router", "other", &[], &[]),
    ("lead-qualification-loop", "ana@shop.test", &[], &["personalized follow-up", "ana@shop.test"]),
    ("parallel-refund-approval", "Order 4821", &["--approve"], &["eligibility analyst", "refunded 189.90"]),
    ("parallel-refund-approval", "Order 4821", &["--reject"], &["eligibility analyst", "NOT EXECUTED"]),
    ("rag-knowledge-qna", "Returns?", &[], &["[faq.md]\nA question on returns"]),
    ("run-workflow-child", "Hello", &[], &[]),
    ("run-workflow-parent", "Hello", &[], &[]),
    ("supervisor-specialist-tool-mode", "Research", &[], &["Study joints"]),
    ("support-rag-hitl", "question", &[], &["A question on returns"]),
    (
        "support-rag-hitl",
        "complaint",
        &["Send a voucher"],
        &["Send a voucher\n\nOriginal message: complaint"],
    ),
    ("support-rag-hitl", "escalation", &["Go on"], &["Manager notes: Go on"]),
];

/// It takes the last word of a message for its class.
fn playing_along(prompt: &Prompt) -> Response {
    let last_word = prompt.user().split_whitespace().last().unwrap();
    match (prompt.tool_names().first(), prompt.round()) {
        (Some(&"issue_refund"), 0) => prompt.call(r#"issue_refund {"order_id":"4821","amount":"189.90"}"#),
        (Some(&"research_agent"), 0) => prompt.call(r#"research_agent {"input":"Study joints"}"#),
        _ if prompt.0["response_format"].is_object() => {
            prompt.say(&json!({"intent_id": last_word}).to_string())
        }
        _ if prompt.user().starts_with("Classify") => prompt.say(last_word),
        _ => prompt.obey(),
    }
}

#[test]
#[ignore = "needs Studio's templates in ../shared"]
fn studio_templates_all_run_to_their_end() {
    let faq = ("knowledge/help/faq.md", "A question on returns is answered in a day.");
    let fixture = Fixture::with_model(&[("tools/issue_refund.yaml", ISSUE_REFUND), faq], playing_along);
    for folder in ["agents", "workflows"] {
        for entry in fs::read_dir(studio_templates().join(folder)).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let is_run = CASES.iter().any(|(workflow, ..)| name == format!("{workflow}.json"));
            assert!(is_run || folder == "agents", "no case runs {name}");
            fixture.project.write(&format!("{folder}/{name}"), studio_file(&format!("{folder}/{name}")));
        }
    }
    fixture.project.tenon(&["check"]).expect(0);
    for (workflow, message, answers, parts) in CASES {
        let mut run = fixture.project.tenon(&["run", workflow, message, "--json"]).json();
        for answer in *answers {
            assert_eq!(run["status"], "paused", "{workflow}: {run}");
            run = fixture.project.tenon(&["resume", text(&run["run_id"]), answer, "--json"]).json();
        }
        assert_eq!(run["status"], "completed", "{workflow}: {run}");
        assert_has(run["reply"].clone(), parts);
        fixture.assert_replays(&run);
    }
}

/// Makes the project, checks it, and returns it with what its first command printed.
#[track_caller]
fn initialized(template: &str) -> (Project, String) {
    let project = Project::new(&[]);
    let made = project.json(0, &["init", "--template", template]);
    assert_eq!(project.json(0, &["check"])["problems"], json!([]));
    // The pieces between quotes are single arguments.
    let pieces = text(&made["next"]).split('"').enumerate();
    let words = pieces.flat_map(|(index, piece)| match index % 2 {
        0 => piece.split_whitespace().collect(),
        _ => vec![piece],
    });
    let ran = project.tenon(&words.skip(1).collect::<Vec<_>>()).expect(0);
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    (project, ran.stdout)
}

#[test]
fn the_support_template_looks_up_searches_and_asks_before_a_refund() {
    let (project, printed) = initialized("support");
    assert_has(printed, &["4821", "delivered"]);
    assert_has(
        project.json(0, &["chat", "support", "Can I return a saw?"])["reply"].clone(),
        &["[returns.md]"],
    );
    for expected in ["Refunded 189.9", "already"] {
        let paused = project.json(3, &["chat", "support", "Please refund order 4821"]);
        assert_eq!(paused["pauses"][0]["pending_tools"][0]["name"], "issue_refund");
        assert_has(
            project.json(0, &["resume", text(&paused["run_id"]), "--approve"])["reply"].clone(),
            &[expected],
        );
    }
}

#[test]
fn the_extract_template_classifies_and_branches_on_a_field() {
    let (project, printed) = initialized("extract");
    assert_has(printed, &["Call Ana", "40 seats"]);
    for (message, expected) in [
        (
            "Bo here, I need 2 seats",
            json!({"intent": "lead", "lead.seats": 2, "reply": "Send Bo the link to sign up."}),
        ),
        ("My login is broken", json!({"intent": "support", "lead": Value::Null})),
        ("Nice weather", json!({"intent": "other"})),
    ] {
        assert_fields(&project.json(0, &["run", "inbox", message, "--strict"])["state"], expected);
    }
}

#[test]
fn the_team_template_uses_its_calculator_node_and_specialist() {
    let (_, printed) = initialized("team");
    assert_has(printed, &["Dear customer", "486"]);
}
