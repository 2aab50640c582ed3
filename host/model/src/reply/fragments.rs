//! Joining streamed pieces of tool calls. Servers repeat, omit or miscount `index`, and some do
//! the same with the id or the name, so no one of them can decide alone.

use serde_json::Value;

use crate::history::is_json;
use crate::json::{LenientJson, into_text};

/// A tool call, or a piece of one.
#[derive(Default)]
pub(crate) struct Fragment {
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// The provider's own members.
    pub kept: Value,
}

impl Fragment {
    /// Takes a call out of an object that has these keys for its id and its arguments.
    pub fn take(call: &mut Value, id: &str, arguments: &str) -> Self {
        Self {
            id: into_text(call.remove(id)),
            name: into_text(call.remove("name")),
            arguments: into_text(call.remove(arguments)),
            ..Self::default()
        }
    }

    pub fn join(self, calls: &mut Vec<Self>) {
        let Some(call) = self.owner(calls).map(|position| &mut calls[position]) else {
            if !(self.id.is_empty() && self.name.is_empty() && self.arguments.is_empty()) {
                calls.push(self);
            }
            return;
        };
        call.arguments.push_str(&self.arguments);
        for (known, late) in [(&mut call.id, self.id), (&mut call.name, self.name)] {
            if known.is_empty() {
                *known = late;
            }
        }
        if call.kept.is_null() {
            call.kept = self.kept;
        }
    }

    /// The call that this piece continues.
    fn owner(&self, calls: &[Self]) -> Option<usize> {
        let has_id = |call: &Self| !self.id.is_empty() && call.id == self.id;
        let has_index = |call: &Self| self.index.is_some() && call.index == self.index;
        let last = |wanted: &dyn Fn(&Self) -> bool| calls.iter().rposition(wanted);
        let by_id = last(&|call| has_id(call) && has_index(call)).or_else(|| last(&has_id));
        let latest = calls.len().checked_sub(1);
        if self.name.is_empty() {
            let announces_call = !self.id.is_empty() && self.arguments.is_empty();
            return if announces_call { by_id } else { by_id.or_else(|| last(&has_index)).or(latest) };
        }
        // A name begins a call, unless it only repeats that of one in progress.
        let position = match (self.id.is_empty(), self.index) {
            (false, _) => by_id,
            (true, Some(_)) => last(&has_index),
            (true, None) => latest,
        }?;
        let call = &calls[position];
        let begins_anew =
            (!self.arguments.is_empty() || self.index != call.index) && is_json(&call.arguments);
        (call.name.is_empty() || (call.name == self.name && !begins_anew)).then_some(position)
    }
}
