//! A plugin as its author writes it, seen as the host sees it.

use serde::Deserialize;
use tenon_sdk::export::{Guest, Outcome};
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::{Context, Error, Handle, Result, Value, bail, json, node, tool};

#[derive(Deserialize, JsonSchema)]
struct Number {
    /// Any whole number.
    value: i64,
}

/// Halves a number.
///
/// It must be even.
#[tool(idempotent)]
fn halve(Number { value }: Number) -> Result<i64> {
    if value % 2 != 0 {
        return Err(Error::invalid_input("it is odd")).context("cannot halve");
    }
    Ok(value / 2)
}

/// Always fails.
#[tool(name = "give-up")]
fn give_up() -> Result<()> {
    bail!("no luck")
}

#[derive(Handle)]
enum Sign {
    Negative,
    NotNegative,
}

/// Routes by sign.
#[node(label = "Sign", icon = "plus", category = "logic", toolable, tool_exposure = json!({"slug": "sign"}))]
fn sign(number: Number) -> Result<Sign> {
    Ok(if number.value < 0 { Sign::Negative } else { Sign::NotNegative })
}

mod nested {
    /// Does nothing.
    #[tenon_sdk::node]
    pub fn pass_through() -> Result<(), std::io::Error> {
        Ok(())
    }
}

tenon_sdk::plugin! {
    name: "numbers",
    tools: [halve, give_up],
    nodes: [sign, nested::pass_through],
    needs: json!({"model": true}),
}

fn parsed(json: &str) -> Value {
    json.parse().unwrap()
}

fn shown(outcome: Outcome) -> String {
    outcome.unwrap_or_else(|error| format!("{}: {}", error.kind, error.message))
}

#[test]
fn tools_are_described_from_their_types_and_docs() {
    let manifest = TenonPlugin::describe();
    assert_eq!((&*manifest.name, &*manifest.version), ("numbers", env!("CARGO_PKG_VERSION")));
    assert_eq!(parsed(&manifest.needs), json!({"model": true}));

    let [halve, give_up] = &manifest.tools[..] else { panic!("expected two tools") };
    assert_eq!(halve.description, "Halves a number.\n\nIt must be even.");
    assert_eq!(
        parsed(&halve.input_schema),
        json!({
            "type": "object",
            "properties": {"value": {"description": "Any whole number.", "type": "integer", "format": "int64"}},
            "required": ["value"],
        })
    );
    assert!(halve.idempotent);

    assert_eq!(give_up.name, "give-up");
    assert_eq!(parsed(&give_up.input_schema), json!({"type": "object"}));
    assert!(!give_up.idempotent);
}

#[test]
fn nodes_are_described_from_their_options_and_return_types() {
    let [sign, plain] = &TenonPlugin::describe().nodes[..] else { panic!("expected two nodes") };
    assert_eq!([&sign.label, &sign.icon, &sign.category], ["Sign", "plus", "logic"]);
    assert_eq!(sign.handles, ["negative", "not_negative"]);
    assert_eq!((sign.toolable, sign.tool_exposure.as_deref()), (true, Some(r#"{"slug":"sign"}"#)));
    assert_eq!(parsed(&sign.config_schema)["required"], json!(["value"]));

    assert_eq!([&plain.label, &plain.icon, &plain.category], ["Pass Through", "puzzle", "custom"]);
    assert_eq!(plain.handles, ["default"]);
    assert_eq!((plain.toolable, plain.tool_exposure.as_deref()), (false, None));
}

#[test]
fn a_tool_gives_json_or_an_error_of_the_right_kind() {
    for (name, input, expected) in [
        ("halve", r#"{"value": 8}"#, "4"),
        ("halve", r#"{"value": 7}"#, "invalid_input: cannot halve: it is odd"),
        ("halve", "{}", "invalid_input: missing field `value` at line 1 column 2"),
        ("give-up", "{}", "guest_error: no luck"),
        ("sign", "{}", "invalid_input: this plugin has no tool `sign`"),
    ] {
        assert_eq!(shown(TenonPlugin::call_tool(name.into(), input.into())), expected);
    }
}

#[test]
fn a_node_gives_its_handle() {
    for (name, data, expected) in [
        ("sign", r#"{"value": -1}"#, "negative"),
        ("sign", r#"{"value": 0}"#, "not_negative"),
        ("pass_through", r#"{"label": "Set by a canvas"}"#, "default"),
        ("halve", "{}", "invalid_input: this plugin has no node `halve`"),
    ] {
        assert_eq!(shown(TenonPlugin::run_node(name.into(), data.into())), expected);
    }
}
