//! The raw bindings to `tenon:plugin`. Public only because [`plugin!`](crate::plugin) expands to them.

#![allow(missing_docs, unsafe_code, reason = "generated code")]

wit_bindgen::generate!({
    world: "plugin",
    pub_export_macro: true,
    export_macro_name: "export_guest",
    default_bindings_module: "::tenon_sdk::bindings",
});

pub(crate) use tenon::plugin as imports;
