//! Finding a NaN or an infinity, which serde_json would write as `null`.

use std::fmt::{self, Display};

use serde::ser::{self, Serialize};

/// Fails at the first number in `value` that JSON cannot hold.
pub fn check(value: &(impl Serialize + ?Sized)) -> Result<(), Found> {
    value.serialize(Search::default())
}

#[derive(Debug)]
pub struct Found {
    what: String,
    /// The keys that lead to it, innermost first.
    path: Vec<String>,
}

impl Display for Found {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let path: Vec<_> = self.path.iter().rev().map(String::as_str).collect();
        let place = if path.is_empty() { "the value".into() } else { format!("`{}`", path.join(".")) };
        write!(formatter, "{place} is {}; check the arithmetic that gave it, or write `None`", self.what)
    }
}

impl std::error::Error for Found {}

impl ser::Error for Found {
    fn custom<T: Display>(what: T) -> Self {
        Self { what: what.to_string(), path: Vec::new() }
    }
}

fn check_member(key: impl FnOnce() -> String, value: &(impl Serialize + ?Sized)) -> Result<(), Found> {
    check(value).map_err(|mut found| {
        found.path.push(key());
        found
    })
}

/// A serializer that writes nothing.
#[derive(Default)]
struct Search {
    /// How many members it has seen.
    count: usize,
}

impl Search {
    fn item(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), Found> {
        self.count += 1;
        check_member(|| (self.count - 1).to_string(), value)
    }
}

macro_rules! accept {
    ($made:ty: $($method:ident($($argument:ty),*)),*) => {
        $(fn $method(self, $(_: $argument),*) -> Result<$made, Found> { Ok(<$made>::default()) })*
    };
}

type Name = &'static str;

impl ser::Serializer for Search {
    type Ok = ();
    type Error = Found;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    accept!((): serialize_bool(bool), serialize_char(char), serialize_str(&str), serialize_bytes(&[u8]),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128),
        serialize_none(), serialize_unit(), serialize_unit_struct(Name), serialize_unit_variant(Name, u32, Name));
    accept!(Self: serialize_seq(Option<usize>), serialize_map(Option<usize>), serialize_tuple(usize),
        serialize_tuple_struct(Name, usize), serialize_tuple_variant(Name, u32, Name, usize),
        serialize_struct(Name, usize), serialize_struct_variant(Name, u32, Name, usize));

    fn serialize_f32(self, number: f32) -> Result<(), Found> {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result<(), Found> {
        match number {
            _ if number.is_finite() => Ok(()),
            _ => Err(ser::Error::custom(if number.is_nan() { "NaN" } else { "infinite" })),
        }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Found> {
        check(value)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Result<(), Found> {
        check(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        variant: Name,
        value: &T,
    ) -> Result<(), Found> {
        check_member(|| variant.into(), value)
    }
}

macro_rules! compound {
    ($kind:ident { $($method:item)* }) => {
        impl ser::$kind for Search {
            type Ok = ();
            type Error = Found;

            $($method)*

            fn end(self) -> Result<(), Found> {
                Ok(())
            }
        }
    };
    (lists: $($kind:ident.$method:ident),*) => {$(compound!($kind {
        fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Found> {
            self.item(value)
        }
    });)*};
    (records: $($kind:ident),*) => {$(compound!($kind {
        fn serialize_field<T: Serialize + ?Sized>(&mut self, key: Name, value: &T) -> Result<(), Found> {
            check_member(|| key.into(), value)
        }
    });)*};
}

compound!(lists: SerializeSeq.serialize_element, SerializeTuple.serialize_element,
    SerializeTupleStruct.serialize_field, SerializeTupleVariant.serialize_field);
compound!(records: SerializeStruct, SerializeStructVariant);
compound!(SerializeMap {
    fn serialize_entry<K: Serialize + ?Sized, T: Serialize + ?Sized>(&mut self, key: &K, value: &T) -> Result<(), Found> {
        check_member(|| serde_json::to_string(key).unwrap_or_default().trim_matches('"').into(), value)
    }

    fn serialize_key<T: Serialize + ?Sized>(&mut self, _: &T) -> Result<(), Found> {
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Found> {
        self.item(value)
    }
});
