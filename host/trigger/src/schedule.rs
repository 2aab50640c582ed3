//! The times of a schedule, and which of them fire.

use std::fmt;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// A time that has not fired after this long is missed.
const GRACE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone)]
pub struct Schedule {
    pub times: Times,
    pub missed: Missed,
    pub overlap: Overlap,
}

#[derive(Clone)]
pub enum Times {
    Cron(Box<Cron>, TimeZone),
    /// The multiples of this many seconds since 1970, so that all servers agree on the times.
    Every(i64),
}

/// Which times fire once one has been missed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missed {
    #[default]
    Last,
    All,
    Skip,
}

/// What a time does while the run of an earlier time is still running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    #[default]
    Wait,
    Skip,
    Allow,
}

/// How far a schedule has got. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScheduleCursor {
    /// Every time up to this one has fired or been dropped.
    through: Timestamp,
    /// The latest time that fired.
    pub last_fired: Option<Timestamp>,
    /// The ends of the latest stretch of missed times. A clock that is found within it had jumped ahead.
    gap: Option<(Timestamp, Timestamp)>,
}

/// What a schedule has to do now.
#[derive(Debug, PartialEq)]
pub enum SchedulePlan {
    Idle,
    /// The cursor moves, and nothing fires.
    Move(ScheduleCursor),
    Fire(Timestamp),
}

impl Times {
    pub(crate) fn cron(pattern: &str, zone: TimeZone) -> Result<Self, String> {
        // Patterns with seconds come from schedulers that number the weekdays otherwise, so they are refused.
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(pattern).map_err(|cause| {
            format!(
                "`{pattern}` is not a cron pattern ({}); write five fields, for the minute, hour, day, month \
                 and weekday, as in `0 8 * * MON-FRI`",
                cause.to_string().replace("; ", ", ")
            )
        })?;
        let times = Self::Cron(cron.into(), zone);
        match times.after(Timestamp::now()) {
            Some(_) => Ok(times),
            None => Err(format!("the time `{pattern}` never comes; check its day and month")),
        }
    }

    pub(crate) fn every(interval: &str) -> Result<Self, String> {
        match interval.parse::<SignedDuration>() {
            Ok(parsed) if parsed.as_secs() > 0 && parsed.subsec_nanos() == 0 => {
                Ok(Self::Every(parsed.as_secs()))
            }
            _ => Err(format!(
                "`{interval}` is not an interval; give hours, minutes or seconds, as in 10m or 1h 30m, and use \
                 `cron` for days"
            )),
        }
    }

    /// The first time that is later than `time`.
    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Cron(cron, zone) => {
                let next =
                    cron.find_next_occurrence(&whole_second(time).to_zoned_datetime(zone.clone()), false);
                next.ok().map(|next| next.timestamp())
            }
            Self::Every(seconds) => Timestamp::from_second((time.as_second() / seconds + 1) * seconds).ok(),
        }
    }

    /// The last time that is not later than `time`.
    fn latest_by(&self, time: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Cron(cron, zone) => {
                let latest =
                    cron.find_previous_occurrence(&whole_second(time).to_zoned_datetime(zone.clone()), true);
                latest.ok().map(|latest| latest.timestamp())
            }
            Self::Every(seconds) => Timestamp::from_second(time.as_second() / seconds * seconds).ok(),
        }
    }
}

/// This text is part of a cursor's key, so it is a stored format.
impl fmt::Display for Times {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cron(cron, zone) => {
                write!(formatter, "{} in {}", cron.as_str(), zone.iana_name().unwrap_or("UTC"))
            }
            Self::Every(seconds) => write!(formatter, "every {:#}", SignedDuration::from_secs(*seconds)),
        }
    }
}

impl Schedule {
    pub fn plan(&self, cursor: &ScheduleCursor, now: Timestamp) -> SchedulePlan {
        if cursor.gap.is_some_and(|(from, to)| from <= now && now < to - GRACE) {
            return SchedulePlan::Move(ScheduleCursor { through: now, gap: None, ..cursor.clone() });
        }
        let Some(next) = self.times.after(cursor.through).filter(|next| *next <= now) else {
            return SchedulePlan::Idle;
        };
        let through = match self.missed {
            _ if next > now - GRACE => return SchedulePlan::Fire(next),
            Missed::All => return SchedulePlan::Fire(next),
            Missed::Skip => now - GRACE,
            Missed::Last => match self.times.latest_by(now) {
                Some(latest) if latest > next => latest - SignedDuration::from_secs(1),
                _ => return SchedulePlan::Fire(next),
            },
        };
        SchedulePlan::Move(ScheduleCursor { through, gap: Some((cursor.through, through)), ..cursor.clone() })
    }
}

impl ScheduleCursor {
    /// A new schedule has missed nothing.
    pub fn new(now: Timestamp) -> Self {
        Self { through: now, last_fired: None, gap: None }
    }

    pub fn after_firing(&self, time: Timestamp) -> Self {
        Self { last_fired: Some(time), ..self.after_dropping(time) }
    }

    pub fn after_dropping(&self, time: Timestamp) -> Self {
        Self { through: time, ..self.clone() }
    }
}

fn whole_second(time: Timestamp) -> Timestamp {
    time - SignedDuration::from_nanos(time.subsec_nanosecond().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Timestamp {
        format!("2027-{time}Z").parse().unwrap()
    }

    fn in_berlin(pattern: &str, missed: Missed) -> Schedule {
        let times = Times::cron(pattern, TimeZone::get("Europe/Berlin").unwrap()).unwrap();
        Schedule { times, missed, overlap: Overlap::Allow }
    }

    /// The times that fire when the clock, which begins at `start`, shows each of the readings.
    fn fired(schedule: &Schedule, start: Timestamp, readings: &[Timestamp]) -> Vec<Timestamp> {
        let (mut cursor, mut fired) = (ScheduleCursor::new(start), Vec::new());
        for now in readings {
            loop {
                cursor = match schedule.plan(&cursor, *now) {
                    SchedulePlan::Idle => break,
                    SchedulePlan::Move(moved) => moved,
                    SchedulePlan::Fire(time) => {
                        fired.push(time);
                        cursor.after_firing(time)
                    }
                };
            }
        }
        fired
    }

    #[test]
    fn a_time_of_day_fires_once_on_the_days_when_summer_time_begins_and_ends() {
        let daily = in_berlin("30 2 * * *", Missed::All);
        let spring = fired(&daily, at("03-27T00:00:00"), &[at("03-29T12:00:00")]);
        assert_eq!(spring, ["03-27T01:30:00", "03-28T01:00:00", "03-29T00:30:00"].map(at));
        let autumn = fired(&daily, at("10-30T00:00:00"), &[at("11-01T12:00:00")]);
        assert_eq!(autumn, ["10-30T00:30:00", "10-31T00:30:00", "11-01T01:30:00"].map(at));
        let hourly = in_berlin("0 * * * *", Missed::All);
        assert_eq!(fired(&hourly, at("10-30T22:00:00"), &[at("10-31T04:00:00")]).len(), 6);
    }

    #[test]
    fn the_operator_chooses_which_missed_times_fire() {
        let after_outage = |missed| {
            let readings = [at("01-06T12:00:00"), at("01-07T07:00:01")];
            fired(&in_berlin("0 8 * * MON-FRI", missed), at("01-02T00:00:00"), &readings)
        };
        let days = ["04", "05", "06", "07"].map(|day| at(&format!("01-{day}T07:00:00")));
        assert_eq!(after_outage(Missed::All), days);
        assert_eq!(after_outage(Missed::Last), days[2..]);
        assert_eq!(after_outage(Missed::Skip), days[3..]);
    }

    #[test]
    fn a_schedule_goes_on_after_a_wrong_clock_is_corrected() {
        let daily = in_berlin("0 8 * * *", Missed::Last);
        let ahead = ["12-01T12:00:00", "01-04T06:30:00", "01-04T07:00:00"].map(at);
        assert_eq!(fired(&daily, at("01-04T06:00:00"), &ahead), ["12-01T07:00:00", "01-04T07:00:00"].map(at));
        let behind =
            ["06-04T06:00:00", "01-01T06:00:00", "01-01T07:00:00", "06-04T06:00:30", "06-05T06:00:00"];
        let expected = ["06-04T06:00:00", "06-05T06:00:00"].map(at);
        assert_eq!(fired(&daily, at("06-04T05:00:00"), &behind.map(at)), expected);
    }

    #[test]
    fn whatever_the_clock_does_every_time_fires_once_if_none_may_be_dropped() {
        let mut random = fastrand::Rng::with_seed(20);
        for case in 0..200 {
            let mut schedule =
                in_berlin(random.choice(["*/7 * * * *", "30 2,3 * * *", "@hourly"]).unwrap(), Missed::All);
            if random.bool() {
                schedule.times = Times::Every(random.i64(60..5000));
            }
            let start = at(random.choice(["03-27T12:00:00.25", "10-30T12:00:00"]).unwrap());
            let step = |now: &mut Timestamp, _| {
                *now += SignedDuration::from_millis(random.i64(-3_000_000..9_000_000));
                Some(*now)
            };
            let readings: Vec<_> = (0..40).scan(start, step).collect();
            let end = *readings.iter().max().unwrap();
            let times =
                std::iter::successors(schedule.times.after(start), |time| schedule.times.after(*time));
            let expected: Vec<_> = times.take_while(|time| *time <= end).collect();
            assert_eq!(fired(&schedule, start, &readings), expected, "case {case}");

            // Under the other rules, a time that fires is still one of the schedule's.
            schedule.missed = random.choice([Missed::Last, Missed::Skip]).unwrap();
            let fired = fired(&schedule, start, &readings);
            assert!(fired.iter().all(|time| expected.contains(time)), "case {case}");
            assert!(schedule.missed == Missed::Skip || fired.iter().max() == expected.last(), "case {case}");
        }
    }
}
