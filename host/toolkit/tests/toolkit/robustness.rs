use std::cell::Cell;

use serde_json::{Map, Value, json};
use tenon_base::FaultKind;

use crate::{NOW_MS, tool, tools};

#[test]
fn the_clock_is_read_only_when_needed_and_then_once() {
    for (start, end, expected) in
        [("2024-01-01", "5 March 2024", 0), ("1 jan 2024", "0", 0), ("yesterday", "now", 1)]
    {
        let readings = Cell::new(0);
        let clock = || {
            readings.set(readings.get() + 1);
            NOW_MS
        };
        tool("date_difference").call(&json!({"start_date": start, "end_date": end}), &clock).unwrap();
        assert_eq!(readings.get(), expected, "{start} to {end}");
    }
}

#[test]
fn extreme_input_gives_a_result_or_a_fault() {
    let numbers =
        json!([0, -0.0, 1, -1, 2, 12, 0.5, 170, 9999, 1e-320, f64::MAX, f64::MIN, i64::MIN, u64::MAX]);
    let dates = json!([
        "now",
        "9999-12-30T21:59:59Z",
        "9999-12-31",
        "-009999-01-03",
        "0000-01-01",
        "2011-12-30 12:00",
        "2024-02-29",
        "1e308 days ago",
        "nan years",
        "+7974 years",
        "next sunday",
        "@253402207200",
        "1e99",
        "é"
    ]);
    let zones = json!(["UTC", "Pacific/Apia", "+25:59", "-25:59", "Etc/Unknown", "../x", "-"]);
    let every_letter: String = ('A'..='z').collect();
    let wrong_types = json!([null, true, {}, [], [[1]], "", every_letter]);

    let mut rng = fastrand::Rng::with_seed(4);
    let pick = |rng: &mut fastrand::Rng, pool: &Value| rng.choice(pool.as_array().unwrap()).unwrap().clone();
    for tool in tools() {
        let mut results = 0;
        for _ in 0..600 {
            let mut input = Map::new();
            for (name, schema) in tool.input_schema["properties"].as_object().unwrap() {
                let value = match schema["type"].as_str().unwrap() {
                    _ if rng.u8(..12) == 0 => pick(&mut rng, &wrong_types),
                    _ if schema["enum"].is_array() => pick(&mut rng, &schema["enum"]),
                    "array" => (0..rng.u8(..4)).map(|_| pick(&mut rng, &numbers)).collect(),
                    "string" if name == "format" => every_letter.as_str().into(),
                    "string" if name.contains("zone") => pick(&mut rng, &zones),
                    "string" => pick(&mut rng, &dates),
                    _ => pick(&mut rng, &numbers),
                };
                input.insert(name.clone(), value);
            }
            let (input, now) = (Value::Object(input), rng.choice([0, NOW_MS, u64::MAX]).unwrap());
            match tool.call(&input, &|| now) {
                Ok(_) => results += 1,
                Err(fault) => assert_eq!(fault.kind, FaultKind::InvalidInput, "{} {input}", tool.name),
            }
        }
        assert!(results > 0, "no input reached the end of {}", tool.name);
    }
}
