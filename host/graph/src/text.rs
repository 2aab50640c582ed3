//! Small rules about text that several crates must agree on.

use std::borrow::Cow;
use std::error::Error;

/// Whether a character is a control or bidirectional override, either of which can disguise terminal text.
pub fn is_control_or_bidi(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether every model provider accepts this character in a tool's name.
pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == '-'
}

/// Whether `typed` differs from `name` only in case, separators and one edit after the first letter. The
/// first letter must match, so that `get_x` is not taken for a typo of `set_x`.
pub fn is_typo_of(typed: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = u8> + Clone {
        text.bytes().filter(|byte| !b"_-. ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    if typed.len().abs_diff(name.len()) > 8 {
        return false;
    }
    let shared = letters(typed).zip(letters(name)).take_while(|(a, b)| a == b).count();
    let past = |text, more| letters(text).skip(shared + more);
    let is_swap = || {
        past(typed, 0).take(2).eq(past(name, 1).take(1).chain(past(name, 0).take(1)))
            && past(typed, 2).eq(past(name, 2))
    };
    shared > 0
        && ([(1, 1), (1, 0), (0, 1)].into_iter().any(|(a, b)| past(typed, a).eq(past(name, b))) || is_swap())
}

/// The first `max_chars` characters, and `…` if there were more.
pub fn abridged(text: &str, max_chars: usize) -> Cow<'_, str> {
    text.char_indices().nth(max_chars).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

/// The message of the innermost error. The outer errors only say which layer passed it on.
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use super::is_typo_of;

    #[test]
    fn a_typo_is_one_edit_after_the_first_letter() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let [typed, name]: [String; 2] =
                [(); 2].map(|()| (0..rng.usize(1..6)).map(|_| rng.char('a'..='c')).collect());
            let expected = typed[..1] == name[..1] && strsim::osa_distance(&typed, &name) <= 1;
            assert_eq!(is_typo_of(&typed, &name), expected, "{typed} and {name}");
        }
        assert!(is_typo_of("Delete-All", "delete_all") && is_typo_of("orderid", "order_id"));
    }
}
