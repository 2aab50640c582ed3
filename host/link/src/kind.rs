//! The kinds of definitions, and the folders that they are in.

use std::path::Path;

use serde::{Serialize, Serializer};

use crate::{COMPONENTS, OWN_FOLDER};

/// What a definition defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is a folder of the project")]
pub enum Kind {
    Workflow,
    Tool,
    Node,
    Agent,
    Schema,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 5] = [Self::Workflow, Self::Tool, Self::Node, Self::Agent, Self::Schema];

    /// The folder of this kind's files, which is also the kind's name in JSON.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Workflow => "workflows",
            Self::Tool => "tools",
            Self::Node => "nodes",
            Self::Agent => "agents",
            Self::Schema => "schemas",
        }
    }

    /// The word before the colon in a ref, such as `tool`.
    pub fn ref_prefix(self) -> &'static str {
        self.folder().trim_end_matches('s')
    }

    /// The word for this kind in messages.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Workflow => "workflow",
            Self::Tool => "tool",
            Self::Node => "node type",
            Self::Agent => "agent",
            Self::Schema => "schema",
        }
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.folder())
    }
}

/// What can be submitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Submittable {
    /// A text in JSON or YAML. A tool's or a node's code is its inline `body`.
    Definition(Kind),
    /// A `.wasm` file, whose tools and node types become `NAME/MEMBER`.
    Component,
}

impl Submittable {
    /// The largest content that is accepted.
    pub const fn max_bytes(self) -> usize {
        if matches!(self, Self::Component) { 32 << 20 } else { 1 << 20 }
    }

    pub fn folder(self) -> &'static str {
        if let Self::Definition(kind) = self { kind.folder() } else { COMPONENTS }
    }

    pub fn noun(self) -> &'static str {
        if let Self::Definition(kind) = self { kind.noun() } else { "component" }
    }
}

impl From<Kind> for Submittable {
    fn from(kind: Kind) -> Self {
        Self::Definition(kind)
    }
}

impl Serialize for Submittable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.folder())
    }
}

/// Whether `dir` has anything of a project: settings, a store, or a folder of definitions.
pub fn is_project(dir: &Path) -> bool {
    let mut parts = Kind::ALL.map(Kind::folder).into_iter().chain([crate::config::FILE, OWN_FOLDER]);
    parts.any(|part| dir.join(part).exists())
}
