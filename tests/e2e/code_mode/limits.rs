//! A program has its agent's tools, under the agent's rules, and nothing else.

use serde_json::json;

use super::{DOUBLE, coding, program, result_of};
use crate::agents::fixture::Fixture;
use crate::support::assert_has;

#[test]
fn no_grant_gives_a_program_more_than_its_tools() {
    let fixture = coding("code_mode: true, tools: [double]");
    fixture.settings("[grants.run_code]\nhttp = ['$SHOP']\ntools = ['refund']\nmodel = true");
    for attempt in [
        &format!("await fetch('{}')", fixture.shop.url),
        "await host.model('hello')",
        "await host.ask('May I?')",
        "context.get('secret')",
        "kv.get('a')",
    ] {
        let code = format!("try {{ {attempt} }} catch (error) {{ return error.kind }}");
        assert_eq!(
            fixture.run_with(0, &program(&code), json!({"secret": 1}))["reply"],
            "denied",
            "{attempt}"
        );
    }
    assert_has(result_of(&fixture, "await host.tool('refund', {amount: 1})"), &["there is no tool `refund`"]);
    assert!(fixture.shop.requests().is_empty());
}

#[test]
fn filters_and_fixed_arguments_hold() {
    let tools = "[{ref: refund, parameters: {order: '{{order}}'}}, {ref: 'toolkit:calculator', only: [sum]}]";
    let fixture = coding(&format!("code_mode: true, tools: {tools}"));
    let code = "await tools.refund({amount: 1, order: 'other'}); await tools.divide({})";
    let run = fixture.run_with(0, &program(code), json!({"order": "mine"}));
    assert_has(run["reply"].clone(), &["there is no tool `divide`"]);
    assert_eq!(fixture.orders(), json!([{"amount": 1, "order": "mine"}]));
    assert_has(
        fixture.last_prompt().tool("run_code")["description"].clone(),
        &["refund(args: {amount: number})"],
    );
}

#[test]
fn calls_time_memory_and_output_are_bounded() {
    let fixture = coding("code_mode: {max_calls: 3}, tools: [refund]");
    fixture.settings("[limits.run_code]\nmemory_mb = 32");
    let endless = "for (;;) try { await tools.refund({amount: 1}) } catch {}";
    assert_has(result_of(&fixture, endless), &["at most 3 tool calls", "refund ×3"]);
    assert_eq!(fixture.shop.requests().len(), 3);
    assert_has(result_of(&fixture, "const all = []; for (;;) all.push(new Uint8Array(1e6))"), &["32 MB"]);
    let flood = result_of(&fixture, "console.log('p'.repeat(1e5)); return 'r'.repeat(1e5)");
    assert!((15_000..17_000).contains(&flood.len()), "{}", flood.len());
    assert_has(flood, &["ppp… [92000 more bytes were cut", "rrr… [92000 more bytes were cut"]);
    fixture.settings("[limits.run_code]\ntimeout_ms = 200");
    assert_has(result_of(&fixture, "tools.refund({amount: 2}); for (;;);"), &["more than 200 ms"]);
}

#[test]
fn waiting_for_a_tool_is_not_the_programs_own_time() {
    let fixture = coding("code_mode: true, tools: [slow]");
    fixture.write("tools/slow.yaml", "body: await new Promise((go) => setTimeout(go, 2500)); return 'late'");
    fixture.settings("[limits.run_code]\ntimeout_ms = 1500");
    assert_eq!(result_of(&fixture, "return await tools.slow()"), "late");
}

#[test]
fn where_bodies_are_off_only_the_operator_turns_code_mode_on() {
    let fixture = Fixture::new(&[]);
    fixture.agent("code_mode: true").settings("allow_builder_tools = false");
    assert_has(fixture.run(2, &program("return 1")).to_string(), &["allow_code_mode = true"]);
    fixture.settings("allow_builder_tools = false\nallow_code_mode = true");
    assert_eq!(result_of(&fixture, "return 1"), "1");
    fixture.settings("allow_code_mode = false").run(2, &program("return 1"));
}

#[test]
fn wrong_settings_are_named() {
    let fixture = Fixture::new(&[DOUBLE]);
    for (fields, part) in [
        ("code_mode: rust", "`code_mode` cannot be `rust`"),
        ("code_mode: {packages: [left-pad]}", "left-pad"),
        ("code_mode: {language: python, packages: ['a; b']}", "does not name a module"),
        ("code_mode: {max_calls: 1000000}", "at most 10000"),
    ] {
        let output = fixture.agent(fields).project.tenon(&["check"]).expect(2);
        assert_has(output.stdout + &output.stderr, &[part]);
    }
}

#[test]
fn a_submission_cannot_reach_into_a_shared_agent() {
    let fixture = Fixture::new(&[DOUBLE, ("agents/a.yaml", "code_mode: true\ntools: [double]")]);
    fixture.settings("accept_submissions = true\n[submissions]\nshared = ['agent:a']\nmodels = ['*']");
    let served = crate::serve::fixture::Served::start(&fixture.project, &[]);
    for (definition, part) in [
        (json!({"tools": ["agent:a:run_code"]}), "only the model of `a`"),
        (json!({"code_mode": {"packages": ["../lib/own.js"]}}), "only the built-in modules"),
    ] {
        let headers = [("content-type", "application/json")];
        let reply = served.send("PUT /api/agents/b", &headers, definition.to_string());
        assert_has(String::from_utf8(reply.bytes()).unwrap(), &[part]);
    }
}

#[test]
fn all_of_its_calls_may_wait_at_once() {
    let fixture = coding("code_mode: {max_calls: 1500}, tools: ['toolkit:calculator:sum']");
    let code = "return (await Promise.all(Array.from({length: 1500}, (_, n) => tools.sum({number1: n, number2: 1})))).at(-1)";
    assert_eq!(result_of(&fixture, code), "1500");
    fixture.settings("[limits.run_code]\nmemory_mb = 64");
    assert_eq!(fixture.project.json(0, &["check"])["problems"], json!([]));
}
