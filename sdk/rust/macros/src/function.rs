//! The expansion of `#[tool]` and `#[node]`.
//!
//! Each adds a type with the function's own name. Types and functions live in separate
//! namespaces, so any path or `use` that reaches the function lets `plugin!` reach the type.

use heck::ToTitleCase;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, Expr, ItemFn, LitStr, Result, Signature};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Tool,
    Node,
}

pub fn expand(role: Role, options: TokenStream, function: &ItemFn) -> Result<TokenStream> {
    let Options {
        name,
        idempotent,
        require_approval,
        output_schema,
        label,
        icon,
        category,
        toolable,
        tool_exposure,
    } = Options::parse(role, options)?;
    let (visibility, ident) = (&function.vis, &function.sig.ident);
    let name = name.unwrap_or_else(|| ident.unraw().to_string());
    let docs = doc_lines(function)?;
    let callable = callable(&function.sig)?;
    let export = quote!(::tenon_sdk::export);

    let (implemented, description, describe, call) = match role {
        Role::Tool => {
            let mut describe = quote!(#export::describe_tool(#callable, #name, &[#(#docs),*], #idempotent, #require_approval));
            if output_schema {
                describe = quote!(#export::with_output_schema(#callable, #require_approval, #describe));
            }
            (
                quote!(#export::Tool),
                quote!(#export::ToolDescription),
                describe,
                quote!(#export::call_tool(#callable, json)),
            )
        }
        Role::Node => {
            let label = label.unwrap_or_else(|| name.to_title_case());
            let icon = icon.as_deref().unwrap_or("puzzle");
            let category = category.as_deref().unwrap_or("custom");
            let tool_exposure = match tool_exposure {
                Some(exposure) => quote!(::core::option::Option::Some(#exposure)),
                None => quote!(::core::option::Option::None),
            };
            let options = quote!(#export::NodeOptions {
                label: #label,
                icon: #icon,
                category: #category,
                toolable: #toolable,
                tool_exposure: #tool_exposure,
                idempotent: #idempotent,
                require_approval: #require_approval,
            });
            (
                quote!(#export::Node),
                quote!(#export::NodeDescription),
                quote!(#export::describe_node(#callable, #name, &[#(#docs),*], #options)),
                quote!(#export::run_node(#callable, json)),
            )
        }
    };

    Ok(quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility enum #ident {}

        impl #implemented for #ident {
            const NAME: &'static str = #name;

            fn describe() -> #description { #describe }

            fn call(json: &str) -> #export::Outcome { #call }
        }
    })
}

#[derive(Default)]
struct Options {
    name: Option<String>,
    idempotent: bool,
    require_approval: bool,
    output_schema: bool,
    label: Option<String>,
    icon: Option<String>,
    category: Option<String>,
    toolable: bool,
    tool_exposure: Option<Expr>,
}

impl Options {
    fn parse(role: Role, tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|meta| {
            let text = || Ok::<_, Error>(Some(meta.value()?.parse::<LitStr>()?.value()));
            match (meta.path.require_ident()?.to_string().as_str(), role) {
                ("name", _) => options.name = text()?,
                ("idempotent", _) => options.idempotent = true,
                ("require_approval", _) => options.require_approval = true,
                ("output_schema", Role::Tool) => options.output_schema = true,
                (_, Role::Tool) => {
                    return Err(
                        meta.error("expected `name`, `idempotent`, `require_approval` or `output_schema`")
                    );
                }
                ("label", _) => options.label = text()?,
                ("icon", _) => options.icon = text()?,
                ("category", _) => options.category = text()?,
                ("toolable", _) => options.toolable = true,
                ("tool_exposure", _) => options.tool_exposure = Some(meta.value()?.parse()?),
                _ => {
                    return Err(meta.error(
                        "expected `name`, `label`, `icon`, `category`, `toolable`, `tool_exposure`, \
                         `idempotent` or `require_approval`",
                    ));
                }
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(options)
    }
}

/// The doc comment as expressions, since a line may be a macro such as `include_str!`.
fn doc_lines(function: &ItemFn) -> Result<Vec<&Expr>> {
    let docs = function.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let lines: Vec<_> = docs.filter_map(|doc| Some(&doc.meta.require_name_value().ok()?.value)).collect();
    if lines.is_empty() {
        return Err(Error::new_spanned(&function.sig.ident, "add a doc comment: it is the description"));
    }
    Ok(lines)
}

/// The function as an expression that takes exactly one argument.
fn callable(signature: &Signature) -> Result<TokenStream> {
    if let Some(keyword) = signature.asyncness {
        return Err(Error::new_spanned(keyword, "remove `async`; to overlap requests, `start` several"));
    }
    let ident = &signature.ident;
    match signature.inputs.len() {
        0 => Ok(quote_spanned!(signature.span()=> |_: ::tenon_sdk::export::NoInput| #ident())),
        1 => Ok(quote!(#ident)),
        _ => Err(Error::new_spanned(&signature.inputs, "take one argument: a struct with these fields")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mistakes_are_reported_with_their_remedy() {
        let cases = [
            (Role::Tool, "", "fn f() {}", "add a doc comment"),
            (Role::Tool, "", "/** Doc. */ async fn f() {}", "remove `async`"),
            (Role::Tool, "", "/** Doc. */ fn f(a: u8, b: u8) {}", "take one argument"),
            (
                Role::Tool,
                "toolable",
                "/** Doc. */ fn f() {}",
                "expected `name`, `idempotent`, `require_approval` or `output_schema`",
            ),
            (Role::Node, "lable = \"F\"", "/** Doc. */ fn f() {}", "expected `name`, `label`"),
        ];
        for (role, options, function, remedy) in cases {
            let error = expand(role, options.parse().unwrap(), &syn::parse_str(function).unwrap());
            let message = error.unwrap_err().to_string();
            assert!(message.starts_with(remedy), "{function}: {message}");
        }
    }
}
