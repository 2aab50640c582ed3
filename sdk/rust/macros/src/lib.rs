//! The procedural macros of `tenon-sdk`. Use them through that crate.

mod function;
mod handle;

use function::Role;
use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Makes a function a tool, to be listed in `plugin!`.
///
/// The function takes nothing, or one argument that is `Deserialize` and `JsonSchema`. It returns
/// a `Result` of anything that is `Serialize`. Its doc comment is the description that models read.
///
/// | Option | Default | Meaning |
/// |---|---|---|
/// | `name = "…"` | the function's | The tool's name within the plugin |
/// | `require_approval` | off | Each call waits for a person |
/// | `output_schema` | off | Declares the result's schema, for which its type must be `JsonSchema` |
/// | `idempotent` | off | Sending its requests twice does no more than sending them once |
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute(Role::Tool, options, item)
}

/// Makes a function a node type, to be listed in `plugin!`.
///
/// The function takes nothing, or the node's `data` as one argument that is `Deserialize` and
/// `JsonSchema`. It returns a `Result` of an enum that derives `Handle`, or of `()` to leave by
/// `default`. Its doc comment is the node's description.
///
/// | Option | Default | Meaning |
/// |---|---|---|
/// | `name = "…"` | the function's | The node type's name within the plugin |
/// | `label = "…"` | the name, in title case | The name shown on a canvas |
/// | `icon = "…"` | `puzzle` | The name of an icon |
/// | `category = "…"` | `custom` | The palette group |
/// | `toolable` | off | An agent may use the node as a tool |
/// | `tool_exposure = json!(…)` | none | How it then looks: `{slug, description, parameters}` |
/// | `idempotent` | off | Sending its requests twice does no more than sending them once |
/// | `require_approval` | off | Each use, as a step or as a tool, waits for a person |
#[proc_macro_attribute]
pub fn node(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute(Role::Node, options, item)
}

/// Makes the variants of an enum the handles of a node, named in snake case.
#[proc_macro_derive(Handle)]
pub fn derive_handle(item: TokenStream) -> TokenStream {
    handle::expand(&parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}

fn attribute(role: Role, options: TokenStream, item: TokenStream) -> TokenStream {
    let function = parse_macro_input!(item);
    let export = function::expand(role, options.into(), &function);
    // The function is kept after a mistake too, so that its callers report no errors of their own.
    let export = export.unwrap_or_else(syn::Error::into_compile_error);
    quote::quote!(#function #export).into()
}
