//! `tenon runs move`.

use std::fs;

use serde_json::{Value, json};
use tenon::{Called, Input, Kind, RunFilter, Submittable};

use super::store::use_store;
use crate::agents;
use crate::durability::fixture::{Fixture, RUN, list};
use crate::serve::fixture::{ASK, Served};
use crate::support::postgres::Postgres;
use crate::support::{Project, assert_has, wait_until};

const MOVE: &[&str] = &["runs", "move"];
const COUNT: &str = "body: kv.set('n', kv.get('n', 0) + 1); return kv.get('n')";

fn log(project: &Project) -> Vec<u8> {
    fs::read(project.path().join(".tenon/store/log")).unwrap()
}

/// Calls the tool that the tenant has submitted, and lists the tenant's runs.
async fn as_tenant(project: &Project, is_first: bool) -> (Value, usize) {
    let project = tenon::Project::open(project.path()).unwrap();
    let tenant = project.tenant("a").unwrap();
    if is_first {
        tenant.submit(Submittable::Definition(Kind::Tool), "count", COUNT.into(), None).await.unwrap();
        let text = "nodes: [{id: start, type: start, next: end}, {id: end, type: stop}]";
        tenant.workflow_from("w.yaml", text.into()).await.unwrap().run(Input::default()).await.unwrap();
    }
    let Called::Returned(count) = tenant.tool("count").await.unwrap().call(json!({})).await.unwrap() else {
        panic!("the tool failed");
    };
    let only_runs = RunFilter { workflow: Some("w".into()), ..RunFilter::default() };
    let runs = tenant.runs(&only_runs).await.unwrap().len();
    project.close().await;
    (count, runs)
}

#[tokio::test]
async fn pauses_attachments_threads_and_tenants_move_with_the_store() {
    let fixture = agents::fixture::Fixture::new(&[
        ("note.txt", "Buy milk"),
        ("agents/a.yaml", "instructions: Be brief"),
    ]);
    fixture.settings("accept_submissions = true\n[tenants.a]").flow(
        "id: ask, type: human, data: {prompt: 'Sure?'}, next: sees
         id: sees, type: agent, next: end",
    );
    let project = &fixture.project;
    let paused = project.json(3, &["run", "w", "Look", "--attach", "note.txt"]);
    fixture.chat(0, "My name is Ana");
    assert_eq!(as_tenant(project, true).await, (json!(1), 1));
    let views = || [&["runs", "list"], &["transcript", "t"]].map(|command| project.json(0, command));
    let (before, log_before) = (views(), log(project));
    assert_has(project.tenon(MOVE).expect(2).stderr, &["no database", "TENON_STORE"]);

    use_store(project, &Postgres::shared().database());
    assert_eq!(project.json(0, MOVE)["was_done"], false);
    assert_eq!(views(), before);
    fs::remove_file(project.path().join("workflows/w.yaml")).unwrap();
    fixture.resume(0, &paused, &["Yes"]);
    assert_has(fixture.model.requests().pop().unwrap().body, &["Buy milk"]);
    fixture.chat(0, "Who am I?");
    assert_has(fixture.model.requests().pop().unwrap().body, &["My name is Ana"]);
    assert_eq!(as_tenant(project, false).await, (json!(2), 1));

    let later = views();
    assert_eq!(project.json(0, MOVE)["was_done"], true);
    assert_eq!(views(), later);
    assert!(log(project) == log_before);
}

#[test]
fn runs_that_have_yet_to_be_moved_are_pointed_out_until_they_are() {
    let project = Project::new(&[ASK]);
    project.json(3, &["run", "ask", "--id", "old"]);
    let hints = || {
        let said = [
            &["runs", "list", "--json"],
            &["runs", "show", "old"],
            &["resume", "old", "--json"],
            &["run", "absent", "--json"],
        ]
        .map(|command| project.tenon(command))
        .into_iter()
        .chain([Served::start(&project, &[]).stop()]);
        said.filter(|ran| [&ran.stdout, &ran.stderr].iter().any(|text| text.contains("`tenon runs move`")))
            .count()
    };
    assert_eq!(hints(), 0);
    use_store(&project, &Postgres::shared().database());
    assert_eq!(hints(), 5);
    assert_eq!(project.json(0, &["runs", "list"]), json!([]));
    assert_has(project.tenon(&["runs", "show", "never"]).expect(2).stderr, &["`tenon runs list`"]);
    project.json(0, MOVE);
    assert_eq!(hints(), 0);
}

#[test]
fn a_move_is_refused_while_a_run_goes_on_and_takes_it_along_once_it_is_interrupted() {
    let (postgres, fixture) =
        (Postgres::shared(), Fixture::of_body("await post('/once'); await get('/slow?hold');", ""));
    let (running, url) = (fixture.run_until("/slow"), postgres.database());
    use_store(&fixture, &url);
    assert_has(fixture.refusal(1, MOVE), &["in use", "nothing was moved"]);
    running.kill();
    assert_eq!(fixture.json(0, MOVE)["runs"], 1);
    assert_eq!(fixture.status("r").unwrap(), "interrupted");
    assert_eq!(postgres.sql(&url, "SELECT count(*) FROM pgmq.q_tenon_runs"), "1");
    fixture.resume(0, &[]);
    assert_eq!(fixture.paths(), ["/once", "/slow", "/slow"]);
    // Its blobs moved as its own, so they go with it.
    fixture.json(0, &["runs", "prune"]);
    assert_eq!(postgres.sql(&url, "SELECT count(*) FROM tenon.blobs"), "0");
}

#[test]
fn the_local_copy_of_a_moved_run_repeats_no_request() {
    let fixture = Fixture::of_body("await host.ask('Sure?'); await post('/pay');", "");
    fixture.json(3, RUN);
    let local = fixture.read("tenon.toml");
    use_store(&fixture, &Postgres::shared().database());
    fixture.json(0, MOVE);
    fixture.resume(0, &["yes"]);
    fixture.write("tenon.toml", local);
    assert_eq!(fixture.resume(3, &["yes"])["pauses"][0]["kind"], "unknown_outcome");
    assert_eq!(fixture.paths(), ["/pay"]);
}

#[test]
fn a_move_that_is_killed_or_copies_wrongly_leaves_nothing_and_can_be_repeated() {
    let (postgres, fixture) = (Postgres::shared(), Fixture::of_body("await host.ask('Sure?');", ""));
    fixture.json(3, RUN);
    let url = postgres.database();
    use_store(&fixture, &url);
    let is_empty = || list(&fixture.json(0, &["runs", "list"])).is_empty();
    assert!(is_empty());
    let on_each_batch = |statement: &str| {
        let function = format!(
            "FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NEW; END $$"
        );
        let trigger = "TRIGGER meddle BEFORE INSERT ON tenon.batches FOR EACH ROW EXECUTE FUNCTION meddle()";
        postgres.sql(&url, &format!("CREATE OR REPLACE {function}; CREATE OR REPLACE {trigger}"));
    };

    on_each_batch("PERFORM pg_sleep(600)");
    let moving = fixture.start(MOVE);
    let sleeper = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    wait_until("it is half way", || postgres.sql(&url, &format!("SELECT count(*) {sleeper}")) == "1");
    moving.kill();
    postgres.sql(&url, &format!("SELECT pg_cancel_backend(pid) {sleeper}"));
    assert!(is_empty());

    on_each_batch("NEW.entries := set_byte(NEW.entries, 0, 0)");
    assert_has(fixture.refusal(1, MOVE), &["journals differs", "nothing was moved"]);
    assert!(is_empty());

    on_each_batch("NULL");
    fixture.json(0, MOVE);
    fixture.resume(0, &["yes"]);
}

#[test]
fn a_move_is_refused_without_a_local_store_or_into_a_database_that_is_in_use() {
    let fixture = Fixture::of_body("await host.ask('Sure?');", "");
    use_store(&fixture, &Postgres::shared().database());
    assert_has(fixture.refusal(1, MOVE), &["no local store"]);
    fixture.json(3, RUN);
    assert_eq!(fixture.command(RUN).env("TENON_STORE", "local").output().unwrap().status.code(), Some(3));
    assert_has(fixture.refusal(1, MOVE), &["has runs or data already", "empty database"]);
}
