use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{apply, call, files, mentions, refused, shop, words};
use crate::support::{Project, assert_has};

/// In the paths and texts `§` is the name where it must follow, and a part in `«»` is added. Returns the plan, after undoing it.
#[track_caller]
fn check(command: &str, [old, new]: [&str; 2], texts: &[(&str, &str)]) -> Value {
    let with = |name: &str| -> BTreeMap<_, _> {
        let fill = |text: &str| {
            let parts = text.split(['«', '»']).step_by(if name == new { 1 } else { 2 });
            String::from_iter(parts).replace("§_", &name.replace('-', "_")).replace('§', name)
        };
        texts.iter().map(|(file, text)| (fill(file), fill(text))).collect()
    };
    let project = Project::new(&[]);
    for (file, text) in with(old) {
        project.write(&file, text);
    }
    let plan = apply(&project, &format!("rename {command} {old} {new}"));
    assert_eq!(files(&project), with(new));
    project.json(0, &["undo"]);
    assert_eq!(files(&project), with(old));
    plan
}

#[test]
fn a_tool_takes_its_grant_and_its_data_along_and_back() {
    let (project, shop) = shop();
    let before = files(&project);
    let shown = project.tenon(&words("rename tool look find --dry-run")).expect(0).stdout;
    assert_has(
        shown,
        &["tools/look.yaml becomes tools/find.yaml", "5 + [grants.find] # (hidden)", "data moves"],
    );
    refused(&project, "rename tool look find", "pass --yes");
    assert_eq!(files(&project), before);

    apply(&project, "rename tool look find");
    assert_eq!(call(&project, "find"), "2 answered");
    project.write("tools/look.yaml", &before["tools/look.yaml"]);
    refused(&project, "undo", "is taken by tools/look.yaml");
    std::fs::remove_file(project.path().join("tools/look.yaml")).unwrap();

    project.write("agents/later.yaml", "tools: [tool:find]\n");
    project.json(0, &["undo"]);
    assert_eq!(call(&project, "look"), "3 answered");
    let mut after = files(&project);
    assert_eq!(after.remove("agents/later.yaml").unwrap(), "tools: [tool:look]\n");
    assert_eq!(after, before);
    assert!(shop.requests().iter().all(|it| it.header("authorization") == Some("Bearer the-secret-key")));
    refused(&project, "undo", "nothing to undo");
}

#[test]
fn every_reference_to_a_tool_follows_and_nothing_else() {
    let settings = r#"require_approval = ["§", "tool:§"] # pay
trusted_builds = ['§']
[grants.§.state]
read = ["pay"]
[[grants.§.http]]
url = "https://example.com/pay"
[grants.caller]
tools = ["§"]
[limits]
§.memory_mb = 64
[mcp_server]
expose = ["tool:§"]
[tenants.acme]
shared = ["§", "schema:pay"]
[triggers.alert]
workflow = "flow"
on = "failed"
watch = ["tool §"]
[[providers.scripted.replies]]
when = { message = "pay", offers = "§" }
tool_calls = [{ name = "§", arguments = { name = "pay" } }, { name = "run_code", arguments = { code = "tools.§(pay)" } }]
"#;
    let flow = r#"{"graph": {"nodes": [
	{"id": "pay", "type": "tool", "data": {"tool_ref": "tool:§", "parameters": {"tool_ref": "pay"}}},
	{"id": "a", "type": "agent", "data": {"tools": [{"ref": "§"}, "node:pay"], "tool_choice": "§"}},
	{"id": "b", "type": "picker", "data": {"which": "§", "tool_ref": "pay"}}
]}}"#;
    let test = "tool: §\ncases:\n  - name: pay\n    kv: {§: {pay: 1}}\n    tools: [{name: §, result: pay}]\n    \
                model: [{tool_calls: [{name: §}]}]\n    \
                expect: {path: [pay], calls: {$contains: {name: §, input: {name: pay}}}}\n";
    let eval =
        "tool: §\nallow: [§]\nvariants:\n  b: {edit: {tools/§.yaml: {}, agents/clerk.yaml: {tools: [§]}}}\n";
    let plan = check(
        "tool",
        ["pay", "settle"],
        &[
            ("tenon.toml", settings),
            ("tenon.live.toml", "\u{feff}[grants]\r\n\"§\" = false\r\n"),
            ("tools/§.yaml", "source: ./§.js # pay.js\n"),
            ("tools/§.js", "return host.tool(`tool:§`, {})"),
            ("lib/a.php", "<?php Host::tool(\r\n  '§', []);"),
            ("other/tenon.toml", "# Another project.\n"),
            ("other/tools/a.js", "host.tool('pay')"),
            (
                "tools/caller.yaml",
                "needs: {tools: [§]}\nbody: |\n  const pay = 1;\n  host.tool('§');\n  return host.tool('pay' + 'ment');\n",
            ),
            ("nodes/picker.yaml", "config_schema: {properties: {which: {x-ref: tool}}}\nbody: return\n"),
            ("schemas/pay.yaml", "type: object\n"),
            (
                "agents/clerk.yaml",
                "instructions: Call pay.\ntools:\n  - tool:§\nrequire_tool_approval: [§]\n",
            ),
            ("agents/broken.yaml", "tools: [pay\n"),
            ("workflows/flow.json", flow),
            ("tests/deep/a.yaml", test),
            ("evals/a.yaml", eval),
            ("evals/a.jsonl", "{}\n{\"tools\": [{\"name\": \"pay\"}]}\n"),
            ("lib/util.py", "pay = 1\ntools.pay()\n"),
        ],
    );
    assert_eq!(
        mentions(&plan),
        [
            "tools/caller.yaml:5",
            "agents/broken.yaml:1",
            "agents/clerk.yaml:1",
            "evals/a.jsonl:2",
            "lib/util.py:2"
        ]
    );
}

#[test]
fn workflows_agents_nodes_and_schemas_follow() {
    check(
        "workflow",
        ["inner", "2nd"],
        &[
            ("workflows/§.yaml", "«renamed_from: [\"inner\"]\n»nodes: []\n"),
            ("agents/a.yaml", "tools: [workflow:§, agent:inner]\n"),
            (
                "tenon.toml",
                "require_approval = ['workflow:§']\n[triggers.inner]\nworkflow = '§'\nevery = '1h'\n",
            ),
            ("workflows/b.yaml", "nodes: [{id: inner, type: run_workflow, data: {workflow_ref: '§'}}]\n"),
            ("tests/inner.yaml", "workflow: '§'\ncases: []\n"),
        ],
    );
    check(
        "agent",
        ["clerk", "seller"],
        &[
            ("agents/§.json", r#"{«"renamed_from": ["clerk"]»}"#),
            ("agents/boss.yaml", "definition: {tools: [agent:§], require_tool_approval: [§]}\n"),
            (
                "workflows/a.yaml",
                "nodes:\n- {type: agent, data: &d {agent_id: '{{agent:§}}'}}\n- {type: agent, data: *d}\n",
            ),
            ("evals/a.yaml", "agent: §\nvariants: {clerk: {agent: §}}\n"),
        ],
    );
    check(
        "node",
        ["rate", "score"],
        &[
            ("nodes/§.yaml", "source: shared.js\n"),
            ("nodes/shared.js", "return"),
            ("tenon.toml", "[grants.§]\nmodel = true\n[submissions]\nshared = ['node:§']\n"),
            ("workflows/a.yaml", "nodes: [{id: rate, type: §, next: rate}]\n"),
            ("tests/a.yaml", "cases: [{node: §, answers: [{node: rate}]}]\n"),
        ],
    );
    check(
        "schema",
        ["Lead", "Prospect"],
        &[
            ("schemas/§.yaml", "type: object\n"),
            ("agents/a.yaml", "output_class: App\\Out\\§\n"),
            ("workflows/a.yaml", "nodes: [{type: llm, data: {output_schema: §, output_key: Lead}}]\n"),
        ],
    );
    check(
        "tool",
        ["get-order", "find-order"],
        &[
            ("tools/§.yaml", "type: webhook\n"),
            ("agents/a.yaml", "tools: [§]\nrequire_tool_approval: [§_]\n"),
            ("tests/a.yaml", "expect: {calls: [{name: §_}]}\n"),
        ],
    );
}

#[test]
fn a_former_name_is_recorded_in_the_layout_of_the_file() {
    for (file, text) in [
        ("yaml", "\u{feff}# A {comment}.\r\n---\r\n«renamed_from: [\"a\"]\r\n»model: m\r\n"),
        ("yaml", "\u{feff}«renamed_from: [\"a\"]\n»instructions: |+\n  Hi.\n\n"),
        ("yaml", "{«renamed_from: [\"a\"], »model: m}"),
        ("yaml", "model: m\nrenamed_from: [\"z\"«, \"a\"»] # Stays.\ntools: []\n"),
        ("json", "{\r\n\t«\"renamed_from\": [\"a\"],\r\n\t»\"meta\": {\"id\": \"a\"}\r\n}"),
    ] {
        check("agent", ["a", "b"], &[(&format!("agents/§.{file}"), text)]);
    }
}

#[test]
fn the_templates_still_pass_their_tests() {
    for (template, lines) in [
        ("support", &["tool issue_refund pay_back", "tool find_order order", "agent support desk"][..]),
        ("data-analyst", &["tool bar_chart 2d-chart"]),
    ] {
        let project = Project::new(&[]);
        project.json(0, &["init", "--template", template]);
        for line in lines {
            apply(&project, &format!("rename {line}"));
        }
        project.tenon(&["check"]).expect(0);
        project.tenon(&["test"]).expect(0);
    }
}

#[test]
fn a_handle_follows_in_the_edges_of_its_node_type_alone() {
    let flow = "nodes:\n- {id: a, type: rate, next: {§: b, cold: hot}}\n- {id: b, type: old_rate}\n\
                - {id: c, type: switch, next: {hot: a}}\n\
                edges: [{source: b, sourceHandle: §}, {source: c, sourceHandle: hot}]\n";
    let plan = check(
        "node rate --handle",
        ["hot", "urgent"],
        &[
            ("nodes/rate.yaml", "aliases: [old_rate]\nhandles: [§, cold]\nbody: |\n  return \"hot\";\n"),
            ("nodes/other.yaml", "handles: [hot]\nbody: return \"hot\"\n"),
            ("workflows/a.yaml", flow),
            (
                "tests/a.yaml",
                "node: rate\ncases: [{expect: {handle: §}}, {node: other, expect: {handle: hot}}]\n",
            ),
        ],
    );
    assert_eq!(mentions(&plan), ["nodes/rate.yaml:4"]);
}

#[test]
fn a_variable_keeps_its_value_and_goes_nowhere_new() {
    let (project, shop) = shop();
    project.write("tenon.live.toml", "[providers.openai]\napi_key = '{{var.THEIRS}}'\n");
    refused(&project, "rename variable KEY THEIRS --yes", "tenon.live.toml:2 already names THEIRS");
    refused(&project, "rename variable KEY lower --yes", "capital letter");
    assert!(!apply(&project, "rename variable KEY SHOP_KEY").to_string().contains("the-secret-key"));
    assert_eq!(project.json(0, &["var", "list"]), json!([{ "name": "SHOP_KEY", "kind": "credential" }]));
    assert_eq!(call(&project, "look"), "2 answered");
    assert_eq!(shop.requests()[1].header("authorization"), Some("Bearer the-secret-key"));

    let plan = check(
        "variable",
        ["CITY", "TOWN"],
        &[
            ("tenon.toml", "[variables]\n§ = 'Lyon' # CITY\nCITY_2 = 'CITY'\n"),
            (
                "agents/a.yaml",
                "api_key: var:§\ninstructions: |\n  CITY is {{ var.§ }}, {{var.CITY_2}}\n  or {{var.§}}\n",
            ),
            ("tools/t.yaml", "body: return '{{var.CITY}}'\n"),
            ("tests/a.yaml", "variables: {§: Oslo}\n"),
        ],
    );
    assert_eq!(mentions(&plan), ["tools/t.yaml:1"]);
}

#[test]
fn a_name_that_has_anything_is_refused() {
    let (project, _shop) = shop();
    project.write("tools/other.yaml", "aliases: [alias]\nbody: kv.set('a', 1)\n");
    project.write("tools/gone.yaml", "body: kv.set('a', 1)\n").write("nodes/step.yaml", "body: return\n");
    project.write("tenon.live.toml", "[grants.planned]\nmodel = true\n");
    call(&project, "gone");
    std::fs::remove_file(project.path().join("tools/gone.yaml")).unwrap();
    for (to, reason) in [
        ("look", "taken by tools/look.yaml"),
        ("step", "share its grant with nodes/step.yaml"),
        ("planned", "tenon.live.toml:1 already names"),
        ("gone", "key-value data"),
        ("../out", "cannot name a tool"),
        ("other", "its name already"),
    ] {
        refused(&project, &format!("rename tool other {to} --yes"), reason);
    }
    refused(&project, "rename tool look alias --yes", "taken by tools/other.yaml");
    refused(&project, "rename tool lok x --yes", "did you mean `look`");
    refused(&project, "rename node step human --yes", "built-in");
    refused(&project, "rename node step --handle default x --yes", "meaning of its own");

    project.write("nodes/look.yaml", "body: return\n");
    refused(&project, "rename node look x --yes", "tenon.toml:2 applies to another definition");
    project.write("tenon.live.toml", "[grants");
    refused(&project, "rename tool other x --yes", "tenon.live.toml is not TOML");
}

#[test]
fn a_paused_run_holds_back_a_rename_that_would_take_its_grant() {
    let (project, _shop) = shop();
    project.json(3, &words("run ask --id paused"));
    refused(&project, "rename tool look find --yes", "1 unfinished run would go on");
    assert_eq!(apply(&project, "rename tool look find --force")["runs"][0]["run_id"], "paused");
    project.json(0, &words("runs upgrade"));
    refused(&project, "undo", "unfinished runs, such as paused");
    assert_eq!(project.json(0, &words("resume paused yes"))["reply"], "2 answered");

    // A workflow has neither a grant nor data to lose.
    project.json(3, &words("run ask --id second"));
    apply(&project, "rename workflow ask query");
    assert_eq!(project.json(0, &words("resume second yes"))["reply"], "3 answered");
}

#[test]
fn a_grant_does_not_reach_the_paused_code_of_another_tool() {
    let (project, _shop) = shop();
    project.write("tools/old.yaml", "body: return 1\n");
    project.write("workflows/ask.yaml", super::ASK.replace("tool_ref: look", "tool_ref: old"));
    project.json(3, &words("run ask --id paused"));
    apply(&project, "delete tool old");
    refused(&project, "rename tool look old --yes", "1 unfinished run would go on");
}
