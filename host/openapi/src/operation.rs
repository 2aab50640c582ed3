//! One operation, complete without its description. Pins and bundles hold it, so it is a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The argument that holds the request's body.
pub(crate) const BODY: &str = "body";

/// What a tool needs to know of an operation. It names no server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    /// The HTTP method, in upper case.
    pub method: String,
    /// The path beneath the base URL, with a `{NAME}` for each path parameter.
    pub path: String,
    /// What the operation does.
    pub description: String,
    /// The JSON Schema of the arguments, which has no references.
    pub input_schema: Value,
    /// An outline of the result, as JSON Schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output_schema: Option<Box<serde_json::value::RawValue>>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) body: Option<RequestBody>,
    pub(crate) accept: Option<String>,
    /// The routes of other operations, which the arguments must not spell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) narrower_routes: Vec<String>,
    /// Whether the result also has the arguments of the next page.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_paged: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub name: String,
    /// The same as `name`, unless another parameter or the body has that name.
    pub argument: String,
    pub place: Place,
    pub format: TextFormat,
}

/// Where in a request a parameter goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "these are the values of `in`")]
pub enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

/// How a value is written as text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TextFormat {
    pub style: Style,
    pub explode: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allows_reserved: bool,
    /// Whether the value is first turned into JSON text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    DeepObject,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RequestBody {
    pub media_type: String,
    pub kind: BodyKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BodyKind {
    Json,
    /// The formats of the fields that declare one.
    Form(BTreeMap<String, TextFormat>),
    /// The content types of the parts that declare one.
    Multipart(BTreeMap<String, String>),
    Text,
    File,
}

impl Operation {
    /// Removes the parameters that `is_supplied` picks by place and name, along with their arguments.
    pub fn remove_parameters(&mut self, is_supplied: impl Fn(Place, &str) -> bool) {
        for removed in self.parameters.extract_if(.., |it| is_supplied(it.place, &it.name)) {
            if let Some(Value::Object(properties)) = self.input_schema.get_mut("properties") {
                properties.shift_remove(&removed.argument);
            }
            if let Some(Value::Array(required)) = self.input_schema.get_mut("required") {
                required.retain(|name| *name != removed.argument);
            }
        }
    }

    /// Whether this has the method and the path of `other`, and no parameter or body that `other` lacks.
    pub fn is_within(&self, other: &Self) -> bool {
        (&self.method, &self.path) == (&other.method, &other.path)
            && self.parameters.iter().all(|own| other.parameters.contains(own))
            && self
                .body
                .as_ref()
                .is_none_or(|own| other.body.as_ref().is_some_and(|known| known.media_type == own.media_type))
    }

    /// Whether this argument goes into the request.
    pub fn sends(&self, argument: &str) -> bool {
        (argument == BODY && self.body.is_some()) || self.parameters.iter().any(|it| it.argument == argument)
    }

    /// Removes each null that stands for a parameter, since a URL or a header has no way to write one.
    pub fn remove_null_parameters(&self, arguments: &mut Value) {
        let is_parameter = |name: &str| self.parameters.iter().any(|it| it.argument == name);
        if let Value::Object(arguments) = arguments {
            arguments.retain(|name, value| !(value.is_null() && is_parameter(name)));
        }
    }
}
