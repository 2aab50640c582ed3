//! What a log still holds, read without sled, which needs free space to open.

use std::collections::{HashMap, HashSet};

use super::fault::Result;
use super::log_file::{START, View};
use super::record::{Record, Summary};
use super::rows;

pub struct Survey {
    pub view: View,
    /// The latest summary of each run of the tenant that was asked for.
    pub runs: HashMap<String, Summary>,
    /// Whether any value has been overwritten or deleted.
    pub has_dead_values: bool,
    /// Where the records are that gave keys their present values.
    live_values: HashSet<u64>,
}

impl Survey {
    pub fn take(view: View, tenant: Option<&str>) -> Result<Self> {
        let (mut runs, mut keys, mut writes) = (HashMap::<String, Summary>::new(), HashMap::new(), 0);
        view.scan(START, |offset, _, record| {
            if let Some(change) = record.kv {
                let key = rows::kv_key(record.tenant, change.scope, change.key);
                keys.insert(key, change.value.map(|_| offset));
                writes += 1;
            }
            if let Some(step) = record.step.filter(|_| tenant == Some(record.tenant))
                && let Some(summary) = step.summary
            {
                let started_ms = runs.get(step.run).unwrap_or(&summary).started_ms;
                runs.insert(step.run.to_owned(), Summary { started_ms, ..summary });
            }
            Ok(())
        })?;
        let live_values: HashSet<_> = keys.into_values().flatten().collect();
        Ok(Self { view, runs, has_dead_values: writes > live_values.len(), live_values })
    }

    /// Visits the records, each without a value that has since been overwritten or deleted.
    pub fn each_record(&self, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        self.view.scan(START, |offset, _, mut record| {
            record.kv.take_if(|_| !self.live_values.contains(&offset));
            if record.is_empty() { Ok(()) } else { visit(record) }
        })
    }
}
