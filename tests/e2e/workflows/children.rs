//! Workflows that run workflows.

use serde_json::json;

use super::{answer, assert_fields, body, flow, project, result_of, run};
use crate::support::{Project, assert_has, studio_file};

fn calling(child: &str) -> String {
    format!("id: a, type: run_workflow, data: {{workflow_ref: {child}, output_key: reply}}, next: end")
}

#[test]
fn a_child_gets_only_its_message_and_its_state_map() {
    let (replies, silent) =
        (flow("id: a, type: stop, data: {reply: '<{{input}}>'}"), flow("id: a, type: stop"));
    for (data, expected) in [
        ("workflow_ref: replies", "<{{secret}}>"),
        ("workflow_id: 7, message: 'n={{n}}'", "<n=1>"),
        ("workflow_ref: replies, message: m, output_mode: state", r#"{"input":"m","reply":"<m>"}"#),
        (
            "workflow_ref: silent, message: m, state_map: [{key: k, value: '{{n}}!'}, {key: l, value: ['{{n}}']}]",
            r#"{"k":"1!","l":["{{n}}"],"input":"m"}"#,
        ),
    ] {
        let files = [
            ("workflows/replies.yaml", &*format!("aliases: ['7']\n{replies}")),
            ("workflows/silent.yaml", &silent),
        ];
        let project = project(&format!("id: a, type: run_workflow, data: {{{data}}}, next: end"), &files);
        let outcome = run(&project, 0, json!({"input": "{{secret}}", "secret": "s", "n": 1}));
        assert_fields(&outcome, json!({"state.child_output": expected, "state.reply": null}));
    }
}

#[test]
fn a_childs_pause_and_failure_reach_the_top() {
    let child = flow(
        "id: ask, type: human, data: {prompt: 'Send {{input}}?'}, next: sure
         id: sure, type: loop, data: {max_steps: 1, state_key: human_response, operator: is_true}, next: {continue: sure, exit: sent}
         id: sent, type: stop, data: {reply: sent}",
    );
    let project = project(
        &calling("middle"),
        &[("workflows/middle.yaml", &flow(&calling("child"))), ("workflows/child.yaml", &child)],
    );
    for (text, code, expected) in [
        ("yes", 0, json!({"reply": "sent"})),
        ("no", 1, json!({"error.kind": "loop_limit", "error.node_id": "sure"})),
    ] {
        assert_fields(
            &answer(&project, code, &project.json(3, &["run", "w", "it"]), "Send it?", text),
            expected,
        );
    }
}

#[test]
fn workflows_nest_three_deep() {
    let project = Project::new(&[("workflows/w4.yaml", &flow("id: a, type: stop, data: {reply: bottom}"))]);
    for level in 0..4 {
        project.write(&format!("workflows/w{level}.yaml"), flow(&calling(&format!("w{}", level + 1))));
    }
    assert_eq!(project.json(0, &["run", "w1"])["reply"], "bottom");
    assert_eq!(project.json(1, &["run", "w0"])["error"]["kind"], "depth_limit");
}

#[test]
fn a_body_fans_out_over_a_granted_workflow() {
    let project = project(
        "id: a, type: stop, data: {reply: '<{{input}}>'}",
        &[
            (
                "tools/fan.yaml",
                &body("return Promise.all(['a', {input: 'b'}].map((each) => host.tool('workflow:w', each)))"),
            ),
            ("tenon.toml", "[grants.fan]\ntools = ['workflow:w']"),
        ],
    );
    assert_eq!(result_of(&project, "fan", json!({})), json!(["<a>", "<b>"]));
}

#[test]
#[ignore = "needs Studio's templates in ../shared"]
fn studio_templates_for_a_parent_and_child_run_unchanged() {
    let project = Project::new(&[]);
    for file in ["workflows/run-workflow-parent.json", "workflows/run-workflow-child.json"] {
        let text = studio_file(file);
        project.write(file, text);
    }
    assert_eq!(project.json(0, &["check"])["problems"], json!([]));
    let outcome = project.json(0, &["run", "run-workflow-parent", "hello"]);
    // The child replies with a key that it never sets.
    assert_fields(
        &outcome,
        json!({"status": "completed", "state": {"input": "hello", "child_output": "", "reply": ""}}),
    );
    assert_has(outcome["warnings"][0]["message"].clone(), &["agent_response"]);
}
