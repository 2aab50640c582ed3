//! What `docs/architecture.md` promises of the code, where the compiler cannot hold it to that.

use std::collections::BTreeSet;
use std::fs;

use serde::Deserialize;
use serde_json::json;
use tenon::scaffold::Starter;
use tenon::{Language, Project};
use tenon_access::{Grant, NeedItem, Needs};
use tenon_graph::{BUILT_IN_TYPES, Document};
use tenon_sandbox::Capability;

use crate::support::modules::{Import, Modules};
use crate::support::repository;

fn read(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

/// The code spans in the first column of each row of a text's tables.
fn first_column(text: &str) -> Vec<Vec<&str>> {
    let cells = text.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    cells.map(|cell| cell.split('`').skip(1).step_by(2).collect()).collect()
}

fn rows_under<'a>(page: &'a str, heading: &str) -> Vec<Vec<&'a str>> {
    first_column(page.split("\n## ").find(|section| section.starts_with(heading)).unwrap())
}

fn row_of(rows: &[Vec<&str>], name: &str) -> usize {
    let row = rows.iter().position(|row| row.contains(&name));
    row.unwrap_or_else(|| panic!("add `{name}` to its table in docs/architecture.md"))
}

#[test]
fn each_crate_imports_only_those_below_it_in_the_table() {
    let page = read("docs/architecture.md");
    let rows = rows_under(&page, "Crates");
    let row_of = |name: &str| row_of(&rows, name);
    let mut imports = 0;
    for folder in fs::read_dir(repository().join("host")).unwrap() {
        let name = folder.unwrap().file_name().into_string().unwrap();
        let (row, manifest) = (row_of(&name), read(&format!("host/{name}/Cargo.toml")));
        let tables = manifest.split("\n[").filter(|table| !table.starts_with("dev-"));
        for line in tables.flat_map(str::lines).filter(|line| line.starts_with("tenon")) {
            let imported = line.split(['.', ' ']).next().unwrap().strip_prefix("tenon-").unwrap_or("runtime");
            assert!(row_of(imported) > row, "`{name}` imports `{imported}`, which is not below it");
            imports += 1;
        }
    }
    assert!(imports > rows.len(), "only {imports} imports were found");
}

#[test]
fn each_module_of_the_runtime_imports_only_those_below_it_in_the_table() {
    let page = read("docs/architecture.md");
    let rows = rows_under(&page, "Modules of the runtime");
    let modules = Modules::read(&repository().join("host/runtime/src"));
    assert_eq!(modules.names(), BTreeSet::from_iter(rows.concat()), "the table must list each module");
    let imports = modules.imports();
    let is_upward = |import: &&Import| row_of(&rows, &import.to) <= row_of(&rows, &import.from);
    let upward: Vec<_> = imports.iter().filter(is_upward).map(Import::to_string).collect();
    assert!(upward.is_empty(), "move these down, or their users up:\n{}", upward.join("\n"));
    // A path, a re-export, and a method that `tokens` adds to `Project`.
    for (from, to, item) in
        [("run", "link", "Program"), ("journal", "tenancy", "Held"), ("api", "tokens", "tokens")]
    {
        let is_it = |import: &Import| (&*import.from, &*import.to, &*import.item) == (from, to, item);
        assert!(imports.iter().any(is_it), "the use of `{item}` in `{from}` was not found");
    }
}

#[tokio::test]
async fn each_built_in_node_type_has_a_form_and_a_row_in_the_manual() {
    let folder = tempfile::tempdir().unwrap();
    let forms = Project::open(&folder).unwrap().registered_nodes().await.unwrap();
    assert_eq!(
        BTreeSet::from_iter(forms.iter().map(|form| form.spec.name.as_str())),
        BTreeSet::from_iter(BUILT_IN_TYPES.iter().copied()),
        "built_in_nodes.yaml must have one entry for each type"
    );
    let manual = read("docs/workflows.md") + &read("docs/agents.md");
    let listed = first_column(&manual).concat();
    for name in BUILT_IN_TYPES.iter().filter(|name| **name != "note") {
        assert!(listed.contains(name), "add `{name}` to the nodes in docs/workflows.md or docs/agents.md");
    }
}

#[test]
fn each_provider_has_a_row_in_the_manual() {
    let (folder, manual) = (tempfile::tempdir().unwrap(), read("docs/providers.md"));
    let providers = Project::open(&folder).unwrap().services().unwrap().providers;
    let listed = first_column(&manual).concat();
    assert!(!providers.is_empty());
    for name in providers {
        assert!(listed.contains(&name.as_str()), "add `{name}` to the providers in docs/providers.md");
    }
}

#[test]
fn each_language_has_starters_of_its_own_and_is_in_the_manual() {
    let manual = read("docs/tools.md");
    let row = manual.lines().find(|line| line.starts_with("| `language` |")).unwrap();
    for (language, Starter { names, tool, node, .. }) in Language::ALL.iter().zip(Starter::all()) {
        assert!(row.contains(&format!("`{}`", names[0])), "add {language} to `language` in docs/tools.md");
        for text in [tool, node] {
            let definition = Document::parse("starter.yaml", text).unwrap();
            let written = definition.value()["language"].as_str();
            assert_eq!(written.map_or(Ok(Language::default()), str::parse), Ok(*language), "{text}");
        }
    }
}

/// A need whose import the sandbox does not know is never put to the operator.
#[test]
fn each_key_of_a_grant_can_be_asked_for_and_has_an_import() {
    let one_of_each = json!({
        "http": ["https://example.com"],
        "credentials": [{ "name": "KEY", "host": "example.com" }],
        "model": true,
        "tools": ["other"],
        "state": { "read": ["a"], "write": ["b"] },
        "dirs": ["/in"],
    });
    let (kinds, grant) = (BTreeSet::from_iter(NeedItem::KINDS.iter().copied()), Grant::default().outline());
    let keys = grant.as_object().unwrap().keys().map(String::as_str).chain(["credential"]);
    assert_eq!(BTreeSet::from_iter(keys), kinds, "`Ask::KINDS` must have each key of a grant");
    let asks = Needs::deserialize(one_of_each).unwrap().items().unwrap();
    assert_eq!(BTreeSet::from_iter(asks.iter().map(NeedItem::kind)), kinds, "`one_of_each` lacks a kind");
    for import in asks.iter().map(NeedItem::import) {
        assert!(
            Capability::deserialize(json!(import)).is_ok(),
            "add `{import}` to sandbox/src/capability.rs"
        );
    }
}
