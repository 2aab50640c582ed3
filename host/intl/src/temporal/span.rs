//! Limits arithmetic in the calendars whose months the library counts one by one.
//!
//! In a calendar with leap months that takes quadratic time, and no deadline can interrupt it.

use icu::calendar::AnyCalendarKind;
use temporal_rs::options::RelativeTo;
use temporal_rs::{Calendar, Duration};

use super::values::{Temporal, plain};
use super::{MethodCall, MethodError, MethodResult};

const MAX_YEARS: f64 = 1000.0;

pub(super) fn check<T: Temporal>(call: MethodCall, this: &T) -> MethodResult<()> {
    let own = this.calendar_year().filter(|(calendar, _)| is_limited(calendar));
    let years = match (call.method, own) {
        ("add" | "subtract", Some(_)) => years_of(&call.other()?),
        ("until" | "since", Some((_, year))) => {
            call.other::<T>()?.calendar_year().map_or(0, |(_, other)| other.abs_diff(year)).into()
        }
        ("round" | "total" | "compare", None) if T::NAME == Duration::NAME => {
            let calendar = match call.options.relative_to()? {
                Some(RelativeTo::PlainDate(date)) => date.calendar().clone(),
                Some(RelativeTo::ZonedDateTime(moment)) => moment.calendar().clone(),
                None => Calendar::ISO,
            };
            if !is_limited(&calendar) {
                return Ok(());
            }
            let other = if call.method == "compare" { years_of(&call.other()?) } else { 0.0 };
            years_of(&plain(call.this)?).max(other)
        }
        _ => return Ok(()),
    };
    if years.max(call.options.0["roundingIncrement"].as_f64().unwrap_or(0.0)) > MAX_YEARS {
        return Err(MethodError::range(format!(
            "arithmetic in this calendar may span up to {MAX_YEARS} years; use withCalendar(\"iso8601\") for more"
        )));
    }
    Ok(())
}

fn is_limited(calendar: &Calendar) -> bool {
    matches!(calendar.kind(), AnyCalendarKind::Chinese | AnyCalendarKind::Dangi | AnyCalendarKind::Hebrew)
}

/// Roughly how many years a duration lasts.
fn years_of(duration: &Duration) -> f64 {
    let counts = [duration.years(), duration.months(), duration.weeks(), duration.days(), duration.hours()];
    let counts = counts.into_iter().chain([duration.minutes(), duration.seconds(), duration.milliseconds()]);
    let counts = counts.map(i128::from).chain([duration.microseconds(), duration.nanoseconds()]);
    let per_year = [1.0, 12.0, 52.0, 365.0, 8.8e3, 5.3e5, 3.2e7, 3.2e10, 3.2e13, 3.2e16];
    counts.zip(per_year).map(|(count, per_year)| count.unsigned_abs() as f64 / per_year).sum()
}
