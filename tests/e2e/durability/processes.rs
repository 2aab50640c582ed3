//! Many processes in one project.

use serde_json::json;

use super::rig::{RUN, Rig, list};
use crate::support::{assert_has, wait_until};

const COUNT: &str = "for (let seen; !kv.swap('n', seen, (seen ?? 0) + 1); ) seen = kv.get('n');
    await get('/' + state.get('input'));
    state.set('n', kv.get('n'));";

#[test]
fn twenty_commands_at_once_succeed_while_others_are_killed() {
    let rig = Rig::of_body(COUNT, "");
    rig.json(0, RUN);
    let ids: Vec<_> = (0..12).map(|number| format!("run-{number}")).collect();
    let readers: [&[&str]; 4] =
        [&["runs", "list"], &["runs", "show", "r"], &["replay", "r"], &["runs", "backup", "copy"]];
    let victims = ["victim-0", "victim-1", "victim-2", "victim-3"];
    let doomed = victims.map(|id| rig.start(&["run", "w", &format!("{id}?hold"), "--id", id]));
    let runs = ids.iter().map(|id| rig.start(&["run", "w", "--id", id]));
    let commands: Vec<_> =
        runs.chain(readers.iter().cycle().take(8).map(|reader| rig.start(reader))).collect();
    for (id, running) in victims.into_iter().zip(doomed) {
        // It has just used sled, and so may still own it.
        wait_until(id, || rig.count(&format!("/{id}")) == 1);
        running.kill();
    }
    commands.into_iter().for_each(|running| _ = running.finish().expect(0));
    assert_eq!(list(&rig.json(0, &["runs", "list", "--status", "interrupted"])).len(), 4);
    victims.into_iter().for_each(|id| _ = rig.json(0, &["resume", id]));
    assert_eq!(rig.json(0, &["run", "w"])["state"]["n"], 1 + 12 + 4 + 1);
}

#[test]
fn only_one_process_advances_a_run() {
    let rig = Rig::of_body("await post('/pay?hold');", "");
    let mut running = rig.run_until("/pay");
    for second in [RUN, &["resume", "r"]] {
        assert_has(rig.refusal(1, second), &[&running.child().id().to_string()]);
    }
    rig.release();
    running.finish().expect(0);
    assert_eq!(rig.paths(), ["/pay"]);
}

#[test]
fn processes_that_race_for_an_interrupted_run_make_its_effects_once() {
    let rig = Rig::of_body("await get('/slow?hold'); await post('/pay');", "");
    rig.run_until("/slow").kill();
    let racers: Vec<_> = [RUN, &["resume", "r"]].repeat(4).iter().map(|racer| rig.start(racer)).collect();
    let codes: Vec<_> = racers.into_iter().map(|racer| racer.finish().code).collect();
    assert!(codes.contains(&Some(0)), "{codes:?}");
    assert_eq!(rig.paths(), ["/slow", "/slow", "/pay"]);
}

#[test]
fn twenty_commands_all_get_the_result_of_a_finished_run() {
    let rig = Rig::of_body("", "");
    rig.json(0, RUN);
    let commands: Vec<_> = (0..20).map(|_| rig.start(RUN)).collect();
    commands.into_iter().for_each(|running| _ = running.finish().expect(0));
}

#[test]
fn runs_that_start_while_another_process_prunes_all_succeed() {
    let rig = Rig::new();
    rig.flow("w", "- {id: a, type: stop}");
    for _ in 0..10 {
        rig.json(0, &["run", "w"]);
        let commands: [&[&str]; 4] = [&["runs", "prune"], &["run", "w"], &["run", "w"], &["run", "w"]];
        for running in commands.map(|command| rig.start(command)) {
            running.finish().expect(0);
        }
    }
}

#[test]
fn a_suspended_owner_of_the_store_is_named() {
    let rig = Rig::of_body("await get('/begun'); for (;;) kv.get('n');", "");
    rig.json(0, &["runs", "list"]);
    let mut owner = rig.run_until("/begun");
    let mut said = String::new();
    // It owns sled except for the moments in which it gives way.
    wait_until("it is stopped as the owner", || {
        owner.signal("STOP");
        said = rig.tenon(&["runs", "list"]).stderr;
        owner.signal("CONT");
        !said.is_empty()
    });
    assert_has(said, &["suspended", &owner.child().id().to_string()]);
    owner.kill();
    assert_eq!(rig.status("r").unwrap(), "interrupted");
}

#[test]
fn a_suspended_owner_of_a_run_is_named_and_hinders_no_other() {
    let rig = Rig::of_body("await get('/slow?hold');", "");
    let mut owner = rig.run_until("/slow");
    owner.signal("STOP");
    assert_eq!(rig.json(0, &["run", "w"])["status"], json!("completed"));
    let cancelled = rig.start(&["runs", "cancel", "r"]).finish().expect(1);
    assert_has(cancelled.stderr, &[&owner.child().id().to_string()]);
}
