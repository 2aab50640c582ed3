//! Follows a `$ref` within the description.

use percent_encoding::percent_decode_str;
use serde_json::Value;

const MAX_CHAIN: usize = 32;

/// The value that one reference points at.
pub(crate) fn target<'a>(root: &'a Value, reference: &str) -> Result<&'a Value, String> {
    let Some(pointer) = reference.strip_prefix('#') else {
        return Err(format!("it refers to {reference:.200?}, which is outside the file"));
    };
    let found = root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
    found.ok_or_else(|| format!("it refers to {reference:.200?}, which the file lacks"))
}

/// The value itself or, if it is a reference, the value at the end of the chain.
pub(crate) fn resolve<'a>(root: &'a Value, mut value: &'a Value) -> Result<&'a Value, String> {
    for _ in 0..MAX_CHAIN {
        match value["$ref"].as_str() {
            Some(reference) => value = target(root, reference)?,
            None => return Ok(value),
        }
    }
    Err("its references go in a circle".to_owned())
}
