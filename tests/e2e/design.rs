//! What `docs/architecture.md` promises of the code, where the compiler cannot hold it to that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde::Deserialize;
use serde_json::json;
use tenon::scaffold::Starter;
use tenon::{Language, Project};
use tenon_access::{Grant, NeedItem, Needs};
use tenon_graph::{BUILT_IN_TYPES, Document};

use crate::support::repository;

fn read(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

/// The code spans in the first column of each row of a text's tables.
fn first_column(text: &str) -> Vec<Vec<&str>> {
    let cells = text.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    cells.map(|cell| cell.split('`').skip(1).step_by(2).collect()).collect()
}

#[tokio::test]
async fn each_built_in_node_type_has_a_form_and_a_row_in_the_manual() {
    let folder = tempfile::tempdir().unwrap();
    let forms = Project::open(&folder).unwrap().registry().nodes().await.unwrap();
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
    let providers = Project::open(&folder).unwrap().registry().services().unwrap().providers;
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
        "sign": ["key"],
    });
    let (kinds, grant) = (BTreeSet::from_iter(NeedItem::kinds()), Grant::default().outline());
    let keys = grant.as_object().unwrap().keys().map(String::as_str).chain(["credential"]);
    assert_eq!(BTreeSet::from_iter(keys), kinds, "`CAPABILITIES` must have each key of a grant");
    let asks = Needs::deserialize(one_of_each).unwrap().items().unwrap();
    assert_eq!(BTreeSet::from_iter(asks.iter().map(NeedItem::kind)), kinds, "`one_of_each` lacks a kind");
}

#[test]
fn no_two_types_have_one_name() {
    // Each crate has its own `Result`, and a build without PostgreSQL has a stand-in for `Database`.
    let mut owners = BTreeMap::from(["Result", "Database"].map(|name| (name.to_owned(), None)));
    let crates = fs::read_dir(repository().join("host")).unwrap();
    let mut waiting = Vec::from_iter(crates.map(|folder| folder.unwrap().path().join("src")));
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            for line in fs::read_to_string(&path).unwrap().lines() {
                let item =
                    line.strip_prefix("pub").and_then(|rest| rest.split_once(' ')).map_or(line, |it| it.1);
                let Some(("struct" | "enum" | "trait" | "type", rest)) = item.split_once(' ') else {
                    continue;
                };
                let name: String = rest.chars().take_while(|letter| letter.is_alphanumeric()).collect();
                let owner = owners.entry(name.clone()).or_insert(Some(path.clone()));
                assert!(owner.iter().all(|first| *first == path), "`{name}` is in {owner:?} and {path:?}");
            }
        }
    }
    assert!(owners.len() > 500);
}
