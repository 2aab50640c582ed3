//! Events, deadlines and sleeping runs on three servers that are killed at random.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::fleet::{Fleet, Member};
use crate::serve::fixture::Reply;
use crate::support::postgres::Postgres;
use crate::support::{setting, wait_until};

/// Collects the events of one key, until the event `end`. After that, it passes two deadlines and a sleep.
const COLLECT: &str = "nodes:
  - {id: start, type: start, next: again}
  - {id: again, type: loop, data: {state_key: event, operator: equals, value: end, max_steps: 9999},
     next: {continue: wait, exit: fork}}
  - {id: wait, type: wait, data: {event: item, key: '{{input}}'}, next: keep}
  - {id: keep, type: set_state, data: {key: got, append_from_key: event}, next: again}
  - {id: fork, type: fork, next: {one: ask, two: nap, default: join}}
  - {id: ask, type: human, timeout_ms: 500, next: {default: join, timeout: join}}
  - {id: nap, type: delay, data: {seconds: 5}, next: join}
  - {id: join, type: join, next: last}
  - {id: last, type: human, timeout_ms: 100, next: {default: end, timeout: end}}
  - {id: end, type: stop}";
const KEYS: [&str; 4] = ["a", "b", "c", "d"];

#[test]
fn no_event_is_lost_doubled_or_reordered() {
    let fleet = Fleet::on(Postgres::shared(), 3, &[("workflows/collect.yaml", COLLECT)], "");
    let (mut servers, mut random) =
        (fleet.servers::<3>(), fastrand::Rng::with_seed(setting("TENON_TEST_SEED", 20)));
    for key in KEYS {
        let run = json!({ "workflow": "collect", "id": key, "message": key, "state": { "got": [] } });
        servers[0].post(200, "/api/runs", run);
    }
    let items = (0..setting("TENON_TEST_KILLS", 8)).map(|number| number.to_string());
    let items = Vec::from_iter(items.chain(["end".to_owned()]));
    for item in &items {
        let send = |server: &Member, key: &str| {
            let event = json!({ "event": "item", "key": key, "data": item, "id": item });
            server.write("POST /api/events", &[], event.to_string())
        };
        let victim = random.usize(..3);
        let unanswered = KEYS.map(|key| send(&servers[victim], key));
        sleep(Duration::from_millis(random.u64(..80)));
        servers[victim].signal("KILL");
        servers[victim] = Member::start(fleet.folder("next"), &[]);
        drop(unanswered);
        // Like a real sender, this one sends again until it is answered.
        wait_until("the events are taken", || {
            KEYS.map(|key| send(&servers[random.usize(..3)], key))
                .map(Reply::read)
                .iter()
                .all(|it| it.status < 300)
        });
    }
    for key in KEYS {
        assert_eq!(servers[0].until(key, "completed")["state"]["got"], json!(items));
    }
}
