//! Reading and merging the settings as JSON values.

use serde_json::{Map, Value, json};

/// One table of the settings before and after a change. A table that does not exist is null.
pub struct ChangedTable<'a> {
    pub section: &'a str,
    pub name: Option<&'a str>,
    pub before: &'a Value,
    pub after: &'a Value,
}

impl ChangedTable<'_> {
    /// The table as its header names it.
    pub fn header(&self) -> String {
        match self.name {
            Some(name) => format!("[{}.{}]", self.section, tenon_link::config::key_of(name)),
            None => format!("[{}]", self.section),
        }
    }

    /// The keys that were added, changed or removed.
    pub fn keys(&self) -> Vec<&str> {
        changed_keys(self.before, self.after)
    }

    /// The items that the list under `key` has gained.
    pub fn added(&self, key: &str) -> impl Iterator<Item = &Value> {
        missing_from(at(self.after, key), at(self.before, key))
    }

    /// The items that the list under `key` has lost.
    pub fn removed(&self, key: &str) -> impl Iterator<Item = &Value> {
        missing_from(at(self.before, key), at(self.after, key))
    }
}

pub fn changed_tables<'a>(before: &'a Value, after: &'a Value) -> Vec<ChangedTable<'a>> {
    let mut tables = Vec::new();
    for section in changed_keys(before, after) {
        let (before, after) = (&before[section], &after[section]);
        if matches!(section, "model" | "signers") || !(before.is_object() || after.is_object()) {
            tables.push(ChangedTable { section, name: None, before, after });
            continue;
        }
        let table =
            |name| ChangedTable { section, name: Some(name), before: &before[name], after: &after[name] };
        tables.extend(changed_keys(before, after).into_iter().map(table));
    }
    tables
}

fn changed_keys<'a>(before: &'a Value, after: &'a Value) -> Vec<&'a str> {
    let gone = members(before).filter(|(key, _)| after.get(key).is_none());
    members(after).chain(gone).map(|(key, _)| key).filter(|key| before[key] != after[key]).collect()
}

fn missing_from<'a>(list: &'a Value, other: &'a Value) -> impl Iterator<Item = &'a Value> {
    items(list).iter().filter(|item| !items(other).contains(item))
}

/// The value at a dotted key.
pub fn at<'a>(table: &'a Value, key: &str) -> &'a Value {
    key.split('.').fold(table, |table, key| &table[key])
}

pub fn members(table: &Value) -> impl Iterator<Item = (&str, &Value)> {
    table.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The text of an entry that is written either as that text alone, or as a table with it under `key`.
pub fn main_text<'a>(entry: &'a Value, key: &str) -> &'a str {
    entry.as_str().or(entry[key].as_str()).unwrap_or_default()
}

/// Each string in a value, with the keys that lead to it. Positions in lists are left out.
pub fn strings<'a>(value: &'a Value, path: &[&'a str]) -> Vec<(Vec<&'a str>, &'a str)> {
    match value {
        Value::String(text) => vec![(path.to_vec(), text)],
        Value::Array(list) => list.iter().flat_map(|item| strings(item, path)).collect(),
        _ => members(value).flat_map(|(key, member)| strings(member, &[path, &[key]].concat())).collect(),
    }
}

/// Applies a JSON merge patch (RFC 7386).
pub fn merge(table: &mut Value, patch: &Map<String, Value>) {
    let mut merged = table.as_object().cloned().unwrap_or_default();
    for (key, value) in patch {
        match value {
            Value::Null => drop(merged.shift_remove(key)),
            Value::Object(inner) => merge(merged.entry(key).or_insert(json!({})), inner),
            _ => drop(merged.insert(key.clone(), value.clone())),
        }
    }
    *table = merged.into();
}

/// Adds to a grant's lists, and sets its flags.
pub fn extend_grant(grant: &mut Value, add: &Map<String, Value>) {
    let mut extended = grant.as_object().cloned().unwrap_or_default();
    for (key, value) in add {
        let own = extended.entry(key).or_insert(Value::Null);
        match value {
            Value::Object(inner) => extend_grant(own, inner),
            Value::Array(new) => {
                let mut list = items(own).to_vec();
                new.iter().for_each(|item| add_item(&mut list, item));
                *own = list.into();
            }
            _ => *own = value.clone(),
        }
    }
    *grant = extended.into();
}

/// A request uses only one `http` entry, so a second entry for the same requests would hide the first.
fn add_item(list: &mut Vec<Value>, item: &Value) {
    let url = main_text(item, "url");
    let is_same = |own: &&mut Value| {
        *own == item || (!url.is_empty() && main_text(own, "url") == url && own["methods"] == item["methods"])
    };
    match (list.iter_mut().find(is_same), item.as_object()) {
        (Some(own), Some(table)) => merge(own, table),
        (Some(_), None) => {}
        (None, _) => list.push(item.clone()),
    }
}
