//! HTTP requests, which the `http` list grants by destination, and the credentials that the host adds to them.

use reqwest::Method;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, json};

use crate::grant::entry::{HttpEntry, Methods};
use crate::grant::pattern::UrlPattern;
use crate::grant::remedy::{self, GrantAdvice, key, quoted};
use crate::needs::Setting;
use crate::request::parse_header_name;
use crate::secrets::{SecretRef, is_variable_name};
use crate::{Grant, NeedItem};

pub(super) fn outline(entry: &HttpEntry) -> Value {
    json!({ "url": entry.url, "methods": entry.methods, "has_credentials": entry.has_credentials() })
}

/// A URL and its methods, as they are written in `needs` or in a tenant's ceiling.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Destination {
    pub url: UrlPattern,
    /// The methods. If they are not given, any entry for the URL meets the need.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub methods: Option<Methods>,
}

impl Destination {
    fn is_met(&self, grant: &Grant) -> bool {
        let covering = || grant.http.iter().filter(|entry| entry.url.covers(&self.url));
        match &self.methods {
            Some(methods) => methods.0.iter().all(|method| covering().any(|entry| entry.allows(method))),
            None => covering().next().is_some(),
        }
    }

    pub(super) fn into_item(self) -> NeedItem {
        let verbs = |Methods(all): &Methods| all.iter().map(Method::as_str).collect::<Vec<_>>().join(" and ");
        let action = format!("{} {}", self.methods.as_ref().map_or("reach".to_owned(), verbs), self.url);
        let (id, wanted) = (format!("http:{}", self.url), format!("to {action}"));
        NeedItem::new(id, action, wanted, Setting::Http(self.clone()), move |grant| {
            let methods = self.methods.as_ref().map(|methods| remedy::methods(&methods.0));
            (!self.is_met(grant)).then(|| GrantAdvice::http(grant, &self.url.to_string(), methods))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CredentialNeed {
    pub name: VariableName,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub help: String,
    pub host: CredentialHost,
    #[serde(default)]
    pub placement: Placement,
    /// What goes before the secret, such as `Token `.
    #[serde(default, deserialize_with = "prefix", skip_serializing_if = "String::is_empty")]
    pub prefix: String,
}

/// Rejects braces, because the prefix becomes part of a template in which they could name another secret.
fn prefix<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let prefix = String::deserialize(deserializer)?;
    if prefix.contains(|c: char| c.is_control() || c == '{' || c == '}') {
        return Err(de::Error::custom("a credential's `prefix` takes no braces or control characters"));
    }
    Ok(prefix)
}

impl CredentialNeed {
    /// The need is met by any value in its placement, in an entry that overlaps its host.
    fn is_met(&self, grant: &Grant) -> bool {
        let CredentialHost(host) = &self.host;
        let overlaps = |entry: &&HttpEntry| entry.url.covers(host) || host.covers(&entry.url);
        grant.http.iter().filter(overlaps).any(|entry| match &self.placement {
            Placement::Bearer => entry.auth.is_some() || entry.injection.sets_header("authorization"),
            Placement::Header(name) => entry.injection.sets_header(name),
            Placement::Query(name) => entry.injection.sets_parameter(name),
            Placement::Path => entry.injection.sets_path(),
        })
    }

    pub(super) fn into_item(self) -> NeedItem {
        let (name, host) = (&self.name.0, self.host.0.to_string());
        let help = if self.help.is_empty() { String::new() } else { format!(" ({})", self.help) };
        let (id, wanted) = (format!("credential:{name}"), format!("the credential {name} for {host}{help}"));
        let description = format!("reach {host} with the credential {name}");
        NeedItem::new(id, description, wanted, Setting::Credential(self.clone()), move |grant| {
            (!self.is_met(grant)).then(|| GrantAdvice::http(grant, &host, Some(self.setting())))
        })
    }

    /// The TOML key and value with which an `http` entry would supply the credential.
    fn setting(&self) -> String {
        let value = quoted(&self.template_for(&SecretRef::Environment(self.name.0.clone()).to_string()));
        match self.key_path()[..] {
            [table, name] => format!("{table} = {{ {} = {value} }}", key(name)),
            _ => format!("path = {value}"),
        }
    }

    /// The path of keys under which an `http` entry holds the credential.
    pub fn key_path(&self) -> Vec<&str> {
        match &self.placement {
            Placement::Bearer => vec!["headers", "Authorization"],
            Placement::Header(name) => vec!["headers", name],
            Placement::Query(name) => vec!["query", name],
            Placement::Path => vec!["path"],
        }
    }

    pub fn template_for(&self, reference: &str) -> String {
        let scheme = if self.placement == Placement::Bearer { "Bearer " } else { "" };
        format!("{scheme}{}{reference}", self.prefix)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(crate) struct VariableName(pub String);

impl TryFrom<String> for VariableName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if !is_variable_name(&name) {
            return Err(format!("{name:?} is not a credential's name; use letters, digits and underscores"));
        }
        Ok(Self(name))
    }
}

/// A URL, or a host alone, which means HTTPS.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(crate) struct CredentialHost(pub UrlPattern);

impl TryFrom<String> for CredentialHost {
    type Error = String;

    fn try_from(host: String) -> Result<Self, String> {
        let url = UrlPattern::try_from(if host.contains("://") { host } else { format!("https://{host}") })?;
        if url.is_any_host() {
            return Err("a credential's `host` must name the host that it is for".into());
        }
        Ok(Self(url))
    }
}

/// Where in a request a credential goes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) enum Placement {
    #[default]
    Bearer,
    Header(String),
    Query(String),
    Path,
}

impl TryFrom<String> for Placement {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(':').map(|(part, name)| (part, name.trim())) {
            None if text == "bearer" => Ok(Self::Bearer),
            None if text == "path" => Ok(Self::Path),
            Some(("header", name)) => parse_header_name(name).map(|_| Self::Header(name.to_owned())),
            Some(("query", name)) if !name.is_empty() => Ok(Self::Query(name.to_owned())),
            _ => Err(format!("{text:?} is not a placement; write bearer, header:NAME, query:NAME or path")),
        }
    }
}

impl From<Placement> for String {
    fn from(placement: Placement) -> Self {
        match placement {
            Placement::Bearer => "bearer".into(),
            Placement::Header(name) => format!("header:{name}"),
            Placement::Query(name) => format!("query:{name}"),
            Placement::Path => "path".into(),
        }
    }
}
