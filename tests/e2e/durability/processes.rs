//! Many processes in one project.

use serde_json::json;

use super::fixture::{Fixture, RUN, list};
use crate::support::{assert_has, wait_until};

const COUNT: &str = "for (let seen; !kv.swap('n', seen, (seen ?? 0) + 1); ) seen = kv.get('n');
    await get('/' + state.get('input'));
    state.set('n', kv.get('n'));";

#[test]
fn twenty_commands_at_once_succeed_while_others_are_killed() {
    let fixture = Fixture::of_body(COUNT, "");
    fixture.json(0, RUN);
    let ids: Vec<_> = (0..12).map(|number| format!("run-{number}")).collect();
    let readers: [&[&str]; 4] =
        [&["runs", "list"], &["runs", "show", "r"], &["replay", "r"], &["runs", "backup", "copy"]];
    let victims = ["victim-0", "victim-1", "victim-2", "victim-3"];
    let doomed = victims.map(|id| fixture.start(&["run", "w", &format!("{id}?hold"), "--id", id]));
    let runs = ids.iter().map(|id| fixture.start(&["run", "w", "--id", id]));
    let commands: Vec<_> =
        runs.chain(readers.iter().cycle().take(8).map(|reader| fixture.start(reader))).collect();
    for (id, running) in victims.into_iter().zip(doomed) {
        // It has just used sled, and so may still own it.
        wait_until(id, || fixture.count(&format!("/{id}")) == 1);
        running.kill();
    }
    commands.into_iter().for_each(|running| _ = running.finish().expect(0));
    assert_eq!(list(&fixture.json(0, &["runs", "list", "--status", "interrupted"])).len(), 4);
    victims.into_iter().for_each(|id| _ = fixture.json(0, &["resume", id]));
    assert_eq!(fixture.json(0, &["run", "w"])["state"]["n"], 1 + 12 + 4 + 1);
}

#[test]
fn only_one_process_advances_a_run() {
    let fixture = Fixture::of_body("await post('/pay?hold');", "");
    let mut running = fixture.run_until("/pay");
    for second in [RUN, &["resume", "r"]] {
        assert_has(fixture.refusal(1, second), &[&running.child().id().to_string()]);
    }
    fixture.release();
    running.finish().expect(0);
    assert_eq!(fixture.paths(), ["/pay"]);
}

#[test]
fn processes_that_race_for_an_interrupted_run_make_its_effects_once() {
    let fixture = Fixture::of_body("await get('/slow?hold'); await post('/pay');", "");
    fixture.run_until("/slow").kill();
    let racers: Vec<_> = [RUN, &["resume", "r"]].repeat(4).iter().map(|racer| fixture.start(racer)).collect();
    let codes: Vec<_> = racers.into_iter().map(|racer| racer.finish().code).collect();
    assert!(codes.contains(&Some(0)), "{codes:?}");
    assert_eq!(fixture.paths(), ["/slow", "/slow", "/pay"]);
}

#[test]
fn twenty_commands_all_get_the_result_of_a_finished_run() {
    let fixture = Fixture::of_body("", "");
    fixture.json(0, RUN);
    let commands: Vec<_> = (0..20).map(|_| fixture.start(RUN)).collect();
    commands.into_iter().for_each(|running| _ = running.finish().expect(0));
}

#[test]
fn runs_that_start_while_another_process_prunes_all_succeed() {
    let fixture = Fixture::new();
    fixture.flow("w", "- {id: a, type: stop}");
    for _ in 0..10 {
        fixture.json(0, &["run", "w"]);
        let commands: [&[&str]; 4] = [&["runs", "prune"], &["run", "w"], &["run", "w"], &["run", "w"]];
        for running in commands.map(|command| fixture.start(command)) {
            running.finish().expect(0);
        }
    }
}

#[test]
fn a_suspended_owner_of_the_store_is_named() {
    let fixture = Fixture::of_body("await get('/begun'); for (;;) kv.get('n');", "");
    fixture.json(0, &["runs", "list"]);
    let mut owner = fixture.run_until("/begun");
    let mut said = String::new();
    // It owns sled except for the moments in which it gives way.
    wait_until("it is stopped as the owner", || {
        owner.signal("STOP");
        said = fixture.tenon(&["runs", "list"]).stderr;
        owner.signal("CONT");
        !said.is_empty()
    });
    assert_has(said, &["suspended", &owner.child().id().to_string()]);
    owner.kill();
    assert_eq!(fixture.status("r").unwrap(), "interrupted");
}

#[test]
fn a_suspended_owner_of_a_run_is_named_and_hinders_no_other() {
    let fixture = Fixture::of_body("await get('/slow?hold');", "");
    let mut owner = fixture.run_until("/slow");
    owner.signal("STOP");
    assert_eq!(fixture.json(0, &["run", "w"])["status"], json!("completed"));
    let cancelled = fixture.start(&["runs", "cancel", "r"]).finish().expect(1);
    assert_has(cancelled.stderr, &[&owner.child().id().to_string()]);
}
