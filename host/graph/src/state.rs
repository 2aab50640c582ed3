//! The state of a run: one ordered JSON object, read and written by dotted paths.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Fault, FaultKind};

/// How deeply values may nest. The journal's JSON parser stops at 128.
pub const MAX_DEPTH: usize = 100;

/// Cloning and branching cost the same whatever the size.
#[derive(Clone, Debug, Default)]
pub struct State {
    beneath: Option<Arc<State>>,
    own: Arc<IndexMap<String, Arc<Value>>>,
}

/// A path and the value to put there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Write(pub String, pub Arc<Value>);

impl Write {
    /// A write of this value.
    pub fn new(path: impl Into<String>, value: impl Into<Value>) -> Self {
        Self(path.into(), Arc::new(value.into()))
    }
}

/// Whether a path begins with one of the engine's own keys.
pub fn is_reserved(path: &str) -> bool {
    path.starts_with("__")
}

/// Refuses a value that would nest too deeply if it were placed `depth` levels down.
pub fn check_depth(value: &Value, depth: usize) -> Result<(), Fault> {
    match value {
        _ if depth > MAX_DEPTH => Err(Fault::new(
            FaultKind::InvalidInput,
            format!("a value is nested more than {MAX_DEPTH} levels deep; flatten it"),
        )),
        Value::Array(list) => list.iter().try_for_each(|item| check_depth(item, depth + 1)),
        Value::Object(object) => object.values().try_for_each(|item| check_depth(item, depth + 1)),
        _ => Ok(()),
    }
}

impl State {
    /// A state with these top-level keys.
    pub fn new(entries: impl IntoIterator<Item = (String, Value)>) -> Self {
        let own = entries.into_iter().map(|(key, value)| (key, Arc::new(value))).collect();
        Self { beneath: None, own: Arc::new(own) }
    }

    /// A private copy, to which writes add only what they change.
    pub fn branch(&self) -> Self {
        Self { beneath: Some(Arc::new(self.clone())), own: Arc::default() }
    }

    /// The value at `path`. `*` maps the rest of the path over a list, and `{first}` and `{last}`
    /// pick from one.
    pub fn get(&self, path: &str) -> Option<Cow<'_, Value>> {
        let (key, rest) = split(path);
        descend(self.top(key)?, rest)
    }

    /// Like [`State::get`], without copying a top-level value.
    pub fn share(&self, path: &str) -> Option<Arc<Value>> {
        match split(path) {
            (key, None) => self.top(key).cloned(),
            _ => self.get(path).map(|value| Arc::new(value.into_owned())),
        }
    }

    /// Makes a write, creating the objects on the way. If it is refused, nothing changes.
    pub fn apply(&mut self, Write(path, value): &Write) -> Result<(), Fault> {
        check_depth(value, path.matches('.').count() + 1)?;
        let (key, rest) = split(path);
        let Some(rest) = rest else {
            match Arc::make_mut(&mut self.own).get_mut(key) {
                Some(slot) => *slot = value.clone(),
                None => drop(Arc::make_mut(&mut self.own).insert(key.to_owned(), value.clone())),
            }
            return Ok(());
        };
        let inherited = self.beneath.as_ref().and_then(|beneath| beneath.top(key));
        let own = Arc::make_mut(&mut self.own);
        let top = own.entry(key.to_owned()).or_insert_with(|| inherited.cloned().unwrap_or_default());
        *rest.split('.').try_fold(Arc::make_mut(top), |parent, key| slot(parent, key, path))? =
            (**value).clone();
        Ok(())
    }

    /// The top-level entries in order, without the engine's own.
    pub fn visible(&self) -> IndexMap<&str, &Value> {
        let mut entries = self.beneath.as_ref().map(|beneath| beneath.visible()).unwrap_or_default();
        entries.extend(
            self.own.iter().filter(|(key, _)| !is_reserved(key)).map(|(key, value)| (&**key, &**value)),
        );
        entries
    }

    /// A copy of [`State::visible`].
    pub fn to_map(&self) -> Map<String, Value> {
        self.visible().into_iter().map(|(key, value)| (key.to_owned(), value.clone())).collect()
    }

    fn top(&self, key: &str) -> Option<&Arc<Value>> {
        self.own.get(key).or_else(|| self.beneath.as_ref()?.top(key))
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
        "*" => Some(Cow::Owned(
            members.map(|member| descend(member, rest).unwrap_or_default().into_owned()).collect(),
        )),
        "{first}" => descend(members.next()?, rest),
        "{last}" => descend(members.next_back()?, rest),
        _ => None,
    }
}

fn slot<'a>(parent: &'a mut Value, key: &str, path: &str) -> Result<&'a mut Value, Fault> {
    let refuse =
        |cause: String| Fault::new(FaultKind::InvalidInput, format!("cannot write `{path}`: {cause}"));
    match parent {
        Value::Null | Value::Object(_) => Ok(&mut parent[key]),
        Value::Array(list) => match key.parse::<usize>() {
            Ok(index) if index <= list.len() => {
                list.resize(list.len().max(index + 1), Value::Null);
                Ok(&mut list[index])
            }
            _ => {
                Err(refuse(format!("`{key}` is no place in a list; use a position from 0 to {}", list.len())))
            }
        },
        _ => Err(refuse(format!("what would hold `{key}` is not an object; write an object there first"))),
    }
}
