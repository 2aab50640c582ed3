//! `runs show`, `list` and `cancel`.

use serde_json::{Value, json};

use super::fixture::{Fixture, RUN, column, list};
use crate::support::assert_has;

/// A run with a span of each kind.
pub fn traced() -> Fixture {
    let fixture = Fixture::new();
    let act = "console.warn('careful'); await host.tool('helper', {});
        if (context.attempt === 1) throw new Error('not now');
        state.set('word', 'private-state');";
    fixture
        .tool("helper", "return await post('/pay?200,private-query', 'private-body');")
        .node("act", act)
        .flow(
            "w",
            "- {id: a, type: fork, next: {left: b, default: merge}}
         - {id: b, type: act, retry: {max_attempts: 2, backoff_ms: 1}, next: merge}
         - {id: merge, type: join, next: ask}
         - {id: ask, type: human, data: {prompt: private-prompt}, next: done}",
        );
    fixture
}

/// The kinds of the spans, with those within each in brackets.
fn outline(spans: &Value) -> String {
    let of = |span: &Value| {
        assert!(span["start_us"].is_u64() && span["duration_us"].is_u64(), "{span}");
        let within = span.get("children").map(|children| format!("[{}]", outline(children)));
        format!(
            "{}{}",
            span.get("effect").unwrap_or(&span["kind"]).as_str().unwrap(),
            within.unwrap_or_default()
        )
    };
    list(spans).iter().map(of).collect::<Vec<_>>().join(" ")
}

#[test]
fn show_draws_the_whole_tree() {
    let fixture = traced();
    fixture.json(3, RUN);
    assert_has(fixture.tenon(&["runs", "show", "r"]).expect(0).stdout, &["paused", "pause p1", "unfinished"]);
    fixture.resume(0, &["yes"]);
    let steps = &fixture.json(0, &["runs", "show", "r"])["steps"];
    assert_eq!(
        outline(steps),
        "step[branch[step[log tool[http] failure log tool[http]]]] step step[ask] step"
    );
    assert_eq!(column(list(steps), "step"), json!([2, 3, 4, 5]));
    let act = &steps[0]["children"][0]["children"][0];
    assert_eq!(act["changes"], json!({ "word": "private-state" }));
    let request = &act["children"][4]["children"][0];
    assert_eq!(
        json!([request["attempt"], request["reused"], request["result"]["status"]]),
        json!([2, true, 200])
    );
    let drawn = [
        "branch left",
        "warn: careful",
        "tool helper",
        "→ 200 (reused)",
        "not now",
        "word = \"private-state\"",
    ];
    assert_has(fixture.tenon(&["runs", "show", "r"]).expect(0).stdout, &drawn);
}

#[test]
fn list_filters_and_pages() {
    let fixture = Fixture::new();
    assert_eq!(fixture.json(0, &["runs", "list"]), json!([]));
    fixture.flow("ends", "- {id: a, type: stop}").flow("asks", "- {id: a, type: human, next: done}");
    for (id, workflow) in [("1", "ends"), ("2", "asks"), ("3", "ends"), ("4", "asks"), ("5", "asks")] {
        fixture.tenon(&["run", workflow, "--id", id]);
    }
    fixture.json(0, &["runs", "cancel", "4"]);
    let cases: [(&[&str], &[&str]); 10] = [
        (&[], &["5", "4", "3", "2", "1"]),
        (&["--status", "paused"], &["5", "2"]),
        (&["--status", "cancelled,completed"], &["4", "3", "1"]),
        (&["--workflow", "ends"], &["3", "1"]),
        (&["--limit", "2"], &["5", "4"]),
        (&["--limit", "2", "--after", "4"], &["3", "2"]),
        (&["--status", "paused", "--after", "4"], &["2"]),
        (&["--after", "1"], &[]),
        (&["--older-than", "1d"], &[]),
        (&["--older-than", "0s", "--workflow", "asks", "--status", "paused"], &["5", "2"]),
    ];
    for (filter, ids) in cases {
        let runs = fixture.json(0, &[&["runs", "list"], filter].concat());
        assert_eq!(column(list(&runs), "run_id"), json!(ids), "{filter:?}");
    }
    assert_has(fixture.tenon(&["runs", "list", "--limit", "2"]).stderr, &["--after 4"]);
}

#[test]
fn cancel_stops_a_live_run_for_good() {
    for wait in ["await get('/there?hold');", "await get('/there'); for (;;);"] {
        let fixture = Fixture::of_body(&format!("{wait} await post('/after');"), "");
        let running = fixture.run_until("/there");
        assert_eq!(fixture.json(0, &["runs", "cancel", "r"])["status"], "cancelled");
        assert_has(running.finish().expect(1).stderr, &["cancelled"]);
        assert_has(fixture.refusal(2, &["resume", "r"]), &["cancelled"]);
        assert_eq!(fixture.json(1, RUN)["status"], "cancelled");
        assert_eq!(fixture.paths(), ["/there"]);
    }
}

#[test]
fn cancel_closes_pauses_and_leaves_a_completed_run_alone() {
    let fixture = Fixture::of_body("await host.ask('Sure?');", "");
    fixture.json(3, RUN);
    assert_eq!(fixture.json(0, &["runs", "cancel", "r"])["pauses"], json!([]));
    assert_has(fixture.refusal(2, &["resume", "r", "yes"]), &["cancelled"]);
    fixture.json(3, &["run", "w", "--id", "other"]);
    fixture.json(0, &["resume", "other", "yes"]);
    assert_has(fixture.refusal(2, &["runs", "cancel", "other"]), &["already completed"]);
}
