//! The nodes of a single path, and the templates and rules in them.

use serde_json::{Value, json};

use super::{answer, assert_fields, body, column, project, run};
use crate::support::assert_has;

#[test]
fn set_state_takes_its_value_from_each_source() {
    let state = json!({"n": 2.5, "lead": {"tags": ["a"]}, "log": " one ", "größe-x": true, "raw": "{{n}}"});
    for (data, expected) in [
        ("{value: '{{n}}'}", json!({"state.value": "2.5", "reply": "2.5"})),
        (
            "{key: k, value: '{{lead}} {{größe-x}} {{raw}}'}",
            json!({"state.k": r#"{"tags":["a"]} true {{n}}"#}),
        ),
        ("{key: k, value: {a: '{{n}}', b: {}}}", json!({"state.k": {"a": "{{n}}", "b": {}}})),
        ("{key: k, from_key: lead.tags, value: unused}", json!({"state.k": ["a"], "reply": ""})),
        ("{key: lead.size.min, value: 3}", json!({"state.lead": {"tags": ["a"], "size": {"min": 3}}})),
        ("{key: log, append_from_key: größe-x}", json!({"state.log": "one\ntrue"})),
        ("{key: lead.tags, append_from_key: n}", json!({"state.lead.tags": ["a", 2.5]})),
    ] {
        let outcome =
            run(&project(&format!("id: a, type: set_state, data: {data}, next: end"), &[]), 0, state.clone());
        assert_fields(&outcome, expected);
        assert_eq!(outcome["warnings"], json!([]));
    }
}

#[test]
fn the_reply_is_the_last_text_written_unless_the_state_has_one() {
    let project = project(
        "id: a, type: set_state, data: {key: first, value: early}, next: b
         id: b, type: set_state, data: {key: second, value: later}, next: c
         id: c, type: set_state, data: {key: first, value: last}, next: end",
        &[],
    );
    assert_eq!(run(&project, 0, json!({"given": "by the caller"}))["reply"], "last");
    assert_eq!(run(&project, 0, json!({"reply": {"a": true}}))["reply"], r#"{"a":true}"#);
}

#[test]
fn a_missing_key_and_a_dead_end_warn_and_fail_a_strict_run() {
    for (nodes, warning) in [
        ("id: a, type: stop, data: {reply: 'Hi {{nmae}}'}", "nothing at `nmae`"),
        ("id: a, type: condition, next: {true: end}", "handle `false` of `a` leads nowhere"),
    ] {
        let project = project(nodes, &[]);
        let outcome = run(&project, 0, json!({}));
        assert_fields(&outcome, json!({"warnings.0.node_id": "a", "warnings.1": null}));
        assert_has(outcome["warnings"][0]["message"].clone(), &[warning]);
        assert_eq!(project.json(1, &["run", "w", "--strict"])["error"]["kind"], "strict");
    }
}

#[test]
fn the_engines_keys_are_read_by_templates_and_never_set_or_shown() {
    let reply = "{{__studio_run_id}} {{__studio_thread_id}} {{__studio_locale}} {{__studio_now}}";
    let project = project(&format!("id: a, type: stop, data: {{reply: '{reply}'}}"), &[]);
    let options = ["--id", "r", "--thread", "t", "--locale", "ja", "--timezone", "Asia/Tokyo"];
    let outcome = project.json(0, &[&["run", "w"][..], &options].concat());
    assert_has(outcome["reply"].clone(), &["r t ja 2", "+09:00"]);
    assert_eq!(outcome["state"], json!({"input": "", "reply": outcome["reply"]}));
    assert_has(
        run(&project, 2, json!({"__studio_locale": "x"}))["error"]["message"].clone(),
        &["`__studio_locale`"],
    );
}

#[test]
fn the_initial_state_is_checked_and_given_its_defaults() {
    let project = project("id: a, type: stop", &[]);
    let schema = "input_schema: {properties: {n: {type: number}, unit: {default: kg}}, required: [n]}\n";
    project.write(
        "workflows/w.yaml",
        schema.to_owned() + &super::flow("id: a, type: stop, data: {reply: '{{n}} {{unit}}'}"),
    );
    assert_eq!(run(&project, 0, json!({"n": 3}))["reply"], "3 kg");
    assert_has(run(&project, 2, json!({"n": "three"}))["error"]["message"].clone(), &["`n`", "number"]);
    assert_eq!(project.json(0, &["runs", "list"]).as_array().unwrap().len(), 1);
}

#[test]
fn conditions_and_switches_choose_a_handle() {
    let project = project(
        "id: a, type: condition, data: {logic: any, rules: [{state_key: vip, operator: is_true}, {state_key: n, operator: gt, value: 100}]}, next: {true: vip, false: b}
         id: b, type: switch, data: {cases: [{id: odd, state_key: n, operator: equals, value: 7}, {id: small, state_key: n, operator: lt, value: 10}]}, next: {small: small, default: other}
         id: vip, type: stop, data: {reply: vip}
         id: small, type: stop, data: {reply: small}
         id: other, type: stop, data: {reply: other}",
        &[],
    );
    for (state, reply) in [
        (json!({"vip": "yes", "n": 1}), "vip"),
        (json!({"n": "101"}), "vip"),
        (json!({"n": 3}), "small"),
        // The first case that holds is not wired.
        (json!({"n": 7}), "other"),
        (json!({}), "other"),
    ] {
        assert_eq!(run(&project, 0, state)["reply"], reply);
    }
}

#[test]
fn text_that_looks_like_a_number_stays_as_written() {
    let project = project(
        "id: a, type: condition, data: {state_key: v, operator: equals, value_type: string, value: 1.10}, next: {true: b, false: end}
         id: b, type: stop, data: {reply: 2.50}",
        &[],
    );
    let is_pointed_out = project.tenon(&["check", "--json"]).json()["problems"] != json!([]);
    assert!(is_pointed_out || run(&project, 0, json!({"v": "1.10"}))["reply"] == "2.50");
}

#[test]
fn a_loop_gives_all_its_passes_and_then_fails_or_exits() {
    let count = body("state.set('n', state.get('n', 0) + 1)");
    for (settings, code, expected) in [
        ("value: 0", 0, json!({"state.n": 0})),
        ("value: 3", 0, json!({"state.n": 3})),
        ("value: 4", 1, json!({"state.n": 3, "error.kind": "loop_limit", "error.node_id": "a"})),
        ("value: 4, on_limit: exit", 0, json!({"state.n": 3})),
    ] {
        let nodes = format!(
            "id: a, type: loop, data: {{max_steps: 3, state_key: n, operator: gte, {settings}}}, next: {{continue: b, exit: end}}
             id: b, type: count, next: a"
        );
        assert_fields(
            &run(&project(&nodes, &[("nodes/count.yaml", &count)]), code, json!({"n": 0})),
            expected,
        );
    }
}

#[test]
fn an_inner_loop_begins_again_at_each_outer_pass() {
    let project = project(
        "id: outer, type: loop, data: {max_steps: 2, on_limit: exit}, next: {continue: inner, exit: end}
         id: inner, type: loop, data: {max_steps: 2, on_limit: exit}, next: {continue: note, exit: outer}
         id: note, type: set_state, data: {key: seen, value: '{{seen}} {{__loop_iterations.outer}}.{{__loop_iterations.inner}}'}, next: inner",
        &[],
    );
    assert_eq!(run(&project, 0, json!({"seen": ""}))["reply"], " 1.1 1.2 2.1 2.2");
}

#[test]
fn a_delay_keeps_fractions_and_a_long_one_really_waits() {
    let short = project("id: a, type: delay, data: {seconds: 0.02}, next: end", &[]);
    assert_eq!(run(&short, 0, json!({}))["state"]["last_delay_seconds"], 0.02);
    let long = project("id: a, type: delay, timeout_ms: 50, data: {seconds: 3600}, next: end", &[]);
    assert_eq!(run(&long, 1, json!({}))["error"]["kind"], "timeout");
}

#[test]
fn a_person_answers_from_a_new_process_on_every_visit() {
    let project = project(
        "id: a, type: loop, data: {state_key: said, operator: equals, value: ok}, next: {continue: ask, exit: done}
         id: ask, type: human, data: {prompt: 'Try {{__loop_iterations.a}}?', output_key: said}, next: a
         id: done, type: stop, data: {reply: '{{input}}: {{said}}'}",
        &[],
    );
    let first = project.json(3, &["run", "w", "order"]);
    assert_fields(
        &first,
        json!({"status": "paused", "reply": "Try 1?", "pauses.0.kind": "input", "pauses.0.node_id": "ask"}),
    );
    project.write("workflows/w.yaml", "edited: beyond repair");
    let second = answer(&project, 3, &first, "Try 1?", "{{input}}");
    assert_eq!(second["state"]["said"], "{{input}}");
    assert_fields(
        &answer(&project, 0, &second, "Try 2?", "ok"),
        json!({"reply": "order: ok", "run_id": first["run_id"]}),
    );
    project.json(2, &["resume", first["run_id"].as_str().unwrap(), "once more"]);
}

#[test]
fn a_tool_node_passes_typed_parameters_and_writes_a_typed_result() {
    let echo = format!(
        "aliases: ['db:3', 'class:App\\Echo']\ninput_schema: {{properties: {{unit: {{default: kg}}}}}}\n{}",
        body("return input")
    );
    let wrapped = |result: Value| json!({"name": "echo", "result": result});
    for (data, expected) in [
        (
            "tool_ref: 'tool:echo', parameters: {a: '{{n}}', b: 'n={{n}}', c: $o.k, d: ['{{o}}']}",
            wrapped(json!({"a": 1, "b": "n=1", "c": "{{n}}", "d": [{"k": "{{n}}"}], "unit": "kg"})),
        ),
        ("tool_ref: 'tool:db:3', parameters: {unit: '{{absent}}'}", wrapped(json!({"unit": "kg"}))),
        ("tool_class: App\\Echo, parameters: '{{o}}'", json!({"k": "{{n}}", "unit": "kg"})),
    ] {
        let project = project(
            &format!("id: a, type: tool, data: {{{data}}}, next: end"),
            &[("tools/echo.yaml", &echo)],
        );
        assert_eq!(run(&project, 0, json!({"n": 1, "o": {"k": "{{n}}"}}))["state"]["tool_result"], expected);
    }
}

#[test]
fn invoke_gives_the_state_only_to_a_listed_hook() {
    let project = project(
        "id: a, type: invoke, data: {hook_class: hook}, next: end",
        &[("tools/hook.yaml", &body("return input"))],
    );
    assert_has(run(&project, 2, json!({}))["error"]["message"].clone(), &["invoke_hooks = [\"hook\"]"]);
    project.write("tenon.toml", "invoke_hooks = ['hook']");
    assert_eq!(run(&project, 0, json!({"n": 1}))["state"]["invoke_result"], json!({"n": 1, "input": ""}));
}

#[test]
fn a_custom_node_gets_its_data_and_writes_only_if_it_succeeds() {
    let node = format!(
        "handles: [hot, cold]\nconfig_schema: {{properties: {{size: {{type: number}}, bar: {{default: 50}}}}}}\n{}",
        body(
            "state.set('lead.score', data.size * 2);\nreturn state.get('handle') ?? (state.get('lead.score') > data.bar ? 'hot' : 'cold');"
        )
    );
    let project = project(
        "id: a, type: score, data: {size: '{{lead.size}}'}, next: {hot: hot, cold: end}
         id: hot, type: stop, data: {reply: hot}",
        &[("nodes/score.yaml", &node)],
    );
    for (state, code, expected) in [
        (json!({"lead": {"size": 30}}), 0, json!({"reply": "hot", "state.lead": {"size": 30, "score": 60}})),
        (json!({"lead": {"size": 3}}), 0, json!({"reply": "", "state.lead.score": 6})),
        (json!({"lead": {"size": "3"}}), 1, json!({"error.kind": "invalid_input"})),
        (
            json!({"lead": {"size": 3}, "handle": "warm"}),
            1,
            json!({"error.kind": "guest_error", "state.lead.score": null}),
        ),
    ] {
        assert_fields(&run(&project, code, state), expected);
    }
}

#[test]
fn a_node_gets_the_fields_that_its_schema_declares() {
    let node = format!(
        "config_schema: {{properties: {{timeout_ms: {{default: 1}}}}}}\n{}",
        body("state.set('got', data)")
    );
    let project = project("id: a, type: n, data: {timeout_ms: 50000}, next: end", &[("nodes/n.yaml", &node)]);
    assert_eq!(run(&project, 0, json!({}))["state"]["got"], json!({"timeout_ms": 50000}));
}

#[test]
fn studios_edges_notes_and_empty_data_load() {
    let project = project("id: a, type: stop", &[]);
    let graph = json!({"meta": {"name": "Export", "status": "draft"}, "graph": {
        "version": 1,
        "nodes": [
            {"id": "s", "type": "start", "position": {"x": 0, "y": 0}, "data": []},
            {"id": "n", "type": "note", "data": {"text": "never runs"}},
            {"id": "c", "type": "condition", "title": "Any text?", "data": {}},
            {"id": "e", "type": "stop", "data": {"reply": "got {{input}}"}},
        ],
        "edges": [
            {"id": "1", "source": "s", "target": "c"},
            {"id": "2", "source": "c", "target": "e", "sourceHandle": "true", "targetHandle": "default"},
        ],
    }});
    project.write("export.json", graph.to_string());
    assert_eq!(project.json(0, &["run", "export.json", "0", "--id", "r"])["reply"], "got 0");
    assert_eq!(column(&project.json(0, &["runs", "show", "r"])["steps"], "name"), json!(["c", "e"]));
}
