//! Whether a run fits the present definitions.
//!
//! Finished steps keep their results, and need only still lie on a path. Each unfinished step is rehearsed, and
//! must ask for exactly the effects that it has asked for. The journal's outcomes and open pauses then still belong
//! to the same requests, so nothing is sent or asked again.

use serde_json::{Map, Value};
use tenon_base::{Error, Result, refused};
use tenon_engine::{Conflict, Rehearsal, Runner, rehearse};
use tenon_graph::{Action, SharedMap, SharedValue, is_reserved};
use tenon_journal::{CallKey, EffectClass, EffectKind, History, PauseKind};
use tenon_link::Program;

use super::approvals::{nodes_named, versions_of};
use super::footprint::{Footprint, RecordedPause};
use super::programs::Programs;
use crate::Project;

pub(super) struct FitCheck<'a> {
    pub project: &'a Project,
    pub runner: &'a Runner,
    pub programs: &'a Programs,
    pub footprint: Footprint,
}

impl FitCheck<'_> {
    /// Returns what the present input schema adds to the initial state. An error says why the run does not fit.
    pub async fn run(&self, mut history: History, allows_changed_tools: bool) -> Result<Map<String, Value>> {
        if let Some(node) = &self.footprint.retrying {
            return Err(
                refused!(Conflict, "`{node}` is part way through a retry"; "upgrade again after that step"),
            );
        }
        let (present, run_id) = (self.programs.present()?, history.start.run_id.clone());
        let has_branches = history.frames.keys().any(|path| !path.is_empty());
        let defaults = new_defaults(&present, &history.start.state)?;
        history.start.state.extend(SharedValue::share_all(defaults.clone()));
        let mut rehearsal = rehearse(self.runner, present.clone(), history).await?;
        if let Some(conflict) = rehearsal.conflict.take() {
            return Err(explain(conflict));
        }
        self.check_pauses(&present, &rehearsal)?;
        self.compare_with_pinned(&run_id, &rehearsal).await?;
        self.check_approvals(&present, allows_changed_tools).await?;
        if has_branches {
            self.check_lists(&present).await?;
        }
        Ok(defaults)
    }

    fn check_pauses(&self, present: &Program, rehearsal: &Rehearsal) -> Result<()> {
        for RecordedPause { pause, effect, .. } in self.footprint.pauses.iter().filter(|it| it.is_open) {
            let (id, node) = (&pause.id, &pause.node_id);
            if reached(rehearsal, &effect.call) <= effect.index {
                return Err(refused!(Conflict, "`{node}` would not come to pause {id}{}", cause(rehearsal)));
            }
            let needs_approver = nodes_named(present, node)
                .any(|(node, _)| matches!(node.action, Action::Human { needs_approver: true, .. }));
            if needs_approver && !pause.needs_approver {
                return Err(refused!(Conflict, "`{node}` now needs an approver, and pause {id} does not"));
            }
        }
        Ok(())
    }

    /// A rehearsal skips finished tool calls and cancelled branches, and format 1 worded some requests otherwise.
    /// A rehearsal with the run's own definitions shows which of those differences the edit has caused.
    async fn compare_with_pinned(&self, run_id: &str, rehearsal: &Rehearsal) -> Result<()> {
        let mut short =
            self.footprint.calls.iter().filter(|call| reached(rehearsal, &call.key) < call.effects);
        if short.clone().next().is_none()
            && rehearsal.unopened.is_empty()
            && rehearsal.reserialised.is_empty()
        {
            return Ok(());
        }
        let (pinned, history) =
            (self.programs.pinned(self.project).await?, self.project.journals().history(run_id).await?);
        let own = rehearse(self.runner, pinned, history).await?;
        if rehearsal.reserialised.iter().any(|(effect, hash)| own.reserialised.get(effect) != Some(hash)) {
            return Err(refused!(Conflict, "a step would make another request than one that it has made"));
        }
        if let Some(path) = rehearsal.unopened.iter().filter(|path| !own.unopened.contains(path)).min() {
            let label = path.rsplit([':', '>']).next().unwrap_or_default();
            return Err(refused!(
                Conflict,
                "the branch or child workflow `{label}`, which it has begun, would be dropped{}",
                cause(rehearsal)
            ));
        }
        match short.find(|call| reached(rehearsal, &call.key) < reached(&own, &call.key)) {
            Some(call) => Err(refused!(
                Conflict,
                "`{}` would leave out an effect that it has made{}",
                call.node,
                cause(rehearsal)
            )),
            None => Ok(()),
        }
    }

    /// The rehearsal has compared each call's name and arguments. This compares what the name stands for.
    async fn check_approvals(&self, present: &Program, allows_changed_tools: bool) -> Result<()> {
        let approvals = self.footprint.pauses.iter().filter(|it| it.pause.kind == PauseKind::Approval);
        let config = self.project.workspace().config.recent();
        for RecordedPause { pause, is_open, .. } in
            approvals.filter(|it| !(it.is_open && allows_changed_tools))
        {
            let pinned = self.programs.pinned(self.project).await?;
            for name in pause.pending_tools.iter().map(|call| &call.name) {
                let [before, now] =
                    [&*pinned, present].map(|it| versions_of(it, &config, &pause.node_id, name));
                match (before == now, is_open) {
                    (true, _) => {}
                    (false, true) => {
                        return Err(refused!(Conflict,
                            "`{name}` has changed since pause {} asked for its approval", pause.id;
                            "to have the decision apply to the new tool, allow changed tools"
                        ));
                    }
                    (false, false) => {
                        return Err(refused!(Conflict,
                            "`{name}` has changed since a person decided on its call";
                            "upgrade again after the step `{}`", pause.node_id
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    /// The branches of an `each` are known by their position, so another list would take their results.
    async fn check_lists(&self, present: &Program) -> Result<()> {
        let lists = |program: &Program, id: &str| -> Vec<String> {
            let mut lists =
                Vec::from_iter(nodes_named(program, id).filter_map(|(node, _)| match &node.action {
                    Action::Each(each) => Some(each.items.clone()),
                    _ => None,
                }));
            lists.sort();
            lists
        };
        for node in &self.footprint.nodes {
            let now = lists(present, node);
            if !now.is_empty() && now != lists(&*self.programs.pinned(self.project).await?, node) {
                return Err(refused!(
                    Conflict,
                    "`{node}` would go through another list than the one it has begun"
                ));
            }
        }
        Ok(())
    }
}

fn reached(rehearsal: &Rehearsal, call: &CallKey) -> usize {
    rehearsal.reached.get(call).copied().unwrap_or(0)
}

fn cause(rehearsal: &Rehearsal) -> String {
    rehearsal.failure.as_ref().map(|failure| format!(": {:.300}", failure.message)).unwrap_or_default()
}

/// Checks the initial state against the present schema, which need not allow the keys that the host adds.
fn new_defaults(present: &Program, state: &SharedMap) -> Result<Map<String, Value>> {
    let admit_without = |added: &[&str]| {
        let given = state.iter().filter(|(key, _)| !is_reserved(key) && !added.contains(&key.as_str()));
        present.main.admit(given.map(|(key, value)| (key.clone(), value.clone())).collect())
    };
    let admitted = admit_without(&[])
        .or_else(|_| admit_without(&["attachments"]))
        .or_else(|_| admit_without(&["attachments", "trigger"]));
    let mut admitted = admitted.map_err(|fault| refused!(Conflict, "its input no longer fits: {fault}"))?;
    admitted.retain(|key, value| state.get(key) != Some(value));
    Ok(SharedValue::copy_all(&admitted))
}

fn explain(conflict: Conflict) -> Error {
    let reason = match conflict {
        Conflict::Gone(node) => format!("it had reached the node `{node}`, which is gone"),
        Conflict::Path { taken, instead: Some(node) } => {
            format!("it went to `{taken}` where the path now leads to `{node}`, which it would skip")
        }
        Conflict::Path { taken, instead: None } => format!("it went to `{taken}` where the path now ends"),
        Conflict::Request { node, asked, recorded } => match (asked, recorded) {
            (EffectKind::Approval, EffectClass::Approval) => {
                format!("`{node}` would make another call than the one that it asked approval for")
            }
            (_, EffectClass::Approval) => {
                format!("`{node}` would no longer ask for the approval that it asked for")
            }
            (EffectKind::Approval, _) => format!("`{node}` would need approval for a call that it has begun"),
            (EffectKind::Ask, _) => format!("`{node}` would ask another question"),
            (EffectKind::Event, _) => format!("`{node}` would wait for another event"),
            (EffectKind::Sleep, _) => format!("`{node}` would wait for another length of time"),
            (EffectKind::Model, _) => {
                format!("`{node}` would give its model another prompt, or other tools or settings")
            }
            _ => format!("`{node}` would make another request than one that it has made"),
        },
    };
    refused!(Conflict, "{reason}")
}
