//! A file lasts as long as something names it, and a deleted thread leaves nothing behind.

use std::fs;

use serde_json::{Value, json};

use crate::agents::fixture::{Fixture, column, text};
use crate::sandbox::files_under;
use crate::serve::fixture::Served;
use crate::support::postgres::Postgres;
use crate::support::{assert_has, wait_until};

const FILES: &[(&str, &str)] = &[("note.txt", "PRIVATE note"), ("agents/a.yaml", "instructions: Help")];
const ASKS_TWICE: &str = "
    id: a, type: human, data: {prompt: 'File?'}, next: b
    id: b, type: human, data: {prompt: 'Sure?'}, next: c
    id: c, type: agent, next: end";

/// Runs a test on the local store, and then on a database, whose URL it is given.
fn on_both_stores(test: impl Fn(&Fixture, Option<&str>)) {
    test(&Fixture::new(FILES), None);
    let (fixture, url) = (Fixture::new(FILES), Postgres::shared().database());
    test(fixture.settings(&format!("store = '{url}'")), Some(&url));
}

fn prune(fixture: &Fixture) -> Value {
    fixture.project.json(0, &["runs", "prune"])["runs"].take()
}

/// Whether any file or row of the store holds this text.
fn is_stored(fixture: &Fixture, url: Option<&str>, text: &str) -> bool {
    let Some(url) = url else {
        let contents = files_under(&fixture.project.path().join(".tenon")).into_iter().flat_map(fs::read);
        return contents.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(text));
    };
    let all = "SELECT entries FROM tenon.batches UNION ALL SELECT key || value FROM tenon.kv
        UNION ALL SELECT content FROM tenon.blobs";
    let sql = format!("SELECT count(*) FROM ({all}) AS stored WHERE position('{text}' IN entries) > 0");
    Postgres::shared().sql(url, &sql) != "0"
}

#[track_caller]
fn assert_model_saw_the_note(fixture: &Fixture) {
    assert_has(fixture.last_prompt().0.to_string(), &["PRIVATE note"]);
}

#[test]
fn a_file_given_on_resume_is_kept_by_its_run_and_by_a_fork_and_goes_with_the_last() {
    on_both_stores(|fixture, url| {
        fixture.flow(ASKS_TWICE);
        let first = fixture.project.json(3, &["run", "w", "Hi", "--attach", "note.txt"]);
        let second = fixture.resume(3, &fixture.run(3, "Hi"), &["Here", "--attach", "note.txt"]);
        let fork = fixture.project.json(3, &["runs", "fork", text(&first["run_id"]), "--from", "1"]);
        fixture.project.json(0, &["runs", "cancel", text(&first["run_id"])]);
        assert_eq!(prune(fixture), 1);
        // Only an answer with files replaces `attachments`.
        let forked = fixture.resume(3, &fork, &["None"])["state"]["attachments"].clone();
        fixture.project.json(0, &["runs", "cancel", text(&second["run_id"])]);
        assert_eq!(prune(fixture), 1);
        assert!(is_stored(fixture, url, "PRIVATE note"), "{forked}");

        let third = fixture.resume(3, &fixture.run(3, "Hi"), &["Here", "--attach", "note.txt"]);
        fixture.project.json(0, &["runs", "cancel", text(&fork["run_id"])]);
        assert_eq!(prune(fixture), 1);
        assert!(is_stored(fixture, url, "PRIVATE note"));
        fixture.project.json(0, &["runs", "cancel", text(&third["run_id"])]);
        assert_eq!(prune(fixture), 1);
        assert!(!is_stored(fixture, url, "PRIVATE note"));
    });
}

#[test]
fn a_file_entry_in_kv_or_in_a_first_state_keeps_its_file() {
    on_both_stores(|fixture, url| {
        let body = "if (state.has('attachments')) kv.set('kept', state.get('attachments'));
            else { state.set('kept', kv.get('kept')); kv.delete('kept'); }";
        fixture.write("nodes/keep.json", &json!({ "body": body }).to_string());
        fixture.flow("id: a, type: keep, next: end");
        fixture.project.json(0, &["run", "w", "Hi", "--attach", "note.txt"]);
        assert_eq!(prune(fixture), 1);
        let kept = fixture.run(0, "Hi")["state"]["kept"].take();

        let asks = "id: a, type: human, data: {prompt: 'Sure?'}, next: b
            id: b, type: set_state, data: {key: attachments, from_key: kept}, next: c
            id: c, type: agent, next: end";
        let paused = fixture.flow(asks).run_with(3, "Hi", json!({ "kept": kept }));
        assert_eq!(prune(fixture), 1);
        fixture.resume(0, &paused, &["Yes"]);
        assert_model_saw_the_note(fixture);
        assert_eq!(prune(fixture), 1);
        assert!(!is_stored(fixture, url, "PRIVATE note"));
    });
}

#[test]
fn a_thread_keeps_its_files_until_it_is_deleted() {
    on_both_stores(|fixture, url| {
        fixture.project.json(0, &["chat", "a", "Read", "--thread", "t", "--attach", "note.txt"]);
        assert_eq!(prune(fixture), 1);
        fixture.chat(0, "Again");
        assert_model_saw_the_note(fixture);
        assert_eq!(prune(fixture), 1);
        assert_eq!(fixture.project.json(0, &["threads", "delete", "t"])["turns"], 2);
        assert!(!is_stored(fixture, url, "PRIVATE"));
    });
}

#[test]
fn a_deleted_thread_empties_its_runs_and_no_others() {
    on_both_stores(|fixture, url| {
        let project = &fixture.project;
        let chat = ["chat", "a", "PRIVATE words", "--thread", "t", "--attach", "note.txt", "--id", "chat"];
        let usage = project.json(0, &chat)["usage"].take();
        fixture.flow(ASKS_TWICE);
        project.json(3, &["run", "w", "PRIVATE question", "--thread", "t", "--id", "paused"]);
        project.json(3, &["runs", "fork", "paused", "--from", "1"]);
        project
            .json(3, &["run", "w", "Hi", "--id", "other", "--thread", "t2", "--state", r#"{"thread":"t"}"#]);
        fixture.flow("id: a, type: delay, data: {seconds: 600}, next: end");
        let mut live = project.spawn(&["run", "w", "PRIVATE wait", "--thread", "t", "--id", "live"]);
        wait_until("it runs", || project.json(0, &["runs", "list", "--status", "running"]) != json!([]));

        assert_eq!(project.json(0, &["threads", "delete", "t"])["turns"], 1);
        assert!(!live.wait().unwrap().success());
        assert_eq!(
            column(&project.json(0, &["runs", "list", "--status", "paused"]), "run_id"),
            json!(["other"])
        );
        let (repeated, asked) = (project.json(0, &chat), fixture.prompts().len());
        assert_eq!((&repeated["usage"], &repeated["reply"], asked), (&usage, &json!(""), 1));
        assert!(!is_stored(fixture, url, "PRIVATE"));
        if url.is_none() {
            project.json(0, &["runs", "backup", "backup"]);
            let backup = fs::read(project.path().join("backup")).unwrap();
            assert!(!String::from_utf8_lossy(&backup).contains("PRIVATE"));
        }
        project.json(3, &["resume", "other", "Yes"]);
    });
}

#[test]
fn an_upload_that_no_run_names_is_pruned_after_a_day() {
    on_both_stores(|fixture, url| {
        let served = Served::start(&fixture.project, &[]);
        served.send("POST /api/attachments?name=a.txt", &[], "PRIVATE upload").json(201);
        prune(fixture);
        assert!(is_stored(fixture, url, "PRIVATE upload"));
        if let Some(url) = url {
            Postgres::shared().sql(url, "UPDATE tenon.blobs SET leased_ms = leased_ms - 25 * 3600000");
        } else {
            let lease = &files_under(&fixture.project.path().join(".tenon/store/leases"))[0];
            let yesterday = std::time::SystemTime::now() - std::time::Duration::from_secs(25 * 3600);
            fs::File::open(lease).unwrap().set_modified(yesterday).unwrap();
        }
        prune(fixture);
        assert!(!is_stored(fixture, url, "PRIVATE upload"));
    });
}
