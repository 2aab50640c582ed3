//! The host for building or describing a guest. It is deterministic and denies every effect.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_access::{Effect, EffectFuture, Host, LogLevel};
use tenon_base::{Fault, fault};

pub(crate) struct DenyAllHost;

fn denial() -> Fault {
    fault!(Denied, "nothing is granted while a component is being loaded")
}

impl Host for DenyAllHost {
    fn info(&self) -> Value {
        json!({})
    }

    fn now(&self) -> u64 {
        0
    }

    fn random(&self, bytes: &mut [u8]) {
        bytes.fill(0);
    }

    fn state_get(&self, _: &str) -> Result<Option<String>, Fault> {
        Err(denial())
    }

    fn state_set(&self, _: &str, _: Value) -> Result<(), Fault> {
        Err(denial())
    }

    fn log(&self, _: LogLevel, _: String) {}

    fn start(self: Arc<Self>, _: Effect) -> EffectFuture {
        Box::pin(async { Err(denial().into()) })
    }
}
