//! Passing a reply's words on as they come, without a key that a server sends in pieces.

use tenon_access::Masker;

use crate::{Delta, OnToken};

/// Fewer of a key's first bytes tell nothing, and to wait at those would delay ordinary words.
const LEAST_HELD: usize = 4;

pub(crate) struct LiveText<'a> {
    on_token: OnToken<'a>,
    /// Makes a piece the reply's text or its reasoning.
    token: fn(&str) -> Delta<'_>,
    /// The key, and what stands for it.
    key: Option<(String, String)>,
    /// How much of the reply's text has been passed on.
    passed: usize,
}

impl<'a> LiveText<'a> {
    pub fn new(on_token: OnToken<'a>, token: fn(&str) -> Delta<'_>) -> Self {
        Self { on_token, token, key: None, passed: 0 }
    }

    /// A placeholder, which the masker leaves alone, is not held back.
    pub fn hide(&mut self, key: String, masker: &Masker) {
        let mask = masker.text(key.as_str());
        self.key = (mask != key).then_some((key, mask));
    }

    /// Takes this much of the text as passed on.
    pub fn skip_to(&mut self, length: usize) {
        self.passed = length;
    }

    /// Passes on what is new in `text`. Until the text is whole, an end that may begin the key waits.
    pub fn advance(&mut self, text: &str, is_whole: bool) {
        let (passed, on_token, token) = (&mut self.passed, self.on_token, self.token);
        let pass = |passed: &mut usize, end: usize| {
            if end > *passed {
                on_token(token(&text[std::mem::replace(passed, end)..end]));
            }
        };
        let Some((key, mask)) = &self.key else { return pass(passed, text.len()) };
        let mut from = text.floor_char_boundary(passed.saturating_sub(LEAST_HELD - 1));
        while let Some(start) = text[from..].find(key.as_str()) {
            pass(passed, from + start);
            on_token(token(mask));
            from += start + key.len();
            *passed = from;
        }
        let mut starts =
            from.max(text.len().saturating_sub(key.len()))..(text.len() + 1).saturating_sub(LEAST_HELD);
        let held =
            starts.find(|start| !is_whole && text.get(*start..).is_some_and(|end| key.starts_with(end)));
        pass(passed, held.unwrap_or(text.len()));
    }
}
