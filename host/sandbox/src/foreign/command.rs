//! Runs a WASI command as a tool, with the input on stdin and the result on stdout.

use serde::de::IgnoredAny;
use serde_json::Value;
use tenon_base::{Fault, fault};
use wasmtime::component::{ComponentExportIndex, Instance};
use wasmtime::{Result, Store};
use wasmtime_wasi::I32Exit;

use crate::guest::Invocation;
use crate::instance_state::{InstanceState, halt};

pub(crate) struct RunCommand<'a>(pub &'a ComponentExportIndex);

impl Invocation for RunCommand<'_> {
    type Output = Result<String, Fault>;

    async fn invoke(self, store: &mut Store<InstanceState>, instance: Instance) -> Result<Self::Output> {
        let run = instance.get_typed_func::<(), (Result<(), ()>,)>(&mut *store, self.0)?;
        let has_succeeded = match run.call_async(&mut *store, ()).await {
            Ok((returned,)) => returned.is_ok(),
            Err(error) => error.downcast::<I32Exit>()?.0 == 0,
        };
        let failure = |message| Ok(Err(fault!(GuestError, message)));
        if !has_succeeded {
            return failure("it exited with a status other than 0");
        }
        let call = store.data_mut();
        let Ok(printed) = String::from_utf8(call.take_stdout()) else {
            return failure("what it printed is not UTF-8; print text or JSON");
        };
        if serde_json::from_str::<IgnoredAny>(&printed).is_ok() {
            call.usage.add_values(&printed).map_err(halt)?;
            return Ok(Ok(printed));
        }
        Ok(Ok(Value::from(printed.strip_suffix('\n').unwrap_or(&printed)).to_string()))
    }
}
