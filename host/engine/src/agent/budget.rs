//! Shortening what goes into a prompt to its budget. A token counts as four characters here.

use serde_json::{Value, json};
use tenon_base::Fault;
use tenon_graph::{MemorySettings, State, Template, text_of};

use crate::call::Call;
use crate::tools::CHUNK_SEPARATOR;

const MARKER: &str = "\n\n[truncated]";
const MARKER_TOKENS: usize = 4;

/// Renders a prompt, with each placeholder held to `budget_rag` or `budget_state`.
pub(super) fn render(
    call: &Call,
    template: &Template,
    state: &State,
    memory: &MemorySettings,
) -> Result<String, Fault> {
    let is_search =
        |value: &Value| ["context", "results", "chunk_count"].iter().all(|key| value.get(key).is_some());
    let shorten = |path: &str, value: &Value| {
        let mut holders = path.match_indices('.').filter_map(|(end, _)| state.get(&path[..end]));
        let (kind, budget) = match path {
            _ if path.starts_with("var.") || tenon_graph::is_reserved(path) => return None,
            _ if is_search(value) || holders.any(|holder| is_search(&holder)) => {
                ("rag_context", memory.budget_rag? as usize)
            }
            _ => ("state_field", memory.budget_state? as usize),
        };
        let whole = text_of(value);
        (tokens_of(&whole) > budget).then(|| {
            // Of a whole search only the text goes in, since its `results` repeat that.
            let text = if is_search(value) { text_of(&value["context"]) } else { text_of(value) };
            let (short, strategy) =
                if kind == "rag_context" { keep_chunks(&text, budget) } else { truncate(&text, budget) };
            note(call, kind, ("field", path), &whole, &short, strategy);
            short
        })
    };
    call.visit().read(state, call, |scope| template.render_with(scope, shorten))
}

pub(super) fn tool_result(call: &Call, tool: &str, text: String, budget: Option<u32>) -> String {
    match budget.map(|budget| budget as usize).filter(|budget| tokens_of(&text) > *budget) {
        Some(budget) => {
            let (short, strategy) = truncate(&text, budget);
            note(call, "tool_result", ("tool", tool), &text, &short, strategy);
            short
        }
        None => text,
    }
}

fn note(call: &Call, kind: &str, (key, name): (&str, &str), before: &str, after: &str, strategy: &str) {
    let (tokens_before, tokens_after) = (tokens_of(before), tokens_of(after));
    call.note("context_truncation", json!({ "kind": kind, key: name, "tokens_before": tokens_before, "tokens_after": tokens_after, "strategy": strategy }));
}

fn tokens_of(text: &str) -> usize {
    text.chars().count().div_ceil(4)
}

/// Cuts after a sentence if one ends in the last tenth of what fits.
pub(super) fn truncate(text: &str, budget: usize) -> (String, &'static str) {
    if tokens_of(text) <= budget {
        return (text.to_owned(), "none");
    }
    let capacity = budget.saturating_sub(MARKER_TOKENS) * 4;
    let kept = &text[..text.char_indices().nth(capacity).map_or(text.len(), |(end, _)| end)];
    match kept
        .rfind(['.', '!', '?'])
        .map(|end| &kept[..=end])
        .filter(|sentences| sentences.chars().count() >= capacity * 9 / 10)
    {
        Some(sentences) => ([sentences, MARKER].concat(), "sentence"),
        None => ([kept, MARKER].concat(), "hard"),
    }
}

/// Keeps whole chunks while they fit, and shortens the next.
fn keep_chunks(text: &str, budget: usize) -> (String, &'static str) {
    let (mut kept, mut kept_chars) = (String::new(), 0);
    for chunk in text.split_inclusive(CHUNK_SEPARATOR) {
        let chars = kept_chars + chunk.chars().count();
        if chars.div_ceil(4) > budget {
            let capacity = budget.saturating_sub(kept_chars.div_ceil(4)).max(1);
            let (short, strategy) = truncate(chunk.trim_end_matches(CHUNK_SEPARATOR), capacity);
            return (kept + &short, strategy);
        }
        (kept, kept_chars) = (kept + chunk, chars);
    }
    (kept, "none")
}
