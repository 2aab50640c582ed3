//! One item of a grant's `http` list.

use std::collections::BTreeMap;

use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::injection::Injection;
use super::pattern::UrlPattern;
use super::rate::Rate;
use crate::request::parse_method;
use crate::secrets::SecretText;
use crate::shorthand::UrlOrTable;

/// A destination, and the terms on which requests go there.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "UrlOrTable<RawHttpEntry>")]
pub(crate) struct HttpEntry {
    pub url: UrlPattern,
    /// `None` allows every method.
    pub methods: Option<Methods>,
    pub injection: Injection,
    /// The NAME of the `[connections.NAME]` that authenticates each request.
    pub auth: Option<String>,
    pub rate: Option<Rate>,
    /// Whether the entry relies on a wildcard, either in its own URL or in a tenant's ceiling.
    pub is_public_only: bool,
}

impl HttpEntry {
    pub fn allows(&self, method: &Method) -> bool {
        self.methods.as_ref().is_none_or(|methods| methods.0.contains(method))
    }

    pub fn has_credentials(&self) -> bool {
        self.auth.is_some() || self.injection.has_credentials()
    }

    /// Ranks the entries that match one request. The entry with the highest rank is used.
    pub fn specificity(&self) -> impl Ord {
        (self.url.specificity(), self.methods.is_some(), self.auth.is_some() || !self.injection.is_empty())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RawHttpEntry {
    url: UrlPattern,
    methods: Option<Methods>,
    #[serde(default)]
    headers: BTreeMap<String, SecretText>,
    #[serde(default)]
    query: BTreeMap<String, SecretText>,
    path: Option<SecretText>,
    auth: Option<String>,
    rate: Option<Rate>,
}

impl TryFrom<UrlOrTable<RawHttpEntry>> for HttpEntry {
    type Error = String;

    fn try_from(UrlOrTable(written): UrlOrTable<RawHttpEntry>) -> Result<Self, String> {
        let RawHttpEntry { url, methods, headers, query, path, auth, rate } = written;
        let injection = Injection::new(headers, query, path)?;
        if url.is_any_host() && (auth.is_some() || injection.has_credentials()) {
            return Err(format!(
                "\"{url}\" would hand its credentials to any server; put them in an entry that names the host"
            ));
        }
        Ok(Self { is_public_only: url.is_wildcard(), url, methods, injection, auth, rate })
    }
}

/// A `methods` list, which is never empty.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub(crate) struct Methods(pub Vec<Method>);

impl TryFrom<Vec<String>> for Methods {
    type Error = String;

    fn try_from(names: Vec<String>) -> Result<Self, String> {
        if names.is_empty() {
            return Err("`methods` is empty; list some, or leave it out for all".into());
        }
        names.iter().map(|name| parse_method(name)).collect::<Result<_, _>>().map(Self)
    }
}

impl From<Methods> for Vec<String> {
    fn from(methods: Methods) -> Self {
        methods.0.iter().map(ToString::to_string).collect()
    }
}
