//! List items that may be written as a table, or as the text of its main key alone.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Reads `"…"` as `{ url = "…" }`. Unlike an untagged enum, it keeps the errors of `T`.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(transparent)]
pub(crate) struct UrlOrTable<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for UrlOrTable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        text_or_table("url", "a URL", deserializer).map(Self)
    }
}

/// Reads `"…"` as `{ KEY = "…" }`. `noun` says in an error what that text is.
pub(crate) fn text_or_table<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    key: &'static str,
    noun: &'static str,
    deserializer: D,
) -> Result<T, D::Error> {
    deserializer.deserialize_any(TextOrTable { key, noun, table: PhantomData })
}

struct TextOrTable<T> {
    key: &'static str,
    noun: &'static str,
    table: PhantomData<T>,
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for TextOrTable<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, or a table with a `{}`", self.noun, self.key)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        T::deserialize(MapDeserializer::new(std::iter::once((self.key, text))))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(table))
    }
}
