//! The bundles that run under their names in `tenon.toml`, as the project's own workflows and agents do.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tenon_base::Owner;
use tenon_graph::Document;
use tenon_package::Bundle;

use crate::catalog::Unresolved;
use crate::{Catalog, Kind, Workspace};

const RUNNABLE: [Kind; 2] = [Kind::Workflow, Kind::Agent];

/// The file at the `path` of a `[bundles.NAME]`.
pub struct NamedBundle {
    pub name: String,
    /// The path as `tenon.toml` has it.
    pub path: PathBuf,
    /// The workflow or the agent that was exported, if the index can be read. It has not been verified.
    pub main: Option<(Kind, Document)>,
}

impl Workspace {
    /// The bundle that this name of a workflow or an agent means. A file of the project comes before a
    /// bundle, and a bundle before a submission. Tenants see no bundle.
    pub fn named_bundle(&self, kind: Kind, name: &str) -> Option<NamedBundle> {
        self.bundle_of_kind(kind, name).filter(|_| self.own_file(kind, name).is_none())
    }

    /// The file of the project that comes before the bundle with this name.
    pub fn file_hiding_bundle(&self, name: &str) -> Option<String> {
        RUNNABLE.into_iter().find_map(|kind| self.bundle_of_kind(kind, name).and(self.own_file(kind, name)))
    }

    fn own_file(&self, kind: Kind, name: &str) -> Option<String> {
        let found = Catalog::of_project(self, self.config.recent()).find(kind, name, &[]);
        found.ok().filter(|file| Owner::of_file(file) == Owner::Project)
    }

    fn bundle_of_kind(&self, kind: Kind, name: &str) -> Option<NamedBundle> {
        if !RUNNABLE.contains(&kind) || self.caller().is_restricted() {
            return None;
        }
        let path = self.config.recent().bundles.get(name)?.path.clone()?;
        let main = read_main(&self.root.join(&path));
        // A bundle that cannot be read may be of either kind, and using it says what is wrong.
        let is_of_kind = main.as_ref().is_none_or(|(held, _)| *held == kind);
        is_of_kind.then(|| NamedBundle { name: name.to_owned(), path, main })
    }

    /// The bundles that run as workflows, or as agents.
    pub fn named_bundles(&self, kind: Kind) -> Vec<NamedBundle> {
        self.config.recent().bundles.keys().filter_map(|name| self.named_bundle(kind, name)).collect()
    }

    /// Adds the bundles of this kind to the help for a name that means nothing.
    pub fn with_bundle_names(&self, kind: Kind, (message, help): Unresolved) -> Unresolved {
        let names: Vec<_> =
            self.named_bundles(kind).iter().map(|named| format!("`{}`", named.name)).collect();
        match names.is_empty() {
            true => (message, help),
            false => (message, format!("{help}, or name one of the bundles: {}", names.join(", "))),
        }
    }

    /// The bundle that the ref `workflow:NAME` or `agent:NAME` means.
    pub fn referenced_bundle(&self, reference: &str) -> Option<NamedBundle> {
        let (prefix, name) = reference.split_once(':')?;
        let kind = RUNNABLE.into_iter().find(|kind| kind.ref_prefix() == prefix)?;
        self.named_bundle(kind, name)
    }
}

fn read_main(path: &Path) -> Option<(Kind, Document)> {
    #[derive(Deserialize)]
    struct Index {
        main: String,
        files: BTreeMap<String, String>,
    }
    let Index { main, files } = serde_json::from_slice(&Bundle::peek_index(path)?).ok()?;
    // The main workflow of an agent's bundle is the generated `chat NAME`, which lies in no folder.
    let (kind, file) = match main.strip_prefix("chat ").and_then(|rest| rest.strip_suffix(".json")) {
        Some(agent) => {
            let is_agent = |file: &&String| file.starts_with("agents/") && Catalog::name_of(file) == agent;
            (Kind::Agent, files.keys().find(is_agent)?)
        }
        None => (Kind::Workflow, &main),
    };
    Some((kind, Document::parse(file, files.get(file)?).ok()?))
}
