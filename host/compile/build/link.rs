//! Static linking of position-independent modules.
//!
//! With dynamic linking, as wit-component does it, every call would create several instances and load base
//! addresses from globals. Static linking gives one instance and constant addresses.

use std::convert::Infallible;

use anyhow::{Context, Result, bail};
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    CodeSection, ConstExpr, EntityType, ExportKind, ExportSection, Function, FunctionSection, GlobalSection,
    GlobalType, ImportSection, Instruction, MemoryType, Module, TypeSection, ValType,
};
use wasmparser::{DataKind, ElementItems, ElementKind, FuncType, Import, Operator};

use crate::dispatch::Dispatch;
use crate::hooks::{self, Sites};
use crate::part::Part;

/// The stack comes first, so that overflowing it traps.
pub const STACK_BYTES: u32 = 2 << 20;
/// Small calls fit below this, and so never grow the memory.
pub const HEAP_END: u32 = 4 << 20;

const HOST_PREFIX: &str = "tenon:plugin/";
/// Slot 0 of the table is the null pointer, and slot 1 holds `cabi_realloc`.
const REALLOC_SLOT: u32 = 1;

pub struct Linked {
    pub module: Vec<u8>,
    /// The initial memory above the stack.
    pub data: Vec<u8>,
}

/// Where one part's types, functions, data and table slots begin in the linked module.
#[derive(Clone, Copy)]
struct Bases {
    types: u32,
    functions: u32,
    memory: u32,
    table: u32,
}

struct Layout<'a> {
    parts: &'a [Part<'a>],
    /// The bases of each part, and a last entry that marks where the parts end.
    bases: Vec<Bases>,
    /// The imports that remain in the linked module, each with its part and its type.
    host_imports: Vec<(usize, Import<'a>, u32)>,
    sites: Sites,
}

/// The first part is the runtime.
pub fn link(parts: &[Part]) -> Result<Linked> {
    let layout = Layout::of(parts, hooks::find(&parts[0])?);
    let end = layout.bases[parts.len()];
    let (mut types, mut imports, mut functions) =
        (TypeSection::new(), ImportSection::new(), FunctionSection::new());
    let (mut exports, mut code) = (ExportSection::new(), CodeSection::new());
    let mut data = vec![0; (end.memory - STACK_BYTES) as usize];
    let (mut trap_types, mut dispatch) = (Vec::new(), Dispatch::default());
    let all_types: Vec<_> = parts.iter().flat_map(|part| &part.types).collect();
    let mut signatures = Vec::new();

    for (part, import, ty) in &layout.host_imports {
        let ty = layout.bases[*part].types + ty;
        imports.import(import.module, import.name, EntityType::Function(ty));
        signatures.push(all_types[ty as usize]);
    }
    let memory =
        MemoryType { minimum: 0, maximum: None, memory64: false, shared: false, page_size_log2: None };
    imports.import("env", "memory", memory);

    let indices = (0..parts.len()).map(|index| layout.indices(index, &mut trap_types));
    let indices = indices.collect::<Result<Vec<_>>>()?;
    let first_dispatcher = end.functions + trap_types.len() as u32;
    for (part, indices) in parts.iter().zip(&indices) {
        let mut relocator =
            Relocator { indices, types: &part.types, dispatch: &mut dispatch, first_dispatcher };
        for ty in &part.types {
            types.ty().func_type(&relocator.func_type(ty.clone())?);
        }
        for (ty, body) in part.function_types.iter().zip(&part.bodies) {
            functions.function(indices.type_base + ty);
            signatures.push(&part.types[*ty as usize]);
            let mut function = relocator.new_function_with_parsed_locals(body)?;
            for located in body.get_operators_reader()?.into_iter_with_offsets() {
                let (operator, offset) = located?;
                if part.name == "runtime" {
                    layout.call_hook(offset as usize, &mut function)?;
                }
                function.instruction(&relocator.instruction(operator)?);
            }
            code.function(&function);
        }
        for (name, function) in &part.exports {
            if name.contains("tenon:plugin/guest") || name.starts_with("tenon:js/snapshot") {
                exports.export(name, ExportKind::Func, indices.functions[*function as usize]);
            }
        }
        for element in &part.elements {
            let (ElementKind::Active { offset_expr, .. }, ElementItems::Functions(items)) =
                (&element.kind, &element.items)
            else {
                bail!("{} has an element segment that is not a list of functions", part.name);
            };
            for (slot, item) in (evaluate(offset_expr, &indices.globals)? as u32..).zip(items.clone()) {
                dispatch.slots.insert(slot, indices.functions[item? as usize]);
            }
        }
        for segment in &part.data {
            let DataKind::Active { offset_expr, .. } = &segment.kind else {
                bail!("{} has passive data", part.name)
            };
            let start = evaluate(offset_expr, &indices.globals)? as usize - STACK_BYTES as usize;
            data[start..][..segment.data.len()].copy_from_slice(segment.data);
        }
    }
    for ty in trap_types {
        let mut trap = Function::new([]);
        trap.instructions().unreachable().end();
        functions.function(ty);
        signatures.push(all_types[ty as usize]);
        code.function(&trap);
    }

    let realloc = layout.export("runtime", "cabi_realloc").context("the runtime exports no cabi_realloc")?;
    exports.export("cabi_realloc", ExportKind::Func, realloc);
    dispatch.slots.insert(REALLOC_SLOT, realloc);
    for signature in &dispatch.signatures {
        let called = wasm_encoder::FuncType::try_from(signature.clone())?;
        functions.function(types.len());
        types.ty().function([called.params(), &[ValType::I32]].concat(), called.results().to_vec());
        code.function(&dispatch.dispatcher(signature, &signatures));
    }
    let mut globals = GlobalSection::new();
    let stack_pointer = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
    globals.global(stack_pointer, &ConstExpr::i32_const(STACK_BYTES as i32));

    let mut module = Module::new();
    module.section(&types).section(&imports).section(&functions).section(&globals);
    module.section(&exports).section(&code);
    Ok(Linked { module: module.finish(), data })
}

impl<'a> Layout<'a> {
    fn of(parts: &'a [Part<'a>], sites: Sites) -> Self {
        let mut layout = Self { parts, bases: Vec::new(), host_imports: Vec::new(), sites };
        for (index, part) in parts.iter().enumerate() {
            for (import, ty) in &part.imported_functions {
                if import.module.starts_with(HOST_PREFIX) && layout.host_import(import).is_none() {
                    layout.host_imports.push((index, *import, *ty));
                }
            }
        }
        let functions = layout.host_imports.len() as u32;
        let mut next = Bases { types: 0, functions, memory: STACK_BYTES, table: REALLOC_SLOT + 1 };
        for part in parts {
            layout.bases.push(next);
            next.types += part.types.len() as u32;
            next.functions += part.bodies.len() as u32;
            next.memory += part.memory_size.next_multiple_of(16);
            next.table += part.table_size;
        }
        layout.bases.push(next);
        layout
    }

    fn host_import(&self, wanted: &Import) -> Option<u32> {
        let is_wanted = |import: &Import| (import.module, import.name) == (wanted.module, wanted.name);
        self.host_imports.iter().position(|(_, import, _)| is_wanted(import)).map(|index| index as u32)
    }

    fn export(&self, part: &str, name: &str) -> Option<u32> {
        let part = self.parts.iter().position(|candidate| candidate.name == part)?;
        self.function(part, *self.parts[part].export_indices.get(name)?)
    }

    /// Where a function that a part defines is in the linked module.
    fn function(&self, part: usize, index: u32) -> Option<u32> {
        Some(
            self.bases[part].functions
                + index.checked_sub(self.parts[part].imported_functions.len() as u32)?,
        )
    }

    /// Adds the call that precedes the runtime's instruction at `offset`, if there is one.
    fn call_hook(&self, offset: usize, function: &mut Function) -> Result<()> {
        let Some((_, hook)) = self.sites.hooks.iter().find(|(at, _)| *at == offset) else { return Ok(()) };
        let mut code = function.instructions();
        for local in hook.locals {
            code.local_get(*local);
        }
        code.call(self.export("glue", hook.name).with_context(|| format!("the glue lacks {}", hook.name))?);
        Ok(())
    }

    /// Maps one part's indices. The type of each unresolved WASI import is added to `trap_types`.
    fn indices(&self, index: usize, trap_types: &mut Vec<u32>) -> Result<IndexMap> {
        let (part, bases, end) = (&self.parts[index], self.bases[index], self.bases[self.parts.len()]);
        let mut functions = Vec::new();
        for (import @ Import { module, name, .. }, ty) in &part.imported_functions {
            let found = match *module {
                "env" => self.export("runtime", name),
                "runtime" | "bindings" => self.export(module, name),
                "quickjs" => self.function(0, self.sites.call_function),
                _ => self.host_import(import).or_else(|| self.export("glue", &format!("{module}#{name}"))),
            };
            functions.push(match found {
                Some(function) => function,
                None if module.starts_with("wasi:") || module.starts_with("local:init/") => {
                    trap_types.push(bases.types + ty);
                    end.functions + trap_types.len() as u32 - 1
                }
                None => bail!("nothing satisfies the import {module}#{name} of {}", part.name),
            });
        }
        functions.extend((bases.functions..).take(part.bodies.len()));

        let mut globals = Vec::new();
        for import in &part.imported_globals {
            let value = match import.name {
                "__stack_pointer" => None,
                "__memory_base" => Some(bases.memory),
                "__table_base" => Some(bases.table),
                "__heap_base" => Some(end.memory),
                "__heap_end" => Some(HEAP_END),
                "cabi_realloc" => Some(REALLOC_SLOT),
                "stack_size" => Some(STACK_BYTES),
                other => bail!("{} imports the unknown global {other}", part.name),
            };
            globals.push(value.map(u32::cast_signed));
        }
        for global in &part.globals {
            anyhow::ensure!(!global.ty.mutable, "{} has a variable outside its memory", part.name);
            globals.push(Some(evaluate(&global.init_expr, &globals)?));
        }
        Ok(IndexMap { type_base: bases.types, functions, globals })
    }
}

/// Maps one part's indices to those of the linked module.
struct IndexMap {
    type_base: u32,
    functions: Vec<u32>,
    /// The constant value of each global. `None` is the stack pointer.
    globals: Vec<Option<i32>>,
}

/// Rewrites one part's code.
struct Relocator<'a> {
    indices: &'a IndexMap,
    types: &'a [FuncType],
    dispatch: &'a mut Dispatch,
    first_dispatcher: u32,
}

type Reencoded<T> = Result<T, reencode::Error<Infallible>>;

impl Reencode for Relocator<'_> {
    type Error = Infallible;

    fn type_index(&mut self, ty: u32) -> Reencoded<u32> {
        Ok(self.indices.type_base + ty)
    }

    fn function_index(&mut self, function: u32) -> Reencoded<u32> {
        Ok(self.indices.functions[function as usize])
    }

    fn global_index(&mut self, global: u32) -> Reencoded<u32> {
        assert!(self.indices.globals[global as usize].is_none(), "only the stack pointer is ever set");
        Ok(0)
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Reencoded<Instruction<'a>> {
        match operator {
            Operator::GlobalGet { global_index }
                if let Some(value) = self.indices.globals[global_index as usize] =>
            {
                Ok(Instruction::I32Const(value))
            }
            Operator::CallIndirect { type_index, .. } => {
                let number = self.dispatch.number_of(&self.types[type_index as usize]);
                Ok(Instruction::Call(self.first_dispatcher + number))
            }
            other => reencode::utils::instruction(self, other),
        }
    }
}

/// Evaluates a constant expression. Linkers emit only sums of constants.
fn evaluate(expression: &wasmparser::ConstExpr, globals: &[Option<i32>]) -> Result<i32> {
    let term = |operator: wasmparser::Result<Operator>| match operator? {
        Operator::I32Const { value } => Ok(value),
        Operator::GlobalGet { global_index } => globals[global_index as usize].context("not a constant"),
        Operator::I32Add | Operator::End => Ok(0),
        other => bail!("{other:?} in a constant"),
    };
    expression.get_operators_reader().into_iter().map(term).sum()
}
