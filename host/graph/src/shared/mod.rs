//! Values that the state, the journal and events share without copying or parsing them.

mod scan;
#[cfg(test)]
mod tests;

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use indexmap::IndexMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};
use tenon_base::{Fault, lock};

use self::scan::{Doubles, Scanned, scan};
use crate::{FileEntry, MAX_DEPTH, check_depth, parse_guest_value, size_of_value};

/// A shorter text is parsed at once, since keeping it would save too little.
const LARGE_TEXT_BYTES: usize = 4 << 10;
/// A value that takes less memory is cheap to serialize again.
const LARGE_VALUE_BYTES: usize = 16 << 10;

/// The JSON text of a large value. The box lets a weak reference outlive the text's memory.
pub type JsonText = Arc<Box<RawValue>>;

/// An object whose members are shared.
pub type SharedMap = IndexMap<String, SharedValue>;

/// A JSON value that is cloned in constant time.
///
/// A large value that arrives as text stays text until it is dereferenced, so passing it to a guest or to the
/// journal parses nothing. That text is exactly what serializing the parsed value gives.
#[derive(Clone)]
pub struct SharedValue(Arc<Forms>);

#[derive(Default)]
struct Forms {
    parsed: OnceLock<Value>,
    text: Mutex<SharedText>,
    size: OnceLock<usize>,
    /// The value is known to be storable at any depth below this one.
    checked_depths: AtomicUsize,
}

/// Only one form counts against a run's memory, so a parsed value does not keep its text alive.
#[derive(Default)]
struct SharedText {
    kept: Option<JsonText>,
    lent: Weak<Box<RawValue>>,
}

impl SharedValue {
    /// Like [`parse_guest_value`], but a large value is only checked.
    pub fn from_guest(json: &str, not_json: fn(serde_json::Error) -> Fault) -> Result<Self, Fault> {
        if json.len() >= LARGE_TEXT_BYTES
            && let Ok(text) = serde_json::from_str::<&RawValue>(json)
            && let Some(scanned) = scan(text.get(), Doubles::Shortened)
        {
            return Ok(Self::unparsed(scanned, || text.to_owned()));
        }
        parse_guest_value(json, not_json).map(Self::from)
    }

    fn unparsed(Scanned { rewritten, size, nesting }: Scanned, text: impl FnOnce() -> Box<RawValue>) -> Self {
        let valid = |json| RawValue::from_string(json).expect("a scan rewrites JSON as JSON");
        let text = Arc::new(rewritten.map_or_else(text, valid));
        Self(Arc::new(Forms {
            parsed: OnceLock::new(),
            text: Mutex::new(SharedText { lent: Arc::downgrade(&text), kept: Some(text) }),
            size: size.into(),
            checked_depths: (MAX_DEPTH + 1 - nesting).into(),
        }))
    }

    /// The members of `map`, each as a shared value.
    pub fn share_all(map: Map<String, Value>) -> SharedMap {
        map.into_iter().map(|(key, value)| (key, value.into())).collect()
    }

    /// A parsed copy of `map`.
    pub fn copy_all(map: &SharedMap) -> Map<String, Value> {
        map.iter().map(|(key, value)| (key.clone(), Value::clone(value))).collect()
    }

    /// Whether the value has been parsed.
    pub fn is_parsed(&self) -> bool {
        self.0.parsed.get().is_some()
    }

    /// Like [`size_of_value`]. It is the same whether or not the value has been parsed.
    pub fn size(&self) -> usize {
        *self.0.size.get_or_init(|| size_of_value(self))
    }

    /// Like [`check_depth`], without reading the value again.
    pub fn check_depth(&self, depth: usize) -> Result<(), Fault> {
        if depth >= self.0.checked_depths.load(Ordering::Relaxed) {
            check_depth(self, depth)?;
            self.0.checked_depths.fetch_max(depth + 1, Ordering::Relaxed);
        }
        Ok(())
    }

    /// The value if it is a string. Any other value stays unparsed.
    pub fn as_str(&self) -> Option<&str> {
        let is_other = self.known_text().is_some_and(|text| !text.get().starts_with('"'));
        if is_other { None } else { Value::as_str(self) }
    }

    /// Like [`FileEntry::all_in`]. A value without entries stays unparsed.
    pub fn files(&self) -> Vec<FileEntry> {
        let lacks_key =
            |text: JsonText| memchr::memmem::find(text.get().as_bytes(), b"\"storage_key\"").is_none();
        if self.known_text().is_some_and(lacks_key) { Vec::new() } else { FileEntry::all_in(self) }
    }

    /// The value as JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("keys are text")
    }

    /// Serializes a large value now, and keeps the text for every use until [`SharedValue::lend_text`].
    pub fn keep_text(&self) {
        let text = self.lend_text();
        lock(&self.0.text).kept = text;
    }

    /// The text of a large value. While the caller holds it, serializing the value writes this very slice.
    pub fn lend_text(&self) -> Option<JsonText> {
        if self.is_parsed() && self.size() < LARGE_VALUE_BYTES {
            return None;
        }
        let text =
            self.known_text().unwrap_or_else(|| Arc::new(to_raw_value(&**self).expect("keys are text")));
        if self.is_parsed() {
            *lock(&self.0.text) = SharedText { kept: None, lent: Arc::downgrade(&text) };
        }
        Some(text)
    }

    /// The value, which is copied only if it is shared.
    pub fn into_value(mut self) -> Value {
        self.make_mut().take()
    }

    /// The value for changing. It is copied first if it is shared.
    pub(crate) fn make_mut(&mut self) -> &mut Value {
        let value = Self::deref(self);
        if Arc::strong_count(&self.0) > 1 {
            *self = value.clone().into();
        }
        let forms = Arc::get_mut(&mut self.0).expect("the value is not shared");
        *forms = Forms { parsed: std::mem::take(&mut forms.parsed), ..Forms::default() };
        forms.parsed.get_mut().expect("the value has been parsed")
    }

    fn known_text(&self) -> Option<JsonText> {
        lock(&self.0.text).lent.upgrade()
    }
}

impl Deref for SharedValue {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.0.parsed.get_or_init(|| {
            let text = lock(&self.0.text).kept.take().expect("an unparsed value keeps its text");
            serde_json::from_str(text.get()).expect("the text has passed a scan")
        })
    }
}

impl From<Value> for SharedValue {
    fn from(value: Value) -> Self {
        Self(Arc::new(Forms { parsed: value.into(), ..Forms::default() }))
    }
}

impl Default for SharedValue {
    fn default() -> Self {
        Value::Null.into()
    }
}

impl PartialEq for SharedValue {
    fn eq(&self, other: &Self) -> bool {
        let texts = || self.known_text().zip(other.known_text());
        Arc::ptr_eq(&self.0, &other.0)
            || texts().is_some_and(|(own, other)| own.get() == other.get())
            || **self == **other
    }
}

impl std::fmt::Debug for SharedValue {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.to_json())
    }
}

impl Serialize for SharedValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.known_text() {
            Some(text) => text.serialize(serializer),
            None => Value::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for SharedValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(deserializer)?;
        let is_large = text.get().len() >= LARGE_TEXT_BYTES;
        match is_large.then(|| scan(text.get(), Doubles::Kept)).flatten() {
            Some(scanned) => Ok(Self::unparsed(scanned, || text)),
            None => serde_json::from_str::<Value>(text.get()).map(Self::from).map_err(D::Error::custom),
        }
    }
}
