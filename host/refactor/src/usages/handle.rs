//! The ways in which a custom node's handle is named.

use std::ops::Range;

use serde_json::Value;
use tenon_graph::text_of;
use tenon_link::Kind;

use super::{Named, Occurrence, after_prefix, quoted};
use crate::roles::{Role, path_of};
use crate::scalars::Scalar;
use crate::sources::{FileSort, Source};

pub(crate) struct HandleName<'a> {
    pub name: &'a str,
    /// The node type's name and aliases.
    pub node_names: Vec<String>,
    /// The node type's definition, and its `source` if it has one.
    pub own_files: Vec<String>,
}

impl HandleName<'_> {
    fn is_node_type(&self, name: &Value) -> bool {
        self.node_names.iter().any(|own| text_of(name).trim() == own)
    }

    /// `None` if the scalar is no handle, and `Some(false)` if it is one of an unknown node.
    fn is_own(&self, source: &Source, scalar: &Scalar) -> Option<bool> {
        let nodes = source.graph_list("nodes");
        let is_own = match (source.sort, &path_of(source, scalar)[..], scalar.is_key) {
            (FileSort::Definition(Kind::Node), ["handles"], false) => self.own_files.contains(&source.file),
            (FileSort::Definition(Kind::Workflow), ["nodes", "next", _], true) => {
                self.is_node_type(&nodes.get(scalar.item?)?["type"])
            }
            (FileSort::Definition(Kind::Workflow), ["edges", "sourceHandle"], false) => {
                let id = text_of(&source.graph_list("edges").get(scalar.item?)?["source"]);
                self.is_node_type(&nodes.iter().find(|node| text_of(&node["id"]) == id)?["type"])
            }
            (FileSort::Cases, ["expect", "handle"], false) => {
                let case = scalar.item.filter(|_| scalar.path[0] == "cases");
                let own = case.and_then(|index| source.value()["cases"][index].get("node"));
                match own.or(source.value().get("node")) {
                    Some(node) => self.is_node_type(node),
                    None => return Some(false),
                }
            }
            (FileSort::Cases, ["with" | "edit", .., "next", _], true) => return Some(false),
            _ => false,
        };
        is_own.then_some(true)
    }
}

impl Named for HandleName<'_> {
    fn name(&self) -> &str {
        self.name
    }

    fn in_scalar(&self, source: &Source, scalar: &Scalar, _: Option<Role>) -> Vec<Occurrence> {
        let occurrence = |range| match self.is_own(source, scalar)? {
            true => Some(Occurrence::certain(range)),
            false => Some(Occurrence::possible(range, "may be a handle of another node")),
        };
        Vec::from_iter(after_prefix(&scalar.text, &[""], self.name).and_then(occurrence))
    }

    /// Other definitions have handles of their own, but the node may import any module.
    fn in_code(&self, source: &Source, code: &str) -> Vec<Range<usize>> {
        let may_be_own = self.own_files.contains(&source.file) || source.parsed.is_none();
        if may_be_own { quoted(code, self.name) } else { Vec::new() }
    }
}
