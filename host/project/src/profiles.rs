//! Choosing a profile, and keeping each run with its own.
//!
//! A process never takes on a run's profile by itself. Its environment, with the secrets in it, belongs to the
//! profile that it was started under.

use std::path::PathBuf;

use tenon_base::{Result, refused};
use tenon_journal::Start;
use tenon_link::config::{PROFILE_VARIABLE, profiles_in};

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
    /// The profile that a run began under, if it is one that the project has.
    pub async fn profile_of(self, run_id: &str) -> Result<Option<String>> {
        let known = profiles_in(self.project.root());
        if known.is_empty() {
            return Ok(None);
        }
        self.summary(run_id).await?;
        Ok(self.history(run_id).await?.start.profile.filter(|profile| known.contains(profile)))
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
