//! The root of each body's crate. Tenon writes the other three files beside it.

#[macro_use]
extern crate tenon_body;

macro_rules! ignored {
    ($($tokens:tt)*) => {};
}

// The body stands between `[` and `]` in one file, and between `{` and `}` in the other. Only
// brackets that match among themselves pass in both, so no body can close its own function.
mod brackets;

mod body;

#[unsafe(export_name = "tenon_body")]
fn run(input: serde_json::Value) -> anyhow::Result<String> {
    Ok(tenon_body::encode(&body::body(input)?)?)
}

#[unsafe(no_mangle)]
static TENON_MANIFEST: &str = include_str!("manifest.json");
