//! Waiting for a person to approve tool calls.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tenon_graph::{Fault, FaultKind};

use crate::journal::{Class, EffectKind};
use crate::link::Tool;
use crate::run::call::Call;
use crate::run::{Around, Stop, unreadable};
use crate::{Decision, PauseKind, PendingTool};

impl Call {
    /// Whether the tool's definition, the operator, or an agent around this call wants it approved.
    pub(in crate::run) fn is_gated(&self, tool: &Tool, around: &Around) -> bool {
        let bundle = self.visit().run.bundle();
        let by_bundle = bundle.is_some_and(|bundle| bundle.requires_approval(tool));
        if by_bundle || tool.spec.require_approval || around.gated.iter().any(|name| tool.is_named(name)) {
            return true;
        }
        let config = self.visit().run.project.config.recent();
        let is_listed = || {
            let mut marked =
                config.require_approval.iter().filter_map(|name| bundle?.unmarked(name.get_ref()));
            (config.requires_approval(tool) || marked.any(|name| tool.is_named(name))).to_string()
        };
        self.present_setting(&format!("approve {}", tool.name), is_listed) == "true"
    }

    pub(in crate::run) fn approve(self: &Arc<Self>, pending: &[PendingTool]) -> Result<Decision, Stop> {
        let begun =
            self.begin(EffectKind::Approval, Class::Approval, &json!({ "pending_tools": pending }))?;
        let names: Vec<_> = pending.iter().map(|call| format!("`{}`", call.name)).collect();
        let decision = begun.question(PauseKind::Approval, format!("May {} run?", names.join(" and ")))??;
        Ok(Decision::deserialize(decision.into_value()).map_err(unreadable)?)
    }

    /// For a caller that is not a model. It may change `input`, which the caller must then check.
    pub(in crate::run) fn approve_one(self: &Arc<Self>, name: &str, input: &mut Value) -> Result<(), Stop> {
        const CALL_ID: &str = "1";
        let mut decision = self.approve(&[PendingTool {
            name: name.to_owned(),
            arguments: input.clone(),
            call_id: CALL_ID.to_owned(),
        }])?;
        if !decision.approves(CALL_ID) {
            let reason = decision.feedback.map(|feedback| format!(": {feedback}")).unwrap_or_default();
            return Err(Fault::new(
                FaultKind::Denied,
                format!("a person rejected the call of `{name}`{reason}"),
            )
            .into());
        }
        if let (Some(edited), Value::Object(input)) = (decision.edits.remove(CALL_ID), &mut *input) {
            input.extend(edited);
        }
        Ok(())
    }
}
