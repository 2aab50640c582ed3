//! Tools for the imports that the SDK does not wrap.

use serde::Deserialize;
use tenon_sdk::bindings::tenon::plugin::{tasks, web};
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::{Context, Result, Value, json, tool};

#[derive(Deserialize, JsonSchema)]
pub struct Delays {
    ms: Vec<u64>,
}

/// Starts a timer for each delay, and returns their positions in the order that they end.
#[tool]
pub fn race(Delays { ms }: Delays) -> Result<Vec<usize>> {
    let timers: Vec<_> = ms.into_iter().map(tasks::sleep).collect();
    std::iter::from_fn(tasks::next)
        .map(|ended| timers.iter().position(|&timer| timer == ended).context("an unknown task ended"))
        .collect()
}

#[derive(Deserialize, JsonSchema)]
pub struct Task {
    task: u32,
}

/// Waits for a task that it never started.
#[tool]
pub fn wait_unknown(Task { task }: Task) -> Result<()> {
    tasks::wait(task);
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
pub struct Text {
    text: String,
}

/// Passes a text through every function of the `web` interface.
#[tool]
pub fn web_functions(Text { text }: Text) -> Result<Value> {
    let url = web::parse_url(&text, Some("https://example.com/"));
    let with_port = url.as_ref().and_then(|url| web::set_url_part(&url.href, "port", "8080"));
    assert!(web::normalize_url(&text) == web::parse_url(&text, None).map(|url| url.href));
    let bytes = web::encode_text(&text);
    let digest = web::digest("SHA-256", &bytes).context("the host lacks SHA-256")?;
    Ok(json!({
        "href": url.map(|url| url.href),
        "with_port": with_port.map(|url| url.href),
        "latin1": web::decode_text(&bytes, "latin1", true),
        "sha256": digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
    }))
}
