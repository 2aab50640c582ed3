//! The circumstances of this call.
//!
//! A paused or interrupted call continues by running again from its start. It then sees the same
//! times, random bytes and results as before, and nothing is sent twice.

use std::time::{Duration, SystemTime};

use serde::Deserialize;

use crate::bindings::imports::context;
use crate::{Error, json_text};

/// The most that the host gives at once.
const MAX_RANDOM_BYTES: usize = 65_536;

/// Where in a run this call is made.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Info {
    /// The run's id.
    pub run_id: String,
    /// The id of the workflow node that is running.
    pub node_id: String,
    /// Which attempt at this step the call is.
    pub attempt: u32,
    /// The same for every attempt at one step. Send it to a service that discards duplicates.
    pub idempotency_key: String,
}

/// Says where in a run this call is made.
pub fn info() -> Result<Info, Error> {
    json_text::decode(&context::info(), "the call's context")
}

/// The time, to the millisecond. Unlike [`SystemTime::now`], it works on every wasm target.
pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(context::now())
}

/// `N` unpredictable bytes, as in `u64::from_le_bytes(context::random())`.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    fill_random(&mut bytes);
    bytes
}

/// Fills `bytes`, of any length, with unpredictable ones.
pub fn fill_random(bytes: &mut [u8]) {
    for chunk in bytes.chunks_mut(MAX_RANDOM_BYTES) {
        chunk.copy_from_slice(&context::random(chunk.len() as u32));
    }
}
