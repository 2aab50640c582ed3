//! A pause or a crash in the middle of a program repeats no call. Each `resume` is a new process.

use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};

use super::{DOUBLE, coding, program, tenon};
use crate::agents::fixture::{Fixture, REFUND, column, first_time, text};
use crate::agents::model::{Prompt, error};
use crate::support::{Response, assert_has, wait_until};

const GATED: &str = "code_mode: true, tools: [double, refund], require_tool_approval: [refund]";
const ASK: (&str, &str) = ("tools/ask.yaml", "body: return Number(await host.ask('How much?'))");

fn amounts(fixture: &Fixture) -> Vec<u64> {
    let orders = column(&fixture.orders(), "amount");
    let mut amounts: Vec<_> = orders.as_array().unwrap().iter().map(|it| it.as_u64().unwrap()).collect();
    amounts.sort_unstable();
    amounts
}

#[track_caller]
fn pending(paused: &Value) -> Value {
    assert_eq!(paused["pauses"].as_array().unwrap().len(), 1, "{paused}");
    column(&paused["pauses"][0]["pending_tools"], "arguments")
}

#[test]
fn each_pass_of_a_loop_is_approved_and_sees_the_same_clock_and_chance() {
    let fixture = coding(GATED);
    let code = "const sent = [];
        for (const amount of [1, 2, 3]) {
          const paid = tools.refund({amount, order: `${Date.now()} ${crypto.randomUUID()}`});
          sent.push(crypto.randomUUID());
          await paid;
          await tools.refund({amount: 10 * amount, order: sent.at(-1) + crypto.randomUUID()});
        }
        return sent.length";
    let mut run = fixture.run(3, &program(code));
    for amount in [1, 10, 2, 20, 3, 30] {
        assert_eq!(pending(&run)[0]["amount"], amount);
        run = fixture.resume(if amount == 30 { 0 } else { 3 }, &run, &["--approve"]);
    }
    assert_eq!((text(&run["reply"]), amounts(&fixture)), ("3", vec![1, 2, 3, 10, 20, 30]));
    assert_eq!(fixture.prompts().len(), 2);
    fixture.assert_replays(&run);
}

#[test]
fn calls_that_wait_together_are_decided_together() {
    let fixture = coding(GATED);
    let code = "const all = await Promise.allSettled([1, 2, 3, 4].map(async (n) => {
          for (let pass = 0; pass < n; pass++) await tools.double({n: pass});
          return tools.refund({amount: n});
        }));
        return all.map((it) => it.reason?.message ?? it.status)";
    let paused = fixture.run(3, &program(code));
    assert_eq!(pending(&paused).as_array().unwrap().len(), 4);
    assert_eq!(paused["pauses"][0]["prompt"], "May these 4 calls of `refund` run?");
    let calls = paused["pauses"][0]["pending_tools"].as_array().unwrap();
    let id_of =
        |amount| text(&calls.iter().find(|call| call["arguments"]["amount"] == amount).unwrap()["call_id"]);
    let edit = format!(r#"{}={{"amount":30}}"#, id_of(3));
    let run =
        fixture.resume(0, &paused, &["--approve", "--except", id_of(2), "--edit", &edit, "Not that one"]);
    assert_eq!(amounts(&fixture), [1, 4, 30]);
    assert_has(
        run["reply"].clone(),
        &[
            r#"["fulfilled","refund({\"amount\":2}) was not made: a person rejected it"#,
            "Not that one",
            r#"refund({\"amount\":3}) ran as refund({\"amount\":30})"#,
        ],
    );
    fixture.assert_replays(&run);
}

#[test]
fn python_gathers_approvals_too() {
    let fixture = coding(&GATED.replace("true", "python"));
    let code = "async def pay(n):\n  return await tools.refund(amount=await tools.double(n=n))
await asyncio.gather(*[pay(n) for n in (1, 2)])
try:\n  await tools.refund(amount=9)\nexcept Error as error:\n  return error.kind";
    let paused = tenon(&fixture, 3, &["run", "w", &program(code), "--id", "r"]);
    assert_eq!(pending(&paused).as_array().unwrap().len(), 2);
    tenon(&fixture, 3, &["resume", "r", "--approve"]);
    assert_eq!(tenon(&fixture, 0, &["resume", "r", "--reject"])["reply"], "denied");
    assert_eq!(amounts(&fixture), [2, 4]);
    tenon(&fixture, 0, &["replay", "r"]);
}

#[test]
fn a_question_and_an_approval_can_be_answered_in_either_order() {
    for is_question_first in [true, false] {
        let fixture = Fixture::new(&[REFUND, DOUBLE, ASK]);
        fixture.agent(&GATED.replace("double,", "double, ask,"));
        let code = "await Promise.all([tools.ask().then((n) => tools.double({n})).then((amount) => tools.refund({amount})),
            tools.refund({amount: 1}).then(() => tools.double({n: 0}))]); return 'both'";
        let mut run = fixture.run(3, &program(code));
        assert_eq!(column(&run["pauses"], "kind"), json!(["input", "approval"]));
        while let Some(pauses) = run["pauses"].as_array().filter(|pauses| !pauses.is_empty()) {
            let pause =
                pauses.iter().find(|it| (it["kind"] == "input") == is_question_first).unwrap_or(&pauses[0]);
            let answer = if pause["kind"] == "input" { "21" } else { "--approve" };
            run = fixture
                .project
                .tenon(&["resume", text(&run["run_id"]), "--pause", text(&pause["id"]), answer, "--json"])
                .json();
        }
        assert_eq!((text(&run["reply"]), amounts(&fixture)), ("both", vec![1, 42]));
        fixture.assert_replays(&run);
    }
}

/// The seed chooses each task's steps, some of which are timers, and so the order in which calls are made.
#[test]
fn any_mix_of_calls_and_timers_makes_each_call_once() {
    let fixture = coding(GATED);
    for seed in 0..8 {
        let (rng, mut expected) = (&mut fastrand::Rng::with_seed(seed), amounts(&fixture));
        let mut step = |rng: &mut fastrand::Rng| match rng.u8(..5) {
            0 => format!("await new Promise((go) => setTimeout(go, {}));", rng.u8(..4)),
            1 => "await tools.double({n: Math.floor(Math.random() * 1e6)});".to_owned(),
            2 => "kv.set('a', crypto.randomUUID());".to_owned(),
            _ => {
                expected.push(expected.len() as u64);
                format!("await tools.refund({{amount: {}, order: crypto.randomUUID()}});", expected.len() - 1)
            }
        };
        let tasks: Vec<_> = (0..4)
            .map(|_| format!("(async () => {{ {} }})()", (0..4).map(|_| step(rng)).collect::<String>()))
            .collect();
        let message = program(&format!("await Promise.all([{}]); return 'all'", tasks.join(",")));
        let mut run =
            fixture.project.tenon(&["run", "w", &message, "--thread", &format!("t{seed}"), "--json"]).json();
        while let Some(pause) = run["pauses"][0]["id"].as_str() {
            run = fixture
                .project
                .tenon(&["resume", text(&run["run_id"]), "--pause", pause, "--approve", "--json"])
                .json();
        }
        assert_eq!((&run["reply"], amounts(&fixture)), (&json!("all"), expected), "seed {seed}: {run}");
        fixture.assert_replays(&run);
    }
}

#[test]
fn a_kill_in_a_loop_repeats_no_call() {
    let (sender, reached) = mpsc::channel();
    let fixture = Fixture::with_servers(&[REFUND], Prompt::obey, move |request| {
        while request.body.contains('3') {
            sender.send(()).unwrap();
            thread::park();
        }
        Some(Response::ok("paid"))
    });
    fixture.agent("code_mode: true, tools: [refund]");
    let code = "const all = await Promise.all([1, 2].map((amount) => tools.refund({amount})));
        for (const amount of [3, 4]) all.push(await tools.refund({amount}));\nreturn all.join()";
    let mut child = fixture.project.spawn(&["run", "w", &program(code), "--id", "r"]);
    wait_until("the request is in flight", || reached.try_recv().is_ok());
    child.kill().unwrap();
    child.wait().unwrap();
    let paused = fixture.project.json(3, &["resume", "r"]);
    assert_eq!(paused["pauses"][0]["kind"], "unknown_outcome");
    assert_eq!(fixture.resume(0, &paused, &["--done", "by hand"])["reply"], "paid,paid,by hand,paid");
    assert_eq!((amounts(&fixture), fixture.prompts().len()), (vec![1, 2, 3, 4], 2));
}

#[test]
fn a_retried_turn_neither_asks_nor_pays_again() {
    let is_first = first_time();
    let fixture =
        Fixture::with_model(&[REFUND, DOUBLE], move |prompt| match prompt.round() == 1 && is_first() {
            true => error(500, "server_error", "try later"),
            false => prompt.obey(),
        });
    fixture.flow(&format!("id: a, type: agent, retry: {{max_attempts: 2, backoff_ms: 1}}, data: {{output_key: reply, {GATED}}}, next: end"));
    let code = "return (await Promise.all([1, 2].map((amount) => tools.refund({amount, order: crypto.randomUUID()})))).length";
    let paused = fixture.run(3, &program(code));
    assert_eq!(fixture.resume(0, &paused, &["--approve"])["reply"], "2");
    assert_eq!(amounts(&fixture), [1, 2]);
}

#[test]
fn nobody_is_asked_about_the_calls_of_a_failed_program() {
    let fixture = coding(GATED);
    let run = fixture.run(0, &program("await Promise.all([tools.refund({amount: 1}), tools.double({})])"));
    assert_has(run["reply"].clone(), &["does not fit its schema"]);
    assert_eq!(amounts(&fixture), [0; 0]);
    fixture.assert_replays(&run);
}

#[test]
fn a_rejection_and_a_deadline_choose_the_nodes_handle() {
    let fixture = coding("");
    let write = |timeout_ms: u32| {
        fixture.flow(&format!(
            "id: a, type: agent, timeout_ms: {timeout_ms}, data: {{{GATED}}}, next: {{default: end, rejected: no, timeout: late}}
             id: no, type: stop, data: {{reply: rejected}}
             id: late, type: stop, data: {{reply: late}}"
        ))
    };
    let message = program("await tools.refund({amount: 1}).catch(() => {})");
    let paused = write(60_000).run(3, &message);
    assert_eq!(fixture.resume(0, &paused, &["--reject"])["reply"], "rejected");
    let paused = write(3000).run(3, &message);
    thread::sleep(std::time::Duration::from_millis(3100));
    assert_eq!(fixture.resume(0, &paused, &[])["reply"], "late");
    assert_eq!(amounts(&fixture), [0; 0]);
}

#[test]
fn a_python_call_that_waits_for_approval_outlives_a_question_and_a_timeout() {
    let fixture = Fixture::new(&[REFUND, DOUBLE, ASK]);
    fixture.agent(&GATED.replace("double,", "ask,").replace("true", "python"));
    let code = "paid = tools.refund(amount=1)\nreturn [await tools.ask(), await paid]";
    let paused = tenon(&fixture, 3, &["run", "w", &program(code), "--id", "r"]);
    assert_eq!(column(&paused["pauses"], "kind"), json!(["input", "approval"]));
    tenon(&fixture, 3, &["resume", "r", "--pause", "p1", "7"]);
    assert_eq!(tenon(&fixture, 0, &["resume", "r", "--approve"])["reply"], r#"[7,"done 1"]"#);

    let code = "return await asyncio.wait_for(tools.refund(amount=2), 2)";
    tenon(&fixture, 3, &["run", "w", &program(code), "--id", "s"]);
    thread::sleep(std::time::Duration::from_millis(2100));
    assert_eq!(tenon(&fixture, 0, &["resume", "s", "--approve"])["reply"], "done 2");
}

#[test]
fn a_failed_program_waits_for_its_paused_calls() {
    let fixture = Fixture::new(&[REFUND, DOUBLE, ASK]);
    fixture.agent(&GATED.replace("double,", "ask,"));
    let code = "await Promise.all([tools.ask().then(() => null.x), tools.refund({amount: 1})])";
    let paused = fixture.run(3, &program(code));
    let paused = fixture.resume(3, &paused, &["--pause", "p1", "7"]);
    let run = fixture.resume(0, &paused, &["--approve"]);
    assert_has(run["reply"].clone(), &["TypeError", "ask ×1, refund ×1"]);
    assert_eq!((amounts(&fixture), &run["pauses"]), (vec![1], &json!([])));
}
