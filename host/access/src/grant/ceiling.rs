//! The most that a tenant may grant its own code.

use serde::Deserialize;
use serde_json::Value;

use super::entry::{HttpEntry, Methods};
use crate::Grant;
use crate::capability::http::Destination;
use crate::capability::state::StatePaths;
use crate::egress::METHOD_OVERRIDES;
use crate::secrets::SecretRef;
use crate::shorthand::UrlOrTable;

/// The `http` list of a `[tenants.NAME]` table. The default allows no destination.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Ceiling(Vec<UrlOrTable<Destination>>);

/// A grant as a tenant may write it. This type lists its own keys, so that a key added to [`Grant`] is not
/// open to tenants by default.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TenantGrant {
    http: Vec<HttpEntry>,
    model: bool,
    tools: Vec<String>,
    state: Option<StatePaths>,
    sign: Vec<String>,
}

impl TenantGrant {
    /// Parses a grant. Refuses environment references, and credentials that would be stored in the clear.
    pub fn read(written: &Value) -> Result<Self, String> {
        if !written.is_object() {
            return Err("a grant is an object; write it as in {\"http\": [\"https://example.com\"]}".into());
        }
        let grant = Self::deserialize(written).map_err(|cause| format!("the grant is wrong: {cause}"))?;
        for HttpEntry { url, injection, .. } in &grant.http {
            let is_environment = |reference| matches!(reference, &SecretRef::Environment(_));
            if injection.references().any(is_environment) {
                return Err(format!("the entry for {url} names the environment; write {{{{var.NAME}}}}"));
            }
            if injection.has_literal_credentials() {
                return Err(format!(
                    "the entry for {url} holds what may be a credential; store it as a variable, and \
                     write {{{{var.NAME}}}}"
                ));
            }
        }
        Ok(grant)
    }
}

impl Ceiling {
    /// Refuses a grant that exceeds the ceiling.
    pub fn check(&self, grant: &TenantGrant) -> Result<(), String> {
        let Some(entry) = grant.http.iter().find(|entry| self.restrict(entry).is_none()) else {
            return Ok(());
        };
        let allowed: Vec<_> = self.0.iter().map(|it| it.0.describe()).collect();
        let allowed = if allowed.is_empty() { "none".to_owned() } else { allowed.join(", ") };
        Err(format!(
            "the entry for {} reaches beyond the destinations that the operator allows: {allowed}",
            entry.url
        ))
    }

    /// Returns the part of the grant within the ceiling, which may have been lowered since the check.
    pub fn apply(&self, grant: &TenantGrant) -> Grant {
        let TenantGrant { model, tools, state, sign, .. } = grant.clone();
        let http = grant.http.iter().filter_map(|entry| self.restrict(entry)).collect();
        Grant { http, model, tools, state, sign, ..Grant::default() }
    }

    /// The grant under which a tenant's connection may POST to this address for tokens.
    pub fn token_grant(&self, url: &str) -> Result<Grant, String> {
        let grant = TenantGrant::read(&serde_json::json!({ "http": [{ "url": url, "methods": ["POST"] }] }))?;
        self.check(&grant).map(|()| self.apply(&grant))
    }

    /// Returns the entry if the ceiling covers it. It reaches private addresses only if the operator named
    /// its host.
    fn restrict(&self, entry: &HttpEntry) -> Option<HttpEntry> {
        let covering = self.0.iter().map(|it| &it.0).filter(|destination| destination.covers(entry));
        let is_public_only = covering.map(|destination| destination.url.is_wildcard()).min()?;
        Some(HttpEntry { is_public_only, ..entry.clone() })
    }
}

impl Destination {
    fn covers(&self, entry: &HttpEntry) -> bool {
        let keeps_methods = self.methods.as_ref().is_none_or(|Methods(allowed)| {
            let own = entry.methods.as_ref();
            own.is_some_and(|Methods(own)| own.iter().all(|method| allowed.contains(method)))
                && !METHOD_OVERRIDES.iter().any(|name| entry.injection.sets_header(name))
        });
        // An inserted path could hold `..`.
        let keeps_path = self.url.depth() == 0 || !entry.injection.sets_path();
        self.url.covers(&entry.url) && keeps_methods && keeps_path
    }

    fn describe(&self) -> String {
        match &self.methods {
            Some(Methods(methods)) => format!("{} with {}", self.url, super::remedy::methods(methods)),
            None => self.url.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_host_that_the_operator_names_may_have_a_private_address() {
        let ceiling = Ceiling::deserialize(json!(["https://*", "https://crm.example"])).unwrap();
        let grant = TenantGrant::read(&json!({ "http": ["https://crm.example", "https://other.example"] }));
        let entries = ceiling.apply(&grant.unwrap()).http;
        assert_eq!(entries.iter().map(|entry| entry.is_public_only).collect::<Vec<_>>(), [false, true]);
    }
}
