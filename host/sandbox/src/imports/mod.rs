//! The functions that a guest imports. They count the bytes that cross, and the host decides access.

mod compression;
mod crypto;
mod files;
mod http;
mod intl;
mod kv;
mod tasks;
mod url_pattern;
mod web;

use serde_json::Value;
use tenon_access::LogLevel;
use tenon_base::{Fault, fault};
use wasmtime::Result;

pub(crate) use self::compression::CompressionStreams;
use crate::bindings::{context, log, state, types};
use crate::instance_state::{InstanceState, halt};

/// The outer error ends the call, and the inner error is returned to the guest.
type Fallible<T> = Result<Result<T, types::Error>>;

pub(crate) const MAX_RANDOM_BYTES: u32 = 65_536;
/// The fixed cost to the host of a write or an effect, on top of its content.
const OVERHEAD_BYTES: usize = 128;

impl InstanceState {
    fn count_sent(&mut self, bytes: usize) -> Result<()> {
        self.usage.add_sent(bytes + OVERHEAD_BYTES).map_err(halt)
    }

    /// The outer error ends the call, and the inner error is returned to the guest.
    fn parse_json(&mut self, text: &str) -> Result<Result<Value, Fault>> {
        self.usage.add_values(text).map_err(halt)?;
        Ok(tenon_graph::parse_guest_value(text, not_json))
    }
}

fn not_json(error: serde_json::Error) -> Fault {
    fault!(InvalidInput, "the value is not JSON: {error}")
}

impl types::Host for InstanceState {}

impl context::Host for InstanceState {
    fn info(&mut self) -> Result<String> {
        Ok(self.host.info().to_string())
    }

    fn now(&mut self) -> Result<u64> {
        Ok(self.host.now())
    }

    fn random(&mut self, length: u32) -> Result<Vec<u8>> {
        wasmtime::ensure!(
            length <= MAX_RANDOM_BYTES,
            "it asked for more than {MAX_RANDOM_BYTES} random bytes at once"
        );
        let mut bytes = vec![0; length as usize];
        self.host.random(&mut bytes);
        Ok(bytes)
    }
}

impl state::Host for InstanceState {
    fn get(&mut self, path: String) -> Fallible<Option<String>> {
        Ok(self.host.state_get(&path).map_err(|fault| self.guest_error(fault)))
    }

    fn set(&mut self, path: String, value: String) -> Fallible<()> {
        self.count_sent(path.len() + value.len())?;
        self.usage.add_values(&value).map_err(halt)?;
        let value = tenon_graph::SharedValue::from_guest(&value, not_json);
        let written = value.and_then(|value| self.host.state_set(&path, value));
        Ok(written.map_err(|fault| self.guest_error(fault)))
    }
}

impl log::Host for InstanceState {
    fn write(&mut self, level: log::Level, message: String) -> Result<()> {
        self.usage.output.add_log(message.len()).map_err(halt)?;
        let level = match level {
            log::Level::Debug => LogLevel::Debug,
            log::Level::Info => LogLevel::Info,
            log::Level::Warn => LogLevel::Warn,
            log::Level::Error => LogLevel::Error,
        };
        // Rust and PHP begin the message that explains a trap with these words.
        let is_last = ["panicked", "Fatal error"].iter().any(|start| message.starts_with(start));
        self.panic_message = (level == LogLevel::Error && is_last).then(|| message.clone());
        self.host.log(level, message);
        Ok(())
    }
}
