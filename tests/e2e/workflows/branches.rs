//! `fork`, `join` and `each`.

use serde_json::json;

use super::{answer, assert_fields, body, column, http_grant, meeting_point, project, run};
use crate::support::{Response, Server, assert_has};

const GET: &str = "body: return (await fetch(input.url)).text()";

#[test]
fn branches_are_isolated_and_their_writes_are_merged() {
    let project = project(
        "id: f, type: fork, data: {join: j}, next: {2: a, 1: b, idle: j}
         id: a, type: set_state, data: {key: x, value: changed}, next: j
         id: b, type: set_state, data: {key: saw, from_key: x}, next: c
         id: c, type: set_state, data: {key: same, value: 1}, next: j
         id: j, type: join, next: end",
        &[],
    );
    let outcome = run(&project, 0, json!({"x": "original", "same": 1}));
    assert_fields(&outcome, json!({"state.x": "changed", "state.saw": "original", "warnings": []}));
    let results = outcome["state"]["parallel_results"].to_string();
    assert_eq!(results, r#"{"2":"changed","1":{"saw":"original","same":1},"idle":{}}"#);
}

#[test]
fn the_later_branch_wins_even_if_it_finishes_first() {
    let project = project(
        "id: f, type: fork, next: {slow: wait, quick: b, default: j}
         id: wait, type: human, data: {prompt: slow, output_key: x}, next: j
         id: b, type: set_state, data: {key: x, value: two}, next: j
         id: j, type: join, data: {output_key: all}, next: end",
        &[],
    );
    let outcome = answer(&project, 0, &run(&project, 3, json!({})), "slow", "one");
    assert_fields(&outcome, json!({"state.x": "two", "state.all": {"slow": "one", "quick": "two"}}));
    assert_has(outcome["warnings"][0]["message"].clone(), &["`slow`", "`quick`", "`x`"]);
}

#[test]
fn the_later_branch_wins_whatever_the_shapes() {
    let project = project(
        "id: f, type: fork, next: {x: a, y: b, default: j}
         id: a, type: set_state, data: {key: o, value: 5}, next: j
         id: b, type: set_state, data: {key: o.k, value: 1}, next: j
         id: j, type: join, next: end",
        &[],
    );
    assert_eq!(run(&project, 0, json!({}))["state"]["o"], json!({"k": 1}));
}

#[test]
fn branches_of_nested_forks_all_run_at_once() {
    let server = meeting_point(3);
    let get = |id: &str, next: &str| {
        format!(
            "id: {id}, type: tool, data: {{tool_class: get, parameters: {{url: '{}/{id}'}}, output_key: {id}}}, next: {next}\n",
            server.url
        )
    };
    let forks = "id: f, type: fork, next: {one: a, two: g, default: j}
        id: g, type: fork, next: {left: b, right: c, default: k}
        id: k, type: join, data: {output_key: inner}, next: j
        id: j, type: join, data: {output_key: outer}, next: end\n";
    let nodes = [forks, &get("a", "j"), &get("b", "k"), &get("c", "k")].concat();
    let project = project(&nodes, &[("tools/get.yaml", GET), ("tenon.toml", &http_grant("get", &server))]);
    assert_eq!(
        run(&project, 0, json!({}))["state"]["outer"],
        json!({"one": "/a", "two": {"b": "/b", "c": "/c", "inner": {"left": "/b", "right": "/c"}}})
    );
}

#[test]
fn pauses_in_nested_forks_are_answered_in_any_order_and_repeat_nothing() {
    let server = Server::start(|_| Some(Response::ok("fetched")));
    let project = project(
        "id: f, type: fork, next: {one: get, two: g, default: j}
         id: get, type: tool, data: {tool_class: get, parameters: {url: $url}, output_key: page}, next: a
         id: a, type: human, data: {prompt: A, output_key: a}, next: j
         id: g, type: fork, next: {left: b, right: c, default: k}
         id: b, type: human, data: {prompt: B, output_key: b}, next: k
         id: c, type: human, data: {prompt: C, output_key: c}, next: k
         id: k, type: join, data: {output_key: inner}, next: j
         id: j, type: join, next: end",
        &[("tools/get.yaml", GET), ("tenon.toml", &http_grant("get", &server))],
    );
    let mut outcome = run(&project, 3, json!({"url": server.url}));
    for (prompt, text, code) in [("C", "3", 3), ("A", "", 3), ("B", "2", 0)] {
        outcome = answer(&project, code, &outcome, prompt, text);
    }
    assert_fields(
        &outcome,
        json!({"state.parallel_results.one": {"page": "fetched", "a": ""}, "state.inner": {"left": "2", "right": "3"}}),
    );
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_failed_branch_lets_the_others_finish_and_merges_nothing() {
    let project = project(
        "id: f, type: fork, next: {bad: a, good: b, default: j}
         id: a, type: boom, next: j
         id: b, type: delay, data: {seconds: 0.05}, next: c
         id: c, type: say, next: j
         id: j, type: join, next: end",
        &[
            ("nodes/boom.yaml", "body: throw new Error('boom')"),
            ("nodes/say.yaml", "body: console.log('finished'); state.set('x', 1)"),
        ],
    );
    let ran = project.tenon(&["run", "w", "--json"]).expect(1);
    assert_fields(&ran.json(), json!({"error.node_id": "a", "state": {"input": ""}}));
    assert_has(ran.stderr, &["[c] finished"]);
}

#[test]
fn each_keeps_order_and_lists_the_failures() {
    let invert = body(
        "if (!state.get('n')) throw new Error('zero');\nstate.set('sum', state.get('sum') + state.get('index') + 1 / state.get('n'));",
    );
    for (settings, list, code, expected) in [
        (
            "",
            json!([1, 2, 4]),
            0,
            json!({"state.results": [11, 11.5, 12.25], "state.errors": [], "state.sum": 10, "state.n": null, "warnings": []}),
        ),
        ("", json!([]), 0, json!({"state.results": []})),
        (
            "",
            json!([0, 2]),
            0,
            json!({"state.results": [null, 11.5], "state.errors.0.index": 0, "state.errors.0.kind": "guest_error", "state.errors.0.node_id": "b", "warnings.0.node_id": "a"}),
        ),
        (", on_error: fail", json!([1, 0]), 1, json!({"error.node_id": "b", "state.results": null})),
        ("", json!("no list"), 1, json!({"error.kind": "invalid_input"})),
    ] {
        let nodes = format!(
            "id: a, type: each, data: {{items: list, item_key: n{settings}}}, next: {{item: b, default: end}}\nid: b, type: invert"
        );
        assert_fields(
            &run(&project(&nodes, &[("nodes/invert.yaml", &invert)]), code, json!({"list": list, "sum": 10})),
            expected,
        );
    }
}

#[test]
fn each_runs_as_many_at_once_as_it_is_told_and_no_more() {
    let server = meeting_point(3);
    let project = project(
        "id: a, type: each, data: {items: urls, concurrency: 3}, next: {item: b, default: end}
         id: b, type: tool, data: {tool_class: get, parameters: {url: $item}}, next: a",
        &[("tools/get.yaml", GET), ("tenon.toml", &http_grant("get", &server))],
    );
    let urls: Vec<_> = (0..7).map(|index| format!("{}/{index}", server.url)).collect();
    let ran = project.tenon(&["run", "w", "--events", "--state", &json!({"urls": urls}).to_string()]);
    let events = ran.expect(0).json_lines();
    let open = events.iter().scan(0, |open, event| {
        *open +=
            i32::from(event["event"] == "branch_started") - i32::from(event["event"] == "branch_completed");
        Some(*open)
    });
    assert_eq!(open.max(), Some(3));
    assert_eq!(
        events.last().unwrap()["outcome"]["state"]["results"],
        json!(["/0", "/1", "/2", "/3", "/4", "/5", "/6"])
    );
}

#[test]
fn each_nests_and_every_element_may_pause() {
    let project = project(
        "id: a, type: each, data: {items: rows, item_key: row, concurrency: 1}, next: {item: b, default: end}
         id: b, type: each, data: {items: row}, next: {item: c}
         id: c, type: human, data: {prompt: '{{item}}'}",
        &[],
    );
    let mut outcome = run(&project, 3, json!({"rows": [["x", "y"], ["z"]]}));
    for (prompt, code) in [("z", 3), ("x", 3), ("y", 0)] {
        outcome = answer(&project, code, &outcome, prompt, &prompt.to_uppercase());
    }
    assert_eq!(column(&outcome["state"]["results"], "results"), json!([["X", "Y"], ["Z"]]));
}
