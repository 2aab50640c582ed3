//! The rounds of a turn: their limit, their order, and what goes back to the model.

use serde_json::json;

use super::fixture::{
    CALL_REFUND, Fixture, REFUND, assert_fields, column, events_named, meeting_point, text,
};
use super::model::Prompt;
use crate::support::{Response, assert_has};

const SUM: &str = r#"call sum {"number1":2,"number2":3}"#;

#[test]
fn a_call_and_its_result_go_back_to_the_model_and_out_as_events() {
    let fixture = Fixture::new(&[]);
    fixture.agent("tools: [toolkit:calculator]");
    let events = fixture.project.tenon(&["run", "w", SUM, "--events"]).expect(0).json_lines();
    let call =
        json!({"0.name": "sum", "0.call_id": "c1", "0.inputs.number2": 3, "0.node_id": "a", "1": null});
    assert_fields(&events_named(&events, "tool_call"), call);
    assert_fields(&events_named(&events, "tool_result"), json!({"0.result": 5, "0.is_error": false}));

    let prompt = fixture.last_prompt();
    assert_has(prompt.system(), &["<TOOLS-GUIDELINES>"]);
    assert_eq!(column(&prompt.0["messages"], "role"), json!(["system", "user", "assistant", "tool"]));
    let ending = json!({"2.tool_calls.0.id": "c1", "3.tool_call_id": "c1", "3.content": "5"});
    assert_fields(&prompt.0["messages"], ending);
}

#[test]
fn what_is_wrong_with_a_call_is_told_to_the_model_which_may_try_again() {
    let fixture = Fixture::new(&[REFUND, ("tools/throws.yaml", "body: throw new Error('out of stock')")]);
    fixture.agent("tools: [refund, throws, toolkit:calculator]");
    let deep = format!(r#"refund {{"amount":1,"order":{}{}}}"#, "[".repeat(5000), "]".repeat(5000));
    let cases = [
        (r#"refund {"amount":"#, "not a JSON object"),
        ("refund [5]", "not a JSON object"),
        (r#"refund {"amount":"five"}"#, "amount"),
        ("refund {}", "amount"),
        (r#"refund {"amount":null}"#, "amount"),
        (r#"refund {"amount":"1,200"}"#, "1,200"),
        (&deep, "not a JSON object"),
        (r#"refnud {"amount":5}"#, "`refund`"),
        ("throws {}", "out of stock"),
        (r#"divide {"number1":1,"number2":0}"#, "zero"),
    ];
    let round: String = cases.iter().map(|(call, _)| format!("call {call}\n")).collect();
    let run = fixture.run(0, &format!("{round}\ncall refund {}", json!({"amount": 5, "order": null})));
    let prompts = fixture.prompts();
    assert_eq!(prompts[1].results().len(), cases.len());
    for (result, (_, cause)) in prompts[1].results().into_iter().zip(cases) {
        assert_has(result, &["Error: ", cause]);
    }
    assert_eq!((text(&run["reply"]), fixture.orders()), ("done 1", json!([{"amount": 5}])));
    fixture.assert_replays(&run);
}

#[test]
fn tool_max_runs_counts_rounds_and_not_calls() {
    let fixture = Fixture::new(&[("agents/a.yaml", "tools: [toolkit:calculator]\ntool_max_runs: 2")]);
    for (fields, rounds, calls, code) in [
        ("agent_ref: a", 2, 12, 0),
        ("agent_ref: a, tool_max_runs: ''", 3, 1, 1),
        ("agent_ref: a, tool_max_runs: 3", 3, 1, 0),
        ("tools: [toolkit:calculator]", 10, 1, 0),
        ("tools: [toolkit:calculator]", 11, 1, 1),
    ] {
        let run = fixture.agent(fields).run(code, &vec![vec![SUM; calls].join("\n"); rounds].join("\n\n"));
        if code == 1 {
            assert_eq!(run["error"]["kind"], "loop_limit");
            assert_has(run["error"]["message"].clone(), &["tool_max_runs"]);
        }
    }
    let flood = fixture.agent("tools: [toolkit:calculator]").run(1, &[SUM; 129].join("\n"));
    assert_has(flood["error"]["message"].clone(), &["128"]);
}

#[test]
fn parallel_calls_overlap_and_keep_their_order() {
    let meet = meeting_point(3);
    let fetches = "body: |\n  return (await fetch(input.url, {method: 'POST', body: 'from js'})).text()";
    let fixture =
        Fixture::with_servers(&[REFUND, ("tools/fetches.yaml", fetches)], Prompt::obey, move |request| {
            meet();
            Some(Response::ok(&request.body))
        });
    fixture
        .settings("[grants.fetches]\nhttp = ['$SHOP']")
        .agent("tools: [refund, fetches], parallel_tool_calls: true");
    let run = fixture
        .run(0, &format!("{CALL_REFUND}\ncall fetches {}\n{CALL_REFUND}", json!({"url": fixture.shop.url})));
    assert_eq!(fixture.last_prompt().results(), [r#"{"amount":5}"#, "from js", r#"{"amount":5}"#]);
    fixture.assert_replays(&run);
}

#[test]
fn calls_run_in_order_by_default() {
    let fixture = Fixture::new(&[REFUND]);
    let calls: String = (1..=6).map(|amount| format!("call refund {{\"amount\":{amount}}}\n")).collect();
    fixture.agent("tools: [refund]").run(0, &calls);
    assert_eq!(column(&fixture.orders(), "amount"), json!([1, 2, 3, 4, 5, 6]));
}

#[test]
fn tools_read_the_state_but_not_the_engine_s_keys_and_the_model_sees_neither() {
    let peek = "body: \"return [context.get('user.plan'), context.get().__memory]\"";
    let fixture = Fixture::new(&[("tools/peek.yaml", peek), ("agents/a.yaml", "tools: [peek]")]);
    fixture.flow(
        "id: first, type: agent, data: {message: Hello}, next: a
         id: a, type: agent, data: {tools: [agent:a], output_key: reply}, next: end",
    );
    let state = json!({"user": {"plan": "platinum"}});
    let run = fixture.run_with(0, r#"call a {"input":"call peek {}"}"#, state.clone());
    assert_eq!(run["reply"], r#"["platinum",null]"#);
    assert!(fixture.model.requests()[..3].iter().all(|request| !request.body.contains("platinum")));

    let chat = fixture.project.json(0, &["chat", "a", "call peek {}", "--state", &state.to_string()]);
    assert_eq!(chat["reply"], run["reply"]);
}
