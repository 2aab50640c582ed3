//! The state of a run: one ordered JSON object, read and written by dotted paths.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenon_base::{Fault, FaultKind, fault};

use crate::json::check_key;
use crate::{SharedMap, SharedValue, size_of_value};

/// How deeply values may nest. The journal's JSON parser stops at 128.
pub const MAX_DEPTH: usize = 100;
/// As the last key of a write's path, this marker appends to a list or a string.
pub const APPEND: &str = "{append}";
/// How much memory the writes to one state may take.
pub const MAX_GROWTH_BYTES: usize = 512 << 20;
/// Limits the path after a `*`, which is looked up once for each member.
const MAX_MAPPED_PATH_BYTES: usize = 512;

/// A run's state. Cloning and branching take constant time.
#[derive(Clone, Debug, Default)]
pub struct State {
    parent: Option<Arc<State>>,
    own: Arc<SharedMap>,
    /// The size of the initial entries.
    initial: usize,
    /// The size of the written values, minus the size of the values that they replaced.
    growth: usize,
    /// The size of the parent's values that writes have copied or replaced.
    shadowed: usize,
}

/// A path and the value to put there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Write(pub String, pub SharedValue);

impl Write {
    /// A write of this value.
    pub fn new(path: impl Into<String>, value: impl Into<Value>) -> Self {
        Self(path.into(), SharedValue::from(value.into()))
    }
}

/// Whether a path begins with one of the engine's own keys.
pub fn is_reserved(path: &str) -> bool {
    path.starts_with("__")
}

/// Refuses a value that would nest too deeply if it were placed `depth` levels down, or that could not
/// be stored.
pub fn check_depth(value: &Value, depth: usize) -> Result<(), Fault> {
    match value {
        _ if depth > MAX_DEPTH => Err(fault!(
            InvalidInput, "a value is nested more than {MAX_DEPTH} levels deep"; "flatten it"
        )),
        Value::Array(list) => list.iter().try_for_each(|item| check_depth(item, depth + 1)),
        Value::Object(object) => object
            .iter()
            .try_for_each(|(key, item)| check_key(key).and_then(|()| check_depth(item, depth + 1))),
        _ => Ok(()),
    }
}

impl State {
    /// A state with these top-level keys.
    pub fn new(entries: impl IntoIterator<Item = (String, impl Into<SharedValue>)>) -> Self {
        let own: SharedMap = entries.into_iter().map(|(key, value)| (key, value.into())).collect();
        let initial = crate::size_of_shared(&own);
        Self { own: Arc::new(own), initial, ..Self::default() }
    }

    /// A copy-on-write branch, which stores only the top-level keys that are written to it.
    pub fn branch(&self) -> Self {
        Self { parent: Some(Arc::new(self.clone())), growth: self.growth, ..Self::default() }
    }

    /// Estimates the memory that writes have added, without what is shared with the parent state.
    pub fn added_bytes(&self) -> usize {
        (self.growth + self.shadowed).saturating_sub(self.parent.as_ref().map_or(0, |parent| parent.growth))
    }

    /// Estimates the memory of the initial entries and the writes together.
    pub fn held_bytes(&self) -> usize {
        self.initial + self.added_bytes()
    }

    /// The value at `path`. `*` maps the rest of the path over a list, and `{first}` and `{last}`
    /// pick from one.
    pub fn get(&self, path: &str) -> Option<Cow<'_, Value>> {
        let (key, rest) = split(path);
        // The caller's own state may have a key with dots in it.
        self.top(key)
            .and_then(|top| descend(top, rest))
            .or_else(|| Some(Cow::Borrowed(&**self.top(rest.and(Some(path))?)?)))
    }

    /// Like [`State::get`], without copying or parsing a top-level value.
    pub fn get_shared(&self, path: &str) -> Option<SharedValue> {
        match split(path) {
            (key, None) => self.top(key).cloned(),
            _ => self.get(path).map(|value| value.into_owned().into()),
        }
    }

    /// Like [`State::get`], as JSON. A top-level value is not parsed for this.
    pub fn json_at(&self, path: &str) -> Option<String> {
        match split(path) {
            (key, None) => self.top(key).map(SharedValue::to_json),
            _ => self.get(path).map(|value| serde_json::to_string(&value).expect("keys are text")),
        }
    }

    /// Applies a write, creating any missing parent objects. A refused write changes nothing.
    pub fn apply(&mut self, write: &Write) -> Result<(), Fault> {
        self.check(write).map(|()| self.apply_unchecked(write))
    }

    /// Applies all of the writes, or none.
    pub fn apply_all(&mut self, writes: &[Write]) -> Result<(), Fault> {
        if let [write] = writes {
            return self.apply(write);
        } else if !writes.is_empty() {
            let mut draft = crate::StateDraft::new(self);
            writes.iter().try_for_each(|write| draft.write(write.clone()))?;
        }
        writes.iter().for_each(|write| self.apply_unchecked(write));
        Ok(())
    }

    pub(crate) fn check(&self, Write(path, value): &Write) -> Result<(), Fault> {
        let refuse = |kind, cause: &str| Err(Fault::new(kind, format!("cannot write `{path}`: {cause}")));
        let invalid = |cause: &str| refuse(FaultKind::InvalidInput, cause);
        value.check_depth(path.bytes().filter(|byte| *byte == b'.').count() + 1)?;
        path.split('.').try_for_each(check_key)?;
        if self.growth + value.size() > MAX_GROWTH_BYTES {
            return refuse(FaultKind::OutputLimit, "the state would take more than 512 MB; keep less in it");
        }
        let (key, rest) = split(path);
        let Some(rest) = rest else { return Ok(()) };
        let mut parent = self.top(key).map(|top| &**top);
        for key in rest.split('.') {
            parent = match (parent, key.parse::<usize>()) {
                (None | Some(Value::Null), _) => None,
                (Some(Value::Array(_)), _) if key == APPEND => None,
                (Some(Value::String(_)), _)
                    if rest.ends_with(APPEND) && key == APPEND && value.is_string() =>
                {
                    None
                }
                (Some(Value::Object(object)), _) if key != APPEND => object.get(key),
                (Some(Value::Array(list)), Ok(index)) if index <= list.len() => list.get(index),
                (Some(Value::Array(list)), _) => {
                    let end = list.len();
                    return invalid(&format!("`{key}` is not a list index; use a position from 0 to {end}"));
                }
                _ if key == APPEND => return invalid("you can append only to a list, or text to text"),
                _ => {
                    return invalid(&format!(
                        "the parent of `{key}` is not an object; write an object there first"
                    ));
                }
            };
        }
        Ok(())
    }

    /// Applies a write that [`State::check`] has accepted.
    pub(crate) fn apply_unchecked(&mut self, Write(path, value): &Write) {
        let ((key, rest), own) = (split(path), Arc::make_mut(&mut self.own));
        let index = own.get_index_of(key).unwrap_or_else(|| {
            let inherited = self.parent.as_ref().and_then(|parent| parent.top(key)).cloned();
            self.shadowed += inherited.as_ref().map_or(0, SharedValue::size);
            own.insert_full(key.to_owned(), inherited.unwrap_or_default()).0
        });
        let replaced = match rest {
            None => std::mem::replace(&mut own[index], value.clone()).size(),
            Some(rest) => match (rest.split('.').fold(own[index].make_mut(), slot), &**value) {
                (Value::String(text), Value::String(more)) if rest.ends_with(APPEND) => {
                    text.push_str(more);
                    0
                }
                (slot, value) => size_of_value(&std::mem::replace(slot, value.clone())),
            },
        };
        self.growth = (self.growth + value.size()).saturating_sub(replaced);
    }

    /// The top-level entries in order, without the engine's own.
    pub fn visible(&self) -> IndexMap<&str, &Value> {
        let mut entries = self.parent.as_ref().map(|parent| parent.visible()).unwrap_or_default();
        entries.extend(
            self.own.iter().filter(|(key, _)| !is_reserved(key)).map(|(key, value)| (&**key, &**value)),
        );
        entries
    }

    /// A copy of [`State::visible`].
    pub fn to_map(&self) -> Map<String, Value> {
        self.visible().into_iter().map(|(key, value)| (key.to_owned(), value.clone())).collect()
    }

    /// Like [`State::to_map`], but copies only the values that are shared.
    pub fn into_map(self) -> Map<String, Value> {
        if self.parent.is_some() {
            return self.to_map();
        }
        let visible = Arc::unwrap_or_clone(self.own).into_iter().filter(|(key, _)| !is_reserved(key));
        visible.map(|(key, value)| (key, value.into_value())).collect()
    }

    fn top(&self, key: &str) -> Option<&SharedValue> {
        self.own.get(key).or_else(|| self.parent.as_ref()?.top(key))
    }
}

fn split(path: &str) -> (&str, Option<&str>) {
    path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest)))
}

fn descend<'a>(value: &'a Value, path: Option<&str>) -> Option<Cow<'a, Value>> {
    let Some((key, rest)) = path.map(split) else { return Some(Cow::Borrowed(value)) };
    if let Some(member) = value.get(key) {
        return descend(member, rest);
    }
    if let (Value::Array(list), Ok(index)) = (value, key.parse::<usize>()) {
        return descend(list.get(index)?, rest);
    }
    let mut members: Box<dyn DoubleEndedIterator<Item = &Value>> = match value {
        Value::Array(list) => Box::new(list.iter()),
        Value::Object(object) => Box::new(object.values()),
        _ => return None,
    };
    match key {
        "*" if rest.is_none_or(|rest| rest.len() <= MAX_MAPPED_PATH_BYTES) => Some(Cow::Owned(
            members.map(|member| descend(member, rest).unwrap_or_default().into_owned()).collect(),
        )),
        "{first}" => descend(members.next()?, rest),
        "{last}" => descend(members.next_back()?, rest),
        _ => None,
    }
}

/// The slot for `key` in `parent`, created if it is missing. Appending to a string returns the string.
fn slot<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    if parent.is_null() && key == APPEND {
        *parent = Value::Array(Vec::new());
    }
    match parent {
        Value::Array(list) => {
            let index = key.parse().unwrap_or(list.len()).min(list.len());
            list.resize(list.len().max(index + 1), Value::Null);
            &mut list[index]
        }
        Value::Null | Value::Object(_) => &mut parent[key],
        _ => parent,
    }
}
