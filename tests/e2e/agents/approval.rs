//! What a person can decide about tool calls. Each `resume` is a new process.

use serde_json::json;

use super::fixture::{CALL_REFUND, Fixture, REFUND, assert_fields, column, events_named, text};
use super::model::{Prompt, delegate};
use crate::serve::fixture::Served;
use crate::support::assert_has;

const THREE: &str = r#"call refund {"amount":1}
call refund {"amount":2}
call refund {"amount":3,"order":"x"}"#;

fn gated() -> Fixture {
    let fixture = Fixture::new(&[REFUND]);
    fixture.agent("tools: [refund], require_tool_approval: true");
    fixture
}

#[test]
fn each_call_is_approved_rejected_or_edited_by_itself() {
    let fixture = gated();
    let paused = fixture.run(3, THREE);
    assert_fields(&paused, json!({"status": "paused", "pauses.0.kind": "approval", "pauses.0.node_id": "a"}));
    assert_eq!(column(&paused["pauses"][0]["pending_tools"], "call_id"), json!(["c1", "c2", "c3"]));

    let run = fixture.resume(
        0,
        &paused,
        &["--approve", "--except", "c2", "--edit", r#"c3={"amount":30}"#, "Not twice"],
    );
    assert_eq!(fixture.orders(), json!([{"amount": 1}, {"amount": 30, "order": "x"}]));
    let prompt = fixture.last_prompt();
    assert_has(prompt.results()[1], &["TOOL NOT EXECUTED.", "Not twice"]);
    assert_eq!(
        prompt.messages()[1]["tool_calls"][2]["function"]["arguments"],
        r#"{"amount":30,"order":"x"}"#
    );
    assert_eq!(fixture.prompts().len(), 2);
    fixture.assert_replays(&run);
}

#[test]
fn a_wrong_answer_or_edit_leaves_the_pause_open() {
    let fixture = gated();
    let paused = fixture.run(3, CALL_REFUND);
    for (arguments, part) in [
        (&["yes"][..], "--approve"),
        (&["--retry"], "--approve"),
        (&["--approve", "--except", "c9"], "c1"),
        (&["--approve", "--edit", "c9={}"], "c1"),
        (&["--approve", "--edit", "c1=[]"], "object"),
        (&["--approve", "--edit", "c1"], "CALL=JSON"),
        (&["--approve", "--edit", r#"c1={"ammount":2}"#], "did you mean `amount`?"),
        (&["--approve", "--edit", r#"c1={"amount":"all"}"#], "does not fit its schema"),
    ] {
        assert_has(fixture.resume(2, &paused, arguments)["error"]["message"].clone(), &[part]);
    }
    fixture.resume(3, &paused, &[]);
    fixture.resume(
        0,
        &paused,
        &["--approve", "--edit", r#"c1={"amount":2}"#, "--edit", r#"c1={"order":"x"}"#],
    );
    assert_eq!(fixture.orders(), json!([{"amount": 2, "order": "x"}]));
}

#[test]
fn the_latest_decision_chooses_the_handle() {
    let fixture = Fixture::new(&[REFUND]);
    fixture.flow(
        "id: a, type: agent, data: {tools: [refund], require_tool_approval: true}, next: {default: end, rejected: no}
         id: no, type: stop, data: {reply: rejected}",
    );
    for (decisions, is_rejected) in [(["--approve", "--reject"], true), (["--reject", "--approve"], false)] {
        let paused = fixture.run(3, &format!("{CALL_REFUND}\n\n{CALL_REFUND}"));
        fixture.resume(3, &paused, &decisions[..1]);
        let run = fixture.resume(0, &paused, &decisions[1..]);
        assert_eq!((run["reply"] == "rejected", &run["warnings"]), (is_rejected, &json!([])));
    }
    assert_eq!(fixture.shop.requests().len(), 2);
}

#[test]
fn an_unwired_rejection_warns_and_feedback_reaches_the_model_either_way() {
    let fixture = gated();
    let run = fixture.resume(0, &fixture.run(3, CALL_REFUND), &["--reject", "Offer a voucher"]);
    assert_has(run["reply"].clone(), &["TOOL NOT EXECUTED.", "Offer a voucher"]);
    assert_has(run["warnings"][0]["message"].clone(), &["`rejected`"]);
    let run = fixture.resume(0, &fixture.run(3, CALL_REFUND), &["--approve", "Apologise too"]);
    assert_has(run["reply"].clone(), &["done 1", "Apologise too"]);
}

#[test]
fn named_approval_asks_only_about_those_tools_but_holds_the_whole_round() {
    let fixture = Fixture::new(&[REFUND]);
    fixture.agent("tools: [refund, toolkit:calculator], require_tool_approval: [sum]");
    let calls = format!("{CALL_REFUND}\ncall sum {}", json!({"number1": 1, "number2": 1}));
    let events = fixture.project.tenon(&["run", "w", &calls, "--events"]).expect(3).json_lines();
    let asked = events_named(&events, "tool_approval_required");
    assert_eq!((column(&asked[0]["pending_tools"], "name"), fixture.orders()), (json!(["sum"]), json!([])));

    let resume = ["resume", text(&asked[0]["run_id"]), "--approve", "--events"];
    let events = fixture.project.tenon(&resume).expect(0).json_lines();
    assert_eq!(column(&events_named(&events, "tool_approval_resolved"), "approved"), json!([true]));
    assert_eq!(column(&events_named(&events, "tool_result"), "result"), json!(["done 1", 2]));
}

#[test]
fn a_tool_that_paused_still_reports_its_result() {
    let fixture =
        Fixture::new(&[REFUND, ("agents/clerk.yaml", "tools: [refund]\nrequire_tool_approval: true")]);
    let paused = fixture.agent("tools: [agent:clerk]").run(3, &delegate("clerk", CALL_REFUND));
    let resumed =
        fixture.project.tenon(&["resume", text(&paused["run_id"]), "--approve", "--events"]).expect(0);
    assert_eq!(
        column(&events_named(&resumed.json_lines(), "tool_result"), "name"),
        json!(["refund", "clerk"])
    );
}

#[test]
fn calls_that_share_an_id_can_be_told_apart() {
    let fixture = Fixture::with_model(&[REFUND], |prompt: &Prompt| {
        let mut response = prompt.obey();
        response.body = response.body.replace("\"c2\"", "\"c1\"").replace("\"c3\"", "\"\"");
        response
    });
    let paused = fixture.agent("tools: [refund], require_tool_approval: true").run(3, THREE);
    let second = text(&paused["pauses"][0]["pending_tools"][1]["call_id"]);
    fixture.resume(0, &paused, &["--approve", "--except", second]);
    assert_eq!(column(&fixture.orders(), "amount"), json!([1, 3]));
}

#[test]
fn branches_and_parallel_specialists_pause_apart_and_repeat_nothing() {
    let fixture =
        Fixture::new(&[REFUND, ("agents/clerk.yaml", "tools: [refund]\nrequire_tool_approval: true")]);
    let (one, two) = (r#"call refund {"amount":1}"#, r#"call refund {"amount":2}"#);
    for (nodes, model_calls) in [
        (
            "id: f, type: fork, data: {join: j}, next: {left: l, right: r}
             id: l, type: agent, data: {agent_ref: clerk, message: '{{one}}', output_key: l}, next: j
             id: r, type: agent, data: {agent_ref: clerk, message: '{{two}}', output_key: r}, next: j
             id: j, type: join, next: end",
            4,
        ),
        ("id: a, type: agent, data: {tools: [agent:clerk], parallel_tool_calls: true}, next: end", 6),
    ] {
        let before = (fixture.prompts().len(), fixture.shop.requests().len());
        let both = format!("{}\n{}", delegate("clerk", one), delegate("clerk", two));
        let paused = fixture.flow(nodes).run_with(3, &both, json!({"one": one, "two": two}));
        let [first, second] = [0, 1].map(|index| &paused["pauses"][index]);
        fixture.resume(3, &paused, &["--approve", "--pause", text(&second["id"])]);
        let run = fixture.resume(0, &paused, &["--reject", "--pause", text(&first["id"])]);
        assert_eq!(
            fixture.orders().as_array().unwrap()[before.1..],
            [second["pending_tools"][0]["arguments"].clone()]
        );
        assert_eq!(fixture.prompts().len() - before.0, model_calls);
        fixture.assert_replays(&run);
    }
}

#[test]
fn whole_arguments_replace_a_call_and_an_edit_prints_the_call_that_it_makes() {
    let fixture = gated();
    let call = r#"call refund {"amount":3,"order":"x"}"#;
    fixture.resume(0, &fixture.run(3, call), &["--approve", "--arguments", r#"c1={"amount":1}"#]);
    assert_eq!(
        fixture.last_prompt().messages()[1]["tool_calls"][0]["function"]["arguments"],
        r#"{"amount":1}"#
    );

    let paused = fixture.run(3, call);
    let edit = ["resume", text(&paused["run_id"]), "--approve", "--edit", r#"c1={"amount":2}"#];
    assert_has(fixture.project.tenon(&edit).expect(0).stderr, &[r#"c1: refund {"amount":2,"order":"x"}"#]);

    let (paused, server) = (fixture.run(3, call), Served::start(&fixture.project, &[]));
    let resume = format!("/api/runs/{}/resume", text(&paused["run_id"]));
    server.post(409, &resume, json!({"approve": true, "arguments": {"c1": {"order": "x"}}}));
    server.post(200, &resume, json!({"approve": true, "arguments": {"c1": {"amount": 4}}}));
    assert_eq!(fixture.orders(), json!([{"amount": 1}, {"amount": 2, "order": "x"}, {"amount": 4}]));
}

#[test]
fn nothing_that_the_person_did_not_give_joins_whole_arguments() {
    let fixture = Fixture::new(&[REFUND]);
    fixture
        .write(REFUND.0, &REFUND.1.replace("order: {type: string}", "order: {type: string, default: all}"));
    fixture.settings("require_approval = ['refund']");
    fixture.flow("id: t, type: tool, data: {tool_ref: refund, parameters: {amount: 5, order: x}}, next: end");
    let paused = fixture.run(3, "");
    for (arguments, part) in [
        (&["--arguments", r#"1={"amount":5}"#][..], r#"its `order` would be "all""#),
        (&["--arguments", r#"1={"amount":5,"order":"x","odrer":"y"}"#], "did you mean `order`?"),
        (&["--arguments", r#"2={"amount":5}"#], "has no call `2`"),
        (&["--arguments", r#"1={"amount":5}"#, "--edit", r#"1={"order":"y"}"#], "not both"),
    ] {
        let refused = fixture.resume(2, &paused, &[&["--approve"], arguments].concat());
        assert_has(refused["error"]["message"].clone(), &[part]);
    }
    let run = fixture.resume(0, &paused, &["--approve", "--arguments", r#"1={"amount":6,"order":"y"}"#]);
    assert_eq!(fixture.orders(), json!([{"amount": 6, "order": "y"}]));
    fixture.assert_replays(&run);
}

#[test]
fn an_edit_cannot_miss_its_argument_where_no_schema_lists_them() {
    let fixture =
        Fixture::new(&[(REFUND.0, "type: webhook\nrequire_approval: true\nconfig: {url: '$SHOP/refund'}")]);
    fixture.flow("id: t, type: tool, data: {tool_ref: refund, parameters: {amount: 500}}, next: end");
    let paused = fixture.run(3, "");
    let refused = fixture.resume(2, &paused, &["--approve", "--edit", r#"1={"sum":5}"#]);
    assert_has(refused["error"]["message"].clone(), &["no argument `sum`", "--arguments"]);
    fixture.resume(0, &paused, &["--approve", "--arguments", r#"1={"sum":5}"#]);
    assert_eq!(fixture.orders(), json!([{"sum": 5}]));
}

fn gated_webhook(schema: &str) -> Fixture {
    let tool = format!("type: webhook\ninput_schema: {schema}\nconfig: {{url: '$SHOP/refund'}}");
    let fixture = Fixture::new(&[(REFUND.0, &tool)]);
    fixture.agent("tools: [refund], require_tool_approval: true");
    fixture
}

#[test]
fn what_is_sent_is_what_was_shown_whatever_the_schema_adds_or_drops() {
    let nullable = "{type: [string, 'null']}";
    let either = "oneOf: [{required: [id]}, {required: [email]}]";
    for (schema, call, expected) in [
        (
            "{properties: {options: {default: {}, properties: {full: {default: true}}}}}",
            "{}",
            json!({"options": {"full": true}}),
        ),
        (
            &format!("{{properties: {{id: {nullable}, email: {nullable}, note: {nullable}}}, {either}}}"),
            r#"{"id":"7","email":null,"note":null}"#,
            json!({"id": "7", "note": null}),
        ),
    ] {
        let fixture = gated_webhook(schema);
        let paused = fixture.run(3, &format!("call refund {call}"));
        assert_eq!(paused["pauses"][0]["pending_tools"][0]["arguments"], expected);
        fixture.resume(0, &paused, &["--approve"]);
        assert_eq!(fixture.orders(), json!([expected]));
    }
}

#[test]
fn an_edit_may_add_an_argument_that_the_schema_declares_indirectly() {
    let fixture = gated_webhook("{allOf: [{properties: {id: {}, comment: {}}}]}");
    fixture.resume(
        0,
        &fixture.run(3, r#"call refund {"id":7}"#),
        &["--approve", "--edit", r#"c1={"comment":"x"}"#],
    );
    assert_eq!(fixture.orders(), json!([{"id": 7, "comment": "x"}]));
}

/// A run that has sent an approved payment and then failed. With the instructions `New`, its model gives the same call
/// another id, and the run can complete.
fn failed_after_paying(body: &str) -> (Fixture, serde_json::Value) {
    let is_first = super::fixture::first_time();
    let fixture = Fixture::with_model(&[REFUND], move |prompt| match (&*prompt.system(), prompt.round()) {
        ("New", 0) => prompt.call("call look {}"),
        ("Old", 0) | ("New", 1) => prompt.call(CALL_REFUND),
        _ if is_first() => super::model::error(400, "invalid_request", "broken"),
        _ => prompt.say("Done"),
    });
    write_refund(&fixture, body);
    fixture.agent("instructions: Old, tools: [refund], require_tool_approval: true");
    let run = fixture.run(3, "Refund it");
    assert_fields(&run, json!({"pauses.0.follows_approval": null}));
    fixture.resume(1, &run, &["--approve"]);
    (fixture, run)
}

fn write_refund(fixture: &Fixture, body: &str) {
    let pay = "const pay = (more) => fetch('$SHOP', { method: 'POST', body: JSON.stringify({ ...input, ...more }) });";
    fixture.write(REFUND.0, &format!("body: |\n  {pay}\n  {body}"));
}

const PAYS: &str = "await pay({ id: crypto.randomUUID(), at: Date.now() });";

#[test]
fn a_call_with_a_new_id_is_asked_about_again_and_the_same_request_is_not_sent_again() {
    for (decision, body, payments) in [
        ("--approve", PAYS, 1),
        ("--reject", "await pay({ v: 2 });", 1),
        ("--approve", "await pay({ v: 2 });", 2),
    ] {
        let (fixture, run) = failed_after_paying(PAYS);
        write_refund(&fixture, body);
        fixture.agent("instructions: New, tools: [refund], require_tool_approval: true");
        let paused = fixture.resume(3, &run, &["--latest"]);
        assert_fields(&paused, json!({"pauses.0.kind": "approval", "pauses.0.follows_approval": true}));
        assert_has(paused["pauses"][0]["prompt"].clone(), &["An earlier attempt"]);
        assert_eq!(fixture.shop.requests().len(), 1);
        fixture.assert_replays(&fixture.resume(0, &run, &[decision]));
        assert_eq!(fixture.shop.requests().len(), payments);
    }
}

#[test]
fn an_edited_tool_does_not_pay_twice_on_one_approval() {
    let throws = format!("{PAYS} throw new Error('oops');");
    for (before, answer, payments) in
        [(PAYS, &["--done", "ok"][..], 1), (&throws, &["--done", "ok"], 1), (PAYS, &["--retry"], 2)]
    {
        let (fixture, run) = failed_after_paying(before);
        write_refund(&fixture, "await pay({ v: 2 });");
        let paused = fixture.resume(3, &run, &["--latest"]);
        assert_fields(&paused, json!({"pauses.0.kind": "unknown_outcome"}));
        assert_has(paused["pauses"][0]["prompt"].clone(), &["a different request on the same approval"]);
        fixture.resume(3, &run, &[]);
        assert_eq!(fixture.shop.requests().len(), 1);
        fixture.assert_replays(&fixture.resume(0, &run, answer));
        assert_eq!(fixture.shop.requests().len(), payments);
    }
}

#[test]
fn an_edited_tool_that_repeats_its_request_goes_on_without_asking() {
    let (fixture, run) = failed_after_paying(&format!("{PAYS} throw new Error('oops');"));
    write_refund(&fixture, &format!("{PAYS} await pay({{ amount: 0 }});"));
    fixture.resume(0, &run, &["--latest"]);
    assert_eq!(column(&fixture.orders(), "amount"), json!([5, 0]));
}
