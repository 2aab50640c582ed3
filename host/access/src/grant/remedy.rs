//! The line of `tenon.toml` that would grant something.

use reqwest::Method;
use tenon_base::{Fault, MissingGrant, Owner, QualifiedName, Remedy, fault};

use super::pattern;
use crate::Grant;
use crate::request::RequestHead;

/// A line to add to a grant.
pub(crate) struct GrantAdvice {
    line: String,
    /// Whether the key exists. TOML forbids a repeated key, so the user must then extend its list.
    key_exists: bool,
}

impl GrantAdvice {
    /// An `http` entry: a URL alone, or a table if there are `further` keys.
    pub fn http(grant: &Grant, url: &str, further: Option<String>) -> Self {
        let entry = match further {
            Some(further) => format!("{{ url = {}, {further} }}", quoted(url)),
            None => quoted(url),
        };
        Self::new(format!("http = [{entry}]"), !grant.http.is_empty())
    }

    /// An entry for a refused request. Where the operator has narrowed a host by path or by
    /// method, the suggestion is as narrow.
    pub fn request(grant: &Grant, head: &RequestHead) -> Self {
        let (origin, path) = (head.url.origin().ascii_serialization(), head.url.path());
        let mut related =
            grant.http.iter().filter(|entry| !entry.url.is_wildcard() && entry.url.matches_origin(&head.url));
        if let Some(entry) = related.clone().find(|entry| entry.url.matches(&head.url)) {
            let methods = methods(std::slice::from_ref(&head.method));
            return Self::http(grant, &entry.url.to_string(), Some(methods));
        }
        if related.next().is_some() && !pattern::may_hide_dot_dot(path) {
            return Self::http(grant, &(origin + &path.replace('*', "%2A")), None);
        }
        Self::http(grant, &origin, None)
    }

    pub fn new(line: String, key_exists: bool) -> Self {
        Self { line, key_exists }
    }

    /// Says where the line goes, as in `add under [grants.NAME] in tenon.toml: LINE`.
    pub fn describe(&self, who: &QualifiedName) -> String {
        let (verb, line) = (if self.key_exists { "add to the list" } else { "add" }, &self.line);
        match who.owner() {
            Owner::Tenant => format!("{verb} in the tenant's grant for `{}`: {line}", who.plain()),
            _ => format!("{verb} under [grants.{}] in tenon.toml: {line}", key(who.as_str())),
        }
    }

    /// The refusal of `action`, which this remedy would allow.
    pub fn denial(&self, who: &QualifiedName, action: &str) -> Fault {
        let advice = format!("to allow it, {}", self.describe(who));
        let remedy = match who.owner() {
            // A tenant's grants are not in `tenon.toml`.
            Owner::Tenant => Remedy::Advice(advice),
            _ => Remedy::Grant(MissingGrant { name: who.to_string(), line: self.line.clone(), advice }),
        };
        fault!(Denied, "`{who}` may not {action}"; remedy)
    }
}

/// Formats the line `methods = […]`.
pub(crate) fn methods(methods: &[Method]) -> String {
    let names: Vec<_> = methods.iter().map(|method| quoted(method.as_str())).collect();
    format!("methods = [{}]", names.join(", "))
}

/// A TOML key, quoted only if it must be.
pub(crate) fn key(name: &str) -> String {
    let is_bare = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    if !name.is_empty() && name.bytes().all(is_bare) { name.to_owned() } else { quoted(name) }
}

/// A TOML string. JSON's escapes are all valid in TOML, which also wants DEL escaped.
pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}
