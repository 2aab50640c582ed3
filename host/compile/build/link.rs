//! Links the position-independent modules of the JS engine.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use wasm_encoder::{MemoryType, Module};
use wasmparser::Operator;

use crate::dispatch::dispatcher;
use crate::hooks;
use crate::linker::{self, IndexSpace, Item, Merger, Part, Parts};

/// The stack comes first, so that overflowing it traps.
///
/// Its top shares a page table with the heap. Finding a call's dirty pages then reads one table, and not two.
pub const STACK_BYTES: u32 = (2 << 20) + (64 << 10);
/// Small calls fit below this, and so never grow the memory.
pub const HEAP_END: u32 = 4 << 20;
/// Slot 0 of the table is the null pointer, and slot 1 holds `cabi_realloc`.
const REALLOC_SLOT: u32 = 1;
const RUNTIME: usize = 0;
const BINDINGS: usize = 1;
const GLUE: usize = 2;

pub struct Linked {
    pub module: Vec<u8>,
    /// The initial memory above the stack.
    pub data: Vec<u8>,
}

struct Layout<'a> {
    parts: [Part<'a>; 3],
    /// Where each part's data and table slots begin, and then where those of the last part end.
    bases: Vec<(u32, u32)>,
    call_function: u32,
}

pub fn link(runtime: &[u8], bindings: &[u8], glue: &[u8]) -> Result<Linked> {
    // The runtime's start function is dropped, since it only zeroes memory that is fresh anyway.
    let parts = [Part::read(runtime)?, Part::read(bindings)?, Part::read(glue)?];
    let (sites, mut bases) = (hooks::find(&parts[RUNTIME])?, vec![(STACK_BYTES, REALLOC_SLOT + 1)]);
    for (number, Part { needs: (bytes, slots), .. }) in parts.iter().enumerate() {
        bases.push((bases[number].0 + bytes.next_multiple_of(16), bases[number].1 + slots));
    }
    let layout = Layout { parts, bases, call_function: sites.call_function };
    let mut merger = Merger::new(&layout, Item::Absent)?;
    // The functions keep the order that their compiler gave them.
    for (number, part) in layout.parts.iter().enumerate() {
        for (index, ty) in part.function_types.iter().enumerate() {
            merger.reach(Item::Defined(number, index), &part.types[*ty as usize])?;
        }
    }
    let is_exported =
        |name: &str| name.contains("tenon:plugin/guest") || name.starts_with("tenon:js/snapshot");
    let (exports, mut slots) = (merger.exports(RUNTIME, is_exported)?, merger.slots(Item::Absent)?);
    slots.insert(REALLOC_SLOT, merger.function(RUNTIME, layout.export(RUNTIME, "cabi_realloc")?)?);
    let mut dispatchers = HashMap::new();
    let (functions, code) = merger.code(|merger, operator, offset, function| {
        let mut code = function.instructions();
        if let Some((_, hook)) = sites.hooks.iter().find(|(at, _)| *at == offset && merger.part == RUNTIME) {
            for local in hook.locals {
                code.local_get(*local);
            }
            code.call(merger.function(GLUE, layout.export(GLUE, hook.name)?)?);
        }
        let Operator::CallIndirect { type_index, .. } = operator else { return Ok(false) };
        let signature = &layout.parts[merger.part].types[*type_index as usize];
        if !dispatchers.contains_key(signature) {
            dispatchers.insert(signature.clone(), dispatcher(merger, &slots, signature)?);
        }
        code.call(dispatchers[signature]);
        Ok(true)
    })?;
    let memory =
        MemoryType { minimum: 0, maximum: None, memory64: false, shared: false, page_size_log2: None };
    merger.imports.import("env", "memory", memory);
    let mut module = Module::new();
    module.section(&merger.types).section(&merger.imports).section(&functions);
    module.section(&linker::stack_pointer(STACK_BYTES as i32)).section(&exports).section(&code);
    let data = layout.memory(layout.bases[GLUE + 1].0 as usize)?.split_off(STACK_BYTES as usize);
    Ok(Linked { module: module.finish(), data })
}

impl Layout<'_> {
    fn export(&self, part: usize, name: &str) -> Result<u32> {
        self.parts[part].exports.get(name).copied().with_context(|| format!("nothing exports {name}"))
    }
}

impl Parts for Layout<'_> {
    fn parts(&self) -> &[Part<'_>] {
        &self.parts
    }

    fn resolve(&self, part: usize, kind: IndexSpace, module: &str, name: &str) -> Result<Item<'_>> {
        let value = match (kind, name) {
            (IndexSpace::Function, _) => {
                return match (module, self.export(GLUE, &format!("{module}#{name}"))) {
                    ("env" | "runtime", _) => self.item(RUNTIME, kind, self.export(RUNTIME, name)?),
                    ("bindings", _) => self.item(BINDINGS, kind, self.export(BINDINGS, name)?),
                    ("quickjs", _) => self.item(RUNTIME, kind, self.call_function),
                    (_, Err(_)) if module.starts_with("wasi:") || module.starts_with("local:init/") => {
                        Ok(Item::Absent)
                    }
                    (_, in_glue) => self.item(GLUE, kind, in_glue?),
                };
            }
            // No part defines the table or the stack pointer.
            (IndexSpace::Table, _) | (_, "__stack_pointer") => return Ok(Item::Absent),
            (_, "__memory_base") => self.bases[part].0,
            (_, "__table_base") => self.bases[part].1,
            (_, "__heap_base") => self.bases[GLUE + 1].0,
            (_, "__heap_end") => HEAP_END,
            (_, "cabi_realloc") => REALLOC_SLOT,
            (_, "stack_size") => STACK_BYTES,
            _ => bail!("a module imports the unknown global {name}"),
        };
        Ok(Item::Constant(value.cast_signed()))
    }
}
