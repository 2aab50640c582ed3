//! How much of the log each tenant takes. Overwritten values count until they are pruned.

use std::collections::HashMap;

use super::error::Result;
use super::log_file::{LogView, START};

/// The counts cover the log up to an offset, so each record is read once.
#[derive(Default)]
pub struct TenantSizes {
    log_id: Option<u64>,
    covered: u64,
    bytes: HashMap<String, u64>,
}

impl TenantSizes {
    pub fn of(&mut self, view: &LogView, tenant: &str) -> Result<u64> {
        if self.log_id != Some(view.log.id) {
            *self = Self { log_id: Some(view.log.id), covered: START, bytes: HashMap::new() };
        }
        view.scan(self.covered, |offset, frame, record| {
            let length = frame.bytes.len() as u64;
            *self.bytes.entry(record.tenant.to_owned()).or_default() += length;
            self.covered = offset + length;
            Ok(())
        })?;
        Ok(self.bytes.get(tenant).copied().unwrap_or(0))
    }
}
