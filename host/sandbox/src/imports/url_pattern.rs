//! The parsing behind `URLPattern`. The guest does the matching, where its deadline applies.

use std::panic::catch_unwind;

use serde::Deserialize;
use serde_json::json;
use url::Url;
use urlpattern::quirks::{self, StringOrInit};
use urlpattern::regexp::RegExp;
use urlpattern::{Error, RegexSyntax, UrlPatternInit, UrlPatternOptions};

use super::web::MAX_URL_BYTES;

/// Parsing takes quadratic time in the number of a pattern's groups.
const MAX_PATTERN_BYTES: usize = 16 << 10;
const MAX_PROTOCOL_REGEX_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PatternQuery<'a> {
    pattern: Option<StringOrInit<'a>>,
    input: Option<StringOrInit<'a>>,
    base: Option<String>,
    #[serde(default)]
    ignore_case: bool,
}

pub(super) fn answer(text: &str) -> Result<String, String> {
    if text.len() > MAX_URL_BYTES {
        return Err(format!("a URL may have at most {MAX_URL_BYTES} bytes"));
    }
    let PatternQuery { pattern, input, base, ignore_case } =
        serde_json::from_str(text).map_err(|error| error.to_string())?;
    if pattern.is_some() && text.len() > MAX_PATTERN_BYTES {
        return Err(format!("a pattern may have at most {MAX_PATTERN_BYTES} bytes"));
    }
    // The library asserts much about its input, which here is a guest's.
    let answered = catch_unwind(move || match (pattern, input) {
        (Some(pattern), _) => parse(pattern, base.as_deref(), ignore_case).map(|parsed| json!(parsed)),
        (None, Some(input)) => quirks::process_match_input(input, base.as_deref())
            .map(|found| json!(found.and_then(|(input, _)| quirks::parse_match_input(input)))),
        (None, None) => Ok(json!(null)),
    });
    let answer = answered.map_err(|_| "the pattern or the URL is not valid".to_owned())?;
    answer.map(|json| json.to_string()).map_err(|error| error.to_string())
}

fn parse(
    pattern: StringOrInit<'_>,
    base: Option<&str>,
    ignore_case: bool,
) -> Result<quirks::UrlPattern, Error> {
    let init = match pattern {
        StringOrInit::String(text) => {
            let base = base.map(Url::parse).transpose().map_err(Error::Url)?;
            UrlPatternInit::parse_constructor_string::<GuestRegex>(&text, base)?
        }
        parts @ StringOrInit::Init(_) => quirks::process_construct_pattern_input(parts, base)?,
    };
    let options = UrlPatternOptions { regex_syntax: RegexSyntax::EcmaScript, ignore_case };
    quirks::parse_pattern::<GuestRegex>(init, options)
}

/// The text of a regular expression, which the guest will compile.
struct GuestRegex(String);

impl RegExp for GuestRegex {
    fn syntax() -> RegexSyntax {
        RegexSyntax::EcmaScript
    }

    fn parse(pattern: &str, _flags: &str, _force_eval: bool) -> Result<Self, ()> {
        Ok(Self(pattern.to_owned()))
    }

    /// The parser calls this only to ask whether a protocol's pattern fits a scheme such as `https`.
    fn matches<'a>(&self, text: &'a str) -> Option<Vec<Option<&'a str>>> {
        let regex = regex::RegexBuilder::new(&self.0).size_limit(MAX_PROTOCOL_REGEX_BYTES).build().ok()?;
        RegExp::matches(&regex, text)
    }

    fn pattern_string(&self) -> &str {
        &self.0
    }
}
