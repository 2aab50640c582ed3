//! What a component offers, whether it was built from a body or came as a plugin.

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use crate::Schema;
use crate::fields::Fields;

/// The tools and node types of one component.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The name that the component gives itself.
    pub name: String,
    /// The component's version.
    pub version: String,
    /// What the component is for.
    pub description: String,
    /// The component's tools.
    pub tools: Vec<ToolSpec>,
    /// The component's node types.
    pub nodes: Vec<NodeSpec>,
    /// The capabilities that the component asks for, in the shape of a definition's `needs`.
    pub needs: Value,
}

/// A tool, as its callers see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolSpec {
    /// The tool's name within its component.
    pub name: String,
    /// What the tool does.
    pub description: String,
    /// The schema of the tool's input.
    pub input_schema: Schema,
    /// The schema of the tool's result, if the tool declares one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Schema>,
    /// Whether the tool's requests are safe to send twice.
    pub idempotent: bool,
    /// Whether every call waits for a person's approval.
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
            output_schema: None,
            idempotent: false,
            require_approval: false,
        }
    }

    pub(crate) fn read(name: &str, fields: &Fields) -> Self {
        fields.ignore(&["id", "slug", "metadata", "created_at", "updated_at"]);
        fields.choice("type", &["builder", "codegen", "webhook", "rag"].map(|kind| (kind, ())));
        Self {
            name: name.to_owned(),
            description: fields.name("description").unwrap_or_default(),
            input_schema: fields.schema("input_schema"),
            output_schema: fields.get("output_schema").map(|_| fields.schema("output_schema")),
            idempotent: fields.flag("idempotent").unwrap_or(false),
            require_approval: fields.flag("require_approval").unwrap_or(false),
        }
    }
}

/// A node type, as workflows and editors see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeSpec {
    /// The node type's name within its component.
    pub name: String,
    /// What the node type does.
    pub description: String,
    /// The name shown on a canvas.
    pub label: String,
    /// The name of an icon.
    pub icon: String,
    /// The palette group.
    pub category: String,
    /// The handles by which a run can leave the node. There is always at least one.
    pub handles: Vec<String>,
    /// The schema of the node's `data`.
    pub config_schema: Schema,
    /// Whether an agent may use the node as a tool.
    pub toolable: bool,
    /// The name, description and parameters that a model sees when the node is a tool.
    pub tool_exposure: Option<Value>,
    /// Whether the node's requests are safe to send twice.
    pub idempotent: bool,
    /// Whether the node waits for a person's approval, both as a step and as a tool.
    #[serde(default)]
    pub require_approval: bool,
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::compile(&Value::deserialize(deserializer)?)
            .map_err(|cause| de::Error::custom(format!("a schema is not valid: {cause}")))
    }
}
