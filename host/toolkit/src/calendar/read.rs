//! Reads arguments that are dates, time zones and formats.

use std::sync::LazyLock;

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ZonedDateTime};
use serde_json::Value;
use tenon_base::Fault;

use super::{format, parse};
use crate::arguments::{Arguments, invalid};

pub(super) static ZONES: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

impl Arguments<'_> {
    pub(super) fn zone(&self, name: &str) -> Result<Option<TimeZone>, Fault> {
        let Some(text) = self.optional_text(name)?.map(str::trim) else { return Ok(None) };
        // The parser gets only offsets, because it also accepts POSIX rules, in which `UTC+2` is behind UTC.
        let zone = if text.starts_with(['+', '-']) {
            DateTimeParser::new().parse_time_zone_with(&ZONES, text)
        } else {
            ZONES.get(text)
        };
        zone.ok().filter(|zone| !zone.is_unknown()).map(Some).ok_or_else(|| {
            invalid(format!(
                "`{name}`: {text:?} is not a time zone; use a name like Europe/Lisbon or an offset like +05:30"
            ))
        })
    }

    /// The date in the zone that the argument `zone` names. Without that argument, the date keeps its own
    /// offset or is in UTC.
    pub(super) fn date(&self, name: &str, zone: &str) -> Result<ZonedDateTime, Fault> {
        self.read_date(name, self.text(name)?, zone)
    }

    pub(super) fn date_or_now(&self, name: &str, zone: &str) -> Result<ZonedDateTime, Fault> {
        self.read_date(name, self.optional_text(name)?.unwrap_or("now"), zone)
    }

    pub(super) fn now(&self, zone: TimeZone) -> Option<ZonedDateTime> {
        Some(Timestamp::from_millisecond(self.now_ms().try_into().ok()?).ok()?.to_zoned_datetime(zone))
    }

    /// The date in the format that the input asks for.
    pub(super) fn formatted(&self, date: &ZonedDateTime) -> Result<Value, Fault> {
        Ok(format::php_format(date, self.optional_text("format")?.unwrap_or(format::DEFAULT)).into())
    }

    fn read_date(&self, name: &str, text: &str, zone: &str) -> Result<ZonedDateTime, Fault> {
        let zone = self.zone(zone)?;
        let assumed = zone.clone().unwrap_or(TimeZone::UTC);
        let date = parse::date(text, &assumed, &|| self.now(assumed.clone())).ok_or_else(|| {
            invalid(format!(
                "`{name}`: {text:?} is not a date; write one like 2025-03-14 or 2025-03-14 15:30:00, \
                 Unix seconds, or a phrase like \"tomorrow\" or \"3 days ago\""
            ))
        })?;
        Ok(match zone {
            Some(zone) => date.with_time_zone(zone),
            None => date,
        })
    }
}

/// Date arithmetic fails only at the ends of the calendar.
pub(super) fn out_of_range(_: jiff::Error) -> Fault {
    invalid("the result is outside the years -9999 to 9999")
}
