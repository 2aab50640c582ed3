//! The host of a guest that is being built or described: the same every time, and closed.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_access::{Effect, Host, LogLevel, EffectFuture};
use tenon_graph::{Fault, FaultKind};

pub(crate) struct Ungranted;

fn refusal() -> Fault {
    Fault::new(FaultKind::Denied, "nothing is granted while a component is being loaded")
}

impl Host for Ungranted {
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
        Err(refusal())
    }

    fn state_set(&self, _: &str, _: Value) -> Result<(), Fault> {
        Err(refusal())
    }

    fn log(&self, _: LogLevel, _: String) {}

    fn start(self: Arc<Self>, _: Effect) -> EffectFuture {
        Box::pin(async { Err(refusal().into()) })
    }

    fn recall_completion(&self) -> Option<u32> {
        None
    }

    fn note_completion(&self, _: u32) {}
}
