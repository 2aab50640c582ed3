//! Choosing a profile, and keeping each run with its own.
//!
//! A process never takes on a run's profile by itself. Its environment, with the secrets in it, belongs to the
//! profile that it was started under.

use std::collections::HashSet;
use std::path::PathBuf;

use tenon_base::{Result, refused};
use tenon_journal::{Entry, Start};
use tenon_link::config::{PROFILE_VARIABLE, profiles_in};
use tenon_store::RunFilter;

use crate::Project;
use crate::project::Journals;

/// A project's folder, and the profile to open it under. A path alone converts to this.
#[derive(Clone, Debug)]
pub struct ProjectDir {
    /// The folder.
    pub dir: PathBuf,
    /// The NAME of a `tenon.NAME.toml`. An empty name means no profile, and `None` means `TENON_PROFILE`.
    pub profile: Option<String>,
}

impl<Dir: AsRef<std::path::Path>> From<Dir> for ProjectDir {
    fn from(dir: Dir) -> Self {
        Self { dir: dir.as_ref().to_owned(), profile: None }
    }
}

impl ProjectDir {
    /// The name of the profile that applies, which is empty if none does.
    pub fn chosen_profile(&self) -> String {
        let of_environment = || Some(std::env::var_os(PROFILE_VARIABLE)?.to_string_lossy().into_owned());
        self.profile.clone().or_else(of_environment).unwrap_or_default()
    }
}

impl Journals<'_> {
    /// The runs that these filters select and that belong to another of the project's profiles.
    pub(crate) async fn runs_of_other_profiles(self, filters: &[RunFilter]) -> Result<HashSet<String>> {
        let (store, mut others) = (&self.workspace.store, profiles_in(self.project.root()));
        others.push(String::new());
        others.retain(|name| name != self.project.profile().unwrap_or_default());
        let mut found = HashSet::new();
        for filter in filters.iter().filter(|_| !others.is_empty()) {
            for run in store.list(filter).await? {
                let first = Vec::from_iter(store.first_batch(&run.run_id).await?);
                if let Some(Ok(Entry::Start(start))) = tenon_journal::parse(&first).next()
                    && start.profile.as_ref().is_some_and(|profile| others.contains(profile))
                {
                    found.insert(run.run_id);
                }
            }
        }
        Ok(found)
    }
}

/// Refuses a run of another profile. A run from before profiles goes on under any.
pub(crate) fn check_same_profile(project: &Project, Start { run_id, profile, .. }: &Start) -> Result<()> {
    let own = project.profile().unwrap_or_default();
    let Some(first) = profile.as_deref().filter(|first| *first != own) else { return Ok(()) };
    let shown =
        |name: &str| if name.is_empty() { "no profile".to_owned() } else { format!("the profile `{name}`") };
    let how = if first.is_empty() {
        "leave out --profile and TENON_PROFILE".to_owned()
    } else {
        format!("use `--profile {first}`")
    };
    Err(refused!(Conflict,
        "run {run_id} began under {}, and this process has {}", shown(first), shown(own);
        "{how}, or use a server that was started so"
    ))
}
