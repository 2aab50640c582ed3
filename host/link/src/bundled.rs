//! A program that came in a bundle. One untrusted author wrote all of it, and it refers to nothing outside.
//!
//! Its grants and key-value data are under the name `bundle:KEY/NAME`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tenon_package::Digest;

use crate::Kind;

/// The part of a pin that describes the bundle it came from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bundled {
    /// The KEY of `[bundles.KEY]`: the operator's name for the bundle, or else the start of the bundle's
    /// digest.
    pub key: String,
    pub digest: Digest,
    pub signature: Option<String>,
    pub contents: Contents,
    /// If the run calls the bundle as a tool, the ref by which the bundle knows its own workflow or agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub called: Option<String>,
}

/// What a bundle holds beyond the files and plugins of any pin.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contents {
    /// The component of each builder tool and custom node, by file.
    pub bodies: BTreeMap<String, Digest>,
    /// The packages of each agent's code mode, by the key of the pin's `imports`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub imports: BTreeMap<String, Digest>,
    pub bases: BTreeMap<String, BundledBase>,
    /// The `require_approval` of the project that exported the bundle.
    pub require_approval: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BundledBase {
    pub documents: Digest,
    pub settings: tenon_knowledge::KnowledgeSettings,
}

impl Bundled {
    /// How many digits of the digest name a bundle. With this many, nobody can make a second bundle that
    /// matches.
    pub const KEY_DIGITS: usize = 32;

    /// The refs by which the project may know the bundle with this key.
    pub fn refs(key: &str) -> [String; 2] {
        [Kind::Workflow, Kind::Agent].map(|kind| format!("{}:{key}", kind.ref_prefix()))
    }

    pub fn requires_approval(&self, is_named: impl Fn(&str) -> bool) -> bool {
        self.contents.require_approval.iter().any(|name| is_named(name))
    }
}

impl Contents {
    pub fn blobs(&self) -> impl Iterator<Item = &Digest> {
        self.bodies
            .values()
            .chain(self.imports.values())
            .chain(self.bases.values().map(|base| &base.documents))
    }
}
