//! Restores the reading order of Arabic and Hebrew, which PDFs draw from left to right, last letter first.

use unicode_bidi::{BidiClass, ParagraphBidiInfo, bidi_class};

pub fn has_right_to_left(text: &str) -> bool {
    !text.is_ascii() && text.chars().any(|c| matches!(bidi_class(c), BidiClass::R | BidiClass::AL))
}

/// Applies the reordering for display to each line, which is close to being its own inverse.
pub fn in_reading_order(page: String) -> String {
    if !has_right_to_left(&page) {
        return page;
    }
    let reorder = |line| ParagraphBidiInfo::new(line, None).reorder_line(0..str::len(line));
    let lines = page.lines().map(|line| if has_right_to_left(line) { reorder(line) } else { line.into() });
    lines.collect::<Vec<_>>().join("\n")
}
