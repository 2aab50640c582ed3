//! Gathers a program's calls that need approval, so that a person decides them together.
//!
//! Each call is an effect from the moment that the program makes it, and is then held. The approval is asked
//! once the program waits and none of its other work is under way. That moment depends on timing, so a
//! program that runs again asks exactly where the journal has the approval.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use tenon_access::Halt;
use tenon_base::{Fault, fault, lock};
use tenon_journal::{EffectClass, PendingTool};
use tenon_link::LinkedTool;
use tokio::sync::{oneshot, watch};

use crate::Stop;
use crate::call::Call;

/// The approved input of a call, or the error that the program gets.
pub(super) type CallVerdict = Result<Result<Value, Fault>, Halt>;

pub(super) struct Approvals {
    call: Arc<Call>,
    held: Mutex<Vec<HeldCall>>,
    under_way: watch::Sender<usize>,
}

struct HeldCall {
    pending: PendingTool,
    tool: Arc<LinkedTool>,
    verdict: oneshot::Sender<(CallVerdict, UnderWay)>,
}

/// Work of the program that may still lead to more calls. It counts until this is dropped.
pub(super) struct UnderWay(watch::Sender<usize>);

impl Approvals {
    pub fn new(call: Arc<Call>) -> Self {
        Self { call, held: Mutex::default(), under_way: watch::Sender::new(0) }
    }

    pub fn under_way(&self) -> UnderWay {
        self.under_way.send_modify(|count| *count += 1);
        UnderWay(self.under_way.clone())
    }

    /// Holds a call until it is decided. The sandbox polls the result only while the program waits.
    pub fn hold(
        self: &Arc<Self>,
        pending: PendingTool,
        tool: Arc<LinkedTool>,
    ) -> impl Future<Output = (CallVerdict, UnderWay)> + use<> {
        let (this, (verdict, mut decided)) = (self.clone(), oneshot::channel());
        lock(&self.held).push(HeldCall { pending, tool, verdict });
        async move {
            let mut under_way = this.under_way.subscribe();
            let is_idle = async { drop(under_way.wait_for(|count| *count == 0).await) };
            let decided = tokio::select! {
                biased;
                decided = &mut decided => decided,
                () = is_idle => {
                    this.ask();
                    decided.await
                }
            };
            decided.expect("every held call gets a verdict")
        }
    }

    /// Asks now if this is where an earlier run of the program asked.
    pub fn ask_if_recorded(&self) {
        if !lock(&self.held).is_empty() && self.call.class_of_next_effect() == Some(EffectClass::Approval) {
            self.ask();
        }
    }

    /// Nobody is asked about the calls of a program that has failed.
    pub fn abandon(&self) {
        for held in std::mem::take(&mut *lock(&self.held)) {
            let refusal = fault!(Denied, "the program failed before anyone was asked");
            let _ = held.verdict.send((Ok(Err(refusal)), self.under_way()));
        }
    }

    fn ask(&self) {
        let held = std::mem::take(&mut *lock(&self.held));
        let pending: Vec<_> = held.iter().map(|held| held.pending.clone()).collect();
        let schemas: Vec<_> = held.iter().map(|held| &held.tool.spec.input_schema).collect();
        // An effect ends the present random seed. The program cannot see this one, so its numbers must go on.
        let generator = lock(&self.call.cursor).generator.clone();
        let mut decided = self.call.approve(&pending, &schemas);
        lock(&self.call.cursor).generator = generator;
        for HeldCall { pending: PendingTool { call_id, .. }, verdict, .. } in held {
            let given = match &mut decided {
                Ok(decision) => Ok(decision.arguments.remove(&call_id).ok_or_else(|| {
                    let reason = decision.feedback.iter().map(|said| format!(". They say: {said}"));
                    fault!(Denied, "a person rejected it; do not try it again{}", String::from_iter(reason))
                })),
                Err(Stop::Suspended) => Err(Halt::Suspended),
                Err(Stop::Failed(failure)) => Err(Fault::new(failure.kind, failure.message.clone()).into()),
            };
            let _ = verdict.send((given, self.under_way()));
        }
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        // Only the last one concerns the held calls.
        self.0.send_if_modified(|count| {
            *count -= 1;
            *count == 0
        });
    }
}
