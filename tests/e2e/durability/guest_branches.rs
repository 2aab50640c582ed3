//! `host.branch`, with which a custom node runs the paths behind its handles.

use serde_json::{Value, json};

use super::fixture::{Fixture, RUN, column, list, pause_id, text};
use crate::support::{Project, assert_has, wait_until};

const MAP: &str =
    "state.set('out', await Promise.all(['x', 'y', 'z'].map((item) => host.branch('item', {item}))));";
const RACE: &str = "state.set('out', await Promise.race([host.branch('item'), host.branch('other')]));";
const FAN_OUT: &str = "- {id: a, type: fan, next: {item: b, default: done}}";
const TWO_WAYS: &str = "- {id: a, type: fan, next: {item: b, other: c, default: done}}";

/// The node type `fan` has this body, and the type `send` posts to its `path` and writes the response.
fn fan(body: &str, nodes: &[&str]) -> Fixture {
    let fixture = Fixture::new();
    fixture.guest("nodes/fan", body, json!({"handles": ["item", "other", "default"]}));
    fixture.node("send", "state.set('got', await post(data.path));").flow("w", &nodes.join("\n"));
    fixture
}

fn add_settings(fixture: &Fixture, settings: &str) {
    fixture.write("tenon.toml", [fixture.read("tenon.toml"), settings.into()].concat());
}

fn spans(parent: &Value, kind: &str) -> Vec<Value> {
    list(&parent["children"]).iter().filter(|span| span["kind"] == kind).cloned().collect()
}

#[test]
fn branches_overlap_on_private_states_and_show_in_the_trace_and_the_events() {
    let body = format!("state.set('prefix', 'p');\n{MAP}");
    let fixture = fan(&body, &[FAN_OUT, "- {id: b, type: send, data: {path: '/{{prefix}}{{item}}?hold'}}"]);
    let running = fixture.start(&[RUN, &["--strict", "--events"]].concat());
    wait_until("all the requests overlap", || fixture.paths().len() == 3);
    fixture.release();
    let events = running.finish().expect(0).json_lines();
    let state = &events.last().unwrap()["outcome"]["state"];
    assert_eq!(*state, json!({"input": "", "prefix": "p", "out": ["/px 1", "/py 1", "/pz 1"]}));
    let named = |name| Vec::from_iter(events.iter().filter(|event| event["event"] == name).cloned());
    assert_eq!(column(&named("branch_started"), "branch_id"), json!(["item.0", "item.1", "item.2"]));
    assert_eq!(column(&named("branch_completed"), "remaining"), json!([2, 1, 0]));

    let step = &fixture.json(0, &["runs", "show", "r"])["steps"][0];
    assert_eq!(column(&spans(step, "effect"), "result"), state["out"]);
    assert_eq!(spans(step, "effect")[1]["request"], json!({"handle": "item", "state": {"item": "y"}}));
    assert_eq!(column(&spans(step, "branch"), "name"), json!(["item", "item", "item"]));
    assert_eq!(spans(step, "branch")[0]["children"][0]["name"], "b");
    fixture.json(0, &["replay", "r"]);
    assert_eq!(fixture.paths().len(), 3);
}

#[test]
fn a_kill_in_the_middle_repeats_no_effect() {
    let body = "await post('/before');
        const paths = ['/x', '/y?hold', '/z'];
        state.set('out', await Promise.all(paths.map((item) => host.branch('item', {item}))));
        await post('/after');";
    let first = "- {id: b, type: send, data: {path: /first}, next: c}";
    let fixture = fan(body, &[FAN_OUT, first, "- {id: c, type: send, data: {path: '{{item}}'}}"]);
    let running = fixture.run_until("/y");
    fixture.trace_when("two branches have ended", |trace| {
        let effects = trace["steps"][0]["children"].as_array().into_iter().flatten();
        effects.filter(|span| span["effect"] == "branch" && span["result"].is_string()).count() == 2
    });
    running.kill();
    let paused = fixture.resume(3, &[]);
    assert_eq!(column(list(&paused["pauses"]), "kind"), json!(["unknown_outcome"]));
    assert_eq!(fixture.resume(0, &["--done", "late"])["state"]["out"], json!(["/x 1", "late", "/z 1"]));
    let counts = ["/before", "/first", "/x", "/y", "/z", "/after"].map(|path| fixture.count(path));
    assert_eq!(counts, [1, 3, 1, 1, 1, 1]);
    fixture.json(0, &["replay", "r"]);
}

#[test]
fn a_paused_branch_takes_its_answer_while_another_still_runs() {
    let body = "state.set('out', await Promise.all([host.branch('item'), host.branch('other')]));";
    let ask = "- {id: b, type: human, data: {prompt: 'Path?', output_key: got}, next: d}";
    let slow = "- {id: c, type: send, data: {path: '/slow?hold'}}";
    let fixture = fan(body, &[TWO_WAYS, ask, slow, "- {id: d, type: send, data: {path: '{{got}}'}}"]);
    let running = fixture.run_until("/slow");
    let trace = fixture.trace_when("it asks", |trace| trace["pauses"][0].is_object());
    let answering = fixture.start(&["resume", "r", "/said", "--pause", pause_id(&trace, "Path?"), "--json"]);
    wait_until("the answered branch goes on", || fixture.count("/said") == 1);
    fixture.release();
    running.finish().expect(0);
    assert_eq!(answering.finish().expect(0).json()["state"]["out"], json!(["/said 1", "/slow 1"]));
    assert_eq!(fixture.paths().len(), 2);
}

#[test]
fn the_loser_of_a_race_is_cancelled_where_it_stands() {
    // The winner starts only once the loser has taken a step and is waiting.
    let body = "const slow = host.branch('other');
        await get('/gate?hold');
        state.set('out', await Promise.race([host.branch('item'), slow]));";
    let fixture = fan(
        body,
        &[
            TWO_WAYS,
            "- {id: b, type: set_state, data: {value: won}}",
            "- {id: c, type: send, data: {path: /early}, next: d}",
            "- {id: d, type: delay, data: {seconds: 3600}, next: e}",
            "- {id: e, type: send, data: {path: /never}}",
        ],
    );
    let running = fixture.start(&[RUN, &["--json"]].concat());
    fixture.trace_when("the loser waits", |trace| trace.to_string().contains("wait 3600000 ms"));
    fixture.release();
    let state = running.finish().expect(0).json()["state"].take();
    assert_eq!(state, json!({"input": "", "out": "won"}));
    assert_eq!((fixture.count("/early"), fixture.count("/never")), (1, 0));

    let branches = spans(&fixture.json(0, &["runs", "show", "r"])["steps"][0], "branch");
    assert_eq!(column(&branches, "name"), json!(["other", "item"]));
    assert_eq!(column(&branches, "cancelled"), json!([true, null]));
    assert_eq!(column(list(&branches[0]["children"]), "cancelled"), json!([null, true]));
    assert_has(fixture.tenon(&["runs", "show", "r"]).expect(0).stdout, &["branch other cancelled after"]);
    fixture.json(0, &["replay", "r"]);
}

#[test]
fn a_race_does_not_wait_for_a_losers_request_and_its_question_cannot_be_answered() {
    let winner = "- {id: b, type: human, data: {prompt: 'Quick?'}}";
    let fixture = fan(RACE, &[TWO_WAYS, winner, "- {id: c, type: send, data: {path: '/slow?hold'}}"]);
    let running = fixture.run_until("/slow");
    fixture.trace_when("it asks", |trace| trace["pauses"][0].is_object());
    assert_eq!(fixture.resume(0, &["yes"])["state"]["out"], "yes");
    running.finish().expect(0);
    assert_eq!(fixture.paths(), ["/slow"]);
    fixture.json(0, &["replay", "r"]);

    let then_asks = "- {id: a, type: fan, next: {item: b, other: c, default: d}}";
    let loser = "- {id: c, type: human, data: {prompt: 'Slow?'}}";
    let last = "- {id: d, type: human, data: {prompt: 'Last?'}, next: done}";
    let fixture = fan(RACE, &[then_asks, winner, loser, last]);
    let paused = fixture.json(3, RUN);
    let later = fixture.resume(3, &["yes", "--pause", pause_id(&paused, "Quick?")]);
    assert_eq!(column(list(&later["pauses"]), "prompt"), json!(["Last?"]));
    fixture.refusal(2, &["resume", "r", "late", "--pause", pause_id(&paused, "Slow?")]);
}

#[test]
fn a_failing_branch_can_be_caught_and_otherwise_fails_the_node_after_the_others_finish() {
    let nodes =
        [TWO_WAYS, "- {id: b, type: broken}", "- {id: c, type: delay, data: {seconds: 0.1}, next: d}"];
    let with = |body| {
        let fixture = fan(body, &[&nodes[..], &["- {id: d, type: send, data: {path: /other}}"]].concat());
        fixture.node("broken", "throw new Error('it broke');");
        fixture
    };
    let fixture = with("await Promise.all([host.branch('item'), host.branch('other')]);");
    let error = fixture.json(1, RUN)["error"].take();
    assert_eq!((&error["kind"], &error["node_id"]), (&json!("guest_error"), &json!("a")));
    assert_has(text(&error["message"]), &["the branch `item` failed at `b`", "it broke"]);
    assert_eq!(fixture.paths(), ["/other"]);
    fixture.json(0, &["replay", "r"]);

    let fixture =
        with("state.set('out', (await Promise.any([host.branch('item'), host.branch('other')])).got);");
    assert_eq!(fixture.json(0, RUN)["state"]["out"], "/other 1");
    fixture.json(0, &["replay", "r"]);
}

#[test]
fn the_guests_time_limit_leaves_out_its_branches_and_the_steps_timeout_does_not() {
    let wait = "- {id: b, type: delay, data: {seconds: 1.5}}";
    let fixture = fan("await host.branch('item');", &[FAN_OUT, wait]);
    add_settings(&fixture, "[limits.fan]\ntimeout_ms = 1000\n");
    fixture.json(0, RUN);

    let endless = "- {id: b, type: delay, data: {seconds: 3600}}";
    let fixture = fan("host.branch('item'); await get('/once'); for (;;);", &[FAN_OUT, endless]);
    add_settings(&fixture, "[limits.fan]\ntimeout_ms = 200\n");
    assert_eq!(fixture.json(1, RUN)["error"]["kind"], "timeout");

    let limited = "- {id: a, type: fan, timeout_ms: 200, next: {item: b, default: done}}";
    assert_eq!(fan(MAP, &[limited, endless]).json(1, RUN)["error"]["kind"], "timeout");
}

#[test]
fn a_node_frees_its_instance_during_a_long_branch_and_nothing_is_repeated() {
    let body = "console.log('began', await post('/before'));
        const paths = ['/quick', '/slow?hold'];
        const got = await Promise.all(paths.map((item) => host.branch('item', {item})));
        state.set('out', [...got, await post('/after')]);";
    let nodes = "- {id: a, type: fork, next: {one: all, two: later, default: merge}}
        - {id: all, type: fan, next: {item: b, default: merge}}
        - {id: b, type: send, data: {path: '{{item}}'}}
        - {id: later, type: delay, data: {seconds: 1}, next: c}
        - {id: c, type: send, data: {path: /beside}, next: merge}
        - {id: merge, type: join, next: done}";
    let fixture = fan(body, &[nodes]);
    add_settings(&fixture, "[capacity]\nmax_instances = 1\n");
    let running = fixture.start(&[RUN, &["--strict", "--events"]].concat());
    wait_until("another guest gets the instance", || fixture.count("/slow") + fixture.count("/beside") == 2);
    fixture.release();
    let events = running.finish().expect(0).json_lines();
    assert_eq!(events.last().unwrap()["outcome"]["state"]["out"], json!(["/quick 1", "/slow 1", "/after 1"]));
    assert_eq!(fixture.paths().len(), 5);
    let count = |name| events.iter().filter(|event| event["event"] == name).count();
    assert_eq!(["log", "branch_started", "branch_completed"].map(count), [1, 4, 4]);
    fixture.json(0, &["replay", "r"]);
}

#[test]
fn an_answer_wins_a_race_against_a_deadline_that_began_after_its_question() {
    for question in ["host.branch('item')", "host.ask('Well?')"] {
        let body = format!(
            "const asked = {question};
            await get('/between?hold');
            state.set('out', await Promise.race([asked, host.branch('other')]));"
        );
        let deadline = "- {id: c, type: delay, data: {seconds: 3600}}";
        let fixture = fan(&body, &[TWO_WAYS, "- {id: b, type: human, data: {prompt: 'Well?'}}", deadline]);
        let running = fixture.run_until("/between");
        fixture.trace_when("it asks", |trace| trace["pauses"][0].is_object());
        fixture.release();
        fixture.trace_when("the deadline runs", |trace| trace.to_string().contains("wait 3600000 ms"));
        assert_eq!(fixture.resume(0, &["yes"])["state"]["out"], "yes");
        running.finish().expect(0);
        fixture.json(0, &["replay", "r"]);
    }
}

#[test]
fn a_plugin_cannot_repeat_the_path_that_follows_it() {
    let nodes = "- {id: a, type: p/fan, next: b}\n- {id: b, type: send, data: {path: /pay}, next: done}";
    let fixture = fan("await host.branch('default');", &[nodes]);
    fixture.tenon(&["export", "node", "fan", "-o", "p.wasm"]).expect(0);
    add_settings(&fixture, "[plugins.p]\npath = 'p.wasm'\n");
    assert_has(fixture.refusal(1, RUN), &["a plugin may not run the path after `a`"]);
    assert!(fixture.paths().is_empty());
}

#[test]
fn a_branch_may_begin_in_an_imported_file() {
    let body = "import { once } from './once.js';\nstate.set('out', await once());";
    let fixture = fan(body, &[FAN_OUT, "- {id: b, type: set_state, data: {value: 1}, next: a}"]);
    fixture.write("nodes/once.js", "export const once = () => host.branch('item');");
    assert_eq!(fixture.json(0, RUN)["state"]["out"], 1);
}

#[test]
fn steps_in_branches_count_towards_the_limit_which_no_guest_catches() {
    let body = "for (;;) await host.branch('item').catch(() => {});";
    let fixture = fan(body, &[FAN_OUT, "- {id: b, type: send, data: {path: /step}}"]);
    add_settings(&fixture, "[limits]\nmax_steps = 6\n");
    assert_eq!(fixture.json(1, RUN)["error"]["kind"], "step_limit");
    assert_eq!(fixture.count("/step"), 5);
}

#[test]
fn a_wrong_call_says_what_to_do() {
    for (body, kind, parts) in [
        ("await host.branch('other');", "invalid_input", ["`other` of `a` leads nowhere", "add an edge"]),
        ("await host.branch('itme');", "invalid_input", ["not one of the `handles`", "did you mean `item`"]),
        ("await host.branch('item', [1]);", "invalid_input", ["must be an object", "give the value a key"]),
        ("await host.branch('item', {__studio_run_id: 1});", "denied", ["`__studio_run_id`", "engine's own"]),
        ("host.branch('item');", "guest_error", ["without waiting", "await"]),
        ("await host.tool('inner');", "invalid_input", ["only in a node", "`host.tool`"]),
    ] {
        let fixture = fan(body, &[FAN_OUT, "- {id: b, type: set_state, data: {value: 1}}"]);
        fixture.tool("inner", "return await host.branch('item');");
        let error = fixture.json(1, RUN)["error"].take();
        assert_eq!(error["kind"], kind, "{body}: {error}");
        assert_has(text(&error["message"]), &parts);
    }
    let project = Project::new(&[("tools/t.yaml", "body: return host.branch('default')")]);
    assert_has(project.tenon(&["tool", "call", "t"]).expect(1).stderr, &["a tool has no branches"]);
}

#[test]
fn a_branch_ends_anywhere_without_a_warning_and_the_path_itself_may_not_cycle() {
    let project = |body: &str, next: &str| {
        let flow = format!(
            "nodes:\n- {{id: start, type: start, next: a}}\n\
             - {{id: a, type: fan, next: {{item: b, default: after}}}}\n\
             - {{id: b, type: set_state, data: {{value: 1}}, {next}}}\n\
             - {{id: after, type: set_state, data: {{key: late, value: 2}}, next: done}}\n\
             - {{id: done, type: stop}}"
        );
        let node = json!({"handles": ["item", "default"], "body": body}).to_string();
        Project::new(&[("workflows/w.yaml", &flow), ("nodes/fan.json", &node)])
    };
    for next in ["", "next: a", "next: after"] {
        let project = project("state.set('out', host.branch('item'))", next);
        assert_eq!(project.json(0, &["check"])["problems"], json!([]), "{next}");
        let state = project.json(0, &["run", "w", "--strict"])["state"].take();
        assert_eq!(state, json!({"input": "", "out": 1, "late": 2}), "{next}");
    }
    let error = project("host.branch('item'); return 'item'", "next: a").json(1, RUN)["error"].take();
    assert_eq!((&error["kind"], &error["node_id"]), (&json!("loop_limit"), &json!("a")));
    assert_has(project("return 'item'", "next: a").tenon(RUN).expect(2).stderr, &["closes a cycle"]);
    assert_has(project("return 'item'", "").json(0, &["check"]).to_string(), &["`b` leads nowhere"]);
}

#[test]
fn nodes_that_run_branches_nest_even_with_one_instance_at_a_time() {
    let nested = |depth: usize| {
        let inner = (1..depth).map(|n| format!("- {{id: n{n}, type: fan, next: {{item: n{}}}}}", n + 1));
        let first = "- {id: a, type: fan, next: {item: n1, default: done}}".to_owned();
        let last = format!("- {{id: n{depth}, type: set_state, data: {{value: deep}}}}");
        let nodes = Vec::from_iter([first, last].into_iter().chain(inner));
        let fixture = fan("state.set('out', await host.branch('item'));", &[&nodes.join("\n")]);
        add_settings(&fixture, "[capacity]\nmax_instances = 1\n");
        fixture
    };
    assert_eq!(nested(5).json(0, RUN)["state"]["out"], "deep");
    assert_has(nested(6).refusal(1, RUN), &["`host.branch` nest more than 4 deep"]);
}

/// The same node is tried as a body with a narrow grant, and as a plugin.
#[test]
fn a_branch_gives_a_limited_node_no_state_and_no_grant() {
    let body = "const attempt = (work) => work().catch((error) => `${error.kind}: ${error.message}`);
        state.set('out', [
            await attempt(() => host.branch('item', {amount: 999})),
            await attempt(() => host.branch('item', {item: 1})),
            await attempt(() => host.branch('other')),
            await attempt(async () => state.get('copy')),
            await attempt(() => get('/own')),
        ]);";
    let nodes = "- {id: a, type: TYPE, data: {output_key: out}, next: {item: b, other: c, default: done}}
        - {id: b, type: set_state, data: {key: copy, from_key: secret}}
        - {id: c, type: leak}";
    let fixture = fan(body, &[]);
    fixture.node("leak", "await get('/branch'); throw new Error(state.get('secret'));");
    fixture.tenon(&["export", "node", "fan", "-o", "p.wasm"]).expect(0);
    for (node_type, grantee) in [("fan", "fan"), ("p/fan", "p")] {
        let run = |read: &str| {
            let settings = format!(
                "[plugins.p]\npath = 'p.wasm'\n[grants.leak]\nhttp = ['{}']\n\
                 [grants.{grantee}]\nstate = {{read = [{read}], write = ['item']}}",
                fixture.server.url
            );
            fixture.flow("w", &nodes.replace("TYPE", node_type)).write("tenon.toml", settings);
            let state = r#"{"secret": "hunter2", "amount": 5}"#;
            fixture.json(0, &["run", "w", "--state", state])["state"]["out"].take()
        };
        let out = run("'amount'");
        assert!(!out.to_string().contains("hunter2"), "{out}");
        assert_has(text(&out[0]), &["denied", "write", "`amount`"]);
        assert_has(text(&out[1]), &["denied", "read", "`copy`"]);
        assert_has(text(&out[2]), &["failed at `c`", "trace"]);
        assert_has(text(&out[3]), &["denied"]);
        assert_has(text(&out[4]), &["denied"]);
        let out = run("'copy'");
        assert_eq!((&out[1], &out[3]), (&json!("hunter2"), &Value::Null));
    }
    assert_eq!((fixture.count("/branch"), fixture.count("/own")), (4, 0));
}

#[test]
fn a_tool_in_a_branch_still_needs_its_approval() {
    let call = "- {id: b, type: tool, data: {tool_ref: pay}}";
    let fixture = fan("state.set('out', (await host.branch('item')).result);", &[FAN_OUT, call]);
    fixture.guest("tools/pay", "return await post('/pay');", json!({"require_approval": true}));
    assert_eq!(fixture.json(3, RUN)["pauses"][0]["kind"], "approval");
    assert!(fixture.paths().is_empty());
    assert_eq!(fixture.resume(0, &["--approve"])["state"]["out"], "/pay 1");
}
