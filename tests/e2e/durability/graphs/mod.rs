//! Random graphs with random pauses and restarts end as an interpreter without either says they should.
//!
//! `TENON_TEST_GRAPHS` sets how many there are, and `TENON_TEST_SEED` the first.

mod oracle;
mod shape;

use serde_json::{Value, json};

use self::oracle::{Frame, Oracle};
use super::storm::Storm;
use crate::support::setting;

const WORK: &str =
    "const order = (what) => post('/', JSON.stringify({what, id: crypto.randomUUID(), time: Date.now()}));
    let trail = `${state.get('trail')} ${context.node_id}`;
    await order(trail);
    if (data.asks) await order(trail = await host.ask(trail));
    if (context.attempt <= data.failures) throw new Error('not now');
    state.set('trail', trail);";

const CALL: &str = "state.set('trail', await host.tool(`workflow:${data.workflow}`, state.get('trail')));";

#[test]
fn random_graphs_end_as_the_oracle_says_and_replay() {
    let first = setting("TENON_TEST_SEED", 1);
    for seed in first..first + setting("TENON_TEST_GRAPHS", 12) {
        let mut storm = Storm::new(seed);
        let blocks = shape::random(&mut storm.rng);
        let workflows = shape::workflows(&blocks);
        for (name, workflow) in &workflows {
            storm.fixture.write(&format!("workflows/{name}.json"), workflow.to_string());
        }
        storm.fixture.node("work", WORK).node("call", CALL);
        let about = format!("seed {seed}: {}", json!(workflows));

        let (mut oracle, mut main) = (Oracle::default(), Frame::opening(""));
        let status = if oracle.run(&blocks, &mut main).is_ok() { "completed" } else { "failed" };
        let expected = (&json!(status), Value::from(main.state));
        let check = |outcome: &Value| {
            assert_eq!((&outcome["status"], comparable(&outcome["state"])), expected, "{about}")
        };

        let id = format!("seed-{seed}");
        let fuse = |rng: &mut fastrand::Rng| rng.bool().then(|| rng.usize(..20));
        check(&storm.see_through(&id, fuse));
        if status == "failed" {
            storm.live(&["resume", &id], None);
            check(&storm.see_through(&id, fuse));
        }
        let replayed = storm.fixture.tenon(&["replay", &id, "--json"]).json();
        assert_eq!(replayed["difference"], Value::Null, "{about}");
        check(&replayed);

        eprintln!("seed {seed} {status}: {:?}", storm.tally);
        for post in storm.take_posts() {
            let position = oracle.posts.iter().position(|expected| *expected == post);
            oracle.posts.swap_remove(position.unwrap_or_else(|| panic!("`{post}` is one too many; {about}")));
        }
        assert!(oracle.posts.is_empty() || oracle.may_stop_short, "{:?} never came; {about}", oracle.posts);
    }
}

/// Without the wording of failures, or which of several came first.
fn comparable(value: &Value) -> Value {
    match value {
        Value::Array(list) => list.iter().map(comparable).collect(),
        Value::Object(object) => {
            let kept = object.iter().filter(|(key, _)| !["message", "node_id"].contains(&key.as_str()));
            kept.map(|(key, value)| (key.clone(), comparable(value))).collect()
        }
        other => other.clone(),
    }
}
