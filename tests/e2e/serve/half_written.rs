//! No file that is half written, empty or briefly missing widens access or changes a destination.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::fixture::Served;
use crate::agents::fixture::{Fixture, REFUND, text};
use crate::support::assert_has;

const PAY: &str = "id: t, type: tool, data: {tool_ref: refund, parameters: {amount: 5}}, next: end";
const GATED_LAST: &str = "type: webhook\nconfig: {url: '$SHOP/refund'}\nrequire_approval: true\n";
/// The last table says which provider gets a prompt.
const PRIVATE: &str = "[providers.private]\nbase_url = '$SHOP/v1'\nmax_retries = 0\n";
const CHOICE: &str = "[model]\nprovider = 'private'\nname = 'm'\n";

/// The ways in which programs write a file again. Each stops for `meanwhile` after `cut` bytes.
type Rewrite = fn(&Path, &str, usize, &dyn Fn());
const REWRITES: [Rewrite; 4] = [
    // As `cp` does.
    |path, text, cut, meanwhile| {
        let mut file = File::create(path).unwrap();
        file.write_all(&text.as_bytes()[..cut]).unwrap();
        meanwhile();
        file.write_all(&text.as_bytes()[cut..]).unwrap();
    },
    // As a script with `>` and then `>>` does.
    |path, text, cut, meanwhile| {
        fs::write(path, &text[..cut]).unwrap();
        meanwhile();
        File::options().append(true).open(path).unwrap().write_all(&text.as_bytes()[cut..]).unwrap();
    },
    |path, text, _, meanwhile| {
        fs::write(path, "").unwrap();
        meanwhile();
        fs::write(path, text).unwrap();
    },
    // As `git checkout` does.
    |path, text, _, meanwhile| {
        fs::remove_file(path).unwrap();
        meanwhile();
        fs::write(path, text).unwrap();
    },
];

/// Gives what `request` answers when it begins in the middle of each kind of rewriting.
fn during_rewrites(
    fixture: &Fixture,
    file: &str,
    cut_at: &str,
    request: impl Fn() -> Value + Sync,
) -> Vec<Value> {
    let path = fixture.project.path().join(file);
    let text = fs::read_to_string(&path).unwrap();
    let during = |rewrite: &Rewrite| {
        thread::scope(|scope| {
            let asking = std::cell::OnceCell::new();
            rewrite(&path, &text, text.find(cut_at).unwrap(), &|| {
                asking.get_or_init(|| scope.spawn(&request));
                thread::sleep(Duration::from_millis(300));
            });
            asking.into_inner().unwrap().join().unwrap()
        })
    };
    REWRITES.iter().map(during).collect()
}

fn run(server: &Served) -> Value {
    let reply = server.send("POST /api/runs", &[], json!({ "workflow": "w", "message": "Hi" }).to_string());
    serde_json::from_slice(&reply.bytes()).unwrap()
}

fn private_model() -> Fixture {
    let fixture = Fixture::new(&[]);
    fixture.flow("id: a, type: llm, next: end");
    let usual = "[providers.openai]\nbase_url = '$MODEL/v1'\napi_key = 'test'\n";
    fixture.write("tenon.toml", &format!("{usual}{PRIVATE}{CHOICE}"));
    fixture
}

#[test]
fn an_approval_holds_while_the_settings_are_written_again() {
    let fixture = Fixture::new(&[REFUND]);
    fixture.settings("require_approval = ['refund']").flow(PAY);
    let server = Served::start(&fixture.project, &[]);
    for run in during_rewrites(&fixture, "tenon.toml", "require_approval", || run(&server)) {
        assert_eq!(run["status"], "paused", "{run}");
    }
    assert_eq!(fixture.orders(), json!([]));
}

#[test]
fn a_prompt_keeps_its_provider_while_the_settings_are_written_again() {
    let fixture = private_model();
    let server = Served::start(&fixture.project, &[]);
    during_rewrites(&fixture, "tenon.toml", "[model]", || run(&server));
    assert_eq!((fixture.shop.requests().len(), fixture.model.requests().len()), (REWRITES.len(), 0));
}

#[test]
fn a_command_waits_for_settings_that_are_briefly_empty_or_missing() {
    let fixture = private_model();
    let (path, run) = (fixture.project.path().join("tenon.toml"), ["run", "w", "Hi"]);
    let text = fs::read_to_string(&path).unwrap();
    fixture.project.tenon(&run);
    for rewrite in &REWRITES[2..] {
        let running = std::cell::OnceCell::new();
        rewrite(&path, &text, 0, &|| {
            running.get_or_init(|| fixture.project.spawn(&run));
            thread::sleep(Duration::from_millis(500));
        });
        running.into_inner().unwrap().wait().unwrap();
    }
    assert_eq!(fixture.shop.requests().len(), 3);

    fs::remove_file(&path).unwrap();
    assert_has(fixture.project.tenon(&run).expect(2).stderr, &["empty or missing"]);
    fixture.project.write("tenon.toml", "# No settings.").tenon(&["check"]).expect(0);
}

#[test]
fn an_approval_holds_while_its_definition_is_written_again() {
    let fixture = Fixture::new(&[(REFUND.0, GATED_LAST)]);
    fixture.flow(PAY);
    let server = Served::start(&fixture.project, &[]);
    let runs = during_rewrites(&fixture, REFUND.0, "require_approval", || run(&server));
    assert!(runs[..3].iter().all(|run| run["status"] == "paused"), "{runs:?}");
    assert_eq!(fixture.orders(), json!([]));
}

#[test]
fn a_name_does_not_fall_to_an_alias_while_its_file_is_replaced() {
    let other = ("tools/other.yaml", "aliases: [refund]\nbody: return 'the wrong tool'");
    let fixture = Fixture::new(&[(REFUND.0, GATED_LAST), other]);
    fixture.flow(PAY);
    let server = Served::start(&fixture.project, &[]);
    for run in during_rewrites(&fixture, REFUND.0, "require_approval", || run(&server)) {
        assert_eq!(run["status"], "paused", "{run}");
    }
}

#[test]
fn settings_that_stay_empty_or_missing_allow_nothing_until_they_say_something() {
    let fixture = private_model();
    let (server, path) = (Served::start(&fixture.project, &[]), fixture.project.path().join("tenon.toml"));
    let whole = fs::read(&path).unwrap();
    fs::write(&path, "").unwrap();
    assert_has(run(&server)["error"]["message"].clone(), &["empty or missing", "write a comment"]);
    fs::remove_file(&path).unwrap();
    assert_has(run(&server)["error"]["message"].clone(), &["empty or missing"]);
    fs::write(&path, whole).unwrap();
    run(&server);
    assert_eq!((fixture.shop.requests().len(), fixture.model.requests().len()), (1, 0));
}

#[test]
fn deleting_the_end_of_a_file_is_an_edit_once_it_stays() {
    let fixture = Fixture::new(&[(REFUND.0, GATED_LAST)]);
    fixture.flow(PAY);
    let server = Served::start(&fixture.project, &[]);
    fixture.write(REFUND.0, &GATED_LAST.replace("require_approval: true\n", ""));
    assert_eq!(run(&server)["status"], "completed");
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_reads_no_file_whose_writer_has_stalled() {
    let fixture = private_model();
    let path = fixture.project.path().join("tenon.toml");
    let whole = fs::read_to_string(&path).unwrap();
    REWRITES[0](&path, &whole, whole.find("[model]").unwrap(), &|| {
        assert_has(fixture.project.tenon(&["run", "w", "Hi"]).expect(2).stderr, &["still writing"]);
    });
    assert!(fixture.model.requests().is_empty());
}

#[test]
fn a_grant_that_comes_with_an_approval_is_not_used_by_a_call_that_began_without() {
    let body = "body: |\n  await host.ask('Ready?'); await fetch('$SHOP', {method: 'POST', body: '1'})";
    let fixture = Fixture::new(&[("tools/pay.yaml", body)]);
    fixture.flow("id: t, type: tool, data: {tool_ref: pay}, next: end");
    let paused = fixture.run(3, "");
    fixture.settings("require_approval = ['pay']\n[grants.pay]\nhttp = ['$SHOP']");
    assert_has(text(&fixture.resume(1, &paused, &["yes"])["error"]["message"]), &["began before", "resume"]);
    assert_eq!(fixture.resume(3, &paused, &[])["pauses"][0]["kind"], "approval");
    assert_eq!(fixture.orders(), json!([]));
    fixture.resume(0, &paused, &["--approve"]);
    assert_eq!(fixture.orders(), json!([1]));
}
