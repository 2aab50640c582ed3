//! Turns the snapshot that componentize-py makes into one core module.
//!
//! The snapshot is a dozen dynamically linked modules. Every call would pay for instantiating each, for a
//! thousand globals that hold addresses, and for filling their shared table. Here the addresses are
//! constants, and the table belongs to the one module, which lets wasmtime fill it lazily.

use anyhow::{Context, Result, ensure};
use wasm_encoder::{
    ConstExpr, DataSection, ElementSection, Elements, ExportKind, MemorySection, Module, RefType,
    TableSection, TableType,
};

use super::instances::InstanceGraph;
use crate::js::engine::memory_type;
use crate::linker::{self, IndexSpace, Item, Merger, Parts};

/// The stack comes first in the memory, so that overflowing it traps.
pub(super) const STACK_BYTES: usize = 1 << 20;

/// `_Py_IMMORTAL_INITIAL_REFCNT` of CPython 3.14 on 32 bits. An object begins with its count.
const IMMORTAL: u32 = 5 << 28;
const PAGE_BYTES: usize = 65_536;
const EXPORTED: [&str; 2] = ["tenon:plugin/guest", "tenon:python/compiler"];

/// Builds a module that exports its memory and imports only Tenon's interfaces. `objects` has the addresses
/// of the Python objects to make immortal.
pub(super) fn merge(component: &[u8], glue: &[u8], objects: &[u8]) -> Result<Vec<u8>> {
    let graph = InstanceGraph::read(component, glue)?;
    let main = &graph.parts[graph.main];
    let stack_pointer = *main.exports.get("__stack_pointer").context("it has no stack")?;
    let stack_pointer = graph.item(graph.main, IndexSpace::Global, stack_pointer)?;
    ensure!(graph.value_of(stack_pointer)? == STACK_BYTES as i32, "its stack has another size");
    let mut merger = Merger::new(&graph, stack_pointer)?;
    let mut exports =
        merger.exports(graph.main, |name| EXPORTED.iter().any(|wanted| name.contains(wanted)))?;
    exports.export("memory", ExportKind::Memory, 0);
    let (size, trap) =
        (main.table_size.context("it has no table")?, merger.reach(Item::Absent, &main.types[0])?);
    // The other table leads to the component's imports, which are called directly now.
    let filled = merger.slots(Item::Defined(graph.main, 0))?;
    let slots = (0..size as u32).map(|slot| filled.get(&slot).copied().unwrap_or(trap));
    let (functions, code) = merger.code(|_, _, _, _| Ok(false))?;
    let mut memory = graph.memory(main.memory_pages.unwrap_or_default() as usize * PAGE_BYTES)?;
    for address in objects.as_chunks().0 {
        let reference_count = &mut memory[u32::from_le_bytes(*address) as usize..][..4];
        reference_count.copy_from_slice(&IMMORTAL.to_le_bytes());
    }

    let (mut tables, mut memories) = (TableSection::new(), MemorySection::new());
    let (mut elements, mut data) = (ElementSection::new(), DataSection::new());
    let element_type = RefType::FUNCREF;
    tables.table(TableType {
        element_type,
        minimum: size,
        maximum: Some(size),
        table64: false,
        shared: false,
    });
    elements.active(None, &ConstExpr::i32_const(0), Elements::Functions(slots.collect()));
    memories.memory(memory_type(memory.len() / PAGE_BYTES));
    let stack_top = ConstExpr::i32_const(STACK_BYTES as i32);
    let used = memory.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    data.active(0, &stack_top, memory[STACK_BYTES..used.max(STACK_BYTES)].iter().copied());

    let mut module = Module::new();
    module
        .section(&merger.types)
        .section(&merger.imports)
        .section(&functions)
        .section(&tables)
        .section(&memories);
    module
        .section(&linker::stack_pointer(STACK_BYTES as i32))
        .section(&exports)
        .section(&elements)
        .section(&code)
        .section(&data);
    Ok(module.finish())
}
