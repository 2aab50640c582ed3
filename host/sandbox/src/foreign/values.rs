//! Converts between JSON and component values.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{Type, Val};

/// An error says what does not fit, and where.
type ReadResult<T> = Result<T, String>;

pub(super) struct ValueReader {
    /// How many more values fit in memory. Each byte of a `list<u8>` takes the host a whole `Val`.
    bytes_left: usize,
}

impl ValueReader {
    pub fn with_memory_limit(memory_bytes: usize) -> Self {
        Self { bytes_left: memory_bytes / size_of::<Val>() }
    }

    pub fn arguments(&mut self, function: &ComponentFunc, input: &Value) -> ReadResult<Vec<Val>> {
        Ok(self.fields(function.params().collect(), input)?.into_iter().map(|(_, value)| value).collect())
    }

    pub fn read(&mut self, json: &Value, ty: &Type) -> ReadResult<Val> {
        Ok(match ty {
            Type::Bool => Val::Bool(json.as_bool().ok_or("expected true or false")?),
            Type::U8 => Val::U8(integer(json)?),
            Type::S8 => Val::S8(integer(json)?),
            Type::U16 => Val::U16(integer(json)?),
            Type::S16 => Val::S16(integer(json)?),
            Type::U32 => Val::U32(integer(json)?),
            Type::S32 => Val::S32(integer(json)?),
            Type::U64 => Val::U64(integer(json)?),
            Type::S64 => Val::S64(integer(json)?),
            Type::Float32 => Val::Float32(finite(json, f32::is_finite)?),
            Type::Float64 => Val::Float64(finite(json, f64::is_finite)?),
            Type::Char => Val::Char(string(json)?.parse().map_err(|_| "expected one character")?),
            Type::String => Val::String(string(json)?.to_owned()),
            Type::List(list) if list.ty() == Type::U8 => self.bytes(string(json)?)?,
            Type::List(list) => Val::List(self.items(array(json)?, std::iter::repeat(list.ty()))?),
            Type::Tuple(tuple) if array(json)?.len() == tuple.types().len() => {
                Val::Tuple(self.items(array(json)?, tuple.types())?)
            }
            Type::Tuple(tuple) => return Err(format!("expected {} items", tuple.types().len())),
            Type::Record(record) => {
                Val::Record(self.fields(record.fields().map(|field| (field.name, field.ty)).collect(), json)?)
            }
            Type::Enum(cases) => Val::Enum(one_of(json, cases.names())?),
            Type::Flags(flags) => {
                let given = array(json)?;
                let set: Vec<_> =
                    flags.names().filter(|name| given.iter().any(|flag| flag == name)).collect();
                if set.len() < given.len() {
                    return Err("expected some of its names, each once".to_owned());
                }
                Val::Flags(set.into_iter().map(str::to_owned).collect())
            }
            Type::Option(_) if json.is_null() => Val::Option(None),
            Type::Option(option) => Val::Option(match (option.ty(), tagged(json)) {
                (inner @ Type::Option(_), Some(("some", some))) => self.payload("some", some, Some(inner))?,
                (Type::Option(_), _) => return Err("expected null or an object with `some`".to_owned()),
                (inner, _) => Some(Box::new(self.read(json, &inner)?)),
            }),
            Type::Result(result) => Val::Result(match tagged(json) {
                Some(("ok", value)) => Ok(self.payload("ok", value, result.ok())?),
                Some(("err", error)) => Err(self.payload("err", error, result.err())?),
                _ => return Err("expected an object with `ok` or with `err`".to_owned()),
            }),
            Type::Variant(variant) => {
                let (name, payload) =
                    tagged(json).unwrap_or((json.as_str().unwrap_or_default(), &Value::Null));
                let case =
                    variant.cases().find(|case| case.name == name && case.ty.is_some() == json.is_object());
                Val::Variant(
                    name.to_owned(),
                    self.payload(name, payload, case.ok_or("expected one of its cases")?.ty)?,
                )
            }
            _ => unreachable!("a function with such a type is no tool"),
        })
    }

    fn bytes(&mut self, base64: &str) -> ReadResult<Val> {
        let bytes = BASE64_STANDARD.decode(base64).map_err(|_| "expected base64")?;
        let left = self.bytes_left.checked_sub(bytes.len());
        self.bytes_left = left.ok_or("there are too many bytes; to allow more, raise `memory_mb`")?;
        Ok(Val::List(bytes.into_iter().map(Val::U8).collect()))
    }

    fn items(&mut self, items: &[Value], types: impl Iterator<Item = Type>) -> ReadResult<Vec<Val>> {
        let read = |(index, (item, ty))| self.read(item, &ty).map_err(|cause| format!("{index}: {cause}"));
        items.iter().zip(types).enumerate().map(read).collect()
    }

    /// A field that is absent is read as null.
    fn fields(&mut self, fields: Vec<(&str, Type)>, json: &Value) -> ReadResult<Vec<(String, Val)>> {
        let given = json.as_object().ok_or("expected an object")?;
        if given.len() > fields.iter().filter(|(name, _)| given.contains_key(*name)).count() {
            let names: Vec<_> = fields.iter().map(|(name, _)| *name).collect();
            return Err(format!("expected no fields but {}", names.join(", ")));
        }
        // Absent fields take memory too.
        let left = self.bytes_left.checked_sub(fields.len() - given.len());
        self.bytes_left = left.ok_or("there are too many fields; to allow more, raise `memory_mb`")?;
        let read = |(name, ty): (&str, Type)| {
            Ok((name.to_owned(), self.read(&json[name], &ty).map_err(|cause| format!("{name}: {cause}"))?))
        };
        fields.into_iter().map(read).collect()
    }

    fn payload(&mut self, tag: &str, json: &Value, ty: Option<Type>) -> ReadResult<Option<Box<Val>>> {
        match ty {
            Some(ty) => self.read(json, &ty).map(|value| Some(Box::new(value))),
            None if json.is_null() => Ok(None),
            None => Err("expected null".to_owned()),
        }
        .map_err(|cause| format!("{tag}: {cause}"))
    }
}

/// As in JSON Schema, `1.0` is an integer.
fn integer<T: TryFrom<i128>>(json: &Value) -> ReadResult<T> {
    let number = json.as_number().ok_or("expected an integer")?;
    let whole = number.as_i128().map_or_else(|| whole_number(json), Ok)?;
    Ok(whole.try_into().map_err(|_| "the integer is out of range")?)
}

/// Reads an integer that is written with a fraction or an exponent, or that exceeds 128 bits.
fn whole_number(json: &Value) -> ReadResult<i128> {
    let written = json.to_string();
    let before_point = written.split_once('.').and_then(|(whole, _)| whole.parse().ok());
    let nearest = json.as_f64().filter(|nearest| nearest.abs() <= u64::MAX as f64);
    let nearest = nearest.ok_or("the integer is out of range")?.to_string().parse().ok();
    let is_its_value = |whole: &i128| tenon_graph::is_same_value(json, &json!(whole));
    Ok([before_point, nearest].into_iter().flatten().find(is_its_value).ok_or("expected an integer")?)
}

/// The nearest float, which must not be infinity.
fn finite<T: FromStr + Copy>(json: &Value, is_finite: fn(T) -> bool) -> ReadResult<T> {
    let nearest = json.as_number().ok_or("expected a number")?.as_str().parse().ok();
    Ok(nearest.filter(|nearest| is_finite(*nearest)).ok_or("the number is out of range")?)
}

fn string(json: &Value) -> ReadResult<&str> {
    Ok(json.as_str().ok_or("expected a string")?)
}

fn array(json: &Value) -> ReadResult<&[Value]> {
    Ok(json.as_array().ok_or("expected a list")?)
}

fn one_of<'a>(json: &Value, mut names: impl Iterator<Item = &'a str>) -> ReadResult<String> {
    Ok(names.find(|name| json == name).ok_or("expected one of its names")?.to_owned())
}

fn tagged(json: &Value) -> Option<(&str, &Value)> {
    let (tag, payload) = json.as_object().filter(|object| object.len() == 1)?.iter().next()?;
    Some((tag, payload))
}

/// Converts an optional value, which becomes null if it is absent.
pub(super) fn payload_json(value: Option<Box<Val>>, ty: Option<Type>) -> Value {
    value.zip(ty).map_or(Value::Null, |(value, ty)| to_json(*value, &ty))
}

pub(super) fn to_json(value: Val, ty: &Type) -> Value {
    match (value, ty) {
        (Val::Bool(value), _) => value.into(),
        (Val::U8(number), _) => number.into(),
        (Val::S8(number), _) => number.into(),
        (Val::U16(number), _) => number.into(),
        (Val::S16(number), _) => number.into(),
        (Val::U32(number), _) => number.into(),
        (Val::S32(number), _) => number.into(),
        (Val::U64(number), _) => number.into(),
        (Val::S64(number), _) => number.into(),
        // Converting through text keeps 0.1 from becoming 0.10000000149011612.
        (Val::Float32(number), _) => float(number.to_string().parse().unwrap_or(number.into())),
        (Val::Float64(number), _) => float(number),
        (Val::Char(character), _) => character.to_string().into(),
        (Val::String(text) | Val::Enum(text) | Val::Variant(text, None), _) => text.into(),
        (Val::Flags(names), _) => names.into(),
        (Val::List(items), Type::List(list)) if list.ty() == Type::U8 => {
            let byte = |item| if let Val::U8(byte) = item { Some(byte) } else { None };
            BASE64_STANDARD.encode(items.into_iter().filter_map(byte).collect::<Vec<_>>()).into()
        }
        (Val::List(items), Type::List(list)) => {
            items.into_iter().map(|item| to_json(item, &list.ty())).collect()
        }
        (Val::Tuple(items), Type::Tuple(tuple)) => {
            items.into_iter().zip(tuple.types()).map(|(item, ty)| to_json(item, &ty)).collect()
        }
        (Val::Record(fields), Type::Record(record)) => {
            let fields = fields.into_iter().zip(record.fields());
            fields
                .map(|((name, value), field)| (name, to_json(value, &field.ty)))
                .collect::<Map<_, _>>()
                .into()
        }
        (Val::Option(Some(some)), Type::Option(option)) if matches!(option.ty(), Type::Option(_)) => {
            json!({ "some": to_json(*some, &option.ty()) })
        }
        (Val::Option(value), Type::Option(option)) => payload_json(value, Some(option.ty())),
        (Val::Result(Ok(value)), Type::Result(result)) => json!({ "ok": payload_json(value, result.ok()) }),
        (Val::Result(Err(error)), Type::Result(result)) => {
            json!({ "err": payload_json(error, result.err()) })
        }
        (Val::Variant(name, payload), Type::Variant(variant)) => {
            let ty = variant.cases().find(|case| case.name == name).and_then(|case| case.ty);
            json!({ name: payload_json(payload, ty) })
        }
        _ => unreachable!("a value has its type, and a function with any other type is no tool"),
    }
}

/// JSON has no number for the infinities and NaN, so they become strings.
fn float(number: f64) -> Value {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}
