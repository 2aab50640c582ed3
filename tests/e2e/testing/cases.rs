//! What a case can supply and expect, and how a failure is shown.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::{FETCH, failures, passes};
use crate::support::{Project, assert_has};

const ASK: &str = "nodes:
  - {id: start, type: start, next: ask}
  - {id: ask, type: human, timeout_ms: 60000, data: {prompt: 'Pay {{amount}}?', output_key: answer}, next: {default: done, timeout: late}}
  - {id: done, type: stop, data: {reply: \"one\\ntwo\\n{{answer}}\"}}
  - {id: late, type: stop, data: {reply: late}}";

#[test]
fn each_kind_of_difference_fails_at_its_line_with_a_diff() {
    let project =
        Project::new(&[("workflows/ask.yaml", ASK), ("tools/boom.yaml", "body: throw new Error('boom')")]);
    let found = failures(
        &project,
        r#"workflow: ask
state: {amount: 4}
cases:
  - answers: ["no"]
    expect:
      reply: "one\ntwo\nyes"
      state: {answer: "yes", amount: 4, other: 1}
  - {answers: [{timeout: true}], expect: {path: [ask, done]}}
  - expect: {reply: anything}
  - answers: ["a", "b"]
  - {answers: [{approve: true}], expect: {status: paused}}
  - {answers: ["a"], expect: {visits: {dnoe: 0}}}
  - workflow: missing"#,
    );
    assert_has(
        &*found[0],
        &[
            "6: `reply` differs\n  one\n  two\n- yes\n+ no\n",
            "7: `state.answer` differs\n- \"yes\"\n+ \"no\"",
            "+ (absent)",
        ],
    );
    assert!(!found[0].contains("state.amount"));
    assert_has(&*found[1], &["  \"ask\"\n- \"done\"\n+ \"late\""]);
    assert_has(&*found[2], &["`ask` waits, with \"Pay 4?\"", "- \"completed\"\n+ \"paused\""]);
    assert!(!found[2].contains("anything"));
    assert_has(&*found[3], &["answer 2 was not used"]);
    assert_has(&*found[4], &["answer 1 was not used"]);
    assert_has(&*found[5], &["visits.dnoe"]);
    assert_has(&*found[6], &["no workflow `missing`"]);
    assert_has(&*failures(&project, "cases: [{tool: boom}]")[0], &["`status` differs", "boom"]);
}

#[test]
fn a_wrong_file_is_refused_with_its_line_and_nothing_runs() {
    let project = Project::new(&[("workflows/ask.yaml", ASK), (".env", "KEY=1")]);
    assert_has(project.tenon(&["test"]).expect(2).stderr, &["no tests"]);
    for (case, parts) in [
        ("expcet: {}", ["no key `expcet`", "did you mean `expect`?"]),
        ("expect: {repyl: a}", ["no `repyl` to expect", "`reply`"]),
        ("expect: {reply: {$contain: a}}", ["no operator `$contain`", "`$contains`"]),
        ("expect: {reply: {$matches: '('}}", ["regular expression", "unclosed"]),
        ("answers: [true]", ["boolean", "quotes"]),
        ("answers: [{text: a, approve: true}]", ["one kind", "`approve`"]),
        ("http: [{url: x, bdoy: 1}]", ["no key `bdoy`", "`body`"]),
        ("input: {a: 1}", ["takes no `input`", "`message`"]),
        ("attachments: [../.env]", ["is hidden", "tests/t.yaml"]),
        ("{agent: a, tool: b}", ["one thing", "keep one"]),
    ] {
        let refused =
            project.write("tests/t.yaml", format!("workflow: ask\ncases:\n  - {case}")).json(2, &["test"]);
        assert_eq!(refused["problems"][0]["line"], 3, "{refused}");
        assert_has(refused["error"]["message"].clone(), &parts);
    }
    project
        .write("tests/t.yaml", "workflow: ask\ncases: [{name: One, answers: [a]}]")
        .write("tests/fixtures/data.json", "[");
    assert_has(project.tenon(&["test", "u"]).expect(2).stderr, &["no test `u`"]);
    assert_has(project.tenon(&["test", "--case", "two"]).expect(2).stderr, &["no case has `two`"]);
    assert_eq!(project.json(0, &["test", "tests/t.yaml", "--case", "one"])["passed"], 1);
}

#[test]
fn an_agent_follows_its_replies_in_order_through_approvals_and_earlier_turns() {
    let project = Project::new(&[
        ("agents/a.yaml", "instructions: Be {{var.TONE}}.\ntools: [tool:pay, tool:note]"),
        (
            "tools/pay.yaml",
            "require_approval: true\ninput_schema: {type: object, properties: {n: {type: integer}}}\nbody: await kv.set('paid', input.n); return 'paid'",
        ),
        ("tools/note.yaml", "body: throw new Error('this must not run')"),
    ]);
    passes(
        &project,
        "agent: a
variables: {TONE: brief}
message: Pay
cases:
  - history: [Hello]
    model: [Hi, {tool_calls: [{name: note}]}, {tool_calls: [{name: pay, arguments: {n: 9}}]}, Done]
    tools: [{name: note, result: noted}]
    answers: [{approve: true, edit: {n: 5}}]
    expect:
      reply: Done
      kv: {pay: {paid: 5}}
      calls: [{name: note}, {name: pay, input: {n: 5}}]
      prompts: [{system: {$contains: Be brief.}, messages: [{text: Hello}, {text: Hi}, {text: Pay}]}, {message: noted}, {}]
  - model: [{tool_calls: [{name: pay, arguments: {n: 9}}]}, Sorry]
    answers: [{approve: false, feedback: Too much}]
    variables: {TONE: kind}
    expect:
      kv: {pay: {$length: 0}}
      calls: []
      prompts: [{system: {$contains: Be kind.}}, {message: {$contains: Too much}}]
  - model: [{error: down}]
    expect: {error: {kind: model}}",
    );
    let found = failures(
        &project,
        "agent: a
variables: {TONE: brief}
message: Pay
cases:
  - {tools: [{name: note}], model: [{tool_calls: [{name: note}]}]}
  - {model: [{tool_calls: [{name: pay}]}], answers: [{approve: true, edit: {n: many}}]}",
    );
    assert_has(&*found[0], &["no reply is left", "model: [{text:"]);
    assert_has(&*found[1], &["answer 1 was refused"]);
}

#[test]
fn junit_is_well_formed_whatever_a_case_says() {
    let project =
        Project::new(&[("tools/get.yaml", FETCH), ("tools/echo.yaml", "body: throw new Error(input.text)")]);
    project.write("tests/a.yaml", r#"{tool: echo, input: {text: "<a & \e[2J]]>"}, cases: [{name: "\"x\" <y>"}, {expect: {status: failed}}]}"#);
    let shown = project.tenon(&["test", "--junit", "out.xml"]).expect(1).stdout;
    assert_has(&*shown, &["FAIL tests/a.yaml \"x\" <y>", "1 passed, 1 failed", "\\u{1b}[2J"]);
    let script = "import json, xml.etree.ElementTree as tree
top = tree.parse('out.xml').getroot()
print(json.dumps([top.get('tests'), top.get('failures'), top[0][0].get('name'), len(top[0][1]), top[0][0][0].text]))";
    let read = std::process::Command::new("python3")
        .args(["-c", script])
        .current_dir(project.path())
        .output()
        .unwrap();
    let read: Vec<Value> = serde_json::from_slice(&read.stdout).unwrap();
    assert_eq!(json!(read[..4]), json!(["2", "1", "\"x\" <y>", 0]));
    assert_has(read[4].clone(), &["<a & ", "]]>", "+ \"failed\""]);
}

#[test]
fn watching_runs_again_after_an_edit_and_survives_a_mistake() {
    let project = Project::new(&[
        ("tools/t.yaml", "body: return 1"),
        ("tests/t.yaml", "{tool: t, cases: [{expect: {result: 22}}]}"),
    ]);
    let mut child = project.spawn(&["test", "--watch", "--json", "--junit", "out.xml"]);
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    let first = next();
    project.write("tests/u.yaml", "cases: [");
    let second = next();
    project.write("tools/t.yaml", "body: return 22");
    fs::remove_file(project.path().join("tests/u.yaml")).unwrap();
    let third = next();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(
        [&first["failed"], &second["error"]["kind"], &third["passed"]],
        [&json!(1), &json!("invalid_definition"), &json!(1)]
    );
}

#[test]
fn a_case_fails_on_its_own_unused_replies_and_on_a_failure_that_it_does_not_expect() {
    let project =
        Project::new(&[("agents/a.yaml", "instructions: Hi."), ("tools/bad.yaml", "body: throw 1")]);
    let found = failures(
        &project,
        "cases:
  - {agent: a, message: m, model: [one, two]}
  - {agent: a, message: m, model: [one], http: [{url: 'https://shop.example.com/*'}]}
  - {agent: a, message: m, model: [one], tools: [{name: bda, result: 1}]}
  - {agent: a, message: m, model: [one], search: [{hits: []}]}
  - {tool: bad, expect: {pauses: []}}
  - {tool: bad, expect: {error: {$not: {kind: timeout}}}}",
    );
    let unused =
        ["2: reply 2 of `model`", "3: reply 1 of `http`", "4: reply 1 of `tools`", "5: reply 1 of `search`"];
    for (found, wanted) in found.iter().zip(unused.into_iter().chain(["`status` differs"; 2])) {
        assert_has(&**found, &[wanted]);
    }
    super::passes(&project, "{agent: a, message: m, model: [spare], cases: [{model: [one]}]}");
}

#[test]
fn an_expectation_that_could_never_fail_is_refused_and_wrong_settings_are_reported_once() {
    let project = Project::new(&[("agents/a.yaml", "instructions: Hi.")]);
    for (expect, wanted) in [
        ("calls: {$not: {$contains: {nmae: pay}}}", "there is no `nmae`"),
        ("requests: [{bdoy: {$absent: true}}]", "there is no `bdoy`"),
        ("result: {$not: 1}", "has no `result`"),
        ("reply: {$contains: ''}", "an empty text"),
    ] {
        project.write("tests/t.yaml", format!("{{agent: a, cases: [{{expect: {{{expect}}}}}]}}"));
        assert_has(&*project.tenon(&["test"]).expect(2).stderr, &[wanted]);
    }
    project.write("tests/t.yaml", "{agent: a, cases: [{}, {}]}").write("tenon.toml", "modle = 1");
    assert_eq!(project.tenon(&["test"]).expect(2).stderr.matches("no setting `modle`").count(), 1);
}

#[test]
fn an_event_that_no_wait_takes_fails_the_case_unless_it_is_meant_to_be_ignored() {
    let waiting = "nodes:
  - {id: start, type: start, next: paid}
  - {id: paid, type: wait, data: {event: paid, key: '7'}, next: done}
  - {id: done, type: stop}";
    let project = Project::new(&[("workflows/w.yaml", waiting)]);
    let found = failures(
        &project,
        "workflow: w\ncases:
  - events: [{name: paid, key: 7}, {name: payed, key: 7}]
  - events: [{name: paid, key: 7}, {name: paid, key: 7}]
  - events: [{name: paid, key: 7, ignored: true}]",
    );
    assert_has(found[0].clone(), &["3: event 2 was not used", "`ignored: true`"]);
    assert_has(found[1].clone(), &["4: event 2 was not used"]);
    assert_has(found[2].clone(), &["5: event 1 has `ignored: true`, and a `wait` took it"]);
    passes(
        &project,
        "workflow: w\ncases:
  - events: [{name: paid, key: 8, ignored: true}, {name: paid, key: 7}]
  - {history: [earlier], events: [{name: paid, key: 7}, {name: paid, key: 7}]}",
    );
}

#[test]
fn a_program_that_throws_fails_the_case_unless_that_is_expected() {
    let settings = "model.provider = 'scripted'
providers.scripted.replies = [{tool_calls = [{name = 'run_code', arguments = {code = 'throw new Error(\"boom\")'}}]}]";
    let project = Project::new(&[("tenon.toml", settings), ("agents/a.yaml", "code_mode: true")]);
    let case = |expect: &str| format!("agent: a\ncases: [{{message: hi, expect: {expect}}}]");
    assert_has(
        failures(&project, &case("{}"))[0].clone(),
        &["program failed: line 1: boom", "`program_errors`"],
    );
    passes(&project, &case("{program_errors: [{$contains: boom}]}"));

    let run = project.json(0, &["chat", "a", "hi"]);
    project.tenon(&["test", "--from-run", run["run_id"].as_str().unwrap()]).expect(0);
}
