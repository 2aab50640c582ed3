//! The effects that one guest has begun. They all advance while it waits for any of them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use futures_util::FutureExt;
use tenon_access::{Effect, Halt, Host, EffectResult, Reply};
use tenon_graph::{Fault, FaultKind};

use crate::limits::Usage;
use crate::running::Running;

const MAX_EFFECTS_A_CALL: u32 = 100_000;
const MAX_RUNNING: usize = 1024;
/// Noted as a completion when a guest has looked for one and found none.
const NONE_YET: u32 = u32::MAX;

type Completion = (u32, Kind, Result<EffectResult, Halt>);

#[derive(Default)]
pub(crate) struct Tasks {
    started: u32,
    open: HashMap<u32, Task>,
    pub running: Running<Completion>,
    /// How many of the running ones are not timers.
    busy: usize,
    /// Complete, and perhaps not yet reported by `next`.
    completed: VecDeque<u32>,
    /// How many open tasks `next` has still to report.
    unreported: usize,
    any_suspended: bool,
}

struct Task {
    kind: Kind,
    progress: Progress,
    is_reported: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Timer,
    Work,
}

enum Progress {
    Running,
    Suspended,
    Done(EffectResult),
}

impl Tasks {
    pub fn start(&mut self, host: &Arc<dyn Host>, effect: Effect) -> Result<u32, Halt> {
        if self.started == MAX_EFFECTS_A_CALL || self.busy == MAX_RUNNING {
            let message = format!(
                "it began more than {MAX_EFFECTS_A_CALL} operations, or {MAX_RUNNING} at once; \
                 spread the work with an `each` node"
            );
            return Err(Fault::new(FaultKind::OutputLimit, message).into());
        }
        let id = self.started;
        let kind = if matches!(effect, Effect::Sleep { .. }) { Kind::Timer } else { Kind::Work };
        self.started += 1;
        self.unreported += 1;
        self.busy += usize::from(kind == Kind::Work);
        self.open.insert(id, Task { kind, progress: Progress::Running, is_reported: false });
        let pending = host.clone().start(effect);
        self.running.push(pending.map(move |result| (id, kind, result)).boxed());
        Ok(id)
    }

    /// The next task to complete: the same one as before, if this call has run before.
    pub async fn next(&mut self, host: &dyn Host, usage: &mut Usage) -> Result<Option<u32>, Halt> {
        if self.unreported == 0 {
            return Ok(None);
        }
        let mut candidate = host.recall_completion();
        let id = loop {
            if let Some(id) = candidate.filter(|id| self.open.get(id).is_some_and(|task| !task.is_reported)) {
                break id;
            }
            candidate = self.completed.pop_front();
            // A timer alone does not hold a pause back.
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

    /// For a task whose number the guest is not told.
    pub fn keep_from_next(&mut self, id: u32) {
        if let Some(task) = self.open.get_mut(&id) {
            self.unreported -= usize::from(!std::mem::replace(&mut task.is_reported, true));
        }
    }

    /// One of `ids` that is complete: the same as before, if this call has run before. Unless
    /// `must_wait`, there may be none. A timer that is reported is closed.
    pub async fn first_of(
        &mut self,
        ids: &[u32],
        must_wait: bool,
        host: &dyn Host,
        usage: &mut Usage,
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
        usage: &mut Usage,
    ) -> Result<Option<u32>, Halt> {
        loop {
            let is_done =
                |id: &&u32| self.open.get(id).is_some_and(|task| matches!(task.progress, Progress::Done(_)));
            if let Some(id) = ids.iter().find(is_done) {
                return Ok(Some(*id));
            } else if self.any_suspended && self.busy == 0 {
                return Err(Halt::Suspended);
            } else if must_wait {
                self.advance(usage).await?;
                continue;
            }
            // A guest that only ever looks must still let the work go on.
            tokio::task::yield_now().await;
            let Some(advanced) = self.advance(usage).now_or_never() else { return Ok(None) };
            advanced?;
        }
    }

    /// Waits for a task, and closes it if it is a timer.
    pub async fn wait(&mut self, id: u32, usage: &mut Usage) -> Result<(), Halt> {
        loop {
            let task = self.open.get(&id).ok_or_else(|| not_open(id))?;
            match task.progress {
                Progress::Running => self.advance(usage).await?,
                Progress::Suspended => return Err(Halt::Suspended),
                Progress::Done(_) if task.kind == Kind::Timer => return self.close(id).map(drop),
                Progress::Done(_) => return Ok(()),
            }
        }
    }

    pub async fn finish(&mut self, id: u32, usage: &mut Usage) -> Result<EffectResult, Halt> {
        self.wait(id, usage).await?;
        self.close(id)?.ok_or_else(|| not_open(id))
    }

    /// Returns the task's outcome, if it has one yet.
    pub fn close(&mut self, id: u32) -> Result<Option<EffectResult>, Halt> {
        let task = self.open.remove(&id).ok_or_else(|| not_open(id))?;
        self.unreported -= usize::from(!task.is_reported);
        Ok(if let Progress::Done(outcome) = task.progress { Some(outcome) } else { None })
    }

    /// Completes all that is still running, timers aside.
    pub async fn settle(&mut self, usage: &mut Usage) -> Result<(), Halt> {
        let mut settled = Ok(());
        while self.busy > 0 {
            settled = settled.and(self.advance(usage).await);
        }
        settled.and(if self.any_suspended { Err(Halt::Suspended) } else { Ok(()) })
    }

    async fn advance(&mut self, usage: &mut Usage) -> Result<(), Halt> {
        let Some((id, kind, result)) = self.running.next().await else {
            return Err(Halt::Suspended);
        };
        self.busy -= usize::from(kind == Kind::Work);
        let progress = match result {
            Ok(outcome) => {
                if let Ok(Reply::Http(response)) = &outcome {
                    usage.add_received(response.body.len())?;
                }
                self.completed.push_back(id);
                Progress::Done(outcome)
            }
            Err(Halt::Suspended) => {
                self.any_suspended |= kind == Kind::Work;
                Progress::Suspended
            }
            Err(failure) => return Err(failure),
        };
        if let Some(task) = self.open.get_mut(&id) {
            task.progress = progress;
        }
        Ok(())
    }
}

fn not_open(id: u32) -> Halt {
    Fault::new(FaultKind::GuestError, format!("it named task {id}, which is not open or has no result"))
        .into()
}
