//! Edits `tenon.toml` and keeps its comments and layout. Values are set through the parser, never as text.

use serde_json::{Value as Json, json};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use tenon_base::refused;

use crate::{PackageSource, Result};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// An edit of `tenon.toml`. The original text must be valid settings.
pub struct SettingsEditor {
    document: DocumentMut,
    has_bom: bool,
    has_crlf: bool,
}

/// A `[plugins.NAME]` table.
pub struct PluginEntry<'a> {
    /// Where the plugin comes from.
    pub source: &'a PackageSource,
    /// An id that distinguishes the plugin from earlier plugins with the same name.
    pub id: Option<&'a str>,
    /// The signer whose signature is required.
    pub signer: Option<&'a str>,
    /// The file that describes the plugin's tools.
    pub docs: Option<&'a str>,
}

impl SettingsEditor {
    /// Begins an edit.
    pub fn parse(text: &str) -> Result<Self> {
        let document = text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n").parse();
        let mut document: DocumentMut = document.map_err(|error: toml_edit::TomlError| {
            refused!(Invalid, "tenon.toml is not TOML ({})", error.message(); "correct it")
        })?;
        let ending = document.trailing().as_str().unwrap_or_default().to_owned();
        if !ending.is_empty() && !ending.ends_with('\n') {
            document.set_trailing(ending + "\n");
        }
        Ok(Self { document, has_bom: text.starts_with(BYTE_ORDER_MARK), has_crlf: text.contains("\r\n") })
    }

    /// The edited text.
    pub fn text(&self) -> String {
        let text = self.document.to_string();
        let text = if self.has_crlf { text.replace('\n', "\r\n") } else { text };
        if self.has_bom { format!("{BYTE_ORDER_MARK}{text}") } else { text }
    }

    /// Adds or changes `[plugins.NAME]`.
    pub fn install(&mut self, name: &str, PluginEntry { source, id, signer, docs }: &PluginEntry) {
        let key = if matches!(source, PackageSource::File(_)) { "path" } else { "source" };
        let mut table = json!({ key: source.to_string() });
        id.inspect(|id| table["id"] = json!(id));
        signer.inspect(|signer| table["signer"] = json!(signer));
        docs.inspect(|docs| table["docs"] = json!(docs));
        self.set("plugins", name, &table);
    }

    /// Removes a plugin's table, its grant and its limits.
    pub fn uninstall(&mut self, name: &str) {
        let member = format!("{name}/");
        for section in ["plugins", "grants", "limits"] {
            let table = self.document.get(section).and_then(Item::as_table_like);
            let belongs_to_plugin = |(key, item): &(&str, &Item)| {
                item.is_table_like() && (*key == name || key.starts_with(&member))
            };
            let keys: Vec<_> = table
                .iter()
                .flat_map(|table| table.iter())
                .filter(belongs_to_plugin)
                .map(|(key, _)| key.to_owned())
                .collect();
            keys.iter().for_each(|key| self.remove(section, key));
        }
    }

    /// Removes all access from the project's tool or node type of this name, and describes what was removed.
    /// A `state` table is kept, because it only restricts the code.
    pub fn revoke(&mut self, name: &str) -> Vec<String> {
        let (grant, mut revoked) = (self.grant(name), Vec::new());
        let kept = grant.get("state").map_or_else(|| json!({}), |state| json!({ "state": state }));
        if kept != grant {
            self.set_grant(name, &kept);
            revoked.push("a grant in tenon.toml".to_owned());
        }
        for key in ["invoke_hooks", "trusted_builds"] {
            let is_named = |entry: &Value| entry.as_str() == Some(name);
            let list = self.document.as_table_mut().get_mut(key).and_then(Item::as_array_mut);
            if let Some(list) = list.filter(|list| list.iter().any(is_named)) {
                list.retain(|entry| !is_named(entry));
                revoked.push(format!("a place in `{key}`"));
            }
        }
        revoked
    }

    /// The table `[grants.NAME]`, or an empty table if there is none.
    pub fn grant(&self, name: &str) -> Json {
        self.document
            .get("grants")
            .and_then(|grants| grants.get(name))
            .map_or_else(|| json!({}), json_of_item)
    }

    /// Sets `[grants.NAME]`, changing only the values that differ.
    pub fn set_grant(&mut self, name: &str, grant: &Json) {
        match grant {
            _ if *grant == self.grant(name) => {}
            _ if *grant == json!({}) => self.remove("grants", name),
            _ => self.set("grants", name, grant),
        }
    }

    fn set(&mut self, section: &str, name: &str, content: &Json) {
        let is_new = self.document.get(section).is_none_or(|section| section.get(name).is_none());
        let has_text = !self.document.to_string().is_empty();
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let is_inline = self.document.entry(section).or_insert(implicit.into()).is_inline_table();
        if is_new && !is_inline {
            let mut table = Table::new();
            table.set_position(Some(last_position(self.document.as_table()) + 1));
            let ending = self.document.trailing().as_str().unwrap_or_default().to_owned();
            table.decor_mut().set_prefix(ending + if has_text { "\n" } else { "" });
            self.document.set_trailing("");
            self.document[section][name] = table.into();
        }
        update(&mut self.document[section][name], content);
    }

    /// Removes a table with the comments directly above it. Comments above a blank line are kept.
    fn remove(&mut self, section: &str, name: &str) {
        let removed = self
            .document
            .get_mut(section)
            .and_then(Item::as_table_like_mut)
            .and_then(|table| table.remove(name));
        let Some(Item::Table(table)) = removed else { return };
        let above = table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default();
        let Some((kept, _)) = above.rsplit_once("\n\n").filter(|(kept, _)| kept.contains('#')) else {
            return;
        };
        match table_after(self.document.as_table_mut(), table.position().unwrap_or_default()) {
            Some(next) => {
                let own = next.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or("\n").to_owned();
                next.decor_mut().set_prefix(format!("{kept}\n{own}"));
            }
            None => {
                let ending = self.document.trailing().as_str().unwrap_or_default().to_owned();
                self.document.set_trailing(format!("{kept}\n{ending}"));
            }
        }
    }
}

fn subtables(item: &Item) -> Vec<&Table> {
    item.as_table().into_iter().chain(item.as_array_of_tables().into_iter().flatten()).collect()
}

fn last_position(table: &Table) -> isize {
    let inner = table.iter().flat_map(|(_, item)| subtables(item)).map(last_position);
    inner.fold(table.position().unwrap_or_default(), isize::max)
}

/// The table whose header is the next after `position`.
fn table_after(table: &mut Table, position: isize) -> Option<&mut Table> {
    if !table.is_implicit() && table.position().is_some_and(|own| own > position) {
        return Some(table);
    }
    let inner = table.iter_mut().filter_map(|(_, item)| table_after(item.as_table_mut()?, position));
    inner.min_by_key(|table| table.position())
}

fn update(item: &mut Item, wanted: &Json) {
    if json_of_item(item) == *wanted {
        return;
    }
    if let Some((table, members)) = item.as_table_like_mut().zip(wanted.as_object()) {
        let gone: Vec<_> =
            table.iter().map(|(key, _)| key.to_owned()).filter(|key| !members.contains_key(key)).collect();
        gone.iter().for_each(|key| drop(table.remove(key)));
        for (key, member) in members {
            match table.get_mut(key) {
                Some(item) => update(item, member),
                None => drop(table.insert(key, value_of(member).into())),
            }
        }
    } else if let Some((list, items)) = item.as_array_mut().zip(wanted.as_array()) {
        let layout = list.iter().last().and_then(|last| last.decor().prefix()?.as_str()?.rsplit_once('\n'));
        let indent = layout.map(|(_, indent)| format!("\n{indent}"));
        list.retain(|value| items.contains(&json_of(value)));
        let present: Vec<_> = list.iter().map(json_of).collect();
        for value in items.iter().filter(|item| !present.contains(item)).map(value_of) {
            match &indent {
                Some(indent) => list.push_formatted(value.decorated(indent, "")),
                None => list.push(value),
            }
        }
    } else {
        let mut value = value_of(wanted);
        item.as_value().inspect(|old| *value.decor_mut() = old.decor().clone());
        *item = value.into();
    }
}

fn value_of(json: &Json) -> Value {
    match json {
        Json::Bool(flag) => (*flag).into(),
        Json::Object(members) => {
            members.iter().map(|(key, member)| (key, value_of(member))).collect::<InlineTable>().into()
        }
        Json::Array(items) if items.iter().any(Json::is_object) => {
            let mut list = Array::new();
            items.iter().for_each(|item| list.push_formatted(value_of(item).decorated("\n  ", "")));
            list.set_trailing_comma(true);
            list.set_trailing("\n");
            list.into()
        }
        Json::Array(items) => items.iter().map(value_of).collect::<Array>().into(),
        text => text.as_str().unwrap_or_default().into(),
    }
}

/// A grant holds only text, flags, lists and tables.
fn json_of(value: &Value) -> Json {
    match value {
        Value::Boolean(flag) => json!(flag.value()),
        Value::Array(list) => list.iter().map(json_of).collect(),
        Value::InlineTable(table) => json_of_table(table),
        text => json!(text.as_str()),
    }
}

fn json_of_item(item: &Item) -> Json {
    match item {
        Item::None => Json::Null,
        Item::Value(value) => json_of(value),
        Item::Table(table) => json_of_table(table),
        Item::ArrayOfTables(tables) => tables.iter().map(|table| json_of_table(table)).collect(),
    }
}

fn json_of_table(table: &dyn TableLike) -> Json {
    table.iter().map(|(key, item)| (key, json_of_item(item))).collect()
}
