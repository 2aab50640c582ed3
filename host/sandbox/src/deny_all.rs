//! The host for building or describing a guest. It is deterministic and denies every effect.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use tenon_access::{Effect, EffectFuture, Host, LogLevel, Reply};
use tenon_base::{Fault, fault};

#[derive(Default)]
pub(crate) struct DenyAllHost {
    /// Whether the guest has asked for anything that would differ between calls.
    pub is_used: AtomicBool,
}

impl DenyAllHost {
    fn answer<T>(&self, answer: T) -> T {
        self.is_used.store(true, Ordering::Relaxed);
        answer
    }
}

fn denial() -> Fault {
    fault!(Denied, "nothing is granted while a component is being loaded")
}

impl Host for DenyAllHost {
    fn info(&self) -> Value {
        self.answer(json!({}))
    }

    fn now(&self) -> u64 {
        self.answer(0)
    }

    fn random(&self, bytes: &mut [u8]) {
        bytes.fill(self.answer(0));
    }

    fn state_get(&self, _: &str) -> Result<Option<String>, Fault> {
        self.answer(Err(denial()))
    }

    fn state_set(&self, _: &str, _: tenon_graph::SharedValue) -> Result<(), Fault> {
        self.answer(Err(denial()))
    }

    fn log(&self, _: LogLevel, _: String) {}

    fn start(self: Arc<Self>, effect: Effect) -> EffectFuture {
        let result = match effect {
            // Go's runtime sleeps this long before it prints a panic, so a denial would hide the panic.
            Effect::Sleep { milliseconds: 1 } => Ok(Ok(Reply::Value(Value::Null))),
            _ => Err(denial().into()),
        };
        self.answer(Box::pin(async { result }))
    }
}
