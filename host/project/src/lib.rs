//! The library's public face: all that a [`Project`] does by linking and running.

mod agents;
pub mod authoring;
mod batch;
pub(crate) mod bundles;
#[doc(hidden)]
pub mod chat_records;
#[doc(hidden)]
pub mod definitions;
mod grants;
mod guests;
mod leftovers;
pub(crate) mod live_check;
pub(crate) mod overview;
#[doc(hidden)]
pub mod plugins;
mod project;
pub(crate) mod registry;
mod replay;
#[doc(hidden)]
pub mod resume;
mod runs;
pub mod scaffold;
#[doc(hidden)]
pub mod start;
mod store;
mod submissions;
mod threads;
#[doc(hidden)]
pub mod ticket;
mod tokens;

use futures_util::FutureExt;
use tenon_base::Problem;
use tenon_link::{Linker, OWN_FOLDER};

pub use self::batch::Record;
pub use self::bundles::Exported;
pub use self::definitions::{DefinitionSummary, Edit, PlacedProblem, Text};
pub use self::guests::{Called, Listing, Tool};
pub use self::leftovers::Leftovers;
pub use self::live_check::LiveCheck;
pub use self::overview::{Unreadable, UsageReport, Used, Waiting};
pub use self::plugins::{
    AddOptions, Consent, InstalledPlugin, Need, PluginReport, Proposal, Published, SigningKey, publish_plugin,
};
pub use self::project::Project;
pub use self::registry::{PluginStanding, Registered, Services};
pub use self::replay::Replayed;
pub use self::resume::Resume;
pub use self::start::{Input, Workflow};
pub use self::submissions::Submission;
pub use self::tokens::{Scope, Token, TokenDigest, Tokens};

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

/// Writes an export or a build, whole or not at all, so that what is using the old file comes to no harm.
pub fn write_file(path: &std::path::Path, content: &[u8]) -> tenon_base::Result<()> {
    Ok(tenon_package::replace(path, content)?)
}
