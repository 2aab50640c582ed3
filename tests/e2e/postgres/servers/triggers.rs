//! Triggers on three servers that are killed at random.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::fleet::{Fleet, Member};
use crate::serve::fixture::column;
use crate::support::postgres::Postgres;
use crate::support::{setting, wait_until};
use crate::triggers::{NOTHING, assert_consecutive, now};

const SETTINGS: &str = "triggers.tick = { workflow = 'ticks', every = '1s', missed = 'all' }
triggers.order = { workflow = 'orders', verify.scheme = 'none' }
triggers.receipt = { workflow = 'receipts', on = 'completed', watch = ['orders'] }";
const ORDERS_A_KILL: u64 = 5;

fn sorted(triggers: Vec<Value>, field: &str) -> Vec<String> {
    let mut values: Vec<_> =
        column(&triggers.into(), field).as_array().unwrap().iter().map(Value::to_string).collect();
    values.sort();
    values
}

#[test]
fn no_time_delivery_or_stopped_run_is_lost_or_doubled() {
    let files = ["workflows/ticks.yaml", "workflows/orders.yaml", "workflows/receipts.yaml"]
        .map(|file| (file, NOTHING));
    let fleet = Fleet::on(Postgres::shared(), 3, &files, SETTINGS);
    let (mut servers, mut random) =
        (fleet.servers::<3>(), fastrand::Rng::with_seed(setting("TENON_TEST_SEED", 20)));
    let orders = Vec::from_iter(0..setting("TENON_TEST_KILLS", 8) * ORDERS_A_KILL);
    for batch in orders.chunks(ORDERS_A_KILL as usize) {
        let send = |server: &Member, order: &u64| {
            server.write("POST /hooks/order", &[("idempotency-key", &order.to_string())], order.to_string())
        };
        let victim = random.usize(..3);
        let unanswered: Vec<_> = batch.iter().map(|order| send(&servers[victim], order)).collect();
        sleep(Duration::from_millis(random.u64(..60)));
        servers[victim].signal("KILL");
        servers[victim] = Member::start(fleet.folder("next"), &[]);
        drop(unanswered);
        // Like a real sender, this one sends again until it is answered.
        for order in batch {
            wait_until("the order is taken", || {
                crate::serve::fixture::Reply::read(send(&servers[random.usize(..3)], order)).status < 300
            });
        }
    }

    let (server, ended) = (&servers[0], now());
    wait_until("the schedule has caught up", || server.scheduled_seconds("ticks", 1).last() > Some(&ended));
    assert_consecutive(&server.scheduled_seconds("ticks", 1));
    let receipts = sorted(server.triggers_of("receipts", orders.len()), "run_id");
    assert_eq!(receipts, sorted(server.runs_of("orders"), "run_id"));
    let expected = BTreeSet::from_iter(orders.iter().map(|order| json!(order).to_string()));
    assert_eq!(sorted(server.triggers_of("orders", 1), "body"), Vec::from_iter(expected));
}
