//! Evaluations that go on while no client waits for them.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Mutex;

use serde::Serialize;
use tenon_base::{Result, lock, refused};
use tokio::sync::{oneshot, watch};
use tokio::task::AbortHandle;

use super::{Evaluation, EvaluationProgress, Results};

/// Runs at most one evaluation of each name at a time. Dropping this stops them all.
#[derive(Default)]
pub struct BackgroundEvaluations {
    latest: Mutex<HashMap<String, EvaluationTask>>,
}

/// How far an evaluation in the background has come.
#[derive(Clone, Debug, Default, Serialize)]
pub struct BackgroundProgress {
    /// The evaluation's id, which is empty until its results have a file.
    pub id: String,
    /// The number of samples that are stored.
    pub done: usize,
    /// The number of samples in all.
    pub total: usize,
    /// Whether it is still under way.
    #[serde(rename = "running")]
    pub is_running: bool,
    /// Why it stopped early, unless it was cancelled.
    pub error: Option<String>,
}

struct EvaluationTask {
    handle: AbortHandle,
    /// The task holds the sender, so the channel closes once the task has let go of its file.
    progress: watch::Receiver<BackgroundProgress>,
}

impl BackgroundEvaluations {
    /// Starts [`Evaluation::run`], and returns once the results have an id.
    pub async fn start(
        &self,
        evaluation: Evaluation,
        resumed: Option<Results>,
        jobs: NonZeroUsize,
    ) -> Result<BackgroundProgress> {
        let (name, (began, beginning)) = (evaluation.header.name.clone(), oneshot::channel());
        {
            let mut latest = lock(&self.latest);
            if latest.get(&name).is_some_and(EvaluationTask::is_running) {
                return Err(refused!(Conflict, "`{name}` is running already"; "wait for it, or cancel it"));
            }
            let (sender, progress) = watch::channel(BackgroundProgress::default());
            let handle = tokio::spawn(Box::pin(run(evaluation, resumed, jobs, sender, began))).abort_handle();
            latest.insert(name.clone(), EvaluationTask { handle, progress });
        }
        beginning.await.map_err(|_| refused!(Conflict, "`{name}` was cancelled before it began"))?
    }

    /// The progress of the evaluation of this name that was started last.
    pub fn progress(&self, name: &str) -> Option<BackgroundProgress> {
        let latest = lock(&self.latest);
        let task = latest.get(name)?;
        let is_running = task.is_running();
        Some(BackgroundProgress { is_running, ..task.progress.borrow().clone() })
    }

    /// Stops the evaluation of this name, if it is running. Its finished samples stay, so it can be resumed.
    pub async fn cancel(&self, name: &str) {
        let stopping = lock(&self.latest).get(name).map(|task| {
            task.handle.abort();
            task.progress.clone()
        });
        if let Some(mut progress) = stopping {
            while progress.changed().await.is_ok() {}
        }
    }
}

impl EvaluationTask {
    fn is_running(&self) -> bool {
        self.progress.has_changed().is_ok()
    }
}

impl Drop for EvaluationTask {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

/// `began` hears of the first progress, or of the failure that came before it.
async fn run(
    evaluation: Evaluation,
    resumed: Option<Results>,
    jobs: NonZeroUsize,
    sender: watch::Sender<BackgroundProgress>,
    began: oneshot::Sender<Result<BackgroundProgress>>,
) {
    let mut began = Some(began);
    let on_progress = |EvaluationProgress { id, done, total, .. }: EvaluationProgress| {
        let progress = BackgroundProgress { id: id.to_owned(), done, total, is_running: true, error: None };
        sender.send_replace(progress.clone());
        // The caller may have gone.
        _ = began.take().map(|began| began.send(Ok(progress)));
    };
    let ran = evaluation.run(resumed.as_ref(), jobs, on_progress).await;
    let error = match (ran, began) {
        (Err(error), Some(began)) => {
            drop(sender);
            _ = began.send(Err(error));
            return;
        }
        (Err(error), None) => Some(error.to_string()),
        (Ok(results), _) => {
            (!results.is_finished()).then(|| "`max_cost` was reached; raise it, and resume".to_owned())
        }
    };
    sender.send_modify(|progress| progress.error = error);
}
