//! List items that may be written as a URL alone or as a table with a `url`.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Reads `"…"` as `{ url = "…" }`. Unlike an untagged enum, it keeps the errors of `T`.
pub(crate) struct UrlOrTable<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for UrlOrTable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(UrlOrTableVisitor(PhantomData)).map(Self)
    }
}

struct UrlOrTableVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for UrlOrTableVisitor<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a URL, or a table with a `url`")
    }

    fn visit_str<E: de::Error>(self, url: &str) -> Result<T, E> {
        T::deserialize(MapDeserializer::new(std::iter::once(("url", url))))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(table))
    }
}
