//! What a definition asks for, and how far a grant falls short of it.

mod item;
mod update;

use reqwest::Method;
use serde::{Deserialize, Deserializer, Serialize, de};
use tenon_base::QualifiedName;

pub use self::item::NeedItem;
pub use self::update::NeedsUpdate;
use crate::Grant;
use crate::grant::ceiling::Destination;
use crate::grant::dirs::DirNeed;
use crate::grant::entry::{HttpEntry, Methods};
use crate::grant::pattern::UrlPattern;
use crate::grant::remedy::{key, quoted};
use crate::grant::state::StatePaths;
use crate::request::parse_header_name;
use crate::secrets::{SecretRef, is_variable_name};
use crate::shorthand::UrlOrTable;

/// A definition's `needs`. Asking grants nothing, and cannot name a secret's value.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    http: Vec<HttpNeed>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    model: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<String>,
    #[serde(skip_serializing_if = "StatePaths::is_empty")]
    state: StatePaths,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    credentials: Vec<CredentialNeed>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dirs: Vec<DirNeed>,
}

/// A need that the grant does not meet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UnmetNeed {
    /// A sentence that says who needs what.
    pub what: String,
    /// What to add to `tenon.toml`.
    pub remedy: String,
}

impl Needs {
    /// The needs that `grant` does not meet. For a project's own node, first apply [`Grant::or_all_state`].
    pub fn unmet(&self, who: &QualifiedName, grant: &Grant) -> Vec<UnmetNeed> {
        let mut lacking: Vec<_> = self.iter().filter(|item| !item.is_met(grant)).collect();
        // Destinations and their credentials go in one list of `tenon.toml`.
        lacking.sort_by_key(|item| item.import() != "http");
        lacking.iter().map(|item| item.unmet(who, grant)).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(from = "UrlOrTable<Destination>")]
struct HttpNeed {
    url: UrlPattern,
    /// The methods. If they are not given, any entry for the URL meets the need.
    #[serde(skip_serializing_if = "Option::is_none")]
    methods: Option<Methods>,
}

impl From<UrlOrTable<Destination>> for HttpNeed {
    fn from(UrlOrTable(Destination { url, methods }): UrlOrTable<Destination>) -> Self {
        Self { url, methods }
    }
}

impl HttpNeed {
    fn is_met(&self, grant: &Grant) -> bool {
        let covering = || grant.http.iter().filter(|entry| entry.url.covers(&self.url));
        match &self.methods {
            Some(methods) => methods.0.iter().all(|method| covering().any(|entry| entry.allows(method))),
            None => covering().next().is_some(),
        }
    }

    fn describe(&self) -> String {
        let Some(Methods(methods)) = &self.methods else { return format!("to reach {}", self.url) };
        format!("to {} {}", methods.iter().map(Method::as_str).collect::<Vec<_>>().join(" and "), self.url)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct CredentialNeed {
    name: VariableName,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    help: String,
    host: CredentialHost,
    #[serde(default)]
    placement: Placement,
    /// What goes before the secret, such as `Token `.
    #[serde(default, deserialize_with = "prefix", skip_serializing_if = "String::is_empty")]
    prefix: String,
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
            Placement::Bearer => entry.injection.sets_header("authorization"),
            Placement::Header(name) => entry.injection.sets_header(name),
            Placement::Query(name) => entry.injection.sets_parameter(name),
            Placement::Path => entry.injection.sets_path(),
        })
    }

    fn describe(&self) -> String {
        let help = if self.help.is_empty() { String::new() } else { format!(" ({})", self.help) };
        format!("the credential {} for {}{help}", self.name.0, self.host.0)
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
    fn key_path(&self) -> Vec<&str> {
        match &self.placement {
            Placement::Bearer => vec!["headers", "Authorization"],
            Placement::Header(name) => vec!["headers", name],
            Placement::Query(name) => vec!["query", name],
            Placement::Path => vec!["path"],
        }
    }

    fn template_for(&self, reference: &str) -> String {
        let scheme = if self.placement == Placement::Bearer { "Bearer " } else { "" };
        format!("{scheme}{}{reference}", self.prefix)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String")]
struct VariableName(String);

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
struct CredentialHost(UrlPattern);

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
enum Placement {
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
