//! One step: its attempts, its time limit, its `error` handle, and its entry in the journal.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tenon_base::{Fault, FaultKind, fault, lock};
use tenon_graph::{Action, Node, Write};
use tenon_journal::{Changes, Entry, EventKind, Failed, Failure, Payload, Step, now_us};
use tenon_store::Durability;

use super::frame::Frame;
use super::visit::{Attempt, Visit};
use super::{Stop, is_fatal};

const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// The result of a node: its writes to the state, and the handle by which the path leaves.
#[derive(Clone)]
pub(super) struct NodeOutput {
    pub handle: Cow<'static, str>,
    pub writes: Vec<Write>,
}

impl NodeOutput {
    pub fn leave_by(handle: impl Into<Cow<'static, str>>) -> Self {
        Self { handle: handle.into(), writes: Vec::new() }
    }

    pub fn set(path: &str, value: impl Into<serde_json::Value>) -> Self {
        Self::write([Write::new(path, value.into())])
    }

    pub fn write(writes: impl Into<Vec<Write>>) -> Self {
        Self { handle: "default".into(), writes: writes.into() }
    }
}

impl Frame {
    /// Runs the node with its retries, applies and records its change, and returns its handle.
    pub(super) async fn live_step(&mut self, visit: &Arc<Visit>) -> Result<Cow<'static, str>, Stop> {
        let checkpoint = self.checkpoint_key(visit);
        let cached = checkpoint.as_ref().and_then(|key| self.cached_change(visit, key));
        let (change, is_cached, succeeded) = match self.attempts(visit, cached.as_ref()).await {
            Ok(change) => (change, cached.is_some(), true),
            Err(stop) => (self.take_error_handle(visit, stop)?, false, false),
        };
        let Node { id, kind, title, .. } = visit.node();
        let step = Step {
            frame: (*self.path).into(),
            visit: visit.number,
            node: id.into(),
            node_type: kind.into(),
            handle: (*change.handle).into(),
            writes: (&change.writes[..]).into(),
            time: visit.began,
            duration: now_us().saturating_sub(visit.began),
            checkpoint: checkpoint.filter(|_| succeeded),
            cached: is_cached,
        };
        self.keep_checkpoint(&step);
        let duration_ms = step.duration as f64 / 1000.0;
        let is_time_to_commit = self.run.record(&[Entry::Step(step)]);
        visit.emit(|| EventKind::StepCompleted {
            node_id: id.into(),
            node_type: kind.into(),
            node_title: title.as_deref().map(Into::into),
            handle: (*change.handle).into(),
            duration_ms,
            changes: Payload::new(Changes(change.writes)),
            usage: lock(&visit.log).usage.map(|usage| Box::new(usage.into())),
        });
        if is_time_to_commit {
            self.run.commit(Durability::Process).await?;
        }
        Ok(change.handle)
    }

    async fn attempts(
        &mut self,
        visit: &Arc<Visit>,
        cached: Option<&NodeOutput>,
    ) -> Result<NodeOutput, Stop> {
        loop {
            let (number, failures) = self.failures_this_round(visit);
            if let Some((count, last)) = failures {
                if !may_retry(visit.node(), count, &last.failure) {
                    return Err(Stop::Failed(last.failure));
                }
                Box::pin(back_off(visit, count, &last)).await?;
            }
            let attempt = Attempt { visit: visit.clone(), number, round: self.round };
            let failure = match self.attempt(&attempt, cached).await {
                // The journal may have filled during the attempt, and the `error` handle would add more.
                Err(Stop::Failed(failure)) => match self.run.check_journal(0) {
                    Err(Fault { kind, message }) => Failure { kind, message: message.into(), ..failure },
                    Ok(()) => failure,
                },
                ended => return ended,
            };
            let node_id = &visit.node().id;
            let will_retry = may_retry(
                visit.node(),
                self.failures_this_round(visit).1.map_or(1, |(count, _)| count + 1),
                &failure,
            );
            visit.emit(|| EventKind::StepFailed {
                node_id: node_id.into(),
                attempt: number + 1,
                error: failure.clone().into(),
                will_retry,
            });
            let failed = Entry::Failed(Failed {
                frame: self.path.clone(),
                visit: visit.number,
                failure,
                round: self.round,
                time: now_us(),
            });
            lock(&self.run.pauses).apply(&failed);
            visit.record(&[failed]);
        }
    }

    /// Returns the open attempt's number, with the count and the last of this round's failures, if any.
    fn failures_this_round(&self, visit: &Visit) -> (usize, Option<(u32, Failed)>) {
        let log = lock(&visit.log);
        let failures = log.attempts.iter().filter_map(|attempt| attempt.failed.as_ref());
        let numbered = (1..).zip(failures.filter(|failed| failed.round == self.round));
        (log.open_attempt(), numbered.last().map(|(count, last)| (count, last.clone())))
    }

    /// Runs one attempt within the node's time limit, and applies its change if it succeeds.
    pub(super) async fn attempt(
        &mut self,
        attempt: &Attempt,
        cached: Option<&NodeOutput>,
    ) -> Result<NodeOutput, Stop> {
        let (visit, node) = (&attempt.visit, attempt.visit.node());
        let result = async {
            visit.enter()?;
            self.run.check_capacity()?;
            let change = match (cached, node.timeout.filter(|_| self.run.mode.applies_current_policy())) {
                (Some(cached), _) => self.announce_hit(visit, cached),
                (None, None) => self.execute(attempt).await?,
                (None, Some(limit)) => {
                    // A time limit begins anew when a run is loaded, so the run stays in memory.
                    let _busy = self.run.activity.busy();
                    let (deadline, work) =
                        (Some(self.run.skippable_deadline(limit, || true)), Box::pin(self.execute(attempt)));
                    Box::pin(tenon_sandbox::with_deadline(limit, deadline, work)).await.ok_or_else(
                        || {
                            let message = format!(
                                "the node `{}` ran for more than its `timeout_ms` of {}",
                                node.id,
                                limit.as_millis()
                            );
                            fault!(Timeout, message)
                        },
                    )??
                }
            };
            self.warn_of_dead_end(visit, &change.handle)?;
            // A step gives up its share of the processor while it waits, so it must queue again.
            self.run.give_way(1).await;
            self.memory.apply(&mut self.progress, &change.writes)?;
            Ok(change)
        };
        result.await.map_err(|stop| match stop {
            Stop::Failed(failure) => Stop::Failed(Failure {
                node_id: failure.node_id.or_else(|| Some(node.id.clone())),
                ..failure
            }),
            Stop::Suspended => Stop::Suspended,
        })
    }

    fn warn_of_dead_end(&self, visit: &Visit, handle: &str) -> Result<(), Fault> {
        let node = visit.node();
        if node.next(handle).is_some() || matches!(node.action, Action::Stop { .. }) {
            return Ok(());
        }
        let needs_no_join = |end: &usize| self.flow.graph.nodes[*end].kind != "join";
        if self.ends_at.last().is_some_and(needs_no_join) && !node.has_successor() {
            return Ok(());
        }
        visit.warn(format!("the handle `{handle}` of `{}` leads nowhere, so the path ended there", node.id))
    }

    pub(super) fn take_error_handle(&mut self, visit: &Visit, stop: Stop) -> Result<NodeOutput, Stop> {
        let node = visit.node();
        let failure = match stop {
            Stop::Failed(failure) if failure.kind == FaultKind::Timeout && node.catches_timeout() => {
                return Ok(NodeOutput::leave_by("timeout"));
            }
            Stop::Failed(failure) if node.next("error").is_some() && !is_fatal(failure.kind) => failure,
            uncaught => return Err(uncaught),
        };
        let mut writes = vec![Write::new(&node.error_key, json!(failure))];
        // Studio's graphs look for a tool's failure here.
        if let Some(output_key) = node.action.tool_output_key().filter(|key| **key != node.error_key) {
            writes.push(Write::new(output_key, json!({ "error": failure.message })));
        }
        self.progress.apply(&writes)?;
        self.memory.count(&self.progress);
        Ok(NodeOutput { handle: "error".into(), writes })
    }
}

/// Whether another attempt is allowed and may help. A retry cannot change a refusal, a wrong input or a limit.
fn may_retry(node: &Node, failures: u32, failure: &Failure) -> bool {
    use FaultKind::{GuestError, Model, Network, Timeout, ToolError};
    failures < node.retry.max_attempts
        && matches!(failure.kind, Timeout | GuestError | Network | Model | ToolError)
}

/// Waits before a retry. The wait counts from the failure, so that a restart does not begin it anew.
async fn back_off(visit: &Visit, failures: u32, last: &Failed) -> Result<(), Stop> {
    let base = visit.node().retry.backoff;
    let backoff = base.saturating_mul(2_u32.saturating_pow(failures - 1)).min(MAX_BACKOFF.max(base));
    let wait = backoff.max(tenon_journal::retry_after(&lock(&visit.log)));
    visit.run.commit(Durability::Process).await?;
    let left = wait.saturating_sub(Duration::from_micros(now_us().saturating_sub(last.time)));
    tenon_link::mocks::sleep(visit.run.mocks(), left, false).await;
    Ok(())
}
