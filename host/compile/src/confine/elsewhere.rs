//! The fallback for systems other than Linux, where nothing is confined and only the timeout applies.

use std::thread;

use tenon_base::Fault;

use super::{BuildLimits, ConfinedCommand};
use crate::compile_fault;

/// Each byte of a text may cost a level of recursion.
const STACK_BYTES_PER_BYTE: usize = 32 << 10;

pub(super) struct ProcessGroup;

impl ProcessGroup {
    pub fn of(_: &tokio::process::Child) -> Self {
        Self
    }

    pub async fn exceeds(&self, _: u64) {
        std::future::pending().await
    }
}

pub(super) fn probe() -> Result<(), String> {
    Err("that needs Linux".to_owned())
}

pub(super) fn limit(_: &mut tokio::process::Command, _: BuildLimits) {}

pub(super) fn confine(_: &mut tokio::process::Command, _: &ConfinedCommand) -> Result<(), String> {
    probe()
}

pub(super) fn isolate(_: BuildLimits, parse: impl FnOnce() -> String + Send) -> Result<String, Fault> {
    let builder = thread::Builder::new().stack_size(super::MAX_PARSED_BYTES * STACK_BYTES_PER_BYTE);
    thread::scope(|scope| builder.spawn_scoped(scope, parse).ok()?.join().ok())
        .ok_or_else(|| compile_fault("the parser failed on this body"))
}
