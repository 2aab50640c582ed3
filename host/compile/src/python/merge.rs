//! Turns the snapshot that componentize-py makes into one core module.
//!
//! The snapshot is a dozen dynamically linked modules. Every call would pay for instantiating each, for a
//! thousand globals that hold addresses, and for filling their shared table. Here the addresses are
//! constants, and the table belongs to the one module, which lets wasmtime fill it lazily.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ElementSection, Elements, EntityType, ExportKind, ExportSection,
    Function, FunctionSection, GlobalSection, GlobalType, ImportSection, Instruction, MemorySection, Module,
    RefType, TableSection, TableType, TypeSection, ValType,
};
use wasmparser::{DataKind, ElementItems, ElementKind, FuncType, Operator, TypeRef};

use super::instances::{HOST_PREFIX, IndexSpace, InstanceGraph, Item};
use crate::js::engine::memory_type;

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
    let mut merger = Merger {
        graph: &graph,
        part: graph.main,
        stack_pointer: graph.item(graph.main, IndexSpace::Global, stack_pointer)?,
        types: TypeSection::new(),
        type_indices: HashMap::new(),
        reached: Vec::new(),
        function_indices: HashMap::new(),
        globals: HashMap::new(),
    };
    ensure!(merger.value_of(merger.stack_pointer)? == STACK_BYTES as i32, "its stack has another size");

    let (imports, exports, slots) = (merger.imports()?, merger.exports()?, merger.table()?);
    let (functions, code) = merger.code(imports.len() as usize)?;
    let mut memory = merger.memory()?;
    for address in objects.as_chunks().0 {
        let reference_count = &mut memory[u32::from_le_bytes(*address) as usize..][..4];
        reference_count.copy_from_slice(&IMMORTAL.to_le_bytes());
    }

    let (mut tables, mut memories, mut globals) =
        (TableSection::new(), MemorySection::new(), GlobalSection::new());
    let (mut elements, mut data, size) = (ElementSection::new(), DataSection::new(), slots.len() as u64);
    let element_type = RefType::FUNCREF;
    tables.table(TableType {
        element_type,
        minimum: size,
        maximum: Some(size),
        table64: false,
        shared: false,
    });
    elements.active(None, &ConstExpr::i32_const(0), Elements::Functions(slots.into()));
    memories.memory(memory_type(memory.len() / PAGE_BYTES));
    let stack_top = ConstExpr::i32_const(STACK_BYTES as i32);
    globals.global(GlobalType { val_type: ValType::I32, mutable: true, shared: false }, &stack_top);
    let used = memory.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    data.active(0, &stack_top, memory[STACK_BYTES..used.max(STACK_BYTES)].iter().copied());

    let mut module = Module::new();
    module.section(&merger.types).section(&imports).section(&functions).section(&tables).section(&memories);
    module.section(&globals).section(&exports).section(&elements).section(&code).section(&data);
    Ok(module.finish())
}

/// A function, and its type in the merged module.
type Typed<'a> = (Item<'a>, u32);

/// Numbers types and functions as they are reached, so that what nothing reaches is left out.
struct Merger<'a> {
    graph: &'a InstanceGraph<'a>,
    /// The part whose indices are being rewritten.
    part: usize,
    stack_pointer: Item<'a>,
    types: TypeSection,
    type_indices: HashMap<&'a FuncType, u32>,
    reached: Vec<Typed<'a>>,
    function_indices: HashMap<Typed<'a>, u32>,
    /// The value of each global, by part and index. `None` is the stack pointer.
    globals: HashMap<(usize, u32), Option<i32>>,
}

impl<'a> Merger<'a> {
    /// Must be called first, because imports take the lowest function indices.
    fn imports(&mut self) -> Result<ImportSection> {
        let mut imports = ImportSection::new();
        for (number, part) in self.graph.parts.iter().enumerate() {
            for (index, import) in (0..).zip(part.imports(IndexSpace::Function)) {
                if import.module.starts_with(HOST_PREFIX) && self.function(number, index)? == imports.len() {
                    let ty = self.reached[imports.len() as usize].1;
                    imports.import(import.module, import.name, EntityType::Function(ty));
                }
            }
        }
        Ok(imports)
    }

    fn exports(&mut self) -> Result<ExportSection> {
        let mut exports = ExportSection::new();
        exports.export("memory", ExportKind::Memory, 0);
        for (number, part) in self.graph.parts.iter().enumerate() {
            for (name, index) in &part.exports {
                let is_allocator = number == self.graph.main && *name == "cabi_realloc";
                if is_allocator || EXPORTED.iter().any(|interface| name.contains(interface)) {
                    exports.export(name, ExportKind::Func, self.function(number, *index)?);
                }
            }
        }
        Ok(exports)
    }

    fn table(&mut self) -> Result<Vec<u32>> {
        let graph = self.graph;
        let size = graph.parts[graph.main].table_size.context("it has no table")?;
        let any_type = self.ty(graph.main, 0)?;
        let mut slots = vec![self.reach((Item::Absent, any_type)); size as usize];
        for (number, part) in graph.parts.iter().enumerate() {
            for element in &part.elements {
                let (ElementKind::Active { table_index, offset_expr }, ElementItems::Functions(items)) =
                    (&element.kind, &element.items)
                else {
                    bail!("it has an element segment that is not a list of functions");
                };
                // The other table leads to the component's imports, which are called directly now.
                if graph.item(number, IndexSpace::Table, table_index.unwrap_or(0))?
                    == Item::Defined(graph.main, 0)
                {
                    for (slot, item) in (self.evaluate(number, offset_expr)? as usize..).zip(items.clone()) {
                        slots[slot] = self.function(number, item?)?;
                    }
                }
            }
        }
        Ok(slots)
    }

    fn code(&mut self, imported: usize) -> Result<(FunctionSection, CodeSection)> {
        let (mut functions, mut code) = (FunctionSection::new(), CodeSection::new());
        while let Some(&(item, ty)) = self.reached.get(imported + code.len() as usize) {
            functions.function(ty);
            if let Item::Defined(part, index) = item {
                self.part = part;
                let body = self.graph.parts[part].bodies[index].clone();
                self.parse_function_body(&mut code, body).map_err(|error| anyhow::anyhow!("{error}"))?;
            } else {
                let mut trap = Function::new([]);
                trap.instructions().unreachable().end();
                code.function(&trap);
            }
        }
        Ok((functions, code))
    }

    fn memory(&self) -> Result<Vec<u8>> {
        let pages = self.graph.parts[self.graph.main].memory_pages.unwrap_or_default();
        let mut memory = vec![0; pages as usize * PAGE_BYTES];
        for (number, part) in self.graph.parts.iter().enumerate() {
            for segment in &part.data {
                let DataKind::Active { offset_expr, .. } = &segment.kind else {
                    bail!("it has passive data")
                };
                let start = self.evaluate(number, offset_expr)? as usize;
                memory[start..][..segment.data.len()].copy_from_slice(segment.data);
            }
        }
        Ok(memory)
    }

    fn ty(&mut self, part: usize, index: u32) -> Result<u32> {
        let ty = &self.graph.parts[part].types[index as usize];
        if !self.type_indices.contains_key(ty) {
            self.type_indices.insert(ty, self.types.len());
            self.types.ty().func_type(&reencode::RoundtripReencoder.func_type(ty.clone())?);
        }
        Ok(self.type_indices[ty])
    }

    fn function(&mut self, number: usize, index: u32) -> Result<u32> {
        let (part, item) = (&self.graph.parts[number], self.graph.item(number, IndexSpace::Function, index)?);
        let imports = part.imports(IndexSpace::Function);
        let ty = match imports.get(index as usize).map(|import| import.ty) {
            Some(TypeRef::Func(ty)) => ty,
            _ => part.function_types[index as usize - imports.len()],
        };
        let ty = self.ty(number, ty)?;
        Ok(self.reach((item, ty)))
    }

    fn reach(&mut self, function: Typed<'a>) -> u32 {
        *self.function_indices.entry(function).or_insert_with(|| {
            self.reached.push(function);
            self.reached.len() as u32 - 1
        })
    }

    /// A global of the current part: its value, or `None` for the stack pointer.
    fn constant(&mut self, index: u32) -> Result<Option<i32>> {
        if !self.globals.contains_key(&(self.part, index)) {
            let global = self.graph.item(self.part, IndexSpace::Global, index)?;
            let value = (global != self.stack_pointer).then(|| self.value_of(global)).transpose()?;
            self.globals.insert((self.part, index), value);
        }
        Ok(self.globals[&(self.part, index)])
    }

    fn value_of(&self, global: Item) -> Result<i32> {
        let Item::Defined(part, index) = global else { bail!("it imports a global") };
        self.evaluate(part, &self.graph.parts[part].globals[index])
    }

    fn evaluate(&self, part: usize, expression: &wasmparser::ConstExpr) -> Result<i32> {
        let terms = expression.get_operators_reader().into_iter().map(|operator| match operator? {
            Operator::I32Const { value } => Ok(value),
            Operator::GlobalGet { global_index } => {
                self.value_of(self.graph.item(part, IndexSpace::Global, global_index)?)
            }
            Operator::I32Add | Operator::End => Ok(0),
            other => bail!("it has {other:?} in a constant"),
        });
        terms.sum()
    }
}

type Reencoded<T> = Result<T, reencode::Error<anyhow::Error>>;

impl Reencode for Merger<'_> {
    type Error = anyhow::Error;

    fn type_index(&mut self, index: u32) -> Reencoded<u32> {
        self.ty(self.part, index).map_err(reencode::Error::UserError)
    }

    fn function_index(&mut self, index: u32) -> Reencoded<u32> {
        self.function(self.part, index).map_err(reencode::Error::UserError)
    }

    fn global_index(&mut self, index: u32) -> Reencoded<u32> {
        let only_variable = self.constant(index).and_then(|value| {
            ensure!(value.is_none(), "it has a variable outside its memory");
            Ok(0)
        });
        only_variable.map_err(reencode::Error::UserError)
    }

    fn instruction<'b>(&mut self, operator: Operator<'b>) -> Reencoded<Instruction<'b>> {
        if let Operator::GlobalGet { global_index } = operator
            && let Some(value) = self.constant(global_index).map_err(reencode::Error::UserError)?
        {
            return Ok(Instruction::I32Const(value));
        }
        reencode::utils::instruction(self, operator)
    }
}
