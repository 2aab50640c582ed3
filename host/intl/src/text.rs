//! Lists, names, boundaries and letter case.

use icu::casemap::CaseMapper;
use icu::experimental::dimension::provider::currency::displayname::CurrencyDisplaynameV1;
use icu::experimental::displaynames::multi::{
    LocaleDisplayNamesFormatter, RegionDisplayNames, ScriptDisplayNames,
};
use icu::experimental::displaynames::{DisplayNamesOptions, LanguageDisplay, Style};
use icu::experimental::provider::Baked;
use icu::list::ListFormatter;
use icu::list::options::{ListFormatterOptions, ListLength};
use icu::segmenter::{GraphemeClusterSegmenter, SentenceSegmenter, WordSegmenter};
use serde_json::json;
use writeable::Writeable;

use crate::locales::Tag;
use crate::parts::TextParts;
use crate::{Result, unknown};

/// Finding words and changing case take quadratic time on some text, so a guest passes its text in windows.
const MAX_WINDOW_UNITS: usize = 4096;
const MAX_LIST_ITEMS: usize = 100_000;

pub fn list((tag, kind, width, items): (Tag, String, String, Vec<String>)) -> Result {
    if items.len() > MAX_LIST_ITEMS {
        return Err(format!("a formatted list may have up to {MAX_LIST_ITEMS} items").into());
    }
    let length = match width.as_str() {
        "short" => ListLength::Short,
        "narrow" => ListLength::Narrow,
        _ => ListLength::Wide,
    };
    let new = match kind.as_str() {
        "disjunction" => ListFormatter::try_new_or,
        "unit" => ListFormatter::try_new_unit,
        _ => ListFormatter::try_new_and,
    };
    let mut parts = TextParts::default();
    let formatter = new(tag.preferences(), ListFormatterOptions::default().with_length(length))?;
    formatter.format(items.iter()).write_to_parts(&mut parts)?;
    Ok(json!(parts.list))
}

/// The name of a language, a region, a script or a currency, or `null` if the locale has none.
pub fn display_name((tag, kind, code, width, is_dialect): (Tag, String, String, String, bool)) -> Result {
    let mut options = DisplayNamesOptions::default();
    options.style = (width != "long").then_some(Style::Short);
    options.language_display = if is_dialect { LanguageDisplay::Dialect } else { LanguageDisplay::Standard };
    Ok(match kind.as_str() {
        "language" => {
            let Tag(language) = Tag::parse(&code)?;
            let names = LocaleDisplayNamesFormatter::try_new(tag.preferences(), options)?;
            let is_named = names.of(&language.id.language.into()) != language.id.language.as_str();
            json!(is_named.then(|| names.of(&language)))
        }
        "region" => json!(RegionDisplayNames::try_new(tag.preferences(), options)?.of(code.parse()?)),
        "script" => json!(ScriptDisplayNames::try_new(tag.preferences(), options)?.of(code.parse()?)),
        "currency" => {
            json!(tag.load::<CurrencyDisplaynameV1>(&Baked, &code).map(|name| name.get().to_string()))
        }
        _ => return Err(unknown("type of name", &kind)),
    })
}

/// The end of each segment in UTF-16 units, and whether the segment is a word.
pub fn segment((granularity, text): (String, String)) -> Result {
    let text = window(&text)?;
    let plain = |end| (end, false);
    let ends: Vec<(usize, bool)> = match granularity.as_str() {
        "word" => {
            let ends = WordSegmenter::new_dictionary(Default::default()).segment_utf16(&text);
            ends.iter_with_word_type().map(|(end, kind)| (end, kind.is_word_like())).collect()
        }
        "sentence" => SentenceSegmenter::new(Default::default()).segment_utf16(&text).map(plain).collect(),
        _ => GraphemeClusterSegmenter::new().segment_utf16(&text).map(plain).collect(),
    };
    Ok(json!(ends.get(1..).unwrap_or_default()))
}

fn window(text: &str) -> Result<Vec<u16>> {
    let units: Vec<u16> = text.encode_utf16().take(MAX_WINDOW_UNITS + 1).collect();
    if units.len() > MAX_WINDOW_UNITS { Err("the window of text is too long".into()) } else { Ok(units) }
}

pub fn change_case((tag, to_upper, text): (Tag, bool, String)) -> Result {
    window(&text)?;
    let (mapper, language) = (CaseMapper::new(), &tag.0.id);
    Ok(if to_upper {
        mapper.uppercase_to_string(&text, language)
    } else {
        mapper.lowercase_to_string(&text, language)
    }
    .into())
}
