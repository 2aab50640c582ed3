//! Repeating a batch or an id after an edit.

use serde_json::json;

use crate::durability::fixture::{Fixture, RUN, column};
use crate::support::assert_has;

const EACH: &[&str] = &["run", "w", "--each", "lines.jsonl"];

fn replying(version: &str) -> String {
    format!("await post('/' + state.get('input')); state.set('reply', '{version}');")
}

#[test]
fn a_batch_says_which_results_are_from_before_an_edit() {
    let fixture = Fixture::of_body(&replying("old"), "");
    fixture.write("lines.jsonl", "\"a\"\n\"b\"\n").tenon(EACH).expect(0);
    fixture.flow("unrelated", "- {id: a, type: stop}");
    let unedited = fixture.tenon(EACH).expect(0);
    assert!(!format!("{}{}", unedited.stdout, unedited.stderr).contains("outdated"));

    fixture.node("act", &replying("new")).write("lines.jsonl", "\"a\"\n\"b\"\n\"c\"\n");
    let edited = fixture.tenon(EACH).expect(0);
    assert_eq!(column(&edited.json_lines(), "reply"), json!(["old", "old", "new"]));
    assert_eq!(column(&edited.json_lines(), "outdated"), json!([true, true, null]));
    assert_has(edited.stderr, &["edited since 2 lines ran", "--id"]);
    assert_eq!(fixture.paths().len(), 3);

    let afresh = fixture.tenon(&[EACH, &["--id", "second"]].concat()).expect(0);
    assert_eq!(column(&afresh.json_lines(), "reply"), json!(["new", "new", "new"]));
}

#[test]
fn a_repeated_id_says_so_too() {
    let fixture = Fixture::of_body(&replying("old"), "");
    fixture.json(0, RUN);
    assert_eq!(fixture.tenon(RUN).expect(0).stderr, "");
    fixture.node("act", &replying("new"));
    let repeated = fixture.tenon(RUN).expect(0);
    assert_eq!(repeated.stdout, "old\n");
    assert_has(repeated.stderr, &["edited since run r began", "--id"]);
    assert_eq!(fixture.json(0, RUN)["outdated"], true);
}
