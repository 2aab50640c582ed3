//! What only the store on PostgreSQL must do: leases, timers, outages and crashes.

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tenon_base::StoreError;
use tenon_postgres::{Database, Options, PostgresStore};
use tenon_store::{Batch, Durability, Fence, KvWrite, RunFilter, Status, Store};
use tokio::task::JoinSet;

use crate::cluster::{PASSWORD, Postgres};
use crate::proxy::Proxy;
use crate::support::*;

/// The start of a `bigint[]` argument, which only the query that renews claims has.
const BIGINT_OID: &str = "\0\0\0\0\0\0\0\u{14}";
/// With the WAL writer stopped too, nothing but Tenon's own choice flushes a commit.
const NEVER_FLUSHING: &str = "synchronous_commit = off\nbgwriter_lru_maxpages = 0\nautovacuum = off";

/// The same tenant in two processes.
fn pair(url: &str, lease_seconds: u16) -> [PostgresStore; 2] {
    [(); 2].map(|()| process(url, lease_seconds).store(TENANT))
}

async fn begin(store: &dyn Store, run: &str) -> Fence {
    let fence = store.claim(run).await.unwrap().fence;
    store.append(run, fence, 0, status_batch(run, Status::Running)).await.unwrap();
    fence
}

async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn next_due(store: &dyn Store) -> Vec<String> {
    eventually("a run is due", async || store.due(10).await.ok().filter(|due| !due.is_empty())).await
}

/// Stops the WAL writer, and returns a function that kills it. PostgreSQL then restarts as after a crash.
fn stop_wal_writer(postgres: &Postgres) -> impl FnOnce() {
    let writer =
        postgres.sql("postgres", "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'");
    let signal = move |name| {
        let sent = Command::new("sh").args(["-c", &format!("kill -{name} {writer}")]).status();
        assert!(sent.unwrap().success());
    };
    signal("STOP");
    move || {
        let crashes = || postgres.log().matches("reinitializing").count();
        let before = crashes();
        signal("KILL");
        while crashes() == before {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

#[tokio::test]
async fn processes_that_start_together_make_the_tables_once_and_one_gets_each_claim() {
    let url = Postgres::shared().database();
    let stores: Vec<_> = (0..6).map(|_| Arc::new(process(&url, 15).store(TENANT))).collect();
    for run in ["a", "b", "c"] {
        let claims = stores.iter().cloned().map(|store| async move { store.claim(run).await });
        let outcomes = JoinSet::from_iter(claims).join_all().await;
        let busy = outcomes.iter().filter(|outcome| matches!(outcome, Err(StoreError::Busy { .. }))).count();
        assert!(busy == 5 && outcomes.iter().any(Result::is_ok), "{outcomes:?}");
    }
}

#[tokio::test]
async fn a_claim_is_renewed_and_gets_signals_from_other_processes() {
    let [holder, other] = pair(&Postgres::shared().database(), 2);
    let fence = begin(&holder, "a").await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert!(other.due(10).await.unwrap().is_empty());
    assert_fails(other.claim("a").await, &format!("process {}", std::process::id()));
    for message in ["one", "two"] {
        assert!(other.signal("a", message.into()).await.unwrap());
        let heard = eventually("it hears", async || holder.renew("a", fence).await.unwrap().pop()).await;
        assert_eq!(heard, message.as_bytes());
    }
    holder.close().await;
    assert_eq!(other.claim("a").await.unwrap().next_seq, 1);
}

#[tokio::test]
async fn a_discreet_store_names_no_process_and_no_address() {
    let url = Postgres::shared().database();
    let [holder, other] = pair(&url, 15);
    begin(&holder, "a").await;
    assert_fails(other.discreet().claim("a").await, "advanced by another request");
    let [frank, discreet] = pair(&format!("{url}_absent"), 15);
    assert_fails(frank.summary("a").await, frank.database().place());
    assert_fails(discreet.discreet().summary("a").await, "the PostgreSQL store of this server: ");
}

/// A tokio runtime that is not driven stands in for a frozen process.
#[test]
fn a_frozen_holder_loses_its_runs_and_commits_nothing_more() {
    let url = Postgres::shared().database();
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let ([frozen, other], asleep, awake) = (pair(&url, 2), runtime(), runtime());
    let [offered, taken] = asleep.block_on(async {
        frozen.claim("never begun").await.unwrap();
        [begin(&frozen, "offered").await, begin(&frozen, "taken").await]
    });
    awake.block_on(async {
        eventually("the leases end", async || {
            listed(&other, only(Status::Running)).await.is_empty().then_some(())
        })
        .await;
        other.claim("taken").await.unwrap();
        assert_eq!(other.due(10).await.unwrap(), ["offered"]);
        assert_eq!(status(&other, "offered").await, Some(Status::Interrupted));
    });
    asleep.block_on(async {
        let late =
            frozen.append("taken", taken, 1, Batch { kv: Some(set("key", "late")), ..entries("late") });
        assert_eq!(late.await, Err(StoreError::Fenced("taken".into())));
        let lost = eventually("it knows", async || frozen.renew("offered", offered).await.err()).await;
        assert_eq!(lost, StoreError::Fenced("offered".into()));
        frozen.close().await;
        assert_eq!(frozen.journal("taken").await.unwrap(), [b"taken"]);
        assert_eq!(frozen.kv_get(SCOPE, "key").await, Ok(None));
    });
    assert_eq!(Postgres::shared().sql(&url, "SELECT count(*) FROM pgmq.q_tenon_runs"), "2");
}

#[tokio::test]
async fn a_run_is_offered_at_its_time_to_one_process_and_again_if_it_is_not_claimed() {
    let url = Postgres::shared().database();
    let [first, second] = pair(&url, 1);
    let (fence, wake_ms) = (begin(&first, "a").await, now_ms() + 1500);
    first.release_until("a", fence, wake_ms);
    assert_eq!(next_due(&first).await, ["a"]);
    assert!(now_ms() >= wake_ms);
    assert_eq!(next_due(&second).await, ["a"]);
    assert!(now_ms() >= wake_ms + 1000);
    commit(&second, "a", status_batch("a", Status::Completed)).await.unwrap();
    second.close().await;
    assert_eq!(Postgres::shared().sql(&url, "SELECT count(*) FROM pgmq.q_tenon_runs"), "0");
}

#[tokio::test]
async fn in_an_outage_a_commit_waits_and_requests_fail() {
    let postgres = Postgres::new();
    let [holder, other] = pair(&postgres.database(), 3);
    let fence = begin(&holder, "a").await;
    postgres.stop();
    let outage = async {
        let listing = other.list(&RunFilter::default()).await.unwrap_err().to_string();
        assert!(
            listing.contains("check that PostgreSQL is running") && !listing.contains(PASSWORD),
            "{listing}"
        );
        assert_fails(holder.claim("b").await, "cannot use the PostgreSQL store");
        // Longer than the lease.
        tokio::time::sleep(Duration::from_secs(3)).await;
        assert_eq!(holder.renew("a", fence).await, Ok(Vec::new()));
        assert_fails(other.due(10).await, "cannot use the PostgreSQL store");
        postgres.start();
        for _ in 0..30 {
            assert_eq!(other.due(10).await, Ok(Vec::new()));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let (appended, ()) = tokio::join!(holder.append("a", fence, 1, entries("later")), outage);
    assert_eq!(appended, Ok(()));
    assert_eq!(other.journal("a").await.unwrap(), [&b"a"[..], b"later"]);
}

#[tokio::test]
async fn a_commit_is_one_round_trip_and_a_renewal_none() {
    let proxy = Proxy::to(Postgres::shared());
    let store = process(&proxy.url, 60).store(TENANT);
    let fence = begin(&store, "a").await;
    store.append("a", fence, 1, entries("prepares")).await.unwrap();
    let before = proxy.requests().len();
    for seq in 2..52 {
        store.append("a", fence, seq, entries("a step")).await.unwrap();
        store.renew("a", fence).await.unwrap();
    }
    let (commits, others): (Vec<_>, Vec<_>) =
        proxy.requests().split_off(before).into_iter().partition(|request| request.contains("a step"));
    assert_eq!(commits.len(), 50);
    // The fetching of signals goes on meanwhile, and may have opened a connection.
    let is_fetch = |request: &&String| request.contains(BIGINT_OID);
    assert!(others.iter().filter(|request| !is_fetch(request)).count() < 25, "{others:?}");
}

#[tokio::test]
async fn a_claim_or_a_commit_whose_answer_is_lost_counts_once() {
    let proxy = Proxy::to(Postgres::shared());
    let store = process(&proxy.url, 60).store(TENANT);
    assert_eq!(status(&store, "a").await, None);
    proxy.lose_answer_to("the run");
    let fence = begin(&store, "the run").await;
    proxy.lose_answer_to("a step");
    store.append("the run", fence, 1, entries("a step")).await.unwrap();
    proxy.lose_answer_to("a swap");
    let swap = KvWrite { expected: Some(None), ..set("key", "first") };
    store.append("the run", fence, 2, Batch { kv: Some(swap), ..entries("a swap") }).await.unwrap();
    assert_eq!(proxy.lost_answers(), 3);
    assert_eq!(store.journal("the run").await.unwrap(), [&b"the run"[..], b"a step", b"a swap"]);
    assert_eq!(store.kv_get(SCOPE, "key").await, Ok(Some("first".into())));
}

#[tokio::test]
async fn when_the_database_falls_silent_a_commit_waits_and_even_long_reads_fail() {
    let proxy = Proxy::to(Postgres::shared());
    let [holder, reader] = pair(&proxy.url, 60);
    let fence = begin(&holder, "a").await;
    reader.journal("a").await.unwrap();
    proxy.set_silent(true);
    let outage = async {
        assert_fails(reader.journal("a").await, "no answer in 10 seconds");
        proxy.set_silent(false);
    };
    let (appended, ()) = tokio::join!(holder.append("a", fence, 1, entries("later")), outage);
    assert_eq!(appended, Ok(()));
    assert_eq!(reader.journal("a").await.unwrap(), [&b"a"[..], b"later"]);
}

#[tokio::test]
async fn a_released_run_is_free_for_another_process_and_no_signal_stays_behind() {
    let url = Postgres::shared().database();
    let stores = pair(&url, 60);
    let mut fence = begin(&stores[0], "a").await;
    for turn in 0..100 {
        let (holder, other) = (&stores[turn % 2], &stores[1 - turn % 2]);
        holder.release("a", fence);
        tokio::try_join!(other.signal("a", "late".into()), holder.released("a")).unwrap();
        fence = other.claim("a").await.unwrap().fence;
    }
    assert_eq!(Postgres::shared().sql(&url, "SELECT count(*) FROM tenon.signals"), "0");
}

#[tokio::test]
async fn a_crash_loses_only_unflushed_commits_and_the_holder_finds_out() {
    let postgres = Postgres::with_settings(NEVER_FLUSHING);
    let url = postgres.database();
    let [holder, other] = pair(&url, 60);
    assert_eq!(status(&holder, "a").await, None);
    let crash = stop_wal_writer(&postgres);
    let fence = begin(&holder, "a").await;
    holder.append("a", fence, 1, entries("covered")).await.unwrap();
    holder.append("a", fence, 2, Batch { durability: Durability::Disk, ..entries("flushed") }).await.unwrap();
    holder.append("a", fence, 3, entries("lost")).await.unwrap();
    let lost_claim = holder.claim("b").await.unwrap().fence;
    crash();
    let is_back = async || other.journal("a").await.ok().filter(|journal| journal.len() == 3);
    eventually("the last batch is gone", is_back).await;

    assert_fails(holder.append("a", fence, 4, entries("after a gap")).await, "PostgreSQL crashed");
    assert_eq!(other.journal("a").await.unwrap(), [&b"a"[..], b"covered", b"flushed"]);
    assert_eq!(next_due(&other).await, ["a"]);
    let second_claim = other.claim("b").await.unwrap().fence;
    let first = || status_batch("b", Status::Running);
    assert_eq!(holder.append("b", lost_claim, 0, first()).await, Err(StoreError::Fenced("b".into())));
    other.append("b", second_claim, 0, first()).await.unwrap();
}

#[tokio::test]
async fn a_crash_loses_no_key() {
    let postgres = Postgres::with_settings(NEVER_FLUSHING);
    let url = postgres.database();
    let store = process(&url, 60).store(TENANT);
    let fence = begin(&store, "a").await;
    for key in ["in a run", "outside"] {
        let crash = stop_wal_writer(&postgres);
        match key {
            "outside" => store.kv_put(set(key, "kept"), Durability::Process).await.unwrap(),
            _ => store
                .append("a", fence, 1, Batch { kv: Some(set(key, "kept")), ..entries("") })
                .await
                .unwrap(),
        }
        crash();
        let value = eventually("it is back", async || store.kv_get(SCOPE, key).await.ok()).await;
        assert_eq!(value, Some("kept".into()), "{key}");
    }
}

#[tokio::test]
async fn a_database_belongs_to_one_project() {
    let url = Postgres::shared().database();
    let list_as = async |name: Option<&str>| {
        let options = Options { name: name.map(str::to_owned), ..Options::default() };
        Database::open(&url, options).unwrap().store(TENANT).list(&RunFilter::default()).await
    };
    for name in [None, Some("billing"), Some("billing")] {
        list_as(name).await.unwrap();
    }
    for name in [None, Some("support")] {
        assert_fails(list_as(name).await, "belongs to the project with `store_name = \"billing\"`");
    }
}
