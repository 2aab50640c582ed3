//! Tests and evaluations of a project.
//!
//! Both run *cases* (`case.rs`) on the real engine. Each case gets a store in memory, and mocks that answer
//! for the outside world (`mocks.rs`). What the run did is gathered as one JSON value (`runner.rs`), which a
//! test compares with patterns, and an evaluation gives to scorers.

#![recursion_limit = "256"]

mod answers;
mod case;
mod diff;
mod editing;
pub mod eval;
mod files;
mod junit;
mod mocks;
mod pattern;
mod record;
mod replies;
mod runner;
mod scratch;
mod suite;
mod watch;
mod yaml;

pub use self::editing::{EditedFile, FileSummary, TestFileKind};
pub use self::record::{RecordedCase, record_case};
pub use self::suite::{CaseFailure, CaseResult, Suite, TestFilter, TestReport};
pub use self::watch::Watcher;

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use tenon_project::Project;

    use super::eval::{EvalOptions, Evaluation};
    use super::*;

    /// A server must be able to spawn this work, and must get an error for what is not there.
    #[tokio::test]
    async fn everything_can_be_spawned() {
        let folder = tempfile::tempdir().unwrap();
        let project = Project::open(&folder).unwrap();
        let work = async move {
            let tested =
                async { Suite::load(&project, &TestFilter::default())?.run(NonZeroUsize::MIN, |_| {}).await };
            let evaluated = async {
                Evaluation::load(&project, "a", &EvalOptions::default())
                    .await?
                    .run(None, NonZeroUsize::MIN, |_| {})
                    .await
            };
            [tested.await.is_err(), evaluated.await.is_err(), record_case(&project, "a").await.is_err()]
        };
        assert_eq!(tokio::spawn(work).await.unwrap(), [true; 3]);
    }
}
