//! `runs show`, `list` and `cancel`.

use serde_json::{Value, json};

use super::rig::{RUN, Rig, column, list};
use crate::support::assert_has;

/// A run with a span of each kind.
pub fn traced() -> Rig {
    let rig = Rig::new();
    let act = "console.warn('careful'); await host.tool('helper', {});
        if (context.attempt === 1) throw new Error('not now');
        state.set('word', 'private-state');";
    rig.tool("helper", "return await post('/pay?200,private-query', 'private-body');").node("act", act).flow(
        "w",
        "- {id: a, type: fork, next: {left: b, default: merge}}
         - {id: b, type: act, retry: {max_attempts: 2, backoff_ms: 1}, next: merge}
         - {id: merge, type: join, next: ask}
         - {id: ask, type: human, data: {prompt: private-prompt}, next: done}",
    );
    rig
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
    let rig = traced();
    rig.json(3, RUN);
    assert_has(rig.tenon(&["runs", "show", "r"]).expect(0).stdout, &["paused", "pause p1", "unfinished"]);
    rig.resume(0, &["yes"]);
    let steps = &rig.json(0, &["runs", "show", "r"])["steps"];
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
    assert_has(rig.tenon(&["runs", "show", "r"]).expect(0).stdout, &drawn);
}

#[test]
fn list_filters_and_pages() {
    let rig = Rig::new();
    assert_eq!(rig.json(0, &["runs", "list"]), json!([]));
    rig.flow("ends", "- {id: a, type: stop}").flow("asks", "- {id: a, type: human, next: done}");
    for (id, workflow) in [("1", "ends"), ("2", "asks"), ("3", "ends"), ("4", "asks"), ("5", "asks")] {
        rig.tenon(&["run", workflow, "--id", id]);
    }
    rig.json(0, &["runs", "cancel", "4"]);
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
        let runs = rig.json(0, &[&["runs", "list"], filter].concat());
        assert_eq!(column(list(&runs), "run_id"), json!(ids), "{filter:?}");
    }
    assert_has(rig.tenon(&["runs", "list", "--limit", "2"]).stderr, &["--after 4"]);
}

#[test]
fn cancel_stops_a_live_run_for_good() {
    for wait in ["await get('/there?hold');", "await get('/there'); for (;;);"] {
        let rig = Rig::of_body(&format!("{wait} await post('/after');"), "");
        let running = rig.run_until("/there");
        assert_eq!(rig.json(0, &["runs", "cancel", "r"])["status"], "cancelled");
        assert_has(running.finish().expect(1).stderr, &["cancelled"]);
        assert_has(rig.refusal(2, &["resume", "r"]), &["cancelled"]);
        assert_eq!(rig.json(1, RUN)["status"], "cancelled");
        assert_eq!(rig.paths(), ["/there"]);
    }
}

#[test]
fn cancel_closes_pauses_and_leaves_a_completed_run_alone() {
    let rig = Rig::of_body("await host.ask('Sure?');", "");
    rig.json(3, RUN);
    assert_eq!(rig.json(0, &["runs", "cancel", "r"])["pauses"], json!([]));
    assert_has(rig.refusal(2, &["resume", "r", "yes"]), &["cancelled"]);
    rig.json(3, &["run", "w", "--id", "other"]);
    rig.json(0, &["resume", "other", "yes"]);
    assert_has(rig.refusal(2, &["runs", "cancel", "other"]), &["already completed"]);
}
