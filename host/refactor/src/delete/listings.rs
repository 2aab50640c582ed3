//! The entries in `shared`, `expose` and grants' `tools`, which a later definition of the same name would get.

use serde_json::Value;
use tenon_base::Result;
use tenon_package::SettingsEditor;

use crate::roles::Role;
use crate::usages::NameUsage;

/// Whether the usage is such an entry.
pub(super) fn is_listing(usage: &NameUsage) -> bool {
    usage.is_in_settings() && matches!(usage.role, Some(Role::Ref | Role::Shared))
}

/// The settings without these entries. An emptied list stays, because a profile's hides the one beneath it.
pub(super) fn unlist(text: &str, listings: &[&NameUsage]) -> Result<String> {
    let mut editor = SettingsEditor::parse(text)?;
    for scalar in listings.iter().filter_map(|usage| usage.source.scalars().get(usage.scalar?)) {
        let (mut settings, section) = (editor.value(), &scalar.path[0]);
        let list = scalar.path.iter().try_fold(&mut settings, |table, key| table.get_mut(key));
        if let Some(list) = list.and_then(Value::as_array_mut) {
            list.retain(|entry| *entry != *scalar.text);
            editor.set_section(section, &settings[section]);
        }
    }
    Ok(editor.text())
}

/// Puts back the entries that `before` has and `after` lacks, in the tables that `present` still has.
pub(super) fn relist(before: &str, after: &str, present: &str) -> Result<String> {
    let (before, after) = (SettingsEditor::parse(before)?.value(), SettingsEditor::parse(after)?.value());
    let mut editor = SettingsEditor::parse(present)?;
    let mut settings = editor.value();
    for (section, table) in settings.as_object_mut().into_iter().flatten() {
        if restore(&before[section], &after[section], table) {
            editor.set_section(section, table);
        }
    }
    Ok(editor.text())
}

/// Returns whether `present` has changed.
fn restore(before: &Value, after: &Value, present: &mut Value) -> bool {
    let (Some(left), Some(table)) = (after.as_object(), present.as_object_mut()) else { return false };
    let mut is_changed = false;
    for (key, kept) in left.iter().filter(|(key, kept)| before[key] != **kept) {
        let Some((old, kept)) = before[key].as_array().zip(kept.as_array()) else {
            is_changed |= table.get_mut(key).is_some_and(|inner| restore(&before[key], kept, inner));
            continue;
        };
        let Some(list) = table.entry(key).or_insert(Value::Array(Vec::new())).as_array_mut() else {
            continue;
        };
        for (index, entry) in old.iter().enumerate() {
            if !kept.contains(entry) && !list.contains(entry) {
                list.insert(index.min(list.len()), entry.clone());
                is_changed = true;
            }
        }
    }
    is_changed
}
