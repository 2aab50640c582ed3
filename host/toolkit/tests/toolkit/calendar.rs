use serde_json::json;

use crate::{call, check_errors, check_results};

#[test]
fn dates_are_read_in_many_forms() {
    for (text, expected) in [
        ("2024-02-29", "2024-02-29T00:00:00+00:00"),
        (" 2024-02-29 08:05 ", "2024-02-29T08:05:00+00:00"),
        ("2024-02-29T08:05:09.5Z", "2024-02-29T08:05:09+00:00"),
        ("2024-02-29T08:05:09-03:30", "2024-02-29T08:05:09-03:30"),
        ("2024-07-01T08:00[Europe/Lisbon]", "2024-07-01T08:00:00+01:00"),
        ("2024-02-29 08:05:09 UTC", "2024-02-29T08:05:09+00:00"),
        ("Thu, 29 Feb 2024 08:05:09 +0100", "2024-02-29T08:05:09+01:00"),
        ("1700000000", "2023-11-14T22:13:20+00:00"),
        ("@-1", "1969-12-31T23:59:59+00:00"),
        ("March 5, 2024", "2024-03-05T00:00:00+00:00"),
        ("5 Mar 2024 at 3:15 PM", "2024-03-05T15:15:00+00:00"),
        ("03/05/2024 9am", "2024-03-05T09:00:00+00:00"),
        ("5.3.2024", "2024-03-05T00:00:00+00:00"),
        ("2024/3/5", "2024-03-05T00:00:00+00:00"),
        ("now", "2025-03-14T15:30:45+00:00"),
        ("17:00", "2025-03-14T17:00:00+00:00"),
        ("Tomorrow 09:30", "2025-03-15T09:30:00+00:00"),
        ("yesterday", "2025-03-13T00:00:00+00:00"),
        ("friday", "2025-03-14T00:00:00+00:00"),
        ("next friday", "2025-03-21T00:00:00+00:00"),
        ("last mon", "2025-03-10T00:00:00+00:00"),
        ("next month", "2025-04-14T15:30:45+00:00"),
        ("+1 week", "2025-03-21T15:30:45+00:00"),
        ("in 2 hours", "2025-03-14T17:30:45+00:00"),
        ("3 days ago", "2025-03-11T15:30:45+00:00"),
    ] {
        assert_eq!(call("format_date", &json!({"date": text, "format": "c"})), Ok(json!(expected)), "{text}");
    }
}

#[test]
fn every_php_format_letter_works() {
    for (format, expected) in [
        ("d D j l N S w z", "01 Sun 1 Sunday 7 st 0 0"),
        ("W o F m M n t L", "52 2022 January 01 Jan 1 31 0"),
        ("X x Y y", "+2023 2023 2023 23"),
        ("a A B g G h H i s u v", "pm PM 774 2 14 02 14 05 09 012345 012"),
        ("e I O P p T Z", "America/St_Johns 0 -0330 -03:30 -03:30 NST -12600"),
        ("c|r|U", "2023-01-01T14:05:09-03:30|Sun, 01 Jan 2023 14:05:09 -0330|1672594509"),
        (r"\Y\\Y é%", r"Y\2023 é%"),
    ] {
        let date = "2023-01-01 14:05:09.012345";
        let input = json!({"date": date, "format": format, "input_timezone": "America/St_Johns"});
        assert_eq!(call("format_date", &input), Ok(json!(expected)), "{format}");
    }
}

#[test]
fn dates_and_zones_are_described() {
    check_results(json!([
        ["current_datetime", {}, "2025-03-14 15:30:45"],
        ["current_datetime", {"timezone": "asia/tokyo", "format": "D H:i e"}, "Sat 00:30 Asia/Tokyo"],
        ["current_datetime", {"timezone": "+05:30", "format": "H:i T"}, "21:00 +05:30"],
        ["current_datetime", {"timezone": "", "format": "T p"}, "UTC Z"],
        ["get_timestamp", {}, 1741966245],
        ["get_timestamp", {"date": "1970-01-02", "timezone": "+01:00"}, 82800],
        ["format_date", {"date": "2025-07-01 12:00", "output_timezone": "Europe/Lisbon"},
            "2025-07-01 13:00:00"],
        ["convert_timezone", {"date": "2025-03-14 09:00", "from_timezone": "America/New_York",
            "to_timezone": "Europe/London"}, "2025-03-14 13:00:00"],
        ["get_timezone_info", {"timezone": "America/St_Johns"}, {"timezone": "America/St_Johns",
            "offset_seconds": -9000, "offset_hours": -2.5, "offset_formatted": "-02:30", "is_dst": true,
            "abbreviation": "NDT", "reference_time": "2025-03-14 13:00:45 NDT"}],
        ["get_weekday", {"date": "2025-03-16", "timezone": "America/Lima"}, "Sunday"],
        ["get_weekday", {"date": "2025-03-16T01:00Z", "timezone": "America/Lima", "format": "number"}, 6],
        ["get_weekday", {"date": "2025-03-16", "format": "all"},
            {"name": "Sunday", "short": "Sun", "number": 7, "iso_number": 7, "us_number": 0}],
        ["is_weekend", {"date": "today"}, {"is_weekend": false, "day_of_week": "Friday", "day_number": 5}],
        ["is_weekend", {"date": "tomorrow"}, {"is_weekend": true, "day_of_week": "Saturday", "day_number": 6}],
        ["get_week_number", {"date": "2024-12-31"}, {"week_number": 1, "iso_year": 2025, "day_of_week": 2,
            "week_start": "2024-12-30", "week_end": "2025-01-05", "formatted": "2025-W01"}],
        ["is_leap_year", {"year": 1900},
            {"year": 1900, "is_leap_year": false, "days_in_year": 365, "february_days": 28}],
        ["get_days_in_month", {"month": 2, "year": 2000}, {"month": 2, "month_name": "February", "year": 2000,
            "days_in_month": 29, "is_leap_year": true, "first_day": "2000-02-01", "last_day": "2000-02-29"}],
    ]));
}

#[test]
fn dates_are_shifted_by_any_unit() {
    let lisbon = "Europe/Lisbon";
    check_results(json!([
        ["add_time", {"date": "2024-01-31", "amount": 1, "unit": "months"}, "2024-02-29 00:00:00"],
        ["add_time", {"date": "2024-01-01", "amount": 1.5, "unit": "years"}, "2025-07-01 00:00:00"],
        ["add_time", {"date": "2024-01-01", "amount": 0.5, "unit": "weeks"}, "2024-01-04 12:00:00"],
        ["add_time", {"date": "2024-01-01", "amount": -90, "unit": "minutes"}, "2023-12-31 22:30:00"],
        // The clocks go forward that night.
        ["add_time", {"date": "2025-03-29 12:00", "amount": 1, "unit": "days", "timezone": lisbon},
            "2025-03-30 12:00:00"],
        ["add_time", {"date": "2025-03-29 12:00", "amount": 24, "unit": "hours", "timezone": lisbon},
            "2025-03-30 13:00:00"],
        ["subtract_time", {"date": "2024-03-01", "amount": 1.25, "unit": "days"}, "2024-02-28 18:00:00"],
        ["subtract_time", {"date": "now", "amount": 45, "unit": "seconds", "format": "i:s"}, "30:00"],
        ["start_of_period", {"date": "2025-03-16 10:00", "period": "week"}, "2025-03-10 00:00:00"],
        ["start_of_period", {"date": "2025-06-30", "period": "quarter"}, "2025-04-01 00:00:00"],
        ["end_of_period", {"date": "2024-02-10", "period": "month"}, "2024-02-29 23:59:59"],
        ["end_of_period", {"date": "2024-10-01", "period": "quarter"}, "2024-12-31 23:59:59"],
        ["end_of_period", {"date": "now", "period": "year"}, "2025-12-31 23:59:59"],
    ]));
}

#[test]
fn measuring_and_comparing() {
    let (start, end) = ("2023-01-15", "2024-03-20 06:30:10");
    check_results(json!([
        ["date_difference", {"start_date": start, "end_date": end}, 430],
        ["date_difference", {"start_date": end, "end_date": start, "unit": "months"}, 14],
        ["date_difference", {"start_date": start, "end_date": end, "unit": "weeks"}, 61.43],
        ["date_difference", {"start_date": start, "end_date": end, "unit": "hours"}, 10326.5],
        ["date_difference", {"start_date": start, "end_date": end, "unit": "all"}, {"years": 1, "months": 2,
            "days": 5, "hours": 6, "minutes": 30, "seconds": 10, "total_days": 430, "total_seconds": 37175410}],
        ["date_difference", {"start_date": "2025-01-01T00:00+01:00", "end_date": "2025-01-01T00:00Z",
            "unit": "minutes"}, 60],
        ["calculate_age", {"birthdate": "1990-03-15"}, 34],
        ["calculate_age", {"birthdate": "1990-03-14"}, 35],
        ["calculate_age", {"birthdate": "2020-06-10", "reference_date": "2021-08-12", "unit": "all"},
            {"years": 1, "months": 2, "days": 2, "total_days": 428, "next_birthday": "2022-06-10"}],
        ["compare_dates", {"date1": start, "date2": end}, {"date1": "2023-01-15 00:00:00", "date2": end,
            "comparison": "before", "is_before": true, "is_after": false, "is_equal": false,
            "precision": "second"}],
        ["compare_dates", {"date1": end, "date2": "2024-03-02", "precision": "month"},
            {"date1": "2024-03-01 00:00:00", "date2": "2024-03-01 00:00:00", "comparison": "equal",
            "is_before": false, "is_after": false, "is_equal": true, "precision": "month"}],
        ["is_date_in_range", {"date": end, "start_date": start, "end_date": "2024-03-20", "precision": "day"},
            {"date": "2024-03-20 00:00:00", "start_date": "2023-01-15 00:00:00",
            "end_date": "2024-03-20 00:00:00", "is_in_range": true, "is_before_range": false,
            "is_after_range": false, "days_from_start": 430, "precision": "day"}],
        ["is_date_in_range", {"date": "2023-01-12", "start_date": start, "end_date": end},
            {"date": "2023-01-12 00:00:00", "start_date": "2023-01-15 00:00:00", "end_date": end,
            "is_in_range": false, "is_before_range": true, "is_after_range": false, "days_from_start": -3,
            "precision": "second"}],
    ]));
}

#[test]
fn bad_input_names_the_argument_and_the_remedy() {
    check_errors(json!([
        ["format_date", {"date": "2023-02-29"}, "`date`: \"2023-02-29\" is not a date; write one like"],
        ["format_date", {"date": "3/14/25"}, "is not a date"],
        ["format_date", {"date": "NaN"}, "is not a date"],
        ["format_date", {"date": "utc"}, "is not a date"],
        ["format_date", {"date": " "}, "`date` is required"],
        ["format_date", {"date": "now", "format": "c".repeat(257)}, "at most 256 bytes"],
        ["current_datetime", {"timezone": "Mars/Olympus"}, "like Europe/Lisbon"],
        ["current_datetime", {"timezone": "UTC+2"}, "offset like +05:30"],
        ["add_time", {"date": "now", "amount": 1e300, "unit": "days"}, "outside the years"],
        ["add_time", {"date": "now", "amount": 0.5, "unit": "months"}, "whole months"],
        ["add_time", {"date": "now", "amount": 1, "unit": "eons"}, "one of: seconds"],
        ["calculate_age", {"birthdate": "tomorrow"}, "is after"],
        ["is_date_in_range", {"date": "now", "start_date": "tomorrow", "end_date": "today"}, "swap them"],
        ["get_days_in_month", {"month": 13, "year": 2025}, "from 1 to 12"],
    ]));
}
