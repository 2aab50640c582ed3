//! What a component offers, whether it was built from a body or came as a plugin.

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use crate::Schema;
use crate::fields::Fields;

/// All that one component offers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The component's own name for itself.
    pub name: String,
    /// Its version.
    pub version: String,
    /// What it is for.
    pub description: String,
    /// Its tools.
    pub tools: Vec<ToolSpec>,
    /// Its node types.
    pub nodes: Vec<NodeSpec>,
    /// What it asks for, in the shape of a definition's `needs`.
    pub needs: Value,
}

/// A tool, as its callers see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolSpec {
    /// Its name within its component.
    pub name: String,
    /// What it does.
    pub description: String,
    /// What its input must be.
    pub input_schema: Schema,
    /// Whether sending its requests twice does no more than sending them once.
    pub idempotent: bool,
    /// Whether every call of it waits for a person's approval.
    #[serde(default)]
    pub require_approval: bool,
}

impl ToolSpec {
    /// A tool that is not idempotent and needs no approval.
    pub fn new(name: impl Into<String>, description: impl Into<String>, input_schema: Schema) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            input_schema,
            idempotent: false,
            require_approval: false,
        }
    }

    pub(crate) fn read(name: &str, fields: &Fields) -> Self {
        fields.ignore(&["slug", "metadata"]);
        fields.choice("type", &["builder", "codegen", "webhook", "rag"].map(|kind| (kind, ())));
        Self {
            name: name.to_owned(),
            description: fields.name("description").unwrap_or_default(),
            input_schema: Schema::read(fields.get("input_schema"), &fields.spot.child("input_schema")),
            idempotent: fields.flag("idempotent").unwrap_or(false),
            require_approval: fields.flag("require_approval").unwrap_or(false),
        }
    }
}

/// A node type, as workflows and editors see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeSpec {
    /// Its name within its component.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The name shown on a canvas.
    pub label: String,
    /// The name of an icon.
    pub icon: String,
    /// The palette group.
    pub category: String,
    /// The ways out of it; never empty.
    pub handles: Vec<String>,
    /// What its `data` must be.
    pub config_schema: Schema,
    /// Whether an agent may use it as a tool.
    pub toolable: bool,
    /// How it then looks to the model.
    pub tool_exposure: Option<Value>,
    /// Whether sending its requests twice does no more than sending them once.
    pub idempotent: bool,
    /// Whether it waits for a person's approval, as a step and as a tool.
    #[serde(default)]
    pub require_approval: bool,
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::compile(&Value::deserialize(deserializer)?)
            .map_err(|cause| de::Error::custom(format!("a schema is not valid: {cause}")))
    }
}
