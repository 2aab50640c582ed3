//! The procedural macro of `tenon-body`.

use proc_macro::TokenStream;
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Arm, Block, Expr, GenericArgument, Item, ItemFn, Stmt, Type, parse_quote};

/// Makes each statement of a function note its line first, since a returned error carries none.
#[proc_macro_attribute]
pub fn noting_lines(_: TokenStream, item: TokenStream) -> TokenStream {
    // The compiler explains a syntax error better.
    let Ok(mut function) = syn::parse::<ItemFn>(item.clone()) else { return item };
    Noting.visit_block_mut(&mut function.block);
    function.into_token_stream().into()
}

struct Noting;

fn note(code: &impl Spanned) -> Stmt {
    let line = code.span().unwrap().line() as u32;
    parse_quote!(::tenon_body::note_line(#line);)
}

impl VisitMut for Noting {
    fn visit_block_mut(&mut self, block: &mut Block) {
        for mut statement in std::mem::take(&mut block.stmts) {
            block.stmts.push(note(&statement));
            self.visit_stmt_mut(&mut statement);
            block.stmts.push(statement);
        }
    }

    fn visit_arm_mut(&mut self, arm: &mut Arm) {
        let note = note(&arm.body);
        self.visit_expr_mut(&mut arm.body);
        let body = &arm.body;
        *arm.body = parse_quote!({ #note #body });
    }

    // The rest is constant, or runs in another function.

    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        match expression {
            Expr::Async(_) | Expr::Closure(_) | Expr::Const(_) | Expr::Repeat(_) => {}
            _ => visit_mut::visit_expr_mut(self, expression),
        }
    }

    fn visit_generic_argument_mut(&mut self, _: &mut GenericArgument) {}

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_type_mut(&mut self, _: &mut Type) {}
}
