//! What the macros expand to. Not for direct use.
//!
//! Describing and calling share nothing, so a call does no schema work.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::bindings::exports::tenon::plugin::guest::{
    Guest, Manifest, Node as NodeDescription, Tool as ToolDescription,
};
use crate::bindings::imports::types;
pub use crate::error::report;
pub use crate::json_text::{encode, parse};
use crate::{Error, Handle, json_text, log};

/// A tool's result as JSON, or a node's handle.
pub type Outcome = Result<String, types::Error>;

#[diagnostic::on_unimplemented(message = "`{Self}` is listed in `tools` but is not marked `#[tool]`")]
pub trait Tool {
    const NAME: &'static str;
    fn describe() -> ToolDescription;
    fn call(input: &str) -> Outcome;
}

#[diagnostic::on_unimplemented(message = "`{Self}` is listed in `nodes` but is not marked `#[node]`")]
pub trait Node {
    const NAME: &'static str;
    fn describe() -> NodeDescription;
    fn call(data: &str) -> Outcome;
}

// Stands in for the argument of a function that has none. A doc comment would enter the schema.
#[derive(Deserialize, JsonSchema)]
pub struct NoInput {}

pub struct NodeOptions {
    pub label: &'static str,
    pub icon: &'static str,
    pub category: &'static str,
    pub toolable: bool,
    pub tool_exposure: Option<Value>,
    pub idempotent: bool,
    pub require_approval: bool,
}

pub fn call_tool<I: DeserializeOwned, O: Serialize, E: Into<anyhow::Error>>(
    function: impl FnOnce(I) -> Result<O, E>,
    input: &str,
) -> Outcome {
    json_text::encode(&function(argument(input)?).map_err(report)?).map_err(report)
}

pub fn run_node<D: DeserializeOwned, H: Handle, E: Into<anyhow::Error>>(
    function: impl FnOnce(D) -> Result<H, E>,
    data: &str,
) -> Outcome {
    Ok(function(argument(data)?).map_err(report)?.name().into())
}

pub fn unknown(role: &str, name: &str) -> Outcome {
    Err(report(Error::invalid_input(format_args!("this plugin has no {role} `{name}`"))))
}

/// Without this, a panic would reach the host as a bare trap.
pub fn log_panics() {
    if cfg!(target_family = "wasm") {
        std::panic::set_hook(Box::new(|panic| log::error(panic)));
    }
}

/// The function is passed only to name its types.
pub fn describe_tool<I: JsonSchema, R>(
    _function: impl FnOnce(I) -> R,
    name: &str,
    docs: &[&str],
    idempotent: bool,
    require_approval: bool,
) -> ToolDescription {
    ToolDescription {
        name: name.into(),
        description: description(docs),
        input_schema: schema::<I>(),
        idempotent,
        extra: extra(require_approval),
    }
}

/// The function is passed only to name its types.
pub fn with_output_schema<I, O: JsonSchema, E>(
    _function: impl FnOnce(I) -> Result<O, E>,
    require_approval: bool,
    tool: ToolDescription,
) -> ToolDescription {
    let extra = format!(r#"{{"require_approval":{require_approval},"output_schema":{}}}"#, schema::<O>());
    ToolDescription { extra, ..tool }
}

/// The function is passed only to name its types.
pub fn describe_node<D: JsonSchema, H: Handle, E>(
    _function: impl FnOnce(D) -> Result<H, E>,
    name: &str,
    docs: &[&str],
    options: NodeOptions,
) -> NodeDescription {
    NodeDescription {
        name: name.into(),
        description: description(docs),
        label: options.label.into(),
        icon: options.icon.into(),
        category: options.category.into(),
        handles: H::NAMES.iter().map(|&name| name.into()).collect(),
        config_schema: schema::<D>(),
        toolable: options.toolable,
        tool_exposure: options.tool_exposure.as_ref().map(Value::to_string),
        idempotent: options.idempotent,
        extra: extra(options.require_approval),
    }
}

/// `declared` is empty if `plugin!` was given no `needs`.
pub fn needs(declared: &[Value]) -> String {
    declared.first().map_or_else(|| "{}".into(), Value::to_string)
}

fn argument<T: DeserializeOwned>(json: &str) -> Result<T, types::Error> {
    json_text::parse(json).map_err(|error| report(Error::invalid_input(error)))
}

fn extra(require_approval: bool) -> String {
    if require_approval { r#"{"require_approval":true}"# } else { "{}" }.into()
}

fn description(docs: &[&str]) -> String {
    let lines: Vec<_> = docs.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    lines.join("\n").trim().into()
}

fn schema<T: JsonSchema>() -> String {
    // Models and forms read a schema best without references.
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // The title is the Rust type's name, which means nothing to a caller.
    schema.remove("title");
    schema.to_value().to_string()
}
