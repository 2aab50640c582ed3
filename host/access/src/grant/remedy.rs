//! The line of `tenon.toml` that would grant something.

use std::fmt;

use reqwest::Method;
use tenon_base::{Owner, QualifiedName};

use super::{Grant, pattern};
use crate::request::RequestHead;

/// A suggestion that is displayed as `add under [grants.NAME] in tenon.toml: LINE`.
pub(crate) struct Remedy {
    location: String,
    line: String,
    /// Whether the key exists. TOML forbids a repeated key, so the user must then extend its list.
    key_exists: bool,
}

impl Remedy {
    pub fn model(who: &QualifiedName) -> Self {
        Self::new(who, "model = true".into(), false)
    }

    pub fn tool(who: &QualifiedName, grant: &Grant, tool: &str) -> Self {
        Self::new(who, format!("tools = [{}]", quoted(tool)), !grant.tools.is_empty())
    }

    pub fn state(who: &QualifiedName, access: &str, path: &str) -> Self {
        Self::new(who, format!("state = {{ {access} = [{}] }}", quoted(path)), false)
    }

    /// An `http` entry: a URL alone, or a table if there are `further` keys.
    pub fn http(who: &QualifiedName, grant: &Grant, url: &str, further: Option<String>) -> Self {
        let entry = match further {
            Some(further) => format!("{{ url = {}, {further} }}", quoted(url)),
            None => quoted(url),
        };
        Self::new(who, format!("http = [{entry}]"), !grant.http.is_empty())
    }

    /// An entry for a refused request. Where the operator has narrowed a host by path or by
    /// method, the suggestion is as narrow.
    pub fn request(who: &QualifiedName, grant: &Grant, head: &RequestHead) -> Self {
        let (origin, path) = (head.url.origin().ascii_serialization(), head.url.path());
        let mut related =
            grant.http.iter().filter(|entry| !entry.url.is_wildcard() && entry.url.matches_origin(&head.url));
        if let Some(entry) = related.clone().find(|entry| entry.url.matches(&head.url)) {
            let methods = methods(std::slice::from_ref(&head.method));
            return Self::http(who, grant, &entry.url.to_string(), Some(methods));
        }
        if related.next().is_some() && !pattern::may_hide_dot_dot(path) {
            return Self::http(who, grant, &(origin + &path.replace('*', "%2A")), None);
        }
        Self::http(who, grant, &origin, None)
    }

    pub fn new(who: &QualifiedName, line: String, key_exists: bool) -> Self {
        let location = match who.owner() {
            Owner::Tenant => format!("in the tenant's grant for `{}`", who.plain()),
            _ => format!("under [grants.{}] in tenon.toml", key(who.as_str())),
        };
        Self { location, line, key_exists }
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.key_exists { "add to the list" } else { "add" };
        write!(formatter, "{verb} {}: {}", self.location, self.line)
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
