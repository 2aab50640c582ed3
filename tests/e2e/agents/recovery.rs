//! A turn that is killed, retried or replayed repeats no effect.

use std::sync::mpsc;
use std::{fs, thread};

use serde_json::json;

use super::fixture::{CALL_REFUND, Fixture, REFUND, assert_fields, column, first_time, text};
use super::model::{Prompt, error};
use crate::support::{Response, assert_has, wait_until};

const TWO_ROUNDS: &str = "call refund {\"amount\":1}\n\ncall refund {\"amount\":2}";

/// Holds a server's answer back for good, and says that it does.
fn hang(reached: &mpsc::Sender<()>) -> ! {
    reached.send(()).unwrap();
    loop {
        thread::park();
    }
}

fn kill_at(fixture: &Fixture, reached: &mpsc::Receiver<()>) {
    let mut child = fixture.project.spawn(&["run", "w", TWO_ROUNDS, "--id", "r", "--thread", "t"]);
    wait_until("the request is in flight", || reached.try_recv().is_ok());
    child.kill().unwrap();
    child.wait().unwrap();
}

/// Its model fails once, when it is first asked after this many rounds.
fn failing_after(rounds: usize, model: impl Fn(&Prompt) -> Response + Send + Sync + 'static) -> Fixture {
    let is_first = first_time();
    Fixture::with_model(&[REFUND], move |prompt| match prompt.round() == rounds && is_first() {
        true => error(500, "server_error", "try later"),
        false => model(prompt),
    })
}

#[test]
fn after_a_kill_only_the_model_call_in_flight_is_sent_again() {
    let ((sender, reached), is_first) = (mpsc::channel(), first_time());
    let fixture = Fixture::with_model(&[REFUND], move |prompt| match prompt.round() == 1 && is_first() {
        true => hang(&sender),
        false => prompt.obey(),
    });
    kill_at(fixture.agent("tools: [refund], instructions: 'It is {{__studio_now}}.'"), &reached);
    let run = fixture.project.json(0, &["resume", "r"]);
    assert_eq!(fixture.prompts().iter().map(Prompt::round).collect::<Vec<_>>(), [0, 1, 1, 2]);
    assert_eq!(column(&fixture.orders(), "amount"), json!([1, 2]));
    assert_fields(&run, json!({"reply": "done 2", "usage.total_tokens": 3300}));
    assert_fields(
        &fixture.project.json(0, &["transcript", "t"]),
        json!({"0.turns.0.number": 1, "0.turns.1": null}),
    );
    fixture.assert_replays(&run);
}

#[test]
fn after_a_kill_a_person_settles_the_post_in_flight() {
    let (sender, reached) = mpsc::channel();
    let fixture =
        Fixture::with_servers(&[REFUND], Prompt::obey, move |request| match request.body.contains('2') {
            true => hang(&sender),
            false => Some(Response::ok("paid")),
        });
    kill_at(fixture.agent("tools: [refund]"), &reached);
    let paused = fixture.project.json(3, &["resume", "r"]);
    assert_eq!(paused["pauses"][0]["kind"], "unknown_outcome");
    assert_eq!(fixture.resume(0, &paused, &["--done", "paid by hand"])["reply"], "paid by hand");
    assert_eq!((fixture.prompts().len(), fixture.shop.requests().len()), (3, 2));
}

#[test]
fn a_retried_turn_keeps_its_post_its_approval_and_the_replies_that_led_there() {
    let fixture = failing_after(1, Prompt::obey);
    let paused = fixture.agent("tools: [refund], require_tool_approval: true, retry: 1").run(3, CALL_REFUND);
    let run = fixture.resume(0, &paused, &["--approve"]);
    assert_eq!(fixture.prompts().iter().map(Prompt::round).collect::<Vec<_>>(), [0, 1, 1]);
    assert_eq!((text(&run["reply"]), fixture.shop.requests().len()), ("done 1", 1));
    fixture.assert_replays(&run);
}

#[test]
fn a_resumed_turn_keeps_its_post_though_its_thread_has_gone_on() {
    let fixture = failing_after(1, Prompt::obey);
    let failed = fixture.write("agents/a.yaml", "tools: [refund]").chat(1, CALL_REFUND);
    fixture.chat(0, "Hello?");
    assert_eq!(fixture.resume(0, &failed, &[])["reply"], "done 1");
    assert_eq!((fixture.prompts().len(), fixture.shop.requests().len()), (4, 1));
}

#[test]
fn a_retried_turn_keeps_what_its_tools_read_before_the_post() {
    let fixture = failing_after(2, |prompt| match prompt.round() {
        0 => prompt.call("balance {}"),
        1 => prompt.call(&format!("refund {}", json!({"amount": 5, "order": prompt.results()[0]}))),
        _ => prompt.obey(),
    });
    fixture.write("tools/balance.yaml", "type: webhook\nconfig: {method: GET, url: '$SHOP/balance'}");
    fixture
        .settings("[grants.balance]\nhttp = ['$SHOP']")
        .agent("tools: [balance, refund], retry: 1")
        .run(0, "Pay");
    let methods: Vec<_> = fixture.shop.requests().into_iter().map(|request| request.method).collect();
    assert_eq!(methods, ["GET", "POST"]);
}

#[test]
fn a_corrected_turn_asks_anew_whether_each_tool_is_gated() {
    let fixture = failing_after(1, |prompt| match (prompt.round(), &*prompt.system()) {
        (0, "Pay.") => prompt.call(CALL_REFUND),
        _ => prompt.obey(),
    });
    fixture.write("tools/note.yaml", "type: webhook\nconfig: {url: '$SHOP/note'}");
    fixture.settings("require_approval = ['refund']\n[grants.note]\nhttp = ['$SHOP']");
    let failed = fixture.agent("tools: [note, refund]").run(1, "call note {}");
    let paused = fixture.agent("tools: [note, refund], instructions: Pay.").resume(3, &failed, &["--latest"]);
    assert_eq!((text(&paused["pauses"][0]["kind"]), fixture.orders()), ("approval", json!([{}])));
}

#[test]
fn a_retried_turn_that_takes_another_course_still_meets_the_gate() {
    let fixture = failing_after(2, |prompt| match (prompt.round(), &prompt.results()[..]) {
        (0, _) => prompt.call("balance {}"),
        (1, ["done 1"]) => prompt.call("note {}"),
        (1, _) => prompt.call(CALL_REFUND),
        _ => prompt.obey(),
    });
    fixture.write("tools/balance.yaml", "type: webhook\nconfig: {method: GET, url: '$SHOP/balance'}");
    fixture.write("tools/note.yaml", "type: webhook\nconfig: {url: '$SHOP/note'}");
    fixture
        .settings("require_approval = ['refund']\n[grants]\nbalance.http = ['$SHOP']\nnote.http = ['$SHOP']");
    let ran = fixture.agent("tools: [balance, note, refund], retry: 1").project.tenon(&["run", "w", "Pay"]);
    assert!(matches!(ran.code, Some(0 | 3)), "{}", ran.stderr);
    assert!(fixture.shop.requests().iter().all(|request| request.path != "/refund"), "{}", ran.stderr);
}

#[test]
fn a_corrected_prompt_reads_its_own_variables() {
    let fixture = failing_after(1, Prompt::obey);
    fixture.project.tenon(&["var", "set", "SHOP", "Acme", "--generic"]).expect(0);
    let failed = fixture.agent("tools: [refund]").run(1, CALL_REFUND);
    fixture.agent("tools: [refund], instructions: 'For {{var.SHOP}}.'").resume(0, &failed, &["--latest"]);
    assert_eq!((&*fixture.last_prompt().system(), fixture.shop.requests().len()), ("For Acme.", 1));
}

#[test]
fn a_model_is_told_when_a_failed_post_may_have_arrived() {
    let fixture = Fixture::with_servers(&[REFUND], Prompt::obey, |_| None);
    let run = fixture.agent("tools: [refund]").run(0, CALL_REFUND);
    assert_has(run["reply"].clone(), &["Error: ", "may have acted"]);
    assert_eq!(fixture.shop.requests().len(), 1);
}

#[test]
fn a_replay_needs_no_key_vault_grant_documents_or_settings() {
    let agent = "instructions: 'For {{var.SHOP}} at {{__studio_now}}'\napi_key: var:KEY\ntools: [refund, search, toolkit:calendar]";
    let fixture = Fixture::new(&[REFUND, ("agents/a.yaml", agent), ("tools/search.yaml", "type: rag")]);
    fixture.write("knowledge/faq/returns.md", "Returns take ten days.");
    fixture.project.tenon(&["var", "set", "SHOP", "Acme", "--generic"]).expect(0);
    fixture.project.tenon(&["var", "set", "KEY", "sk-replay-4711"]).expect(0);
    fixture.chat(0, "Hello");
    let run = fixture
        .chat(0, &format!("{CALL_REFUND}\ncall search {{\"query\":\"returns\"}}\ncall get_timestamp {{}}"));
    fixture.chat(0, "Goodbye");
    let transcript = fixture.project.json(0, &["transcript", "t"]);

    fixture.write("tenon.toml", "[providers.openai]\nbase_url = '$MODEL/v1'");
    fs::remove_file(fixture.project.path().join(".tenon/vault")).unwrap();
    fs::remove_dir_all(fixture.project.path().join("knowledge")).unwrap();
    fixture.assert_replays(&run);
    assert_eq!(fixture.project.json(0, &["transcript", "t"]), transcript);
}

#[test]
fn an_exported_run_tests_the_present_prompt() {
    let fixture = Fixture::new(&[REFUND, ("agents/a.yaml", "instructions: Be kind.\ntools: [refund]")]);
    let run = fixture.agent("agent_ref: a").run(0, CALL_REFUND);
    let chat = fixture.chat(0, CALL_REFUND);
    for (run, file) in [(&run, "run.jsonl"), (&chat, "chat.jsonl")] {
        fixture.project.tenon(&["runs", "export", text(&run["run_id"]), "-o", file]).expect(0);
        fixture.project.tenon(&["replay", file]).expect(0);
    }
    fixture.write("agents/a.yaml", "instructions: Be curt.\ntools: [refund]");
    for file in ["run.jsonl", "chat.jsonl"] {
        assert!(fixture.project.json(1, &["replay", file])["difference"].is_object());
    }
    assert_eq!((fixture.prompts().len(), fixture.shop.requests().len()), (4, 2));
}
