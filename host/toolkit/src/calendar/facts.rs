//! The tools that describe one date, month, year or zone.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tenon_base::Fault;

use super::arithmetic::period_days;
use super::format::{is_dst, php_format, unix_seconds};
use super::read::out_of_range;
use crate::arguments::{Arguments, invalid};
use crate::number;

pub(super) const WEEKDAY_FORMATS: &[&str] = &["name", "short", "number", "all"];

pub(super) fn current(input: &Arguments) -> Result<Value, Fault> {
    let now = input.now(input.zone("timezone")?.unwrap_or(TimeZone::UTC));
    input.formatted(&now.ok_or_else(|| invalid("the clock is past the year 9999"))?)
}

pub(super) fn timestamp(input: &Arguments) -> Result<Value, Fault> {
    Ok(unix_seconds(&input.date_or_now("date", "timezone")?).into())
}

pub(super) fn convert(input: &Arguments, from: &str, to: &str) -> Result<Value, Fault> {
    let date = input.date("date", from)?;
    input.formatted(&date.with_time_zone(input.zone(to)?.unwrap_or_else(|| date.time_zone().clone())))
}

pub(super) fn zone_info(input: &Arguments) -> Result<Value, Fault> {
    let date = input.date_or_now("reference_date", "timezone")?;
    let offset = date.offset().seconds();
    Ok(json!({
        "timezone": php_format(&date, "e"),
        "offset_seconds": offset,
        "offset_hours": number::result(f64::from(offset) / 3600.0)?,
        "offset_formatted": php_format(&date, "P"),
        "is_dst": is_dst(&date),
        "abbreviation": php_format(&date, "T"),
        "reference_time": php_format(&date, "Y-m-d H:i:s T"),
    }))
}

pub(super) fn weekday(input: &Arguments) -> Result<Value, Fault> {
    let date = input.date("date", "timezone")?;
    let number = date.weekday().to_monday_one_offset();
    let all = json!({
        "name": php_format(&date, "l"),
        "short": php_format(&date, "D"),
        "number": number,
        "iso_number": number,
        "us_number": date.weekday().to_sunday_zero_offset(),
    });
    Ok(match input.choice("format", WEEKDAY_FORMATS, Some("name"))? {
        "all" => all,
        one => all[one].clone(),
    })
}

pub(super) fn weekend(input: &Arguments) -> Result<Value, Fault> {
    let date = input.date("date", "timezone")?;
    let number = date.weekday().to_monday_one_offset();
    Ok(json!({"is_weekend": number >= 6, "day_of_week": php_format(&date, "l"), "day_number": number}))
}

pub(super) fn week(input: &Arguments) -> Result<Value, Fault> {
    let date = input.date("date", "timezone")?;
    let week = date.iso_week_date();
    let (monday, sunday) = period_days(date.date(), "week").map_err(out_of_range)?;
    Ok(json!({
        "week_number": week.week(),
        "iso_year": week.year(),
        "day_of_week": week.weekday().to_monday_one_offset(),
        "week_start": monday.to_string(),
        "week_end": sunday.to_string(),
        "formatted": php_format(&date, r"o-\WW"),
    }))
}

pub(super) fn year(input: &Arguments) -> Result<Value, Fault> {
    let february = first_of_month(input, 2)?;
    Ok(json!({
        "year": february.year(),
        "is_leap_year": february.in_leap_year(),
        "days_in_year": february.days_in_year(),
        "february_days": february.days_in_month(),
    }))
}

pub(super) fn month(input: &Arguments) -> Result<Value, Fault> {
    let first = first_of_month(input, input.integer("month", 1..=12)? as i8)?;
    Ok(json!({
        "month": first.month(),
        "month_name": first.strftime("%B").to_string(),
        "year": first.year(),
        "days_in_month": first.days_in_month(),
        "is_leap_year": first.in_leap_year(),
        "first_day": first.to_string(),
        "last_day": first.last_of_month().to_string(),
    }))
}

fn first_of_month(input: &Arguments, month: i8) -> Result<Date, Fault> {
    Date::new(input.integer("year", 1..=9999)?, month, 1).map_err(out_of_range)
}
