//! Edits `tenon.toml` and keeps its comments and layout. Values are set through the parser, never as text.

use serde_json::{Map, Value as Json, json};
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike, Value};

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

    /// All the settings. A date is its text.
    pub fn value(&self) -> Json {
        json_of_table(self.document.as_table())
    }

    /// Adds or changes `[plugins.NAME]`.
    pub fn install(&mut self, name: &str, PluginEntry { source, id, signer, docs }: &PluginEntry) {
        let key = if matches!(source, PackageSource::File(_)) { "path" } else { "source" };
        let mut table = json!({ key: source.to_string() });
        id.inspect(|id| table["id"] = json!(id));
        signer.inspect(|signer| table["signer"] = json!(signer));
        docs.inspect(|docs| table["docs"] = json!(docs));
        self.set_table("plugins", name, &table);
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
            keys.iter().for_each(|key| self.remove_table(section, key));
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
            _ if *grant == json!({}) => self.remove_table("grants", name),
            _ => self.set_table("grants", name, grant),
        }
    }

    /// Sets `[SECTION.NAME]`, changing only the values that differ. A new table goes last.
    pub fn set_table(&mut self, section: &str, name: &str, content: &Json) {
        let is_new = self.document.get(section).is_none_or(|section| section.get(name).is_none());
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let is_inline = self.document.entry(section).or_insert(implicit.into()).is_inline_table();
        if is_new && !is_inline {
            self.document[section][name] = self.last_table().into();
        }
        update(&mut self.document[section][name], content);
    }

    /// Like [`SettingsEditor::set_table`], for a table with no name, such as `[model]`.
    pub fn set_section(&mut self, section: &str, content: &Json) {
        if !self.document.contains_key(section) {
            self.document[section] = self.last_table().into();
        }
        update(&mut self.document[section], content);
    }

    /// An empty table that goes after all others, and after the comments that end the file.
    fn last_table(&mut self) -> Table {
        let has_text = !self.document.to_string().is_empty();
        let mut table = Table::new();
        table.set_position(Some(last_position(self.document.as_table()) + 1));
        let ending = self.document.trailing().as_str().unwrap_or_default().to_owned();
        table.decor_mut().set_prefix(ending + if has_text { "\n" } else { "" });
        self.document.set_trailing("");
        table
    }

    /// Removes a table with the comments directly above it. Comments above a blank line are kept.
    pub fn remove_table(&mut self, section: &str, name: &str) {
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
        update_table(table, members);
    } else if let Some((list, items)) = item.as_array_mut().zip(wanted.as_array()) {
        update_list(list, items);
    } else if let Some((tables, items)) = item.as_array_of_tables_mut().zip(wanted.as_array()) {
        update_tables(tables, items);
    } else {
        let mut value = value_of(wanted);
        item.as_value().inspect(|old| *value.decor_mut() = old.decor().clone());
        *item = value.into();
    }
}

fn update_table(table: &mut dyn TableLike, members: &Map<String, Json>) {
    let gone: Vec<_> =
        table.iter().map(|(key, _)| key.to_owned()).filter(|key| !members.contains_key(key)).collect();
    gone.iter().for_each(|key| drop(table.remove(key)));
    for (key, member) in members {
        match table.get_mut(key) {
            Some(item) => update(item, member),
            None => drop(table.insert(key, value_of(member).into())),
        }
    }
}

/// For each wanted item, the position of the present item that it keeps, or that it replaces at the same address.
fn origins(present: &[Json], wanted: &[Json]) -> Vec<Option<usize>> {
    let address = |item: &Json| item.as_str().or(item["url"].as_str()).map(str::to_owned);
    let mut is_taken = vec![false; present.len()];
    let origin = |item: &Json| {
        let is_replaced =
            |old: &Json| !wanted.contains(old) && address(old).is_some() && address(old) == address(item);
        let mut free = (0..present.len()).filter(|&old| !is_taken[old]);
        let origin = free.clone().find(|&old| present[old] == *item);
        origin.or_else(|| free.find(|&old| is_replaced(&present[old]))).inspect(|&old| is_taken[old] = true)
    };
    wanted.iter().map(origin).collect()
}

/// The parser gives the comment at the end of an item's line to whatever comes next, so each such comment is
/// first handed back to its item.
fn update_list(list: &mut Array, items: &[Json]) {
    let old: Vec<_> = list.iter().cloned().collect();
    let prefixes = old.iter().map(|value| value.decor().prefix().and_then(|prefix| prefix.as_str()));
    let split = |gap: Option<&str>| {
        let gap = gap.unwrap_or_default();
        let (comment, rest) = gap.split_at(gap.find('\n').unwrap_or(0));
        (comment.to_owned(), rest.to_owned())
    };
    let (comments, gaps): (Vec<_>, Vec<_>) = prefixes.chain([list.trailing().as_str()]).map(split).unzip();
    let indent = gaps[..old.len()].last().and_then(|gap| gap.rsplit_once('\n'));
    let indent = indent.map(|(_, indent)| format!("\n{indent}"));
    let joined = |comment: &str, gap: &str| match comment.contains('#') && !gap.starts_with('\n') {
        true => format!("{comment}\n{gap}"),
        false => format!("{comment}{gap}"),
    };
    let mut comment = comments[0].as_str();
    list.clear();
    for (item, origin) in items.iter().zip(origins(&old.iter().map(json_of).collect::<Vec<_>>(), items)) {
        let mut value = Item::from(origin.map_or_else(|| value_of(item), |place| old[place].clone()));
        update(&mut value, item);
        let mut value = value.into_value().expect("a value stays a value");
        let own = origin.map(|place| gaps[place].as_str()).filter(|gap| gap.contains('\n'));
        let gap = own.or(indent.as_deref()).unwrap_or(if list.is_empty() { "" } else { " " });
        value.decor_mut().set_prefix(joined(comment, gap));
        list.push_formatted(value);
        comment = origin.map_or("", |place| &comments[place + 1]);
    }
    list.set_trailing(joined(comment, &gaps[old.len()]));
}

/// A new table takes the position of the next old one, and so is written just before it.
fn update_tables(tables: &mut ArrayOfTables, items: &[Json]) {
    let old: Vec<_> = tables.iter().cloned().collect();
    let origins = origins(&old.iter().map(|table| json_of_table(table)).collect::<Vec<_>>(), items);
    tables.clear();
    for (place, item) in items.iter().enumerate() {
        let mut table = origins[place].map_or_else(Table::new, |origin| old[origin].clone());
        table.set_position(origins[place..].iter().flatten().next().and_then(|&next| old[next].position()));
        // Only in a list of `http` or `dirs` does a text stand for a table.
        let key = if old.iter().any(|table| table.contains_key("url")) { "url" } else { "path" };
        let members =
            item.as_object().cloned().unwrap_or_else(|| Map::from_iter([(key.to_owned(), item.clone())]));
        update_table(&mut table, &members);
        tables.push(table);
    }
}

fn value_of(json: &Json) -> Value {
    match json {
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Value::from)
        }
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

fn json_of(value: &Value) -> Json {
    match value {
        Value::Boolean(flag) => json!(flag.value()),
        Value::Array(list) => list.iter().map(json_of).collect(),
        Value::InlineTable(table) => json_of_table(table),
        Value::Integer(number) => json!(number.value()),
        Value::Float(number) => json!(number.value()),
        Value::Datetime(date) => json!(date.value().to_string()),
        Value::String(text) => json!(text.value()),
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Each item has a comment with its own name, which must stay exactly as long as the item does.
    #[test]
    fn a_list_keeps_the_comments_of_the_items_that_stay() {
        let mut random = fastrand::Rng::with_seed(23);
        for _ in 0..500 {
            let (names, has_headers) =
                (Vec::from_iter((0..random.u8(1..5)).map(|n| format!("n{n}"))), random.bool());
            let written = names.iter().map(|name| match has_headers {
                true => format!("\n[[grants.a.http]]\nurl = '{name}' # {name}\n"),
                false => format!("  {{ url = '{name}' }}, # {name}\n"),
            });
            let written: String = written.collect();
            let list = if has_headers { written } else { format!("[grants.a]\nhttp = [\n{written}]\n") };
            let mut editor =
                SettingsEditor::parse(&format!("{list}\n[limits]\nmax_cost = 0.10 # last\n")).unwrap();

            let kept: Vec<_> = names.iter().filter(|_| random.bool()).collect();
            let mut wanted: Vec<_> = kept.iter().map(|name| json!({ "url": name })).collect();
            wanted.iter_mut().filter(|_| random.bool()).for_each(|entry| entry["auth"] = "crm".into());
            for new in 0..random.u8(1..3) {
                wanted
                    .insert(random.usize(..=wanted.len()), json!({ "url": format!("new{new}"), "rate": 5 }));
            }
            editor.set_grant("a", &json!({ "http": wanted }));

            let text = editor.text();
            assert_eq!(SettingsEditor::parse(&text).unwrap().grant("a")["http"], json!(wanted), "{text}");
            for name in &names {
                let line = text.lines().find(|line| line.ends_with(&format!("# {name}")));
                let is_beside = line.map(|line| line.contains(&format!("'{name}'")));
                assert_eq!(is_beside, kept.contains(&name).then_some(true), "{text}");
            }
            assert!(text.ends_with("[limits]\nmax_cost = 0.10 # last\n"), "{text}");
        }
    }
}
