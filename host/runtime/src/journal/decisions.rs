//! Checking a person's decision while its pause is open, since a slip cannot be taken back afterwards.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use tenon_graph::{Schema, check_depth, is_slip_of, suggest};

use crate::{Decision, Error, Pause, PendingTool, Result};

const MAX_ARGUMENTS_COMPARED: usize = 64;

/// The input schema of each tool in an approval, by name. As text, it adds nothing to the journal's nesting.
pub(crate) type ToolSchemas = BTreeMap<String, String>;

pub(super) fn check(decision: &Decision, pause: &Pause, schemas: &ToolSchemas) -> Result<()> {
    let call_of = |id: &String| {
        pause.pending_tools.iter().find(|call| call.call_id == *id).ok_or_else(|| {
            let ids: Vec<_> = pause.pending_tools.iter().map(|call| call.call_id.as_str()).collect();
            Error::Request(format!("pause {} has no call `{id}`; its calls are {}", pause.id, ids.join(", ")))
        })
    };
    decision.except.iter().try_for_each(|id| call_of(id).map(drop))?;
    for (id, edit) in &decision.edits {
        let call = call_of(id)?;
        edit.values().try_for_each(|value| check_depth(value, 1))?;
        if let Some(source) = schemas.get(&call.name).and_then(|text| serde_json::from_str(text).ok()) {
            // An MCP server's schema may be in a dialect that only the server can check.
            check_edit(edit, call, &Schema::compile(&source).unwrap_or_else(|_| Schema::unchecked(source)))?;
        }
    }
    Ok(())
}

fn check_edit(edit: &Map<String, Value>, call: &PendingTool, schema: &Schema) -> Result<()> {
    let mut edited = call.arguments.as_object().cloned().unwrap_or_default();
    let given = || edited.keys().map(String::as_str).take(MAX_ARGUMENTS_COMPARED);
    let is_stray = |key: &&String| {
        let is_new = !edited.contains_key(*key) && !schema.declares(key);
        is_new && (schema.overlooks(key) || given().any(|name| is_slip_of(key, name)))
    };
    if let Some(stray) = edit.keys().find(is_stray) {
        let help = suggest(stray, schema.fields().chain(given().filter(|name| !schema.declares(name))));
        return Err(Error::Request(format!("`{}` has no argument `{stray}`; {help}", call.name)));
    }
    edited.extend(edit.clone());
    let what = format_args!("the edited input of `{}`", call.name);
    schema.admit(&mut edited.into(), what).map_err(|fault| Error::Request(fault.message))
}
