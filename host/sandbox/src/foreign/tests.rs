//! The mapping between JSON and component values, on random types.

use fastrand::Rng;
use serde_json::{Value, json};
use tenon_graph::Schema;
use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type, Val};

use super::docs::TypeDocs;
use super::schema::SchemaBuilder;
use super::values::{ValueReader, to_json};

const SCALARS: [&str; 13] =
    ["bool", "u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64", "f32", "f64", "char", "string"];

/// Compiles type definitions, each of which may name an earlier definition as `$tN`.
fn types(engine: &Engine, definitions: &[String]) -> Vec<Type> {
    let declare =
        |(n, definition)| format!(r#"(type $d{n} {definition}) (export "t{n}" (type $t{n} (eq $d{n})))"#);
    let declarations: String = definitions.iter().enumerate().map(declare).collect();
    let wat = format!(r#"(component (import "types" (instance {declarations})))"#);
    let component = Component::new(engine, wat::parse_str(wat).unwrap()).unwrap();
    let ty = |item| if let ComponentItem::Type(ty) = item { ty } else { panic!("it imports only types") };
    let import = component.component_type().get_import(engine, "types").unwrap().ty;
    let ComponentItem::ComponentInstance(instance) = import else { panic!("it imports an instance") };
    instance.exports(engine).map(|(_, export)| ty(export.ty)).collect()
}

fn definition(rng: &mut Rng, earlier: usize) -> String {
    let [a, b] = [(); 2].map(|()| match earlier > 0 && rng.bool() {
        true => format!("$t{}", rng.usize(..earlier)),
        false => rng.choice(SCALARS).unwrap().to_owned(),
    });
    match rng.u8(..11) {
        0 => format!("(list {a})"),
        1 => "(list u8)".to_owned(),
        2 | 3 => format!("(option {a})"),
        4 => format!("(tuple {a} {b})"),
        5 => format!(r#"(record (field "some" {a}) (field "two-words" {b}))"#),
        6 => format!(r#"(variant (case "none") (case "ok" {a}) (case "some" {b}))"#),
        7 => r#"(enum "none" "ok")"#.to_owned(),
        8 => r#"(flags "none" "ok" "some")"#.to_owned(),
        9 => format!("(result {a} (error {b}))"),
        _ => rng
            .choice(["(result)".to_owned(), format!("(result {a})"), format!("(result (error {b}))")])
            .unwrap(),
    }
}

fn value(rng: &mut Rng, ty: &Type) -> Val {
    let (random, boxed) =
        (rng.u64(..), |rng: &mut Rng, ty: Option<Type>| ty.map(|ty| Box::new(value(rng, &ty))));
    let bits = rng.choice([0, u64::MAX, 1 << 63, random, random]).unwrap();
    match ty {
        Type::Bool => Val::Bool(rng.bool()),
        Type::U8 => Val::U8(bits as u8),
        Type::S8 => Val::S8(bits as i8),
        Type::U16 => Val::U16(bits as u16),
        Type::S16 => Val::S16(bits as i16),
        Type::U32 => Val::U32(bits as u32),
        Type::S32 => Val::S32(bits as i32),
        Type::U64 => Val::U64(bits),
        Type::S64 => Val::S64(bits as i64),
        // Clearing this bit of the exponent keeps the floats finite.
        Type::Float32 => Val::Float32(f32::from_bits(bits as u32 & !(1 << 23))),
        Type::Float64 => Val::Float64(f64::from_bits(bits & !(1 << 52))),
        Type::Char => Val::Char(rng.char(..)),
        Type::String => Val::String((0..rng.u8(..4)).map(|_| rng.char(..)).collect()),
        Type::List(list) => Val::List((0..rng.u8(..4)).map(|_| value(rng, &list.ty())).collect()),
        Type::Tuple(tuple) => Val::Tuple(tuple.types().map(|ty| value(rng, &ty)).collect()),
        Type::Record(record) => {
            Val::Record(record.fields().map(|field| (field.name.to_owned(), value(rng, &field.ty))).collect())
        }
        Type::Variant(variant) => {
            let case = rng.choice(variant.cases()).unwrap();
            Val::Variant(case.name.to_owned(), boxed(rng, case.ty))
        }
        Type::Enum(cases) => Val::Enum(rng.choice(cases.names()).unwrap().to_owned()),
        Type::Flags(flags) => Val::Flags(flags.names().filter(|_| rng.bool()).map(str::to_owned).collect()),
        Type::Option(option) => Val::Option(boxed(rng, Some(option.ty()).filter(|_| random % 3 > 0))),
        Type::Result(result) if rng.bool() => Val::Result(Ok(boxed(rng, result.ok()))),
        Type::Result(result) => Val::Result(Err(boxed(rng, result.err()))),
        _ => unreachable!("no such type is made"),
    }
}

/// Replaces, adds or removes one random part of the value.
fn mutate(rng: &mut Rng, json: &mut Value) {
    let others =
        json!([null, true, -1, 256, 2.0, 0.5, "", "none", "ok", [], {}, {"some": null}, {"ok": null}]);
    let other = rng.choice(others.as_array().unwrap()).unwrap().clone();
    match (json, rng.u8(..6)) {
        (Value::Array(items), 0) => items.push(other),
        (Value::Array(items), 1) => drop(items.pop()),
        (Value::Array(items), 2..5) if !items.is_empty() => {
            let item = rng.choice(items).unwrap();
            mutate(rng, item);
        }
        (Value::Object(fields), 0) => drop(fields.insert("extra".to_owned(), other)),
        (Value::Object(fields), 1) => drop(fields.remove("some")),
        (Value::Object(fields), 2..5) if !fields.is_empty() => {
            let field = rng.choice(fields.values_mut()).unwrap();
            mutate(rng, field);
        }
        (json, _) => *json = other,
    }
}

fn schema_of(ty: &Type) -> Result<Value, &'static str> {
    SchemaBuilder::new(TypeDocs::default()).of_type(ty, 0)
}

fn read(json: &Value, ty: &Type) -> Result<Val, String> {
    ValueReader::with_memory_limit(1 << 20).read(json, ty)
}

#[test]
fn values_survive_json_and_the_schema_agrees_with_the_reader() {
    let (engine, mut refused) = (Engine::default(), 0);
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let definitions: Vec<_> = (0..8).map(|earlier| definition(rng, earlier)).collect();
        for ty in types(&engine, &definitions) {
            let schema = Schema::compile(&schema_of(&ty).unwrap()).unwrap();
            for _ in 0..10 {
                let original = value(rng, &ty);
                let mut json: Value = to_json(original.clone(), &ty).to_string().parse().unwrap();
                assert_eq!(schema.validate(&mut json, "it"), Ok(()), "seed {seed}");
                assert_eq!(read(&json, &ty), Ok(original), "seed {seed}: {json}");

                mutate(rng, &mut json);
                match (schema.validate(&mut json, "it"), read(&json, &ty)) {
                    (Ok(()), Ok(_)) => {}
                    (Err(_), Err(_)) => refused += 1,
                    // The schema does not check that a string is valid base64.
                    (Ok(()), Err(cause)) => {
                        assert!(cause.ends_with("base64"), "seed {seed}: {json}: {cause}")
                    }
                    (Err(fault), Ok(_)) => panic!("seed {seed}: the reader took what {fault}"),
                }
            }
        }
    }
    assert!(refused > 2000, "only {refused} mutations were refused");
}

#[test]
fn non_finite_floats_become_strings_and_f32_keeps_its_digits() {
    let spelt =
        [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.1].map(|it| to_json(Val::Float32(it), &Type::Float32));
    assert_eq!(json!(spelt), json!(["NaN", "Infinity", "-Infinity", 0.1]));
    assert_eq!(read(&json!(1e20), &Type::U64), Err("the integer is out of range".to_owned()));
}

#[test]
fn a_number_is_not_rounded_to_an_integer_or_to_infinity() {
    for (number, ty, expected) in [
        ("7302145598120334817.0", Type::U64, Ok(Val::U64(7_302_145_598_120_334_817))),
        ("1.5e3", Type::U16, Ok(Val::U16(1500))),
        ("1.0000000000000000001", Type::U8, Err("expected an integer")),
        ("1e999", Type::S64, Err("the integer is out of range")),
        ("1e39", Type::Float32, Err("the number is out of range")),
        ("1e999", Type::Float64, Err("the number is out of range")),
    ] {
        assert_eq!(read(&number.parse().unwrap(), &ty), expected.map_err(str::to_owned), "{number}");
    }
}

#[test]
fn deeply_nested_or_huge_types_get_no_schema() {
    let engine = Engine::default();
    let last = |count, next: fn(usize) -> String| {
        let definitions: Vec<_> = ["(list s8)".to_owned()].into_iter().chain((0..count).map(next)).collect();
        schema_of(&types(&engine, &definitions).pop().unwrap()).unwrap_err()
    };
    assert!(last(30, |n| format!("(list $t{n})")).contains("nest"));
    assert!(last(16, |n| format!("(tuple $t{n} $t{n})")).contains("4 MB"));
}
