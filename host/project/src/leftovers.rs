//! The grants and key-value data of a deleted tool or node type, which a new one with that name must not
//! inherit.

use serde::Deserialize;
use tenon_base::{Owner, Result, refused};
use tenon_link::component::kv_scope;
use tenon_link::{Catalog, Kind, config};
use tenon_package::{ProjectLock, SettingsEditor};

use crate::project::Definitions;
use crate::{Project, write_file};

/// What to do with the access and the key-value data that the name of a new tool or node type has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Leftovers {
    /// The new definition gets the access and the data.
    Keep,
    /// The access and the data are deleted first.
    Remove,
}

impl Definitions<'_> {
    /// Makes a name ready for a new definition. Without a choice, a name that has access or data is refused.
    pub(crate) async fn handle_leftovers(
        self,
        kind: Kind,
        name: &str,
        choice: Option<Leftovers>,
    ) -> Result<()> {
        if !has_access(kind) || choice == Some(Leftovers::Keep) {
            return Ok(());
        }
        let (mut found, noun) = (self.settings_to_edit()?.revoke(name), kind.noun());
        if let Some(holder) = self.other_holder(name, None).filter(|_| !found.is_empty()) {
            return Err(refused!(
                Conflict, "a new {noun} `{name}` would share the access of {holder}"; "choose another name"
            ));
        }
        if choice == Some(Leftovers::Remove) {
            return self.remove_leftovers(kind, name, None).await;
        }
        if !self.holders_of_data(kind, name).await?.is_empty() {
            found.push("key-value data".to_owned());
        }
        if found.is_empty() {
            return Ok(());
        }
        Err(refused!(Conflict,
            "the name `{name}` already has {}, which a new {noun} would get", found.join(" and ");
            "choose another name, or say whether to `keep` or `remove` these `leftovers`"
        ))
    }

    /// Deletes the access and the data of a name, whose definition is `file` if it still has one.
    pub(crate) async fn remove_leftovers(self, kind: Kind, name: &str, file: Option<&str>) -> Result<()> {
        if !has_access(kind) {
            return Ok(());
        }
        // Data stays if a second file defines the same name, as `x.json` beside `x.yaml` does.
        let is_duplicate = |other: &String| Catalog::name_of(other) == name && Some(other.as_str()) != file;
        let has_duplicate = self.project.catalog().files_of(kind, Owner::Project).iter().any(is_duplicate);
        let holders = if has_duplicate { Vec::new() } else { self.holders_of_data(kind, name).await? };
        if self.other_holder(name, file).is_none() {
            self.revoke(name)?;
        }
        for holder in holders {
            holder.environment().kv.clear(&*holder.workspace().store, &scope_of(kind, name)).await?;
        }
        Ok(())
    }

    fn revoke(self, name: &str) -> Result<()> {
        let _guard = ProjectLock::acquire(self.project.root())?;
        let mut settings = self.settings_to_edit()?;
        if settings.revoke(name).is_empty() {
            return Ok(());
        }
        // An empty file would be taken for one that is half written.
        let text = Some(settings.text()).filter(|text| !text.trim().is_empty());
        write_file(
            &self.project.root().join(config::FILE),
            text.as_deref().unwrap_or("# No settings.\n").as_bytes(),
        )
    }

    fn settings_to_edit(self) -> Result<SettingsEditor> {
        SettingsEditor::parse(&self.workspace.config.text()?)
    }

    /// Another tool, node type or plugin with this name. All three kinds share the names of grants.
    fn other_holder(self, name: &str, file: Option<&str>) -> Option<String> {
        let files =
            [Kind::Tool, Kind::Node].map(|kind| self.project.catalog().files_of(kind, Owner::Project));
        let mut others =
            files.iter().flat_map(|files| files.iter()).filter(|other| Some(other.as_str()) != file);
        let config = self.workspace.config.recent();
        let is_plugin = config.plugins.contains_key(name) || self.workspace.registered.contains_key(name);
        let definition = others.find(|other| Catalog::name_of(other) == name).cloned();
        definition.or_else(|| is_plugin.then(|| format!("the plugin `{name}`")))
    }

    /// Each tenant that has used a shared definition has data of its own under that name.
    async fn holders_of_data(self, kind: Kind, name: &str) -> Result<Vec<Project>> {
        let (scope, mut holders) = (scope_of(kind, name), Vec::new());
        let tenants = self.project.tenants()?.into_iter().map(|tenant| self.project.tenant(&tenant));
        for project in tenants.chain([Ok(self.project.clone())]) {
            let project = project?;
            if !project.workspace().store.kv_keys(&scope, "", None, 1).await?.is_empty() {
                holders.push(project);
            }
        }
        Ok(holders)
    }
}

fn has_access(kind: Kind) -> bool {
    matches!(kind, Kind::Tool | Kind::Node)
}

fn scope_of(kind: Kind, name: &str) -> String {
    kv_scope(kind.ref_prefix(), &Owner::Project.qualify(name))
}
