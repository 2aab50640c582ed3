//! Formats a date with the letters of PHP's `date()`.

use jiff::ZonedDateTime;

pub(super) const DEFAULT: &str = "Y-m-d H:i:s";

/// A character is literal if it follows a backslash or is not a format letter.
pub(super) fn php_format(date: &ZonedDateTime, format: &str) -> String {
    let mut written = String::new();
    let mut letters = format.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => written.extend(letters.next()),
            _ => written += &field(date, letter),
        }
    }
    written
}

fn field(date: &ZonedDateTime, letter: char) -> String {
    let strftime = |directive: &str| date.strftime(directive).to_string();
    let offset = date.offset().seconds();
    match letter {
        'd' => strftime("%d"),
        'D' => strftime("%a"),
        'j' => date.day().to_string(),
        'l' => strftime("%A"),
        'N' => strftime("%u"),
        'S' => ordinal_suffix(date.day()).to_owned(),
        'w' => strftime("%w"),
        'z' => (date.day_of_year() - 1).to_string(),
        'W' => strftime("%V"),
        'F' => strftime("%B"),
        'm' => strftime("%m"),
        'M' => strftime("%b"),
        'n' => date.month().to_string(),
        't' => date.days_in_month().to_string(),
        'L' => u8::from(date.in_leap_year()).to_string(),
        'o' => date.iso_week_date().year().to_string(),
        'X' => format!("{:+05}", date.year()),
        'Y' | 'x' => format!("{:+05}", date.year()).replace('+', ""),
        'y' => format!("{:02}", date.year().rem_euclid(100)),
        'a' => strftime("%P"),
        'A' => strftime("%p"),
        // Swatch beats: thousandths of a day in UTC+1.
        'B' => format!("{:03}", (unix_seconds(date) + 3600).rem_euclid(86_400) * 10 / 864),
        'g' => strftime("%-I"),
        'G' => date.hour().to_string(),
        'h' => strftime("%I"),
        'H' => strftime("%H"),
        'i' => strftime("%M"),
        's' => strftime("%S"),
        'u' => format!("{:06}", date.subsec_nanosecond() / 1000),
        'v' => format!("{:03}", date.millisecond()),
        'e' => date.time_zone().iana_name().map_or_else(|| field(date, 'P'), str::to_owned),
        'I' => u8::from(is_dst(date)).to_string(),
        'O' => field(date, 'P').replace(':', ""),
        'p' if offset == 0 => "Z".to_owned(),
        'P' | 'p' => {
            let minutes = offset.abs() / 60;
            format!("{}{:02}:{:02}", if offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60)
        }
        'T' if date.time_zone().iana_name().is_none() => field(date, 'P'),
        'T' => strftime("%Z"),
        'Z' => offset.to_string(),
        'c' => php_format(date, r"Y-m-d\TH:i:sP"),
        'r' => php_format(date, "D, d M Y H:i:s O"),
        'U' => unix_seconds(date).to_string(),
        _ => letter.to_string(),
    }
}

pub(super) fn is_dst(date: &ZonedDateTime) -> bool {
    date.time_zone().to_offset_info(date.timestamp()).dst().is_dst()
}

pub(super) fn unix_seconds(date: &ZonedDateTime) -> i64 {
    date.timestamp().as_millisecond().div_euclid(1000)
}

fn ordinal_suffix(day: i8) -> &'static str {
    match day {
        1 | 21 | 31 => "st",
        2 | 22 => "nd",
        3 | 23 => "rd",
        _ => "th",
    }
}
