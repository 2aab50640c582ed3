//! The functions that a guest imports. They count what crosses, and leave decisions to the host.

mod effects;
mod web;

use serde_json::Value;
use tenon_access::LogLevel;
use tenon_graph::{Fault, FaultKind};
use wasmtime::Result;

use crate::bindings::{context, log, state, types};
use crate::call::{Call, halt};

pub(crate) const MAX_RANDOM_BYTES: u32 = 65_536;
/// The least that a write or an effect costs the host, however little it carries.
const OVERHEAD_BYTES: usize = 128;

impl Call {
    fn count_sent(&mut self, bytes: usize) -> Result<()> {
        self.usage.add_sent(bytes + OVERHEAD_BYTES).map_err(halt)
    }

    /// The outer error ends the call, and the inner one is the guest's to handle.
    fn parse_json(&mut self, text: &str) -> Result<Result<Value, Fault>> {
        self.usage.add_values(text).map_err(halt)?;
        let not_json = |error| Fault::new(FaultKind::InvalidInput, format!("the value is not JSON: {error}"));
        let mut value = tenon_graph::parse_json(text).map_err(not_json);
        value.iter_mut().for_each(tenon_graph::unpad_doubles);
        Ok(value.and_then(|value| tenon_graph::check_depth(&value, 0).map(|()| value)))
    }
}

impl types::Host for Call {}

impl context::Host for Call {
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

impl state::Host for Call {
    fn get(&mut self, path: String) -> Result<Result<Option<String>, types::Error>> {
        Ok(self.host.state_get(&path).map_err(|fault| self.give(fault)))
    }

    fn set(&mut self, path: String, value: String) -> Result<Result<(), types::Error>> {
        self.count_sent(path.len() + value.len())?;
        Ok(self
            .parse_json(&value)?
            .and_then(|value| self.host.state_set(&path, value))
            .map_err(|fault| self.give(fault)))
    }
}

impl log::Host for Call {
    fn write(&mut self, level: log::Level, message: String) -> Result<()> {
        self.usage.output.add_log(message.len()).map_err(halt)?;
        let level = match level {
            log::Level::Debug => LogLevel::Debug,
            log::Level::Info => LogLevel::Info,
            log::Level::Warn => LogLevel::Warn,
            log::Level::Error => LogLevel::Error,
        };
        self.last_words =
            (level == LogLevel::Error && message.starts_with("panicked")).then(|| message.clone());
        self.host.log(level, message);
        Ok(())
    }
}
