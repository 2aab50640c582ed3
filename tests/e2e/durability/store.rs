//! The store's size, its copies, and what happens when it or its disk is unwell.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::fixture::{Fixture, RUN, column, list};
use crate::support::{CommandOutput, TENON, assert_has, wait_until};

const LOG: &str = ".tenon/store/log";

fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| size(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

/// A loop around one `set_state` with this data.
fn looping(passes: usize, data: &str) -> Fixture {
    let (fixture, limit) =
        (Fixture::new(), format!("{{state_key: never, max_steps: {passes}, on_limit: exit}}"));
    let nodes = format!(
        "- {{id: a, type: loop, data: {limit}, next: {{continue: b, exit: done}}}}
         - {{id: b, type: set_state, data: {data}, next: a}}"
    );
    fixture.flow("w", &nodes);
    fixture
}

/// The bytes that the second and the third hundred passes add to the journal.
fn growth(data: &str, state: &serde_json::Value) -> [u64; 2] {
    let [one, two, three] = [100, 200, 300].map(|passes| {
        let fixture = looping(passes, data);
        fixture.write("state.json", state.to_string()).json(0, &["run", "w", "--state", "@state.json"]);
        size(&fixture.path().join(LOG))
    });
    [two - one, three - two]
}

#[test]
fn the_journal_does_not_grow_with_untouched_state() {
    let growth = growth("{key: word, value: x}", &json!({ "untouched": "x".repeat(200_000) }));
    assert!(growth.iter().all(|bytes| *bytes < 100 * 500), "{growth:?}");
}

#[test]
fn the_journal_grows_by_what_is_appended() {
    for held in [json!([]), json!("")] {
        let state = json!({ "all": held, "line": "x".repeat(100) });
        let growth = growth("{key: all, append_from_key: line}", &state);
        assert!(growth.iter().all(|bytes| *bytes < 100 * 700), "{growth:?} after {held}");
    }
}

#[test]
fn prune_frees_the_disk_and_keeps_what_can_go_on() {
    let body = "kv.set('n', kv.get('n', 0) + 1);
        if (!state.has('big')) await host.ask('Sure?');
        state.set('reply', `${kv.get('n')}`);";
    let fixture = Fixture::of_body(body, "");
    fixture.json(3, RUN);
    fixture.write("state.json", json!({ "big": "x".repeat(1_000_000) }).to_string());
    for _ in 0..3 {
        fixture.tenon(&["run", "w", "--state", "@state.json"]).expect(0);
    }
    assert_eq!(fixture.json(0, &["runs", "prune", "--older-than", "1d"])["runs"], 0);
    let before = size(&fixture.path().join(".tenon"));
    let pruned = fixture.json(0, &["runs", "prune"]);
    assert!(pruned["runs"] == 3 && pruned["bytes"].as_u64().unwrap() >= 3_000_000, "{pruned}");
    assert!(size(&fixture.path().join(".tenon")) + 3_000_000 <= before);
    assert_eq!(column(list(&fixture.json(0, &["runs", "list"])), "run_id"), json!(["r"]));
    assert_eq!(fixture.resume(0, &["yes"])["reply"], "4");
}

#[test]
fn a_live_run_outlasts_a_prune_and_comes_back_from_a_backup_as_interrupted() {
    let body = "kv.set('n', kv.get('n', 0) + 1);
        await get('/' + state.get('input'));
        state.set('n', kv.get('n'));";
    let fixture = Fixture::of_body(body, "");
    fixture.json(0, &["run", "w"]);
    let running = fixture.start(&[RUN, &["slow?hold"]].concat());
    wait_until("it waits", || fixture.count("/slow") == 1);
    assert_eq!(fixture.json(0, &["runs", "prune", "--status", "running,completed"])["runs"], 1);
    fixture.json(0, &["runs", "backup", "copy"]);
    fixture.release();
    running.finish().expect(0);
    assert_has(fixture.refusal(1, &["runs", "restore", "copy"]), &["store"]);
    assert_eq!(fixture.status("r").unwrap(), "completed");

    fs::remove_dir_all(fixture.path().join(".tenon")).unwrap();
    let copy = fixture.read("copy");
    for broken in [&copy[..copy.len() - 1], b"", b"no backup"] {
        fixture.write("broken", broken);
        assert_has(fixture.refusal(1, &["runs", "restore", "broken"]), &["backup"]);
    }
    fixture.json(0, &["runs", "restore", "copy"]);
    assert_eq!(fixture.status("r").unwrap(), "interrupted");
    assert_eq!(fixture.resume(0, &[])["state"]["n"], 2);
}

#[test]
fn a_damaged_or_newer_store_is_refused_and_left_as_it_is() {
    let fixture = Fixture::of_body("await host.ask('Sure?');", "");
    fixture.json(3, RUN);
    let sound = fixture.read(LOG);
    let changed = |offset: usize, byte: u8| [&sound[..offset], &[byte], &sound[offset + 1..]].concat();
    let cases = [
        (changed("tenon-store ".len(), b'9'), ["version 9", "newer Tenon"]),
        (changed(sound.len() / 2, !sound[sound.len() / 2]), ["damaged", "backup"]),
        (sound[..sound.len() / 2].to_vec(), ["damaged", "backup"]),
        (b"something else".to_vec(), ["damaged", "backup"]),
    ];
    for (log, parts) in cases {
        fixture.write(LOG, &log);
        for command in [&["resume", "r", "yes"][..], &["runs", "show", "r"], RUN, &["runs", "prune"]] {
            assert_has(fixture.refusal(1, command), &parts);
        }
        assert!(fixture.read(LOG) == log);
    }
    fixture.write(LOG, sound);
    fixture.resume(0, &["yes"]);
}

#[test]
fn a_torn_last_write_and_a_ruined_index_are_mended() {
    let fixture = Fixture::of_body("await host.ask('Sure?');", "");
    fixture.json(3, RUN);
    assert_eq!(fixture.status("r").unwrap(), "paused");
    fixture.write(LOG, [&fixture.read(LOG)[..], b"half a record"].concat());
    for file in ["sled/db", "sled/conf", "seen"] {
        fixture.write(&format!(".tenon/store/{file}"), [0xAB; 5000]);
    }
    fixture.resume(0, &["yes"]);
    assert_eq!(fixture.status("r").unwrap(), "completed");
}

#[test]
fn a_full_disk_stops_the_run_before_a_request_leaves_unrecorded() {
    const POSTS: usize = 12;
    // The bodies differ, because a journal stores repeated text once.
    let body = format!("for (let n = 0; n < {POSTS}; n++) await post('/pay', ''.padEnd(400000, `${{n}} `));");
    let fixture = Fixture::of_body(&body, "");
    fixture.tenon(&["check"]).expect(0);
    // A limit on the size of files stands in for the disk: 2 or 4 MB, by the shell's size of a block.
    let script = "trap '' XFSZ; ulimit -f 4096 && exec \"$0\" run w --id the-run";
    let said =
        CommandOutput::from(fixture.wrapper("sh", &["-c", script, TENON]).output().unwrap()).expect(1).stderr;
    assert!((1..POSTS).contains(&fixture.count("/pay")), "{said}");
    assert_eq!(fixture.status("the-run").unwrap(), "interrupted");
    fixture.json(0, &["resume", "the-run"]);
    assert_eq!(fixture.count("/pay"), POSTS);
    assert_has(said, &["free some disk space", "the-run"]);
}
