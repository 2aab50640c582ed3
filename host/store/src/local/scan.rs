//! A scan of a log's live content. It does not use sled, which needs free space to open.

use std::collections::{HashMap, HashSet};

use super::error::Result;
use super::log_file::{LogView, START};
use super::record::{LogRecord, StoredSummary};
use super::rows;

pub struct LogScan {
    pub view: LogView,
    /// The latest summary of each run of the tenant that was asked for.
    pub runs: HashMap<String, StoredSummary>,
    /// Whether any value has been overwritten or deleted.
    pub has_dead_values: bool,
    /// The offsets of the records that wrote the keys' current values.
    live_values: HashSet<u64>,
}

impl LogScan {
    pub fn take(view: LogView, tenant: Option<&str>) -> Result<Self> {
        let (mut runs, mut keys, mut writes) = (HashMap::<String, StoredSummary>::new(), HashMap::new(), 0);
        view.scan(START, |offset, _, record| {
            if let Some(change) = record.kv {
                let key = rows::kv_key(record.tenant, change.scope, change.key);
                keys.insert(key, change.value.map(|_| offset));
                writes += 1;
            }
            if let Some(batch) = record.batch.filter(|_| tenant == Some(record.tenant))
                && let Some(summary) = batch.summary
            {
                let started_ms = runs.get(batch.run).unwrap_or(&summary).started_ms;
                runs.insert(batch.run.to_owned(), StoredSummary { started_ms, ..summary });
            }
            Ok(())
        })?;
        let live_values: HashSet<_> = keys.into_values().flatten().collect();
        Ok(Self { view, runs, has_dead_values: writes > live_values.len(), live_values })
    }

    /// Visits the records, each without a value that has since been overwritten or deleted.
    pub fn each_record(&self, mut visit: impl FnMut(LogRecord) -> Result<()>) -> Result<()> {
        self.view.scan(START, |offset, _, mut record| {
            record.kv.take_if(|_| !self.live_values.contains(&offset));
            if record.is_empty() { Ok(()) } else { visit(record) }
        })
    }
}
