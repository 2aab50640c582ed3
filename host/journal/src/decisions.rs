//! Turns a person's decision into the exact calls that it allows.
//!
//! The decision is checked while the pause is open, because a typo cannot be taken back afterwards. The
//! journal keeps the resulting arguments, and the tools get exactly those.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use tenon_base::{Error, Remedy, Result, message, refused};
use tenon_graph::{Schema, check_depth, is_typo_of, suggest};

use crate::{Decision, Pause, PendingTool};

const MAX_ARGUMENTS_COMPARED: usize = 64;

/// The input schema of each tool in an approval, by name. A schema is kept as text, so that it adds nothing
/// to the journal's nesting.
pub type ToolSchemas = BTreeMap<String, String>;

/// The calls that may run, each with all of its arguments.
pub(super) fn allowed_calls(
    decision: &Decision,
    pause: &Pause,
    schemas: &ToolSchemas,
) -> Result<Vec<PendingTool>> {
    let call_of = |id: &String| {
        pause.pending_tools.iter().find(|call| call.call_id == *id).ok_or_else(|| {
            let ids: Vec<_> = pause.pending_tools.iter().map(|call| call.call_id.as_str()).collect();
            refused!(Invalid, "pause {} has no call `{id}`", pause.id; "its calls are {}", ids.join(", "))
        })
    };
    let schema_of = |call: &PendingTool| {
        let source = schemas.get(&call.name).and_then(|text| serde_json::from_str(text).ok());
        let source = source.unwrap_or(Value::Bool(true));
        // An MCP server's schema may be in a dialect that only the server can check.
        Schema::compile(&source).unwrap_or_else(|_| Schema::unchecked(source))
    };
    decision.except.iter().chain(decision.arguments.keys()).try_for_each(|id| call_of(id).map(drop))?;
    for (id, edit) in &decision.edits {
        if decision.arguments.contains_key(id) {
            return Err(refused!(Invalid, "give the call `{id}` an edit or whole arguments, not both"));
        }
        let call = call_of(id)?;
        check_edit(edit, call, &schema_of(call))?;
    }
    let mut allowed = decision.allowed(&pause.pending_tools);
    for call in allowed.iter_mut().filter(|call| decision.changes(&call.call_id)) {
        let (schema, given) = (schema_of(call), call.arguments.clone());
        check_depth(&given, 0)?;
        let what = format_args!("the edited input of `{}`", call.name);
        schema.validate(&mut call.arguments, what).map_err(|fault| refused!(Invalid, fault.message))?;
        let original = &call_of(&call.call_id)?.arguments;
        // A default that the original call lacked is one that its tool applies itself, as an MCP server does.
        if let Value::Object(arguments) = &mut call.arguments {
            arguments.retain(|key, _| given.get(key).or(original.get(key)).is_some());
        }
        if decision.arguments.contains_key(&call.call_id) {
            check_whole(&given, call, original, &schema)?;
        }
    }
    Ok(allowed)
}

/// Refuses an edit of an unknown argument, because the original value would then be sent.
fn check_edit(edit: &Map<String, Value>, call: &PendingTool, schema: &Schema) -> Result<()> {
    let Value::Object(original) = &call.arguments else {
        return Err(
            refused!(Invalid, "the input of `{}` has no named arguments", call.name; Remedy::GiveWholeCall),
        );
    };
    let given = || original.keys().map(String::as_str).take(MAX_ARGUMENTS_COMPARED);
    let is_unknown = |key: &&String| {
        let is_new = !original.contains_key(*key) && !schema.declares(key);
        is_new && (!schema.mentions(key) || given().any(|name| is_typo_of(key, name)))
    };
    let Some(unknown) = edit.keys().find(is_unknown) else { return Ok(()) };
    let help = suggest(unknown, schema.fields().chain(given().filter(|name| !schema.declares(name))));
    let message = message!("`{}` has no argument `{unknown}`", call.name; help);
    if schema.is_unknown_field(unknown) {
        return Err(Error::invalid(message));
    }
    Err(refused!(Invalid, "{message}"; Remedy::GiveWholeCall))
}

/// Whole arguments are sent exactly as given, so this refuses them if a default would change them.
fn check_whole(given: &Value, call: &PendingTool, original: &Value, schema: &Schema) -> Result<()> {
    let mut keys = given.as_object().into_iter().flat_map(Map::keys);
    if let Some(unknown) = keys.find(|key| schema.is_unknown_field(key) && original.get(key).is_none()) {
        let help = suggest(unknown, schema.fields());
        return Err(refused!(Invalid, "`{}` has no argument `{unknown}`", call.name; "{help}"));
    }
    let mut admitted = call.arguments.as_object().into_iter().flatten();
    match admitted.find(|(key, value)| given.get(key) != Some(value)) {
        Some((key, value)) => Err(refused!(Invalid,
            "by the defaults of `{}`, its `{key}` would be {value}", call.name; "give the value that you mean"
        )),
        None => Ok(()),
    }
}
