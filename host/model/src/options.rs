//! `provider_options`: a user's own fields, merged into a provider's request.

use serde_json::{Map, Value};
use tenon_base::{Fault, fault};

/// Each protocol's fields that Tenon must decide, with what to do instead.
const RESERVED: &[(&[&str], &str)] = &[
    (&["model", "models", "fallbacks"], "use the fields `model` and `fallback`"),
    (&["messages", "input", "contents"], "Tenon sends the conversation itself, so remove it"),
    (&["system", "instructions", "systemInstruction", "system_instruction"], "use the field `instructions`"),
    (&["tools", "functions"], "use the field `tools`, with `provider:KIND` for a hosted tool"),
    (&["stream", "background", "n"], "Tenon could not read the reply, so remove it"),
];

/// Refuses options that would replace the model, the messages or the tools.
pub fn check_provider_options(options: &Map<String, Value>) -> Result<(), Fault> {
    for key in options.keys() {
        if let Some((_, remedy)) = RESERVED.iter().find(|(keys, _)| keys.contains(&key.as_str())) {
            return Err(fault!(Config, "`provider_options` cannot set `{key}`"; "{remedy}"));
        }
    }
    Ok(())
}
