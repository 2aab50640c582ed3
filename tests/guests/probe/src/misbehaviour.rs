//! Tools that fail, run into a limit, or try to leave something behind.

use std::hint::black_box;
use std::sync::Mutex;

use serde::Deserialize;
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::{Result, bail, log, tool};

/// Loops for ever without calling the host.
#[tool]
pub fn spin() -> Result<()> {
    loop {
        std::hint::spin_loop();
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Megabytes {
    mb: usize,
}

/// Fills and holds that many MiB, and returns how many.
#[tool]
pub fn overallocate(Megabytes { mb }: Megabytes) -> Result<usize> {
    // One block of 2 GiB would be refused by Rust, and never reach the host's limit.
    let blocks: Vec<_> = (0..mb).map(|_| vec![1_u8; 1 << 20]).collect();
    Ok(black_box(blocks).len())
}

/// Recurses until the host's call stack runs out.
#[tool]
pub fn recurse() -> Result<u64> {
    // The work after the call keeps this from becoming a loop, and needs no stack in linear memory.
    fn descend(depth: u64) -> u64 {
        if depth == 0 { 1 } else { descend(depth - 1).rotate_left(7) ^ depth }
    }
    Ok(descend(black_box(u64::MAX)))
}

/// Panics.
#[tool]
pub fn panic() -> Result<()> {
    panic!("the probe panicked")
}

/// Returns an error.
#[tool]
pub fn fail() -> Result<()> {
    bail!("the probe failed")
}

#[derive(Deserialize, JsonSchema)]
pub struct Kilobytes {
    kb: usize,
}

/// Returns a string of that many KiB.
#[tool]
pub fn big_result(Kilobytes { kb }: Kilobytes) -> Result<String> {
    Ok("x".repeat(kb.saturating_mul(1024)))
}

/// Logs that many messages of one KiB.
#[tool]
pub fn log_flood(Kilobytes { kb }: Kilobytes) -> Result<()> {
    let message = "x".repeat(1024);
    (0..kb).for_each(|_| log::info(&message));
    Ok(())
}

/// Returns what a static held, which in a fresh instance is null, and plants a value in it.
#[tool]
pub fn marker() -> Result<Option<&'static str>> {
    static MARKER: Mutex<Option<&str>> = Mutex::new(None);
    Ok(MARKER.lock().expect("nothing panics under this lock").replace("planted"))
}
