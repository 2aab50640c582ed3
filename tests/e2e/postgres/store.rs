//! The commands, against a database.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::durability::fixture::{Fixture, RUN, column, list};
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::{Project, assert_has, wait_until};

/// Puts `store` and a short lease before the project's other settings.
pub fn use_store(project: &Project, url: &str) {
    let others = std::fs::read_to_string(project.path().join("tenon.toml")).unwrap_or_default();
    project.write("tenon.toml", format!("store = '{url}'\nlease_seconds = 3\n{others}"));
}

#[test]
fn a_run_is_paused_in_one_folder_and_finished_listed_and_pruned_from_another() {
    let url = Postgres::shared().database();
    let body =
        "kv.set('n', kv.get('n', 0) + 1); state.set('reply', `${await host.ask('Sure?')} ${kv.get('n')}`);";
    let (fixture, elsewhere) = (Fixture::of_body(body, ""), Project::new(&[]));
    use_store(&fixture, &url);
    fixture.json(3, RUN);
    let resumed = elsewhere.command(&["resume", "r", "yes"]).env("TENON_STORE", &url).output().unwrap();
    assert_eq!(crate::support::CommandOutput::from(resumed).expect(0).stdout.trim(), "yes 1");
    assert_eq!(fixture.json(0, RUN)["reply"], "yes 1");
    fixture.json(0, &["replay", "r"]);

    fixture.json(3, &["run", "w", "--id", "waits"]);
    let pruned = fixture.json(0, &["runs", "prune"]);
    assert!(pruned["runs"] == 1 && pruned["bytes"].as_u64().unwrap() > 0, "{pruned}");
    assert_eq!(column(list(&fixture.json(0, &["runs", "list"])), "run_id"), json!(["waits"]));
    assert_eq!(fixture.json(0, &["resume", "waits", "no"])["reply"], "no 2");
    assert!(!fixture.path().join(".tenon/store").exists());
    // Each command gave its claim up before it exited.
    assert_eq!(Postgres::shared().sql(&url, "SELECT count(*) FROM pgmq.q_tenon_runs"), "0");
    assert_has(fixture.refusal(2, &["runs", "backup", "copy"]), &["pg_dump"]);
    assert_has(fixture.refusal(2, &["runs", "restore", "copy"]), &["pg_restore"]);
}

#[test]
fn a_killed_run_is_interrupted_when_its_lease_ends_and_repeats_nothing() {
    let fixture = Fixture::of_body("await post('/first'); await post('/second?hold');", "");
    use_store(&fixture, &Postgres::shared().database());
    fixture.run_until("/second").kill();
    wait_until("its lease ends", || fixture.status("r").unwrap() == "interrupted");
    assert_eq!(fixture.resume(3, &[])["pauses"][0]["kind"], "unknown_outcome");
    assert_eq!(fixture.paths(), ["/first", "/second"]);
}

#[test]
fn a_run_that_is_stopped_at_once_is_free_at_once() {
    let fixture = Fixture::of_body("await post('/slow?hold');", "");
    use_store(&fixture, &Postgres::shared().database());
    let mut running = fixture.run_until("/slow");
    let mut said = BufReader::new(running.child().stderr.take().unwrap()).lines();
    running.signal("INT");
    assert!(said.any(|line| line.unwrap().contains("Ctrl-C again")));
    running.signal("INT");
    assert_eq!(running.finish().code, Some(130));
    assert_eq!(fixture.resume(3, &[])["pauses"][0]["kind"], "unknown_outcome");
}

#[test]
fn a_run_is_cancelled_from_another_process_whether_its_own_lives_or_not() {
    for is_killed in [false, true] {
        let fixture = Fixture::of_body("await get('/slow?hold');", "");
        use_store(&fixture, &Postgres::shared().database());
        let mut running = fixture.run_until("/slow");
        if is_killed {
            running.child().kill().unwrap();
        }
        assert_eq!(fixture.json(0, &["runs", "cancel", "r"])["status"], "cancelled");
        assert_eq!(running.finish().code, (!is_killed).then_some(1));
    }
}

#[test]
fn in_an_outage_no_effect_leaves_and_the_run_goes_on_afterwards() {
    let postgres = Postgres::new();
    let fixture =
        Fixture::of_body("await post('/first?hold'); state.set('reply', await post('/second'));", "");
    use_store(&fixture, &postgres.database());
    let mut running = fixture.run_until("/first");
    postgres.stop();
    fixture.release();
    let mut said = BufReader::new(running.child().stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("Runs are waiting")));
    for arguments in [&["runs", "list"], &["run", "w"]] {
        let refusal = fixture.refusal(1, arguments);
        assert!(!refusal.contains(PASSWORD), "{refusal}");
        assert_has(refusal, &["cannot use the PostgreSQL store", "check that PostgreSQL is running"]);
    }
    assert_eq!(fixture.paths(), ["/first"]);
    postgres.start();
    assert_eq!(running.finish().expect(0).stdout.trim(), "/second 1");
    assert_eq!(fixture.paths(), ["/first", "/second"]);
}

#[test]
fn a_dump_restores_a_store_whose_runs_go_on() {
    let (postgres, fixture) =
        (Postgres::shared(), Fixture::of_body("state.set('reply', await host.ask('Sure?'));", ""));
    let (first, second) = (postgres.database(), postgres.database());
    use_store(&fixture, &first);
    fixture.json(3, RUN);
    postgres.run("pg_dump", &["--format=custom", "--file=runs.dump", &first]);
    postgres.run("pg_restore", &["--no-owner", "--dbname", &second, "runs.dump"]);
    fixture.write("tenon.toml", format!("store = '{second}'"));
    assert_eq!(fixture.resume(0, &["yes"])["reply"], "yes");
    fixture.json(3, &["run", "w"]);
}
