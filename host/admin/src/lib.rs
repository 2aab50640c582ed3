//! The operator's changes to a project's settings.
//!
//! Every [`SettingsChange`] takes one path. [`Admin::preview`] works out the new `tenon.toml`, checks it, and says what
//! it would allow. [`Admin::apply`] works all of that out again, and writes only if it comes to the same.
//!
//! A change comes from a web page, so it can do less than an editor. `policy` has the rules.

mod access;
mod change;
mod denial;
mod diff;
mod effects;
mod flows;
mod folders;
mod packages;
mod plan;
mod plugins;
mod policy;
mod redact;
mod tables;
mod templates;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};
use tenon_base::{Problem, Result, refused};
use tenon_link::Workspace;
use tenon_link::config::FILE;
use tenon_package::SettingsEditor;
use tenon_project::Project;

pub use self::access::{GranteeKind, GuestAccess};
pub use self::change::{SettingsChange, SettingsSection};
pub use self::denial::GrantOffer;
pub use self::diff::{DiffLine, LineChange};
pub use self::packages::Packages;
use self::plan::ChangePlan;
pub use self::plugins::PluginOffer;
#[doc(hidden)]
pub use self::redact::redacted;

/// The hex digits at the start of a preview's id, which become the id of a new plugin.
const NONCE_DIGITS: usize = 8;

/// Reads and changes one project's settings.
#[derive(Clone, Copy)]
pub struct Admin<'a> {
    project: &'a Project,
}

/// The settings, without the secrets and the commands in them.
#[derive(Clone, Debug, Serialize)]
pub struct Settings {
    /// The tables of `tenon.toml` that a [`SettingsChange`] can touch. It is empty while there are problems.
    pub tables: Map<String, Value>,
    /// Why the settings cannot be read.
    pub problems: Vec<Problem>,
    /// The packages that bodies may import.
    pub packages: Packages,
}

/// What a change would do.
#[derive(Clone, Debug, Serialize)]
pub struct Preview {
    /// Stands for this outcome from these settings. [`Admin::apply`] takes it.
    pub id: String,
    /// The tables of `tenon.toml` that change.
    pub diff: Vec<DiffLine>,
    /// What the change allows and does, in sentences.
    pub effects: Vec<String>,
    /// The variables that the change names and that are not stored yet.
    pub missing_keys: Vec<String>,
    /// The plugin that would be installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<PluginOffer>,
}

impl<'a> Admin<'a> {
    /// Fails for a tenant.
    pub fn of(project: &'a Project) -> Result<Self> {
        match project.tenant_name() {
            Some(_) => Err(refused!(Denied, "only the operator may change the settings")),
            None => Ok(Self { project }),
        }
    }

    /// The settings as they are now.
    pub fn settings(self) -> Settings {
        let (tables, problems) = match self.redacted() {
            Ok(tables) => (tables, Vec::new()),
            Err(error) if error.problems().is_empty() => {
                (Map::new(), vec![Problem::in_file(FILE, &error, "correct it")])
            }
            Err(error) => (Map::new(), error.problems().to_vec()),
        };
        Settings { tables, problems, packages: Packages::listed_in(self.project.root()) }
    }

    /// Checks a change, and says what it would do. Nothing is written, but a plugin is fetched.
    pub async fn preview(self, change: &SettingsChange) -> Result<Preview> {
        let nonce = tenon_base::digest(tenon_base::new_id());
        Ok(Box::pin(ChangePlan::new(self, change, &nonce[..NONCE_DIGITS])).await?.preview)
    }

    /// Makes the change that the preview with this id showed, and returns warnings. `keys` has a secret for
    /// any of the preview's missing keys.
    pub async fn apply(
        self,
        change: &SettingsChange,
        preview: &str,
        keys: &BTreeMap<String, String>,
    ) -> Result<Vec<String>> {
        // Two package managers must not work in one folder, and the lock on the settings blocks its thread.
        static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let nonce = preview.get(..NONCE_DIGITS).filter(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let nonce =
            nonce.ok_or_else(|| refused!(Invalid, "that is no preview's id"; "preview the change first"))?;
        let _turn = ONE_AT_A_TIME.lock().await;
        let plan = Box::pin(ChangePlan::new(self, change, nonce)).await?;
        if plan.preview.id != preview {
            return Err(outdated());
        }
        Box::pin(plan.carry_out(self.project, keys)).await
    }

    /// Fails unless the settings have this connection.
    pub fn check_connection(self, name: &str) -> Result<()> {
        let found = self.workspace().config.current()?.connection(name).map(drop);
        found.map_err(|fault| refused!(Missing, fault.message))
    }

    fn redacted(self) -> Result<Map<String, Value>> {
        let text = redact::redacted(&self.workspace().config.text()?)?;
        let all = SettingsEditor::parse(&text)?.value();
        Ok(policy::shown_sections().filter_map(|key| Some((key.to_owned(), all.get(key)?.clone()))).collect())
    }

    fn workspace(self) -> &'a Workspace {
        self.project.internals().workspace
    }
}

fn outdated() -> tenon_base::Error {
    refused!(Outdated, "the project has changed since the preview, so nothing was written"; "review the change again")
}
