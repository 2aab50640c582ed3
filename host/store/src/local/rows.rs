//! The tables in sled. A key is a byte for the table, the tenant, and then:
//!
//! | Table | Rest of the key | Value |
//! |---|---|---|
//! | runs | run | [`RunRow`] |
//! | runs | run, batch number | where the batch is in the log |
//! | listing | status, start time, run | workflow, time of update |
//! | kv | scope, key | [`KvRow`] |

use serde::{Deserialize, Serialize};

use super::error::{LocalError, Result};
use super::frame::{self, Bytes};
use super::record::StoredSummary;

const RUNS: u8 = 1;
const LISTING: u8 = 2;
const KV: u8 = 3;

/// Longer values are read from the log, which keeps sled's pages small.
pub const MAX_INLINE_VALUE: usize = 1024;

#[derive(Serialize, Deserialize)]
pub struct RunRow {
    pub summary: StoredSummary,
    pub batches: u64,
}

#[derive(Serialize, Deserialize)]
pub struct KvRow<'a> {
    /// Where the record that wrote the value is in the log.
    pub offset: u64,
    #[serde(borrow)]
    pub inline: Option<Bytes<'a>>,
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    frame::serialize(value, Vec::new())
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| LocalError::Index(error.to_string()))
}

/// Names are encoded with their lengths, so one run's or scope's key is never a prefix of another's.
pub fn run_key(tenant: &str, run: &str) -> Vec<u8> {
    encode(&(RUNS, tenant, run))
}

pub fn batch_key(run_key: &[u8], seq: u64) -> Vec<u8> {
    [run_key, &seq.to_be_bytes()].concat()
}

pub fn kv_key(tenant: &str, scope: &str, key: &str) -> Vec<u8> {
    [&encode(&(KV, tenant, scope)), key.as_bytes()].concat()
}

pub fn listing_prefix(tenant: &str, status: u8) -> Vec<u8> {
    encode(&(LISTING, tenant, status))
}

/// The key after the listing prefix. Its bits are inverted, so the newest run and greatest id sort first.
pub fn listing_rank(started_ms: u64, run: &str) -> Vec<u8> {
    started_ms.to_be_bytes().into_iter().chain(run.bytes()).chain([0]).map(|byte| !byte).collect()
}

pub fn listing_key(tenant: &str, run: &str, summary: &StoredSummary) -> Vec<u8> {
    [listing_prefix(tenant, summary.status), listing_rank(summary.started_ms, run)].concat()
}

pub fn listing_value(summary: &StoredSummary) -> Vec<u8> {
    encode(&(&summary.workflow, summary.updated_ms))
}

/// The run's id and summary, from a row of the listing.
pub fn parse_listing(status: u8, rank: &[u8], value: &[u8]) -> Result<(String, StoredSummary)> {
    let rank: Vec<u8> = rank.iter().map(|byte| !byte).collect();
    let Some((started, [run @ .., 0])) = rank.split_first_chunk() else {
        return Err(LocalError::Index("a listing key is malformed".into()));
    };
    let (workflow, updated_ms) = decode(value)?;
    let summary = StoredSummary { workflow, status, started_ms: u64::from_be_bytes(*started), updated_ms };
    Ok((String::from_utf8_lossy(run).into_owned(), summary))
}
