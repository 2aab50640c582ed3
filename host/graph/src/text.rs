//! Small rules about text that several crates must agree on.

use std::borrow::Cow;
use std::error::Error;

/// Whether a character moves a terminal's cursor or turns its text around.
pub fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether every model's provider takes this character in a tool's name.
pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == '-'
}

/// The first `max_chars` characters, and `…` if there were more.
pub fn abridged(text: &str, max_chars: usize) -> Cow<'_, str> {
    text.char_indices().nth(max_chars).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

/// The innermost error. Those around it only say which layer passed it on.
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
