//! The symbols and patterns around a number. In a pattern `{0}` is the number, and `{1}` is a currency or a
//! sign. Where the pattern depends on the number, the query takes its digits as they will be shown.

use std::sync::LazyLock;

use fixed_decimal::Decimal;
use icu::decimal::provider::{
    self as decimal, DecimalCompactLongV1, DecimalCompactShortV1, DecimalDigitsV1, DecimalSymbols,
    DecimalSymbolsV1,
};
use icu::experimental::dimension::provider::currency::displayname::CurrencyDisplaynameV1;
use icu::experimental::dimension::provider::currency::essentials::CurrencyEssentialsV1;
use icu::experimental::dimension::provider::currency::extended::CurrencyExtendedDataV1;
use icu::experimental::dimension::provider::currency::fractions::CurrencyFractionsV1;
use icu::experimental::dimension::provider::currency::patterns::CurrencyPatternsDataV1;
use icu::experimental::dimension::provider::currency::symbols::{
    CurrencyDecimalSymbolsV1, CurrencySymbolsV1,
};
use icu::experimental::dimension::provider::percent::DecimalPercentV1;
use icu::experimental::dimension::provider::units::categorized_display_names::*;
use icu::experimental::provider::Baked;
use icu::experimental::relativetime::provider::*;
use icu::locale::extensions::unicode::key;
use icu::pattern::DoublePlaceholderPattern;
use icu::plurals::{PluralCategory, PluralOperands, PluralRules, PluralRulesWithRanges};
use icu_provider::prelude::*;
use serde_json::{Value, json};

use crate::locales::Tag;
use crate::{Result, unknown};

/// Loads data under the locale's chosen numbering system, or else under its default one.
fn for_digits<M: DataMarker>(tag: &Tag, provider: &impl DataProvider<M>) -> Result<DataPayload<M>> {
    let chosen = numbering_system(tag).and_then(|system| tag.load(provider, &system));
    chosen.map_or_else(|| tag.require(provider, ""), Ok)
}

fn numbering_system(tag: &Tag) -> Option<String> {
    tag.0.extensions.unicode.keywords.get(&key!("nu")).map(ToString::to_string)
}

pub fn symbols((tag,): (Tag,)) -> Result {
    let payload = for_digits::<DecimalSymbolsV1>(&tag, &decimal::Baked)?;
    let symbols = payload.get();
    let digits_of = |system: String| Some((tag.load::<DecimalDigitsV1>(&decimal::Baked, &system)?, system));
    let (digits, system) = numbering_system(&tag)
        .and_then(digits_of)
        .or_else(|| digits_of(symbols.numsys().to_owned()))
        .ok_or("the locale has no digits")?;
    Ok(json!({
        "numberingSystem": system,
        "digits": digits.get(),
        "minus": [symbols.minus_sign_prefix(), symbols.minus_sign_suffix()],
        "plus": [symbols.plus_sign_prefix(), symbols.plus_sign_suffix()],
        "separators": separators(symbols),
    }))
}

fn separators(symbols: &DecimalSymbols) -> Value {
    let sizes = symbols.grouping_sizes;
    json!({
        "decimal": symbols.decimal_separator(),
        "group": symbols.grouping_separator(),
        "sizes": [sizes.primary, sizes.secondary, sizes.min_grouping],
    })
}

fn double(pattern: &DoublePlaceholderPattern) -> String {
    pattern.interpolate(("{0}", "{1}")).to_string()
}

/// The patterns without and with a sign.
pub fn percent((tag,): (Tag,)) -> Result {
    let payload = for_digits::<DecimalPercentV1>(&tag, &Baked)?;
    let patterns = payload.get();
    Ok(json!([patterns.unsigned_pattern.interpolate(["{0}"]).to_string(), double(&patterns.signed_pattern)]))
}

pub fn currency((tag, code, display): (Tag, String, String)) -> Result {
    let symbol = |key: &str| tag.load::<CurrencySymbolsV1>(&Baked, key);
    let payload = match display.as_str() {
        "narrowSymbol" => symbol(&format!("{code}n")).or_else(|| symbol(&code)),
        "symbol" => symbol(&code),
        _ => None,
    };
    let (symbol, starts, ends) = match payload.as_ref().map(DataPayload::get) {
        Some(symbol) => (symbol.as_str(), symbol.starts_with_letter(), symbol.ends_with_letter()),
        None => (code.as_str(), true, true),
    };
    let payload = for_digits::<CurrencyEssentialsV1>(&tag, &Baked)?;
    let patterns = payload.get();
    let fractions = DataProvider::<CurrencyFractionsV1>::load(&Baked, DataRequest::default())?.payload;
    let own_separators = tag.load::<CurrencyDecimalSymbolsV1>(&Baked, &code);
    Ok(json!({
        "symbol": symbol,
        "digits": fractions.get().resolve(code.parse().map_err(|_| unknown("currency", &code))?).digits,
        "standard": [Some(double(patterns.get_positive(starts, ends))), patterns.get_negative(starts, ends).map(double)],
        "accounting": [
            Some(double(patterns.get_positive_accounting(starts, ends))),
            patterns.get_negative_accounting(starts, ends).map(double),
        ],
        "separators": own_separators.map(|symbols| separators(symbols.get())),
    }))
}

/// The pattern for an amount with the currency's name, and that name.
pub fn currency_name((tag, code, number): (Tag, String, String)) -> Result {
    let (number, rules) = (operands(&number)?, cardinal(&tag)?);
    let patterns = for_digits::<CurrencyPatternsDataV1>(&tag, &Baked)?;
    let names = tag.load::<CurrencyExtendedDataV1>(&Baked, &code);
    let name = names.as_ref().map_or(code.as_str(), |names| names.get().get(number, &rules));
    Ok(json!([double(patterns.get().get(number, &rules)), name]))
}

pub fn currencies() -> Value {
    // ICU4X's data cannot be listed, so every code is tried.
    static CODES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let (english, letters) = (Tag(icu::locale::locale!("en")), || 'A'..='Z');
        let codes =
            letters().flat_map(|a| letters().flat_map(move |b| letters().map(move |c| format!("{a}{b}{c}"))));
        codes.filter(|code| english.load::<CurrencyDisplaynameV1>(&Baked, code).is_some()).collect()
    });
    json!(*CODES)
}

fn compact_patterns(tag: &Tag, is_long: bool) -> Result<DataPayload<DecimalCompactShortV1>> {
    if is_long {
        Ok(for_digits::<DecimalCompactLongV1>(tag, &decimal::Baked)?.cast())
    } else {
        for_digits(tag, &decimal::Baked)
    }
}

/// Each magnitude at which the compact pattern changes, with the power of ten that the pattern stands for.
pub fn compact_exponents((tag, is_long): (Tag, bool)) -> Result {
    let patterns = compact_patterns(&tag, is_long)?;
    let rows = patterns.get().0.iter();
    Ok(rows.map(|row| json!([row.sized, row.sized - row.variable.get_default().0.get()])).collect())
}

/// `row` is a position in the answer of [`compact_exponents`].
pub fn compact((tag, is_long, row, number): (Tag, bool, usize, String)) -> Result {
    let (patterns, rules) = (compact_patterns(&tag, is_long)?, cardinal(&tag)?);
    let row = patterns.get().0.get(row).ok_or("the locale has no such compact pattern")?;
    Ok(row.variable.get(operands(&number)?, &rules).1.interpolate(["{0}"]).to_string().into())
}

/// `key` is a width and a unit, as in `long-meter`.
pub fn unit((tag, key, number): (Tag, String, String)) -> Result {
    // ICU4X files a unit by its kind and by how common it is in the locale, so every table is asked.
    macro_rules! nearest_of {
        ($($marker:ident)*) => {
            [$(tag.load_with_distance::<$marker>(&Baked, &key).map(|(distance, data)| (distance, data.cast()))),*]
                .into_iter()
                .flatten()
                .min_by_key(|(distance, _)| *distance)
        };
    }
    let nearest: Option<(usize, DataPayload<UnitsNamesAreaCoreV1>)> = nearest_of!(
        UnitsNamesDurationCoreV1 UnitsNamesDurationExtendedV1 UnitsNamesDurationOutlierV1
        UnitsNamesLengthCoreV1 UnitsNamesLengthExtendedV1 UnitsNamesLengthOutlierV1
        UnitsNamesMassCoreV1 UnitsNamesMassExtendedV1 UnitsNamesMassOutlierV1
        UnitsNamesVolumeCoreV1 UnitsNamesVolumeExtendedV1 UnitsNamesVolumeOutlierV1
        UnitsNamesAreaCoreV1 UnitsNamesAreaExtendedV1 UnitsNamesAreaOutlierV1
    );
    let ((_, patterns), rules) = (nearest.ok_or_else(|| unknown("unit", &key))?, cardinal(&tag)?);
    Ok(patterns.get().get(operands(&number)?, &rules).interpolate(["{0}"]).to_string().into())
}

/// The patterns for the past and the future, and the word for `offset` units from now if there is one.
pub fn relative_time(
    (tag, unit, width, number, offset): (Tag, String, String, String, Option<i8>),
) -> Result {
    macro_rules! load {
        ($($unit:literal $long:ident $short:ident $narrow:ident)*) => {
            match (unit.as_str(), width.as_str()) {
                $(($unit, "long") => tag.require::<$long>(&Baked, "")?.cast(),
                ($unit, "short") => tag.require::<$short>(&Baked, "")?.cast(),
                ($unit, _) => tag.require::<$narrow>(&Baked, "")?.cast(),)*
                _ => return Err(unknown("unit of relative time", &unit)),
            }
        };
    }
    let payload: DataPayload<DatetimeRelativeDayLongV1> = load!(
        "second" DatetimeRelativeSecondLongV1 DatetimeRelativeSecondShortV1 DatetimeRelativeSecondNarrowV1
        "minute" DatetimeRelativeMinuteLongV1 DatetimeRelativeMinuteShortV1 DatetimeRelativeMinuteNarrowV1
        "hour" DatetimeRelativeHourLongV1 DatetimeRelativeHourShortV1 DatetimeRelativeHourNarrowV1
        "day" DatetimeRelativeDayLongV1 DatetimeRelativeDayShortV1 DatetimeRelativeDayNarrowV1
        "week" DatetimeRelativeWeekLongV1 DatetimeRelativeWeekShortV1 DatetimeRelativeWeekNarrowV1
        "month" DatetimeRelativeMonthLongV1 DatetimeRelativeMonthShortV1 DatetimeRelativeMonthNarrowV1
        "quarter" DatetimeRelativeQuarterLongV1 DatetimeRelativeQuarterShortV1 DatetimeRelativeQuarterNarrowV1
        "year" DatetimeRelativeYearLongV1 DatetimeRelativeYearShortV1 DatetimeRelativeYearNarrowV1
    );
    let (data, number, rules) = (payload.get(), operands(&number)?, cardinal(&tag)?);
    let [past, future] = [&data.past, &data.future]
        .map(|patterns| patterns.get(number, &rules).interpolate(["{0}"]).to_string());
    Ok(json!([past, future, offset.and_then(|offset| data.get_relative(offset))]))
}

/// The category of a number, or of the range from it to `end`.
pub fn plural((tag, is_ordinal, number, end): (Tag, bool, String, Option<String>)) -> Result {
    let rules = with_ranges(&tag, is_ordinal)?;
    let category = match end {
        Some(end) => rules.category_for_range(operands(&number)?, operands(&end)?),
        None => rules.rules().category_for(operands(&number)?),
    };
    Ok(name_of(category))
}

pub fn plural_categories((tag, is_ordinal): (Tag, bool)) -> Result {
    Ok(with_ranges(&tag, is_ordinal)?.rules().categories().map(name_of).collect())
}

fn name_of(category: PluralCategory) -> Value {
    format!("{category:?}").to_lowercase().into()
}

fn with_ranges(tag: &Tag, is_ordinal: bool) -> Result<PluralRulesWithRanges<PluralRules>> {
    let new = if is_ordinal {
        PluralRulesWithRanges::try_new_ordinal
    } else {
        PluralRulesWithRanges::try_new_cardinal
    };
    Ok(new(tag.preferences())?)
}

fn cardinal(tag: &Tag) -> Result<PluralRules> {
    Ok(PluralRules::try_new_cardinal(tag.preferences())?)
}

/// `number` is a decimal. That of a compact number ends in its power of ten, as in `1.2c6`.
fn operands(number: &str) -> Result<PluralOperands> {
    let (digits, exponent) = number.split_once('c').unwrap_or((number, "0"));
    Ok(PluralOperands::from_significand_and_exponent(&digits.parse::<Decimal>()?.absolute, exponent.parse()?))
}
