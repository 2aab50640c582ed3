//! The work that the benchmark times. The peers in `tests/bench/peers` do the same.

use serde::Deserialize;
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::{Result, node, state, tool};

tenon_sdk::plugin! { name: "bench", tools: [weather], nodes: [count] }

#[derive(Deserialize, JsonSchema)]
struct Place {
    city: String,
}

/// Gives the weather in a city.
#[tool(idempotent)]
fn weather(place: Place) -> Result<String> {
    Ok(format!("Weather in {}: sunny, 21 degrees", place.city))
}

/// Adds one to `n` in the state.
#[node(idempotent)]
fn count() -> Result<()> {
    let n: u64 = state::get("n")?.unwrap_or(0);
    Ok(state::set("n", &(n + 1))?)
}
