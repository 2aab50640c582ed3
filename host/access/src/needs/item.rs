//! Needs as single items, which an operator grants or refuses one by one.

use tenon_base::QualifiedName;

use super::{CredentialNeed, HttpNeed, Needs, Placement, UnmetNeed};
use crate::Grant;
use crate::grant::dirs::DirNeed;
use crate::grant::entry::Methods;
use crate::grant::remedy::{self, Remedy};
use crate::grant::state::StatePaths;

/// One thing that a component asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct NeedItem(pub(super) NeedKind);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum NeedKind {
    Http(HttpNeed),
    Credential(CredentialNeed),
    Model,
    Tool(String),
    Read(String),
    Write(String),
    Dir(DirNeed),
}

impl Needs {
    /// Lists each need once, with credentials last. A need that a person could misread is an error.
    pub fn items(&self) -> Result<Vec<NeedItem>, String> {
        const MAX_NEEDS: usize = 100;
        let mut items: Vec<NeedItem> = Vec::new();
        for (count, item) in self.iter().enumerate() {
            if count == MAX_NEEDS {
                return Err(format!("there are more than {MAX_NEEDS} needs"));
            }
            item.check()?;
            match items.iter().find(|other| item.conflicts_with(other)) {
                None => items.push(item),
                Some(other) if *other == item => {}
                Some(_) => {
                    let remedy = "each address needs one entry, and each credential its own name";
                    return Err(format!("two needs have the id `{}`, but {remedy}", item.id()));
                }
            }
        }
        Ok(items)
    }

    /// Every field is named, so that the compiler reports a new field that is not listed.
    pub(super) fn iter(&self) -> impl Iterator<Item = NeedItem> {
        let Self { http, model, tools, state: StatePaths { read, write }, credentials, dirs } = self;
        (http.iter().cloned().map(NeedKind::Http))
            .chain(model.then_some(NeedKind::Model))
            .chain(tools.iter().cloned().map(NeedKind::Tool))
            .chain(read.iter().cloned().map(NeedKind::Read))
            .chain(write.iter().cloned().map(NeedKind::Write))
            .chain(dirs.iter().cloned().map(NeedKind::Dir))
            .chain(credentials.iter().cloned().map(NeedKind::Credential))
            .map(NeedItem)
    }
}

impl NeedItem {
    /// The kinds of need: `credential`, and the keys of a grant.
    pub const KINDS: &[&str] = &["http", "credential", "model", "tools", "state", "dirs"];

    /// One of [`NeedItem::KINDS`].
    pub fn kind(&self) -> &'static str {
        match self.0 {
            NeedKind::Http(_) => "http",
            NeedKind::Credential(_) => "credential",
            NeedKind::Model => "model",
            NeedKind::Tool(_) => "tools",
            NeedKind::Read(_) | NeedKind::Write(_) => "state",
            NeedKind::Dir(_) => "dirs",
        }
    }

    /// The sandbox's name for the capability that a component must import to use this need.
    pub fn import(&self) -> &'static str {
        match self.0 {
            NeedKind::Http(_) | NeedKind::Credential(_) => "http",
            NeedKind::Model => "model",
            NeedKind::Tool(_) => "tool",
            NeedKind::Read(_) | NeedKind::Write(_) => "state",
            NeedKind::Dir(_) => "files",
        }
    }

    /// The id that an operator types: `http:URL`, `credential:NAME`, `model`, `tools:NAME`, or `state` or
    /// `dirs` with `:read:PATH` or `:write:PATH`.
    pub fn id(&self) -> String {
        let kind = self.kind();
        match &self.0 {
            NeedKind::Http(need) => format!("{kind}:{}", need.url),
            NeedKind::Credential(need) => format!("{kind}:{}", need.name.0),
            NeedKind::Model => kind.to_owned(),
            NeedKind::Tool(tool) => format!("{kind}:{tool}"),
            NeedKind::Read(path) => format!("{kind}:read:{path}"),
            NeedKind::Write(path) => format!("{kind}:write:{path}"),
            NeedKind::Dir(need) => {
                format!("{kind}:{}:{}", if need.write { "write" } else { "read" }, need.path.as_str())
            }
        }
    }

    /// What granting the need would allow, as a verb phrase such as "call your models".
    pub fn describe(&self) -> String {
        let state = |path: &str| {
            if path == "*" { "all the state".to_owned() } else { format!("the state at `{path}`") }
        };
        match &self.0 {
            NeedKind::Http(need) => need.describe().trim_start_matches("to ").to_owned(),
            NeedKind::Credential(need) => {
                format!("reach {} with the credential {}", need.host.0, need.name.0)
            }
            NeedKind::Model => "call your models".to_owned(),
            NeedKind::Tool(tool) => format!("call the tool `{tool}`"),
            NeedKind::Read(path) => format!("read {}", state(path)),
            NeedKind::Write(path) => format!("write {}", state(path)),
            NeedKind::Dir(need) => {
                let verb = if need.write { "write in" } else { "read" };
                format!("{verb} the project's folder `{}`", need.in_project())
            }
        }
    }

    /// The name and the help text of the credential, if this need is a credential.
    pub fn credential(&self) -> Option<(&str, &str)> {
        if let NeedKind::Credential(need) = &self.0 { Some((&need.name.0, &need.help)) } else { None }
    }

    /// Whether `grant` meets the need.
    pub fn is_met(&self, grant: &Grant) -> bool {
        match &self.0 {
            NeedKind::Http(need) => need.is_met(grant),
            NeedKind::Credential(need) => need.is_met(grant),
            NeedKind::Model => grant.model,
            NeedKind::Tool(tool) => grant.tools.contains(tool),
            NeedKind::Read(path) => grant.may_read_state(path),
            NeedKind::Write(path) => grant.may_write_state(path),
            NeedKind::Dir(need) => need.is_met(grant),
        }
    }

    /// Describes the need, and the remedy, for a `grant` that does not meet it.
    pub(super) fn unmet(&self, who: &QualifiedName, grant: &Grant) -> UnmetNeed {
        let (what, remedy) = match &self.0 {
            NeedKind::Http(need) => {
                let methods = need.methods.as_ref().map(|methods| remedy::methods(&methods.0));
                (need.describe(), Remedy::http(who, grant, &need.url.to_string(), methods))
            }
            NeedKind::Credential(need) => {
                (need.describe(), Remedy::http(who, grant, &need.host.0.to_string(), Some(need.setting())))
            }
            NeedKind::Model => ("to call a model".to_owned(), Remedy::model(who)),
            NeedKind::Tool(tool) => (format!("to call the tool `{tool}`"), Remedy::tool(who, grant, tool)),
            NeedKind::Read(path) => {
                (format!("to read the state at `{path}`"), Remedy::state(who, "read", path))
            }
            NeedKind::Write(path) => {
                (format!("to write the state at `{path}`"), Remedy::state(who, "write", path))
            }
            NeedKind::Dir(need) => (need.describe(), need.remedy(who, grant)),
        };
        UnmetNeed { what: format!("`{who}` needs {what}"), remedy: remedy.to_string() }
    }

    /// Whether the operator's answer to `earlier` also covers this need.
    pub fn is_within(&self, earlier: &Self) -> bool {
        match (&self.0, &earlier.0) {
            (NeedKind::Http(new), NeedKind::Http(old)) if new.url == old.url => {
                match (&new.methods, &old.methods) {
                    (Some(Methods(new)), Some(Methods(old))) => new.iter().all(|method| old.contains(method)),
                    (_, old) => old.is_none(),
                }
            }
            (NeedKind::Credential(new), NeedKind::Credential(old)) => {
                *old == CredentialNeed { help: old.help.clone(), ..new.clone() }
            }
            (new, old) => new == old,
        }
    }

    /// Whether the two needs would share one answer or one stored secret.
    fn conflicts_with(&self, other: &Self) -> bool {
        match (self.credential(), other.credential()) {
            (Some((name, _)), Some((other, _))) => name.eq_ignore_ascii_case(other),
            _ => self.id() == other.id(),
        }
    }

    fn check(&self) -> Result<(), String> {
        const MAX_BYTES: usize = 300;
        // The name, with its prefix, must fit the limit on a variable's name.
        const MAX_NAME_BYTES: usize = 60;
        if self.credential().is_some_and(|(name, _)| name.len() > MAX_NAME_BYTES) {
            return Err(format!("a credential's name is longer than {MAX_NAME_BYTES} bytes"));
        }
        // URL parsers drop or rewrite other characters, so a person could misread the address.
        let is_url = |url: String| url.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let is_plain = match &self.0 {
            NeedKind::Http(need) => is_url(need.url.to_string()),
            NeedKind::Credential(CredentialNeed { host, placement, .. }) => {
                is_url(host.0.to_string())
                    && !matches!(placement, Placement::Query(name) if name.contains(char::is_control))
            }
            _ => !self.id().contains(char::is_control),
        };
        match self.describe() {
            text if text.len() > MAX_BYTES => Err(format!("a need is longer than {MAX_BYTES} bytes")),
            text if !is_plain => Err(format!("{text:?} holds a character that could mislead")),
            _ => Ok(()),
        }
    }
}
