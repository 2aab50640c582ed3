//! Write tools and workflow nodes for Tenon as typed Rust functions.
//!
//! Mark functions with [`#[tool]`](tool) or [`#[node]`](node), list them in [`plugin!`], and
//! build the crate as a `cdylib` for `wasm32-wasip2` or `wasm32-unknown-unknown`.
//!
//! ```
//! use serde::Deserialize;
//! use tenon_sdk::schemars::{self, JsonSchema};
//! use tenon_sdk::{Result, http, json, tool};
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Place {
//!     /// The city's name in English.
//!     city: String,
//! }
//!
//! /// Current weather for a city.
//! #[tool(idempotent)]
//! fn weather(place: Place) -> Result<String> {
//!     let request = http::get("https://api.example.com/now").query("city", &place.city);
//!     Ok(request.send()?.error_for_status()?.text())
//! }
//!
//! tenon_sdk::plugin! {
//!     name: "forecast",
//!     tools: [weather],
//!     needs: json!({"http": ["https://api.example.com"]}),
//! }
//! # fn main() {}
//! ```
//!
//! Every call gets a fresh instance, so statics do not outlive it: keep data in [`kv`]. The
//! functions that reach the host panic outside Tenon, so keep logic that you want to unit-test
//! apart from them.

pub mod context;
pub mod files;
pub mod fs;
pub mod host;
pub mod http;
pub mod kv;
pub mod log;
pub mod state;

#[doc(hidden)]
pub mod bindings;
#[doc(hidden)]
pub mod export;

#[cfg(any(test, all(target_family = "wasm", feature = "allocator")))]
mod allocator;
mod error;
mod finite;
mod handle;
mod json_text;
mod plugin;
mod task;

pub use anyhow::{self, Context, Result, bail, ensure};
pub use error::Error;
pub use handle::Handle;
pub use schemars;
pub use serde_json::{self, Value, json};
pub use task::{Pending, sleep};
pub use tenon_sdk_macros::{Handle, node, tool};
