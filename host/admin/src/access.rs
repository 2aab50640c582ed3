//! What one guest needs, and what it has.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenon_access::{NeedItem, Needs, NeedsUpdate};
use tenon_base::{Owner, Problem, Result, refused};
use tenon_link::Kind;
use tenon_project::Need;

use crate::Admin;
use crate::flows::{references, stored_names};
use crate::tables::strings;

/// What has a grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum GranteeKind {
    Tools,
    Nodes,
    Plugins,
}

/// A guest's needs beside its grant.
#[derive(Clone, Debug, Serialize)]
pub struct GuestAccess {
    /// What the guest declares.
    pub needs: Vec<Need>,
    /// Its `[grants.NAME]`, with any key that is written there hidden.
    pub grant: Value,
    /// The variables that the grant names and that are not stored.
    pub missing_keys: Vec<String>,
    /// Why the guest's needs are unknown, such as that a plugin does not load.
    pub problems: Vec<String>,
}

impl Admin<'_> {
    /// What a tool, a custom node or a plugin of the project needs, and what it has.
    pub async fn access(self, kind: GranteeKind, name: &str) -> Result<GuestAccess> {
        let grant =
            self.redacted()?.get("grants").and_then(|all| all.get(name)).cloned().unwrap_or(json!({}));
        let mut effective = self.workspace().config.current()?.grant(&Owner::Project.qualify(name)).clone();
        if kind != GranteeKind::Plugins {
            effective = effective.or_all_state();
        }
        let (needs, problems) = match Box::pin(self.needs(kind, name)).await? {
            Ok(needs) => (needs, Vec::new()),
            Err(problems) => (Vec::new(), problems),
        };
        Ok(GuestAccess {
            needs: needs.iter().map(|need| Need::of(need, Some(&effective))).collect(),
            missing_keys: self.not_stored(stored_names(&grant)).await?,
            grant,
            problems,
        })
    }

    /// Returns `grant` with the needs that have these ids added.
    pub(crate) async fn with_needs(
        self,
        kind: GranteeKind,
        name: &str,
        ids: &[String],
        grant: Value,
    ) -> Result<Value> {
        let all = Box::pin(self.needs(kind, name)).await?;
        let all = all.map_err(|problems| refused!(Invalid, problems.join("\n")))?;
        let mut accepted = Vec::new();
        for id in ids {
            let unknown =
                || refused!(Conflict, "`{name}` does not ask for `{id:.200}`"; "look at its needs again");
            let need = all.iter().find(|need| need.id() == *id).ok_or_else(unknown)?;
            let variable = need.credential().map(|(credential, _)| match kind {
                GranteeKind::Plugins => self.project.plugin_variable(name, credential),
                _ => credential.to_ascii_uppercase(),
            });
            accepted.push((need.clone(), variable.map(|variable| format!("{{{{var.{variable}}}}}"))));
        }
        let limits_state = grant.get("state").is_some();
        let mut grant = NeedsUpdate { before: &all, after: &all, accepted: &accepted }.apply(grant);
        // Without even an empty `state`, the project's own code would get all of it.
        if limits_state && grant.get("state").is_none() {
            grant["state"] = json!({});
        }
        Ok(grant)
    }

    /// Whether a grant has a plain name that no guest has. Other names, such as `api:NAME`, are not looked up.
    pub(crate) fn is_unused(self, name: &str) -> Result<bool> {
        let is_defined = |kind| self.project.definitions().get(kind, name).is_ok();
        let is_plugin = self.workspace().config.current()?.plugins.contains_key(name);
        Ok(!(name.contains([':', '/']) || is_plugin || is_defined(Kind::Tool) || is_defined(Kind::Node)))
    }

    /// A webhook tool names the secrets of its headers itself, and a grant lets those out too.
    pub(crate) fn own_secrets(self, tool: &str) -> Vec<String> {
        let Ok(text) = self.project.definitions().get(Kind::Tool, tool) else { return Vec::new() };
        let definition = json!(text.value());
        let headers = strings(&definition, &[]).into_iter().filter(|(keys, _)| keys.contains(&"headers"));
        let secrets = headers.flat_map(|(_, text)| references(text));
        secrets.map(|secret| format!("`{}` itself sends {secret} with its requests.", text.file)).collect()
    }

    pub(crate) async fn not_stored(self, names: impl IntoIterator<Item = String>) -> Result<Vec<String>> {
        let mut names = Vec::from_iter(names);
        if !names.is_empty() {
            let (stored, settings) =
                (self.project.variables().list().await?, self.workspace().config.text()?);
            let declared = tenon_package::SettingsEditor::parse(&settings)?.value();
            names.retain(|name| {
                stored.iter().all(|it| it.name != *name) && declared["variables"][name].is_null()
            });
        }
        Ok(names)
    }

    /// The inner error says why the guest's needs cannot be read.
    async fn needs(self, kind: GranteeKind, name: &str) -> Result<Result<Vec<NeedItem>, Vec<String>>> {
        let of_definition = |kind| -> Result<Value> {
            Ok(json!(self.project.definitions().get(kind, name)?.value())["needs"].clone())
        };
        let declared = match kind {
            GranteeKind::Tools => of_definition(Kind::Tool)?,
            GranteeKind::Nodes => of_definition(Kind::Node)?,
            GranteeKind::Plugins => {
                if !self.workspace().config.current()?.plugins.contains_key(name) {
                    return Err(refused!(Missing, "there is no plugin `{name:.80}`"; "install it first"));
                }
                let mut linker = self.project.internals().linker().await?;
                let Some(plugin) = linker.plugin(name).await else {
                    let sentence = |Problem { message, help, .. }| format!("{message}; {help}");
                    return Ok(Err(linker.into_problems().into_iter().map(sentence).collect()));
                };
                plugin.manifest.needs.clone()
            }
        };
        let needs = Option::<Needs>::deserialize(&declared).map_err(|cause| cause.to_string());
        let items = needs.and_then(|needs| needs.unwrap_or_default().items());
        Ok(items.map_err(|cause| vec![format!("the `needs` of `{name}` are wrong: {cause}")]))
    }
}
