//! One call that a program makes. It passes the same checks and the same gate as a model's own call.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::FutureExt;
use serde_json::Value;
use tenon_access::{EffectFuture, Halt};
use tenon_base::{Fault, fault, lock};
use tenon_journal::PendingTool;
use tenon_link::LinkedTool;
use tenon_toolbox::shown_arguments;

use super::CodeHost;
use crate::call::Call;
use crate::tools::{Gate, ToolRequest};
use crate::{CallContext, Stop};

impl CodeHost {
    pub(super) fn call_tool(self: Arc<Self>, name: String, written: Value) -> EffectFuture {
        let (number, most) = (self.calls.fetch_add(1, Ordering::Relaxed) + 1, self.max_calls);
        if number > most {
            let excess = fault!(LoopLimit, "a program may make at most {most} tool calls"; "make fewer, or raise `max_calls`");
            return std::future::ready(Err(excess.into())).boxed();
        }
        let call_id = self.call_id.as_ref().map_or_else(|| number.to_string(), |id| format!("{id}.{number}"));
        let (tool, arguments) = match self.plan(&name, &written) {
            Ok((tool, input)) => (Ok(tool), input),
            Err(refusal) => (Err(refusal), written),
        };
        let is_gated = tool.as_ref().is_ok_and(|tool| self.tools.is_gated(self.call(), &name, tool));
        let begun = self.call().begin_tool(&name, tool.as_deref().ok(), &arguments);
        let asked = PendingTool { name, arguments, call_id, parent_call_id: self.call_id.clone() };
        // A call whose result a retry takes from an earlier attempt is not made again, and needs no approval.
        let decided = match (&tool, &begun) {
            (Ok(tool), Ok(begun)) if is_gated && !begun.is_reused() => self
                .approvals
                .hold(asked.clone(), tool.clone())
                .map(|(verdict, it)| (Some(verdict), it))
                .left_future(),
            _ => std::future::ready((None, self.approvals.under_way())).right_future(),
        };
        let (this, handed) = (self.clone(), tool.as_ref().ok().cloned());
        let called = async move {
            let (verdict, _under_way) = decided.await;
            let (verdict, name) =
                (verdict.transpose()?.map(|verdict| self.explain(&asked, verdict)), asked.name.clone());
            let guests = self.call().call_context.guests + 1;
            let call_context = Arc::new(CallContext { guests, ..(*self.tools.call_context).clone() });
            let work = |nested| self.run_tool(nested, tool, asked, verdict);
            let outcome = Call::nested(begun, call_context, work).await?;
            if outcome.is_ok() {
                *lock(&self.succeeded).entry(name).or_default() += 1;
            }
            Ok(outcome)
        };
        this.guest
            .clone()
            .handing(handed, called)
            .inspect(move |ended| {
                this.has_paused_call.fetch_or(matches!(ended, Err(Halt::Suspended)), Ordering::Relaxed);
            })
            .boxed()
    }

    /// A program does not know that a person has edited a call, and its model does not know which was rejected.
    fn explain(&self, asked: &PendingTool, verdict: Result<Value, Fault>) -> Result<Value, Fault> {
        let bound = self.tools.set.get(&asked.name).expect("only a known tool is approved");
        let written = || bound.as_written(&asked.arguments);
        if let Some(approved) = verdict.as_ref().ok().filter(|approved| **approved != asked.arguments) {
            lock(&self.edits).add(&asked.name, &written(), &bound.as_shown(approved, &asked.arguments));
        }
        verdict.map_err(|fault| {
            fault!(Denied, "{}({}) was not made: {fault}", asked.name, shown_arguments(&written()))
        })
    }

    fn plan(&self, name: &str, written: &Value) -> Result<(Arc<LinkedTool>, Value), Fault> {
        self.guest.check_passed(written)?;
        let bound = self.tools.set.get(name).map_err(|cause| fault!(InvalidInput, cause))?;
        let input =
            bound.input_for_code(name, written.clone()).map_err(|cause| fault!(InvalidInput, cause))?;
        Ok((bound.tool.clone(), input))
    }

    async fn run_tool(
        &self,
        nested: Arc<Call>,
        mut tool: Result<Arc<LinkedTool>, Fault>,
        mut asked: PendingTool,
        verdict: Option<Result<Value, Fault>>,
    ) -> Result<Value, Stop> {
        let gate = if verdict.is_some() { Gate::Approved } else { Gate::NotRequired };
        match verdict {
            Some(Ok(approved)) => asked.arguments = approved,
            Some(Err(rejection)) => tool = Err(rejection),
            None => {}
        }
        let _turn = self.turns.acquire().await;
        let PendingTool { name, arguments: input, call_id, parent_call_id } = asked;
        if !nested.has_next_effect().0 {
            nested.report_tool_call(&name, &call_id, parent_call_id.as_deref(), || {
                tenon_journal::raw_json(&input)
            });
        }
        let result = match tool {
            Ok(tool) => {
                let result = nested
                    .run_tool(&tool, ToolRequest { input, state: self.tools.state.clone(), gate })
                    .await;
                if let Err(Stop::Failed(failure)) = &result {
                    nested.warn_if_unusable(&name, failure.kind, &failure.message)?;
                }
                result
            }
            Err(refusal) => Err(refusal.into()),
        };
        match &result {
            Ok(value) => nested.report_tool_result(&name, &call_id, false, || value.clone().into()),
            Err(Stop::Failed(failure)) => {
                nested.report_tool_result(&name, &call_id, true, || {
                    Value::from(format!("Error: {}", failure.message)).into()
                });
            }
            Err(Stop::Suspended) => {}
        }
        result
    }
}
