//! Tells listeners of the tool calls that a model or its program makes.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use tenon_base::{Fault, FaultKind};
use tenon_journal::{EventKind, Payload};

use crate::call::Call;

impl Call {
    pub(crate) fn report_tool_call(
        &self,
        name: &str,
        call_id: &str,
        parent: Option<&str>,
        inputs: impl FnOnce() -> Arc<RawValue>,
    ) {
        self.visit().emit(|| EventKind::ToolCall {
            node_id: self.visit().node().id.as_str().into(),
            name: name.into(),
            call_id: call_id.into(),
            parent_call_id: parent.map(Into::into),
            inputs: inputs(),
        });
    }

    pub(crate) fn report_tool_result(
        &self,
        name: &str,
        call_id: &str,
        is_error: bool,
        result: impl FnOnce() -> Arc<Value>,
    ) {
        self.visit().emit(|| EventKind::ToolResult {
            node_id: self.visit().node().id.as_str().into(),
            name: name.into(),
            call_id: call_id.into(),
            result: Payload::Shared(result()),
            is_error,
        });
    }

    /// The model cannot correct these failures, and might not mention them.
    pub(crate) fn warn_if_unusable(&self, name: &str, kind: FaultKind, message: &str) -> Result<(), Fault> {
        match kind {
            FaultKind::Config | FaultKind::Denied => {
                self.visit().warn(format!("the tool `{name}` could not be used: {message}"))
            }
            _ => Ok(()),
        }
    }
}
