//! Tools that use the host as intended, and pass on its errors.

use std::time::{Duration, SystemTime};

use serde::Deserialize;
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::{Result, Value, context, host, http, json, kv, state, tool};

/// Returns its input.
#[tool(idempotent)]
pub fn echo(input: Value) -> Result<Value> {
    Ok(input)
}

#[derive(Deserialize, JsonSchema)]
pub struct Fetch {
    url: String,
    method: Option<String>,
    body: Option<String>,
}

/// Sends one request, by default a GET, and returns the status and body.
#[tool]
pub fn fetch(Fetch { url, method, body }: Fetch) -> Result<Value> {
    let request = http::Request::new(method.as_deref().unwrap_or("GET"), url);
    let response = request.body(body.unwrap_or_default()).send()?;
    Ok(json!({"status": response.status, "body": response.text()}))
}

#[derive(Deserialize, JsonSchema)]
pub struct Urls {
    urls: Vec<String>,
}

/// Starts a GET of every URL before waiting for any, and returns the bodies in order.
#[tool]
pub fn fetch_both(Urls { urls }: Urls) -> Result<Vec<String>> {
    let started: Vec<_> = urls.into_iter().map(|url| http::get(url).start()).collect();
    started.into_iter().map(|pending| Ok(pending.wait()?.text())).collect()
}

/// Adds one to the stored `count` by compare-and-swap, and returns it.
#[tool]
pub fn counter() -> Result<u64> {
    Ok(kv::update("count", |count| count.unwrap_or(0) + 1)?)
}

/// Returns 16 random bytes in hexadecimal.
#[tool]
pub fn random() -> Result<String> {
    Ok(format!("{:032x}", u128::from_be_bytes(context::random())))
}

/// Returns the milliseconds since the Unix epoch.
#[tool]
pub fn now() -> Result<u128> {
    Ok(context::now().duration_since(SystemTime::UNIX_EPOCH)?.as_millis())
}

#[derive(Deserialize, JsonSchema)]
pub struct Delay {
    ms: u64,
}

/// Waits in the host.
#[tool]
pub fn sleep(Delay { ms }: Delay) -> Result<()> {
    tenon_sdk::sleep(Duration::from_millis(ms));
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
pub struct Question {
    prompt: String,
}

/// Asks a person, and returns the answer.
#[tool]
pub fn ask(Question { prompt }: Question) -> Result<String> {
    Ok(host::ask(&prompt)?)
}

#[derive(Deserialize, JsonSchema)]
pub struct Call {
    name: String,
    input: Value,
}

/// Calls another tool, and returns its result.
#[tool]
pub fn call_tool(Call { name, input }: Call) -> Result<Value> {
    Ok(host::tool(&name, &input)?)
}

#[derive(Deserialize, JsonSchema)]
pub struct Location {
    path: String,
}

/// Returns the state at a path, or null.
#[tool]
pub fn read_state(Location { path }: Location) -> Result<Option<Value>> {
    Ok(state::get(&path)?)
}

/// Returns the call's context.
#[tool]
pub fn info() -> Result<Value> {
    let context::Info { run_id, node_id, attempt, idempotency_key, .. } = context::info()?;
    Ok(json!({"run_id": run_id, "node_id": node_id, "attempt": attempt, "idempotency_key": idempotency_key}))
}

/// Sends its input to a model, and returns the reply.
#[tool]
pub fn model(request: Value) -> Result<Value> {
    Ok(host::model(&request)?)
}

#[derive(Deserialize, JsonSchema)]
pub struct Entry {
    key: String,
    value: Option<Value>,
}

/// Stores a value, or without one deletes it, and returns all the stored keys.
#[tool]
pub fn store(Entry { key, value }: Entry) -> Result<Vec<String>> {
    match value {
        Some(value) => kv::set(&key, &value)?,
        None => kv::delete(&key)?,
    }
    Ok(kv::keys("", None)?)
}
