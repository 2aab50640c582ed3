//! Nodes that read and write the state.

use serde::Deserialize;
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::serde_json::Number;
use tenon_sdk::{Handle, Result, Value, bail, json, node, state};

#[derive(Deserialize, JsonSchema)]
pub struct Paths {
    from: String,
    to: String,
}

/// Copies the state at one path to another. A missing value is copied as null.
#[node]
pub fn copy(Paths { from, to }: Paths) -> Result<()> {
    Ok(state::set(&to, &state::get::<Value>(&from)?)?)
}

#[derive(Deserialize, JsonSchema)]
pub struct Doomed {
    #[serde(default = "written")]
    output_key: String,
}

fn written() -> String {
    "written".into()
}

/// Writes `true` to the state, then fails.
#[node]
pub fn write_then_fail(Doomed { output_key }: Doomed) -> Result<()> {
    state::set(&output_key, &true)?;
    bail!("the probe failed after writing")
}

#[derive(Deserialize, JsonSchema)]
pub struct Route {
    // Not `f64`, which would write 12 back as 12.0.
    value: Number,
    #[serde(default = "ten")]
    bar: Number,
    #[serde(default = "routed")]
    output_key: String,
}

fn ten() -> Number {
    10.into()
}

fn routed() -> String {
    "routed".into()
}

#[derive(Handle)]
pub enum Level {
    High,
    Low,
}

/// Writes a value, and leaves by `high` if it is above the bar.
#[node(
    label = "Route by value",
    icon = "gauge",
    category = "logic",
    toolable,
    tool_exposure = json!({
        "slug": "route_value",
        "description": "Says whether a value is high or low",
        "parameters": {"value": {"controlled_by": "caller", "description": "The value to compare"}},
    })
)]
pub fn route(Route { value, bar, output_key }: Route) -> Result<Level> {
    state::set(&output_key, &value)?;
    Ok(if value.as_f64() > bar.as_f64() { Level::High } else { Level::Low })
}
