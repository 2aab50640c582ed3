//! Parses the date formats and phrases that people and models commonly use.

use jiff::civil::{Date, Time, Weekday};
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::arithmetic::add_units;
use super::read::ZONES;

/// Commas are removed before these formats are tried. With slashes the month is first, as in PHP.
const DAY_FORMATS: &[&str] =
    &["%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%d.%m.%Y", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y"];
const TIME_FORMATS: &[&str] = &["%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%I %p"];

type Clock<'call> = &'call dyn Fn() -> Option<ZonedDateTime>;

/// The moment that `text` names. `zone` applies unless the text has its own zone or offset.
pub(super) fn date(text: &str, zone: &TimeZone, now: Clock) -> Option<ZonedDateTime> {
    let text = text.trim();
    if let Ok(seconds) = text.strip_prefix('@').unwrap_or(text).parse::<f64>() {
        let seconds = seconds.is_finite().then_some(seconds.floor() as i64)?;
        return Some(Timestamp::from_second(seconds).ok()?.to_zoned_datetime(zone.clone()));
    }
    if let Ok(pieces) = Pieces::parse(text) {
        return iso(&pieces, zone);
    }
    rfc2822::parse(text).ok().or_else(|| {
        let text = text.to_lowercase().replace(',', " ");
        let words: Vec<_> = text.split_whitespace().filter(|word| *word != "at").collect();
        match words.as_slice() {
            [words @ .., "utc" | "gmt"] => {
                day_and_time(words, &TimeZone::UTC, &|| Some(now()?.with_time_zone(TimeZone::UTC)))
            }
            words => from_now(words, now).or_else(|| day_and_time(words, zone, now)),
        }
    })
}

fn iso(pieces: &Pieces, assumed: &TimeZone) -> Option<ZonedDateTime> {
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    let named = pieces.to_time_zone_with(&ZONES).ok()?;
    match pieces.to_numeric_offset() {
        Some(offset) => {
            Some(offset.to_timestamp(civil).ok()?.to_zoned_datetime(named.unwrap_or(offset.to_time_zone())))
        }
        None => civil.to_zoned_datetime(named.unwrap_or_else(|| assumed.clone())).ok(),
    }
}

/// Phrases that keep the time of day, such as "3 days ago".
fn from_now(words: &[&str], now: Clock) -> Option<ZonedDateTime> {
    let (amount, unit) = match *words {
        ["now"] => return now(),
        ["next", unit] => (1.0, unit),
        ["last", unit] => (-1.0, unit),
        [amount, unit, "ago"] => (-amount.parse::<f64>().ok()?, unit),
        [amount, unit] | ["in", amount, unit] => (amount.parse().ok()?, unit),
        _ => return None,
    };
    let unit = format!("{}s", unit.strip_suffix('s').unwrap_or(unit));
    add_units(&now()?, amount, &unit).ok()
}

fn day_and_time(words: &[&str], zone: &TimeZone, now: Clock) -> Option<ZonedDateTime> {
    // A time is the last word, or the last two with "am" or "pm".
    let timed = (words.len().saturating_sub(2)..words.len()).find_map(|start| {
        let text = words[start..].join(" ");
        let time = TIME_FORMATS.iter().find_map(|format| Time::strptime(format, &text).ok())?;
        Some((&words[..start], time))
    });
    let (day_words, time) = match timed {
        Some(([], time)) => (&["today"][..], time),
        Some(timed) => timed,
        None => (words, Time::midnight()),
    };
    day(day_words, now)?.to_datetime(time).to_zoned_datetime(zone.clone()).ok()
}

fn day(words: &[&str], now: Clock) -> Option<Date> {
    let today = || Some(now()?.date());
    match *words {
        ["today"] => today(),
        ["tomorrow"] => today()?.tomorrow().ok(),
        ["yesterday"] => today()?.yesterday().ok(),
        ["next", name] => today()?.nth_weekday(1, weekday(name)?).ok(),
        ["last", name] => today()?.nth_weekday(-1, weekday(name)?).ok(),
        [name] | ["this", name] if let Some(weekday) = weekday(name) => {
            today()?.yesterday().ok()?.nth_weekday(1, weekday).ok()
        }
        _ => {
            let text = words.join(" ");
            let mut dates = DAY_FORMATS.iter().filter_map(|format| Date::strptime(format, &text).ok());
            // `%Y` would read the 25 of 3/14/25 as the year 25.
            dates.find(|date| date.year() >= 1000)
        }
    }
}

fn weekday(name: &str) -> Option<Weekday> {
    ["%A", "%a"].iter().find_map(|format| strtime::parse(format, name).ok()?.weekday())
}
