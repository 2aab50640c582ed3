//! Waiting for a person to approve tool calls.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tenon_base::{Fault, fault, lock};
use tenon_graph::Schema;
use tenon_journal::{Decision, EffectClass, EffectKind, Pause, PauseKind, PendingTool};
use tenon_link::{LinkedTool, NodeType};

use crate::call::Call;
use crate::{CallContext, Stop, unreadable};

/// A tool or a node type, which the operator may list in `require_approval`.
#[derive(Clone)]
pub(crate) enum Callee {
    Tool(Arc<LinkedTool>),
    Node(Arc<NodeType>),
}

impl Call {
    /// Fails if the call now needs approval. Call this after finding an effect's grant, because an edit since
    /// the call began may have added the grant and the approval together.
    pub(crate) fn check_still_ungated(&self) -> Result<(), Fault> {
        for callee in self.call_context.unapproved.iter().chain(self.unapproved.get()) {
            let (name, is_listed) = match callee {
                Callee::Tool(tool) => (&tool.name, self.is_gated_by_operator(tool)),
                Callee::Node(node) => (&node.name, self.is_listed_by_operator(|name| node.is_named(name))),
            };
            if is_listed {
                return Err(fault!(Denied,
                    "`{name}` began before tenon.toml asked for its approval, so nothing more is sent";
                    "call it again, or resume the run, to be asked"
                ));
            }
        }
        Ok(())
    }

    /// Whether the tool's definition, the operator, or an agent around this call requires approval.
    pub(crate) fn is_gated(&self, tool: &LinkedTool, call_context: &CallContext) -> bool {
        let is_named = |name: &str| tool.is_named(name);
        if tool.spec.require_approval
            || self.is_listed_by_bundle(is_named)
            || call_context.gated.iter().any(|name| is_named(name))
        {
            return true;
        }
        let is_listed = || self.is_gated_by_operator(tool).to_string();
        self.present_setting(&format!("approve {}", tool.name), is_listed) == "true"
    }

    /// Whether a custom node's definition or the operator wants it approved as a step. The approval
    /// would be its first effect, so the journal tells what was decided before.
    pub(crate) fn is_step_gated(&self, node_type: &NodeType) -> bool {
        let is_named = |name: &str| node_type.is_named(name);
        node_type.spec.require_approval
            || match self.class_of_next_effect() {
                Some(class) => class == EffectClass::Approval,
                None if !self.visit().run.mode.applies_current_policy() => false,
                None => self.is_listed_by_bundle(is_named) || self.is_listed_by_operator(is_named),
            }
    }

    fn is_gated_by_operator(&self, tool: &LinkedTool) -> bool {
        tool.is_gated_by_method(&self.visit().run.environment.config.recent())
            || self.is_listed_by_operator(|name| tool.is_named(name))
    }

    fn is_listed_by_bundle(&self, is_named: impl Fn(&str) -> bool) -> bool {
        self.visit().run.bundle().is_some_and(|bundle| bundle.requires_approval(is_named))
    }

    fn is_listed_by_operator(&self, is_named: impl Fn(&str) -> bool) -> bool {
        let run = &self.visit().run;
        let config = run.environment.config.recent();
        config.require_approval.iter().map(|name| name.get_ref()).any(|name| {
            is_named(name.as_str())
                || run.bundle().and_then(|bundle| name.name_in_bundle(&bundle.key)).is_some_and(&is_named)
        })
    }

    /// `schemas` are those of the calls' inputs, which a person's edits must fit. The decision holds
    /// the arguments of each call that may run, and a caller must use those and not its own.
    pub(crate) fn approve(
        self: &Arc<Self>,
        pending: &[PendingTool],
        schemas: &[&Schema],
    ) -> Result<Decision, Stop> {
        let begun =
            self.begin(EffectKind::Approval, EffectClass::Approval, &json!({ "pending_tools": pending }))?;
        let by_name: BTreeMap<_, _> = pending.iter().map(|call| &call.name).zip(schemas).collect();
        let mut prompt = if pending.len() == by_name.len() {
            format!("May `{}` run?", Vec::from_iter(pending.iter().map(|call| &*call.name)).join("` and `"))
        } else {
            let names = Vec::from_iter(by_name.keys().map(|name| name.as_str()));
            format!("May these {} calls of `{}` run?", pending.len(), names.join("` and `"))
        };
        let schemas = by_name.into_iter().map(|(name, schema)| (name.clone(), schema.source().to_string()));
        let follows_approval =
            tenon_journal::has_earlier_approval(&lock(&self.visit().log), self.attempt.number);
        if follows_approval {
            prompt +=
                " An earlier attempt at this step has made approved calls already, which the trace shows.";
        }
        let pause = Pause { follows_approval, ..Pause::new(PauseKind::Approval, prompt) };
        let deadline = self.visit().node().deadline();
        let decision = begun.question(pause, deadline, schemas.collect())??;
        Ok(Decision::deserialize(decision.into_value()).map_err(unreadable)?)
    }

    /// The last decision within the nested call at `path`. Fails if that approval has expired.
    pub(crate) fn last_decision_in(&self, path: &str) -> Result<Option<Decision>, Fault> {
        let log = lock(&self.visit().log);
        // A retry may have taken the call's result from an earlier attempt.
        let call = log
            .attempts
            .iter()
            .take(self.attempt.number + 1)
            .rev()
            .find_map(|attempt| attempt.calls.get(path));
        let approval =
            call.and_then(|call| call.effects.iter().rfind(|it| it.class == EffectClass::Approval));
        let Some(outcome) = approval.and_then(|approval| approval.outcome.as_deref()) else {
            return Ok(None);
        };
        Decision::deserialize(outcome.clone()?.into_value()).map(Some).map_err(unreadable)
    }

    /// Asks for approval on behalf of a caller that is not a model, and replaces `input` with the approved input.
    pub(crate) fn approve_one(
        self: &Arc<Self>,
        name: &str,
        schema: &Schema,
        input: &mut Value,
    ) -> Result<(), Stop> {
        const CALL_ID: &str = "1";
        let mut decision = self.approve(&[PendingTool::new(name, input.clone(), CALL_ID)], &[schema])?;
        let Some(approved) = decision.arguments.remove(CALL_ID) else {
            let reason = decision.feedback.map(|feedback| format!(": {feedback}")).unwrap_or_default();
            return Err(fault!(Denied, "a person rejected the call of `{name}`{reason}").into());
        };
        *input = approved;
        Ok(())
    }
}
