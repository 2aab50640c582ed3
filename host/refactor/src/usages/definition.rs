//! The ways in which a definition is named.

use std::ops::Range;

use tenon_graph::Language;
use tenon_link::{Catalog, Kind};

use super::{Meaning, Named, Occurrence, QUOTES, after_prefix, quoted, words};
use crate::roles::{Role, role_of};
use crate::scalars::Scalar;
use crate::sources::{Source, Sources};

pub(crate) struct DefinitionName {
    kind: Kind,
    name: String,
    /// How a model knows it, unless that name is not made from the file's or no model is offered it.
    model_name: Option<Meaning>,
    /// Whether another tool, node type or plugin has the same grant.
    shares_grant: bool,
    /// Whether a model may know something else by the same name.
    shares_model_name: bool,
}

impl DefinitionName {
    /// A name that no definition needs to have, such as an alias or a new name.
    pub fn bare(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.to_owned(), model_name: None, shares_grant: false, shares_model_name: false }
    }

    pub fn of(sources: &Sources, kind: Kind, source: &Source, shares_grant: bool) -> Self {
        let (name, value) = (source.name(), source.value());
        let is_offered = |kind| match kind {
            Kind::Tool | Kind::Node => sources.named(kind, name).is_some(),
            Kind::Agent | Kind::Workflow => Self::bare(kind, name).has_ref_in(sources),
            Kind::Schema => false,
        };
        let model_name = match value["type"].as_str() {
            _ if !is_offered(kind) || value.pointer("/config/tool_name").is_some() => None,
            Some("webhook" | "rag") if kind == Kind::Tool => Some(Meaning::Underscored),
            _ => Some(Meaning::Certain),
        };
        let shares_model_name = Kind::ALL.into_iter().any(|other| other != kind && is_offered(other));
        Self { model_name, shares_grant, shares_model_name, ..Self::bare(kind, name) }
    }

    fn has_ref_in(&self, sources: &Sources) -> bool {
        sources.all.iter().any(|source| {
            let mut refs = source.scalars().iter().filter(|scalar| self.in_ref(&scalar.text).is_some());
            refs.any(|scalar| role_of(sources, source, scalar) == Some(Role::Ref))
        })
    }

    fn in_ref(&self, text: &str) -> Option<Range<usize>> {
        let prefixes: &[&str] = match self.kind {
            Kind::Tool => &["", "tool:"],
            Kind::Workflow => &["workflow:", "tool:workflow:"],
            Kind::Agent => &["agent:", "tool:agent:"],
            Kind::Node | Kind::Schema => &[],
        };
        // An agent's own tools are named as in `agent:NAME:run_code`.
        let owner = text.rsplit_once(':').filter(|_| self.kind == Kind::Agent).map(|(owner, _)| owner);
        [text].into_iter().chain(owner).find_map(|text| after_prefix(text, prefixes, &self.name))
    }

    fn in_name(&self, text: &str) -> Option<Range<usize>> {
        match self.kind {
            // Studio writes an agent as `{{agent:NAME}}`, and a schema as a class with its namespace.
            Kind::Agent => {
                let inner = text.trim_end().strip_suffix("}}").unwrap_or(text);
                after_prefix(inner, &["", "agent:", "{{", "{{ ", "{{agent:", "{{ agent:"], &self.name)
            }
            Kind::Schema => {
                after_prefix(text, &["", &text[..text.rfind('\\').map_or(0, |at| at + 1)]], &self.name)
            }
            _ => after_prefix(text, &[""], &self.name),
        }
    }

    fn in_listing(&self, text: &str) -> Option<Range<usize>> {
        let prefixes: &[&str] = match self.kind {
            Kind::Workflow => &["", "tool workflow:"],
            Kind::Agent => &["chat ", "tool agent:"],
            Kind::Tool => &["tool "],
            Kind::Node => &["node "],
            Kind::Schema => &[],
        };
        after_prefix(text, prefixes, &self.name)
    }

    fn in_file(&self, text: &str) -> Option<Range<usize>> {
        let file = text.strip_prefix(self.kind.folder())?.strip_prefix('/')?;
        let start = text.len() - file.len();
        (!file.contains('/') && Catalog::name_of(file) == self.name).then(|| start..start + self.name.len())
    }

    fn in_program(&self, code: &str) -> Vec<Occurrence> {
        let mut members = words(code, &tenon_toolbox::identifier(&self.name, Language::Js));
        members.retain(|range| code[..range.start].ends_with("tools."));
        let mut strings = quoted(code, &self.name);
        strings.retain(|range| !members.contains(range));
        let meaning = if self.shares_model_name { Meaning::Ambiguous } else { Meaning::Identifier };
        let members = members.into_iter().map(|range| Occurrence { range, meaning });
        members.chain(strings.into_iter().map(|range| Occurrence::possible(range, "in code"))).collect()
    }

    /// A bare name here is any tool that a model knows by that name.
    fn in_call(&self, text: &str, role: Role) -> Option<Occurrence> {
        let bare = |name: &str| after_prefix(text, &["", "tool:"], name);
        let is_guest = matches!(self.kind, Kind::Tool | Kind::Node);
        let by_model = self.model_name.and_then(|meaning| match meaning {
            Meaning::Underscored => Some((bare(&self.name.replace('-', "_"))?, meaning)),
            _ => Some((bare(&self.name)?, meaning)),
        });
        let by_name = bare(&self.name).filter(|_| is_guest).map(|range| (range, Meaning::Certain));
        let is_ref = role == Role::Approval || text.contains(':');
        let found = match self.model_name {
            _ if is_ref => by_name.or(by_model),
            Some(_) => by_model.or(by_name),
            None => by_name.map(|(range, _)| (range, Meaning::Possible("may be the tool's `tool_name`"))),
        };
        match found {
            Some((range, _)) if self.shares_model_name => {
                Some(Occurrence { range, meaning: Meaning::Ambiguous })
            }
            Some((range, meaning)) => Some(Occurrence { range, meaning }),
            None => self.in_ref(text).map(Occurrence::certain),
        }
    }
}

impl Named for DefinitionName {
    fn name(&self) -> &str {
        &self.name
    }

    /// The whole first argument of `host.tool` is a ref.
    fn is_certain(&self, code: &str, range: &Range<usize>) -> bool {
        let Some(opening) = code[..range.start].rfind(QUOTES) else { return false };
        let (call, rest) = (code[..opening].trim_end(), &code[range.end..]);
        ["host.tool(", "host::tool(", "Host::tool("].iter().any(|name| call.ends_with(name))
            && rest.strip_prefix(QUOTES).is_some_and(|rest| rest.trim_start().starts_with([',', ')']))
            && self.in_ref(&code[opening + 1..range.end]).is_some()
    }

    fn in_scalar(&self, _: &Source, Scalar { text, .. }: &Scalar, role: Option<Role>) -> Vec<Occurrence> {
        let range = match role {
            Some(Role::Name(kind)) if kind == self.kind => self.in_name(text),
            Some(Role::Ref) => self.in_ref(text),
            Some(Role::Shared) => {
                let prefix = format!("{}:", self.kind.ref_prefix());
                self.in_ref(text).or_else(|| after_prefix(text, &[&prefix], &self.name))
            }
            Some(Role::Listing) => self.in_listing(text),
            Some(Role::File) => self.in_file(text),
            Some(Role::Grantee) if matches!(self.kind, Kind::Tool | Kind::Node) && *text == self.name => {
                let meaning = if self.shares_grant { Meaning::Ambiguous } else { Meaning::Certain };
                return vec![Occurrence { range: 0..text.len(), meaning }];
            }
            Some(role @ (Role::Approval | Role::Call)) => return Vec::from_iter(self.in_call(text, role)),
            Some(Role::Program) if self.model_name.is_some() => return self.in_program(text),
            Some(Role::Prompt) if self.model_name.is_some() && self.kind != Kind::Node => {
                let found = words(text, &self.name).into_iter();
                return found.map(|range| Occurrence::possible(range, "in a prompt")).collect();
            }
            Some(Role::Outcome) if self.kind == Kind::Tool || self.model_name.is_some() => {
                let found = words(text, &self.name).into_iter();
                return found.map(|range| Occurrence::possible(range, "in what a test expects")).collect();
            }
            _ => None,
        };
        Vec::from_iter(range.map(Occurrence::certain))
    }
}
