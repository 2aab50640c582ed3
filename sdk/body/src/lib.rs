//! All of a Rust body's component that is the same for every body, so that an edit compiles little.
//!
//! Tenon compiles `root.rs` and the body against this crate. It is not for plugins: see `tenon-sdk`.

mod describe;
mod print;

use std::panic::PanicHookInfo;
use std::sync::atomic::{AtomicU32, Ordering};

pub use tenon_body_macros::noting_lines;
pub use tenon_sdk::export::encode;
use tenon_sdk::export::{Guest, Manifest, Outcome, parse, report};
use tenon_sdk::{Result, Value, log, serde_json};

/// What a body can name without importing it.
pub mod prelude {
    pub use anyhow::{Context, Result, anyhow, bail, ensure};
    pub use serde::{Deserialize, Serialize};
    pub use tenon_sdk::{Error, Pending, Value, context, files, fs, host, http, json, kv, log, sleep, state};
}

/// The file in which Tenon puts the body, line for line.
const BODY_FILE: &str = "body.rs";

static LINE: AtomicU32 = AtomicU32::new(1);

// SAFETY: `root.rs` defines both, with these types, and the same compiler builds it.
unsafe extern "Rust" {
    /// Runs the body, and gives its result as JSON.
    safe fn tenon_body(input: Value) -> Result<String>;
    safe static TENON_MANIFEST: &'static str;
}

/// Records that the body has reached this line.
#[inline]
pub fn note_line(line: u32) {
    LINE.store(line, Ordering::Relaxed);
}

/// The component's exports.
pub struct Body;

impl Guest for Body {
    fn describe() -> Manifest {
        describe::manifest(&serde_json::from_str(TENON_MANIFEST).expect("Tenon wrote it"))
    }

    fn call_tool(_: String, input: String) -> Outcome {
        run(&input, Ok)
    }

    fn run_node(_: String, data: String) -> Outcome {
        run(&data, |returned| match serde_json::from_str(&returned)? {
            Value::Null => Ok("default".into()),
            Value::String(handle) => Ok(handle),
            _ => anyhow::bail!("a node returns the name of a handle; write results with state::set"),
        })
    }
}

#[cfg(target_family = "wasm")]
tenon_sdk::bindings::export_guest!(Body with_types_in tenon_sdk::bindings);

fn run(input: &str, finish: fn(String) -> Result<String>) -> Outcome {
    std::panic::set_hook(Box::new(last_words));
    let input = parse(input).map_err(report)?;
    tenon_body(input).and_then(finish).map_err(|error| {
        let mut error = report(error);
        error.message = at_line(&error.message, LINE.load(Ordering::Relaxed));
        error
    })
}

/// A panic ends in a trap, which the host explains with this message.
fn last_words(panic: &PanicHookInfo) {
    let in_body = panic.location().filter(|place| place.file() == BODY_FILE);
    let line = in_body.map_or(LINE.load(Ordering::Relaxed), |place| place.line());
    log::error(at_line(&format!("panicked: {}", panic.payload_as_str().unwrap_or("with no message")), line));
}

fn at_line(message: &str, line: u32) -> String {
    format!("{message}\n    at line {line}")
}
