//! Installing, inspecting and removing plugins, and signing and publishing one's own.

mod authoring;
mod consent;
mod proposal;
mod report;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use tenon_base::{Error, Owner, Result, refused};
use tenon_link::config;
use tenon_link::config::{Config, PluginSource};
use tenon_package::{Digest, PackageSource, PluginLock, ProjectLock, SettingsEditor, SignaturePolicy};

pub use self::authoring::{Published, SigningKey, publish_plugin};
pub use self::consent::Consent;
pub use self::proposal::{AddOptions, Proposal};
use self::report::Examined;
pub use self::report::{Need, PluginReport};
use crate::Project;
use crate::project::Installer;

/// An entry of [`Project::plugins`].
#[derive(Clone, Debug, Serialize)]
pub struct InstalledPlugin {
    /// The plugin's name in the project.
    pub name: String,
    /// The plugin's file, URL or OCI reference.
    pub source: String,
    /// The version in `tenon.lock`, if the plugin is locked.
    pub version: Option<String>,
    /// The digest in `tenon.lock`, if the plugin is locked.
    pub digest: Option<Digest>,
    /// Who must have signed the plugin.
    pub signer: Option<String>,
}

impl Project {
    /// Like [`Project::remove_plugin`], but only if `tenon.toml` still has the text `settings`.
    #[doc(hidden)]
    pub async fn remove_plugin_from(&self, name: &str, settings: &str) -> Result<Vec<String>> {
        self.installer().remove_from(name, Some(settings)).await
    }

    /// The variable that holds a credential of an installed plugin, and that is deleted with the plugin.
    #[doc(hidden)]
    pub fn plugin_variable(&self, plugin: &str, credential: &str) -> String {
        let id = self.workspace().config.recent().plugins.get(plugin).and_then(|table| table.id.clone());
        consent::variable(plugin, credential, id.as_deref())
    }
}

impl Installer<'_> {
    pub(crate) fn list(self) -> Result<Vec<InstalledPlugin>> {
        self.project.check_operator("manage plugins")?;
        let (config, lock) = (self.workspace.config.current()?, PluginLock::read(self.project.root())?);
        let entry = |(name, settings): (&String, &PluginSource)| {
            let locked = settings.locked(name, &lock).ok().flatten();
            InstalledPlugin {
                name: name.clone(),
                source: settings.source.to_string(),
                version: locked.map(|locked| locked.version.clone()),
                digest: locked.map(|locked| locked.digest.clone()),
                signer: settings.signer.clone(),
            }
        };
        Ok(config.plugins.iter().map(entry).collect())
    }

    pub(crate) async fn inspect(self, name_or_source: &str) -> Result<PluginReport> {
        self.project.check_operator("manage plugins")?;
        let config = self.workspace.config.current()?;
        let Some(settings) = config.plugins.get(name_or_source) else {
            let source = self.source_of(name_or_source)?;
            let examined = self.examine(&source, None).await?;
            return examined.report(
                None,
                &source,
                SignaturePolicy { is_required: false, ..config.signature_policy("") },
                None,
            );
        };
        let (name, source) = (name_or_source, &settings.source);
        let fetched = match settings.locked(name, &PluginLock::read(self.project.root())?)? {
            None => source.fetch(self.project.root()).await?,
            Some(locked) => {
                if let Err(error) = self.workspace.make_own_folder() {
                    tracing::info!("{error}");
                }
                let wasm = self.workspace.plugin_cache().load(name, source, &locked.digest).await?;
                tenon_package::FetchedPlugin {
                    wasm,
                    digest: locked.digest.clone(),
                    signature: locked.signature.clone(),
                }
            }
        };
        let trust = SignaturePolicy { is_required: false, signer: None, ..config.signature_policy(name) };
        let docs = config::read_docs(self.project.root(), settings.docs.as_deref())?;
        Examined::new(fetched, source, docs.as_deref()).await?.report(
            Some(name),
            source,
            trust,
            Some(config.grant(&Owner::Project.qualify(name))),
        )
    }

    pub(crate) async fn remove(self, name: &str) -> Result<Vec<String>> {
        self.remove_from(name, None).await
    }

    async fn remove_from(self, name: &str, expected: Option<&str>) -> Result<Vec<String>> {
        self.project.check_operator("manage plugins")?;
        let mut edit = LockedEdit::begin(self.project, expected)?;
        let id = installed(&edit.config, name)?.id.clone();
        edit.settings.uninstall(name);
        edit.lock.plugins.remove(name);
        let config = edit.finish(None)?;
        let mut kept = None;
        if let Some(id) = id {
            let forgetting = self.project.variables().change_vault(|vault| {
                let all = vault.list()?.into_iter().map(|variable| variable.name);
                let mut owned = all.filter(|name| consent::is_variable_of(name, &id));
                Ok(owned.try_for_each(|name| vault.remove(&name).map(drop))?)
            });
            kept = forgetting.await.err().map(|error| format!("its credentials are still stored: {error}"));
        }
        let granted = config.grants.values().flat_map(|grant| grant.tools()).map(String::as_str);
        let references = granted.chain(config.require_approval.iter().map(|tool| tool.get_ref().as_str()));
        let is_from_plugin = |tool: &&str| {
            let tool = tool.trim_start_matches("toolkit:").trim_start_matches("tool:");
            tool.split(['/', ':']).next() == Some(name)
        };
        let left = references
            .filter(is_from_plugin)
            .map(|tool| format!("tenon.toml still names `{tool}`; remove it there"));
        Ok(kept.into_iter().chain(left).collect())
    }

    async fn examine(self, source: &PackageSource, docs: Option<&str>) -> Result<Examined> {
        let docs = config::read_docs(self.project.root(), docs)?;
        Examined::new(source.fetch(self.project.root()).await?, source, docs.as_deref()).await
    }

    /// A file is looked for in the working folder, and then in the project.
    fn source_of(self, text: &str) -> Result<PackageSource> {
        let inside = Some(self.project.root().join(text))
            .filter(|inside| inside.exists() && !Path::new(text).exists());
        let source =
            inside.map_or_else(|| PackageSource::parse(text), |inside| Ok(PackageSource::File(inside)))?;
        source.relative_to(self.project.root())
    }
}

fn installed<'a>(config: &'a Config, name: &str) -> Result<&'a PluginSource> {
    config.plugins.get(name).ok_or_else(|| {
        let help = match config.plugins.is_empty() {
            true => "`tenon plugin add` installs one".to_owned(),
            false => tenon_graph::suggest(name, config.plugins.keys()),
        };
        refused!(Invalid, "there is no plugin `{name}`"; "{help}")
    })
}

/// A change of `tenon.toml` and `tenon.lock`, made under a lock so that no other change interleaves.
struct LockedEdit<'a> {
    project: &'a Project,
    /// The settings before the change.
    config: Arc<Config>,
    settings: SettingsEditor,
    lock: PluginLock,
    /// `tenon.lock` before the change.
    before: PluginLock,
    _guard: ProjectLock,
}

impl<'a> LockedEdit<'a> {
    /// Fails if `tenon.toml` does not have the `expected` text.
    fn begin(project: &'a Project, expected: Option<&str>) -> Result<Self> {
        let (guard, file) = (ProjectLock::acquire(project.root())?, project.root().join(config::FILE));
        let text = match fs::read_to_string(&file) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => String::new(),
            text => text.map_err(|cause| Error::file(&file, cause))?,
        };
        if expected.is_some_and(|expected| expected != text) {
            return Err(
                refused!(Outdated, "tenon.toml has changed in the meantime"; "review the change again"),
            );
        }
        let (config, lock) = (Config::parse(&text)?.into(), PluginLock::read(project.root())?);
        Ok(Self {
            project,
            config,
            settings: SettingsEditor::parse(&text)?,
            before: lock.clone(),
            lock,
            _guard: guard,
        })
    }

    /// The settings that would be written, if they are valid.
    fn check(&self) -> Result<Config> {
        Config::parse(&self.settings.text()).map_err(|error| {
            let cause =
                error.problems().first().map_or_else(|| error.to_string(), |problem| problem.message.clone());
            refused!(Invalid, "that cannot be granted: {cause}"; "leave this need out")
        })
    }

    /// Each file is replaced whole. If the process dies between the two, the lock has an entry too
    /// many or one from another source, and neither loads anything that was not approved.
    fn finish(self, replaced: Option<&Digest>) -> Result<Config> {
        let (root, config) = (self.project.root(), self.check()?);
        let write_settings =
            || tenon_package::replace(&root.join(config::FILE), self.settings.text().as_bytes());
        let write_lock = |lock: &PluginLock| {
            let file = root.join(tenon_package::LOCK_FILE);
            if lock.plugins.is_empty() && (!file.exists() || fs::remove_file(file).is_ok()) {
                Ok(())
            } else {
                lock.write(root)
            }
        };
        if config.plugins.len() < self.config.plugins.len() {
            write_settings().and_then(|()| write_lock(&self.lock))?;
        } else {
            write_lock(&self.lock)?;
            write_settings().inspect_err(|_| drop(write_lock(&self.before)))?;
        }
        // A workflow that is already linked may yet store the version that was replaced.
        self.project
            .workspace()
            .plugin_cache()
            .keep_only(self.lock.plugins.values().map(|locked| &locked.digest).chain(replaced));
        Ok(config)
    }
}
