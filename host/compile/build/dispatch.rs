//! Indirect calls without a table.
//!
//! wasmtime fills an instance's table one slot at a time, as each is first called, and so a fresh
//! instance pays for every slot that it uses. The engine's table never changes, so each signature
//! gets a function that branches on the slot and calls directly.

use std::collections::BTreeMap;

use anyhow::Result;
use wasm_encoder::{BlockType, Function};
use wasmparser::{FuncType, ValType};

use crate::linker::Merger;

/// Adds a dispatcher, which takes the call's arguments and then the slot, and returns its index. Like
/// `call_indirect`, the dispatcher traps unless the slot holds a function of this signature.
pub fn dispatcher(merger: &mut Merger, slots: &BTreeMap<u32, u32>, signature: &FuncType) -> Result<u32> {
    let ty = merger.ty(signature)?;
    let cases: Vec<_> =
        slots.iter().filter(|(_, function)| merger.reached[**function as usize].1 == ty).collect();
    let (arguments, trap) = (signature.params().len() as u32, cases.len() as u32);
    let mut labels = Vec::new();
    for (label, (slot, _)) in (0..).zip(&cases) {
        labels.resize(**slot as usize, trap);
        labels.push(label);
    }

    let mut body = Function::new([]);
    let mut code = body.instructions();
    for _ in 0..=trap {
        code.block(BlockType::Empty);
    }
    code.local_get(arguments).br_table(labels, trap);
    for (_, function) in cases {
        code.end();
        for argument in 0..arguments {
            code.local_get(argument);
        }
        code.call(*function).return_();
    }
    code.end().unreachable().end();
    let parameters = [signature.params(), &[ValType::I32]].concat();
    merger.add(body, &FuncType::new(parameters, signature.results().to_vec()))
}
