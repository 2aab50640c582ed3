//! An operator's answers to a plugin's needs, and where the credentials among them go.

use std::collections::BTreeMap;

use tenon_access::{NeedItem, SecretText, VariableKind, Vault};
use tenon_base::{Result, refused};
use tenon_graph::suggest;

/// What the operator grants. The default is nothing.
#[derive(Clone, Default)]
pub struct Consent {
    /// Each entry is `all`, `none`, a kind such as `http`, or the [`id`](crate::Need::id) of one need.
    pub grants: Vec<String>,
    /// By the credential's name: a reference such as `env:NAME` or `var:NAME`, or else the secret,
    /// which goes into the vault. Giving a credential also grants it.
    pub credentials: BTreeMap<String, String>,
}

pub(super) struct Answers {
    /// The accepted needs, with the reference for each credential.
    pub accepted: Vec<(NeedItem, Option<String>)>,
    /// The vault's variables that the references name, with their values if they were given.
    pub variables: BTreeMap<String, Option<String>>,
}

impl Consent {
    /// `asks` has all the plugin's needs, and `questions` has those that the operator has not answered yet.
    pub(super) fn answer(
        &self,
        asks: &[NeedItem],
        questions: &[NeedItem],
        variable: impl Fn(&str) -> String,
    ) -> Result<Answers> {
        let ids: Vec<_> = asks.iter().map(NeedItem::id).collect();
        let is_known = |word: &String| {
            ["all", "none"].into_iter().chain(NeedItem::kinds()).any(|kind| kind == word)
                || ids.contains(word)
        };
        if let Some(stray) = self.grants.iter().find(|word| !is_known(word)) {
            let known = ["all", "none"].into_iter().chain(ids.iter().map(String::as_str));
            return Err(refused!(
                Invalid, "the plugin does not ask for `{stray}`"; "{}", suggest(stray, known)
            ));
        }
        // The name is not quoted, as it may be a secret that was given without one.
        if self.credentials.keys().any(|name| !ids.contains(&format!("credential:{name}"))) {
            let names: Vec<_> = asks.iter().filter_map(|ask| Some(ask.credential()?.0)).collect();
            let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return Err(refused!(
                Invalid, "the plugin asks for no credential of that name"; "it asks for {known}"
            ));
        }
        let mut answers = Answers { accepted: Vec::new(), variables: BTreeMap::new() };
        for ask in asks {
            let name = ask.credential().map(|(name, _)| name);
            let given = name.and_then(|name| self.credentials.get(name));
            // A declined need is granted only by its own id, so that `all` in a script does not undo the
            // decision.
            let is_meant = |word: &String| {
                *word == ask.id() || (questions.contains(ask) && (word == "all" || word == ask.kind()))
            };
            if given.is_none() && !self.grants.iter().any(is_meant) {
                continue;
            }
            let reference = name.map(|name| match given.filter(|text| is_reference(text)) {
                Some(text) if text.contains("{{") => text.clone(),
                Some(text) => format!("{{{{{}}}}}", text.trim().replacen(':', ".", 1)),
                None => {
                    answers.variables.insert(variable(name), given.cloned());
                    format!("{{{{var.{}}}}}", variable(name))
                }
            });
            answers.accepted.push((ask.clone(), reference));
        }
        Ok(answers)
    }
}

impl Answers {
    /// Stores the secrets, all or none.
    pub fn store(&self, vault: &Vault) -> Result<()> {
        let secrets = self.variables.iter().filter_map(|(name, value)| Some((&**name, value.as_deref()?)));
        Ok(vault.set_all(&secrets.collect::<Vec<_>>(), VariableKind::Credential)?)
    }
}

/// Whether the text is only a reference. Any text around a reference could be a secret, and must not reach
/// tenon.toml.
fn is_reference(text: &str) -> bool {
    let inner = text.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).unwrap_or(text);
    !inner.contains(['{', '}']) && text.parse::<SecretText>().is_ok_and(|text| !text.is_literal())
}

/// The vault's name for a credential. An untrusted author chooses both `plugin` and `credential`, so only the
/// id keeps it from being the name of another secret.
pub(super) fn variable(plugin: &str, credential: &str, id: Option<&str>) -> String {
    let id = id.map_or_else(|| format!("{:.8}", tenon_base::digest(plugin)), str::to_owned);
    let first = if plugin.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "PLUGIN_" };
    let name = format!("{first}{plugin:.40}_{credential}_{id}").to_ascii_uppercase();
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

pub(super) fn is_variable_of(variable: &str, id: &str) -> bool {
    variable.ends_with(&format!("_{}", id.to_ascii_uppercase()))
}
