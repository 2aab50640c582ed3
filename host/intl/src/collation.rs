//! Ordering text as a locale does.

use std::borrow::Cow;
use std::cell::RefCell;
use std::cmp::Ordering;

use icu::collator::options::{AlternateHandling, CaseLevel, CollatorOptions, Strength};
use icu::collator::preferences::CollationCaseFirst;
use icu::collator::{Collator, CollatorBorrowed};
use icu::properties::CodePointMapData;
use icu::properties::props::{GeneralCategory, GeneralCategoryGroup};
use serde_json::json;

use crate::locales::Tag;
use crate::{MAX_TEXT_BYTES, Result};

const MAX_CACHED: usize = 8;
/// Unicode's stream-safe format allows no more combining marks in a row.
const MAX_MARKS_IN_A_ROW: usize = 30;

thread_local! {
    /// A sort compares many times with one collator. The newest collator is first.
    static CACHE: RefCell<Vec<(String, CollatorBorrowed<'static>)>> = const { RefCell::new(Vec::new()) };
}

/// Compares two texts. `collator` is a language tag, a `sensitivity` and an `ignorePunctuation`, with spaces
/// between them. The result is `None` if the tag is malformed or a text is too long.
pub fn compare(collator: &str, left: &str, right: &str) -> Option<Ordering> {
    if [collator, left, right].iter().any(|text| text.len() > MAX_TEXT_BYTES) {
        return None;
    }
    let (left, right) = (&*without_excess_marks(left), &*without_excess_marks(right));
    CACHE.with_borrow_mut(|cache| {
        if let Some((_, cached)) = cache.iter().find(|(key, _)| key == collator) {
            return Some(cached.compare(left, right));
        }
        let built = build(collator).ok()?;
        let order = built.compare(left, right);
        cache.insert(0, (collator.to_owned(), built));
        cache.truncate(MAX_CACHED);
        Some(order)
    })
}

/// Drops the marks that no real text has, because the collator can take quadratic time in a run of them.
fn without_excess_marks(text: &str) -> Cow<'_, str> {
    if text.len() <= 2 * MAX_MARKS_IN_A_ROW || text.is_ascii() {
        return text.into();
    }
    let (categories, mut run) = (CodePointMapData::<GeneralCategory>::new(), 0);
    let is_kept = |letter: &char| {
        run = if GeneralCategoryGroup::Mark.contains(categories.get(*letter)) { run + 1 } else { 0 };
        run <= MAX_MARKS_IN_A_ROW
    };
    text.chars().filter(is_kept).collect()
}

/// The options that a collator takes from its locale.
pub fn resolved((collator,): (String,)) -> Result {
    let options = build(&collator)?.resolved_options();
    let case_first = match options.case_first {
        CollationCaseFirst::Upper => "upper",
        CollationCaseFirst::Lower => "lower",
        _ => "false",
    };
    let ignores_punctuation = options.alternate_handling == AlternateHandling::Shifted;
    Ok(json!({ "ignorePunctuation": ignores_punctuation, "caseFirst": case_first }))
}

fn build(collator: &str) -> Result<CollatorBorrowed<'static>> {
    let [tag, sensitivity, ignores_punctuation] = collator.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        return Err("a collator has three words".into());
    };
    let mut options = CollatorOptions::default();
    (options.strength, options.case_level) = match sensitivity {
        "base" => (Some(Strength::Primary), None),
        "accent" => (Some(Strength::Secondary), None),
        "case" => (Some(Strength::Primary), Some(CaseLevel::On)),
        "variant" => (Some(Strength::Tertiary), None),
        _ => return Err(crate::unknown("sensitivity", sensitivity)),
    };
    options.alternate_handling = match ignores_punctuation {
        "true" => Some(AlternateHandling::Shifted),
        "false" => Some(AlternateHandling::NonIgnorable),
        "undefined" => None,
        _ => return Err(crate::unknown("boolean", ignores_punctuation)),
    };
    Ok(Collator::try_new(Tag::parse(tag)?.preferences(), options)?)
}
