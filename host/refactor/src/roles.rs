//! Which scalars of a file can name a definition, and in what way.
//!
//! In a rule's path `*` is any key and `a|b` is either. A path that ends in `:` means the key itself, and not its
//! value. Lists add nothing to a path.

use tenon_graph::BUILT_IN_TYPES;
use tenon_link::Kind;

use crate::scalars::Scalar;
use crate::sources::{FileSort, Source, Sources};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The name of a definition of this kind.
    Name(Kind),
    /// A ref, such as `weather`, `tool:weather` or `workflow:triage`.
    Ref,
    /// An entry of `shared`, which is a ref to a definition of any kind.
    Shared,
    /// The name of a grant, which tools, node types and plugins have in common.
    Grantee,
    /// An entry of a list of approvals: a ref, or the name that a model knows.
    Approval,
    /// A call in a test or a script, which is named in either of those ways too.
    Call,
    /// The name under which runs are listed, such as `triage` or `chat support`.
    Listing,
    /// The path of a definition's file.
    File,
    /// A variable's bare name.
    Variable,
    /// The name by which a bundle knows one of the project's variables.
    BundleVariable,
    Code,
    /// The code that a scripted model sends in code mode.
    Program,
    /// Text for a model to read.
    Prompt,
    /// What a test expects a run to have produced, which may quote a name.
    Outcome,
}

type Rules = &'static [(&'static str, Role)];

const SETTINGS: Rules = &[
    ("grants|limits/*:", Role::Grantee),
    ("invoke_hooks|trusted_builds", Role::Grantee),
    ("grants/*/tools", Role::Ref),
    ("require_approval", Role::Approval),
    ("mcp_server|submissions/expose", Role::Ref),
    ("tenants/*/expose", Role::Ref),
    ("submissions/shared", Role::Shared),
    ("tenants/*/shared", Role::Shared),
    ("triggers/*/workflow", Role::Name(Kind::Workflow)),
    ("triggers/*/watch", Role::Listing),
    ("providers/*/replies/tool_calls/name", Role::Call),
    ("providers/*/replies/tool_calls/arguments/code", Role::Program),
    ("providers/*/replies/when/after_tool|offers", Role::Call),
    ("variables/*:", Role::Variable),
    ("bundles/*/variables", Role::BundleVariable),
];

/// The fields of an agent, in its own file or in a node's `data`.
const AGENT: Rules = &[
    ("tools", Role::Ref),
    ("tools/ref", Role::Ref),
    ("require_tool_approval", Role::Approval),
    ("tool_choice", Role::Call),
    ("output_class|output_schema", Role::Name(Kind::Schema)),
    ("instructions|prompt", Role::Prompt),
];

const NODE_DATA: Rules = &[
    ("tool_ref|tool_class|hook_class", Role::Ref),
    ("workflow_ref|workflow_id", Role::Name(Kind::Workflow)),
    ("agent_ref|agent_id", Role::Name(Kind::Agent)),
];

const GUEST: Rules = &[("needs/tools", Role::Ref), ("body", Role::Code), ("config/invoke_body", Role::Code)];

/// The keys of a test case, which an evaluation, its variants and its scorers have too.
const CASE: Rules = &[
    ("workflow", Role::Name(Kind::Workflow)),
    ("agent", Role::Name(Kind::Agent)),
    ("node", Role::Name(Kind::Node)),
    ("tool", Role::Ref),
    ("allow", Role::Call),
    ("kv/*:", Role::Grantee),
    ("variables/*:", Role::Variable),
    ("tools/name", Role::Call),
    ("model/tool_calls/name", Role::Call),
    ("model/tool_calls/arguments/code", Role::Program),
    ("model/when/after_tool|offers", Role::Call),
    ("answers/except", Role::Call),
    ("expect/kv/*:", Role::Grantee),
    ("expect/calls/name", Role::Call),
    ("expect/prompts/tools", Role::Call),
    ("expect/pauses/pending_tools/name", Role::Call),
    ("edit/*:", Role::File),
    ("body", Role::Code),
    ("judge", Role::Prompt),
];

pub(crate) fn role_of(sources: &Sources, source: &Source, scalar: &Scalar) -> Option<Role> {
    let (path, is_key) = (path_of(source, scalar), scalar.is_key);
    let by = |rules, path: &[&str]| find(rules, path, is_key);
    match (source.sort, &path[..]) {
        (FileSort::Settings, path) => by(SETTINGS, path),
        (FileSort::Definition(Kind::Agent), path) => by(AGENT, path),
        (FileSort::Definition(Kind::Tool | Kind::Node), path) => by(GUEST, path),
        (FileSort::Definition(Kind::Workflow), ["nodes", "type"]) if !is_key => Some(Role::Name(Kind::Node)),
        (FileSort::Definition(Kind::Workflow), ["nodes", "data", field @ ..]) => {
            match source.graph_list("nodes").get(scalar.item?)?["type"].as_str()? {
                kind if BUILT_IN_TYPES.contains(&kind) => by(NODE_DATA, field).or(by(AGENT, field)),
                kind => declared_role(sources.named(Kind::Node, kind)?, field).filter(|_| !is_key),
            }
        }
        (FileSort::Cases, ["with", fields @ ..] | ["edit", _, fields @ ..]) if !fields.is_empty() => {
            match without_envelope(fields) {
                ["nodes", _, "type"] if !is_key => Some(Role::Name(Kind::Node)),
                ["nodes", _, "data", field @ ..] => by(NODE_DATA, field).or(by(AGENT, field)),
                field => by(AGENT, field).or(by(GUEST, field)),
            }
        }
        (FileSort::Cases, ["expect", "state", key @ .., "name"] | ["state", key @ .., "name"])
            if !is_key && is_output_of_tool(sources, key) =>
        {
            Some(Role::Name(Kind::Tool))
        }
        (FileSort::Cases, ["expect", "state" | "reply" | "result" | "warnings", ..])
        | (FileSort::Cases, ["expect", "error"] | ["expect", "error", "message"])
        | (FileSort::Cases, ["expect", "pauses", "prompt"])
        | (FileSort::Cases, ["expect", "prompts", "system" | "message" | "messages", ..]) => {
            (!is_key).then_some(Role::Outcome)
        }
        (FileSort::Cases, path) => by(CASE, path),
        _ => None,
    }
}

/// A scalar's path from its definition or its case, without the operators of a test's patterns.
pub(crate) fn path_of<'a>(source: &Source, scalar: &'a Scalar) -> Vec<&'a str> {
    let mut path: Vec<_> = scalar.path.iter().map(String::as_str).collect();
    match source.sort {
        FileSort::Definition(_) => without_envelope(&path).to_vec(),
        FileSort::Cases => {
            path.retain(|key| !key.starts_with('$'));
            match &path[..] {
                ["cases" | "scorers", rest @ ..] | ["variants", _, rest @ ..] | rest => rest.to_vec(),
            }
        }
        _ => path,
    }
}

fn without_envelope<'a, 'k>(path: &'a [&'k str]) -> &'a [&'k str] {
    match path {
        ["graph" | "definition", rest @ ..] | rest => rest,
    }
}

/// Whether a tool node writes `{name, result}` at this path of the state, or of a branch's state.
fn is_output_of_tool(sources: &Sources, path: &[&str]) -> bool {
    let path = format!(".{}", path.join("."));
    let nodes = sources.definitions(Kind::Workflow).flat_map(|workflow| workflow.graph_list("nodes"));
    nodes.filter(|node| node["type"] == "tool" && node["data"].get("tool_ref").is_some()).any(|node| {
        path.ends_with(&format!(".{}", node["data"]["output_key"].as_str().unwrap_or("tool_result")))
    })
}

/// The role that a custom node's `config_schema` gives a field with `x-ref`.
fn declared_role(node_type: &Source, field: &[&str]) -> Option<Role> {
    let mut schema = &node_type.value()["config_schema"];
    for key in field {
        schema = &schema["properties"][*key];
        schema = schema.get("items").unwrap_or(schema);
    }
    match schema["x-ref"].as_str()? {
        "tool" => Some(Role::Ref),
        named => Kind::ALL.into_iter().find(|kind| kind.ref_prefix() == named).map(Role::Name),
    }
}

fn find(rules: Rules, path: &[&str], is_key: bool) -> Option<Role> {
    let fits = |rule: &str| {
        let keys = rule.trim_end_matches(':').split('/');
        let is_allowed = |(allowed, key): (&str, &&str)| allowed.split('|').any(|it| it == "*" || it == *key);
        rule.ends_with(':') == is_key && keys.clone().count() == path.len() && keys.zip(path).all(is_allowed)
    };
    rules.iter().find(|(rule, _)| fits(rule)).map(|(_, role)| *role)
}
