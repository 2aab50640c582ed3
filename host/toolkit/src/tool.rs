//! A tool, and the parameters from which its schema is made.

use serde_json::{Map, Value, json};
use tenon_base::Fault;

use crate::arguments::Arguments;

/// One function of a toolkit.
#[derive(Debug)]
pub struct BuiltInTool {
    /// The name that models, filters and nodes use.
    pub name: &'static str,
    /// What the tool does, for the model.
    pub description: &'static str,
    /// A JSON Schema of the input.
    pub input_schema: Value,
    handler: Handler,
}

type Handler = fn(&Arguments) -> Result<Value, Fault>;

impl BuiltInTool {
    /// Runs the tool. `now_ms` gives Unix time in milliseconds; it is called at most once, and
    /// only if the answer depends on the present. Every failure has the kind `invalid_input`.
    pub fn call(&self, input: &Value, now_ms: &dyn Fn() -> u64) -> Result<Value, Fault> {
        (self.handler)(&Arguments::new(input, now_ms))
    }

    pub(crate) fn new(
        name: &'static str,
        description: &'static str,
        required: &[InputField],
        optional: &[InputField],
        handler: Handler,
    ) -> Self {
        let property = |parameter: &InputField| (parameter.name.to_owned(), parameter.schema());
        let input_schema = json!({
            "type": "object",
            "properties": required.iter().chain(optional).map(property).collect::<Map<_, _>>(),
            "required": required.iter().map(|parameter| parameter.name).collect::<Vec<_>>(),
            // A misspelt option would otherwise silently give a wrong answer.
            "additionalProperties": false,
        });
        Self { name, description, input_schema, handler }
    }
}

/// One member of a tool's input.
#[derive(Clone, Copy)]
pub(crate) struct InputField {
    name: &'static str,
    description: &'static str,
    kind: ParameterType,
}

#[derive(Clone, Copy)]
pub(crate) enum ParameterType {
    Text,
    Choice(&'static [&'static str]),
    Integer,
    Number,
    Numbers,
}

impl ParameterType {
    pub const fn named(self, name: &'static str, description: &'static str) -> InputField {
        InputField { name, description, kind: self }
    }
}

impl InputField {
    fn schema(&self) -> Value {
        let mut schema = match self.kind {
            ParameterType::Text => json!({"type": "string"}),
            ParameterType::Choice(choices) => json!({"type": "string", "enum": choices}),
            ParameterType::Integer => json!({"type": "integer"}),
            ParameterType::Number => json!({"type": "number"}),
            ParameterType::Numbers => json!({"type": "array", "items": {"type": "number"}}),
        };
        schema["description"] = self.description.into();
        schema
    }
}
