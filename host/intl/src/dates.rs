//! Writing a moment by a pattern, in a calendar and a time zone.

use icu::calendar::AnyCalendarKind;
use icu::calendar::cal::hijri::{TabularAlgorithmEpoch, TabularAlgorithmLeapYears};
use icu::calendar::cal::{self, EthiopianEraStyle, Hijri};
use icu::datetime::fieldsets::enums::CompositeFieldSet;
use icu::datetime::pattern::{DateTimePattern, FixedCalendarDateTimeNames};
use icu::datetime::provider::Baked;
use icu::datetime::provider::packed_pattern::PackedPatterns;
use icu::datetime::scaffold::CldrCalendar;
use icu::time::zone::{UtcOffset, ZoneNameTimestamp};
use icu::time::{TimeZone, ZonedDateTime};
use icu_provider::{DataMarker, DataProvider};
use serde_json::{Value, json};
use writeable::TryWriteable;

use crate::locales::Tag;
use crate::offsets::Offsets;
use crate::parts::TextParts;
use crate::{Result, unknown, zones};

const MAX_PATTERN_BYTES: usize = 500;
/// ICU4X's keys for the sets of date fields, with the full date first.
const FIELD_SETS: [&str; 10] = ["ym0de", "ym0d", "m0de", "m0d", "ym0", "de", "y", "m0", "d", "e"];

/// Calls the macro `$with` with the type and the value of the calendar that `$name` names.
macro_rules! in_calendar {
    ($name:expr, $with:ident) => {
        match $name {
            "gregory" | "iso8601" => $with!(cal::Gregorian, cal::Gregorian),
            "buddhist" => $with!(cal::Buddhist, cal::Buddhist),
            "chinese" => $with!(cal::ChineseTraditional, cal::ChineseTraditional::new()),
            "coptic" => $with!(cal::Coptic, cal::Coptic),
            "dangi" => $with!(cal::KoreanTraditional, cal::KoreanTraditional::new()),
            "ethioaa" => {
                $with!(cal::Ethiopian, cal::Ethiopian::new_with_era_style(EthiopianEraStyle::AmeteAlem))
            }
            "ethiopic" => $with!(cal::Ethiopian, cal::Ethiopian::new()),
            "hebrew" => $with!(cal::Hebrew, cal::Hebrew),
            "indian" => $with!(cal::Indian, cal::Indian),
            "islamic-civil" => {
                $with!(Hijri<cal::hijri::TabularAlgorithm>, tabular(TabularAlgorithmEpoch::Friday))
            }
            "islamic-tbla" => {
                $with!(Hijri<cal::hijri::TabularAlgorithm>, tabular(TabularAlgorithmEpoch::Thursday))
            }
            "islamic" | "islamic-umalqura" => $with!(Hijri<cal::hijri::UmmAlQura>, Hijri::new_umm_al_qura()),
            "japanese" => $with!(cal::Japanese, cal::Japanese::new()),
            "persian" => $with!(cal::Persian, cal::Persian),
            "roc" => $with!(cal::Roc, cal::Roc),
            other => Err(unknown("calendar", other)),
        }
    };
}

fn tabular(epoch: TabularAlgorithmEpoch) -> Hijri<cal::hijri::TabularAlgorithm> {
    Hijri::new_tabular(TabularAlgorithmLeapYears::TypeII, epoch)
}

pub fn default_calendar((tag,): (Tag,)) -> Result {
    Ok(temporal_rs::Calendar::new(AnyCalendarKind::try_new(tag.preferences())?).identifier().into())
}

/// For each set of date fields, a calendar's long, medium and short patterns with the whole year.
pub fn patterns((tag, calendar): (Tag, String)) -> Result {
    macro_rules! load {
        ($type:ty, $_value:expr) => {
            patterns_of::<<$type as CldrCalendar>::SkeletaV1>(&tag)
        };
    }
    in_calendar!(calendar.as_str(), load)
}

fn patterns_of<M: DataMarker<DataStruct = PackedPatterns<'static>>>(tag: &Tag) -> Result
where
    Baked: DataProvider<M>,
{
    let lengths = |field_set: &&str| -> Result<Value> {
        let packed = tag.require::<M>(&Baked, field_set)?;
        let variants = packed.get().to_builder();
        let lengths = variants.variant0.unwrap_or(variants.standard);
        Ok(json!([lengths.long, lengths.medium, lengths.short].map(|pattern| pattern.other().to_string())))
    };
    FIELD_SETS.iter().map(lengths).collect()
}

/// The parts of a moment, which is given in milliseconds since the epoch.
pub fn format((tag, calendar, pattern, zone, moment): (Tag, String, String, String, i64)) -> Result {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err("the pattern is too long".into());
    }
    let pattern: DateTimePattern = pattern.parse()?;
    let zoned = temporal_rs::ZonedDateTime::try_new_iso_with_provider(
        i128::from(moment) * 1_000_000,
        zones::parse(&zone)?,
        &Offsets,
    )?;
    let offset = UtcOffset::from_seconds_unchecked((zoned.offset_nanoseconds() / 1_000_000_000) as i32);
    let ZonedDateTime { date, time, .. } =
        ZonedDateTime::from_epoch_milliseconds_and_utc_offset(moment, offset);
    let zone = TimeZone::from_iana_id(&zone)
        .with_offset(Some(offset))
        .with_zone_name_timestamp(ZoneNameTimestamp::from_epoch_seconds(moment.div_euclid(1000)));
    let mut parts = TextParts::default();
    macro_rules! write_in {
        ($type:ty, $value:expr) => {{
            let mut names =
                FixedCalendarDateTimeNames::<$type, CompositeFieldSet>::try_new(tag.preferences())?;
            let moment = ZonedDateTime { date: date.to_calendar($value), time, zone };
            Ok(names.include_for_pattern(&pattern)?.format(&moment).try_write_to_parts(&mut parts)??)
        }};
    }
    in_calendar!(calendar.as_str(), write_in)?;
    // A zone's name that fell back to another style leaves an empty part behind.
    parts.list.retain(|(_, text)| !text.is_empty());
    Ok(json!(parts.list))
}
