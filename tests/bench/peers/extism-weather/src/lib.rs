//! The same work as the `weather` tool in `tests/guests/bench`: JSON in, a JSON string out.

use extism_pdk::{FnResult, Json, plugin_fn};
use serde::Deserialize;

#[derive(Deserialize)]
struct Place {
    city: String,
}

/// Gives the weather in a city.
#[plugin_fn]
pub fn weather(Json(place): Json<Place>) -> FnResult<Json<String>> {
    Ok(Json(format!("Weather in {}: sunny, 21 degrees", place.city)))
}
