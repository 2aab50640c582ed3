//! Updates a grant, in the shape that it has in `tenon.toml`, from an operator's answers.

use serde_json::{Map, Value, json};

use super::{NeedItem, Setting};
use crate::capability::http::CredentialNeed;
use crate::grant::pattern::UrlPattern;

/// A component's needs before and after an update, and what the operator said to the new ones.
pub struct NeedsUpdate<'a> {
    /// The needs before the update, which are empty for a new component.
    pub before: &'a [NeedItem],
    /// The needs after the update.
    pub after: &'a [NeedItem],
    /// The new needs that are granted. A credential comes with a reference such as `{{var.NAME}}`.
    pub accepted: &'a [(NeedItem, Option<String>)],
}

impl NeedsUpdate<'_> {
    /// The needs that the update removes.
    pub fn dropped(&self) -> impl Iterator<Item = &NeedItem> {
        let is_same = |old: &NeedItem, new: &NeedItem| {
            new.is_within(old) || (new.kind() == "http" && new.id() == old.id())
        };
        self.before.iter().filter(move |old| !self.after.iter().any(|new| is_same(old, new)))
    }

    /// Removes the dropped needs from a valid `grant`, and adds the accepted needs. Everything else that the
    /// operator wrote stays.
    pub fn apply(&self, mut grant: Value) -> Value {
        let mut http: Vec<Value> = list(&mut grant, &["http"]).drain(..).map(as_table).collect();
        let kept: Vec<_> =
            credentials(self.after.iter().filter(|new| self.before.iter().any(|old| new.is_within(old))))
                .filter_map(|need| Some((need, http.iter().find_map(|entry| need.value_in(entry))?)))
                .collect();
        for NeedItem { id, setting, .. } in self.dropped() {
            match setting {
                Setting::Http(need) => http.retain(|entry| url_of(entry).as_ref() != Some(&need.url)),
                Setting::Credential(need) => http.retain_mut(|entry| {
                    let is_needed = |url| self.urls().any(|needed| *needed == url);
                    !need.take_from(entry) || url_of(entry).is_some_and(is_needed)
                }),
                Setting::Flag => grant[id] = Value::Null,
                Setting::Listed(keys, value) => list(&mut grant, keys).retain(|listed| listed != value),
            }
        }
        // A credential that was removed along with a dropped entry is added again.
        let (kept, mut fresh): (Vec<_>, Vec<_>) =
            kept.into_iter().partition(|(need, _)| http.iter().any(|entry| need.value_in(entry).is_some()));
        let mut added = Vec::new();
        for (NeedItem { id, setting, .. }, reference) in self.accepted {
            match setting {
                Setting::Http(need) => added.push(json!(need)),
                Setting::Credential(need) => {
                    fresh.extend(reference.iter().map(|text| (need, need.template_for(text))))
                }
                Setting::Flag => grant[id] = true.into(),
                Setting::Listed(keys, value) => add(list(&mut grant, keys), value.clone()),
            }
        }
        // If the credential's host is also an `http` need, the answer to that need decides the access.
        let is_alone = |need: &CredentialNeed| !self.urls().any(|url| overlap(url, &need.host.0));
        let is_unplaced =
            |need: &CredentialNeed| is_alone(need) && !http.iter().any(|entry| need.is_for(entry));
        let unplaced = fresh.iter().filter(|(need, _)| is_unplaced(need));
        added.extend(unplaced.map(|(need, _)| json!({ "url": need.host.0 })));
        add_credentials(&mut http, &fresh);
        add_credentials(&mut added, &[kept, fresh].concat());
        added.into_iter().for_each(|entry| add(&mut http, entry));
        grant["http"] = http.into_iter().map(as_written).collect();
        without_blanks(grant)
    }

    fn urls(&self) -> impl Iterator<Item = &UrlPattern> {
        self.after
            .iter()
            .filter_map(|item| if let Setting::Http(need) = &item.setting { Some(&need.url) } else { None })
    }
}

/// Adds each credential to every entry within its host, since a request uses only one entry.
fn add_credentials(entries: &mut Vec<Value>, credentials: &[(&CredentialNeed, String)]) {
    for (CredentialNeed { host, .. }, _) in credentials {
        let is_wider =
            |entry: &&Value| url_of(entry).is_some_and(|url| url.covers(&host.0) && !host.0.covers(&url));
        let narrowed: Vec<_> = entries.iter().filter(is_wider).cloned().collect();
        for mut entry in narrowed {
            entry["url"] = json!(host.0);
            add(entries, entry);
        }
    }
    for (need, value) in credentials {
        for entry in entries.iter_mut().filter(|entry| need.is_for(entry)) {
            *need.key_path().iter().fold(entry, |table, key| &mut table[key]) = json!(value);
        }
    }
}

impl CredentialNeed {
    fn is_for(&self, entry: &Value) -> bool {
        url_of(entry).is_some_and(|url| self.host.0.covers(&url))
    }

    fn value_in(&self, entry: &Value) -> Option<String> {
        let value = self.key_path().iter().fold(entry, |table, key| &table[key]);
        value.as_str().filter(|_| self.is_for(entry)).map(str::to_owned)
    }

    fn take_from(&self, entry: &mut Value) -> bool {
        let is_there = self.value_in(entry).is_some();
        if is_there {
            self.key_path().iter().fold(&mut *entry, |table, key| &mut table[key]).take();
            *entry = without_blanks(entry.take());
        }
        is_there
    }
}

fn credentials<'a>(items: impl Iterator<Item = &'a NeedItem>) -> impl Iterator<Item = &'a CredentialNeed> {
    items.filter_map(|item| if let Setting::Credential(need) = &item.setting { Some(need) } else { None })
}

fn overlap(a: &UrlPattern, b: &UrlPattern) -> bool {
    a.covers(b) || b.covers(a)
}

fn url_of(entry: &Value) -> Option<UrlPattern> {
    entry["url"].as_str()?.to_owned().try_into().ok()
}

fn as_table(entry: Value) -> Value {
    if entry.is_string() { json!({ "url": entry }) } else { entry }
}

fn as_written(mut entry: Value) -> Value {
    if entry.as_object().is_some_and(|table| table.len() == 1) { entry["url"].take() } else { entry }
}

fn list<'a>(grant: &'a mut Value, keys: &[&str]) -> &'a mut Vec<Value> {
    let value = keys.iter().fold(grant, |table, key| &mut table[key]);
    if !value.is_array() {
        *value = json!([]);
    }
    value.as_array_mut().expect("it was just made one")
}

fn add(list: &mut Vec<Value>, item: Value) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// Leaves out nulls, and lists and tables with nothing in them.
fn without_blanks(value: Value) -> Value {
    let Value::Object(table) = value else { return value };
    let is_blank = |value: &Value| value.is_null() || *value == json!([]) || *value == json!({});
    let members = table.into_iter().map(|(key, member)| (key, without_blanks(member)));
    members.filter(|(_, member)| !is_blank(member)).collect::<Map<_, _>>().into()
}
