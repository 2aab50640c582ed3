//! Typed values to and from the JSON text that crosses to the host.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Number, Value};

use crate::{Error, finite};

/// A value as JSON. NaN and infinity are errors.
pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<String, Error> {
    let unwritable = |cause: &dyn Display| Error::guest(format_args!("cannot write JSON: {cause}"));
    let json = serde_json::to_string(value).map_err(|cause| unwritable(&cause))?;
    if json.contains("null") {
        finite::check(value).map_err(|cause| unwritable(&cause))?;
    }
    Ok(json)
}

/// `source` says where the text came from, should it not fit `T`.
pub fn decode<T: DeserializeOwned>(text: &str, source: impl Display) -> Result<T, Error> {
    parse(text).map_err(|error| Error::guest(format_args!("cannot read {source}: {error}")))
}

/// A value from JSON.
///
/// With exact numbers, serde's `flatten`, `tag` and `untagged` read a float only from a [`Value`] that
/// holds its shortest spelling. So a text that may have a float goes by way of one.
pub fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let is_float = |pair: &[u8]| pair[0].is_ascii_digit() && matches!(pair[1], b'.' | b'e' | b'E');
    if !text.as_bytes().windows(2).any(is_float) {
        return serde_json::from_str(text);
    }
    let mut value = serde_json::from_str(text)?;
    shorten_floats(&mut value);
    serde_json::from_value(value)
}

fn shorten_floats(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(shorten_floats),
        Value::Object(members) => members.values_mut().for_each(shorten_floats),
        Value::Number(number) if number.is_f64() => {
            let Some(shortest) = number.as_f64().and_then(Number::from_f64) else { return };
            if *number != shortest && significant_digits(number) == significant_digits(&shortest) {
                *number = shortest;
            }
        }
        _ => {}
    }
}

fn significant_digits(number: &Number) -> String {
    let text = number.to_string();
    let mantissa = text.split('e').next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;

    use super::*;

    #[test]
    fn a_value_keeps_every_digit() {
        let json = "[123456789012345678901234567890,0.12345678901234567890123,1e-999,2.5]";
        assert_eq!(encode(&parse::<Value>(json).unwrap()).unwrap(), json);
    }

    #[test]
    fn a_tagged_enum_reads_a_float_in_any_spelling() {
        #[derive(Debug, Deserialize, PartialEq)]
        #[serde(tag = "kind")]
        enum Shape {
            Circle { radius: f64 },
        }
        for radius in ["1.5", "1.50", "15E-1"] {
            let shape: Shape = parse(&format!(r#"{{"kind": "Circle", "radius": {radius}}}"#)).unwrap();
            assert_eq!(shape, Shape::Circle { radius: 1.5 });
        }
    }

    #[test]
    fn a_number_that_json_lacks_is_an_error_with_its_place() {
        #[derive(Serialize)]
        struct Report {
            means: BTreeMap<&'static str, Vec<Option<f32>>>,
        }
        let report = |last| Report { means: [("north", vec![None, Some(last)])].into() };
        assert_eq!(encode(&report(0.5)).unwrap(), r#"{"means":{"north":[null,0.5]}}"#);
        assert!(encode(&report(f32::NAN)).unwrap_err().message().contains("`means.north.1` is NaN"));
        assert!(encode(&f64::INFINITY).unwrap_err().message().contains("the value is infinite"));
    }
}
