//! Puts a deleted definition's access back into settings that have been edited since.

use tenon_base::{Result, refused};
use tenon_package::SettingsEditor;
use toml_edit::{Array, DocumentMut, Item, Table};

/// `before` and `after` are the file around the deletion, and `present` is the file now.
pub(super) fn regrant(file: &str, name: &str, before: &str, after: &str, present: &str) -> Result<String> {
    let grant = |text| SettingsEditor::parse(text).map(|settings| settings.grant(name));
    let conflict = || refused!(Conflict, "the grant of `{name}` in {file} has changed since it was deleted"; "remove it first");
    let parse = |text: &str| {
        let parsed = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").parse::<DocumentMut>();
        parsed.map_err(|_| refused!(Invalid, "{file} is not TOML"; "correct it first"))
    };
    let (old, left, mut document) = (parse(before)?, parse(after)?, parse(present)?);
    if grant(before)? != grant(after)? && grant(present)? != grant(before)? {
        if grant(present)? != grant(after)? {
            return Err(conflict());
        }
        let mut item = old.get("grants").and_then(|grants| grants.get(name)).cloned().unwrap_or_default();
        detach(&mut item);
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let grants = document.entry("grants").or_insert(implicit.into());
        grants.as_table_like_mut().ok_or_else(conflict)?.insert(name, item);
    }
    for key in old.iter().map(|(key, _)| key) {
        let lists = |document: &DocumentMut| {
            let list = document.get(key).and_then(Item::as_array);
            list.is_some_and(|list| list.iter().any(|entry| entry.as_str() == Some(name)))
        };
        if lists(&old) && !lists(&left) && !lists(&document) {
            let list = document.entry(key).or_insert(toml_edit::value(Array::new()));
            list.as_array_mut().ok_or_else(conflict)?.push(name);
        }
    }
    let text = document.to_string();
    let text = if present.contains("\r\n") { text.replace('\n', "\r\n") } else { text };
    if grant(before)? != grant(after)? && grant(&text)? != grant(before)? {
        return Err(conflict());
    }
    Ok(if present.starts_with('\u{feff}') { format!("\u{feff}{text}") } else { text })
}

/// Makes tables forget where they stood in their old file, so that they follow the other grants.
fn detach(item: &mut Item) {
    let tables: Vec<_> = match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
        _ => Vec::new(),
    };
    for table in tables {
        table.set_position(None);
        table.iter_mut().for_each(|(_, inner)| detach(inner));
    }
}
