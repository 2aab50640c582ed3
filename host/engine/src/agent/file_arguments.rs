//! Passing files to tools. A model gives a file's name for an argument with `format: file`, and the tool gets
//! the file's entry.

use indexmap::IndexSet;
use serde_json::{Value, json};
use tenon_base::digests_in;
use tenon_graph::{FileEntry, State, suggest};
use tenon_model::{Message, MessageFile};
use tenon_toolbox::is_file;

use super::history::ChatHistory;
use crate::call::Call;

/// A program is handed at most this many files.
const MAX_HANDED: usize = 100;

/// The files that a model may name.
pub(super) struct ConversationFiles<'a> {
    pub call: &'a Call,
    pub state: &'a State,
    pub present: &'a [Message],
    pub history: &'a ChatHistory,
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
            let files = self.all();
            let entry = files.iter().find(|file| file.name == name || file.storage_key == name);
            let names = files.iter().map(|file| &file.name);
            json!(entry.ok_or_else(|| format!("there is no file `{name:.200}`; {}", suggest(name, names))))
                .to_string()
        };
        let found = self.call.present_setting(&format!("file {name:.1024}"), find);
        let entry: FileEntry = serde_json::from_str(&found).unwrap_or_else(|_| Err(found.clone()))?;
        self.call.visit().run.add_file(&entry.storage_key);
        Ok(json!(entry))
    }

    /// The files that a program is handed, the user's first. The journal keeps the list, as it keeps a name's file.
    pub fn entries(&self) -> Vec<FileEntry> {
        let list = || {
            let from_users = self.messages().filter(|message| matches!(message, Message::User { .. }));
            let mut files: IndexSet<_> =
                from_users.flat_map(Message::attachments).filter_map(entry_of).collect();
            files.extend(self.all());
            json!(Vec::from_iter(files.into_iter().take(MAX_HANDED))).to_string()
        };
        let entries: Vec<FileEntry> =
            serde_json::from_str(&self.call.present_setting("files", list)).unwrap_or_default();
        entries.iter().for_each(|entry| self.call.visit().run.add_file(&entry.storage_key));
        entries
    }

    fn all(&self) -> IndexSet<FileEntry> {
        self.shown().filter_map(entry_of).chain(self.call.visit().run.attachments_in(self.state)).collect()
    }

    /// The conversation's files, newest first.
    fn shown(&self) -> impl Iterator<Item = &MessageFile> {
        self.messages().flat_map(Message::attachments)
    }

    fn messages(&self) -> impl Iterator<Item = &Message> {
        let earlier = self.history.recalled.turns.iter().flat_map(|turn| turn.messages.iter().rev());
        self.present.iter().rev().chain(earlier)
    }
}

fn entry_of(file: &MessageFile) -> Option<FileEntry> {
    FileEntry::new(file.digest.clone(), &file.name, &file.mime_type).ok()
}
