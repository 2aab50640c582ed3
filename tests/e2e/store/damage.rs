//! One flipped bit costs what it is in, and is reported.

use std::fs;

use crate::durability::fixture::{Fixture, RUN};
use crate::sandbox::files_under;
use crate::support::assert_has;

const LOG: &str = ".tenon/store/log";

/// Flips a bit where the log last has this text, and has sled rebuilt from that log.
fn flip(fixture: &Fixture, text: &str) {
    let mut log = fixture.read(LOG);
    let place = log.windows(text.len()).rposition(|window| window == text.as_bytes()).unwrap();
    log[place] ^= 1;
    fixture.write(LOG, log);
    let _ = fs::remove_dir_all(fixture.path().join(".tenon/store/sled"));
}

#[test]
fn a_damaged_run_repeats_no_request_and_hinders_no_other_run_no_backup_and_no_pruning() {
    let fixture = Fixture::of_body("await post('/' + state.get('input')); await host.ask('Sure?');", "");
    fixture.json(3, &["run", "w", "sound", "--id", "other"]);
    fixture.json(3, &[RUN, &["pay"]].concat());
    // Its last record, without which it would look interrupted.
    flip(&fixture, "\"paused\"");
    let is_refused =
        || assert_has(fixture.refusal(1, &["resume", "r", "yes"]), &["run r is damaged", "cancel it"]);
    is_refused();
    fixture.json(0, &["resume", "other", "yes"]);
    for command in [&["runs", "prune"][..], &["runs", "backup", "copy"]] {
        assert_has(fixture.tenon(command).expect(0).stderr, &["run r is damaged"]);
        is_refused();
    }
    fs::remove_dir_all(fixture.path().join(".tenon")).unwrap();
    assert_has(fixture.tenon(&["runs", "restore", "copy"]).expect(0).stderr, &["run r is damaged"]);
    is_refused();

    fixture.json(0, &["runs", "cancel", "r"]);
    assert_eq!(fixture.json(0, &["runs", "prune"])["runs"], 1);
    assert!(!fixture.tenon(&["runs", "backup", "copy"]).expect(0).stderr.contains("damaged"));
    assert_eq!(fixture.paths(), ["/sound", "/pay"]);
}

#[test]
fn a_damaged_value_is_an_error_to_its_guest_and_never_the_value_before() {
    let body = "const failure = (read) => { try { return read() } catch (error) { return error.message } };
        state.set('got', failure(() => kv.get('n', 'nothing')));
        state.set('swapped', failure(() => kv.swap('n', 'other', 'swapped')));
        kv.set('n', state.get('input'));";
    let fixture = Fixture::of_body(body, "");
    fixture.json(0, &["run", "w", "older"]);
    fixture.json(0, &["run", "w", "newer"]);
    fixture.json(0, &["runs", "prune"]);
    flip(&fixture, "newer");
    let state = fixture.json(0, &["run", "w", "again"])["state"].take();
    assert_has(state["got"].clone(), &["\"n\"", "is damaged", "set or delete the key"]);
    assert_eq!(state["swapped"], state["got"]);
    assert_eq!(fixture.json(0, &["run", "w", "last"])["state"]["got"], "again");
}

#[test]
fn damaged_definitions_are_reported_and_stored_again_by_the_next_run() {
    let fixture = Fixture::of_body("await host.ask('Sure?');", "");
    fixture.json(3, RUN);
    let pin = files_under(&fixture.path().join(".tenon/store/blobs")).remove(0);
    let mut bytes = fs::read(&pin).unwrap();
    bytes[20] ^= 1;
    fs::write(pin, bytes).unwrap();
    assert_has(
        fixture.tenon(&["runs", "backup", "copy"]).expect(0).stderr,
        &["leaves a file out", "damaged"],
    );
    assert_has(fixture.refusal(1, &["resume", "r", "yes"]), &["does not match its digest"]);
    fixture.json(3, &["run", "w"]);
    fixture.resume(0, &["yes"]);
}

#[test]
fn a_thread_goes_on_past_a_damaged_turn() {
    let fixture = Fixture::of_body("", "");
    fixture.write(
        "tenon.toml",
        "[model]\nprovider = 'scripted'\n[[providers.scripted.replies]]\ntext = 'Noted'",
    );
    fixture.write("agents/a.yaml", "instructions: Listen.");
    let say = |message| _ = fixture.json(0, &["chat", "a", message, "--thread", "t"]);
    ["the first", "the second"].into_iter().for_each(say);
    flip(&fixture, "the first");
    say("the third");
    let transcript = fixture.tenon(&["transcript", "t"]).expect(0).stdout;
    assert_has(transcript, &["lost to damage", "the second", "the third"]);
}
