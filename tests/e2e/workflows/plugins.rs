//! Components from `.wasm` files: the Rust ones, and those that `export` writes.

use std::fs;

use serde_json::json;

use super::{
    PROBE, assert_fields, body, column, failure_of, http_grant, meeting_point, project, result_of, run,
};
use crate::support::{CommandOutput, Project, assert_has, repository};

const CSV: &str = "[plugins.csv]\npath = 'csv.wasm'\n";

fn installed(name: &str, settings: &str) -> Project {
    let project = Project::new(&[("tenon.toml", settings)]);
    project.add_guest(name);
    project
}

#[test]
fn a_plugin_describes_its_tools_and_nodes() {
    let project = installed("probe", PROBE);
    let nodes = project.json(0, &["node", "list"]);
    assert_eq!(column(&nodes, "name"), json!(["probe/copy", "probe/write_then_fail", "probe/route"]));
    let route = json!({
        "label": "Route by value", "icon": "gauge", "category": "logic", "handles": ["high", "low"], "toolable": true,
        "tool_exposure.slug": "route_value", "config_schema.required": ["value"],
    });
    assert_fields(&nodes[2], route);
    assert_fields(
        &project.json(0, &["tool", "list"])[0],
        json!({"name": "probe/echo", "description": "Returns its input."}),
    );
    assert_has(
        project.json(2, &["tool", "call", "probe/ehco"])["error"]["message"].clone(),
        &["did you mean `echo`?"],
    );
}

#[test]
fn a_plugin_has_only_the_state_that_it_is_given() {
    let copy = "type: probe/copy, data: {from: lead.name, to: out.name}";
    let peek = "type: tool, data: {tool_class: probe/call_tool, parameters: {name: peek, input: {}}, output_key: out}";
    for (node, grant, expected) in [
        ("type: probe/route, data: {value: 12}", "", json!({"state.routed": 12})),
        ("type: probe/route, data: {value: 12, output_key: lead}", "", json!({"state.lead": 12})),
        (
            "type: probe/write_then_fail",
            "",
            json!({"state.error.kind": "guest_error", "state.written": null}),
        ),
        (copy, "", json!({"state.error.kind": "denied"})),
        (copy, "state = {read = ['lead']}", json!({"state.error.kind": "denied"})),
        (copy, "state = {write = ['*']}", json!({"state.error.kind": "denied"})),
        (copy, "state = {read = ['lead.name'], write = ['out']}", json!({"state.out.name": "Ana"})),
        (
            "type: tool, data: {tool_ref: probe/read_state, parameters: {path: lead}}",
            "",
            json!({"state.error.kind": "denied"}),
        ),
        (
            "type: tool, data: {tool_class: probe/read_state, parameters: {path: ''}}",
            "",
            json!({"state.tool_result": {}}),
        ),
        (
            peek,
            "tools = ['peek']\nstate = {read = ['lead.name']}",
            json!({"state.out": {"lead": {"name": "Ana"}}}),
        ),
    ] {
        let files = [
            ("tenon.toml", &*format!("{PROBE}[grants.probe]\n{grant}")),
            ("tools/peek.yaml", "body: return context.get()"),
        ];
        let project = project(&format!("id: a, {node}, next: {{error: end}}"), &files);
        assert_fields(
            &run(project.add_guest("probe"), 0, json!({"lead": {"name": "Ana", "pay": 1}})),
            expected,
        );
    }
}

#[test]
fn a_plugins_default_key_cannot_take_one_that_is_in_use() {
    let project = project(
        "id: a, type: probe/route, data: {value: 1}, next: {low: b}\nid: b, type: probe/route, data: {value: 2}, next: {low: end}",
        &[("tenon.toml", PROBE)],
    );
    assert_eq!(run(project.add_guest("probe"), 0, json!({}))["state"]["routed"], 2);
    assert_fields(
        &run(&project, 1, json!({"routed": "ours"})),
        json!({"error.kind": "denied", "state.routed": "ours"}),
    );
}

#[test]
fn a_plugin_node_keeps_its_default_key_across_forks() {
    let project = project(
        "id: a, type: loop, data: {max_steps: 2, on_limit: exit}, next: {continue: f, exit: end}
         id: f, type: fork, next: {x: b, default: j}
         id: b, type: probe/route, data: {value: '{{__loop_iterations.a}}'}, next: {low: j}
         id: j, type: join, next: a",
        &[("tenon.toml", PROBE)],
    );
    assert_eq!(run(project.add_guest("probe"), 0, json!({}))["state"]["routed"], 2);
}

#[test]
fn a_plugin_shares_neither_data_nor_grants_by_name() {
    let project = installed("probe", &format!("{PROBE}[plugins.twin]\npath = 'probe.wasm'"));
    let counts =
        ["probe", "probe", "twin"].map(|name| result_of(&project, &format!("{name}/counter"), json!({})));
    assert_eq!(counts, [1, 2, 1]);
    project.write("tools/twin.yaml", "body: return 1");
    assert_has(
        project.json(2, &["tool", "call", "twin/counter"])["error"]["message"].clone(),
        &["share the grants"],
    );
}

#[test]
fn a_rust_guests_requests_overlap() {
    let server = meeting_point(2);
    let project = installed("probe", &format!("{PROBE}{}", http_grant("probe", &server)));
    let urls = ["/a", "/b"].map(|path| server.url.clone() + path);
    assert_eq!(result_of(&project, "probe/fetch_both", json!({"urls": urls})), json!(["/a", "/b"]));
}

#[test]
fn the_manuals_csv_commands_work() {
    let (project, manual) =
        (installed("csv", CSV), fs::read_to_string(repository().join("plugins/README.md")).unwrap());
    let commands =
        manual.lines().filter_map(|line| line.strip_prefix("tenon ")).filter(|line| line.contains(" csv/"));
    let run =
        |command| super::wrapped(&project, "sh", &["-c", &format!("\"$TENON\" {command}")]).output().unwrap();
    let results: Vec<_> =
        commands.map(|command| CommandOutput::from(run(command)).expect(0).json()).collect();
    assert_eq!(results[0], json!({"columns": ["city", "total"], "rows": [{"city": "Lisbon", "total": 1.5}]}));
    assert_fields(
        &results[1],
        json!({"handle": "default", "state.summary.rows": 2, "state.summary.columns.total.sum": 7}),
    );
}

#[test]
fn the_csv_plugin_reads_what_it_writes_and_names_a_bad_line() {
    let project = installed("csv", CSV);
    let rows = json!([{"name": "Zoë, \"Z\"\nsecond line", "code": "007"}]);
    let text = result_of(&project, "csv/write", json!({"rows": rows, "spreadsheet": true}));
    assert_eq!(result_of(&project, "csv/parse", json!({"text": text, "numbers": true}))["rows"], rows);
    assert_has(
        failure_of(&project, "csv/parse", json!({"text": "a,b\n1,2\n1,2,3"}), "invalid_input"),
        &["line 3"],
    );
    assert_eq!(project.json(0, &["node", "call", "csv/summarize", r#"{"text": "a,b"}"#])["handle"], "empty");
}

#[test]
fn an_exported_node_runs_where_nothing_is_compiled() {
    let node = format!(
        "handles: [big, small]\nconfig_schema: {{properties: {{n: {{type: number}}, output_key: {{default: out}}}}}}\n{}",
        body(
            "state.set(data.output_key, [data.n * 2, await new Promise((go) => setTimeout(go, 1, 'waited'))]);\nreturn data.n > 9 ? 'big' : 'small';"
        )
    );
    let author = Project::new(&[("nodes/double.yaml", &node)]);
    author.tenon(&["export", "node", "double", "-o", "out/double.wasm"]).expect(0);
    let settings = "allow_builder_tools = false\n[plugins.maths]\npath = 'double.wasm'";
    let user = project(
        "id: a, type: maths/double, data: {n: 21}, next: {big: end}",
        &[("tenon.toml", settings), ("nodes/double.yaml", &node)],
    );
    user.write("double.wasm", fs::read(author.path().join("out/double.wasm")).unwrap());
    assert_fields(&run(&user, 0, json!({})), json!({"state.out": [42, "waited"], "warnings": []}));
    assert_has(
        user.json(2, &["node", "call", "double"])["error"]["message"].clone(),
        &["`allow_builder_tools` is off"],
    );
}

#[test]
fn an_exported_tool_keeps_its_schema_and_leaves_its_grants_behind() {
    let server = meeting_point(1);
    let tool = format!(
        "input_schema: {{required: [url]}}\n{}",
        body("return [await (await fetch(input.url)).text(), Math.random()]")
    );
    let project = Project::new(&[("tools/get.yaml", &tool)]);
    project.tenon(&["export", "tool", "get", "-o", "get.wasm"]).expect(0);
    let (plugin, input) = ("[plugins.web]\npath = 'get.wasm'\n", json!({"url": server.url}));
    project.write("tenon.toml", plugin.to_owned() + &http_grant("get", &server));
    failure_of(&project, "web/get", json!({}), "invalid_input");
    failure_of(&project, "web/get", input.clone(), "denied");
    project.write("tenon.toml", plugin.to_owned() + &http_grant("web", &server));
    let [first, second] = [(); 2].map(|()| result_of(&project, "web/get", input.clone()));
    assert_eq!(first[0], "/");
    assert_ne!(first[1], second[1]);
}

#[test]
fn studios_variable_turns_bodies_off_unless_the_settings_speak() {
    let project = Project::new(&[("tools/t.yaml", "body: return 1")]);
    for (settings, code) in [("", 2), ("allow_builder_tools = true", 0)] {
        let mut command = project.write("tenon.toml", settings).command(&["tool", "call", "t"]);
        CommandOutput::from(command.env("NEURONAI_STUDIO_ALLOW_BUILDER_TOOLS", "false").output().unwrap())
            .expect(code);
    }
}
