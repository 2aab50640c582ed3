//! The state of the run, by path: keys and list positions joined by dots, as in `lead.tags.0`.
//!
//! An installed plugin's node may write the key that its `data.output_key` names. Anything more
//! takes a `state` grant.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::imports::state;
use crate::{Error, json_text};

/// The value at `path`, if there is one. The empty path gives all that the guest may read.
pub fn get<T: DeserializeOwned>(path: &str) -> Result<Option<T>, Error> {
    state::get(path)?.map(|text| json_text::decode(&text, format_args!("the state at `{path}`"))).transpose()
}

/// Writes a value, creating the objects on the way to it. Only nodes may write, and their writes
/// apply only if they succeed.
pub fn set(path: &str, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
    Ok(state::set(path, &json_text::encode(value)?)?)
}
