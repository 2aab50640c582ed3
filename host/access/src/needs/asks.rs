//! Needs as questions that an operator answers one by one.

use super::{CredentialNeed, HttpNeed, Needs, Placement, UnmetNeed};
use crate::Grant;
use crate::grant::dirs::DirNeed;
use crate::grant::entry::Methods;
use crate::grant::remedy::{self, Remedy};
use crate::grant::state::StatePaths;

/// One thing that a stranger's component asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct NeedItem(pub(super) Asked);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Asked {
    Http(HttpNeed),
    Credential(CredentialNeed),
    Model,
    Tool(String),
    Read(String),
    Write(String),
    Dir(DirNeed),
}

impl Needs {
    /// Each need once, with credentials last. A need that could be misread is an error.
    pub fn items(&self) -> Result<Vec<NeedItem>, String> {
        const MAX_ASKS: usize = 100;
        let mut asks: Vec<NeedItem> = Vec::new();
        for (count, ask) in self.each().enumerate() {
            if count == MAX_ASKS {
                return Err(format!("there are more than {MAX_ASKS} of them"));
            }
            ask.check()?;
            match asks.iter().find(|other| ask.is_taken_for(other)) {
                None => asks.push(ask),
                Some(other) if *other == ask => {}
                Some(_) => {
                    let remedy = "each address has one entry, and each credential its own name";
                    return Err(format!("two are both `{}`, where {remedy}", ask.id()));
                }
            }
        }
        Ok(asks)
    }

    /// Every field is named, so that a new one cannot go unasked and unchecked.
    pub(super) fn each(&self) -> impl Iterator<Item = NeedItem> {
        let Self { http, model, tools, state: StatePaths { read, write }, credentials, dirs } = self;
        (http.iter().cloned().map(Asked::Http))
            .chain(model.then_some(Asked::Model))
            .chain(tools.iter().cloned().map(Asked::Tool))
            .chain(read.iter().cloned().map(Asked::Read))
            .chain(write.iter().cloned().map(Asked::Write))
            .chain(dirs.iter().cloned().map(Asked::Dir))
            .chain(credentials.iter().cloned().map(Asked::Credential))
            .map(NeedItem)
    }
}

impl NeedItem {
    /// `credential`, and the keys of a grant.
    pub const KINDS: &[&str] = &["http", "credential", "model", "tools", "state", "dirs"];

    /// One of [`NeedItem::KINDS`].
    pub fn kind(&self) -> &'static str {
        match self.0 {
            Asked::Http(_) => "http",
            Asked::Credential(_) => "credential",
            Asked::Model => "model",
            Asked::Tool(_) => "tools",
            Asked::Read(_) | Asked::Write(_) => "state",
            Asked::Dir(_) => "dirs",
        }
    }

    /// The sandbox's name for the capability that a component must import to make use of it.
    pub fn import(&self) -> &'static str {
        match self.0 {
            Asked::Http(_) | Asked::Credential(_) => "http",
            Asked::Model => "model",
            Asked::Tool(_) => "tool",
            Asked::Read(_) | Asked::Write(_) => "state",
            Asked::Dir(_) => "files",
        }
    }

    /// What an operator calls it: `http:URL`, `credential:NAME`, `model`, `tools:NAME`,
    /// or `state` or `dirs` with `:read:PATH` or `:write:PATH`.
    pub fn id(&self) -> String {
        let kind = self.kind();
        match &self.0 {
            Asked::Http(need) => format!("{kind}:{}", need.url),
            Asked::Credential(need) => format!("{kind}:{}", need.name.0),
            Asked::Model => kind.to_owned(),
            Asked::Tool(tool) => format!("{kind}:{tool}"),
            Asked::Read(path) => format!("{kind}:read:{path}"),
            Asked::Write(path) => format!("{kind}:write:{path}"),
            Asked::Dir(need) => {
                format!("{kind}:{}:{}", if need.write { "write" } else { "read" }, need.path.as_str())
            }
        }
    }

    /// What it would allow, in words that follow "may it".
    pub fn describe(&self) -> String {
        let state = |path: &str| {
            if path == "*" { "all the state".to_owned() } else { format!("the state at `{path}`") }
        };
        match &self.0 {
            Asked::Http(need) => need.describe().trim_start_matches("to ").to_owned(),
            Asked::Credential(need) => format!("reach {} with the credential {}", need.host.0, need.name.0),
            Asked::Model => "call your models".to_owned(),
            Asked::Tool(tool) => format!("call the tool `{tool}`"),
            Asked::Read(path) => format!("read {}", state(path)),
            Asked::Write(path) => format!("write {}", state(path)),
            Asked::Dir(need) => {
                format!(
                    "{} the project's folder `{}`",
                    if need.write { "write in" } else { "read" },
                    need.in_project()
                )
            }
        }
    }

    /// The name and the help text of the credential that it asks for.
    pub fn credential(&self) -> Option<(&str, &str)> {
        if let Asked::Credential(need) = &self.0 { Some((&need.name.0, &need.help)) } else { None }
    }

    /// Whether `grant` allows it.
    pub fn is_met(&self, grant: &Grant) -> bool {
        match &self.0 {
            Asked::Http(need) => need.is_met(grant),
            Asked::Credential(need) => need.is_met(grant),
            Asked::Model => grant.model,
            Asked::Tool(tool) => grant.tools.contains(tool),
            Asked::Read(path) => grant.may_read_state(path),
            Asked::Write(path) => grant.may_write_state(path),
            Asked::Dir(need) => need.is_met(grant),
        }
    }

    /// What to say when `grant` does not allow it.
    pub(super) fn unmet(&self, who: &str, grant: &Grant) -> UnmetNeed {
        let (what, remedy) = match &self.0 {
            Asked::Http(need) => {
                let methods = need.methods.as_ref().map(|methods| remedy::methods(&methods.0));
                (need.describe(), Remedy::http(who, grant, &need.url.to_string(), methods))
            }
            Asked::Credential(need) => {
                (need.describe(), Remedy::http(who, grant, &need.host.0.to_string(), Some(need.setting())))
            }
            Asked::Model => ("to call a model".to_owned(), Remedy::model(who)),
            Asked::Tool(tool) => (format!("to call the tool `{tool}`"), Remedy::tool(who, grant, tool)),
            Asked::Read(path) => (format!("to read the state at `{path}`"), Remedy::state(who, "read", path)),
            Asked::Write(path) => {
                (format!("to write the state at `{path}`"), Remedy::state(who, "write", path))
            }
            Asked::Dir(need) => (need.describe(), need.remedy(who, grant)),
        };
        UnmetNeed { what: format!("`{who}` needs {what}"), remedy: remedy.to_string() }
    }

    /// Whether whoever has answered `earlier` has answered this too.
    pub fn is_within(&self, earlier: &Self) -> bool {
        match (&self.0, &earlier.0) {
            (Asked::Http(now), Asked::Http(then)) if now.url == then.url => {
                match (&now.methods, &then.methods) {
                    (Some(Methods(now)), Some(Methods(then))) => {
                        now.iter().all(|method| then.contains(method))
                    }
                    (_, then) => then.is_none(),
                }
            }
            (Asked::Credential(now), Asked::Credential(then)) => {
                *then == CredentialNeed { help: then.help.clone(), ..now.clone() }
            }
            (now, then) => now == then,
        }
    }

    /// Whether one answer, or one stored secret, would serve both.
    fn is_taken_for(&self, other: &Self) -> bool {
        match (self.credential(), other.credential()) {
            (Some((name, _)), Some((other, _))) => name.eq_ignore_ascii_case(other),
            _ => self.id() == other.id(),
        }
    }

    fn check(&self) -> Result<(), String> {
        const MAX_BYTES: usize = 300;
        // The whole name must fit into that of a variable.
        const MAX_NAME_BYTES: usize = 60;
        if self.credential().is_some_and(|(name, _)| name.len() > MAX_NAME_BYTES) {
            return Err(format!("a credential's name is longer than {MAX_NAME_BYTES} bytes"));
        }
        // A URL parser drops or rewrites the others, so a person would read another address than it does.
        let is_url = |url: String| url.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let is_plain = match &self.0 {
            Asked::Http(need) => is_url(need.url.to_string()),
            Asked::Credential(CredentialNeed { host, placement, .. }) => {
                is_url(host.0.to_string())
                    && !matches!(placement, Placement::Query(name) if name.contains(char::is_control))
            }
            _ => !self.id().contains(char::is_control),
        };
        match self.describe() {
            text if text.len() > MAX_BYTES => Err(format!("one is longer than {MAX_BYTES} bytes")),
            text if !is_plain => Err(format!("{text:?} holds a character that could mislead")),
            _ => Ok(()),
        }
    }
}
