//! The tools that move, measure and compare dates.

use std::cmp::Ordering;

use jiff::civil::Date;
use jiff::{RoundMode, Span, ToSpan, Unit, ZonedDateTime, ZonedDateTimeRound};
use serde_json::{Value, json};
use tenon_base::Fault;

use super::format::{DEFAULT, php_format, unix_seconds};
use super::read::out_of_range;
use crate::arguments::{Arguments, invalid};
use crate::number::two_decimals;

pub(super) const UNITS: &[&str] = &["seconds", "minutes", "hours", "days", "weeks", "months", "years"];
pub(super) const DIFFERENCE_UNITS: &[&str] =
    &["seconds", "minutes", "hours", "days", "weeks", "months", "years", "all"];
pub(super) const AGE_UNITS: &[&str] = &["years", "months", "days", "all"];
pub(super) const PERIODS: &[&str] = &["week", "month", "quarter", "year"];
pub(super) const PRECISIONS: &[&str] = &["second", "minute", "hour", "day", "month", "year"];

pub(super) fn shift(input: &Arguments, direction: f64) -> Result<Value, Fault> {
    let (amount, unit) = (input.number("amount")?, input.choice("unit", UNITS, None)?);
    input.formatted(&add_units(&input.date("date", "timezone")?, direction * amount, unit)?)
}

/// Adds `amount` units to a date. Days and longer units keep the time of day across a daylight saving change,
/// and shorter units are elapsed time. A day past the end of the new month becomes its last day.
pub(super) fn add_units(date: &ZonedDateTime, amount: f64, unit: &str) -> Result<ZonedDateTime, Fault> {
    let (months, days, seconds) = match unit {
        "years" => (amount * 12.0, 0.0, 0.0),
        "months" => (amount, 0.0, 0.0),
        "weeks" => (0.0, amount * 7.0, 0.0),
        "days" => (0.0, amount, 0.0),
        "hours" => (0.0, 0.0, amount * 3600.0),
        "minutes" => (0.0, 0.0, amount * 60.0),
        "seconds" => (0.0, 0.0, amount),
        _ => return Err(invalid(format!("{unit} is not a unit of time"))),
    };
    if !amount.is_finite() || (months.is_finite() && months.fract() != 0.0) {
        return Err(invalid("months differ in length, so `amount` must come to whole months; or use days"));
    }
    let seconds = (seconds + days % 1.0 * 86_400.0).round();
    let span = || Span::new().try_months(months as i64)?.try_days(days as i64)?.try_seconds(seconds as i64);
    span().and_then(|span| date.checked_add(span)).map_err(out_of_range)
}

pub(super) fn difference(input: &Arguments) -> Result<Value, Fault> {
    let mut dates = dates(input, ["start_date", "end_date"])?;
    dates.sort();
    let [start, end] = &dates;
    let (span, days) = between(start, end)?;
    let seconds = unix_seconds(end) - unix_seconds(start);
    Ok(match input.choice("unit", DIFFERENCE_UNITS, Some("days"))? {
        "seconds" => seconds.into(),
        "minutes" => two_decimals(seconds as f64 / 60.0)?,
        "hours" => two_decimals(seconds as f64 / 3600.0)?,
        "days" => days.into(),
        "weeks" => two_decimals(f64::from(days) / 7.0)?,
        "months" => whole_months(span).into(),
        "years" => span.get_years().into(),
        _ => json!({
            "years": span.get_years(),
            "months": span.get_months(),
            "days": span.get_days(),
            "hours": span.get_hours(),
            "minutes": span.get_minutes(),
            "seconds": span.get_seconds(),
            "total_days": days,
            "total_seconds": seconds,
        }),
    })
}

pub(super) fn age(input: &Arguments) -> Result<Value, Fault> {
    let birth = input.date("birthdate", "timezone")?;
    let reference =
        input.date_or_now("reference_date", "timezone")?.with_time_zone(birth.time_zone().clone());
    if birth > reference {
        return Err(invalid("`birthdate` is after `reference_date`, which is now unless given"));
    }
    let (span, days) = between(&birth, &reference)?;
    Ok(match input.choice("unit", AGE_UNITS, Some("years"))? {
        "years" => span.get_years().into(),
        "months" => whole_months(span).into(),
        "days" => days.into(),
        _ => json!({
            "years": span.get_years(),
            "months": span.get_months(),
            "days": span.get_days(),
            "total_days": days,
            "next_birthday": php_format(&add_units(&birth, f64::from(span.get_years()) + 1.0, "years")?, "Y-m-d"),
        }),
    })
}

/// The time from one date to another in years and smaller units, and in whole days.
fn between(start: &ZonedDateTime, end: &ZonedDateTime) -> Result<(Span, i32), Fault> {
    let until = |largest| start.until((largest, end)).map_err(out_of_range);
    Ok((until(Unit::Year)?, until(Unit::Day)?.get_days()))
}

fn whole_months(span: Span) -> i32 {
    i32::from(span.get_years()) * 12 + span.get_months()
}

pub(super) fn start_of_period(input: &Arguments) -> Result<Value, Fault> {
    period_edge(input, |first, _| first.start_of_day())
}

pub(super) fn end_of_period(input: &Arguments) -> Result<Value, Fault> {
    period_edge(input, |_, last| last.end_of_day())
}

fn period_edge(
    input: &Arguments,
    edge: fn(ZonedDateTime, ZonedDateTime) -> Result<ZonedDateTime, jiff::Error>,
) -> Result<Value, Fault> {
    let (date, period) = (input.date("date", "timezone")?, input.choice("period", PERIODS, None)?);
    let zoned = |day: Date| day.to_zoned_datetime(date.time_zone().clone());
    let edge = period_days(date.date(), period).and_then(|(first, last)| edge(zoned(first)?, zoned(last)?));
    input.formatted(&edge.map_err(out_of_range)?)
}

/// The first and last day of the period, one of [`PERIODS`], that holds this day.
pub(super) fn period_days(day: Date, period: &str) -> Result<(Date, Date), jiff::Error> {
    let months = match period {
        "week" => {
            let monday = day.checked_sub(day.weekday().to_monday_zero_offset().days())?;
            return Ok((monday, monday.checked_add(6.days())?));
        }
        "month" => 1,
        "quarter" => 3,
        _ => 12,
    };
    let before = (day.month() - 1) / months * months;
    Ok((Date::new(day.year(), before + 1, 1)?, Date::new(day.year(), before + months, 1)?.last_of_month()))
}

pub(super) fn compare(input: &Arguments) -> Result<Value, Fault> {
    let ([first, second], precision) = truncated_dates(input, ["date1", "date2"])?;
    Ok(json!({
        "date1": php_format(&first, DEFAULT),
        "date2": php_format(&second, DEFAULT),
        "comparison": match first.cmp(&second) {
            Ordering::Less => "before",
            Ordering::Equal => "equal",
            Ordering::Greater => "after",
        },
        "is_before": first < second,
        "is_after": first > second,
        "is_equal": first == second,
        "precision": precision,
    }))
}

pub(super) fn in_range(input: &Arguments) -> Result<Value, Fault> {
    let ([date, start, end], precision) = truncated_dates(input, ["date", "start_date", "end_date"])?;
    if start > end {
        return Err(invalid("`start_date` is after `end_date`; swap them"));
    }
    Ok(json!({
        "date": php_format(&date, DEFAULT),
        "start_date": php_format(&start, DEFAULT),
        "end_date": php_format(&end, DEFAULT),
        "is_in_range": start <= date && date <= end,
        "is_before_range": date < start,
        "is_after_range": date > end,
        "days_from_start": between(&start, &date)?.1,
        "precision": precision,
    }))
}

/// The dates, all in the zone of the first, so that they agree on when a day begins.
fn dates<const N: usize>(input: &Arguments, names: [&str; N]) -> Result<[ZonedDateTime; N], Fault> {
    let first = input.date(names[0], "timezone")?;
    let mut dates = std::array::from_fn(|_| first.clone());
    for (date, name) in dates.iter_mut().zip(names).skip(1) {
        *date = input.date(name, "timezone")?.with_time_zone(first.time_zone().clone());
    }
    Ok(dates)
}

fn truncated_dates<'input, const N: usize>(
    input: &'input Arguments,
    names: [&str; N],
) -> Result<([ZonedDateTime; N], &'input str), Fault> {
    let precision = input.choice("precision", PRECISIONS, Some("second"))?;
    let mut dates = dates(input, names)?;
    for date in &mut dates {
        *date = truncated(date, precision).map_err(out_of_range)?;
    }
    Ok((dates, precision))
}

fn truncated(date: &ZonedDateTime, precision: &str) -> Result<ZonedDateTime, jiff::Error> {
    let down_to = |unit| date.round(ZonedDateTimeRound::new().smallest(unit).mode(RoundMode::Floor));
    match precision {
        "year" => date.first_of_year()?.start_of_day(),
        "month" => date.first_of_month()?.start_of_day(),
        "day" => date.start_of_day(),
        "hour" => down_to(Unit::Hour),
        "minute" => down_to(Unit::Minute),
        _ => down_to(Unit::Second),
    }
}
