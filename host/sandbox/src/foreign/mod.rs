//! Finds the tools in a component that was not written for Tenon.

mod command;
mod docs;
mod schema;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};
use tenon_base::{Fault, fault};
use tenon_graph::{Manifest, Schema, ToolSpec};
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, Instance, Type, Val};
use wasmtime::{Result, Store};

pub(crate) use self::command::RunCommand;
pub(crate) use self::docs::WitDocs;
pub use self::docs::read_docs;
use self::schema::SchemaBuilder;
use crate::guest::Invocation;
use crate::instance_state::{InstanceState, halt};
use crate::load::load_error;

const MAX_TOOLS: usize = 1000;
const COMMAND_INTERFACE: &str = "wasi:cli/run@";
const COMMAND_TOOL: &str = "run";

/// An exported function that cannot be a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SkippedExport {
    /// The name that the tool would have had.
    pub name: String,
    /// The reason, such as "it takes or returns a resource".
    pub reason: String,
}

/// The tools of a component that is not a Tenon plugin.
pub(crate) struct ForeignTools {
    pub manifest: Manifest,
    pub skipped_exports: Vec<SkippedExport>,
    pub tools: ToolExports,
}

pub(crate) enum ToolExports {
    Functions(HashMap<String, Function>),
    Command(ComponentExportIndex),
}

pub(crate) struct Function {
    export: ComponentExportIndex,
    signature: ComponentFunc,
}

/// An exported function. `interface` is `None` if the world exports the function directly.
struct Export {
    interface: Option<String>,
    name: String,
    function: Function,
}

impl ForeignTools {
    pub fn of(component: &Component, docs: &WitDocs) -> Result<Self, Fault> {
        let mut exports = exported_functions(component);
        exports.retain(|export| !export.is_toolchain_export());
        if exports.len() > MAX_TOOLS {
            return Err(load_error(format_args!("it exports more than {MAX_TOOLS} functions"), "divide it"));
        }
        let mut manifest = identity(&exports, docs);
        let mut schemas = SchemaBuilder::new(docs.of_types(component));
        let (mut functions, mut skipped_exports, mut command) = (HashMap::new(), Vec::new(), None);
        for (name, export) in tool_names(&exports).into_iter().zip(exports) {
            let interface = export.interface.as_deref();
            let schema = if interface.is_some_and(|name| name.starts_with(COMMAND_INTERFACE)) {
                command = Some(export.function.export);
                Err("it is a command's entry, and the component has functions of its own")
            } else if functions.contains_key(&name) {
                Err("another function has the same name, in an interface of the same name")
            } else {
                schemas.of_function(&export.function.signature)
            };
            match schema {
                Ok((input, output)) => {
                    let spec = tool(&name, docs.of_function(interface, &export.name), &input)?;
                    manifest.tools.push(ToolSpec { output_schema: output.map(Schema::unchecked), ..spec });
                    functions.insert(name, export.function);
                }
                Err(reason) => skipped_exports.push(SkippedExport { name, reason: reason.to_owned() }),
            }
        }
        match command {
            _ if !functions.is_empty() => {
                Ok(Self { manifest, skipped_exports, tools: ToolExports::Functions(functions) })
            }
            Some(export) => {
                let (description, schema) = docs.of_command();
                manifest.tools.push(tool(COMMAND_TOOL, description, &schema)?);
                skipped_exports.retain(|export| export.name != COMMAND_TOOL);
                Ok(Self { manifest, skipped_exports, tools: ToolExports::Command(export) })
            }
            None => Err(no_tools_error(&skipped_exports)),
        }
    }

    pub fn no_such_tool(name: &str) -> Fault {
        fault!(InvalidInput, "the component has no tool or node type `{name}`")
    }
}

fn exported_functions(component: &Component) -> Vec<Export> {
    let (engine, mut exports) = (component.engine(), Vec::new());
    let mut add = |interface: Option<&str>, name: &str, item| {
        let within = interface.and_then(|interface| component.get_export_index(None, interface));
        if let ComponentItem::ComponentFunc(signature) = item
            && let Some(export) = component.get_export_index(within.as_ref(), name)
        {
            let function = Function { export, signature };
            exports.push(Export { interface: interface.map(str::to_owned), name: name.to_owned(), function });
        }
    };
    for (name, export) in component.component_type().exports(engine) {
        match export.ty {
            ComponentItem::ComponentInstance(interface) => {
                interface.exports(engine).for_each(|(inner, export)| add(Some(name), inner, export.ty));
            }
            item => add(None, name, item),
        }
    }
    exports
}

impl Export {
    /// componentize-py leaves behind the function with which it prepared the interpreter.
    fn is_toolchain_export(&self) -> bool {
        let first_parameter = self.function.signature.params().next().map(|(name, _)| name);
        (self.interface.as_deref(), &*self.name, first_parameter)
            == (Some("exports"), "init", Some("app-name"))
    }
}

/// Shortens `example:atlas/places@1.2.0` to `places`.
fn short_name(interface: &str) -> &str {
    let name = interface.rsplit('/').next().unwrap_or(interface);
    name.split('@').next().unwrap_or(name)
}

/// Names each tool after its function, or `INTERFACE.NAME` if several functions share the name.
fn tool_names(exports: &[Export]) -> Vec<String> {
    let mut counts = HashMap::<&str, usize>::new();
    exports.iter().for_each(|export| *counts.entry(&export.name).or_default() += 1);
    let name = |export: &Export| match &export.interface {
        Some(interface) if counts[&*export.name] > 1 => format!("{}.{}", short_name(interface), export.name),
        _ => export.name.clone(),
    };
    exports.iter().map(name).collect()
}

/// A component has no name, so the manifest takes that of the first exported package other than WASI.
fn identity(exports: &[Export], docs: &WitDocs) -> Manifest {
    let interfaces = exports.iter().filter_map(|export| export.interface.as_deref());
    let package = interfaces.filter(|name| !name.starts_with("wasi:")).find_map(|name| name.split_once(':'));
    let (name, rest) = package.and_then(|(_, rest)| rest.split_once('/')).unwrap_or_default();
    Manifest {
        name: name.to_owned(),
        version: rest.split_once('@').unwrap_or_default().1.to_owned(),
        description: docs.of_component(),
        needs: json!({}),
        ..Manifest::default()
    }
}

fn tool(name: &str, description: String, schema: &Value) -> Result<ToolSpec, Fault> {
    let wrong = |cause| load_error(format_args!("the schema of `{name}` is wrong: {cause}"), "correct it");
    Ok(ToolSpec::new(name, description, Schema::compile(schema).map_err(wrong)?))
}

fn no_tools_error(skipped: &[SkippedExport]) -> Fault {
    let first =
        skipped.first().map(|export| format!(" (`{}` is left out, since {})", export.name, export.reason));
    load_error(
        format_args!("it offers no tool{}", first.unwrap_or_default()),
        "give a Tenon plugin, a component that exports functions, or a WASI command",
    )
}

/// A call of a function, with JSON for its arguments and its result.
pub(crate) struct CallFunction<'a> {
    pub function: &'a Function,
    pub input: &'a str,
}

impl Invocation for CallFunction<'_> {
    type Output = Result<String, Fault>;

    async fn invoke(self, store: &mut Store<InstanceState>, instance: Instance) -> Result<Self::Output> {
        let Function { export, signature } = self.function;
        let usage = &mut store.data_mut().usage;
        usage.add_values(self.input).map_err(halt)?;
        let mut reader = values::ValueReader::with_memory_limit(usage.limits.memory_bytes);
        let input = serde_json::from_str(self.input).map_err(|error| error.to_string());
        let arguments = match input.and_then(|input| reader.arguments(signature, &input)) {
            Ok(arguments) => arguments,
            Err(cause) => {
                return Ok(Err(fault!(InvalidInput, "its input is wrong: {cause}")));
            }
        };
        let mut results = vec![Val::Bool(false); signature.results().len()];
        let function = instance.get_func(&mut *store, export).expect("the export is a function");
        function.call_async(&mut *store, &arguments, &mut results).await?;

        let returned = match (results.pop(), signature.results().next()) {
            (Some(Val::Result(Ok(value))), Some(Type::Result(ty))) => {
                Ok(values::payload_json(value, ty.ok()))
            }
            (Some(Val::Result(Err(error))), Some(Type::Result(ty))) => {
                Err(values::payload_json(error, ty.err()))
            }
            (value, ty) => Ok(values::payload_json(value.map(Box::new), ty)),
        };
        let returned = returned.map(|value| value.to_string()).map_err(|error| match error {
            Value::Null => "it returned an error, and says no more".to_owned(),
            error => tenon_graph::text_of(&error).into_owned(),
        });
        let bytes = returned.as_ref().map_or_else(String::len, String::len);
        store.data().usage.output.add(bytes).map_err(halt)?;
        Ok(returned.map_err(|message| fault!(GuestError, message)))
    }
}
