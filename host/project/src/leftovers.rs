//! The grants and key-value data of a deleted tool or node type, which a new one with that name must not
//! inherit. `tenon-refactor` moves and deletes them with the same methods.

use std::collections::BTreeSet;

use serde::Deserialize;
use tenon_base::{Owner, Result, files, refused};
use tenon_link::component::kv_scope;
use tenon_link::config::{self, ConfigFile};
use tenon_link::{Catalog, Kind, OWN_FOLDER, read_text};
use tenon_package::SettingsEditor;

use crate::project::Definitions;
use crate::{Project, Text};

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
        if choice == Some(Leftovers::Keep) {
            return Ok(());
        }
        let Some(scope) = self.data_scope(kind, name) else { return self.check_not_first_name(kind, name) };
        let (noun, edits) = (kind.noun(), self.revocations(name)?);
        let mut found: Vec<_> = edits.iter().map(|(old, _)| format!("a grant in {}", old.file)).collect();
        if let Some(holder) = self.other_holder(name, None).filter(|_| !found.is_empty()) {
            return Err(refused!(
                Conflict, "a new {noun} `{name}` would share the access of {holder}"; "choose another name"
            ));
        }
        if choice == Some(Leftovers::Remove) {
            return self.remove_leftovers(kind, name, None).await;
        }
        if self.has_data(&scope).await? {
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

    /// Deletes the access and the data of a name for good. `file` is its definition, if it still has one.
    pub(crate) async fn remove_leftovers(self, kind: Kind, name: &str, file: Option<&str>) -> Result<()> {
        let Some(scope) = self.data_scope(kind, name) else { return Ok(()) };
        let edits = self.revocations(name)?;
        for (old, text) in edits.iter().filter(|_| self.other_holder(name, file).is_none()) {
            self.replace_file(&old.file, Some(&old.text), Some(text))?;
        }
        // A second file of the same name, as `x.json` beside `x.yaml`, takes over the data.
        let is_twin = |other: &String| Catalog::name_of(other) == name && Some(other.as_str()) != file;
        if !self.project.catalog().files_of(kind, Owner::Project).iter().any(is_twin) {
            for holder in self.holders_of_data(&scope).await? {
                holder.environment().kv.clear(&*holder.workspace().store, &scope).await?;
            }
        }
        Ok(())
    }

    /// Each file of settings that gives access to this name, with its text without that access.
    fn revocations(self, name: &str) -> Result<Vec<(Text, String)>> {
        let mut edits = Vec::new();
        for settings in self.settings_files()? {
            let unreadable = |_| refused!(Invalid, "{} is not TOML", settings.file; "correct it");
            let text = self.without_access(&settings.text, name).map_err(unreadable)?;
            edits.extend(text.map(|text| (settings, text)));
        }
        Ok(edits)
    }

    /// A new agent or workflow must not continue the conversations of a renamed one.
    fn check_not_first_name(self, kind: Kind, name: &str) -> Result<()> {
        let holders = self.project.catalog().stored_under(kind, Owner::Project, name);
        match holders.iter().find(|file| Catalog::name_of(file) != name) {
            Some(file) => Err(refused!(Conflict,
                "{file} was first named `{name}`, and its conversations are stored under that name";
                "choose another name, or remove `renamed_from` from that file"
            )),
            None => Ok(()),
        }
    }

    /// `tenon.toml` and every profile. Fails while the settings in use have an error.
    #[doc(hidden)]
    pub fn settings_files(self) -> Result<Vec<Text>> {
        self.project.check_operator("read the settings")?;
        let (root, own) = (self.project.root(), self.workspace.config.text()?);
        let profiles = config::profiles_in(root).into_iter().map(|name| -> Result<Text> {
            let file = config::profile_file(&name);
            let text = read_text(&root.join(&file)).map_err(|cause| files::unreadable(&file, cause))?;
            Ok(Text::new(file, text))
        });
        [Ok(Text::new(config::FILE.to_owned(), own.to_string()))].into_iter().chain(profiles).collect()
    }

    /// A text of settings without the access that it gives to this name, or `None` if it gives none.
    #[doc(hidden)]
    pub fn without_access(self, settings: &str, name: &str) -> Result<Option<String>> {
        let mut settings = SettingsEditor::parse(settings)?;
        let text = (!settings.revoke(name).is_empty()).then(|| settings.text());
        // An empty file would be taken for one that is half written.
        Ok(text.map(|text| if text.trim().is_empty() { "# No settings.\n".to_owned() } else { text }))
    }

    /// A tool, node type or plugin with this name, other than `file`. All three share the names of grants.
    #[doc(hidden)]
    pub fn other_holder(self, name: &str, file: Option<&str>) -> Option<String> {
        let files =
            [Kind::Tool, Kind::Node].map(|kind| self.project.catalog().files_of(kind, Owner::Project));
        let mut others =
            files.iter().flat_map(|files| files.iter()).filter(|other| Some(other.as_str()) != file);
        let config = self.workspace.config.recent();
        let is_plugin = config.plugins.contains_key(name) || self.workspace.registered.contains_key(name);
        let definition = others.find(|other| Catalog::name_of(other) == name).cloned();
        definition.or_else(|| is_plugin.then(|| format!("the plugin `{name}`")))
    }

    /// The scope of a definition's key-value data, or `None` for the kinds that have neither data nor a grant.
    #[doc(hidden)]
    pub fn data_scope(self, kind: Kind, name: &str) -> Option<String> {
        matches!(kind, Kind::Tool | Kind::Node)
            .then(|| kv_scope(kind.ref_prefix(), &Owner::Project.qualify(name)))
    }

    #[doc(hidden)]
    pub async fn has_data(self, scope: &str) -> Result<bool> {
        Ok(!self.holders_of_data(scope).await?.is_empty())
    }

    /// The project and the tenants of all its profiles. Each has data of its own under a shared definition's name.
    #[doc(hidden)]
    pub fn with_tenants(self) -> Result<Vec<Project>> {
        self.project.check_operator("reach the data of tenants")?;
        let (root, mut names) = (self.project.root(), BTreeSet::from_iter(self.project.tenants()?));
        for profile in config::profiles_in(root).into_iter().chain([String::new()]) {
            let settings =
                ConfigFile::of_project(root, &root.join(OWN_FOLDER)).with_profile(&profile).current();
            names.extend(settings.iter().flat_map(|it| it.tenants.keys()).map(|name| name.get_ref().clone()));
        }
        let tenants = names.iter().map(|name| self.project.open_tenant(name));
        Ok(tenants.chain([self.project.clone()]).collect())
    }

    async fn holders_of_data(self, scope: &str) -> Result<Vec<Project>> {
        let mut holders = Vec::new();
        for project in self.with_tenants()? {
            if !project.workspace().store.kv_keys(scope, "", None, 1).await?.is_empty() {
                holders.push(project);
            }
        }
        Ok(holders)
    }
}
