//! A component's kind, and the capabilities that its imports let it ask for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tenon_access::Capability;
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
    let (engine, mut found) = (component.engine(), BTreeSet::new());
    for (name, import) in component.component_type().imports(engine) {
        let ComponentItem::ComponentInstance(instance) = import.ty else { continue };
        let interface = name.split('@').next().unwrap_or(name);
        for (function, item) in instance.exports(engine) {
            let is_function = matches!(item.ty, ComponentItem::ComponentFunc(_));
            let means = |listed: &&str| {
                listed.split_once('#').map_or(*listed == interface, |both| both == (interface, function))
            };
            let used = Capability::ALL.iter().filter(|it| is_function && it.imports.iter().any(means));
            found.extend(used.map(|capability| capability.name));
        }
    }
    found
}
