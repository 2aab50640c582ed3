//! Temporal's values and options as JSON.
//!
//! A value arrives as a string to parse, as an object of fields, or as an array of its constructor's
//! arguments, which is also how it leaves. The guest has already made every field an integer or a string.

use std::fmt::Display;
use std::str::FromStr;

use serde_json::{Value, json};
use temporal_rs::fields::{CalendarFields, DateTimeFields, ZonedDateTimeFields};
use temporal_rs::options::{
    DifferenceSettings, DisplayCalendar, OffsetDisambiguation, Overflow, RelativeTo, RoundingIncrement,
    RoundingOptions, ToStringRoundingOptions,
};
use temporal_rs::parsers::Precision;
use temporal_rs::partial::{
    PartialDate, PartialDateTime, PartialTime, PartialYearMonth, PartialZonedDateTime,
};
use temporal_rs::{
    Calendar, Duration, Instant, PlainDate, PlainDateTime, PlainMonthDay, PlainTime, PlainYearMonth,
    TimeZone, ZonedDateTime,
};

use super::{MethodError, MethodResult};
use crate::offsets::Offsets;

/// Reads the members of a JSON object or array. A missing member is `null`.
#[derive(Clone, Copy)]
pub struct Members<'a>(pub &'a Value);

impl Members<'_> {
    /// An integer, which saturates so that it stays out of range.
    fn integer(self, key: impl serde_json::value::Index) -> Option<i128> {
        self.0[key].as_f64().map(|number| number as i128)
    }

    fn year(self, key: impl serde_json::value::Index) -> Option<i32> {
        self.integer(key).map(|year| year.clamp(-10_000_000, 10_000_000) as i32)
    }

    fn byte(self, key: impl serde_json::value::Index) -> Option<u8> {
        self.integer(key).map(|number| u8::try_from(number).unwrap_or(u8::MAX))
    }

    pub fn parsed<T: FromStr>(self, key: &str) -> MethodResult<Option<T>> {
        let invalid = |text| MethodError::range(format!("\"{text:.100}\" is not a valid {key}"));
        self.0[key].as_str().map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }

    pub fn or_default<T: FromStr + Default>(self, key: &str) -> MethodResult<T> {
        Ok(self.parsed(key)?.unwrap_or_default())
    }

    pub fn overflow(self) -> MethodResult<Option<Overflow>> {
        self.parsed("overflow")
    }

    fn increment(self) -> MethodResult<Option<RoundingIncrement>> {
        Ok(self.0["roundingIncrement"].as_f64().map(RoundingIncrement::try_from).transpose()?)
    }

    pub fn difference(self) -> MethodResult<DifferenceSettings> {
        let mut settings = DifferenceSettings::default();
        settings.largest_unit = self.parsed("largestUnit")?;
        settings.smallest_unit = self.parsed("smallestUnit")?;
        settings.rounding_mode = self.parsed("roundingMode")?;
        settings.increment = self.increment()?;
        Ok(settings)
    }

    pub fn rounding(self) -> MethodResult<RoundingOptions> {
        let (mut options, read) = (RoundingOptions::default(), self.difference()?);
        (options.largest_unit, options.smallest_unit) = (read.largest_unit, read.smallest_unit);
        (options.rounding_mode, options.increment) = (read.rounding_mode, read.increment);
        Ok(options)
    }

    pub fn precision(self) -> MethodResult<ToStringRoundingOptions> {
        Ok(ToStringRoundingOptions {
            precision: self.byte("fractionalSecondDigits").map_or(Precision::Auto, Precision::Digit),
            smallest_unit: self.parsed("smallestUnit")?,
            rounding_mode: self.parsed("roundingMode")?,
        })
    }

    pub fn relative_to(self) -> MethodResult<Option<RelativeTo>> {
        Ok(Some(match &self.0["relativeTo"] {
            Value::Null => return Ok(None),
            Value::String(text) => RelativeTo::try_from_str_with_provider(text, &Offsets)?,
            zoned if zoned[0].is_string() || zoned["timeZone"].is_string() => {
                plain::<ZonedDateTime>(zoned)?.into()
            }
            date => plain::<PlainDate>(date)?.into(),
        }))
    }

    pub fn date_fields(self) -> MethodResult<CalendarFields> {
        Ok(CalendarFields {
            year: self.year("year"),
            month: self.byte("month"),
            month_code: self.parsed("monthCode")?,
            day: self.byte("day"),
            era: self.parsed("era")?,
            era_year: self.year("eraYear"),
        })
    }

    pub fn time_fields(self, options: Self) -> MethodResult<PartialTime> {
        // The library's fields are unsigned, so a negative one is constrained here.
        let rejects = options.overflow()? == Some(Overflow::Reject);
        let field = |key| {
            self.integer(key).map(|number| if number < 0 && rejects { 9999 } else { number.clamp(0, 9999) })
        };
        let [hour, minute, second] =
            ["hour", "minute", "second"].map(|key| field(key).map(|n| n.min(99) as u8));
        let [millisecond, microsecond, nanosecond] =
            ["millisecond", "microsecond", "nanosecond"].map(|key| field(key).map(|n| n as u16));
        Ok(PartialTime { hour, minute, second, millisecond, microsecond, nanosecond })
    }

    pub fn date_time_fields(self, options: Self) -> MethodResult<DateTimeFields> {
        Ok(DateTimeFields { calendar_fields: self.date_fields()?, time: self.time_fields(options)? })
    }

    pub fn zoned_fields(self, options: Self) -> MethodResult<ZonedDateTimeFields> {
        let DateTimeFields { calendar_fields, time } = self.date_time_fields(options)?;
        Ok(ZonedDateTimeFields { calendar_fields, time, offset: self.parsed("offset")? })
    }

    fn partial_date(self) -> MethodResult<PartialDate> {
        Ok(PartialDate { calendar_fields: self.date_fields()?, calendar: self.or_default("calendar")? })
    }

    /// The calendar that a constructor is given, which must be a bare identifier.
    fn calendar_at(self, position: usize) -> MethodResult<Calendar> {
        Ok(Calendar::try_from_utf8(self.0[position].as_str().unwrap_or("iso8601").as_bytes())?)
    }

    fn time_at(self, first: usize) -> MethodResult<PlainTime> {
        let [hour, minute, second] = [0, 1, 2].map(|at| self.byte(first + at).unwrap_or(0));
        let [milli, micro, nano] =
            [3, 4, 5].map(|at| u16::try_from(self.integer(first + at).unwrap_or(0)).unwrap_or(u16::MAX));
        Ok(PlainTime::try_new(hour, minute, second, milli, micro, nano)?)
    }

    fn date_at_start(self, calendar: Calendar) -> MethodResult<PlainDate> {
        let [month, day] = [1, 2].map(|at| self.byte(at).unwrap_or(0));
        Ok(PlainDate::try_new(self.year(0).unwrap_or(0), month, day, calendar)?)
    }

    fn nanoseconds(self) -> MethodResult<i128> {
        let parsed = self.0[0].as_str().and_then(|digits| digits.parse().ok());
        parsed.ok_or_else(|| MethodError::range("the instant is more than 100 million days from 1970"))
    }
}

pub fn time_zone(value: &Value) -> MethodResult<TimeZone> {
    let name = value.as_str().unwrap_or_default();
    TimeZone::try_from_str(name).or_else(|_| crate::zones::parse(name).map_err(MethodError))
}

/// One of Temporal's types.
pub trait Temporal: Sized {
    const NAME: &str;

    fn parse(text: &str, options: Members) -> MethodResult<Self>;
    fn from_fields(fields: Members, options: Members) -> MethodResult<Self>;
    fn construct(arguments: Members) -> MethodResult<Self>;
    fn arguments(&self) -> MethodResult<Value>;

    /// The calendar and the year of a value on which arithmetic can be done.
    fn calendar_year(&self) -> Option<(&Calendar, i32)> {
        None
    }

    fn read(value: &Value, options: Members) -> MethodResult<Self> {
        options.overflow()?;
        match value {
            Value::String(text) => {
                Self::parse(text, options).map_err(|failure| failure.in_text(text, Self::NAME))
            }
            Value::Array(_) => Self::construct(Members(value)),
            _ => Self::from_fields(Members(value), options),
        }
    }

    fn write(&self) -> MethodResult<Value> {
        Ok(json!({ "type": Self::NAME, "slots": self.arguments()? }))
    }
}

/// Reads a value with the default options.
pub fn plain<T: Temporal>(value: &Value) -> MethodResult<T> {
    T::read(value, Members(&Value::Null))
}

pub fn optional<T: Temporal>(value: &Value) -> MethodResult<Option<T>> {
    (!value.is_null()).then(|| plain(value)).transpose()
}

/// The ISO year, month and day at the start of a date's text, since the library does not give them.
fn iso_date(text: impl Display) -> [i32; 3] {
    let text = text.to_string();
    let mut numbers = text.split(['[', 'T']).next().unwrap_or_default().rsplitn(3, '-');
    let [day, month, year] =
        [(); 3].map(|()| numbers.next().and_then(|number| number.parse().ok()).unwrap_or(0));
    [year, month, day]
}

impl Temporal for Instant {
    const NAME: &str = "Instant";

    fn parse(text: &str, _: Members) -> MethodResult<Self> {
        Ok(text.parse()?)
    }

    fn from_fields(_: Members, _: Members) -> MethodResult<Self> {
        Err(MethodError::range("an Instant has no fields"))
    }

    fn construct(arguments: Members) -> MethodResult<Self> {
        Ok(Self::try_new(arguments.nanoseconds()?)?)
    }

    fn arguments(&self) -> MethodResult<Value> {
        Ok(json!([self.as_i128().to_string()]))
    }
}

impl Temporal for ZonedDateTime {
    const NAME: &str = "ZonedDateTime";

    fn calendar_year(&self) -> Option<(&Calendar, i32)> {
        Some((self.calendar(), self.year()))
    }

    fn parse(text: &str, options: Members) -> MethodResult<Self> {
        let offset = options.parsed("offset")?.unwrap_or(OffsetDisambiguation::Reject);
        Ok(Self::from_utf8_with_provider(
            text.as_bytes(),
            options.or_default("disambiguation")?,
            offset,
            &Offsets,
        )?)
    }

    fn from_fields(fields: Members, options: Members) -> MethodResult<Self> {
        let partial = PartialZonedDateTime {
            fields: fields.zoned_fields(options)?,
            timezone: Some(time_zone(&fields.0["timeZone"])?),
            calendar: fields.or_default("calendar")?,
        };
        Ok(Self::from_partial_with_provider(
            partial,
            options.overflow()?,
            options.parsed("disambiguation")?,
            options.parsed("offset")?,
            &Offsets,
        )?)
    }

    fn construct(arguments: Members) -> MethodResult<Self> {
        let zone = crate::zones::parse(arguments.0[1].as_str().unwrap_or_default()).map_err(MethodError)?;
        Ok(Self::try_new_with_provider(arguments.nanoseconds()?, zone, arguments.calendar_at(2)?, &Offsets)?)
    }

    fn arguments(&self) -> MethodResult<Value> {
        let nanoseconds = self.to_instant().as_i128().to_string();
        Ok(json!([nanoseconds, self.time_zone().identifier()?, self.calendar().identifier()]))
    }
}

impl Temporal for PlainDate {
    const NAME: &str = "PlainDate";

    fn calendar_year(&self) -> Option<(&Calendar, i32)> {
        Some((self.calendar(), self.year()))
    }

    fn parse(text: &str, _: Members) -> MethodResult<Self> {
        Ok(text.parse()?)
    }

    fn from_fields(fields: Members, options: Members) -> MethodResult<Self> {
        Ok(Self::from_partial(fields.partial_date()?, options.overflow()?)?)
    }

    fn construct(arguments: Members) -> MethodResult<Self> {
        arguments.date_at_start(arguments.calendar_at(3)?)
    }

    fn arguments(&self) -> MethodResult<Value> {
        let [year, month, day] = iso_date(self);
        Ok(json!([year, month, day, self.calendar().identifier()]))
    }
}

impl Temporal for PlainTime {
    const NAME: &str = "PlainTime";

    fn parse(text: &str, _: Members) -> MethodResult<Self> {
        Ok(text.parse()?)
    }

    fn from_fields(fields: Members, options: Members) -> MethodResult<Self> {
        Ok(Self::from_partial(fields.time_fields(options)?, options.overflow()?)?)
    }

    fn construct(arguments: Members) -> MethodResult<Self> {
        arguments.time_at(0)
    }

    fn arguments(&self) -> MethodResult<Value> {
        Ok(json!([
            self.hour(),
            self.minute(),
            self.second(),
            self.millisecond(),
            self.microsecond(),
            self.nanosecond()
        ]))
    }
}

impl Temporal for PlainDateTime {
    const NAME: &str = "PlainDateTime";

    fn calendar_year(&self) -> Option<(&Calendar, i32)> {
        Some((self.calendar(), self.year()))
    }

    fn parse(text: &str, _: Members) -> MethodResult<Self> {
        Ok(text.parse()?)
    }

    fn from_fields(fields: Members, options: Members) -> MethodResult<Self> {
        let partial = PartialDateTime {
            fields: fields.date_time_fields(options)?,
            calendar: fields.or_default("calendar")?,
        };
        Ok(Self::from_partial(partial, options.overflow()?)?)
    }

    fn construct(arguments: Members) -> MethodResult<Self> {
        Ok(arguments
            .date_at_start(arguments.calendar_at(9)?)?
            .to_plain_date_time(Some(arguments.time_at(3)?))?)
    }

    fn arguments(&self) -> MethodResult<Value> {
        let mut arguments = vec![json!(self.iso_year()), json!(self.iso_month()), json!(self.iso_day())];
        arguments.extend([self.hour(), self.minute(), self.second()].map(Value::from));
        arguments.extend([self.millisecond(), self.microsecond(), self.nanosecond()].map(Value::from));
        arguments.push(self.calendar().identifier().into());
        Ok(arguments.into())
    }
}

impl Temporal for PlainYearMonth {
    const NAME: &str = "PlainYearMonth";

    fn calendar_year(&self) -> Option<(&Calendar, i32)> {
        Some((self.calendar(), self.year()))
    }

    fn parse(text: &str, _: Members) -> MethodResult<Self> {
        Ok(text.parse()?)
    }

    fn from_fields(fields: Members, options: Members) -> MethodResult<Self> {
        let PartialDate { calendar_fields, calendar } = fields.partial_date()?;
        Ok(Self::from_partial(
            PartialYearMonth { calendar_fields: calendar_fields.into(), calendar },
            options.overflow()?,
        )?)
    }

    fn construct(arguments: Members) -> MethodResult<Self> {
        let (year, month) = (arguments.year(0).unwrap_or(0), arguments.byte(1).unwrap_or(0));
        Ok(Self::try_new(year, month, arguments.byte(3), arguments.calendar_at(2)?)?)
    }

    fn arguments(&self) -> MethodResult<Value> {
        let [year, month, day] = iso_date(self.to_ixdtf_string(DisplayCalendar::Always));
        Ok(json!([year, month, self.calendar_id(), day]))
    }
}

impl Temporal for PlainMonthDay {
    const NAME: &str = "PlainMonthDay";

    fn parse(text: &str, _: Members) -> MethodResult<Self> {
        Ok(text.parse()?)
    }

    fn from_fields(fields: Members, options: Members) -> MethodResult<Self> {
        Ok(Self::from_partial(fields.partial_date()?, options.overflow()?)?)
    }

    fn construct(arguments: Members) -> MethodResult<Self> {
        let [month, day] = [0, 1].map(|at| arguments.byte(at).unwrap_or(0));
        Ok(Self::new_with_overflow(
            month,
            day,
            arguments.calendar_at(2)?,
            Overflow::Reject,
            arguments.year(3),
        )?)
    }

    fn arguments(&self) -> MethodResult<Value> {
        let [year, month, day] = iso_date(self.to_ixdtf_string(DisplayCalendar::Always));
        Ok(json!([month, day, self.calendar_id(), year]))
    }
}

impl Temporal for Duration {
    const NAME: &str = "Duration";

    fn parse(text: &str, _: Members) -> MethodResult<Self> {
        Ok(text.parse()?)
    }

    fn from_fields(_: Members, _: Members) -> MethodResult<Self> {
        Err(MethodError::range("a Duration's fields are passed as its constructor's arguments"))
    }

    fn construct(arguments: Members) -> MethodResult<Self> {
        let wide = |at: usize| arguments.integer(at).unwrap_or(0).clamp(-(1 << 100), 1 << 100);
        let [years, months, weeks, days, hours, minutes, seconds, milliseconds] =
            std::array::from_fn(|at| wide(at).clamp((-i64::MAX).into(), i64::MAX.into()) as i64);
        Ok(Self::new(years, months, weeks, days, hours, minutes, seconds, milliseconds, wide(8), wide(9))?)
    }

    fn arguments(&self) -> MethodResult<Value> {
        let large = [self.years(), self.months(), self.weeks(), self.days(), self.hours(), self.minutes()];
        let large = large.into_iter().chain([self.seconds(), self.milliseconds()]).map(i128::from);
        // As text, a count past 2^53 does not become a BigInt in the guest.
        Ok(large.chain([self.microseconds(), self.nanoseconds()]).map(|count| count.to_string()).collect())
    }
}
