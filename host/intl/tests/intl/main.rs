//! No query may panic or run long, whatever a guest passes. The answers themselves are compared with Node's
//! in the end-to-end tests.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tenon_intl::{IntlError, MAX_TEXT_BYTES, compare, query, tzif};

const CALENDARS: [&str; 16] = [
    "iso8601",
    "gregory",
    "buddhist",
    "chinese",
    "coptic",
    "dangi",
    "ethioaa",
    "ethiopic",
    "hebrew",
    "indian",
    "islamic-civil",
    "islamic-tbla",
    "islamic-umalqura",
    "japanese",
    "persian",
    "roc",
];

/// Runs a query that may fail, but must end soon.
fn quickly(name: &str, arguments: Value) -> Result<String, IntlError> {
    let (arguments, began) = (arguments.to_string(), Instant::now());
    let answer = std::panic::catch_unwind(|| query(name, &arguments));
    assert!(began.elapsed() < Duration::from_secs(2), "{name} took {:?}: {arguments:.300}", began.elapsed());
    answer.unwrap_or_else(|_| panic!("{name} panicked: {arguments:.300}"))
}

#[test]
fn every_zone_has_its_file_and_can_be_formatted() {
    let names: Vec<String> = serde_json::from_str(&query("time-zone-names", "[]").unwrap()).unwrap();
    assert!(names.len() > 590);
    for name in names.iter().filter(|name| *name != "Factory") {
        assert!(tzif(&name.to_lowercase()).unwrap().starts_with(b"TZif"));
        for moment in
            [-8_640_000_000_000_000_i64, -3_000_000_000_000, 1_750_000_000_000, 8_640_000_000_000_000]
        {
            let formatted = quickly("format-date", json!(["en", "gregory", "y HH zzzz v", name, moment]));
            assert!(formatted.is_ok(), "{name} at {moment}: {formatted:?}");
        }
    }
    assert_eq!(tzif("../etc/passwd"), None);
}

#[test]
fn text_past_the_limit_is_refused() {
    let long = "a".repeat(MAX_TEXT_BYTES + 1);
    assert_eq!(compare("en variant undefined", &long, "a"), None);
    assert!(quickly("change-case", json!(["tr", true, long])).is_err());
    assert!(quickly("locale", json!([format!("en{}", "-abcde".repeat(10_000))])).is_err());
    assert!(quickly("segment", json!(["word", "日本語".repeat(2000)])).is_err());
    assert!(quickly("segment", json!(["word", "日本語".repeat(1365)])).is_ok());
    assert!(quickly("plural", json!(["en", false, "9".repeat(100_000), null])).is_err());
    for mark in ["\u{301}", "\u{345}", "Σ\u{301}", "\u{316}\u{301}", "\u{f71}", "\u{f73}"] {
        let text = format!("I{}", mark.repeat(50_000));
        for language in ["lt", "el", "tr"] {
            let window: String = text.chars().take(4096).collect();
            quickly("change-case", json!([language, true, window])).unwrap();
            quickly("change-case", json!([language, false, window])).unwrap();
            assert!(quickly("change-case", json!([language, true, text])).is_err());
        }
        let began = Instant::now();
        compare("en variant undefined", &format!("{text}a"), &format!("{}b", text.to_lowercase()));
        assert!(began.elapsed() < Duration::from_secs(2), "{mark:?} took {:?}", began.elapsed());
    }
}

#[test]
fn every_calendar_spans_the_whole_range_quickly() {
    for calendar in CALENDARS {
        let (first, last) = (json!([-271_821, 4, 20, calendar]), json!([275_760, 9, 12, calendar]));
        for unit in ["years", "months"] {
            quickly("temporal", json!(["PlainDate", "until", first, last, { "largestUnit": unit }])).ok();
        }
        for duration in [json!([0, 6_000_000]), json!([0, 4_000_000_000_u32]), json!([0, 0, 0, 200_000_000])]
        {
            quickly("temporal", json!(["PlainDate", "add", first, duration, {}])).ok();
            let options = json!({ "unit": "months", "relativeTo": first });
            quickly("temporal", json!(["Duration", "total", duration, null, options])).ok();
        }
        let (from, to) = (json!([1500, 1, 1, calendar]), json!([2499, 1, 1, calendar]));
        let options = json!({ "smallestUnit": "months", "roundingIncrement": 1000 });
        quickly("temporal", json!(["PlainDate", "until", from, to, options])).unwrap();
        for moment in [-8_640_000_000_000_000_i64, 0, 8_640_000_000_000_000] {
            quickly("format-date", json!(["en", calendar, "y MMMM d", "UTC", moment])).unwrap();
        }
    }
}

#[test]
fn random_calls_of_temporal_never_panic() {
    let mut random = fastrand::Rng::with_seed(18);
    let words = |text: &'static str| text.split(' ').collect::<Vec<_>>();
    let methods = words(
        "from fields with add subtract until since round total compare equals toString toPlainDate toPlainDateTime \
         toPlainYearMonth toPlainMonthDay toZonedDateTime startOfDay hoursInDay getTimeZoneTransition withPlainTime",
    );
    let types = words(
        "Instant ZonedDateTime PlainDate PlainTime PlainDateTime PlainYearMonth PlainMonthDay Duration",
    );
    let units = words("years months weeks days hours minutes seconds nanoseconds auto");
    let numbers =
        [0.0, 1.0, 1.0, 2.0, 12.0, 13.0, 31.0, -1.0, 2024.0, 275_760.0, -271_821.0, 4e9, 9e15, -9e24, 1e300];
    let instants =
        words("0 8640000000000000000000 -8640000000000000000000 1711846800000000000 -9000000000000000001");
    let zones = words("UTC Europe/Berlin Pacific/Apia America/Sao_Paulo +23:59 -23:59");
    let mut succeeded = 0;
    for _ in 0..30_000 {
        macro_rules! any {
            ($list:expr) => {
                $list[random.usize(..$list.len())]
            };
        }
        let (type_name, method, calendar) = (any!(types), any!(methods), any!(CALENDARS));
        let mut value = |type_name: &str| {
            let (year, month, day) = (any!(numbers), random.u8(1..13), random.u8(1..32));
            match type_name {
                _ if random.u8(..5) == 0 => json!({
                    "year": year, "month": any!(numbers), "day": any!(numbers), "hour": any!(numbers),
                    "calendar": calendar, "timeZone": any!(zones),
                }),
                "Instant" | "ZonedDateTime" => json!([any!(instants), any!(zones), calendar]),
                "PlainDate" => json!([year, month, day, calendar]),
                "PlainDateTime" => json!([year, month, day, 23, 59, 59, 0, 0, 1, calendar]),
                "PlainYearMonth" => json!([year, month, calendar, day]),
                "PlainMonthDay" => json!([month, day, calendar, year]),
                _ => (0..10).map(|_| if random.u8(..4) == 0 { any!(numbers) } else { 0.0 }).collect(),
            }
        };
        let this = value(type_name);
        let argument = value(if matches!(method, "add" | "subtract") { "Duration" } else { type_name });
        let relative_to = [value("PlainDate"), value("ZonedDateTime"), Value::Null];
        let mut options =
            json!({ "relativeTo": relative_to[random.usize(..3)], "direction": any!(["next", "previous"]) });
        for key in ["largestUnit", "smallestUnit", "unit"] {
            options[key] = json!(random.bool().then(|| any!(units)));
        }
        options["roundingIncrement"] = json!(random.bool().then(|| any!([1, 2, 30, 1_000_000_000])));
        options["fractionalSecondDigits"] = json!(random.bool().then(|| any!(numbers)));
        succeeded +=
            usize::from(quickly("temporal", json!([type_name, method, this, argument, options])).is_ok());
    }
    assert!(succeeded > 2000, "only {succeeded} calls were valid");
}
