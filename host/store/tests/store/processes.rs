//! Several real processes, or threads, on one store.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use tenon_base::StoreError;
use tenon_store::{Batch, RunFilter, Status, Store};

use crate::child::{COUNTER, Child, count, number};
use crate::support::*;

const PROCESSES: usize = 20;
const RUNS_EACH: usize = 4;

#[tokio::test]
async fn a_claim_dies_with_its_process_and_its_appends_do_not() {
    let temp = TempStore::new();
    let (store, mut child) = (temp.open(), Child::start(&temp));
    child.ask("begin a");
    let busy = StoreError::Busy { run: "a".into(), holder: format!("process {}", child.pid()) };
    assert_eq!(store.claim("a").await, Err(busy));
    assert_eq!(status(&store, "a").await, Some(Status::Running));

    child.ask("append b 3");
    child.kill();
    assert_eq!(store.journal("b").await.unwrap(), [[7; 3]]);
    assert_eq!(listed(&store, only(Status::Interrupted)).await, ["a"]);
    assert!(!store.signal("a", "cancel".into()).await.unwrap());
    assert_eq!(store.claim("a").await.unwrap().next_seq, 1);
}

#[tokio::test]
async fn signals_cross_processes() {
    let temp = TempStore::new();
    let (store, mut child) = (temp.open(), Child::start(&temp));
    let renew = format!("renew a {}", child.ask("begin a"));
    for message in ["answer", "cancel"] {
        assert!(store.signal("a", message.into()).await.unwrap());
    }
    assert_eq!(child.ask(&renew), "answer cancel");
    assert_eq!(child.ask(&renew), "");
}

#[tokio::test]
async fn exactly_one_of_twenty_processes_gets_the_claim() {
    let temp = TempStore::new();
    let mut children: Vec<_> = (0..PROCESSES).map(|_| Child::start(&temp)).collect();
    children.iter_mut().for_each(|child| child.send("begin a"));
    let refusals =
        children.iter_mut().filter_map(Child::reply).filter(|reply| reply.contains("being advanced"));
    assert_eq!(refusals.count(), PROCESSES - 1);
    assert_eq!(temp.open().journal("a").await.unwrap(), [b"a"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn tasks_of_one_process_lose_no_update() {
    let temp = TempStore::new();
    let store = Arc::new(temp.open());
    let mut tasks = tokio::task::JoinSet::new();
    for run in 0..40 {
        let store = store.clone();
        tasks.spawn(async move { count(&*store, &run.to_string()).await.unwrap() });
    }
    tasks.join_all().await;
    assert_eq!(store.kv_get(SCOPE, COUNTER).await.unwrap().unwrap(), b"40");
    assert_eq!(listed(&*store, only(Status::Completed)).await.len(), 40);
}

#[tokio::test]
async fn twenty_processes_all_succeed() {
    run_concurrently(0, 0).await;
}

#[tokio::test]
async fn twenty_processes_lose_nothing_when_some_are_killed() {
    for seed in 1..=2 {
        run_concurrently(seed, PROCESSES / 2).await;
    }
}

/// Has every process add to one counter and a few prune, while some of them are killed.
async fn run_concurrently(seed: u64, victims: usize) {
    let mut random = fastrand::Rng::with_seed(seed);
    let temp = TempStore::new();
    let mut children = Vec::new();
    for process in 0..PROCESSES {
        let mut commands: Vec<_> = (0..RUNS_EACH).map(|run| format!("count {process}-{run}")).collect();
        if process % 7 == 0 {
            let place = random.usize(..RUNS_EACH);
            commands.splice(place..place, [format!("cancel scrap-{process}"), "prune".into()]);
        }
        let mut child = Child::start(&temp);
        commands.iter().for_each(|command| child.send(command));
        children.push((child, commands));
    }
    for (child, _) in &mut children[..victims] {
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        child.kill();
    }

    let store = temp.open();
    let mut acknowledged = Vec::new();
    for (process, (child, commands)) in children.iter_mut().enumerate() {
        for command in commands {
            match child.reply() {
                Some(reply) => assert_eq!(reply, "ok", "seed {seed}: {command}"),
                None if process < victims => break,
                None => panic!("seed {seed}: process {process} died"),
            }
            acknowledged.extend(command.strip_prefix("count "));
        }
    }
    for run in acknowledged {
        assert_eq!(status(&store, run).await, Some(Status::Completed), "seed {seed}: run {run}");
    }
    let mut sums = Vec::new();
    for run in store.list(&RunFilter::default()).await.unwrap() {
        let journal = store.journal(&run.run_id).await.unwrap();
        assert_ne!(run.status, Status::Running, "seed {seed}");
        assert_eq!(run.status == Status::Completed, journal.len() == 3, "seed {seed}: {run:?}");
        sums.extend(journal.get(1).map(|sum| number(sum)));
    }
    sums.sort_unstable();
    let counter = number(&store.kv_get(SCOPE, COUNTER).await.unwrap().unwrap());
    assert_eq!(sums, (1..=counter).collect::<Vec<_>>(), "seed {seed}");
}

#[tokio::test]
async fn what_is_committed_while_a_pruning_copies_the_log_is_kept() {
    for run in ["new", "scrap"] {
        let temp = TempStore::new();
        let (store, mut child) = (temp.open(), Child::start(&temp));
        commit(&store, "scrap", status_batch("scrap", Status::Cancelled)).await.unwrap();
        commit(&store, "large", status_batch_with("large", Status::Paused, vec![1; 2 << 20])).await.unwrap();
        commit(&store, "waste", status_batch("waste", Status::Cancelled)).await.unwrap();
        store.close().await;
        // The child asks for sled once it has made its copy.
        let sled = File::create(temp.dir.join("sled.lock")).unwrap();
        sled.lock().unwrap();
        child.send("prune");
        while !temp.dir.join("sled.wanted").exists() {
            std::thread::sleep(Duration::from_millis(1));
        }
        child.signal("STOP");
        std::thread::sleep(Duration::from_millis(50));
        drop(sled);
        commit(&store, run, Batch { kv: Some(set("key", "late")), ..status_batch(run, Status::Paused) })
            .await
            .unwrap();
        child.signal("CONT");
        assert_eq!(child.reply().unwrap(), "ok");
        assert_eq!(listed(&store, RunFilter::default()).await, [run, "large"]);
        assert_eq!(store.journal(run).await.unwrap().len(), 1 + usize::from(run == "scrap"));
        assert_eq!(store.kv_get(SCOPE, "key").await.unwrap().unwrap(), b"late");
    }
}

#[tokio::test]
async fn a_suspended_process_is_named_and_does_not_hold_up_new_runs() {
    let temp = TempStore::new();
    let (store, mut child) = (temp.open(), Child::start(&temp));
    child.ask("append a 1");
    loop {
        child.ask("list");
        child.signal("STOP");
        // On a busy machine the child may have gone idle and closed sled first.
        if File::open(temp.dir.join("sled.lock")).unwrap().try_lock().is_err() {
            break;
        }
        child.signal("CONT");
    }
    commit(&store, "b", status_batch("b", Status::Completed)).await.unwrap();
    assert_fails(
        store.list(&RunFilter::default()).await,
        &format!("process {}, which is suspended", child.pid()),
    );
    child.signal("CONT");
    assert_eq!(listed(&store, RunFilter::default()).await, ["b", "a"]);
}
