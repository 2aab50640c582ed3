//! The library's public face: all that a [`Project`] does by linking and running.

mod agents;
mod batch;
pub(crate) mod bundles;
pub(crate) mod definitions;
mod grants;
mod guests;
mod leftovers;
pub(crate) mod live_check;
pub(crate) mod overview;
pub(crate) mod plugins;
pub(crate) mod registry;
mod replay;
mod resume;
mod runs;
pub(crate) mod service;
mod start;
mod store;
mod submissions;
mod threads;

use futures_util::FutureExt;
use tenon_graph::Problem;

pub use self::batch::Record;
pub use self::guests::{Called, Listing, Tool};
pub use self::leftovers::Leftovers;
pub use self::replay::Replayed;
pub use self::resume::Resume;
pub use self::start::{Input, Workflow};
pub use self::submissions::Submission;
use crate::link::Linker;
use crate::project::{OWN_FOLDER, Project};

impl Project {
    /// Every problem in the project. Bodies are compiled, and none is run.
    pub async fn check(&self) -> Vec<Problem> {
        match self.linker().await {
            Ok(linker) => [linker.check_everything().await, self.check_bundles().boxed().await].concat(),
            Err(error) => {
                let mut problems = Linker::without_settings(&self.shared).check_everything().await;
                // Without its settings, every need would look unmet.
                problems.retain(Problem::is_error);
                if error.problems().is_empty() {
                    problems.push(Problem::in_file(OWN_FOLDER, &error, "submissions were not checked"));
                }
                error.problems().iter().cloned().chain(problems).collect()
            }
        }
    }
}
