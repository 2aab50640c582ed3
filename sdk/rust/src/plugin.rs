/// Exports a crate's tools and nodes as a plugin. Use it once.
///
/// `tools`, `nodes` and `needs` may each be left out; those given come in that order. `needs` has
/// the shape of a definition's `needs`, and asks without granting. The plugin's version and
/// description are the package's, from `Cargo.toml`. The [crate's front page](crate) has an example.
#[macro_export]
macro_rules! plugin {
    (
        name: $name:expr
        $(, tools: [$($tool:ty),* $(,)?])?
        $(, nodes: [$($node:ty),* $(,)?])?
        $(, needs: $needs:expr)?
        $(,)?
    ) => {
        #[doc(hidden)]
        pub struct TenonPlugin;

        impl $crate::export::Guest for TenonPlugin {
            fn describe() -> $crate::export::Manifest {
                $crate::export::log_panics();
                $crate::export::Manifest {
                    name: $name.into(),
                    version: ::std::env!("CARGO_PKG_VERSION").into(),
                    description: ::std::env!("CARGO_PKG_DESCRIPTION").into(),
                    tools: ::std::vec![$($(<$tool as $crate::export::Tool>::describe()),*)?],
                    nodes: ::std::vec![$($(<$node as $crate::export::Node>::describe()),*)?],
                    needs: $crate::export::needs(&[$($needs)?]),
                    extra: "{}".into(),
                }
            }

            // Plain comparisons, so that a call builds no table first.
            fn call_tool(name: ::std::string::String, _input: ::std::string::String) -> $crate::export::Outcome {
                $crate::export::log_panics();
                $($(if name == <$tool as $crate::export::Tool>::NAME {
                    return <$tool as $crate::export::Tool>::call(&_input);
                })*)?
                $crate::export::unknown("tool", &name)
            }

            fn run_node(name: ::std::string::String, _data: ::std::string::String) -> $crate::export::Outcome {
                $crate::export::log_panics();
                $($(if name == <$node as $crate::export::Node>::NAME {
                    return <$node as $crate::export::Node>::call(&_data);
                })*)?
                $crate::export::unknown("node", &name)
            }
        }

        // Native linkers reject the exports' names, and unit tests have no use for them.
        #[cfg(target_family = "wasm")]
        $crate::bindings::export_guest!(TenonPlugin with_types_in $crate::bindings);
    };
}
