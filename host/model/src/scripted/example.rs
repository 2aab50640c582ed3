//! A small value that fits a schema. It does not solve `pattern`, `not` or conditions; a schema's
//! own `default` or `examples` can supply what those need.

use serde_json::{Map, Value};

use crate::json::LenientJson;
use crate::schema::{find, keywords};

/// Bounds on the result, for a schema that requires itself or a vast list.
const MAX_DEPTH: usize = 24;
const MAX_SIZE: u64 = 100_000;

pub(super) fn of(schema: &Value) -> Value {
    Example { root: schema, room: MAX_SIZE }.value(schema, 0, 0)
}

struct Example<'a> {
    root: &'a Value,
    room: u64,
}

impl<'a> Example<'a> {
    /// Different values of `variant` give different results where they can, for `uniqueItems`.
    fn value(&mut self, schema: &'a Value, depth: usize, variant: usize) -> Value {
        let Some(keywords) = keywords(schema, self.root).filter(|_| depth <= MAX_DEPTH && self.take(1) == 1)
        else {
            return Value::Null;
        };
        let keyword = |key: &str| find(&keywords, key).unwrap_or(&Value::Null);
        let listed = |key| keyword(key).items().get(variant).or(keyword(key).items().first());
        let default = Some(keyword("default")).filter(|value| !value.is_null() && variant == 0);
        if let Some(value) = find(&keywords, "const").or(default).or(listed("enum")).or(listed("examples")) {
            return value.clone();
        }

        let choice = ["anyOf", "oneOf"].iter().find_map(|key| keyword(key).items().first());
        let parts: Vec<_> = keyword("allOf").items().iter().chain(choice).collect();
        let implied = if keyword("properties").is_object() { "object" } else { "" };
        let kind = keyword("type").items().first().unwrap_or(keyword("type")).as_str().unwrap_or(implied);
        match (kind, parts.as_slice()) {
            ("", [only]) => self.value(only, depth + 1, variant),
            ("object", _) | ("", [_, ..]) => {
                let mut members = Map::new();
                for part in parts {
                    if let Value::Object(more) = self.value(part, depth + 1, variant) {
                        members.extend(more);
                    }
                }
                for name in keyword("required").items().iter().map(Value::text) {
                    members.insert(
                        name.to_owned(),
                        self.value(&keyword("properties")[name], depth + 1, variant),
                    );
                }
                members.into()
            }
            ("array", _) => {
                let item = |position| keyword("prefixItems").get(position).unwrap_or(keyword("items"));
                let count = self.take(keyword("minItems").as_u64().unwrap_or(0));
                (0..count).map(|position| self.value(item(position), depth + 1, position)).collect()
            }
            ("integer" | "number", _) => number(|key| keyword(key).as_f64(), kind == "integer", variant),
            ("boolean", _) => (variant % 2 == 1).into(),
            ("null", _) => Value::Null,
            _ => {
                let text = if variant == 0 { "text".to_owned() } else { format!("{variant}text") };
                let text = formatted(keyword("format").text()).unwrap_or(&text);
                let least = self.take(keyword("minLength").as_u64().unwrap_or(0));
                let most = keyword("maxLength").as_u64().unwrap_or(MAX_SIZE).min(MAX_SIZE) as usize;
                text.chars()
                    .chain(std::iter::repeat('x'))
                    .take(text.len().max(least).min(most))
                    .collect::<String>()
                    .into()
            }
        }
    }

    fn take(&mut self, wanted: u64) -> usize {
        let taken = wanted.min(self.room);
        self.room -= taken;
        taken as usize
    }
}

fn number(keyword: impl Fn(&str) -> Option<f64>, is_integer: bool, variant: usize) -> Value {
    let low = keyword("minimum").or(keyword("exclusiveMinimum"));
    let high = keyword("maximum").or(keyword("exclusiveMaximum"));
    let fits = |value: &f64| {
        let is_excluded = [keyword("exclusiveMinimum"), keyword("exclusiveMaximum")].contains(&Some(*value));
        !is_excluded && low.is_none_or(|low| *value >= low) && high.is_none_or(|high| *value <= high)
    };
    let step = keyword("multipleOf").unwrap_or(1.0);
    let above = low.map_or(0.0, |low| (low / step).ceil()) + variant as f64;
    let below = high.map_or(0.0, |high| (high / step).floor()) - variant as f64;
    let between = low.zip(high).map(|(low, high)| low.midpoint(high)).filter(|_| !is_integer);
    let multiples = [above, above + 1.0, below, below - 1.0].map(|count| count * step);
    let value = multiples.into_iter().chain(between).find(fits).unwrap_or(0.0);
    if value.fract() == 0.0 { (value as i64).into() } else { value.into() }
}

fn formatted(format: &str) -> Option<&'static str> {
    Some(match format {
        "date" => "2000-01-01",
        "time" => "00:00:00Z",
        "date-time" => "2000-01-01T00:00:00Z",
        "duration" => "P1D",
        "email" => "name@example.com",
        "hostname" => "example.com",
        "uri" => "https://example.com/",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        "uuid" => "00000000-0000-4000-8000-000000000000",
        _ => return None,
    })
}
