//! The queries that sled answers.

use std::ops::ControlFlow;

use super::error::Result;
use super::index::SledIndex;
use super::log_file::LogView;
use super::packed;
use super::record::{ASLEEP, STORED_STATUSES};
use super::rows::{self, KvRow, RunRow};
use crate::{RunFilter, RunSummary, Status, limits};

impl SledIndex {
    pub fn run(&self, tenant: &str, run: &str) -> Result<Option<RunRow>> {
        packed::get(&self.tree, &rows::run_key(tenant, run))?.map(|row| rows::decode(&row)).transpose()
    }

    /// Where the run's batches are in the log, in order.
    pub fn batch_offsets(&self, tenant: &str, run: &str) -> Result<Vec<u64>> {
        let key = rows::run_key(tenant, run);
        let mut offsets = Vec::new();
        packed::scan(&self.tree, &key, &rows::batch_key(&key, 0), |_, value| {
            offsets.push(rows::decode(value)?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(offsets)
    }

    /// The matching runs, newest first. Reads a page for each status, and merges the pages.
    pub fn list(
        &self,
        tenant: &str,
        filter: &RunFilter,
        is_claimed: impl Fn(&str) -> bool,
    ) -> Result<Vec<RunSummary>> {
        let limit = filter.limit.unwrap_or(usize::MAX);
        let first_rank = match &filter.after {
            Some(run) => {
                let row = self.run(tenant, run)?.ok_or_else(|| limits::no_run_to_list_after(run))?;
                successor(rows::listing_rank(row.summary.started_ms, run))
            }
            None => Vec::new(),
        };
        let mut found = Vec::new();
        for (code, status) in (0..).zip(STORED_STATUSES) {
            let may_be_interrupted = status == Status::Running && code != ASLEEP;
            if !(admits(filter, status) || may_be_interrupted && admits(filter, Status::Interrupted)) {
                continue;
            }
            let prefix = rows::listing_prefix(tenant, code);
            let full = found.len().saturating_add(limit);
            packed::scan(&self.tree, &prefix, &[&prefix[..], &first_rank].concat(), |key, value| {
                let (run, summary) = rows::parse_listing(code, &key[prefix.len()..], value)?;
                let summary = summary.report(run, &is_claimed);
                found.extend(matches(filter, &summary).then_some(summary));
                Ok(until(found.len() >= full))
            })?;
        }
        found.sort_by_cached_key(|summary| rows::listing_rank(summary.started_ms, &summary.run_id));
        found.truncate(limit);
        Ok(found)
    }

    pub fn kv_get(&self, view: &LogView, tenant: &str, scope: &str, key: &str) -> Result<Option<Vec<u8>>> {
        let row = packed::get(&self.tree, &rows::kv_key(tenant, scope, key))?;
        row.map(|row| kv_value(view, &row)).transpose()
    }

    pub fn has_key(&self, tenant: &str, scope: &str, key: &str) -> Result<bool> {
        Ok(packed::get(&self.tree, &rows::kv_key(tenant, scope, key))?.is_some())
    }

    /// Scans a page of keys, and calls `read` with each key and its row.
    pub fn kv_scan<T>(
        &self,
        tenant: &str,
        scope: &str,
        (prefix, after, limit): (&str, Option<&str>, usize),
        read: impl Fn(String, &[u8]) -> Result<T>,
    ) -> Result<Vec<T>> {
        let scope_len = rows::kv_key(tenant, scope, "").len();
        let from = after.map(|after| successor(rows::kv_key(tenant, scope, after))).unwrap_or_default();
        let mut found = Vec::new();
        packed::scan(&self.tree, &rows::kv_key(tenant, scope, prefix), &from, |key, row| {
            found.push(read(String::from_utf8_lossy(&key[scope_len..]).into_owned(), row)?);
            Ok(until(found.len() >= limit))
        })?;
        found.truncate(limit);
        Ok(found)
    }
}

pub(super) fn kv_value(view: &LogView, row: &[u8]) -> Result<Vec<u8>> {
    match rows::decode(row)? {
        KvRow { inline: Some(value), .. } => Ok(value.0.to_vec()),
        KvRow { offset, .. } => view.read(offset, |record| record.value()),
    }
}

fn admits(filter: &RunFilter, status: Status) -> bool {
    filter.statuses.is_empty() || filter.statuses.contains(&status)
}

pub(super) fn matches(filter: &RunFilter, summary: &RunSummary) -> bool {
    admits(filter, summary.status)
        && filter.workflow.as_ref().is_none_or(|workflow| *workflow == summary.workflow)
        && filter.updated_before_ms.is_none_or(|before| summary.updated_ms < before)
}

/// The least key that sorts after this one.
fn successor(mut key: Vec<u8>) -> Vec<u8> {
    key.push(0);
    key
}

fn until(done: bool) -> ControlFlow<()> {
    if done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}
