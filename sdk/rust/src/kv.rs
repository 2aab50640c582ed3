//! Data that outlives the run, private to this plugin.
//!
//! A write takes effect at once, and stays even if the call then fails.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::imports::kv;
use crate::{Error, json_text};

/// The value under `key`, if there is one.
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>, Error> {
    decode(key, kv::get(key)?.as_deref())
}

/// Stores a value, replacing any other.
pub fn set(key: &str, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
    Ok(kv::set(key, Some(&json_text::encode(value)?))?)
}

/// Deletes the value under `key`, if there is one.
pub fn delete(key: &str) -> Result<(), Error> {
    Ok(kv::set(key, None)?)
}

/// Stores `value` only if `key` now holds `expected`, and returns whether it did. `None` stands
/// for an absent key on both sides.
pub fn swap<T: Serialize + ?Sized>(
    key: &str,
    expected: Option<&T>,
    value: Option<&T>,
) -> Result<bool, Error> {
    let expected = expected.map(json_text::encode).transpose()?;
    let value = value.map(json_text::encode).transpose()?;
    Ok(kv::swap(key, expected.as_deref(), value.as_deref())?)
}

/// Replaces the value with what `change` makes of it, and returns the new one. If another run
/// writes in between, `change` is called again, so that no update is lost.
///
/// ```no_run
/// let visits = tenon_sdk::kv::update("visits", |visits: Option<u64>| visits.unwrap_or(0) + 1)?;
/// # Ok::<(), tenon_sdk::Error>(())
/// ```
pub fn update<T: Serialize + DeserializeOwned>(
    key: &str,
    mut change: impl FnMut(Option<T>) -> T,
) -> Result<T, Error> {
    loop {
        // Expect the stored text itself: `T` might not write back exactly what it read.
        let stored = kv::get(key)?;
        let value = change(decode(key, stored.as_deref())?);
        if kv::swap(key, stored.as_deref(), Some(&json_text::encode(&value)?))? {
            return Ok(value);
        }
    }
}

/// Up to 1,000 keys that begin with `prefix`, in order. For more, pass the last one as `after`.
pub fn keys(prefix: &str, after: Option<&str>) -> Result<Vec<String>, Error> {
    Ok(kv::keys(prefix, after)?)
}

fn decode<T: DeserializeOwned>(key: &str, text: Option<&str>) -> Result<Option<T>, Error> {
    text.map(|text| json_text::decode(text, format_args!("the stored value `{key}`"))).transpose()
}
