//! An `each` with many open pauses.

use serde_json::{Value, json};

use crate::serve::fixture::column;
use crate::support::{Project, assert_has};

const NESTED: &str = "nodes:
  - {id: start, type: start, next: rows}
  - {id: rows, type: each, data: {items: rows, item_key: row, output_key: all}, next: {item: cells, default: end}}
  - {id: cells, type: each, data: {items: row, output_key: answers}, next: {item: first}}
  - {id: first, type: human, data: {prompt: 'first {{item}}', output_key: one}, next: second}
  - {id: second, type: human, data: {prompt: 'second {{item}}', output_key: two}}
  - {id: end, type: stop}";

#[test]
fn an_answer_runs_only_its_own_element_in_any_order() {
    let project = Project::new(&[("workflows/w.yaml", NESTED)]);
    let state = json!({ "rows": [["a", "b"], ["c", "d"], ["e"]] }).to_string();
    let mut outcome = project.json(3, &["run", "w", "--id", "r", "--state", &state]);
    let mut rng = fastrand::Rng::with_seed(24);
    for left in (0..10).rev() {
        let pause = rng.choice(outcome["pauses"].as_array().unwrap()).unwrap().clone();
        let [id, prompt] = ["id", "prompt"].map(|field| pause[field].as_str().unwrap());
        let resumed = project.tenon(&["resume", "r", prompt, "--pause", id, "--events"]);
        let events = resumed.expect(if left == 0 { 0 } else { 3 }).json_lines();
        let is_entered = |event: &&Value| event["event"] == "step_started" && event["node_type"] == "human";
        // An answered first question leads to the second.
        assert_eq!(
            events.iter().filter(is_entered).count(),
            1 + usize::from(prompt.starts_with("first")),
            "{events:?}"
        );
        outcome = project.tenon(&["resume", "r", "--json"]).json();
    }
    let answers = |item| json!({ "one": format!("first {item}"), "two": format!("second {item}") });
    assert_eq!(outcome["state"]["all"][1]["answers"], json!([answers("c"), answers("d")]));
    assert_eq!(project.json(0, &["replay", "r"])["state"], outcome["state"]);
}

#[test]
fn a_terminal_shows_the_first_50_pauses() {
    let project = Project::new(&[("workflows/w.yaml", NESTED)]);
    let state = json!({ "rows": [(0..60).collect::<Value>()] }).to_string();
    project.json(3, &["run", "w", "--id", "r", "--state", &state]);
    let shown = project.tenon(&["resume", "r"]).expect(3).stderr;
    assert_eq!(shown.matches("Paused at").count(), 50);
    assert_has(shown, &["And 10 more", "resume r --json"]);
    assert_eq!(project.json(3, &["resume", "r"])["pauses"].as_array().unwrap().len(), 60);
}

#[test]
fn a_waiting_element_still_gets_its_event_its_deadline_and_an_upgrade() {
    let workflow = |verdict: &str| {
        format!(
            "nodes:
  - {{id: start, type: start, next: rows}}
  - {{id: rows, type: each, data: {{items: rows, output_key: all}}, next: {{item: ask, default: end}}}}
  - {{id: ask, type: human, data: {{prompt: '{{{{item}}}}', output_key: said}}, next: pay}}
  - {{id: pay, type: wait, data: {{event: paid, key: '{{{{item}}}}', output_key: said}}, next: late}}
  - {{id: late, type: human, timeout_ms: 1000, data: {{prompt: Late, output_key: said}}, next: {{timeout: note}}}}
  - {{id: note, type: set_state, data: {{key: said, value: '{verdict} {{{{item}}}}'}}}}
  - {{id: end, type: stop}}"
        )
    };
    let project = Project::new(&[("workflows/w.yaml", &workflow("old"))]);
    let paused = project.json(3, &["run", "w", "--id", "r", "--state", r#"{"rows": ["a", "b"]}"#]);
    let answer = |item: &str| {
        let pause = paused["pauses"].as_array().unwrap().iter().find(|it| it["prompt"] == item).unwrap();
        project.json(3, &["resume", "r", "yes", "--pause", pause["id"].as_str().unwrap()])
    };
    let pay_and_be_late = |item| {
        project.tenon(&["send", "paid", item]);
        std::thread::sleep(std::time::Duration::from_millis(1100));
    };
    answer("a");
    pay_and_be_late("a");
    // The answer to `b` finds the deadline of `a` past.
    assert_eq!(column(&answer("b")["pauses"], "node_id"), json!(["pay"]));
    project.write("workflows/w.yaml", workflow("new")).json(0, &["runs", "upgrade", "r"]);
    pay_and_be_late("b");
    assert_eq!(project.json(0, &["resume", "r"])["state"]["all"], json!(["old a", "new b"]));
}
