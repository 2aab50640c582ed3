//! Turns text into the terms that documents and queries are matched on.
//!
//! A change here changes what an index holds: raise the format's version with it.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer words, such as hashes, are matched on their beginning.
const MAX_WORD_BYTES: usize = 128;

/// English stop words, which say nothing about a question's topic.
const STOP_WORDS: &str = "a about am an and any are as at be been but by can could d did do does for from had has \
    have he her him his how i if in into is it its ll m me my of on or our please re s she should so t tell \
    than that the their them then there these they this those to us ve was we were what when where which who \
    whom whose why will with would you your";

/// The distinct terms of a query. Stop words are dropped, unless the query has no other words.
pub fn of_query(query: &str) -> Vec<String> {
    let mut words = Vec::new();
    for_each_word(query, |word| words.push(word.to_owned()));
    let is_stop_word = |word: &String| STOP_WORDS.split(' ').any(|stop_word| stop_word == word);
    if !words.iter().all(is_stop_word) {
        words.retain(|word| !is_stop_word(word));
    }
    let mut terms: Vec<String> = words.iter().map(|word| stem(word).into_owned()).collect();
    terms.sort();
    terms.dedup();
    terms
}

/// Visits each word, without case or accents. [`stem`] makes a term of it.
pub fn for_each_word(text: &str, mut visit: impl FnMut(&str)) {
    let folded = fold(text);
    for mut rest in folded.split(|c: char| !c.is_alphanumeric() && (c.is_ascii() || !is_combining_mark(c))) {
        while let Some(first) = rest.chars().next() {
            let paired = is_paired(first);
            let (run, after) = rest.split_at(rest.find(|c| is_paired(c) != paired).unwrap_or(rest.len()));
            if paired {
                for_each_pair(run, &mut visit);
            } else if run.contains(char::is_alphanumeric) {
                visit(&run[..run.floor_char_boundary(MAX_WORD_BYTES)]);
            }
            rest = after;
        }
    }
}

/// Splitting these scripts into words needs a dictionary, so overlapping pairs of characters are used.
fn for_each_pair(run: &str, visit: &mut impl FnMut(&str)) {
    let mut previous = None;
    for (start, c) in run.char_indices() {
        let end = start + c.len_utf8();
        if is_han(c) || is_hangul(c) || end - start == run.len() {
            visit(&run[start..end]);
        }
        if let Some(previous) = previous.replace(start) {
            visit(&run[previous..end]);
        }
    }
}

/// Strips inflections. The word's script decides which language's stemmer is used.
pub fn stem(word: &str) -> Cow<'_, str> {
    let language = match word.chars().next() {
        Some('\u{370}'..='\u{3FF}') => Algorithm::Greek,
        Some('\u{400}'..='\u{4FF}') => Algorithm::Russian,
        Some('\u{600}'..='\u{6FF}') => Algorithm::Arabic,
        _ => Algorithm::English,
    };
    Stemmer::create(language).stem(word)
}

fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut folded = String::with_capacity(text.len());
    // As a symbol, ™ ends a word; decomposed, it would join it as "tm".
    for c in text.chars().map(|c| if c == '™' { ' ' } else { c }).nfkd().flat_map(char::to_lowercase) {
        match c {
            // й is a letter of its own, and the Russian stemmer needs it.
            '\u{306}' if folded.ends_with('и') => folded.push(c),
            // Accents, Hebrew points, Arabic vowel marks and the tatweel are dropped.
            '\u{300}'..='\u{36F}' | '\u{591}'..='\u{5BD}' | '\u{5C1}' | '\u{5C2}' => {}
            '\u{640}' | '\u{64B}'..='\u{652}' | '\u{670}' => {}
            // The soft hyphen, joiners and variation selectors are invisible.
            '\u{AD}' | '\u{200C}' | '\u{200D}' | '\u{2060}' | '\u{FE00}'..='\u{FE0F}' => {}
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            _ => folded.push(c),
        }
    }
    folded.nfc().collect()
}

/// Whether `c` is indexed in pairs. Korean has spaces, but its particles attach to the word before.
fn is_paired(c: char) -> bool {
    !c.is_ascii() && (is_unspaced(c) || is_hangul(c))
}

/// Whether `c` is of a script that puts no spaces between words: Han, kana, Thai, Lao, Myanmar or Khmer.
pub fn is_unspaced(c: char) -> bool {
    is_han(c)
        || matches!(c, '\u{3040}'..='\u{30FF}' | '\u{E00}'..='\u{EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}')
}

fn is_han(c: char) -> bool {
    matches!(c, '々' | '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{3FFFF}')
}

fn is_hangul(c: char) -> bool {
    matches!(c, '\u{AC00}'..='\u{D7A3}')
}
