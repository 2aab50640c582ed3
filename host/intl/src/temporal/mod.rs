//! The methods of JS's `Temporal`, which temporal_rs implements.

mod span;
mod values;

use serde_json::{Value, json};
use temporal_rs::error::ErrorKind;
use temporal_rs::options::{OffsetDisambiguation, Unit};
use temporal_rs::{
    Calendar, Duration, Instant, PlainDate, PlainDateTime, PlainMonthDay, PlainTime, PlainYearMonth,
    TemporalError, ZonedDateTime,
};

use self::values::{Members, Temporal, optional, plain, time_zone};
use crate::offsets::Offsets;
use crate::{IntlError, Result, unknown};

/// An error that keeps the class which the library gave it.
pub struct MethodError(IntlError);

type MethodResult<T = Value> = std::result::Result<T, MethodError>;

impl MethodError {
    fn range(message: impl Into<String>) -> Self {
        Self(IntlError::Range(message.into()))
    }

    fn in_text(self, text: &str, type_name: &str) -> Self {
        let (IntlError::Range(cause) | IntlError::Type(cause)) = self.0;
        Self::range(format!("\"{text:.100}\" is not a valid {type_name}: {cause}"))
    }
}

impl From<TemporalError> for MethodError {
    fn from(error: TemporalError) -> Self {
        let class = if error.kind() == ErrorKind::Type { IntlError::Type } else { IntlError::Range };
        let message = Some(error.into_message()).filter(|message| !message.is_empty());
        Self(class(message.unwrap_or("a value is out of range").to_owned()))
    }
}

/// Calls a method of the value `this`. `from` reads `this`, and `fields` gives all of its getters.
pub fn call((type_name, method, this, argument, options): (String, String, Value, Value, Value)) -> Result {
    let call = MethodCall { method: &method, this: &this, argument: &argument, options: Members(&options) };
    let outcome = match type_name.as_str() {
        "Instant" => call.on(MethodCall::instant),
        "ZonedDateTime" => call.on(MethodCall::zoned_date_time),
        "PlainDate" => call.on(MethodCall::date),
        "PlainTime" => call.on(MethodCall::time),
        "PlainDateTime" => call.on(MethodCall::date_time),
        "PlainYearMonth" => call.on(MethodCall::year_month),
        "PlainMonthDay" => call.on(MethodCall::month_day),
        "Duration" => call.on(MethodCall::duration),
        _ => return Err(unknown("type", &type_name)),
    };
    outcome.map_err(|MethodError(error)| error)
}

#[derive(Clone, Copy)]
struct MethodCall<'a> {
    method: &'a str,
    this: &'a Value,
    argument: &'a Value,
    options: Members<'a>,
}

impl<'a> MethodCall<'a> {
    fn on<T: Temporal>(self, methods: fn(Self, T) -> MethodResult) -> MethodResult {
        match self.method {
            "from" => T::read(self.this, self.options)?.write(),
            _ => {
                let this = plain(self.this)?;
                span::check(self, &this)?;
                methods(self, this)
            }
        }
    }

    fn other<T: Temporal>(self) -> MethodResult<T> {
        plain(self.argument)
    }

    fn fields(self) -> Members<'a> {
        Members(self.argument)
    }

    fn calendar(self) -> MethodResult<Calendar> {
        Ok(self.argument.as_str().unwrap_or_default().parse()?)
    }

    fn unknown(self) -> MethodResult {
        Err(MethodError(unknown("method", self.method)))
    }

    fn instant(self, this: Instant) -> MethodResult {
        let options = self.options;
        match self.method {
            "add" => this.add(&self.other()?)?.write(),
            "subtract" => this.subtract(&self.other()?)?.write(),
            "until" => this.until(&self.other()?, options.difference()?)?.write(),
            "since" => this.since(&self.other()?, options.difference()?)?.write(),
            "round" => this.round(options.rounding()?)?.write(),
            "compare" => Ok(json!(this.cmp(&self.other()?) as i8)),
            "equals" => Ok(json!(this == self.other()?)),
            "toZonedDateTimeISO" => {
                this.to_zoned_date_time_iso_with_provider(time_zone(self.argument)?, &Offsets)?.write()
            }
            "toString" => {
                let zone = options.0.get("timeZone").map(time_zone).transpose()?;
                Ok(this.to_ixdtf_string_with_provider(zone, options.precision()?, &Offsets)?.into())
            }
            _ => self.unknown(),
        }
    }

    fn zoned_date_time(self, this: ZonedDateTime) -> MethodResult {
        let options = self.options;
        match self.method {
            "fields" => {
                let mut fields = date_fields(&this.to_plain_date(), Some(this.to_plain_time()));
                fields["offset"] = this.offset().into();
                fields["offsetNanoseconds"] = this.offset_nanoseconds().into();
                Ok(fields)
            }
            "hoursInDay" => Ok(json!(this.hours_in_day_with_provider(&Offsets)?.to_string())),
            "with" => {
                let (disambiguation, offset) = (
                    options.parsed("disambiguation")?,
                    options.parsed("offset")?.or(Some(OffsetDisambiguation::Prefer)),
                );
                this.with_with_provider(
                    self.fields().zoned_fields(options)?,
                    disambiguation,
                    offset,
                    options.overflow()?,
                    &Offsets,
                )?
                .write()
            }
            "withPlainTime" => this.with_plain_time_and_provider(optional(self.argument)?, &Offsets)?.write(),
            "withTimeZone" => this.with_time_zone_with_provider(time_zone(self.argument)?, &Offsets)?.write(),
            "withCalendar" => this.with_calendar(self.calendar()?).write(),
            "add" => this.add_with_provider(&self.other()?, options.overflow()?, &Offsets)?.write(),
            "subtract" => this.subtract_with_provider(&self.other()?, options.overflow()?, &Offsets)?.write(),
            "until" => this.until_with_provider(&self.other()?, options.difference()?, &Offsets)?.write(),
            "since" => this.since_with_provider(&self.other()?, options.difference()?, &Offsets)?.write(),
            "round" => this.round_with_provider(options.rounding()?, &Offsets)?.write(),
            "compare" => Ok(json!(this.compare_instant(&self.other()?) as i8)),
            "equals" => Ok(this.equals_with_provider(&self.other()?, &Offsets)?.into()),
            "startOfDay" => this.start_of_day_with_provider(&Offsets)?.write(),
            "getTimeZoneTransition" => {
                let direction = options.parsed("direction")?;
                let direction =
                    direction.ok_or_else(|| MethodError::range("give the direction next or previous"))?;
                this.get_time_zone_transition_with_provider(direction, &Offsets)?
                    .map_or(Ok(Value::Null), |found| found.write())
            }
            "toInstant" => this.to_instant().write(),
            "toPlainDate" => this.to_plain_date().write(),
            "toPlainTime" => this.to_plain_time().write(),
            "toPlainDateTime" => this.to_plain_date_time().write(),
            "toString" => {
                let (offset, zone) = (options.or_default("offset")?, options.or_default("timeZoneName")?);
                Ok(this
                    .to_ixdtf_string_with_provider(
                        offset,
                        zone,
                        options.or_default("calendarName")?,
                        options.precision()?,
                        &Offsets,
                    )?
                    .into())
            }
            _ => self.unknown(),
        }
    }

    fn date(self, this: PlainDate) -> MethodResult {
        let options = self.options;
        match self.method {
            "fields" => Ok(date_fields(&this, None)),
            "with" => this.with(self.fields().date_fields()?, options.overflow()?)?.write(),
            "withCalendar" => this.with_calendar(self.calendar()?).write(),
            "add" => this.add(&self.other()?, options.overflow()?)?.write(),
            "subtract" => this.subtract(&self.other()?, options.overflow()?)?.write(),
            "until" => this.until(&self.other()?, options.difference()?)?.write(),
            "since" => this.since(&self.other()?, options.difference()?)?.write(),
            "compare" => Ok(json!(this.compare_iso(&self.other()?) as i8)),
            "equals" => Ok(json!(this == self.other()?)),
            "toPlainDateTime" => this.to_plain_date_time(optional(self.argument)?)?.write(),
            "toPlainYearMonth" => this.to_plain_year_month()?.write(),
            "toPlainMonthDay" => this.to_plain_month_day()?.write(),
            "toZonedDateTime" => {
                let (zone, time) =
                    (time_zone(&self.argument["timeZone"])?, optional(&self.argument["plainTime"])?);
                this.to_zoned_date_time_with_provider(zone, time, &Offsets)?.write()
            }
            "toString" => Ok(this.to_ixdtf_string(options.or_default("calendarName")?).into()),
            _ => self.unknown(),
        }
    }

    fn time(self, this: PlainTime) -> MethodResult {
        let options = self.options;
        match self.method {
            "fields" => Ok(with_time_fields(json!({}), this)),
            "with" => this.with(self.fields().time_fields(options)?, options.overflow()?)?.write(),
            "add" => this.add(&self.other()?)?.write(),
            "subtract" => this.subtract(&self.other()?)?.write(),
            "until" => this.until(&self.other()?, options.difference()?)?.write(),
            "since" => this.since(&self.other()?, options.difference()?)?.write(),
            "round" => this.round(options.rounding()?)?.write(),
            "compare" => Ok(json!(this.cmp(&self.other()?) as i8)),
            "equals" => Ok(json!(this == self.other()?)),
            "toString" => Ok(this.to_ixdtf_string(options.precision()?)?.into()),
            _ => self.unknown(),
        }
    }

    fn date_time(self, this: PlainDateTime) -> MethodResult {
        let options = self.options;
        match self.method {
            "fields" => Ok(date_fields(&this.to_plain_date(), Some(this.to_plain_time()))),
            "with" => this.with(self.fields().date_time_fields(options)?, options.overflow()?)?.write(),
            "withPlainTime" => this.with_time(optional(self.argument)?)?.write(),
            "withCalendar" => this.with_calendar(self.calendar()?).write(),
            "add" => this.add(&self.other()?, options.overflow()?)?.write(),
            "subtract" => this.subtract(&self.other()?, options.overflow()?)?.write(),
            "until" => this.until(&self.other()?, options.difference()?)?.write(),
            "since" => this.since(&self.other()?, options.difference()?)?.write(),
            "round" => this.round(options.rounding()?)?.write(),
            "compare" => Ok(json!(this.compare_iso(&self.other()?) as i8)),
            "equals" => Ok(json!(this == self.other()?)),
            "toPlainDate" => this.to_plain_date().write(),
            "toPlainTime" => this.to_plain_time().write(),
            "toZonedDateTime" => this
                .to_zoned_date_time_with_provider(
                    time_zone(self.argument)?,
                    options.or_default("disambiguation")?,
                    &Offsets,
                )?
                .write(),
            "toString" => {
                Ok(this.to_ixdtf_string(options.precision()?, options.or_default("calendarName")?)?.into())
            }
            _ => self.unknown(),
        }
    }

    fn year_month(self, this: PlainYearMonth) -> MethodResult {
        let options = self.options;
        match self.method {
            "fields" => Ok(json!({
                "calendarId": this.calendar_id(), "era": this.era().as_deref(), "eraYear": this.era_year(),
                "year": this.year(), "month": this.month(), "monthCode": this.month_code().as_str(),
                "daysInMonth": this.days_in_month(), "daysInYear": this.days_in_year(),
                "monthsInYear": this.months_in_year(), "inLeapYear": this.in_leap_year(),
            })),
            "with" => this.with(self.fields().date_fields()?.into(), options.overflow()?)?.write(),
            "add" => this.add(&self.other()?, options.or_default("overflow")?)?.write(),
            "subtract" => this.subtract(&self.other()?, options.or_default("overflow")?)?.write(),
            "until" => this.until(&self.other()?, options.difference()?)?.write(),
            "since" => this.since(&self.other()?, options.difference()?)?.write(),
            "compare" => Ok(json!(this.compare_iso(&self.other()?) as i8)),
            "equals" => Ok(json!(this == self.other()?)),
            "toPlainDate" => this.to_plain_date(Some(self.fields().date_fields()?))?.write(),
            "toString" => Ok(this.to_ixdtf_string(options.or_default("calendarName")?).into()),
            _ => self.unknown(),
        }
    }

    fn month_day(self, this: PlainMonthDay) -> MethodResult {
        match self.method {
            "fields" => Ok(
                json!({ "calendarId": this.calendar_id(), "monthCode": this.month_code().as_str(), "day": this.day() }),
            ),
            "with" => this.with(self.fields().date_fields()?, self.options.overflow()?)?.write(),
            "equals" => Ok(json!(this == self.other()?)),
            "toPlainDate" => this.to_plain_date(Some(self.fields().date_fields()?))?.write(),
            "toString" => Ok(this.to_ixdtf_string(self.options.or_default("calendarName")?).into()),
            _ => self.unknown(),
        }
    }

    fn duration(self, this: Duration) -> MethodResult {
        let options = self.options;
        match self.method {
            "negated" => this.negated().write(),
            "abs" => this.abs().write(),
            "add" => this.add(&self.other()?)?.write(),
            "subtract" => this.subtract(&self.other()?)?.write(),
            "round" => {
                this.round_with_provider(options.rounding()?, options.relative_to()?, &Offsets)?.write()
            }
            "total" => {
                let unit = options.parsed("unit")?.filter(|unit| *unit != Unit::Auto);
                let unit = unit.ok_or_else(|| MethodError::range("give a unit, such as hours"))?;
                Ok(this
                    .total_with_provider(unit, options.relative_to()?, &Offsets)?
                    .as_inner()
                    .to_string()
                    .into())
            }
            "compare" => {
                Ok(json!(this.compare_with_provider(&self.other()?, options.relative_to()?, &Offsets)? as i8))
            }
            "toString" => Ok(this.as_temporal_string(options.precision()?)?.into()),
            _ => self.unknown(),
        }
    }
}

fn date_fields(date: &PlainDate, time: Option<PlainTime>) -> Value {
    let fields = json!({
        "calendarId": date.calendar().identifier(), "era": date.era().as_deref(), "eraYear": date.era_year(),
        "year": date.year(), "month": date.month(), "monthCode": date.month_code().as_str(), "day": date.day(),
        "dayOfWeek": date.day_of_week(), "dayOfYear": date.day_of_year(), "weekOfYear": date.week_of_year(),
        "yearOfWeek": date.year_of_week(), "daysInWeek": date.days_in_week(), "daysInMonth": date.days_in_month(),
        "daysInYear": date.days_in_year(), "monthsInYear": date.months_in_year(), "inLeapYear": date.in_leap_year(),
    });
    time.into_iter().fold(fields, with_time_fields)
}

fn with_time_fields(mut fields: Value, time: PlainTime) -> Value {
    (fields["hour"], fields["minute"]) = (time.hour().into(), time.minute().into());
    (fields["second"], fields["millisecond"]) = (time.second().into(), time.millisecond().into());
    (fields["microsecond"], fields["nanosecond"]) = (time.microsecond().into(), time.nanosecond().into());
    fields
}
