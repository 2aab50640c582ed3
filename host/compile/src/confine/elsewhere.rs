//! The fallback for systems other than Linux, where nothing is confined and only the timeout applies.

use std::thread;

use tenon_base::Fault;

use super::{BuildLimits, ConfinedCommand};
use crate::compile_fault;

const MAX_TEXT_BYTES: usize = 64 << 10;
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

pub(super) fn isolate(text: &str, _: BuildLimits, parse: fn(&str) -> String) -> Result<String, Fault> {
    if text.len() > MAX_TEXT_BYTES {
        let message = format!("on this system a body has at most {} KB", MAX_TEXT_BYTES >> 10);
        return Err(compile_fault(message));
    }
    let builder = thread::Builder::new().stack_size((text.len() + 64) * STACK_BYTES_PER_BYTE);
    thread::scope(|scope| builder.spawn_scoped(scope, || parse(text)).ok()?.join().ok())
        .ok_or_else(|| compile_fault("the parser failed on this body"))
}
