//! A schema compares a long number by all its digits, and validates the values around it as usual.

use serde_json::{Value, json};
use tenon_graph::Schema;

fn validate(schema: &str, value: &str) -> Result<(), String> {
    let schema = Schema::compile(&schema.parse().unwrap()).unwrap();
    schema.validate(&mut value.parse().unwrap(), "it").map_err(|fault| fault.to_string())
}

#[test]
fn a_long_number_is_not_rounded_onto_a_bound() {
    let draft_4 =
        r#"{"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 1, "exclusiveMinimum": true}"#;
    for (schema, fits, does_not) in [
        (r#"{"maximum": 100}"#, "99.99999999999999999999", "100.00000000000000000001"),
        (r#"{"exclusiveMinimum": 0}"#, "1e-999", "-1e-999"),
        (r#"{"minimum": 100000000000000000001}"#, "100000000000000000001", "1e20"),
        (r#"{"exclusiveMaximum": 1e999}"#, "1e998", "10e998"),
        (r#"{"items": {"type": "integer"}}"#, "[1e999]", "[1.00000000000000000001]"),
        (r#"{"const": [18446744073709551616]}"#, "[18446744073709551616.0]", "[18446744073709551617]"),
        (r#"{"not": {"enum": [1, "a"]}}"#, "1.00000000000000000001", "1.00000000000000000000000000"),
        (draft_4, "1.00000000000000000001", "1.00000000000000000000000000"),
    ] {
        assert_eq!(validate(schema, fits), Ok(()), "{schema}");
        assert!(validate(schema, does_not).is_err(), "{schema} took {does_not}");
    }
    let message = validate(r#"{"properties": {"a": {"maximum": 5}}}"#, r#"{"a": 1e999}"#).unwrap_err();
    assert!(message.ends_with("at `a`, the value is not at most 5"), "{message}");
}

#[test]
fn a_long_number_changes_no_verdict_on_the_values_beside_it() {
    let values = json!([null, true, 0, 1, 1.0, 1.5, -2, "1", [], [1.0], {}, {"a": 1}]);
    let values = values.as_array().unwrap();
    let types = ["null", "boolean", "integer", "number", "string", "array", "object"];
    let bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
    let schemas = (types.iter().flat_map(|name| [json!({"type": name}), json!({"not": {"type": [name]}})]))
        .chain(bounds.iter().map(|bound| json!({*bound: 1})))
        .chain(values.iter().flat_map(|value| [json!({"const": value}), json!({"enum": [value, [1]]})]));
    for schema in schemas {
        let schema = json!({"prefixItems": [schema]}).to_string();
        let fits = |value: &Value, beside: &str| validate(&schema, &format!("[{value}, {beside}]")).is_ok();
        assert!(values.iter().all(|value| fits(value, "0") == fits(value, "1e999")), "{schema}");
    }
}
