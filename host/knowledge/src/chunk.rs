//! Cuts a text into overlapping chunks. Each is a slice of the text, so its layout survives.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use crate::terms::is_unspaced;

/// Text without spaces counts as one word per this many characters, which bounds a chunk's size.
const LONG_WORD: usize = 32;

/// The kind of boundary before a word, from the worst place to cut to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Break {
    /// A position inside a run of characters or a heading, or between a heading and its text.
    Joined,
    Space,
    Line,
    Sentence,
    /// An item of a list, a row of a table, or a line of code.
    Item,
    Paragraph,
    Heading,
}

struct Word {
    /// A line's first word includes its indentation.
    span: Range<usize>,
    boundary: Break,
}

/// The chunks' byte ranges. `size` and `overlap` count words, and `overlap` is at most half of `size`.
pub fn split(text: &str, size: usize, overlap: usize) -> Vec<Range<usize>> {
    let words = words(text);
    let mut chunks = Vec::new();
    let mut start = 0;
    while start < words.len() {
        // Cutting only in the second half keeps chunks large, and moves each one past the overlap.
        let end = match start + size {
            limit if limit >= words.len() => words.len(),
            limit => (start + size / 2 + 1..=limit).max_by_key(|&end| words[end].boundary).unwrap_or(limit),
        };
        chunks.push(words[start].span.start..words[end - 1].span.end);
        start = match words.get(end) {
            Some(next) if next.boundary != Break::Heading => end - overlap,
            _ => end,
        };
    }
    chunks
}

fn words(text: &str) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    let (mut in_code, mut after_blank, mut after_heading) = (false, false, false);
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let line_start = offset;
        offset += line.len();
        let content = line.trim();
        if content.is_empty() {
            after_blank = true;
            continue;
        }
        let is_heading = !in_code && line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        let before_line = if after_heading {
            Break::Joined
        } else if is_heading {
            Break::Heading
        } else if after_blank && !in_code {
            Break::Paragraph
        } else if in_code || is_item(content) {
            Break::Item
        } else {
            Break::Line
        };
        for (index, span) in spans(line).into_iter().enumerate() {
            let start = line_start + if index == 0 { 0 } else { span.start };
            let previous = words.last().map_or(0..0, |word| word.span.clone());
            let boundary = match (index, ends_sentence(&text[previous.clone()], &line[span.clone()])) {
                (0, true) if before_line == Break::Line => Break::Sentence,
                (0, _) => before_line,
                _ if is_heading => Break::Joined,
                (_, true) => Break::Sentence,
                _ if previous.end == start => Break::Joined,
                _ => Break::Space,
            };
            words.push(Word { span: start..line_start + span.end, boundary });
        }
        in_code ^= content.starts_with("```") || content.starts_with("~~~");
        (after_blank, after_heading) = (false, is_heading);
    }
    words
}

/// The words of a line. In a script without spaces, two characters count as one word.
fn spans(line: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut weight = 0;
    let mut previous = ' ';
    for (start, c) in line.char_indices() {
        let end = start + c.len_utf8();
        let starts_word = c.is_alphanumeric() && !is_combining_mark(c);
        let is_full =
            weight >= 4 * LONG_WORD || starts_word && (weight >= LONG_WORD || is_cjk_full_stop(previous));
        if !c.is_whitespace() {
            match spans.last_mut() {
                Some(span) if span.end == start && !is_full => span.end = end,
                _ => {
                    spans.push(start..end);
                    weight = 0;
                }
            }
            weight += if is_unspaced(c) { LONG_WORD / 2 } else { 1 };
        }
        previous = c;
    }
    spans
}

fn is_item(line: &str) -> bool {
    let marker = line.split(' ').next().unwrap_or(line);
    let is_number = marker.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
    is_number || matches!(marker, "-" | "*" | "+" | "•") || marker.starts_with('|')
}

fn ends_sentence(word: &str, next: &str) -> bool {
    let word = word.trim_end_matches(['"', '\'', ')', '”', '’', '»', '*']);
    word.ends_with(is_cjk_full_stop)
        || word.ends_with(['.', '!', '?', '…', '؟', '।'])
            && word.contains(char::is_alphabetic)
            && !next.starts_with(char::is_lowercase)
}

fn is_cjk_full_stop(c: char) -> bool {
    matches!(c, '。' | '！' | '？')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunks(text: &str, size: usize, overlap: usize) -> Vec<&str> {
        split(text, size, overlap).into_iter().map(|span| &text[span]).collect()
    }

    #[test]
    fn no_text_is_lost_and_no_chunk_is_too_large() {
        let parts = [
            "word",
            "End.",
            " ",
            " ",
            "\n",
            "\n\n",
            "\t",
            "# ",
            "- ",
            "```",
            "東京",
            "。",
            "é",
            "\u{301}",
            "\u{A0}",
            "ที่",
            "🙂",
            "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
        ];
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..120)).map(|_| parts[random.usize(..parts.len())]).collect();
            let size = random.usize(1..30);
            let overlap = random.usize(..=size / 2);
            let mut covered = 0;
            for span in split(&text, size, overlap) {
                assert!(span.end > covered, "a chunk adds nothing: {text:?}");
                assert!(overlap > 0 || span.start >= covered, "unasked overlap: {text:?}");
                assert_eq!(text[covered..span.start.max(covered)].trim(), "", "lost from {text:?}");
                assert!((1..=size).contains(&text[span.clone()].split_whitespace().count()), "{text:?}");
                covered = span.end;
            }
            assert_eq!(text[covered..].trim(), "", "lost from the end of {text:?}");
        }
    }

    #[test]
    fn the_overlap_is_added_to_a_chunk() {
        assert_eq!(chunks("a b c d e f g h", 4, 1), ["a b c d", "d e f g", "g h"]);
    }

    #[test]
    fn cuts_prefer_the_larger_break() {
        assert_eq!(
            chunks("One two three four. Five six\nseven", 6, 0),
            ["One two three four.", "Five six\nseven"]
        );
        assert_eq!(chunks("a b c d\n\ne f. G h", 6, 0), ["a b c d", "e f. G h"]);
        assert_eq!(chunks("- a b c\n  - d e", 6, 0), ["- a b c", "  - d e"]);
        assert_eq!(chunks("東京は大きい。京都は古い。", 4, 0), ["東京は大きい。", "京都は古い。"]);
    }

    #[test]
    fn a_heading_starts_a_chunk_but_a_comment_in_code_does_not() {
        assert_eq!(chunks("a b c d e\n\n# Next\n\nf g", 8, 2), ["a b c d e", "# Next\n\nf g"]);
        assert_eq!(chunks("```\na b c d\n# e\n```\n\nf g", 8, 0), ["```\na b c d\n# e\n```", "f g"]);
    }

    #[test]
    fn text_without_spaces_is_still_cut() {
        assert_eq!(split(&"x".repeat(6400), 100, 0), [0..3200, 3200..6400]);
        assert_eq!(chunks(&"語".repeat(1000), 100, 0), vec!["語".repeat(200); 5]);
    }
}
