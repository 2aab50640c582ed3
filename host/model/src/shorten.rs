//! Cuts the texts of a prompt short, so that it fits a model's window.

use crate::{BYTES_PER_TOKEN, Message};

const MARKER: &str = "\n\n[truncated to fit the context window]";
/// A tool's result keeps at least this much.
const LEAST_RESULT_BYTES: usize = 200;

/// Takes `tokens` off the tools' results, and returns how many it cut. Those that the model has
/// already answered go first.
pub fn shorten_results(messages: &mut [Message], tokens: usize) -> usize {
    let last_answer = messages.iter().rposition(|message| matches!(message, Message::Assistant { .. }));
    let (answered, newest) = messages.split_at_mut(last_answer.unwrap_or(0));
    let (mut excess, mut count) = (tokens * BYTES_PER_TOKEN, 0);
    for messages in [answered, newest] {
        let results = messages.iter_mut().filter_map(|message| match message {
            Message::Tool { text, .. } => Some(text),
            _ => None,
        });
        let (cut, saved) = shorten_longest(results.collect(), excess, LEAST_RESULT_BYTES);
        (excess, count) = (excess.saturating_sub(saved), count + cut);
    }
    count
}

/// Cuts the longest texts to one length of at least `least`, to save `excess` bytes. Returns how many it
/// cut, and what that saved.
pub fn shorten_longest(mut texts: Vec<&mut String>, excess: usize, least: usize) -> (usize, usize) {
    texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
    let (mut total, mut length) = (0_usize, usize::MAX);
    for (before, text) in texts.iter().enumerate() {
        if length != usize::MAX && text.len() <= length {
            break;
        }
        total += text.len();
        length = (total.saturating_sub(excess) / (before + 1)).max(least);
    }
    let cut = |text: &mut String| {
        let before = text.len();
        text.truncate(text.floor_char_boundary(length - MARKER.len()));
        text.push_str(MARKER);
        before - text.len()
    };
    let saved = texts.into_iter().filter(|text| text.len() > length).map(cut);
    saved.fold((0, 0), |(count, sum), saved| (count + 1, sum + saved))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_saves_what_is_asked_and_little_more() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..2000 {
            let before: Vec<_> = (0..random.usize(..8)).map(|_| "é".repeat(random.usize(..900))).collect();
            let (mut after, excess) = (before.clone(), random.usize(..4000).saturating_sub(400));
            let (count, saved) = shorten_longest(after.iter_mut().collect(), excess, 200);
            let spare: usize = before.iter().map(|text| text.len().saturating_sub(200)).sum();
            assert_eq!(saved, before.concat().len() - after.concat().len());
            assert!((excess.min(spare)..=excess + 2 * count).contains(&saved), "{saved} of {excess}");
            assert_eq!(after.iter().filter(|text| text.ends_with(MARKER)).count(), count);
        }
    }
}
