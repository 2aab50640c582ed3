//! A component's kind, and the capabilities that its imports let it ask for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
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

/// A kind of outside access that a component imports. An import alone grants nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    /// HTTP requests, by `tenon:plugin/http` or `wasi:http`.
    Http,
    /// Key-value data.
    Kv,
    /// The run's state.
    State,
    /// Calls of models.
    Model,
    /// Calls of other tools.
    Tool,
    /// Questions to a person.
    Ask,
    /// Files, by `wasi:filesystem`. Most language runtimes import it whether or not they use it.
    Files,
}

/// Reads the imports of the compiled component, because its manifest cannot be trusted.
pub(crate) fn capabilities(component: &wasmtime::component::Component) -> BTreeSet<Capability> {
    let (engine, mut found) = (component.engine(), BTreeSet::new());
    for (name, import) in component.component_type().imports(engine) {
        let ComponentItem::ComponentInstance(instance) = import.ty else { continue };
        let interface = name.split('@').next().unwrap_or(name);
        found.extend(instance.exports(engine).filter_map(|(function, _)| match (interface, function) {
            ("tenon:plugin/http", "start") | ("wasi:http/outgoing-handler", "handle") => {
                Some(Capability::Http)
            }
            ("tenon:plugin/kv", "get" | "set" | "swap" | "keys") => Some(Capability::Kv),
            ("tenon:plugin/state", "get" | "set") => Some(Capability::State),
            ("tenon:plugin/host", "model") => Some(Capability::Model),
            ("tenon:plugin/host", "tool") => Some(Capability::Tool),
            ("tenon:plugin/host", "ask") => Some(Capability::Ask),
            ("wasi:filesystem/preopens", "get-directories") => Some(Capability::Files),
            _ => None,
        }));
    }
    found
}
