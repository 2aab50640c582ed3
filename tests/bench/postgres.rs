//! The cases of `steps`, with both sides on one PostgreSQL database; and what a run writes there.

use std::thread;
use std::time::Duration;

use tenon::{Input, Project};

use crate::cluster::Postgres;
use crate::commands::SMALL_WORKFLOW;
use crate::measure::{Target, WEATHER, WEATHER_TOOL, block_on, folder, in_turns, peer, report};
use crate::steps::{BUILT_IN, Counter};

const RUNS: u32 = 500;

/// Transactions that wrote, rows written, and bytes of WAL, so far.
const COUNTERS: &str = "SELECT pg_snapshot_xmax(pg_current_snapshot()),
    (SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables), pg_current_wal_insert_lsn() - '0/0'";

pub fn all() {
    let postgres = Postgres::new();
    steps(&postgres.database());
    // Alone in its cluster, since two of the counters are the cluster's.
    drop(postgres);
    writes(&Postgres::with_settings("autovacuum = off"));
}

fn steps(url: &str) {
    let counter = Counter::new(&format!("store = '{url}'"));
    let [built_in, rust, js, theirs] = in_turns([
        &mut || counter.pass(BUILT_IN, 100),
        &mut || counter.pass("type: bench/count", 100),
        &mut || counter.pass("type: count", 100),
        &mut || peer(&["--postgres", url, "langgraph-step"]),
    ]);
    for (kind, ours) in [("built-in", built_in), ("Rust", rust), ("JS", js)] {
        let work = format!("Step stored in PostgreSQL, {kind} node");
        report(&work, ours, ("LangGraph with PostgreSQL", theirs), Target::Faster(10.0));
    }
    let [ours, theirs] = in_turns([&mut || counter.pass("type: post", 100), &mut || {
        peer(&["--postgres", url, "langgraph-post", &counter.server.url])
    }]);
    report(
        "Step with one POST, flushed to PostgreSQL, JS node",
        ours,
        ("LangGraph, `durability=\"sync\"`", theirs),
        Target::Faster(2.0),
    );
    counter.close();
}

fn writes(postgres: &Postgres) {
    let url = postgres.database();
    let settings = format!("store = '{url}'");
    let folder = folder(&[
        ("tenon.toml", &settings),
        ("tools/weather.yaml", WEATHER_TOOL),
        ("workflows/small.yaml", SMALL_WORKFLOW),
    ]);
    let counters_after = |runs: u32| -> Vec<f64> {
        let project = Project::open(&folder).unwrap();
        block_on(async move {
            let workflow = project.workflow("small").await.unwrap();
            for _ in 0..runs {
                assert_eq!(workflow.run(Input::message("Lisbon")).await.unwrap().reply, WEATHER);
            }
            project.close().await;
        });
        writes_so_far(postgres, &url)
    };
    let (before, after) = (counters_after(1), counters_after(RUNS));
    let [transactions, rows, wal] = [0, 1, 2].map(|index| (after[index] - before[index]) / f64::from(RUNS));
    println!(
        "| What a run of three steps writes | {transactions:.1} transactions, {rows:.1} rows, {wal:.0} bytes of WAL | | | | |"
    );
}

/// The [`COUNTERS`], once Tenon has no connection left.
pub fn writes_so_far(postgres: &Postgres, url: &str) -> Vec<f64> {
    // A connection has reported all its rows once it has ended.
    while postgres.sql(url, "SELECT count(*) FROM pg_stat_activity WHERE usename = 'tenon'") != "0" {
        thread::sleep(Duration::from_millis(20));
    }
    postgres.sql(url, COUNTERS).split('|').map(|counter| counter.parse().unwrap()).collect()
}
