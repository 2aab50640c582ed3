//! Commits whose caller stops waiting, as that of a call does when its time is up.

use futures_util::FutureExt;
use tenon_postgres::{Database, Options};
use tenon_store::{Batch, RunSummary, Status, Store};

use crate::support::postgres::Postgres;

/// The abandoned statement goes on by itself, beside the journal's repetition of it.
#[tokio::test(flavor = "multi_thread")]
async fn an_abandoned_commit_and_its_repetition_count_once_and_keep_no_connection() {
    for connections in [1, 4] {
        let options = Options { connections, ..Options::default() };
        let store = Database::open(&Postgres::shared().database(), options).unwrap().store("local");
        let fence = store.claim("a").await.unwrap().fence;
        let (run_id, workflow) = ("a".to_owned(), "w".to_owned());
        let summary = RunSummary { run_id, workflow, status: Status::Running, started_ms: 1, updated_ms: 1 };
        let (mut written, mut abandoned) = (Vec::new(), 0);
        for seq in 0..200_u64 {
            let summary = seq.is_multiple_of(10).then(|| summary.clone());
            let batch = Batch { entries: seq.to_string().into(), summary, ..Batch::default() };
            written.push(batch.entries.clone());
            abandoned += usize::from(store.append("a", fence, seq, batch.clone()).now_or_never().is_none());
            assert_eq!(store.append("a", fence, seq, batch).await, Ok(()), "batch {seq}");
        }
        assert!(abandoned > 0, "every commit ended at its first poll");
        assert_eq!(store.journal("a").await.unwrap(), written);
        store.close().await;
    }
}
