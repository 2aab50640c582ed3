//! Adding and updating a plugin: first a proposal, which changes nothing, and then its acceptance.

use tenon_access::{NeedItem, NeedsUpdate};
use tenon_base::{Owner, Result, refused};
use tenon_graph::BUILT_IN_TYPES;
use tenon_link::Linker;
use tenon_link::config::{Config, MAX_NAME_BYTES, check_name};
use tenon_package::{Digest, LockedPlugin, PackageSource, PluginEntry, PluginLock, SignaturePolicy, Signed};

use super::consent::{self, Answers, Consent};
use super::report::{self, Examined, Need, PluginReport};
use super::{LockedEdit, installed};
use crate::Project;
use crate::project::Installer;

/// How to add a plugin.
#[derive(Clone, Debug, Default)]
pub struct AddOptions {
    /// The plugin's name in the project. The default is the name that the plugin declares.
    pub name: Option<String>,
    /// The entry of `[signers]` who must have signed the plugin.
    pub signer: Option<String>,
    /// The path of descriptions that the plugin's toolchain left out: WIT, or a command's `.json`.
    pub docs: Option<String>,
}

/// A plugin that is fetched and checked, and not yet installed.
pub struct Proposal {
    /// The plugin's description.
    pub plugin: PluginReport,
    /// The differences from the installed version, one on each line.
    pub changes: Vec<String>,
    /// The needs that the operator has not been asked about.
    pub questions: Vec<Need>,
    project: Project,
    source: PackageSource,
    examined: Examined,
    signer: Option<String>,
    docs: Option<String>,
    /// A plugin that was added to `tenon.toml` by hand gets no id, so that it keeps its key-value data.
    id: Option<String>,
    /// `None` for a plugin that is being added.
    present: Option<Installed>,
}

/// What an update replaces.
#[derive(PartialEq)]
struct Installed {
    source: PackageSource,
    id: Option<String>,
    locked: Option<LockedPlugin>,
}

impl Installer<'_> {
    pub(crate) async fn propose(self, source: &str, options: &AddOptions) -> Result<Proposal> {
        self.project.check_operator("manage plugins")?;
        let (name, signer) = (options.name.as_deref(), options.signer.as_deref());
        let docs = options
            .docs
            .as_deref()
            .map(|docs| self.source_of(docs))
            .transpose()?
            .map(|docs| docs.to_string());
        let (config, source) = (self.workspace.config.current()?, self.source_of(source)?);
        name.map_or(Ok(()), |name| self.check_free(name, &config))?;
        PluginLock::read(self.project.root())?;
        let examined = self.examine(&source, docs.as_deref()).await?;
        let own = Some(examined.manifest.name.clone()).filter(|own| is_name(own));
        let name = name.map(str::to_owned).or(own).unwrap_or_else(|| source.stem());
        self.check_free(&name, &config)?;
        let trust = SignaturePolicy { signer, ..config.signature_policy(&name) };
        Proposal::new(self.project, &name, source, examined, trust, docs, None)
    }

    pub(crate) async fn propose_update(self, name: &str, source: Option<&str>) -> Result<Proposal> {
        self.project.check_operator("manage plugins")?;
        let config = self.workspace.config.current()?;
        let present = Installed::of(name, &config, &PluginLock::read(self.project.root())?)?;
        let docs = config.plugins[name].docs.clone();
        let source = source.map_or_else(|| Ok(present.source.clone()), |source| self.source_of(source))?;
        let examined = self.examine(&source, docs.as_deref()).await?;
        let trust = config.signature_policy(name);
        Proposal::new(self.project, name, source, examined, trust, docs, Some(present))
    }

    fn check_free(self, name: &str, config: &Config) -> Result<()> {
        let taken = if !is_name(name) {
            format!(
                "{name:.80?} cannot be a plugin's name, which has up to {MAX_NAME_BYTES} letters, digits, `-` and `_`"
            )
        } else if tenon_toolkit::KEYS.iter().chain(BUILT_IN_TYPES).any(|own| own.eq_ignore_ascii_case(name)) {
            format!("`{name}` is the name of a built-in toolkit or node type")
        } else if config.plugins.contains_key(name) || self.workspace.registered.contains_key(name) {
            format!("there is already a plugin `{name}`, which `tenon plugin update {name}` replaces")
        } else if let Some(file) = Linker::without_settings(self.workspace).guest_file_named(name) {
            format!("`{name}` is the name of {file}")
        } else if config.grants.contains_key(&Owner::Project.qualify(name)) {
            format!("tenon.toml has a [grants.{name}], which a new plugin must not inherit")
        } else {
            return Ok(());
        };
        Err(refused!(Invalid, "{taken}"; "choose another name with --name"))
    }
}

fn is_name(name: &str) -> bool {
    check_name("plugin", name).is_ok()
}

impl Installed {
    fn of(name: &str, config: &Config, lock: &PluginLock) -> Result<Self> {
        let settings = installed(config, name)?;
        Ok(Self {
            source: settings.source.clone(),
            id: settings.id.clone(),
            locked: lock.plugins.get(name).cloned(),
        })
    }
}

impl Proposal {
    fn new(
        project: &Project,
        name: &str,
        source: PackageSource,
        examined: Examined,
        trust: SignaturePolicy,
        docs: Option<String>,
        present: Option<Installed>,
    ) -> Result<Self> {
        let config = project.workspace().config.recent();
        let mut plugin = examined.report(
            Some(name),
            &source,
            trust,
            present.as_ref().map(|_| config.grant(&Owner::Project.qualify(name))),
        )?;
        if matches!(&source, PackageSource::File(path) if path.is_absolute()) {
            plugin
                .notes
                .push("Its file is outside the project, so a clone needs it at the same path.".to_owned());
        }
        // Whoever signed the plugin must sign its updates too.
        let signer =
            if let Signed::Verified(signer) = &plugin.signature { Some(signer.clone()) } else { None };
        let (changes, questions, project) = (Vec::new(), Vec::new(), project.clone());
        let new_id = || Some(format!("{:.8}", Digest::of(tenon_base::new_id()).hex()));
        let id = present.as_ref().map_or_else(new_id, |present| present.id.clone());
        let mut proposal =
            Self { plugin, changes, questions, project, source, examined, signer, docs, id, present };
        proposal.questions = proposal.open_needs(&config).iter().map(|ask| Need::of(ask, None)).collect();
        if let Some(locked) = proposal.locked() {
            let (before, after) = (proposal.previous_needs(), proposal.examined.asks());
            let revision = NeedsUpdate { before: &before, after: &after, accepted: &[] };
            let dropped = revision.dropped().map(|ask| format!("no longer needs, and loses: {}", ask.id()));
            let grown = (proposal.questions.iter())
                .map(|need| format!("now needs: {}, to {}", need.id, need.description));
            let changes = report::changes(locked, &proposal.examined.locked(&proposal.source));
            proposal.changes = changes.into_iter().chain(dropped).chain(grown).collect();
        }
        Ok(proposal)
    }

    /// Whether this plugin is already installed and locked.
    pub fn is_current(&self) -> bool {
        self.present.as_ref().is_some_and(|present| present.source == self.source)
            && self.locked() == Some(&self.examined.locked(&self.source))
    }

    /// Chooses the id of a new plugin, so that a later proposal can write what an earlier one showed.
    #[doc(hidden)]
    pub fn with_id(self, id: &str) -> Self {
        if self.present.is_some() { self } else { Self { id: Some(id.to_owned()), ..self } }
    }

    /// The text that `tenon.toml` would have after [`Proposal::accept`].
    pub fn settings_with(&self, consent: &Consent) -> Result<String> {
        Ok(self.edit(consent, None)?.0.settings.text())
    }

    /// Installs the plugin, with what `consent` grants. Returns warnings.
    pub async fn accept(&self, consent: &Consent) -> Result<Vec<String>> {
        self.accept_onto(consent, None).await
    }

    /// Like [`Proposal::accept`], but only if `tenon.toml` still has the `expected` text.
    #[doc(hidden)]
    pub async fn accept_onto(&self, consent: &Consent, expected: Option<&str>) -> Result<Vec<String>> {
        let (project, name) = (&self.project, &self.plugin.name);
        let (edit, answers) = self.edit(consent, expected)?;
        let (before, after) = (self.previous_needs(), self.examined.asks());
        let revision = NeedsUpdate { before: &before, after: &after, accepted: &answers.accepted };
        let fetched = &self.examined.fetched;
        project.variables().change_vault(|vault| answers.store(vault)).await?;
        project.workspace().make_own_folder()?;
        project.workspace().plugin_cache().put(&fetched.digest, &fetched.wasm)?;
        // A secret that was given for one host is not kept for another that takes over its name.
        let is_stale = |name: &String| answers.variables.get(name).is_none_or(Option::is_none);
        let dropped = revision.dropped().filter_map(|ask| Some(self.variable(ask.credential()?.0)));
        let stale: Vec<_> = dropped.filter(is_stale).collect();
        for name in stale {
            project.variables().remove(&name).await?;
        }
        let config = edit.finish(self.locked().map(|locked| &locked.digest))?;
        let unset = config.grant(&Owner::Project.qualify(name)).unset_secrets(&project.workspace().secrets);
        let warning = |reference: &String| {
            format!("`{name}` lacks a credential; {}", tenon_link::config::how_to_set(reference))
        };
        Ok(unset.iter().map(warning).collect())
    }

    /// Edits the settings and the lock, and writes nothing.
    fn edit(&self, consent: &Consent, expected: Option<&str>) -> Result<(LockedEdit<'_>, Answers)> {
        let (mut edit, name) = (LockedEdit::begin(&self.project, expected)?, &self.plugin.name);
        match &self.present {
            None => self.project.installer().check_free(name, &edit.config)?,
            Some(present) if *present == Installed::of(name, &edit.config, &edit.lock)? => {}
            Some(_) => {
                return Err(refused!(Invalid, "`{name}` has changed in the meantime"; "update it again"));
            }
        }
        let (before, after) = (self.previous_needs(), self.examined.asks());
        let answers = consent.answer(&after, &self.open_needs(&edit.config), |it| self.variable(it))?;
        let revision = NeedsUpdate { before: &before, after: &after, accepted: &answers.accepted };
        let grant = revision.apply(edit.settings.grant(name));
        let (id, signer, docs) = (self.id.as_deref(), self.signer.as_deref(), self.docs.as_deref());
        edit.settings.install(name, &PluginEntry { source: &self.source, id, signer, docs });
        edit.settings.set_grant(name, &grant);
        edit.lock.plugins.insert(name.clone(), self.examined.locked(&self.source));
        edit.check()?;
        Ok((edit, answers))
    }

    fn variable(&self, credential: &str) -> String {
        consent::variable(&self.plugin.name, credential, self.id.as_deref())
    }

    fn locked(&self) -> Option<&LockedPlugin> {
        self.present.as_ref()?.locked.as_ref()
    }

    fn previous_needs(&self) -> Vec<NeedItem> {
        self.locked().map(|locked| report::usable(&locked.needs, &locked.imports)).unwrap_or_default()
    }

    /// Without an entry in the lock, the grant shows what has been answered.
    fn open_needs(&self, config: &Config) -> Vec<NeedItem> {
        let (before, mut asks) = (self.previous_needs(), self.examined.asks());
        asks.retain(|ask| match self.locked() {
            Some(_) => !before.iter().any(|earlier| ask.is_within(earlier)),
            None => !ask.is_met(config.grant(&Owner::Project.qualify(&self.plugin.name))),
        });
        asks
    }
}
