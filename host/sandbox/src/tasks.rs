//! The effects that one guest has started. All of them advance while the guest waits for any of them.

mod branch_clock;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tenon_access::{Effect, EffectResult, Halt, Host, Reply};
use tenon_base::fault;

use self::branch_clock::BranchClock;
use crate::future_set::FutureSet;
use crate::limits::ResourceUsage;

const MAX_EFFECTS_PER_CALL: u32 = 100_000;
/// A guest that has waited this long for nothing but branches gives up its instance, since branches may take
/// days. The host runs the guest again when one of them ends.
const LONGEST_BRANCH_WAIT: Duration = Duration::from_secs(3);
/// The completion that is recorded when a guest polls and no task is ready.
const NONE_YET: u32 = u32::MAX;

type CompletedTask = (u32, TaskKind, Result<EffectResult, Halt>);

#[derive(Default)]
pub(crate) struct Tasks {
    started: u32,
    open: HashMap<u32, Task>,
    pub running: FutureSet<CompletedTask>,
    /// How many of the running tasks are not timers.
    busy: usize,
    /// The completed tasks, some of which `next` may already have reported.
    completed: VecDeque<u32>,
    /// How many open tasks `next` has still to report.
    unreported: usize,
    any_suspended: bool,
    /// How many of the running tasks are branches.
    branches: usize,
    /// Whether a task other than a branch is suspended, so that the call cannot end even if the guest returns.
    must_run_again: bool,
    /// Whether the guest has waited for any task since it began its first branch.
    has_waited: Option<bool>,
    pub branch_clock: BranchClock,
    /// Whether the call is suspended while its branches go on, whatever the guest has returned.
    pub has_left_branches_running: bool,
}

struct Task {
    kind: TaskKind,
    state: TaskState,
    is_reported: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TaskKind {
    Timer,
    Io,
    Branch,
}

enum TaskState {
    Running,
    Suspended,
    Done(EffectResult),
}

impl Tasks {
    pub fn start(&mut self, host: &Arc<dyn Host>, effect: Effect, max_running: usize) -> Result<u32, Halt> {
        if self.started == MAX_EFFECTS_PER_CALL || self.busy == max_running {
            return Err(fault!(OutputLimit,
                "it began more than {MAX_EFFECTS_PER_CALL} operations, or {max_running} at once";
                "spread the work with an `each` node"
            )
            .into());
        }
        let id = self.started;
        let kind = match effect {
            Effect::Sleep { .. } => TaskKind::Timer,
            Effect::Branch { .. } => TaskKind::Branch,
            _ => TaskKind::Io,
        };
        if kind == TaskKind::Branch {
            self.branches += 1;
            self.has_waited.get_or_insert(false);
        }
        self.started += 1;
        self.unreported += 1;
        self.busy += usize::from(kind != TaskKind::Timer);
        self.open.insert(id, Task { kind, state: TaskState::Running, is_reported: false });
        let pending = host.clone().start(effect);
        self.running.push(pending.map(move |result| (id, kind, result)).boxed());
        Ok(id)
    }

    /// Returns the next task to complete. A call that runs again gets its tasks in the recorded order.
    pub async fn next(&mut self, host: &dyn Host, usage: &mut ResourceUsage) -> Result<Option<u32>, Halt> {
        if self.unreported == 0 {
            return Ok(None);
        }
        let mut candidate = host.recall_completion();
        let id = loop {
            if let Some(id) = candidate.filter(|id| self.open.get(id).is_some_and(|task| !task.is_reported)) {
                break id;
            }
            candidate = self.completed.pop_front();
            // A running timer does not delay a pause.
            if candidate.is_none() && self.any_suspended && self.busy == 0 {
                return Err(Halt::Suspended);
            } else if candidate.is_none() {
                self.advance(usage).await?;
            }
        };
        self.wait(id, usage).await?;
        if let Some(task) = self.open.get_mut(&id) {
            task.is_reported = true;
            self.unreported -= 1;
        }
        host.note_completion(id);
        Ok(Some(id))
    }

    /// Keeps `next` from reporting a WASI task, whose id the guest never learns.
    pub fn hide_from_next(&mut self, id: u32) {
        if let Some(task) = self.open.get_mut(&id) {
            self.unreported -= usize::from(!std::mem::replace(&mut task.is_reported, true));
        }
    }

    /// Returns a completed task among `ids`, which is the recorded task if this call has run before. The
    /// result can be `None` only without `must_wait`. A returned timer is closed.
    pub async fn first_of(
        &mut self,
        ids: &[u32],
        must_wait: bool,
        host: &dyn Host,
        usage: &mut ResourceUsage,
    ) -> Result<Option<u32>, Halt> {
        let first = match host.recall_completion() {
            Some(NONE_YET) if !must_wait => None,
            Some(id) if ids.contains(&id) => Some(id),
            _ => self.find_complete(ids, must_wait, usage).await?,
        };
        if let Some(id) = first {
            self.wait(id, usage).await?;
        }
        host.note_completion(first.unwrap_or(NONE_YET));
        Ok(first)
    }

    async fn find_complete(
        &mut self,
        ids: &[u32],
        must_wait: bool,
        usage: &mut ResourceUsage,
    ) -> Result<Option<u32>, Halt> {
        loop {
            let is_done =
                |id: &&u32| self.open.get(id).is_some_and(|task| matches!(task.state, TaskState::Done(_)));
            if let Some(id) = ids.iter().find(is_done) {
                return Ok(Some(*id));
            } else if self.any_suspended && self.busy == 0 {
                return Err(Halt::Suspended);
            } else if must_wait {
                self.advance(usage).await?;
                continue;
            }
            // A guest that polls in a loop must still let its tasks advance.
            tokio::task::yield_now().await;
            let Some(advanced) = self.advance(usage).now_or_never() else { return Ok(None) };
            advanced?;
        }
    }

    /// Waits for a task, and closes it if it is a timer.
    pub async fn wait(&mut self, id: u32, usage: &mut ResourceUsage) -> Result<(), Halt> {
        self.has_waited = self.has_waited.and(Some(true));
        loop {
            let task = self.open.get(&id).ok_or_else(|| not_open(id))?;
            match task.state {
                TaskState::Running => self.advance(usage).await?,
                TaskState::Suspended => return Err(Halt::Suspended),
                TaskState::Done(_) if task.kind == TaskKind::Timer => return self.close(id).map(drop),
                TaskState::Done(_) => return Ok(()),
            }
        }
    }

    pub async fn finish(&mut self, id: u32, usage: &mut ResourceUsage) -> Result<EffectResult, Halt> {
        self.wait(id, usage).await?;
        self.close(id)?.ok_or_else(|| not_open(id))
    }

    /// Forgets a task, and returns its result if it has completed.
    pub fn close(&mut self, id: u32) -> Result<Option<EffectResult>, Halt> {
        let task = self.open.remove(&id).ok_or_else(|| not_open(id))?;
        self.unreported -= usize::from(!task.is_reported);
        Ok(if let TaskState::Done(outcome) = task.state { Some(outcome) } else { None })
    }

    /// Waits for all running tasks except timers. A call that succeeds does not wait for its branches, which
    /// are then cancelled. Any other call may run again, and so lets them get as far as they can.
    pub async fn settle(&mut self, has_succeeded: bool, usage: &mut ResourceUsage) -> Result<(), Halt> {
        let mut settled = Ok(());
        if has_succeeded && self.has_waited == Some(false) {
            settled = Err(fault!(GuestError,
                "it returned without waiting for any of its branches"; "await what `host.branch` gives"
            )
            .into());
        }
        loop {
            if self.has_left_branches_running {
                return Err(Halt::Suspended);
            }
            let is_final = has_succeeded && settled.is_ok() && !self.must_run_again;
            if self.busy == if is_final { self.branches } else { 0 } {
                return settled.and(if is_final { Ok(()) } else { Err(Halt::Suspended) });
            }
            settled = settled.and(self.advance(usage).await);
        }
    }

    /// A request or a timer of the guest's own would not survive the end of its instance.
    fn waits_only_for_branches(&self) -> bool {
        let is_timer = |task: &Task| task.kind == TaskKind::Timer && matches!(task.state, TaskState::Running);
        self.branches > 0 && self.busy == self.branches && !self.open.values().any(is_timer)
    }

    async fn advance(&mut self, usage: &mut ResourceUsage) -> Result<(), Halt> {
        let is_untimed = self.branches > 0 || (self.busy > 0 && usage.limits.excludes_waits);
        let _waiting = is_untimed.then(|| self.branch_clock.start());
        let next = if self.waits_only_for_branches() {
            let next = Box::pin(tokio::time::timeout(LONGEST_BRANCH_WAIT, self.running.next())).await;
            self.has_left_branches_running |= next.is_err();
            next.unwrap_or(None)
        } else {
            self.running.next().await
        };
        let (id, kind, result) = next.ok_or(Halt::Suspended)?;
        self.busy -= usize::from(kind != TaskKind::Timer);
        self.branches -= usize::from(kind == TaskKind::Branch);
        let state = match result {
            Ok(outcome) => {
                if let Ok(Reply::Http(response)) = &outcome {
                    usage.add_received(response.body.len())?;
                }
                self.completed.push_back(id);
                TaskState::Done(outcome)
            }
            Err(Halt::Suspended) => {
                self.any_suspended |= kind != TaskKind::Timer;
                self.must_run_again |= kind == TaskKind::Io;
                TaskState::Suspended
            }
            Err(failure) => return Err(failure),
        };
        if let Some(task) = self.open.get_mut(&id) {
            task.state = state;
        }
        Ok(())
    }
}

fn not_open(id: u32) -> Halt {
    fault!(GuestError, "it named task {id}, which is not open or has no result").into()
}
