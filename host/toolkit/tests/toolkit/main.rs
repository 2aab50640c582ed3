//! The toolkits, through their public API.

mod calculator;
mod calendar;
mod robustness;

use serde_json::Value;
use tenon_base::{Fault, FaultKind};
use tenon_toolkit::{BuiltInTool, KEYS, toolkit};

/// Friday 14 March 2025, 15:30:45.123 UTC.
const NOW_MS: u64 = 1_741_966_245_123;

fn tools() -> impl Iterator<Item = &'static BuiltInTool> {
    KEYS.iter().flat_map(|key| &toolkit(key).unwrap().tools)
}

fn tool(name: &str) -> &'static BuiltInTool {
    tools().find(|tool| tool.name == name).expect(name)
}

/// Calls a tool, and checks that the case uses the names in the tool's schema.
fn call(name: &str, input: &Value) -> Result<Value, Fault> {
    let schema = &tool(name).input_schema;
    for key in input.as_object().unwrap().keys() {
        assert!(schema["properties"].get(key).is_some(), "{name} does not declare {key}");
    }
    for key in schema["required"].as_array().unwrap() {
        assert!(input.get(key.as_str().unwrap()).is_some(), "{name} requires {key}");
    }
    tool(name).call(input, &|| NOW_MS)
}

fn rows(table: &Value) -> impl Iterator<Item = (&str, &Value, &Value)> {
    table.as_array().unwrap().iter().map(|row| (row[0].as_str().unwrap(), &row[1], &row[2]))
}

/// Each row is a tool, its input and its result.
fn check_results(table: Value) {
    for (name, input, expected) in rows(&table) {
        assert_eq!(call(name, input).as_ref(), Ok(expected), "{name} {input}");
    }
}

/// Each row is a tool, its input and a part of its error.
fn check_errors(table: Value) {
    for (name, input, expected) in rows(&table) {
        let fault = call(name, input).expect_err(&format!("{name} {input}"));
        assert_eq!(fault.kind, FaultKind::InvalidInput);
        assert!(fault.message.contains(expected.as_str().unwrap()), "{name} {input}: {fault}");
    }
}
