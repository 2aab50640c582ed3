//! A database that answers, but fails the work that no request waits for.

use std::thread;
use std::time::Duration;

use super::fleet::{Fleet, THINK, order};
use crate::support::postgres::Postgres;

#[test]
fn failing_upkeep_is_logged_once_and_fails_the_health_check_until_it_works() {
    let postgres = Postgres::shared();
    for (function, logged) in [
        ("renew", "renewing leases failed"),
        ("due", "taking over runs failed"),
        ("release", "releasing runs failed"),
    ] {
        let fleet = Fleet::on(postgres, 6, &[THINK], "");
        let [server] = fleet.servers();
        fleet.gate.shut();
        let _client = server.write("POST /api/runs", &[], order("think", "idea"));
        fleet.until_prompts(1);
        postgres.sql(&fleet.url, &format!("ALTER FUNCTION tenon.{function} RENAME TO missing"));
        if function == "release" {
            fleet.gate.open();
        }
        server.until_health("store_unreachable");
        for _ in 0..12 {
            thread::sleep(Duration::from_millis(100));
            server.send("GET /api/health", &[], "").json(503);
        }
        let log = server.log();
        assert!(log.matches(logged).count() == 1 && log.contains(&format!("tenon.{function}(")), "{log}");
        postgres.sql(&fleet.url, &format!("ALTER FUNCTION tenon.missing RENAME TO {function}"));
        server.until_health("ok");
        fleet.gate.open();
        server.until("idea", "completed");
    }
}
