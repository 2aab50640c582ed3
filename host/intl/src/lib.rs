//! Locales, time zones and calendars for guests: what JS's `Intl` and `Temporal` ask of the host.
//!
//! Every function is pure, and reads only data that is compiled in, so no answer depends on the machine.
//! The guest reads the options, and chooses and fills most patterns. The host gives it the locale's data.

mod collation;
mod dates;
mod locales;
mod numbers;
mod offsets;
mod parts;
mod supplement;
mod temporal;
mod text;
mod zones;

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::collation::compare;
pub use self::locales::is_locale;
pub use self::zones::tzif;

/// No deadline can interrupt a query, so the text that it is given is limited.
pub const MAX_TEXT_BYTES: usize = 4 << 20;

/// Why a query failed, as the class of error that JS throws for it.
#[derive(Debug, PartialEq)]
pub enum IntlError {
    /// A value is malformed or out of range.
    Range(String),
    /// A value is missing or has the wrong type.
    Type(String),
}

impl<Cause: Display> From<Cause> for IntlError {
    fn from(cause: Cause) -> Self {
        Self::Range(cause.to_string())
    }
}

type Result<T = Value> = std::result::Result<T, IntlError>;

/// Answers the query `name`. Its arguments are a JSON array, and its answer is JSON.
pub fn query(name: &str, arguments: &str) -> Result<String> {
    if arguments.len() > MAX_TEXT_BYTES {
        return Err(format!("the text has more than {} MiB; pass it in parts", MAX_TEXT_BYTES >> 20).into());
    }
    let answer = match name {
        "locale" => locales::canonical(parse(arguments)?),
        "locale-info" => locales::info(parse(arguments)?),
        "supplement" => return supplement::section(parse(arguments)?),
        "collator" => collation::resolved(parse(arguments)?),
        "calendar" => dates::default_calendar(parse(arguments)?),
        "date-patterns" => dates::patterns(parse(arguments)?),
        "format-date" => dates::format(parse(arguments)?),
        "number-symbols" => numbers::symbols(parse(arguments)?),
        "percent" => numbers::percent(parse(arguments)?),
        "currency" => numbers::currency(parse(arguments)?),
        "currency-name" => numbers::currency_name(parse(arguments)?),
        "currencies" => Ok(numbers::currencies()),
        "compact-exponents" => numbers::compact_exponents(parse(arguments)?),
        "compact" => numbers::compact(parse(arguments)?),
        "unit" => numbers::unit(parse(arguments)?),
        "relative-time" => numbers::relative_time(parse(arguments)?),
        "plural" => numbers::plural(parse(arguments)?),
        "plural-categories" => numbers::plural_categories(parse(arguments)?),
        "list" => text::list(parse(arguments)?),
        "display-name" => text::display_name(parse(arguments)?),
        "segment" => text::segment(parse(arguments)?),
        "change-case" => text::change_case(parse(arguments)?),
        "time-zone" => zones::identifier(parse(arguments)?),
        "time-zone-names" => Ok(zones::names()),
        "primary-time-zones" => Ok(zones::primary_names()),
        "temporal" => temporal::call(parse(arguments)?),
        _ => Err(unknown("query", name)),
    };
    Ok(answer?.to_string())
}

fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T> {
    Ok(serde_json::from_str(arguments)?)
}

fn unknown(what: &str, name: &str) -> IntlError {
    format!("{name:.100} is not a known {what}").into()
}
