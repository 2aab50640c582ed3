//! A renamed agent or workflow keeps its conversations and its unfinished runs.

use serde_json::json;

use super::{apply, files, words};
use crate::serve::fixture::Served;
use crate::support::{Project, assert_has};

fn support() -> Project {
    let project = Project::new(&[]);
    project.json(0, &words("init --template support"));
    project
}

#[test]
fn an_agent_keeps_its_conversation_and_its_paused_chat() {
    let project = support();
    project.json(0, &words("chat support one --thread t"));
    apply(&project, "rename agent support desk");
    let paused = project.json(3, &["chat", "desk", "refund order 4821", "--thread", "t"])["run_id"].take();
    apply(&project, "rename agent desk counter");
    assert_eq!(project.json(0, &words("runs upgrade"))["upgraded"], json!([paused]));
    project.json(0, &["resume", paused.as_str().unwrap(), "--approve"]);
    project.json(0, &words("chat counter three --thread t"));
    let conversations = project.json(0, &words("transcript t"));
    assert_eq!(conversations.as_array().unwrap().len(), 1);
    assert_eq!(conversations[0]["turns"].as_array().unwrap().len(), 3);
}

#[test]
fn a_run_that_waits_in_a_renamed_child_of_a_renamed_workflow_is_upgraded() {
    let project = support();
    let flow = |node: &str, reply: &str| {
        format!(
            "nodes:\n- {{id: start, type: start, next: n}}\n- {{id: n, {node}, next: done}}\n\
             - {{id: done, type: stop, data: {{reply: {reply}}}}}\n"
        )
    };
    let agent = "type: agent, data: {tools: [issue_refund], message: refund order 4821}";
    project.write("workflows/inner.yaml", flow(agent, "inner"));
    project.write("workflows/outer.yaml", flow("type: run_workflow, data: {workflow_ref: inner}", "before"));
    project.json(3, &words("run outer --id paused"));
    project.json(3, &words("run inner --id talk --thread t"));
    apply(&project, "rename workflow inner child");
    apply(&project, "rename workflow outer parent");
    project
        .write("workflows/parent.yaml", files(&project)["workflows/parent.yaml"].replace("before", "after"));
    let report = project.tenon(&words("runs upgrade --json")).json();
    assert_eq!(report["upgraded"], json!(["paused", "talk"]), "{report}");
    assert_eq!(project.json(0, &words("resume paused --approve"))["reply"], "after");

    project.json(0, &words("resume talk --approve"));
    project.json(3, &words("run child --id again --thread t"));
    project.json(0, &words("resume again --reject"));
    assert_eq!(project.json(0, &words("transcript t"))[0]["turns"].as_array().unwrap().len(), 2);
}

#[test]
fn a_newcomer_does_not_take_over_the_conversations_unnoticed() {
    let project = support();
    apply(&project, "rename agent support desk");
    let served = Served::start(&project, &["--studio"]);
    let refusal =
        served.send("PUT /api/agents/support", &[("content-type", "application/json")], "{}").json(409);
    assert_has(refusal.to_string(), &["agents/desk.yaml was first named `support`"]);
    project.write("agents/support.yaml", "instructions: New.\n");
    assert_has(project.json(0, &["check"]).to_string(), &["both store their conversations as `support`"]);
}
