//! A database that allows fewer connections than a server would open.

use std::thread;

use crate::serve::fixture::{Served, sleeper};
use crate::support::Project;
use crate::support::postgres::Postgres;

#[test]
fn requests_and_leases_share_the_connections_that_the_database_allows() {
    let postgres = Postgres::shared();
    let url = postgres.database();
    let project =
        Project::new(&[("workflows/quick.yaml", &sleeper(0.0)), ("workflows/slow.yaml", &sleeper(4.0))]);
    project.write("tenon.toml", format!("store = '{url}'\nlease_seconds = 3"));
    let server = Served::start(&project, &[]);
    let name = url.rsplit('/').next().unwrap();
    postgres.sql("postgres", &format!("ALTER DATABASE {name} CONNECTION LIMIT 2"));
    // It outlasts its lease, which has to be renewed.
    server.begin("slow", "slow");
    thread::scope(|scope| {
        for _ in 0..24 {
            scope.spawn(|| (0..5).for_each(|_| assert_eq!(server.run("quick", "")["reply"], "woke")));
        }
    });
    server.until("slow", "completed");
    assert!(postgres.log().contains(&format!("too many connections for database \"{name}\"")));
    server.until_metric("runs_fenced_total 0");
}
