//! Derives JSON Schemas from WIT types. The schemas describe the JSON that `values` accepts.

use serde_json::{Map, Value, json};
use wasmtime::component::Type;
use wasmtime::component::types::ComponentFunc;

use super::docs::{TypeDocs, text};

const MAX_DEPTH: usize = 20;
/// The limit for all of a component's schemas. Types that repeat each other can expand exponentially.
const MAX_BYTES: usize = 4 << 20;
const NODE_BYTES: usize = 64;

/// An error says why a function cannot be a tool.
type SchemaResult = Result<Value, &'static str>;

pub(super) struct SchemaBuilder<'a> {
    docs: TypeDocs<'a>,
    bytes_left: usize,
}

impl<'a> SchemaBuilder<'a> {
    pub fn new(docs: TypeDocs<'a>) -> Self {
        Self { docs, bytes_left: MAX_BYTES }
    }

    /// The schemas of the function's parameters, as an object, and of what it returns when it succeeds.
    pub fn of_function(&mut self, function: &ComponentFunc) -> Result<(Value, Option<Value>), &'static str> {
        let mut schema_of = |ty: Option<Type>| ty.map(|ty| self.of_type(&ty, 0)).transpose();
        let output = match function.results().next() {
            Some(Type::Result(result)) => schema_of(result.err()).and(schema_of(result.ok()))?,
            other => schema_of(other)?,
        };
        Ok((self.object(function.params(), &Value::Null, 0)?, output))
    }

    pub fn of_type(&mut self, ty: &Type, depth: usize) -> SchemaResult {
        if depth == MAX_DEPTH {
            return Err("its types nest more than 20 deep");
        }
        let (docs, inner) = (self.docs.of(ty), depth + 1);
        self.spend(super::docs::member_names(ty).iter().map(|name| name.len() + NODE_BYTES).sum())?;
        let mut schema = match ty {
            Type::Bool => json!({ "type": "boolean" }),
            Type::U8 => integer(u8::MIN, u8::MAX),
            Type::S8 => integer(i8::MIN, i8::MAX),
            Type::U16 => integer(u16::MIN, u16::MAX),
            Type::S16 => integer(i16::MIN, i16::MAX),
            Type::U32 => integer(u32::MIN, u32::MAX),
            Type::S32 => integer(i32::MIN, i32::MAX),
            // Upper bounds beyond 2^53 tell a model nothing, and not every provider can read them.
            Type::U64 => json!({ "type": "integer", "minimum": 0 }),
            Type::S64 => json!({ "type": "integer" }),
            Type::Float32 | Type::Float64 => json!({ "type": "number" }),
            Type::Char => json!({ "type": "string", "minLength": 1, "maxLength": 1 }),
            Type::String => json!({ "type": "string" }),
            Type::List(list) if list.ty() == Type::U8 => {
                json!({ "type": "string", "description": "Bytes, in base64" })
            }
            Type::List(list) => json!({ "type": "array", "items": self.of_type(&list.ty(), inner)? }),
            Type::Tuple(tuple) => {
                let items =
                    tuple.types().map(|ty| self.of_type(&ty, inner)).collect::<Result<Vec<_>, _>>()?;
                json!({ "type": "array", "minItems": items.len(), "maxItems": items.len(), "prefixItems": items })
            }
            Type::Record(record) => {
                self.object(record.fields().map(|field| (field.name, field.ty)), docs, inner)?
            }
            Type::Enum(cases) => self.names(cases.names().collect(), docs)?,
            Type::Flags(flags) => {
                json!({ "type": "array", "items": self.names(flags.names().collect(), docs)?, "uniqueItems": true })
            }
            Type::Option(option) => {
                let some = self.of_type(&option.ty(), inner)?;
                let some = if matches!(option.ty(), Type::Option(_)) { tagged("some", some) } else { some };
                json!({ "anyOf": [some, { "type": "null" }] })
            }
            Type::Result(result) => {
                let mut side = |ty: Option<Type>| {
                    ty.map_or(Ok(json!({ "type": "null" })), |ty| self.of_type(&ty, inner))
                };
                json!({ "anyOf": [tagged("ok", side(result.ok())?), tagged("err", side(result.err())?)] })
            }
            Type::Variant(variant) => {
                let mut cases = Vec::new();
                for case in variant.cases() {
                    let mut schema = match &case.ty {
                        Some(payload) => tagged(case.name, self.of_type(payload, inner)?),
                        None => json!({ "type": "string", "enum": [case.name] }),
                    };
                    self.describe(&mut schema, text(&docs["items"][case.name]))?;
                    cases.push(schema);
                }
                json!({ "anyOf": cases })
            }
            Type::Own(_) | Type::Borrow(_) => {
                return Err("it takes or returns a resource, which cannot outlive a call");
            }
            Type::Future(_) | Type::Stream(_) | Type::ErrorContext => {
                return Err("it takes or returns a stream or a future");
            }
            Type::Map(_) | Type::FixedLengthList(_) => {
                return Err("it takes or returns a map or a list of fixed length");
            }
        };
        self.describe(&mut schema, text(&docs["docs"]))?;
        Ok(schema)
    }

    fn object<'n>(
        &mut self,
        fields: impl Iterator<Item = (&'n str, Type)>,
        docs: &Value,
        depth: usize,
    ) -> SchemaResult {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (name, ty) in fields {
            let mut schema = self.of_type(&ty, depth)?;
            self.describe(&mut schema, text(&docs["items"][name]))?;
            properties.insert(name.to_owned(), schema);
            required.extend((!matches!(ty, Type::Option(_))).then_some(name));
        }
        Ok(
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false }),
        )
    }

    fn names(&mut self, names: Vec<&str>, docs: &Value) -> SchemaResult {
        let mut schema = json!({ "type": "string", "enum": names });
        let explained =
            names.iter().map(|name| (name, text(&docs["items"][name]))).filter(|(_, text)| !text.is_empty());
        let lines: Vec<_> = explained.map(|(name, text)| format!("{name}: {text}")).collect();
        self.describe(&mut schema, lines.join("\n")).map(|()| schema)
    }

    /// Puts `text` before any description that the schema has.
    fn describe(&mut self, schema: &mut Value, text: String) -> Result<(), &'static str> {
        self.spend(text.len() + NODE_BYTES)?;
        if !text.is_empty() {
            let earlier = schema["description"].as_str().map(|earlier| format!("\n{earlier}"));
            schema["description"] = (text + &earlier.unwrap_or_default()).into();
        }
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), &'static str> {
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
        if self.bytes_left > 0 { Ok(()) } else { Err("the component's schemas would exceed 4 MB") }
    }
}

fn integer<T: Into<i64>>(least: T, most: T) -> Value {
    json!({ "type": "integer", "minimum": least.into(), "maximum": most.into() })
}

fn tagged(tag: &str, payload: Value) -> Value {
    json!({ "type": "object", "properties": { tag: payload }, "required": [tag], "additionalProperties": false })
}
