//! A plugin to install. A test makes another of it by overwriting its version and [`MANIFEST`].

use tenon_sdk::{Result, Value, host, http, json, kv, tool};

tenon_sdk::plugin! {
    name: manifest()["name"].as_str().unwrap_or("courier"),
    tools: [get, count, ask],
    needs: manifest().get("needs").cloned().unwrap_or(json!({})),
}

/// Room for a JSON object with `name` and `needs`.
static MANIFEST: [u8; 2048] = [b'@'; 2048];

fn manifest() -> Value {
    let text = String::from_utf8_lossy(std::hint::black_box(&MANIFEST));
    text.trim_end_matches('@').parse().unwrap_or_default()
}

/// Fetches `url`.
#[tool]
fn get(input: Value) -> Result<String> {
    Ok(http::get(input["url"].as_str().unwrap_or_default()).send()?.text())
}

/// Counts its calls.
#[tool]
fn count() -> Result<u64> {
    Ok(kv::update("count", |count| count.unwrap_or(0) + 1)?)
}

/// Asks for a URL, and returns the plugin's version with what is there.
#[tool]
fn ask() -> Result<String> {
    let fetched = http::get(host::ask("Where?")?).send()?;
    Ok(format!("{} {}", std::hint::black_box(env!("CARGO_PKG_VERSION")), fetched.text()))
}
