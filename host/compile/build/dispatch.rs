//! Indirect calls without a table.
//!
//! wasmtime fills an instance's table one slot at a time, as each is first called, and so a fresh
//! instance pays for every slot that it uses. The engine's table never changes, so each signature
//! gets a function that branches on the slot and calls directly.

use std::collections::BTreeMap;

use wasm_encoder::{BlockType, Function};
use wasmparser::FuncType;

#[derive(Default)]
pub struct Dispatch {
    /// The function in each slot.
    pub slots: BTreeMap<u32, u32>,
    /// The signatures that are called indirectly, in the order of their dispatchers.
    pub signatures: Vec<FuncType>,
}

impl Dispatch {
    /// The index of the dispatcher that replaces indirect calls of this signature.
    pub fn number_of(&mut self, signature: &FuncType) -> u32 {
        let known = self.signatures.iter().position(|other| other == signature);
        known.unwrap_or_else(|| {
            self.signatures.push(signature.clone());
            self.signatures.len() - 1
        }) as u32
    }

    /// Builds a dispatcher, which takes the call's arguments and then the slot. Like `call_indirect`, it
    /// traps unless the slot holds a function of this signature. `functions` has each function's signature.
    pub fn dispatcher(&self, signature: &FuncType, functions: &[&FuncType]) -> Function {
        let fits = |(_, function): &(&u32, &u32)| functions[**function as usize] == signature;
        let cases: Vec<_> = self.slots.iter().filter(fits).collect();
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
        body
    }
}
