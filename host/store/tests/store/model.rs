//! Seeded random operations, applied both to the store and to plain maps.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;
use tenon_base::StoreError;
use tenon_store::{Batch, Fence, KvWrite, RunFilter, RunSummary, Status, Store};

use crate::cluster::Postgres;
use crate::support::*;

const STATUSES: [Status; 6] = [
    Status::Running,
    Status::Paused,
    Status::Completed,
    Status::Failed,
    Status::Cancelled,
    Status::Interrupted,
];

#[tokio::test]
async fn the_store_agrees_with_a_model() {
    for seed in 0..3 {
        println!("seed {seed}");
        let mut model = Model { random: Rng::with_seed(seed), ..Model::default() };
        let mut temp = TempStore::new();
        for _restart in 0..4 {
            let store = temp.open();
            for _ in 0..500 {
                model.step(&store).await;
            }
            store.close().await;
            model.claims.clear();
            temp = temp.copy();
        }
        model.compare(&temp.open()).await;
    }
}

#[tokio::test]
async fn the_store_on_postgres_agrees_with_a_model() {
    let mut model = Model { random: Rng::with_seed(3), ..Model::default() };
    let url = Postgres::shared().database();
    for _restart in 0..4 {
        let store = process(&url, 15).store(TENANT);
        for _ in 0..500 {
            model.step(&store).await;
        }
        store.close().await;
        model.claims.clear();
    }
    model.compare(&process(&url, 15).store(TENANT)).await;
}

#[tokio::test]
async fn a_store_that_was_moved_to_postgres_agrees_with_its_model() {
    let (temp, mut models) = (TempStore::new(), Vec::new());
    for (seed, tenant) in [(4, TENANT), (5, "other")] {
        let (mut model, store) = (Model { random: Rng::with_seed(seed), ..Model::default() }, temp.open());
        let store = store.of_tenant(tenant);
        for _ in 0..1000 {
            model.step(&store).await;
        }
        store.close().await;
        model.claims.clear();
        models.push((tenant, model));
    }
    let database = process(&Postgres::shared().database(), 15);
    database.take_over(&temp.open(), &[], &[]).await.unwrap();
    for (tenant, mut model) in models {
        let store = database.store(tenant);
        model.compare(&store).await;
        assert_eq!(store.due(1000).await.unwrap(), temp.open().of_tenant(tenant).due(1000).await.unwrap());
        for _ in 0..200 {
            model.step(&store).await;
        }
    }
}

#[derive(Default)]
struct Model {
    random: Rng,
    runs: BTreeMap<String, (RunSummary, Vec<Vec<u8>>)>,
    claims: BTreeMap<String, Fence>,
    kv: BTreeMap<(String, String), Vec<u8>>,
}

impl Model {
    async fn compare(&self, store: &dyn Store) {
        assert_eq!(store.list(&RunFilter::default()).await.unwrap(), self.list(&RunFilter::default()));
        for (run, (_, journal)) in &self.runs {
            assert_eq!(&store.journal(run).await.unwrap(), journal);
        }
        for ((scope, key), value) in &self.kv {
            assert_eq!(store.kv_get(scope, key).await.unwrap().as_ref(), Some(value));
        }
    }

    async fn step(&mut self, store: &dyn Store) {
        let run = self.name(5);
        match self.random.u8(..200) {
            0 => {
                let filter = self.filter();
                let mut doomed = self.list(&filter);
                doomed.retain(|run| !self.claims.contains_key(&run.run_id));
                assert_eq!(store.prune(&filter).await.unwrap().runs, doomed.len() as u64);
                self.runs.retain(|id, _| doomed.iter().all(|run| run.run_id != *id));
            }
            1..20 => {
                let filter = self.filter();
                assert_eq!(store.list(&filter).await.unwrap(), self.list(&filter), "{filter:?}");
            }
            20..35 => {
                let journal = self.runs.get(&run).map(|(_, journal)| journal.clone());
                assert_eq!(store.journal(&run).await.unwrap(), journal.unwrap_or_default());
                assert_eq!(store.summary(&run).await.unwrap(), self.summary(&run));
            }
            35..55 => self.read_keys(store).await,
            _ => self.append(store, run).await,
        }
    }

    async fn append(&mut self, store: &dyn Store, run: String) {
        let seq = self.runs.get(&run).map_or(0, |(_, journal)| journal.len() as u64);
        if !self.claims.contains_key(&run) {
            let claim = store.claim(&run).await.unwrap();
            assert_eq!(claim.next_seq, seq);
            self.claims.insert(run.clone(), claim.fence);
        }
        let batch = Batch {
            summary: (seq == 0 || self.random.bool()).then(|| self.new_summary(&run)),
            kv: self.random.bool().then(|| self.new_write()),
            ..entries(self.bytes())
        };
        let outcome = store.append(&run, self.claims[&run], seq, batch.clone()).await;
        assert_eq!(outcome, self.commit(&run, batch));
        if self.random.bool() {
            store.release(&run, self.claims.remove(&run).unwrap());
        }
    }

    fn commit(&mut self, run: &str, batch: Batch) -> Result<(), StoreError> {
        if let Some(KvWrite { scope, key, expected, value }) = batch.kv {
            let key = (scope, key);
            if expected.is_some_and(|expected| expected.as_ref() != self.kv.get(&key)) {
                return Err(StoreError::KvConflict);
            }
            match value {
                Some(value) => self.kv.insert(key, value),
                None => self.kv.remove(&key),
            };
        }
        let (summary, mut journal) = self.runs.remove(run).unzip();
        journal.get_or_insert_default().push(batch.entries);
        self.runs.insert(run.into(), (batch.summary.or(summary).unwrap(), journal.unwrap()));
        Ok(())
    }

    async fn read_keys(&mut self, store: &dyn Store) {
        let (scope, prefix, key, limit) = (self.name(1), self.name(2), self.name(3), self.random.usize(..20));
        let value = self.kv.get(&(scope.clone(), key.clone())).cloned();
        assert_eq!(store.kv_get(&scope, &key).await.unwrap(), value);
        let after = self.random.bool().then_some(key.as_str());
        let keys = self.kv.keys().filter(|(owner, _)| *owner == scope).map(|(_, key)| key.as_str());
        let page: Vec<_> =
            keys.filter(|key| key.starts_with(&prefix) && Some(*key) > after).take(limit).collect();
        assert_eq!(store.kv_keys(&scope, &prefix, after, limit).await.unwrap(), page);
        let entries = store.kv_entries(&scope, &prefix, after, limit).await.unwrap();
        assert!(entries.iter().map(|(key, _)| key).eq(&page));
        for (key, value) in entries {
            assert_eq!(store.kv_get(&scope, &key).await.unwrap(), Some(value));
        }
    }

    fn summary(&self, run: &str) -> Option<RunSummary> {
        let mut summary = self.runs.get(run)?.0.clone();
        if summary.status == Status::Running && !self.claims.contains_key(run) {
            summary.status = Status::Interrupted;
        }
        Some(summary)
    }

    fn list(&self, filter: &RunFilter) -> Vec<RunSummary> {
        let mut runs: Vec<_> = self.runs.keys().filter_map(|run| self.summary(run)).collect();
        runs.sort_by_key(|run| Reverse((run.started_ms, run.run_id.clone())));
        let after = runs.iter().position(|run| Some(&run.run_id) == filter.after.as_ref());
        runs.into_iter()
            .skip(after.map_or(0, |place| place + 1))
            .filter(|run| filter.statuses.is_empty() || filter.statuses.contains(&run.status))
            .filter(|run| filter.workflow.as_ref().is_none_or(|workflow| *workflow == run.workflow))
            .filter(|run| filter.updated_before_ms.is_none_or(|before| run.updated_ms < before))
            .take(filter.limit.unwrap_or(usize::MAX))
            .collect()
    }

    fn filter(&mut self) -> RunFilter {
        RunFilter {
            statuses: STATUSES.into_iter().filter(|_| self.random.u8(..4) == 0).collect(),
            workflow: self.random.bool().then(|| self.name(1)),
            updated_before_ms: self.random.bool().then(|| self.random.u64(..300)),
            after: self.random.choice(self.runs.keys()).cloned().filter(|_| self.random.bool()),
            limit: self.random.bool().then(|| self.random.usize(..30)),
        }
    }

    fn new_summary(&mut self, run: &str) -> RunSummary {
        RunSummary {
            run_id: run.into(),
            workflow: self.name(1),
            status: STATUSES[self.random.usize(..5)],
            started_ms: self.runs.get(run).map_or(self.random.u64(..300), |(summary, _)| summary.started_ms),
            updated_ms: self.random.u64(..300),
        }
    }

    fn new_write(&mut self) -> KvWrite {
        let (scope, key) = (self.name(1), self.name(3));
        let present = self.kv.get(&(scope.clone(), key.clone())).cloned();
        let expected = self.random.choice([None, Some(None), Some(present)]).unwrap();
        KvWrite { scope, key, expected, value: (self.random.u8(..4) > 0).then(|| self.bytes()) }
    }

    /// Few letters, so that names recur and are often prefixes of one another.
    fn name(&mut self, longest: usize) -> String {
        (0..self.random.usize(..=longest)).map(|_| ['a', 'b', 'é'][self.random.usize(..3)]).collect()
    }

    /// Random bytes, with lengths on both sides of the limit for values that sled stores inline.
    fn bytes(&mut self) -> Vec<u8> {
        vec![self.random.u8(..); self.random.usize(..1500)]
    }
}
