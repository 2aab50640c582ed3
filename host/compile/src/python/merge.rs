//! Turns the snapshot that componentize-py makes into one core module.
//!
//! The snapshot is a dozen dynamically linked modules. Every call would pay for instantiating each, for a
//! thousand globals that hold addresses, and for filling their shared table. Here the addresses are
//! constants, and the table belongs to the one module, which lets wasmtime fill it lazily.

use anyhow::{Context, Result, ensure};
use wasm_encoder::{ConstExpr, ElementSection, Elements, Module, RefType, TableSection, TableType};

use super::instances::InstanceGraph;
use crate::image::{PAGE_BYTES, memory_type};
use crate::linker::{self, IndexSpace, Item, Merger, Parts};

/// The stack comes first in the memory, so that overflowing it traps.
pub(super) const STACK_BYTES: usize = 1 << 20;

const EXPORTED: [&str; 3] = ["tenon:plugin/guest", "tenon:python/compiler", "tenon:python/snapshot"];

/// Builds a module that imports its memory and Tenon's interfaces, and gives that memory above the stack.
pub(super) fn merge(component: &[u8], glue: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
    let graph = InstanceGraph::read(component, glue)?;
    let main = &graph.parts[graph.main];
    let stack_pointer = *main.exports.get("__stack_pointer").context("it has no stack")?;
    let stack_pointer = graph.item(graph.main, IndexSpace::Global, stack_pointer)?;
    ensure!(graph.value_of(stack_pointer)? == STACK_BYTES as i32, "its stack has another size");
    let mut merger = Merger::new(&graph, stack_pointer)?;
    let exports = merger.exports(graph.main, |name| EXPORTED.iter().any(|wanted| name.contains(wanted)))?;
    let (size, trap) =
        (main.table_size.context("it has no table")?, merger.reach(Item::Absent, &main.types[0])?);
    // The other table leads to the component's imports, which are called directly now.
    let filled = merger.slots(Item::Defined(graph.main, 0))?;
    let slots = (0..size as u32).map(|slot| filled.get(&slot).copied().unwrap_or(trap));
    let (functions, code) = merger.code(|_, _, _, _| Ok(false))?;
    let mut memory = graph.memory(main.memory_pages.unwrap_or_default() as usize * PAGE_BYTES)?;
    // `code` counts the imports as functions, so the memory's comes after it.
    merger.imports.import("env", "memory", memory_type(0));

    let (mut tables, mut elements) = (TableSection::new(), ElementSection::new());
    let element_type = RefType::FUNCREF;
    tables.table(TableType {
        element_type,
        minimum: size,
        maximum: Some(size),
        table64: false,
        shared: false,
    });
    elements.active(None, &ConstExpr::i32_const(0), Elements::Functions(slots.collect()));

    let mut module = Module::new();
    module.section(&merger.types).section(&merger.imports).section(&functions).section(&tables);
    module.section(&linker::stack_pointer(STACK_BYTES as i32)).section(&exports).section(&elements);
    module.section(&code);
    Ok((module.finish(), memory.split_off(STACK_BYTES)))
}
