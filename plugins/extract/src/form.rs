//! The fields to fill in, and the schema that asks a model for them.

use serde::Deserialize;
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::serde_json::Map;
use tenon_sdk::{Error, Value, json};

#[derive(Deserialize, JsonSchema)]
pub struct Form(#[schemars(length(min = 1, max = 100))] Vec<Field>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Field {
    name: String,
    /// A string if left out.
    #[serde(rename = "type")]
    kind: Option<Kind>,
    /// What it means, for the model.
    #[serde(default)]
    description: String,
    /// The only texts that it may hold.
    #[serde(default)]
    options: Vec<String>,
    /// Whether it holds any number of values.
    #[serde(default)]
    list: bool,
    /// Whether the result is incomplete without it.
    #[serde(default)]
    required: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    String,
    Number,
    Integer,
    Boolean,
    Date,
}

impl Form {
    pub fn schema(&self) -> Result<Value, Error> {
        let mut properties = Map::new();
        for field in &self.0 {
            if properties.insert(field.name.clone(), field.schema()?).is_some() {
                return Err(Error::invalid_input(format_args!(
                    "two fields are named `{}`; rename one",
                    field.name
                )));
            }
        }
        let names: Vec<_> = properties.keys().collect();
        Ok(
            json!({ "type": "object", "required": names, "properties": properties, "additionalProperties": false }),
        )
    }

    /// Every field in order. Models also say "nothing" with a blank, which becomes null.
    pub fn values(&self, mut answer: Map<String, Value>) -> Map<String, Value> {
        let is_blank = |value: &Value| value.as_str().is_some_and(|text| text.trim().is_empty());
        let value = |field: &Field| {
            let found = answer.remove(&field.name).filter(|value| !is_blank(value));
            (field.name.clone(), found.unwrap_or(if field.list { json!([]) } else { Value::Null }))
        };
        self.0.iter().map(value).collect()
    }

    pub fn missing(&self, values: &Map<String, Value>) -> Vec<String> {
        let is_absent = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        let missing = self.0.iter().filter(|field| field.required && is_absent(&values[&field.name]));
        missing.map(|field| field.name.clone()).collect()
    }
}

impl Field {
    fn schema(&self) -> Result<Value, Error> {
        let one = match (self.kind.unwrap_or(Kind::String), self.options.is_empty()) {
            (Kind::String, true) => json!({ "type": "string" }),
            (Kind::String, false) => json!({ "type": "string", "enum": self.options }),
            (Kind::Number, true) => json!({ "type": "number" }),
            (Kind::Integer, true) => json!({ "type": "integer" }),
            (Kind::Boolean, true) => json!({ "type": "boolean" }),
            (Kind::Date, true) => {
                json!({ "type": "string", "description": "YYYY-MM-DD", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$" })
            }
            (_, false) => {
                let message = format!("`{}` has `options`, so its `type` must be `string`", self.name);
                return Err(Error::invalid_input(message));
            }
        };
        let mut schema = if self.list {
            json!({ "type": "array", "items": one })
        } else {
            json!({ "anyOf": [one, { "type": "null" }] })
        };
        if !self.description.is_empty() {
            schema["description"] = self.description.as_str().into();
        }
        Ok(schema)
    }
}
