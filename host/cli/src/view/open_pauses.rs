//! Shows the pauses of a run that goes on in other branches. A run that stops lists its pauses itself.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenon::{Event, EventKind, Pause};
use tenon_base::lock;

/// A run that only had this pause left has stopped well within this time.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct PauseEvents(Arc<Mutex<Vec<Event>>>);

impl PauseEvents {
    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Calls `show` with a run's id and its pause, if the event is a pause that is still open a moment later.
    pub fn watch(&self, event: &Event, show: impl FnOnce(&str, &Pause) + Send + 'static) {
        let close = |is_closed: &dyn Fn(&Event) -> bool| {
            lock(&self.0).retain(|open| open.run_id != event.run_id || !is_closed(open));
        };
        match &event.kind {
            // A frame that finishes a step is past its own pauses, and those of its branches.
            EventKind::StepCompleted { .. } | EventKind::StepFailed { .. } => close(&|open| {
                open.frame
                    .strip_prefix(&*event.frame)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            }),
            kind if kind.outcome().is_some() => close(&|_| true),
            kind if let Some(pause) = kind.pause().cloned() => {
                lock(&self.0).push(event.clone());
                let open = self.0.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(GRACE).await;
                    let is_it =
                        |event: &mut Event| event.kind.pause().is_some_and(|it| Arc::ptr_eq(it, &pause));
                    let found = lock(&open).extract_if(.., is_it).next();
                    found.inspect(|event| show(&event.run_id, &pause));
                });
            }
            _ => {}
        }
    }
}
