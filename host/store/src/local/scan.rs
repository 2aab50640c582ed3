//! A scan of a log's live content. It does not use sled, which needs free space to open.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use super::error::Result;
use super::log_file::{LogView, START};
use super::record::{LogRecord, StoredSummary};
use super::rows;
use crate::limits::unix_ms;
use crate::maintenance::{REMEMBERED_IDS, encode_expiry};

pub struct LogScan {
    pub view: LogView,
    /// The latest summary of each run of each tenant that was asked for.
    pub runs: HashMap<String, HashMap<String, StoredSummary>>,
    /// Whether any value has been overwritten or deleted, or any remembered id has expired.
    pub has_dead_values: bool,
    /// The offsets of the records that wrote the keys' current values.
    live_values: HashSet<u64>,
}

impl LogScan {
    pub fn take(view: LogView, tenants: &[&str]) -> Result<Self> {
        let mut runs: HashMap<_, HashMap<String, StoredSummary>> =
            tenants.iter().map(|tenant| ((*tenant).to_owned(), HashMap::new())).collect();
        let (mut keys, mut writes, now) = (HashMap::new(), 0, encode_expiry(unix_ms(SystemTime::now())));
        view.scan(START, |offset, _, record| {
            if let Some(change) = record.kv {
                let key = rows::kv_key(record.tenant, change.scope, change.key);
                let live = change.value.filter(|value| change.scope != REMEMBERED_IDS || *value.0 >= *now);
                keys.insert(key, live.map(|_| offset));
                writes += 1;
            }
            if let Some(batch) = record.batch
                && let Some(summary) = batch.summary
                && let Some(runs) = runs.get_mut(record.tenant)
            {
                let started_ms = runs.get(batch.run).unwrap_or(&summary).started_ms;
                runs.insert(batch.run.to_owned(), StoredSummary { started_ms, ..summary });
            }
            Ok(())
        })?;
        let live_values: HashSet<_> = keys.into_values().flatten().collect();
        Ok(Self { view, runs, has_dead_values: writes > live_values.len(), live_values })
    }

    /// Visits the records and their offsets, each without a value that has since been overwritten or deleted.
    pub fn each_record(&self, mut visit: impl FnMut(u64, LogRecord) -> Result<()>) -> Result<()> {
        self.view.scan(START, |offset, _, mut record| {
            record.kv.take_if(|_| !self.live_values.contains(&offset));
            if record.is_empty() { Ok(()) } else { visit(offset, record) }
        })
    }
}
