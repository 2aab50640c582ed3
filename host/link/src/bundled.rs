//! A program that came in a bundle. All of it is one stranger's, and it refers to nothing outside.
//!
//! As with other strangers, its grants and key-value data are under a marked name: `bundle:KEY/NAME`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tenon_package::Digest;

/// The part of a pin that says so.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bundled {
    /// The KEY of its `[bundles.KEY]`: the operator's name for it, or else the start of its digest.
    pub key: String,
    pub digest: Digest,
    pub signature: Option<String>,
    pub contents: Contents,
}

/// What a bundle holds beyond the files and plugins of any pin.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contents {
    /// The component of each builder tool and custom node, by file.
    pub bodies: BTreeMap<String, Digest>,
    pub bases: BTreeMap<String, BundledBase>,
    /// The `require_approval` of the project that it came from.
    pub require_approval: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BundledBase {
    pub documents: Digest,
    pub settings: tenon_knowledge::KnowledgeSettings,
}

impl Bundled {
    /// How much of its digest names it. It is enough that nobody can make a second bundle to match.
    pub const KEY_DIGITS: usize = 32;

    pub fn requires_approval(&self, is_named: impl Fn(&str) -> bool) -> bool {
        self.contents.require_approval.iter().any(|name| is_named(name))
    }
}

impl Contents {
    pub fn blobs(&self) -> impl Iterator<Item = &Digest> {
        self.bodies.values().chain(self.bases.values().map(|base| &base.documents))
    }
}
