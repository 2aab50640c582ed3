//! Dates, times and time zones: the tools' names, descriptions and parameters.

mod arithmetic;
mod facts;
mod format;
mod parse;
mod read;

use self::arithmetic::{AGE_UNITS, DIFFERENCE_UNITS, PERIODS, PRECISIONS, UNITS};
use self::facts::WEEKDAY_FORMATS;
use crate::tool::InputField;
use crate::tool::ParameterType::{Choice, Integer, Number, Text};
use crate::{BuiltInTool, Toolkit};

const GUIDELINES: &str = "Use the calendar tools for anything about dates and times, and call \
    current_datetime instead of guessing today's date. Write dates as 2025-03-14 or 2025-03-14 15:30:00; \
    Unix seconds and phrases such as \"tomorrow\", \"next friday\" and \"3 days ago\" also work. Time zones \
    are IANA names such as Europe/Lisbon, and the default is UTC. Weeks start on Monday.";

const DATE: InputField = Text.named("date", "A date, with or without a time, or Unix seconds");
const START: InputField = Text.named("start_date", "The earlier date");
const END: InputField = Text.named("end_date", "The later date");
const REFERENCE: InputField = Text.named("reference_date", "The date to answer for; by default now");
const YEAR: InputField = Integer.named("year", "The year, such as 2025");
const ZONE: InputField = Text.named("timezone", "A time zone such as Europe/Lisbon; by default UTC");
const FORMAT: InputField = Text.named("format", "PHP date letters for the result; by default Y-m-d H:i:s");
const PRECISION: InputField =
    Choice(PRECISIONS).named("precision", "The smallest unit that counts; by default second");

pub(crate) fn toolkit() -> Toolkit {
    Toolkit { guidelines: GUIDELINES, tools: fact_tools().into_iter().chain(arithmetic_tools()).collect() }
}

fn fact_tools() -> Vec<BuiltInTool> {
    let tool = BuiltInTool::new;
    vec![
        tool("current_datetime", "Gives the date and time now.", &[], &[ZONE, FORMAT], facts::current),
        tool(
            "get_timestamp",
            "Gives the Unix seconds of a date, or of now.",
            &[],
            &[DATE, ZONE],
            facts::timestamp,
        ),
        tool(
            "format_date",
            "Writes a date in another format.",
            &[DATE],
            &[
                FORMAT,
                Text.named("input_timezone", "The time zone that the date is in; by default UTC"),
                Text.named("output_timezone", "The time zone of the result; by default the same"),
            ],
            |input| facts::convert(input, "input_timezone", "output_timezone"),
        ),
        tool(
            "convert_timezone",
            "Gives the time in one zone that matches a time in another.",
            &[
                DATE,
                Text.named("from_timezone", "The time zone that the date is in"),
                Text.named("to_timezone", "The time zone of the result"),
            ],
            &[FORMAT],
            |input| facts::convert(input, "from_timezone", "to_timezone"),
        ),
        tool(
            "get_timezone_info",
            "Gives a time zone's offset and abbreviation, and whether it is on daylight saving time.",
            &[Text.named("timezone", "A time zone such as Europe/Lisbon")],
            &[REFERENCE],
            facts::zone_info,
        ),
        tool(
            "get_weekday",
            "Gives the day of the week of a date.",
            &[DATE],
            &[Choice(WEEKDAY_FORMATS).named("format", "By default name; number is 1 for Monday"), ZONE],
            facts::weekday,
        ),
        tool("is_weekend", "Says whether a date is a Saturday or Sunday.", &[DATE], &[ZONE], facts::weekend),
        tool(
            "get_week_number",
            "Gives the ISO week of a date, with its first and last day.",
            &[DATE],
            &[ZONE],
            facts::week,
        ),
        tool("is_leap_year", "Says whether a year has 366 days.", &[YEAR], &[], facts::year),
        tool(
            "get_days_in_month",
            "Gives the length of a month, with its first and last day.",
            &[Integer.named("month", "From 1 to 12"), YEAR],
            &[],
            facts::month,
        ),
    ]
}

fn arithmetic_tools() -> Vec<BuiltInTool> {
    let tool = BuiltInTool::new;
    let shift = [DATE, Number.named("amount", "How many units"), Choice(UNITS).named("unit", "The unit")];
    let period = [DATE, Choice(PERIODS).named("period", "The period that holds the date")];
    vec![
        tool("add_time", "Moves a date later.", &shift, &[ZONE, FORMAT], |input| {
            arithmetic::shift(input, 1.0)
        }),
        tool("subtract_time", "Moves a date earlier.", &shift, &[ZONE, FORMAT], |input| {
            arithmetic::shift(input, -1.0)
        }),
        tool(
            "date_difference",
            "Gives the time between two dates, which is never negative.",
            &[START, END],
            &[Choice(DIFFERENCE_UNITS).named("unit", "By default days; all gives a breakdown"), ZONE],
            arithmetic::difference,
        ),
        tool(
            "calculate_age",
            "Gives the age of someone born on a date.",
            &[Text.named("birthdate", "The date of birth")],
            &[REFERENCE, Choice(AGE_UNITS).named("unit", "By default years; all gives a breakdown"), ZONE],
            arithmetic::age,
        ),
        tool(
            "start_of_period",
            "Gives the first second of a date's week, month, quarter or year.",
            &period,
            &[ZONE, FORMAT],
            arithmetic::start_of_period,
        ),
        tool(
            "end_of_period",
            "Gives the last second of a date's week, month, quarter or year.",
            &period,
            &[ZONE, FORMAT],
            arithmetic::end_of_period,
        ),
        tool(
            "compare_dates",
            "Says whether date1 is before, equal to or after date2.",
            &[Text.named("date1", "The date to judge"), Text.named("date2", "The date to compare it with")],
            &[ZONE, PRECISION],
            arithmetic::compare,
        ),
        tool(
            "is_date_in_range",
            "Says whether a date lies between two others, both included.",
            &[DATE, START, END],
            &[ZONE, PRECISION],
            arithmetic::in_range,
        ),
    ]
}
