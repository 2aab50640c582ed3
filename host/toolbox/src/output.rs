//! What a model gets back from its program, within a budget.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use tenon_base::Fault;
use tenon_graph::{FileEntry, abridged, text_of};

const MAX_LISTED_FILES: usize = 20;
const MAX_LISTED_CALLS: usize = 20;

/// What a program has printed. The sandbox bounds its size.
#[derive(Default)]
pub struct Printed(String);

/// The calls of a program whose arguments a person has changed.
#[derive(Default)]
pub struct Edits(Vec<String>);

impl Edits {
    /// Adds a call, with its arguments before and after the change.
    pub fn add(&mut self, name: &str, before: &Value, after: &Value) {
        self.0.push(format!("{name}({}) ran as {name}({})", shown_arguments(before), shown_arguments(after)));
    }

    fn note(&self) -> Option<String> {
        let listed = self.0.get(..MAX_LISTED_CALLS).unwrap_or(&self.0).join("; ");
        (!listed.is_empty()).then(|| format!("A person changed {} of the calls: {listed}", self.0.len()))
    }
}

/// Enough of a call's arguments to tell it from others.
pub fn shown_arguments(arguments: &Value) -> String {
    abridged(&arguments.to_string(), 300).into_owned()
}

impl Printed {
    /// Adds a line.
    pub fn add(&mut self, line: &str) {
        self.0.extend([if self.0.is_empty() { "" } else { "\n" }, line]);
    }

    /// Shares `budget` bytes with a text of `other` bytes. Each gets at least half, and what the other leaves.
    fn beside(&self, other: usize, budget: usize) -> (String, usize) {
        let printed = cut(&self.0, budget.saturating_sub(other).max(budget / 2));
        (printed, budget.saturating_sub(self.0.len()).max(budget / 2))
    }
}

/// The result of a program that returned: that value alone if nothing was printed.
pub fn code_result(mut returned: Value, printed: &Printed, edits: &Edits, budget: usize) -> Value {
    let text = text_of(&returned);
    let (printed, room) = printed.beside(text.len(), budget);
    if text.len() > room {
        // The files are the user's, so cutting the text must not lose them.
        let files: IndexSet<_> = FileEntry::all_in(&returned).into_iter().collect();
        let (text, files) = (cut(&text, room), Vec::from_iter(files.into_iter().take(MAX_LISTED_FILES)));
        returned = if files.is_empty() { text.into() } else { json!({ "text": text, "files": files }) };
    }
    if let Some(note) = edits.note() {
        return json!({ "note": note, "printed": printed, "returned": returned });
    }
    match (printed.is_empty(), returned) {
        (true, Value::Null) => "The program ran, and returned and printed nothing.".into(),
        (true, returned) => returned,
        (false, Value::Null) => json!({ "printed": printed }),
        (false, returned) => json!({ "printed": printed, "returned": returned }),
    }
}

/// The failure of a program. It lists the calls that succeeded, so that a corrected program need not repeat them.
pub fn code_failure(
    fault: &Fault,
    printed: &Printed,
    edits: &Edits,
    succeeded: &IndexMap<String, usize>,
    budget: usize,
) -> Fault {
    let (printed, room) = printed.beside(fault.message.len(), budget);
    let mut message = cut(&fault.message, room);
    if !succeeded.is_empty() {
        let calls = succeeded.iter().take(MAX_LISTED_CALLS).map(|(name, count)| format!("{name} ×{count}"));
        message +=
            &format!("\nThese calls succeeded, and are not undone: {}", Vec::from_iter(calls).join(", "));
    }
    message.extend(edits.note().map(|note| format!("\n{note}")));
    if !printed.is_empty() {
        message += &format!("\nIt printed:\n{printed}");
    }
    Fault::new(fault.kind, message)
}

fn cut(text: &str, bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(bytes)];
    match text.len() - kept.len() {
        0 => kept.to_owned(),
        left_out => format!("{kept}… [{left_out} more bytes were cut; filter or summarise in the program]"),
    }
}
