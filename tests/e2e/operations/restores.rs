//! Runs from a backup, which may have gone on after it was taken.

use std::fs;

use serde_json::{Value, json};

use crate::durability::fixture::{Fixture, RUN, list, text};
use crate::serve::fixture::Served;
use crate::support::assert_has;
use crate::support::postgres::Postgres;

const ASK_THEN_PAY: &str = "await post('/before'); await host.ask('Sure?'); await get('/read');
    state.set('reply', `${await post('/pay')}, ${await post('/mail')}`);";

fn restore(fixture: &Fixture) {
    fs::remove_dir_all(fixture.path().join(".tenon/store")).unwrap();
    assert_has(fixture.tenon(&["runs", "restore", "backup"]).expect(0).stderr, &["will ask before"]);
}

#[track_caller]
fn assert_asks_about(run: &Value, path: &str) {
    let [pause] = list(&run["pauses"]) else { panic!("{run}") };
    assert_eq!(pause["kind"], "unknown_outcome");
    assert_has(text(&pause["prompt"]), &[path, "restored from a backup"]);
}

/// The run `r` was paused in the backup, and has since completed once.
fn assert_each_request_waits(fixture: &Fixture) {
    let counts = || ["/before", "/read", "/pay", "/mail"].map(|path| fixture.count(path));
    assert_asks_about(&fixture.resume(3, &["yes"]), "/pay");
    assert_eq!(counts(), [1, 2, 1, 1]);
    assert_asks_about(&fixture.resume(3, &["--done", "paid"]), "/mail");
    assert_eq!(fixture.resume(0, &["--retry"])["reply"], "paid, /mail 2");
    assert_eq!(counts(), [1, 2, 1, 2]);
    fixture.json(0, &["replay", "r"]);

    fixture.json(3, &["run", "w", "--id", "new"]);
    assert_eq!(fixture.json(0, &["resume", "new", "yes"])["reply"], "/pay 2, /mail 3");
}

#[test]
fn a_paused_run_asks_before_each_unsafe_request_and_a_new_one_does_not() {
    let fixture = Fixture::of_body(ASK_THEN_PAY, "");
    fixture.json(3, RUN);
    fixture.json(0, &["runs", "backup", "backup"]);
    fixture.resume(0, &["yes"]);
    restore(&fixture);
    assert_each_request_waits(&fixture);
}

#[test]
fn a_failed_run_asks_before_it_sends_what_was_refused_and_a_fork_does_not() {
    let fixture = Fixture::of_body("if (!(await send('POST')('/pay?503')).ok) throw new Error('busy');", "");
    fixture.json(1, RUN);
    fixture.json(0, &["runs", "backup", "backup"]);
    fixture.resume(0, &[]);
    restore(&fixture);
    assert_asks_about(&fixture.resume(3, &[]), "/pay");
    assert_eq!(fixture.count("/pay"), 2);
    fixture.json(0, &["runs", "fork", "r", "--from", "1"]);
    assert_eq!(fixture.count("/pay"), 3);
}

#[test]
fn a_server_sends_nothing_unasked_for_interrupted_runs_of_its_own_or_of_a_tenant() {
    let fixture = Fixture::of_body("await get('/wait?hold,hold'); await post('/pay');", "");
    let tenant = b"[tenants.acme]\nshared = ['workflow:w']\n";
    fixture.write("tenon.toml", [&fixture.read("tenon.toml")[..], tenant].concat());
    let token =
        fixture.json(0, &["token", "add", "acme", "--tenant", "acme", "--scope", "run,approve"])["token"]
            .take();
    let clients = |server: &Served| [(**server).clone(), server.with_token(text(&token))];
    let server = Served::start(&fixture, &[]);
    clients(&server).iter().for_each(|client| client.begin("w", "r"));
    crate::support::wait_until("both wait", || fixture.count("/wait") == 2);
    fixture.json(0, &["runs", "backup", "backup"]);
    fixture.release();
    clients(&server).iter().for_each(|client| _ = client.until("r", "completed"));
    server.stop();

    restore(&fixture);
    let server = Served::start(&fixture, &[]);
    for client in clients(&server) {
        assert_asks_about(&client.until("r", "paused"), "/pay");
        assert_eq!(client.post(200, "/api/runs/r/resume", json!({"done": "ok"}))["status"], "completed");
    }
    assert_eq!(fixture.count("/pay"), 2);
}

fn use_store(fixture: &Fixture, url: &str) {
    fixture
        .grant("")
        .write("tenon.toml", [format!("store = '{url}'\n").as_bytes(), &fixture.read("tenon.toml")].concat());
}

#[test]
fn a_database_knows_that_it_was_restored_from_a_dump() {
    for is_in_place in [false, true] {
        let (postgres, fixture) = (Postgres::shared(), Fixture::of_body(ASK_THEN_PAY, ""));
        let first = postgres.database();
        let second = if is_in_place { first.clone() } else { postgres.database() };
        let dump = format!("{}.dump", first.rsplit('/').next().unwrap());
        use_store(&fixture, &first);
        fixture.json(3, RUN);
        postgres.run("pg_dump", &["--format=custom", "--file", &dump, &first]);
        fixture.resume(0, &["yes"]);
        postgres.run("pg_restore", &["--no-owner", "--clean", "--if-exists", "--dbname", &second, &dump]);
        use_store(&fixture, &second);
        assert_each_request_waits(&fixture);
    }
}

#[test]
fn a_new_timeline_counts_as_a_restore_unless_the_operator_says_otherwise_and_a_restart_does_not() {
    let (postgres, fixture) = (Postgres::new(), Fixture::of_body(ASK_THEN_PAY, ""));
    let [doubted, trusted, declared] = [(); 3].map(|()| postgres.database());
    for url in [&doubted, &trusted, &declared] {
        use_store(&fixture, url);
        fixture.json(3, RUN);
    }
    fixture.json(3, &["run", "w", "--id", "other"]);
    postgres.crash();
    postgres.start();
    fixture.json(0, &["resume", "other", "yes"]);
    postgres.sql(&declared, "UPDATE tenon.store SET origin = 'restored'");
    assert_asks_about(&fixture.resume(3, &["yes"]), "/pay");

    postgres.sql(&trusted, "UPDATE tenon.store SET trusts_failover = true");
    let data = postgres.sql("postgres", "SHOW data_directory");
    postgres.stop();
    fs::write(format!("{data}/standby.signal"), "").unwrap();
    postgres.start();
    use_store(&fixture, &doubted);
    assert_eq!(fixture.status("r").unwrap(), "paused", "a standby can be read");
    postgres.run("pg_ctl", &["promote", "-D", "data"]);
    assert_asks_about(&fixture.resume(3, &["yes"]), "/pay");
    use_store(&fixture, &trusted);
    fixture.resume(0, &["yes"]);
}
