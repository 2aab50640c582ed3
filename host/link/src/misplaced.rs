//! Finds definitions in folders that Tenon does not read.

use std::fs;
use std::path::Path;

use tenon_base::Problem;
use tenon_graph::Document;

use super::catalog::{has_definition_extension, visible_entries};
use super::{Kind, read_text};

const MAX_DEPTH: usize = 4;
/// The search is bounded because a subfolder may hold a great many files that a body uses.
const MAX_ENTRIES_PER_FOLDER: usize = 200;

/// A warning for each folder that looks as if it held definitions, and is not read.
pub(super) fn find(root: &Path) -> Vec<Problem> {
    let mut problems = Vec::new();
    for kind in Kind::ALL {
        if root.join(kind.ref_prefix()).is_dir() && !root.join(kind.folder()).is_dir() {
            let help = format!("if it holds definitions, rename it to {}/", kind.folder());
            problems.push(Problem::in_file(kind.ref_prefix(), "this folder is not read", help));
        }
        let subfolders = entries(root, kind.folder()).into_iter().filter(|path| root.join(path).is_dir());
        problems.extend(subfolders.filter_map(|folder| first_definition(root, &folder, kind, 1)).map(
            |file| {
                let help = format!("move it, and any others there, directly into {}/", kind.folder());
                Problem::in_file(&file, "a definition in a subfolder is not read", help)
            },
        ));
    }
    problems.into_iter().map(Problem::into_warning).collect()
}

/// The sorted paths of a folder's entries, relative to the project.
fn entries(root: &Path, folder: &str) -> Vec<String> {
    let names = visible_entries(&root.join(folder)).into_iter().filter(|name| name != "node_modules");
    names.map(|name| format!("{folder}/{name}")).collect()
}

fn first_definition(root: &Path, folder: &str, kind: Kind, depth: usize) -> Option<String> {
    entries(root, folder).into_iter().take(MAX_ENTRIES_PER_FOLDER).find_map(|path| {
        let file_type = fs::symlink_metadata(root.join(&path)).ok()?.file_type();
        if file_type.is_dir() && depth < MAX_DEPTH {
            return first_definition(root, &path, kind, depth + 1);
        }
        (file_type.is_file() && is_definition(root, &path, kind)).then_some(path)
    })
}

/// Other JSON and YAML may lie beside the sources of bodies, so a file must have a field that is typical of its
/// kind.
fn is_definition(root: &Path, file: &str, kind: Kind) -> bool {
    let typical_fields: &[&str] = match kind {
        Kind::Workflow => &["nodes", "graph"],
        Kind::Tool => &["body", "source", "input_schema", "config"],
        Kind::Node => &["body", "source", "config_schema"],
        Kind::Agent => &["instructions", "definition", "tools", "model"],
        Kind::Schema => &["type", "properties"],
    };
    let read = || Document::parse(file, &read_text(&root.join(file)).ok()?).ok();
    has_definition_extension(file)
        && read()
            .is_some_and(|document| typical_fields.iter().any(|field| document.value().get(field).is_some()))
}
