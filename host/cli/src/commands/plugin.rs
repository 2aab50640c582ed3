//! `plugin`: installing, inspecting, signing and publishing.

use std::path::Path;

use serde_json::json;
use tenon::{AddOptions, Consent, InstalledPlugin, Need, Proposal, Result, SigningKey};
use tenon_base::{env_var, refused};

use super::CommandContext;
use crate::args::{self, PluginCommand};
use crate::{Exit, input, view};

const PASSWORD: &str = "TENON_KEY_PASSWORD";

impl CommandContext {
    pub(super) async fn plugin(&self, dir: &Path, command: PluginCommand) -> Result<Exit> {
        match command {
            PluginCommand::Authoring(command) => self.author(dir, command).await,
            PluginCommand::Add { source, name, signer, docs, consent } => {
                let proposal =
                    self.project.propose_plugin(&source, &AddOptions { name, signer, docs }).await?;
                if !self.is_json {
                    view::note(view::plugin::report(&proposal.plugin));
                }
                let (name, mut result) =
                    (&proposal.plugin.name, json!({ "ok": true, "plugin": proposal.plugin }));
                result["warnings"] =
                    accept(&proposal, &self.consent(&proposal, &consent).await?).await?.into();
                self.done(result, format_args!("Added {name}. Its tools and node types are {name}/NAME; `toolkit:{name}` gives an agent all its tools."))
            }
            PluginCommand::Update { name, source, dry_run, consent } => {
                self.update(name, source, dry_run, &consent).await
            }
            PluginCommand::Inspect { plugin } => {
                let report = self.project.inspect_plugin(&plugin).await?;
                if self.is_json {
                    view::print_json(&report)
                } else {
                    view::print_text(&view::plugin::report(&report))
                }
                Ok(Exit::Completed)
            }
            PluginCommand::List => {
                let header = ["PLUGIN", "VERSION", "DIGEST", "SIGNER", "SOURCE"];
                let none = "There are no plugins; `tenon plugin add` installs one.";
                Ok(self.list(&self.project.plugins()?, header, none, |plugin| {
                    let InstalledPlugin { name, version, digest, signer, source, .. } = plugin.clone();
                    let digest = digest.map_or("not locked".into(), |digest| format!("{:.12}", digest.hex()));
                    [name, version.unwrap_or_default(), digest, signer.unwrap_or_default(), source]
                }))
            }
            PluginCommand::Remove { name } => {
                let warnings = self.project.remove_plugin(&name).await?;
                warnings.iter().for_each(view::warning);
                self.done(json!({ "ok": true, "warnings": warnings }), format_args!("Removed {name}."))
            }
            PluginCommand::Keygen { output } => {
                let key = SigningKey::create(output.as_deref(), env_var(PASSWORD))?;
                let (file, public) = (key.file.display(), key.public());
                if !self.is_json {
                    view::print_text(&public.to_string());
                }
                self.done(
                    json!({ "ok": true, "file": key.file, "public_key": public }),
                    format_args!(
                        "That is the public key; the secret one is {file}. Whoever trusts it adds to tenon.toml:\n  [signers]\n  YOUR_NAME = \"{public}\""
                    ),
                )
            }
            PluginCommand::Sign { file, key } => {
                let key = SigningKey::open(key.as_deref(), env_var(PASSWORD))?;
                let (signature, text) = key.sign(&file).await?;
                self.done(
                    json!({ "ok": true, "file": signature, "public_key": key.public(), "signed": text }),
                    format_args!("Wrote {}.", signature.display()),
                )
            }
            PluginCommand::Publish { file, reference } => self.publish(&file, &reference).await,
        }
    }

    async fn update(
        &self,
        name: Option<String>,
        source: Option<String>,
        is_dry: bool,
        consent: &args::ConsentArgs,
    ) -> Result<Exit> {
        let names_a_need = !consent.credential.is_empty()
            || consent.grant.iter().any(|word| word != "all" && word != "none");
        let names = match name {
            Some(name) => vec![name],
            None if names_a_need => {
                return Err(refused!(Invalid, "a need belongs to one plugin"; "name it"));
            }
            None => self.project.plugins()?.into_iter().map(|plugin| plugin.name).collect(),
        };
        // All plugins are fetched first, so that a refusal of one changes none of the others.
        let mut proposals = Vec::new();
        for name in &names {
            proposals.push(self.project.propose_update(name, source.as_deref()).await?);
        }
        let has_work = |proposal: &Proposal| !is_dry && (names_a_need || !proposal.is_current());
        let mut answered = Vec::new();
        for proposal in &proposals {
            if !self.is_json {
                view::note(view::plugin::changes(proposal));
            }
            answered.push(if has_work(proposal) {
                Some(self.consent(proposal, consent).await?)
            } else {
                None
            });
        }
        let (mut results, mut count) = (Vec::new(), 0);
        for (proposal, consent) in proposals.iter().zip(answered) {
            let warnings = match consent {
                Some(consent) => Some(accept(proposal, &consent).await?),
                None => None,
            };
            count += usize::from(warnings.is_some());
            results.push(json!({
                "plugin": proposal.plugin, "changes": proposal.changes,
                "updated": warnings.is_some(), "warnings": warnings.unwrap_or_default(),
            }));
        }
        self.done(
            json!({ "ok": true, "plugins": results }),
            format_args!("Updated {}.", view::count(count, "plugin")),
        )
    }

    async fn consent(&self, proposal: &Proposal, flags: &args::ConsentArgs) -> Result<Consent> {
        let mut consent = Consent { grants: flags.grant.clone(), ..Consent::default() };
        consent.grants.extend(flags.yes.then(|| "all".to_owned()));
        for credential in &flags.credential {
            let unnamed = || refused!(Invalid, "a credential has no name"; "write --credential NAME=VALUE");
            let (name, value) = credential.split_once('=').ok_or_else(unnamed)?;
            let value = value.strip_prefix('@').map_or_else(|| Ok(value.to_owned()), input::text)?;
            consent.credentials.insert(name.to_owned(), value.trim().to_owned());
        }
        let is_open = |need: &&Need| {
            need.credential.as_ref().is_none_or(|name| !consent.credentials.contains_key(name))
        };
        let open: Vec<_> = proposal.questions.iter().filter(is_open).collect();
        if open.is_empty() || !consent.grants.is_empty() {
            return Ok(consent);
        }
        let name = &proposal.plugin.name;
        if self.is_json || !input::is_interactive() {
            let ids: Vec<_> = open.iter().map(|need| view::quoted(&need.id)).collect();
            return Err(refused!(Invalid,
                "`{name}` asks for {}, and there is no terminal to ask on", ids.join(", ");
                "pass --grant with each that it may have, or `--grant all`, or `--grant none`"
            ));
        }
        let stopped = || refused!(Invalid, "stopped before the last answer"; "nothing has changed");
        for need in open {
            let answer = input::line(&view::plugin::question(name, need)).await.ok_or_else(stopped)?;
            if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
                continue;
            }
            consent.grants.push(need.id.clone());
            if let Some(credential) =
                need.credential.as_ref().filter(|name| !consent.credentials.contains_key(*name))
            {
                let value = super::agents::secret(&format!(
                    "{credential} (its value, env:NAME, or nothing for now)"
                ))?;
                consent.credentials.extend((!value.trim().is_empty()).then(|| (credential.clone(), value)));
            }
        }
        Ok(consent)
    }

    async fn publish(&self, file: &Path, reference: &str) -> Result<Exit> {
        let published = tenon::publish_plugin(file, reference).await?;
        let mut result = json!(published);
        result["ok"] = true.into();
        let signed = if published.signed { "signed" } else { "unsigned" };
        self.done(
            result,
            format_args!(
                "Published it, {signed}. To install it:\n  tenon plugin add {}",
                published.reference
            ),
        )
    }
}

/// Accepts the proposal, and shows and returns its warnings.
async fn accept(proposal: &Proposal, consent: &Consent) -> Result<Vec<String>> {
    proposal.accept(consent).await.inspect(|warnings| warnings.iter().for_each(view::warning))
}
