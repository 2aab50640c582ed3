//! A component's kind, and the capabilities that its imports let it ask for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tenon_access::CAPABILITIES;
use wasmtime::component::types::ComponentItem;

/// How a component offers its tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GuestKind {
    /// The component exports `tenon:plugin/guest`, and describes itself.
    Plugin,
    /// Each exported function is a tool.
    Component,
    /// A WASI command: one tool, which reads its input on stdin and prints its result.
    Command,
}

/// Reads the imports of the compiled component, because its manifest cannot be trusted.
pub(crate) fn capabilities(component: &wasmtime::component::Component) -> BTreeSet<&'static str> {
    let capability_of = |path: &String| {
        CAPABILITIES.iter().find(|(.., imports)| imports.iter().any(|it| path.starts_with(it)))
    };
    imported_functions(component).iter().filter_map(capability_of).map(|(name, ..)| *name).collect()
}

/// Each function as `INTERFACE#FUNCTION`, without the interface's version.
pub(crate) fn imported_functions(component: &wasmtime::component::Component) -> BTreeSet<String> {
    let (engine, mut found) = (component.engine(), BTreeSet::new());
    for (name, import) in component.component_type().imports(engine) {
        let ComponentItem::ComponentInstance(instance) = import.ty else { continue };
        let interface = name.split('@').next().unwrap_or(name);
        for (function, item) in instance.exports(engine) {
            if let ComponentItem::ComponentFunc(_) = item.ty {
                found.insert(format!("{interface}#{function}"));
            }
        }
    }
    found
}
