//! Parses JSON, refusing repeated keys, and finds the offset of a value in the text.

use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::DocumentError;

pub(super) fn parse(text: &str) -> Result<Value, DocumentError> {
    serde_json::from_str::<UniqueKeys>(text).and_then(|_| crate::parse_json(text)).map_err(|error| {
        let position = format!(" at line {} column {}", error.line(), error.column());
        DocumentError {
            message: format!("this is not valid JSON: {}", error.to_string().trim_end_matches(&position)),
            help: "JSON takes double quotes, each key once, and no comments or trailing commas",
            line: error.line().max(1),
            column: error.column().max(1),
        }
    })
}

/// The byte offset of the value at `pointer` or, if that value is absent, of its nearest ancestor.
pub(super) fn offset_of(text: &str, pointer: &str) -> usize {
    let mut found = text.trim_start();
    for key in pointer.split('/').skip(1) {
        match member(found, &key.replace("~1", "/").replace("~0", "~")) {
            Some(member) => found = member,
            None => break,
        }
    }
    found.as_ptr().addr() - text.as_ptr().addr()
}

fn member<'a>(container: &'a str, key: &str) -> Option<&'a str> {
    let member = if container.starts_with('[') {
        *serde_json::from_str::<Vec<&RawValue>>(container).ok()?.get(key.parse::<usize>().ok()?)?
    } else {
        *serde_json::from_str::<HashMap<String, &RawValue>>(container).ok()?.get(key)?
    };
    Some(member.get())
}

/// Accepts any JSON whose objects name each key once.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($scalar:ty)),*) => {
        $(fn $visit<E>(self, _: $scalar) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    accept!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self, A::Error> {
        while list.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some(key) = object.next_key::<String>()? {
            if let Some(key) = keys.replace(key) {
                return Err(de::Error::custom(format!("the key `{key}` appears twice")));
            }
            object.next_value::<Self>()?;
        }
        Ok(self)
    }
}
