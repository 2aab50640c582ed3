//! Repeating a batch or an id after an edit.

use serde_json::json;

use crate::durability::rig::{RUN, Rig, column};
use crate::support::assert_has;

const EACH: &[&str] = &["run", "w", "--each", "lines.jsonl"];

fn replying(version: &str) -> String {
    format!("await post('/' + state.get('input')); state.set('reply', '{version}');")
}

#[test]
fn a_batch_says_which_results_are_from_before_an_edit() {
    let rig = Rig::of_body(&replying("old"), "");
    rig.write("lines.jsonl", "\"a\"\n\"b\"\n").tenon(EACH).expect(0);
    rig.flow("unrelated", "- {id: a, type: stop}");
    let unedited = rig.tenon(EACH).expect(0);
    assert!(!format!("{}{}", unedited.stdout, unedited.stderr).contains("outdated"));

    rig.node("act", &replying("new")).write("lines.jsonl", "\"a\"\n\"b\"\n\"c\"\n");
    let edited = rig.tenon(EACH).expect(0);
    assert_eq!(column(&edited.json_lines(), "reply"), json!(["old", "old", "new"]));
    assert_eq!(column(&edited.json_lines(), "outdated"), json!([true, true, null]));
    assert_has(edited.stderr, &["edited since 2 lines ran", "--id"]);
    assert_eq!(rig.paths().len(), 3);

    let afresh = rig.tenon(&[EACH, &["--id", "second"]].concat()).expect(0);
    assert_eq!(column(&afresh.json_lines(), "reply"), json!(["new", "new", "new"]));
}

#[test]
fn a_repeated_id_says_so_too() {
    let rig = Rig::of_body(&replying("old"), "");
    rig.json(0, RUN);
    assert_eq!(rig.tenon(RUN).expect(0).stderr, "");
    rig.node("act", &replying("new"));
    let repeated = rig.tenon(RUN).expect(0);
    assert_eq!(repeated.stdout, "old\n");
    assert_has(repeated.stderr, &["edited since run r began", "--id"]);
    assert_eq!(rig.json(0, RUN)["outdated"], true);
}
