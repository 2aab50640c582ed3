//! What a rename does to runs, and to the tests that were made from them.

use super::{apply, mentions, refused, words};
use crate::support::{Project, assert_has};

const FLOW: &str = r#"nodes:
  - {id: start, type: start, next: pay}
  - {id: pay, type: tool, data: {tool_ref: pay}, next: again}
  - {id: again, type: tool, data: {tool_ref: pay, output_key: second}, next: done}
  - {id: done, type: stop}
"#;

#[test]
fn a_test_that_was_made_from_a_run_follows_its_tool() {
    let project = Project::new(&[]);
    project.write("tools/pay.yaml", "body: return 1\n").write("workflows/flow.yaml", FLOW);
    project.json(0, &words("run flow --id first"));
    project.tenon(&words("test --from-run first")).expect(0);
    let other = "workflow: flow\ncases:\n  - name: other\n    state: {user: {name: pay}}\n    \
                 expect: {state: {user: {name: pay}}}\n";
    project.write("tests/other.yaml", other);
    assert_eq!(mentions(&apply(&project, "rename tool pay settle")), ["tests/other.yaml:5"]);
    project.tenon(&["test"]).expect(0);
}

#[test]
fn the_plan_for_a_handle_lists_the_runs_that_have_its_node() {
    let project = Project::new(&[]);
    project.write("nodes/grade.yaml", "handles: [high, low]\nbody: return 'high'\n").write(
        "workflows/flow.yaml",
        "nodes:\n- {id: start, type: start, next: grade}\n- {id: grade, type: grade, next: {high: ask}}\n\
         - {id: ask, type: human, next: done}\n- {id: done, type: stop}\n",
    );
    project.json(3, &words("run flow --id paused"));
    let plan = apply(&project, "rename node grade --handle high big");
    assert_eq!(plan["runs"][0]["run_id"], "paused");
    assert_has(plan["notes"].to_string(), &["left the node by `high` cannot be upgraded"]);
    project.json(0, &words("resume paused yes"));
}

#[test]
fn no_force_lets_a_run_escape_the_operators_approval() {
    let project = Project::new(&[]);
    project.write("tools/pay.yaml", "body: throw new Error('down')\n").write("workflows/flow.yaml", FLOW);
    project.write("tenon.toml", "require_approval = ['pay']\n");
    project.json(3, &words("run flow --id open"));
    refused(&project, "rename tool pay settle --yes --force", "such as open, would call `pay` without");
    project.json(1, &words("resume open --approve"));
    refused(&project, "rename tool pay settle --yes --force", "such as open, would call `pay` without");
    project.json(0, &words("runs cancel open"));
    apply(&project, "rename tool pay settle");
}
