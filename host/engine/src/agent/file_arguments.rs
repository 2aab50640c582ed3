//! Passing files to tools. A model gives a file's name for an argument with `format: file`, and the tool gets
//! the file's entry.

use serde_json::{Value, json};
use tenon_base::digests_in;
use tenon_graph::{FileEntry, State, suggest};
use tenon_model::{Message, MessageFile};

use super::history::ChatHistory;
use crate::call::Call;

const HINT: &str = "The name of a file in this conversation.";

/// The files that a model may name.
pub(super) struct ConversationFiles<'a> {
    pub call: &'a Call,
    pub state: &'a State,
    pub present: &'a [Message],
    pub history: &'a ChatHistory,
}

/// Changes a tool's schema so that it asks for names in place of entries.
pub(super) fn ask_for_names(schema: &mut Value) {
    if is_file(schema) {
        let own = schema["description"].as_str().map(|text| format!("{text}\n")).unwrap_or_default();
        *schema = json!({ "type": "string", "description": own + HINT });
    }
    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("items", inner) => ask_for_names(inner),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(ask_for_names),
            ("anyOf" | "oneOf", Value::Array(choices)) => choices.iter_mut().for_each(ask_for_names),
            _ => {}
        }
    }
}

impl ConversationFiles<'_> {
    /// Replaces each name in `value` with its entry. The error is for the model.
    pub fn resolve(&self, schema: &Value, value: &mut Value) -> Result<(), String> {
        for choice in ["anyOf", "oneOf"].iter().filter_map(|keyword| schema[keyword].as_array()).flatten() {
            self.resolve(choice, value)?;
        }
        match value {
            Value::String(name) if is_file(schema) => *value = self.entry_named(name)?,
            Value::Array(items) if schema["items"].is_object() => {
                items.iter_mut().try_for_each(|item| self.resolve(&schema["items"], item))?;
            }
            Value::Object(members) if schema["properties"].is_object() => {
                for (key, member) in members {
                    self.resolve(&schema["properties"][key], member)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds to the run the earlier turns' files whose keys a model has copied into its arguments.
    pub fn admit_keys_in(&self, arguments: &str) {
        for key in digests_in(arguments.as_bytes()) {
            if self.shown().any(|file| file.digest == key) {
                self.call.visit().run.add_file(key);
            }
        }
    }

    /// The journal keeps the answer, since a replay does not read the thread.
    fn entry_named(&self, name: &str) -> Result<Value, String> {
        let find = || {
            let in_state =
                self.state.get("attachments").map(|listed| FileEntry::all_in(&listed)).unwrap_or_default();
            let in_state =
                in_state.into_iter().filter(|file| self.call.visit().run.has_file(&file.storage_key));
            let files: Vec<_> = self.shown().cloned().chain(in_state.map(MessageFile::from)).collect();
            let found = files.iter().find(|file| file.name == name || file.digest == name);
            let entry =
                found.and_then(|file| FileEntry::new(file.digest.clone(), &file.name, &file.mime_type).ok());
            let names = files.iter().map(|file| &file.name);
            json!(
                entry.ok_or_else(|| format!(
                    "Error: there is no file `{name:.200}`; {}",
                    suggest(name, names)
                ))
            )
            .to_string()
        };
        let found = self.call.present_setting(&format!("file {name:.1024}"), find);
        let entry: FileEntry = serde_json::from_str(&found).unwrap_or_else(|_| Err(found.clone()))?;
        self.call.visit().run.add_file(&entry.storage_key);
        Ok(json!(entry))
    }

    /// The conversation's files, newest first.
    fn shown(&self) -> impl Iterator<Item = &MessageFile> {
        let earlier = self.history.recalled.turns.iter().flat_map(|turn| turn.messages.iter().rev());
        self.present.iter().rev().chain(earlier).flat_map(Message::attachments)
    }
}

/// A string with this format is a path or a name for the tool itself to interpret.
fn is_file(schema: &Value) -> bool {
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    schema["format"] == "file" && types.iter().any(|name| name == "object")
}
