//! `[apis.NAME]`, which makes tools of the operations in an OpenAPI file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use tenon_access::Grant;
use tenon_base::QualifiedName;
use tenon_graph::suggest;
use tenon_openapi::Place;
use toml::{Spanned, Table, Value};

use super::{Config, check_name};

const METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"];
const READING_METHODS: [&str; 3] = ["GET", "HEAD", "OPTIONS"];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApiTable {
    pub spec: PathBuf,
    pub base_url: String,
    auth: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    query: BTreeMap<String, String>,
    rate: Option<Value>,
    pub only: Option<Vec<Spanned<IdPattern>>>,
    #[serde(default)]
    pub exclude: Vec<Spanned<IdPattern>>,
    /// The methods whose calls wait for a person. The default is all that may change something.
    require_approval: Option<Vec<String>>,
    #[serde(default)]
    pub skip_approval: Vec<Spanned<IdPattern>>,
    /// The operations whose results also have the arguments of the next page.
    #[serde(default)]
    pub paged: Vec<Spanned<IdPattern>>,
}

/// An operation's id, in which `*` stands for any text.
#[derive(Clone, Deserialize)]
pub struct IdPattern(pub String);

impl IdPattern {
    pub fn matches(&self, id: &str) -> bool {
        let Some((start, rest)) = self.0.split_once('*') else { return self.0 == id };
        let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
        let between = id.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
        between
            .and_then(|text| middle.split('*').try_fold(text, |text, it| Some(text.split_once(it)?.1)))
            .is_some()
    }
}

impl ApiTable {
    /// The NAME under which an API has its grant and its limits, which is also its ref.
    pub fn grantee(api: &str) -> QualifiedName {
        QualifiedName::parse(format!("api:{api}"))
    }

    /// Whether `only` and `exclude` let the operation through.
    pub fn offers(&self, id: &str) -> bool {
        self.only.as_ref().is_none_or(|only| lists(only, id)) && !lists(&self.exclude, id)
    }

    pub fn is_paged(&self, id: &str) -> bool {
        lists(&self.paged, id)
    }

    pub fn requires_approval(&self, id: &str, method: &str) -> bool {
        let is_listed = match &self.require_approval {
            Some(methods) => methods.iter().any(|listed| listed.eq_ignore_ascii_case(method)),
            None => !READING_METHODS.contains(&method),
        };
        is_listed && !lists(&self.skip_approval, id)
    }

    /// Whether the operator sets this parameter, so that callers do not.
    pub fn supplies(&self, place: Place, name: &str) -> bool {
        let has_header = |name: &str| self.headers.keys().any(|own| own.eq_ignore_ascii_case(name));
        match place {
            Place::Header => has_header(name),
            Place::Cookie => has_header("cookie"),
            Place::Query => self.query.contains_key(name),
            Place::Path => false,
        }
    }

    /// The table stands for one entry of an `http` list, and is checked as one.
    fn grant(&self) -> Result<Grant, String> {
        if self.base_url.contains('*') || self.base_url.trim() != self.base_url {
            return Err("`base_url` is one address; remove each `*` and space".to_owned());
        }
        let mut entry = Table::new();
        entry.insert("url".to_owned(), self.base_url.as_str().into());
        entry.insert("headers".to_owned(), self.headers.clone().into());
        entry.insert("query".to_owned(), self.query.clone().into());
        entry.extend(self.auth.as_deref().map(|auth| ("auth".to_owned(), auth.into())));
        entry.extend(self.rate.clone().map(|rate| ("rate".to_owned(), rate)));
        let grant = Table::from_iter([("http".to_owned(), vec![entry].into())]);
        grant.try_into().map_err(|error: toml::de::Error| error.message().to_owned())
    }

    fn check_methods(&self) -> Result<(), String> {
        let mut listed = self.require_approval.iter().flatten().map(|method| method.to_uppercase());
        match listed.find(|method| !METHODS.contains(&method.as_str())) {
            Some(stray) => Err(format!(
                "an API's `require_approval` lists methods, and `{stray}` is not one; {}",
                suggest(&stray, METHODS)
            )),
            None => Ok(()),
        }
    }
}

fn lists(patterns: &[Spanned<IdPattern>], id: &str) -> bool {
    patterns.iter().any(|pattern| pattern.get_ref().matches(id))
}

impl Config {
    /// Adds each API's `base_url` to the grant `api:NAME`. An error is a message and the byte that it concerns.
    pub(super) fn grant_apis(&mut self) -> Result<(), (String, usize)> {
        for (name, api) in &self.apis {
            let checked = check_name("web API", name.get_ref()).and_then(|()| api.check_methods());
            let grant = checked.and_then(|()| api.grant()).map_err(|cause| (cause, name.span().start))?;
            let grantee = ApiTable::grantee(name.get_ref());
            let grant = grant.with_http_of(self.grant(&grantee));
            self.grants.insert(Spanned::new(name.span(), grantee), grant.into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::IdPattern;

    #[test]
    fn a_star_stands_for_any_text() {
        let ids = ["a", "ab", "aba", "b/a", "abba"];
        for (pattern, expected) in [
            ("a", &["a"][..]),
            ("*", &ids),
            ("a*a", &["aba", "abba"]),
            ("*b*a", &["aba", "b/a", "abba"]),
            ("a*b*b*", &["abba"]),
        ] {
            let pattern = IdPattern(pattern.to_owned());
            assert_eq!(Vec::from_iter(ids.into_iter().filter(|id| pattern.matches(id))), expected);
        }
    }
}
