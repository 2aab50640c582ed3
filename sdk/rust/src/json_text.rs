//! Typed values to and from the JSON text that crosses to the host.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|error| Error::guest(format_args!("cannot write JSON: {error}")))
}

/// `source` says where the text came from, should it not fit `T`.
pub fn decode<T: DeserializeOwned>(text: &str, source: impl Display) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|error| Error::guest(format_args!("cannot read {source}: {error}")))
}
