//! JSON to send, which borrows the conversation instead of copying it; and reading what comes back.

use std::borrow::Cow;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

/// An object of `"key": value` pairs. A value of `None` leaves its key out.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::json::Json::Object(vec![$(($key, $crate::json::Json::from($value))),*])
    };
}
pub(crate) use object;

pub(crate) enum Json<'a> {
    Absent,
    Text(Cow<'a, str>),
    Value(Cow<'a, Value>),
    Base64(&'a [u8]),
    DataUrl(&'a str, &'a [u8]),
    List(Vec<Json<'a>>),
    Object(Vec<(&'a str, Json<'a>)>),
}

impl<'a> Json<'a> {
    /// A list, left out if it is empty.
    pub fn list(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let items: Vec<_> = items.into_iter().map(Into::into).collect();
        if items.is_empty() { Self::Absent } else { Self::List(items) }
    }

    /// This object with the members of another, which replace any under the same keys.
    pub fn with(mut self, members: impl Into<Option<&'a Value>>) -> Self {
        if let (Self::Object(own), Some(Value::Object(members))) = (&mut self, members.into()) {
            own.retain(|(key, _)| !members.contains_key(*key));
            own.extend(members.iter().map(|(key, value)| (key.as_str(), value.into())));
        }
        self
    }

    /// Lays `options` over this object. Objects are merged member by member, and null removes a member.
    pub fn merge(&mut self, options: &'a Map<String, Value>) {
        let Self::Object(members) = self else { return };
        for (key, option) in options {
            let known = members.iter().position(|(name, _)| name == key);
            let position = known.unwrap_or_else(|| {
                members.push((key, Self::Absent));
                members.len() - 1
            });
            match (&mut members[position].1, option) {
                (member @ Self::Object(_), Value::Object(inner)) if !member.differs_in_type(inner) => {
                    member.merge(inner)
                }
                (member, Value::Object(inner)) => {
                    *member = object! {};
                    member.merge(inner);
                }
                (member, Value::Null) => *member = Self::Absent,
                (member, value) => *member = value.into(),
            }
        }
    }

    /// Objects of two types are two variants of a union, whose members do not mix.
    fn differs_in_type(&self, other: &Map<String, Value>) -> bool {
        let (Self::Object(members), Some(wanted)) = (self, other.get("type")) else { return false };
        members.iter().any(|member| matches!(member, ("type", Self::Text(own)) if wanted != &**own))
    }

    /// Adds a member to an object.
    pub fn insert(&mut self, key: &'a str, value: impl Into<Self>) {
        if let Self::Object(members) = self {
            members.push((key, value.into()));
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("all keys are strings")
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let base64 = |bytes| Base64Display::new(bytes, &BASE64_STANDARD);
        match self {
            Self::Absent => serializer.serialize_none(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Value(value) => value.serialize(serializer),
            Self::Base64(bytes) => serializer.collect_str(&base64(bytes)),
            Self::DataUrl(mime_type, bytes) => {
                serializer.collect_str(&format_args!("data:{mime_type};base64,{}", base64(bytes)))
            }
            Self::List(items) => items.serialize(serializer),
            Self::Object(members) => {
                let present = members.iter().filter(|(_, value)| !matches!(value, Self::Absent));
                serializer.collect_map(present.map(|(key, value)| (key, value)))
            }
        }
    }
}

macro_rules! convert {
    ($($source:ty => |$value:ident| $json:expr;)*) => {$(
        impl<'a> From<$source> for Json<'a> {
            fn from($value: $source) -> Self {
                $json
            }
        }
    )*};
}

convert! {
    &'a str => |text| Json::Text(text.into());
    &'a String => |text| Json::Text(text.into());
    String => |text| Json::Text(text.into());
    Cow<'a, str> => |text| Json::Text(text);
    &'a Value => |value| Json::Value(Cow::Borrowed(value));
    Value => |value| Json::Value(Cow::Owned(value));
    bool => |flag| Value::from(flag).into();
    u64 => |number| Value::from(number).into();
    f64 => |number| Value::from(number).into();
    Vec<Json<'a>> => |items| Json::List(items);
}

impl<'a, T: Into<Json<'a>>> From<Option<T>> for Json<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

/// Reading a provider's JSON, in which anything may be null, absent or of another type.
pub(crate) trait LenientJson {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    /// Takes a member out of an object.
    fn remove(&mut self, key: &str) -> Value;
    fn into_items(self) -> Vec<Value>;
    /// Extends a member that is a text or a list with a piece of the same sort, or else sets it.
    fn append(&mut self, key: &str, piece: Value);
    /// The sum of those of these members that are counts, if any is.
    fn count(&self, keys: &[&str]) -> Option<u64>;
}

impl LenientJson for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn remove(&mut self, key: &str) -> Value {
        self.as_object_mut().and_then(|members| members.shift_remove(key)).unwrap_or_default()
    }

    fn into_items(self) -> Vec<Value> {
        if let Value::Array(items) = self { items } else { Vec::new() }
    }

    fn append(&mut self, key: &str, piece: Value) {
        if piece.is_null() || !(self.is_object() || self.is_null()) {
            return;
        }
        match (&mut self[key], piece) {
            (Value::String(text), Value::String(piece)) => text.push_str(&piece),
            (Value::Array(items), Value::Array(piece)) => items.extend(piece),
            (member, piece) => *member = piece,
        }
    }

    fn count(&self, keys: &[&str]) -> Option<u64> {
        keys.iter().filter_map(|key| self[key].as_u64()).reduce(u64::saturating_add)
    }
}

/// Arguments as text, whether they came as JSON or as a string of it.
pub(crate) fn into_text(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        value => value.to_string(),
    }
}
