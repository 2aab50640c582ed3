//! Runs from a backup, which may have gone on after it was taken.

use std::fs;

use serde_json::{Value, json};

use crate::durability::rig::{RUN, Rig, list, text};
use crate::serve::rig::Served;
use crate::support::assert_has;
use crate::support::postgres::Postgres;

const ASK_THEN_PAY: &str = "await post('/before'); await host.ask('Sure?'); await get('/read');
    state.set('reply', `${await post('/pay')}, ${await post('/mail')}`);";

fn restore(rig: &Rig) {
    fs::remove_dir_all(rig.path().join(".tenon/store")).unwrap();
    assert_has(rig.tenon(&["runs", "restore", "backup"]).expect(0).stderr, &["will ask before"]);
}

#[track_caller]
fn assert_asks_about(run: &Value, path: &str) {
    let [pause] = list(&run["pauses"]) else { panic!("{run}") };
    assert_eq!(pause["kind"], "unknown_outcome");
    assert_has(text(&pause["prompt"]), &[path, "restored from a backup"]);
}

/// The run `r` was paused in the backup, and has since completed once.
fn assert_each_request_waits(rig: &Rig) {
    let counts = || ["/before", "/read", "/pay", "/mail"].map(|path| rig.count(path));
    assert_asks_about(&rig.resume(3, &["yes"]), "/pay");
    assert_eq!(counts(), [1, 2, 1, 1]);
    assert_asks_about(&rig.resume(3, &["--done", "paid"]), "/mail");
    assert_eq!(rig.resume(0, &["--retry"])["reply"], "paid, /mail 2");
    assert_eq!(counts(), [1, 2, 1, 2]);
    rig.json(0, &["replay", "r"]);

    rig.json(3, &["run", "w", "--id", "new"]);
    assert_eq!(rig.json(0, &["resume", "new", "yes"])["reply"], "/pay 2, /mail 3");
}

#[test]
fn a_paused_run_asks_before_each_unsafe_request_and_a_new_one_does_not() {
    let rig = Rig::of_body(ASK_THEN_PAY, "");
    rig.json(3, RUN);
    rig.json(0, &["runs", "backup", "backup"]);
    rig.resume(0, &["yes"]);
    restore(&rig);
    assert_each_request_waits(&rig);
}

#[test]
fn a_failed_run_asks_before_it_sends_what_was_refused_and_a_fork_does_not() {
    let rig = Rig::of_body("if (!(await send('POST')('/pay?503')).ok) throw new Error('busy');", "");
    rig.json(1, RUN);
    rig.json(0, &["runs", "backup", "backup"]);
    rig.resume(0, &[]);
    restore(&rig);
    assert_asks_about(&rig.resume(3, &[]), "/pay");
    assert_eq!(rig.count("/pay"), 2);
    rig.json(0, &["runs", "fork", "r", "--from", "1"]);
    assert_eq!(rig.count("/pay"), 3);
}

#[test]
fn a_server_sends_nothing_unasked_for_interrupted_runs_of_its_own_or_of_a_tenant() {
    let rig = Rig::of_body("await get('/wait?hold,hold'); await post('/pay');", "");
    let tenant = b"[tenants.acme]\nshared = ['workflow:w']\n";
    rig.write("tenon.toml", [&rig.read("tenon.toml")[..], tenant].concat());
    let token =
        rig.json(0, &["token", "add", "acme", "--tenant", "acme", "--scope", "run,approve"])["token"].take();
    let clients = |server: &Served| [(**server).clone(), server.with_token(text(&token))];
    let server = Served::start(&rig, &[]);
    clients(&server).iter().for_each(|client| client.begin("w", "r"));
    crate::support::wait_until("both wait", || rig.count("/wait") == 2);
    rig.json(0, &["runs", "backup", "backup"]);
    rig.release();
    clients(&server).iter().for_each(|client| _ = client.until("r", "completed"));
    server.stop();

    restore(&rig);
    let server = Served::start(&rig, &[]);
    for client in clients(&server) {
        assert_asks_about(&client.until("r", "paused"), "/pay");
        assert_eq!(client.post(200, "/api/runs/r/resume", json!({"done": "ok"}))["status"], "completed");
    }
    assert_eq!(rig.count("/pay"), 2);
}

fn use_store(rig: &Rig, url: &str) {
    rig.grant("")
        .write("tenon.toml", [format!("store = '{url}'\n").as_bytes(), &rig.read("tenon.toml")].concat());
}

#[test]
fn a_database_knows_that_it_was_restored_from_a_dump() {
    for is_in_place in [false, true] {
        let (postgres, rig) = (Postgres::shared(), Rig::of_body(ASK_THEN_PAY, ""));
        let first = postgres.database();
        let second = if is_in_place { first.clone() } else { postgres.database() };
        let dump = format!("{}.dump", first.rsplit('/').next().unwrap());
        use_store(&rig, &first);
        rig.json(3, RUN);
        postgres.run("pg_dump", &["--format=custom", "--file", &dump, &first]);
        rig.resume(0, &["yes"]);
        postgres.run("pg_restore", &["--no-owner", "--clean", "--if-exists", "--dbname", &second, &dump]);
        use_store(&rig, &second);
        assert_each_request_waits(&rig);
    }
}

#[test]
fn a_new_timeline_counts_as_a_restore_unless_the_operator_says_otherwise_and_a_restart_does_not() {
    let (postgres, rig) = (Postgres::new(), Rig::of_body(ASK_THEN_PAY, ""));
    let [doubted, trusted, declared] = [(); 3].map(|()| postgres.database());
    for url in [&doubted, &trusted, &declared] {
        use_store(&rig, url);
        rig.json(3, RUN);
    }
    rig.json(3, &["run", "w", "--id", "other"]);
    postgres.crash();
    postgres.start();
    rig.json(0, &["resume", "other", "yes"]);
    postgres.sql(&declared, "UPDATE tenon.store SET origin = 'restored'");
    assert_asks_about(&rig.resume(3, &["yes"]), "/pay");

    postgres.sql(&trusted, "UPDATE tenon.store SET trusts_failover = true");
    let data = postgres.sql("postgres", "SHOW data_directory");
    postgres.stop();
    fs::write(format!("{data}/standby.signal"), "").unwrap();
    postgres.start();
    use_store(&rig, &doubted);
    assert_eq!(rig.status("r").unwrap(), "paused", "a standby can be read");
    postgres.run("pg_ctl", &["promote", "-D", "data"]);
    assert_asks_about(&rig.resume(3, &["yes"]), "/pay");
    use_store(&rig, &trusted);
    rig.resume(0, &["yes"]);
}
