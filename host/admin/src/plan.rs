//! A change that has been worked out and checked, and can be carried out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Map, Value, json};
use tenon_access::{VariableKind, Vault};
use tenon_base::{Error, Problem, Result, digest, refused};
use tenon_graph::Document;
use tenon_link::Linker;
use tenon_link::config::{Config, FILE, check_name};
use tenon_openapi::Description;
use tenon_package::{ProjectLock, SettingsEditor, replace};
use tenon_project::authoring::install_packages;
use tenon_project::{AddOptions, Consent, Project, Proposal, scaffold};

use crate::flows::stored_names;
use crate::plugins::source_in;
use crate::tables::{changed_tables, extend_grant, main_text, merge};
use crate::{
    Admin, Packages, PluginOffer, Preview, SettingsChange, SettingsSection, diff, effects, folders, outdated,
    policy,
};

/// An empty `tenon.toml` is taken for one that was lost.
const NO_SETTINGS: &str = "# This project has no settings.\n";
const MAX_SETTINGS_BYTES: usize = 1 << 20;

pub struct ChangePlan {
    pub preview: Preview,
    /// The texts of `tenon.toml`.
    before: String,
    after: String,
    /// The granted folders that do not exist yet.
    new_folders: Vec<PathBuf>,
    action: SideEffect,
}

/// What a change does besides editing `tenon.toml`.
enum SideEffect {
    Nothing,
    WriteFile { path: PathBuf, text: String },
    AddTemplate(&'static str),
    InstallPackages(Packages),
    InstallPlugin(Box<Proposal>, Consent),
    RemovePlugin(String),
}

/// A change in the making.
struct Draft<'a> {
    admin: Admin<'a>,
    editor: SettingsEditor,
    effects: Vec<String>,
}

impl ChangePlan {
    /// The same change, project and `nonce` give the same preview.
    pub async fn new(admin: Admin<'_>, change: &SettingsChange, nonce: &str) -> Result<Self> {
        let (root, before) = (admin.project.root(), admin.workspace().config.text()?.to_string());
        let mut draft = Draft { admin, editor: SettingsEditor::parse(&before)?, effects: Vec::new() };
        let old = draft.editor.value();
        let action = draft.edit(change, nonce).await?;
        let Draft { editor, mut effects, .. } = draft;
        let after = match editor.text() {
            _ if editor.value() == old => before.clone(),
            text if text.is_empty() => NO_SETTINGS.to_owned(),
            text if text.len() > MAX_SETTINGS_BYTES.max(before.len()) => {
                return Err(refused!(TooLarge, "tenon.toml would be larger than 1 MB"; "add less"));
            }
            text => text,
        };
        // The text is read back, so that the rules judge what will be in the file.
        let new = SettingsEditor::parse(&after)?.value();
        // A template's settings are Tenon's own, and may script replies.
        let remarks = if matches!(action, SideEffect::AddTemplate(_)) {
            Vec::new()
        } else {
            policy::check(root, &old, &new)?
        };
        // A problem's line is in a text that was never written, so only its words are of use.
        if let Some(Problem { message, help, .. }) = new_error(admin, &before, &after)? {
            return Err(match change {
                SettingsChange::Remove { name, .. } => refused!(Invalid,
                    "other settings use `{name}`, and without it {message}"; "change those first"
                ),
                _ => refused!(Invalid, "{message}"; "{help}"),
            });
        }

        effects.extend(effects::describe(&old, &new).into_iter().chain(remarks));
        let (mut new_folders, mut named) = (Vec::new(), Vec::new());
        for table in changed_tables(&old, &new) {
            named.extend(stored_names(table.after).difference(&stored_names(table.before)).cloned());
            // A knowledge base exists only once it has a folder.
            let base = table.name.filter(|_| table.section == "knowledge" && !table.after.is_null());
            if let Some(base) = base.filter(|base| !admin.workspace().documents_of(base).exists()) {
                check_name("knowledge base", base).map_err(Error::invalid)?;
                effects.push(format!("Makes the folder `knowledge/{base}`."));
                new_folders.push(admin.workspace().documents_of(base));
            }
            if table.added("http").next().is_some() {
                effects.extend(admin.own_secrets(table.name.unwrap_or_default()));
            }
            for folder in
                table.added("dirs").map(|it| main_text(it, "path")).filter(|it| !root.join(it).exists())
            {
                effects.push(format!("Makes the folder `{folder}`."));
                new_folders.push(root.join(folder));
            }
        }
        named.iter().try_for_each(|name| check_key(name, "any"))?;
        let missing_keys = admin.not_stored(named).await?;
        let (plugin, file) = match &action {
            SideEffect::InstallPlugin(proposal, _) => (Some(PluginOffer::of(proposal)), None),
            SideEffect::WriteFile { path, text } => {
                (None, Some([digest(text), digest(fs::read(path).unwrap_or_default())]))
            }
            _ => (None, None),
        };
        let id = nonce.to_owned() + &digest(json!([before, after, effects, missing_keys, file]).to_string());
        let preview = Preview { id, diff: diff::diff(&before, &after)?, effects, missing_keys, plugin };
        Ok(Self { preview, before, after, new_folders, action })
    }

    /// The settings are written last, so that they never name what is not there yet.
    pub async fn carry_out(self, project: &Project, keys: &BTreeMap<String, String>) -> Result<Vec<String>> {
        if keys.keys().any(|name| !self.preview.missing_keys.contains(name)) {
            return Err(
                refused!(Invalid, "the change has no use for one of these keys"; "give only its missing keys"),
            );
        }
        keys.iter().try_for_each(|(name, secret)| check_key(name, secret))?;
        for (name, secret) in keys {
            project.variables().set(name, secret, VariableKind::Credential).await?;
        }
        for folder in &self.new_folders {
            fs::create_dir_all(folder).map_err(|cause| Error::file(folder, cause))?;
        }
        match &self.action {
            SideEffect::InstallPlugin(proposal, consent) => {
                proposal.accept_onto(consent, Some(&self.before)).await
            }
            SideEffect::RemovePlugin(name) => project.remove_plugin_from(name, &self.before).await,
            SideEffect::InstallPackages(new) => {
                install_packages(project, &new.clone().into()).await.map(|_| Vec::new())
            }
            _ => tenon_base::block_in_place(|| self.write(project.root())).map(|()| Vec::new()),
        }
    }

    fn write(&self, root: &Path) -> Result<()> {
        let (_lock, file) = (ProjectLock::acquire(root)?, root.join(FILE));
        let present = match fs::read_to_string(&file) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => String::new(),
            text => text.map_err(|cause| Error::file(&file, cause))?,
        };
        if present != self.before {
            return Err(outdated());
        }
        match &self.action {
            SideEffect::WriteFile { path, text } => replace(path, text.as_bytes())?,
            SideEffect::AddTemplate(id) => scaffold::add_definitions(root, id)?,
            _ => {}
        }
        if self.after == self.before { Ok(()) } else { replace(&file, self.after.as_bytes()) }
    }
}

impl Draft<'_> {
    async fn edit(&mut self, change: &SettingsChange, nonce: &str) -> Result<SideEffect> {
        let (project, root) = (self.admin.project, self.admin.project.root());
        match change {
            SettingsChange::Set { section, name, values, spec_text } => {
                return self.set(*section, name.as_deref(), values, spec_text.as_deref());
            }
            SettingsChange::Remove { section, name } => {
                if !section.is_named() || self.editor.value()[section.key()][name].is_null() {
                    return Err(
                        refused!(Missing, "tenon.toml has no [{}.{name:.80}]", section.key(); "reload the page"),
                    );
                }
                self.editor.remove_table(section.key(), name);
            }
            SettingsChange::Grant { name, add } => {
                let mut grant = self.editor.grant(name);
                extend_grant(&mut grant, add);
                // The guest may have been renamed or deleted since it was denied, or since the preview.
                if self.admin.is_unused(name)? {
                    self.effects.push(format!("The project has no tool, node or plugin `{name}` now."));
                }
                self.editor.set_grant(name, &grant);
            }
            SettingsChange::Revoke { name, key, index } => self.revoke(name, key, *index)?,
            SettingsChange::GrantNeeds { kind, name, needs } => {
                let grant = self.admin.with_needs(*kind, name, needs, self.editor.grant(name)).await?;
                self.editor.set_grant(name, &grant);
            }
            SettingsChange::AddPlugin { source, name, signer, needs } => {
                let options = AddOptions { name: name.clone(), signer: signer.clone(), docs: None };
                let proposal = Box::pin(project.propose_plugin(&source_in(root, source)?, &options)).await?;
                return self.install(proposal.with_id(nonce), needs);
            }
            SettingsChange::UpdatePlugin { name, source, needs } => {
                let source = source.as_deref().map(|source| source_in(root, source)).transpose()?;
                return self.install(Box::pin(project.propose_update(name, source.as_deref())).await?, needs);
            }
            SettingsChange::RemovePlugin { name } => {
                if self.editor.value()["plugins"][name].is_null() {
                    return Err(refused!(Missing, "there is no plugin `{name:.80}`"; "reload the page"));
                }
                self.editor.uninstall(name);
                self.effects.push(format!("Deletes the keys that were stored for `{name}` alone."));
                return Ok(SideEffect::RemovePlugin(name.clone()));
            }
            SettingsChange::InstallPackages(packages) => {
                self.effects = packages.describe(root)?;
                return Ok(SideEffect::InstallPackages(packages.clone()));
            }
            SettingsChange::AddTemplate { id } => {
                let template = scaffold::find(id)?;
                self.effects = self.admin.prepare_for(template, &mut self.editor)?;
                return Ok(SideEffect::AddTemplate(template.id));
            }
        }
        Ok(SideEffect::Nothing)
    }

    fn set(
        &mut self,
        section: SettingsSection,
        name: Option<&str>,
        values: &Map<String, Value>,
        spec_text: Option<&str>,
    ) -> Result<SideEffect> {
        let key = section.key();
        if name.is_some() != section.is_named() || (spec_text.is_some() && section != SettingsSection::Apis) {
            return Err(refused!(Invalid,
                "that does not fit [{key}]"; "only `model` and `signers` take no name, and only `apis` takes a file"
            ));
        }
        let all = self.editor.value();
        let mut table = name.map_or(&all[key], |name| &all[key][name]).clone();
        if let Some(name) = name.filter(|_| table.is_null()) {
            check_name("table", name).map_err(Error::invalid)?;
        }
        merge(&mut table, values);
        let Some(name) = name else {
            self.editor.set_section(key, &table);
            return Ok(SideEffect::Nothing);
        };
        let action = match spec_text {
            Some(text) => self.upload_spec(name, text, &mut table)?,
            None => SideEffect::Nothing,
        };
        self.editor.set_table(key, name, &table);
        Ok(action)
    }

    fn upload_spec(&mut self, api: &str, text: &str, table: &mut Value) -> Result<SideEffect> {
        let text = text.trim_start_matches('\u{feff}');
        let file = format!("apis/{api}.{}", if text.trim_start().starts_with('{') { "json" } else { "yaml" });
        let root = self.admin.project.root();
        folders::inside(root, &file)?;
        let operations = tenon_base::block_in_place(|| -> Result<usize> {
            let document = Document::parse_foreign(&file, text).map_err(|problem| {
                refused!(Invalid, "at line {} of the file, {}", problem.line.max(1), problem.message; "correct it")
            })?;
            let description =
                Description::read(document.value()).map_err(|fault| Error::invalid(fault.message))?;
            Ok(description.iter().filter(|(_, listed)| listed.obstacle().is_none()).count())
        })?;
        let verb = if root.join(&file).exists() { "Replaces" } else { "Adds" };
        let plural = if operations == 1 { "" } else { "s" };
        self.effects.push(format!("{verb} `{file}`, which has {operations} usable operation{plural}."));
        table["spec"] = file.as_str().into();
        Ok(SideEffect::WriteFile { path: root.join(file), text: text.to_owned() })
    }

    /// An emptied `state` stays, because without one the project's own code gets all of the state.
    fn revoke(&mut self, name: &str, key: &str, index: Option<usize>) -> Result<()> {
        let mut grant = self.editor.grant(name);
        let (outer, last) =
            key.rsplit_once('.').map_or((String::new(), key), |(outer, last)| (format!("/{outer}"), last));
        let gone = || refused!(Conflict, "the grant of `{name:.80}` no longer has that"; "look at it again");
        let table = grant.pointer_mut(&outer).and_then(Value::as_object_mut).ok_or_else(gone)?;
        let is_empty = match (table.get_mut(last), index) {
            (Some(Value::Array(list)), Some(index)) if index < list.len() => {
                list.remove(index);
                list.is_empty()
            }
            (Some(Value::Bool(_)), None) => true,
            _ => return Err(gone()),
        };
        if is_empty {
            table.shift_remove(last);
        }
        self.editor.set_grant(name, &grant);
        Ok(())
    }

    fn install(&mut self, proposal: Proposal, needs: &[String]) -> Result<SideEffect> {
        let consent = Consent { grants: needs.to_vec(), ..Consent::default() };
        self.editor = SettingsEditor::parse(&proposal.settings_with(&consent)?)?;
        self.effects = PluginOffer::of(&proposal).describe();
        Ok(SideEffect::InstallPlugin(proposal.into(), consent))
    }
}

/// The first error that only `after` has. One that the settings have already does not hold up other changes.
fn new_error(admin: Admin, before: &str, after: &str) -> Result<Option<Problem>> {
    // The parser reads no vault, so the stored variables that addresses may hold are declared to it.
    let stored = admin.workspace().vault.list().unwrap_or_default();
    let stored: Map<_, _> = stored.into_iter().filter_map(|it| Some((it.name, it.value?.into()))).collect();
    let errors = |text| -> Result<Vec<Problem>> {
        let (mut editor, mut variables) = (SettingsEditor::parse(text)?, Value::from(stored.clone()));
        merge(&mut variables, editor.value()["variables"].as_object().unwrap_or(&Map::new()));
        editor.set_section("variables", &variables);
        Ok(match Config::parse(&editor.text()) {
            Ok(config) => Linker::check_settings(admin.workspace(), config),
            Err(error) => error.problems().to_vec(),
        })
    };
    let old = errors(before)?;
    Ok(errors(after)?
        .into_iter()
        .find(|new| new.is_error() && old.iter().all(|old| old.message != new.message)))
}

fn check_key(name: &str, secret: &str) -> Result<()> {
    Vault::check_variable(name, secret, VariableKind::Credential).map_err(Error::invalid)
}
