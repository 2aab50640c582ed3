//! A Bloom filter of run ids, remembered ones included. It proves that an id is new, so starting a run does not open sled.
//!
//! The file covers the log up to an offset, and the rest is read from the log. A file that is
//! missing or fails its check covers nothing, so it needs no sync.

use std::fs;
use std::path::Path;

use tempfile::NamedTempFile;

use super::error::Result;
use super::frame::{self, Bytes, DiskFrame};
use super::log::QUICK_BYTES;
use super::log_file::{LogView, START};
use super::{files, run_digest};
use crate::maintenance::REMEMBERED_IDS;

/// With 100,000 runs, about one new id in 2,000 is a false positive, and sled is then queried.
const FILTER_BYTES: usize = 256 << 10;
const BITS_PER_RUN: usize = 5;
/// How far the log may run ahead of the file. Each process reads that much before its first claim.
const MAX_LAG: u64 = 128 << 10;

#[derive(Default)]
pub struct RunIdFilter {
    log_id: Option<u64>,
    bits: Vec<u8>,
    covered: u64,
    saved: u64,
}

impl RunIdFilter {
    /// Returns false only if the view certainly holds no such run.
    pub fn may_hold(&mut self, dir: &Path, view: &LogView, tenant: &str, run: &str) -> Result<bool> {
        self.catch_up(dir, view)?;
        Ok(positions(tenant, run).all(|(byte, mask)| self.bits[byte] & mask != 0))
    }

    /// Returns true only if the view certainly holds no such run, and that takes little reading to know.
    pub fn quickly_rules_out(&mut self, dir: &Path, view: &LogView, tenant: &str, run: &str) -> bool {
        let is_near = self.log_id == Some(view.log.id) && view.end <= self.covered + QUICK_BYTES as u64;
        is_near && self.may_hold(dir, view, tenant, run).is_ok_and(|may_hold| !may_hold)
    }

    /// Writes the file if the log has run far ahead of it, and returns whether it had.
    pub fn save_if_due(&mut self, dir: &Path, view: &LogView) -> Result<bool> {
        if self.log_id != Some(view.log.id) || view.end > self.saved + MAX_LAG {
            self.load(dir, view);
        }
        if view.end <= self.saved + MAX_LAG {
            return Ok(false);
        }
        self.catch_up(dir, view)?;
        // The file must not cover a part of the log that a power failure could still lose.
        LogView { end: self.covered, ..view.clone() }.sync()?;
        self.write_temp(dir, view)?.persist(dir.join(files::SEEN)).map_err(|failure| failure.error)?;
        self.saved = self.covered;
        Ok(true)
    }

    /// Writes the file of a synced log that is yet to be installed, so that no claim has to read that log.
    pub fn build_temp(dir: &Path, view: &LogView) -> Result<NamedTempFile> {
        let mut filter = Self::default();
        filter.catch_up(dir, view)?;
        filter.write_temp(dir, view)
    }

    fn write_temp(&self, dir: &Path, view: &LogView) -> Result<NamedTempFile> {
        Ok(files::write_temp(dir, &frame::encode(&(view.log.id, self.covered, Bytes(&self.bits))))?)
    }

    fn catch_up(&mut self, dir: &Path, view: &LogView) -> Result<()> {
        if self.log_id != Some(view.log.id) || view.end > self.covered + MAX_LAG {
            self.load(dir, view);
        }
        view.scan(self.covered, |_, _, record| {
            let started = record.batch.filter(|batch| batch.seq == 0).map(|batch| batch.run);
            let remembered =
                record.kv.filter(|change| change.scope == REMEMBERED_IDS).map(|change| change.key);
            for run in started.into_iter().chain(remembered) {
                positions(record.tenant, run).for_each(|(byte, mask)| self.bits[byte] |= mask);
            }
            Ok(())
        })?;
        self.covered = self.covered.max(view.end);
        Ok(())
    }

    /// Loads the file, if it covers more of this log than the filter in memory does.
    fn load(&mut self, dir: &Path, view: &LogView) {
        if self.log_id != Some(view.log.id) {
            *self =
                Self { log_id: Some(view.log.id), bits: vec![0; FILTER_BYTES], covered: START, saved: START };
        }
        let file = fs::read(dir.join(files::SEEN)).unwrap_or_default();
        if let Some((log_id, covered, Bytes(bits))) = DiskFrame::first(&file).and_then(DiskFrame::decode)
            && Some(log_id) == self.log_id
            && bits.len() == FILTER_BYTES
        {
            self.saved = covered;
            if covered > self.covered {
                self.covered = covered;
                self.bits.copy_from_slice(bits);
            }
        }
    }
}

fn positions(tenant: &str, run: &str) -> impl Iterator<Item = (usize, u8)> {
    let digest = run_digest(tenant, run);
    (0..BITS_PER_RUN).map(move |index| {
        let word = &digest[index * 4..];
        (u32::from_le_bytes([word[0], word[1], word[2], 0]) as usize % FILTER_BYTES, 1 << (word[3] % 8))
    })
}
