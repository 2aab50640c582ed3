//! What a release stored still opens whole, and its runs go on. The samples are never written again.
//!
//! `version-1/record.py` says how they were made. Several runs had already sent something that is
//! now worded otherwise: a rounded id, a webhook's body, a model's request.

mod fixture;

use serde_json::{Value, json};

use self::fixture::{Samples, Source};
use crate::support::{Project, Request, assert_has};

const MODEL: &str = "/v1/chat/completions";

fn paths(sent: &[Request]) -> Vec<&str> {
    sent.iter().map(|request| request.path.as_str()).collect()
}

fn body(request: &Request) -> Value {
    serde_json::from_str(&request.body).unwrap()
}

fn exact_id() -> Value {
    json!(7_302_145_598_120_334_817_u64)
}

#[test]
fn the_local_store_of_version_1_goes_on() {
    everything_goes_on(&Samples::open(Source::LocalStore));
}

#[test]
fn a_backup_of_version_1_goes_on() {
    everything_goes_on(&Samples::open(Source::Backup));
}

#[test]
fn a_database_of_version_1_goes_on() {
    everything_goes_on(&Samples::open(Source::Dump));
}

#[test]
fn runs_of_version_1_are_upgraded_and_go_on_under_a_profile() {
    let mut samples = Samples::open(Source::LocalStore);
    samples.project.write("tenon.prod.toml", "# The same settings");
    for file in std::fs::read_dir(samples.project.path().join("workflows")).unwrap() {
        let path = file.unwrap().path();
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + "\n# Edited\n").unwrap();
    }
    let sent = samples.sent_by(|| {
        let report = samples.tenon(&["--profile", "prod", "runs", "upgrade", "--json"]).json();
        let moved = json!(["branch", "files", "gated", "js", "lost", "python", "sleeping"]);
        assert_eq!(report["upgraded"], moved, "{report:#}");
        // This request has the target of the recorded one, which is all that format 1 lets a resume compare.
        let path = samples.project.path().join("workflows/lost.yaml");
        let before = std::fs::read_to_string(&path).unwrap();
        samples.project.write("workflows/lost.yaml", before.replace("path: lost", "path: 'lost?again'"));
        assert_has(
            samples.json(1, &["runs", "upgrade", "lost"])["left"][0]["reason"].take(),
            &["another request"],
        );
        samples.project.write("workflows/lost.yaml", before);
    });
    assert!(sent.is_empty(), "{sent:?}");
    samples.resume("paused", &["branch", "yes", "--pause", "p1", "--profile", "prod"]);
    samples.tenon(&["resume", "branch", "yes", "--profile", ""]).expect(2);
    samples.profile = "prod";
    samples.resume("completed", &["branch", "yes"]);
    bodies_go_on(&samples);
    approvals_go_on(&samples);
    stopped_runs_go_on(&samples);
    attachments_are_kept(&samples);
    assert!(samples.json(0, &["runs", "usage"])["models"]["unknown"]["runs"].as_u64() > Some(0));
}

fn everything_goes_on(samples: &Samples) {
    assert_eq!(samples.json(0, &["runs", "list"]).as_array().unwrap().len(), 14);
    for run in ["js", "python", "branch", "gated", "agent", "edited", "done", "failed"] {
        let sent = samples.sent_by(|| _ = samples.tenon(&["replay", run]).expect(0));
        assert!(sent.is_empty(), "{run}: {sent:?}");
    }
    // The finished runs go, and must take nothing that the others need.
    samples.tenon(&["runs", "prune"]).expect(0);
    bodies_go_on(samples);
    branches_go_on(samples);
    approvals_go_on(samples);
    stopped_runs_go_on(samples);
    attachments_are_kept(samples);
    tenants_go_on(samples);
}

fn bodies_go_on(samples: &Samples) {
    for (run, path) in [("js", "/js/after"), ("python", "/python/after"), ("bundled", "/js/after")] {
        let sent = samples.sent_by(|| _ = samples.resume("completed", &[run, "yes"]));
        assert_eq!(paths(&sent), [path], "{run}");
        assert_eq!(body(&sent[0])["answer"], "yes");
        assert_eq!(sent[0].header("authorization"), (run == "js").then_some("Bearer the-shops-own-key"));
        samples.tenon(&["replay", run]).expect(0);
    }
    // The project and the bundle each count in key-value data of their own.
    for workflow in ["js", "js.tenon"] {
        let id = format!("again-{workflow}");
        samples.json(3, &["run", workflow, "--id", &id, "--state", r#"{"id": 1}"#]);
        let sent = samples.sent_by(|| _ = samples.resume("completed", &[&id, "yes"]));
        assert_eq!(body(&sent[0])["count"], 2);
    }
}

fn branches_go_on(samples: &Samples) {
    let sent = samples.sent_by(|| {
        samples.resume("paused", &["branch", "yes", "--pause", "p1"]);
        let run = samples.resume("completed", &["branch", "yes"]);
        assert_eq!(run["state"]["tool_result"]["result"], "YES");
    });
    assert!(sent.is_empty(), "{sent:?}");
    assert_eq!(samples.json(0, &["tool", "call", "loud/shout", r#"{"text": "locked"}"#])["result"], "LOCKED");
}

fn approvals_go_on(samples: &Samples) {
    let sent = samples.sent_by(|| _ = samples.resume("completed", &["agent", "--approve"]));
    assert_eq!(paths(&sent), ["/refund", MODEL]);
    assert_eq!(body(&sent[0])["amount"], 5);
    assert_has(&*sent[1].body, &["north", "I am Ana", "The letter says hello.", "A refund, please"]);
    assert_has(samples.tenon(&["transcript", "ana"]).expect(0).stdout, &["I am Ana", "A refund, please"]);

    let sent = samples.sent_by(|| _ = samples.resume("completed", &["edited", "yes"]));
    assert_eq!(paths(&sent), ["/refund", MODEL]);
    assert_eq!(body(&sent[0])["amount"], 200);

    // The body had rounded the id before it asked, and what is sent is what the person was shown.
    let shown = samples.json(3, &["resume", "gated"])["pauses"][0]["pending_tools"][0]["arguments"].take();
    assert_ne!(shown["id"], exact_id());
    let sent = samples.sent_by(|| _ = samples.resume("completed", &["gated", "--approve"]));
    assert_eq!(sent.iter().map(body).collect::<Vec<_>>(), [shown]);
}

fn stopped_runs_go_on(samples: &Samples) {
    let sent = samples.sent_by(|| {
        let warning = samples.resume("completed", &["failed"])["warnings"][0]["message"].take();
        assert_has(warning, &["POST http://shop.test/failed", "not sent again"]);
    });
    assert_eq!(paths(&sent), ["/ready"]);
    let sent = samples.sent_by(|| _ = samples.resume("completed", &["lost", "--done", "{}"]));
    assert!(sent.is_empty(), "{sent:?}");
    let sent = samples.sent_by(|| _ = samples.resume("completed", &["sleeping"]));
    assert_eq!(paths(&sent), ["/woke"]);
}

fn attachments_are_kept(samples: &Samples) {
    let sent = samples.sent_by(|| _ = samples.resume("completed", &["files", "yes"]));
    assert_has(&*sent[0].body, &["The receipt says 12.50."]);
}

fn tenants_go_on(samples: &Samples) {
    let (server, token) = samples.serve();
    let acme = server.with_token(&token);
    assert_eq!(acme.post(200, "/api/tools/double/call", json!({ "input": { "n": 21 } }))["result"], 42);
    let sent = samples.sent_by(|| {
        let resume = "/api/runs/greeting/resume";
        let mut run = acme.post(200, resume, json!({ "message": "Cy" }));
        if samples.doubt(&run).is_some() {
            let added = samples.json(0, &["token", "add", "desk", "--tenant", "acme", "--scope", "approve"]);
            run = server.with_token(added["token"].as_str().unwrap()).post(
                200,
                resume,
                json!({ "retry": true }),
            );
        }
        assert_eq!(run["reply"], "Greeted", "{run:#}");
    });
    assert_eq!((paths(&sent), &*sent[0].body), (vec!["/acme"], "Cy"));
    assert_eq!(sent[0].header("authorization"), Some("Bearer the-tenants-own-key"));
}

#[test]
fn an_exported_run_of_version_1_replays_and_still_shows_an_edit() {
    let samples = Samples::open(Source::LocalStore);
    assert_eq!(samples.json(0, &["replay", "done.jsonl"])["reply"], "Noted.");
    samples.project.write("agents/clerk.yaml", "instructions: Be brief.\ntools: [tool:note, tool:refund]");
    assert_eq!(samples.json(1, &["replay", "done.jsonl"])["error"]["kind"], "diverged");
}

#[test]
fn after_an_edit_a_person_says_whether_a_request_of_version_1_was_the_same_one() {
    let samples = Samples::open(Source::LocalStore);
    samples
        .project
        .write("nodes/send.yaml", "body: |\n  await fetch('http://shop.test/failed', {method: 'POST'})");
    let sent = samples.sent_by(|| {
        let pause = samples.resume("paused", &["failed", "--latest"])["pauses"][0].take();
        assert_eq!(pause["kind"], "unknown_outcome");
        assert_eq!(pause["request"]["body"], r#"{"id":7302145598120334000}"#);
    });
    assert!(sent.is_empty(), "{sent:?}");
    let sent = samples.sent_by(|| _ = samples.resume("completed", &["failed", "--retry"]));
    assert_eq!(paths(&sent), ["/failed"]);
}

#[test]
fn a_journal_of_a_later_format_is_refused() {
    let samples = Samples::open(Source::LocalStore);
    let journal = std::fs::read_to_string(samples.project.path().join("done.jsonl")).unwrap();
    samples.project.write("later.jsonl", journal.replacen(r#"{"start":{"#, r#"{"start":{"format":99,"#, 1));
    assert_has(samples.tenon(&["replay", "later.jsonl"]).expect(2).stderr, &["format 99", "upgrade Tenon"]);
}

/// The backup holds a finished run and a paused one of a node that counts in `kv` and then asks,
/// and one turn of a chat.
#[test]
fn a_backup_of_version_1_needs_none_of_its_definitions() {
    let project = Project::new(&[("nodes/ticket.yaml", "body: state.set('last', await kv.get('last'))")]);
    project.write("backup", include_bytes!("version-1/early-backup.tenon"));
    project.tenon(&["runs", "restore", "backup"]).expect(0);

    assert_eq!(project.json(0, &["runs", "list"]).as_array().unwrap().len(), 3);
    assert_eq!(project.json(0, &["replay", "done"])["reply"], "1: first");
    assert_eq!(project.json(0, &["resume", "paused", "second"])["reply"], "2: second");
    assert_has(project.tenon(&["transcript", "talk"]).expect(0).stdout, &["hello there"]);
    assert_eq!(project.json(0, &["node", "call", "ticket"])["state"]["last"], 2);
}
