//! Static linking of core modules, for the engines of JS and Python. The build script uses this module too.
//!
//! With dynamic linking, every call would create several instances and load addresses from globals. Static
//! linking gives one instance and constant addresses.

#![allow(dead_code, reason = "the library and the build script each use a part")]

mod part;

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail, ensure};
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    CodeSection, ConstExpr, EntityType, ExportKind, ExportSection, Function, FunctionSection, GlobalSection,
    GlobalType, ImportSection, Instruction, TypeSection, ValType,
};
use wasmparser::{DataKind, ElementItems, ElementKind, FuncType, Import, Operator, TypeRef};

pub use self::part::{IndexSpace, Part};

/// Tenon's own interfaces stay imports.
const HOST_PREFIX: &str = "tenon:plugin/";

/// The definition that an index resolves to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item<'a> {
    /// The definition with this number, among those of its kind in this part.
    Defined(usize, usize),
    Host(&'a str, &'a str),
    /// A global whose value the linker chooses.
    Constant(i32),
    /// The function with this number among those that [`Merger::add`] was given.
    Added(usize),
    /// An import that nothing supplies. Such a function traps.
    Absent,
}

/// Modules, and how their imports are resolved.
pub trait Parts {
    fn parts(&self) -> &[Part<'_>];

    /// Resolves an import of `part` that is not the host's.
    fn resolve(&self, part: usize, kind: IndexSpace, module: &str, name: &str) -> Result<Item<'_>>;

    /// Resolves an index of `part`.
    fn item(&self, part: usize, kind: IndexSpace, index: u32) -> Result<Item<'_>> {
        let imports = self.parts()[part].imports(kind);
        match imports.get(index as usize) {
            None => Ok(Item::Defined(part, index as usize - imports.len())),
            Some(&Import { module, name, .. }) if module.starts_with(HOST_PREFIX) => {
                Ok(Item::Host(module, name))
            }
            Some(import) => self.resolve(part, kind, import.module, import.name),
        }
    }

    fn value_of(&self, global: Item) -> Result<i32> {
        match global {
            Item::Constant(value) => Ok(value),
            Item::Defined(part, index) => self.evaluate(part, &self.parts()[part].globals[index]),
            _ => bail!("it imports a global"),
        }
    }

    /// Evaluates a constant expression. Linkers emit only sums of constants.
    fn evaluate(&self, part: usize, expression: &wasmparser::ConstExpr) -> Result<i32> {
        let terms = expression.get_operators_reader().into_iter().map(|operator| match operator? {
            Operator::I32Const { value } => Ok(value),
            Operator::GlobalGet { global_index } => {
                self.value_of(self.item(part, IndexSpace::Global, global_index)?)
            }
            Operator::I32Add | Operator::End => Ok(0),
            other => bail!("it has {other:?} in a constant"),
        });
        terms.sum()
    }

    /// The first `bytes` of the initial memory.
    fn memory(&self, bytes: usize) -> Result<Vec<u8>> {
        let mut memory = vec![0; bytes];
        for (number, part) in self.parts().iter().enumerate() {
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
}

/// Numbers types and functions as they are reached, so that what nothing reaches is left out.
pub struct Merger<'a> {
    graph: &'a dyn Parts,
    /// The part whose indices are being rewritten.
    pub part: usize,
    stack_pointer: Item<'a>,
    pub types: TypeSection,
    type_indices: HashMap<FuncType, u32>,
    pub imports: ImportSection,
    /// Each function of the merged module, with its type.
    pub reached: Vec<(Item<'a>, u32)>,
    function_indices: HashMap<(Item<'a>, u32), u32>,
    added: Vec<Function>,
    /// The value of each global, by part and index. `None` is the stack pointer.
    globals: HashMap<(usize, u32), Option<i32>>,
}

impl<'a> Merger<'a> {
    /// Begins with the host's imports, because imports take the lowest function indices.
    pub fn new(graph: &'a dyn Parts, stack_pointer: Item<'a>) -> Result<Self> {
        let (part, types, type_indices, imports, reached, function_indices, added, globals) =
            Default::default();
        let mut merger = Self {
            graph,
            part,
            stack_pointer,
            types,
            type_indices,
            imports,
            reached,
            function_indices,
            added,
            globals,
        };
        for (number, part) in graph.parts().iter().enumerate() {
            for (index, import) in (0..).zip(part.imports(IndexSpace::Function)) {
                let next = merger.imports.len();
                if import.module.starts_with(HOST_PREFIX) && merger.function(number, index)? == next {
                    let ty = EntityType::Function(merger.reached[next as usize].1);
                    merger.imports.import(import.module, import.name, ty);
                }
            }
        }
        Ok(merger)
    }

    /// Exports the allocator of the part `main`, and the functions of any part whose names are wanted.
    pub fn exports(&mut self, main: usize, is_wanted: fn(&str) -> bool) -> Result<ExportSection> {
        let mut exports = ExportSection::new();
        for (number, part) in self.graph.parts().iter().enumerate() {
            for (name, index) in &part.exports {
                if is_wanted(name) || (number == main && *name == "cabi_realloc") {
                    exports.export(name, ExportKind::Func, self.function(number, *index)?);
                }
            }
        }
        Ok(exports)
    }

    /// The function in each slot of `table` that has one.
    pub fn slots(&mut self, table: Item<'a>) -> Result<BTreeMap<u32, u32>> {
        let (graph, mut slots) = (self.graph, BTreeMap::new());
        for (number, part) in graph.parts().iter().enumerate() {
            for element in &part.elements {
                let (ElementKind::Active { table_index, offset_expr }, ElementItems::Functions(items)) =
                    (&element.kind, &element.items)
                else {
                    bail!("it has an element segment that is not a list of functions");
                };
                if graph.item(number, IndexSpace::Table, table_index.unwrap_or(0))? == table {
                    for (slot, item) in (graph.evaluate(number, offset_expr)? as u32..).zip(items.clone()) {
                        slots.insert(slot, self.function(number, item?)?);
                    }
                }
            }
        }
        Ok(slots)
    }

    /// Writes every function that has been reached, and all that those call. `rewrite` gets each instruction
    /// with its offset in its part. It may add code, and returns whether that code replaces the instruction.
    pub fn code(
        &mut self,
        mut rewrite: impl FnMut(&mut Self, &Operator, usize, &mut Function) -> Result<bool>,
    ) -> Result<(FunctionSection, CodeSection)> {
        let (graph, mut functions, mut code) = (self.graph, FunctionSection::new(), CodeSection::new());
        let failed = |error: reencode::Error<anyhow::Error>| anyhow::anyhow!("{error}");
        while let Some(&(item, ty)) = self.reached.get((self.imports.len() + code.len()) as usize) {
            let mut function = Function::new([]);
            match item {
                Item::Defined(part, index) => {
                    let body = &graph.parts()[part].bodies[index];
                    (self.part, function) =
                        (part, self.new_function_with_parsed_locals(body).map_err(failed)?);
                    for located in body.get_operators_reader()?.into_iter_with_offsets() {
                        let (operator, offset) = located?;
                        if !rewrite(self, &operator, offset as usize, &mut function)? {
                            function.instruction(&self.instruction(operator).map_err(failed)?);
                        }
                    }
                }
                Item::Added(index) => function = self.added[index].clone(),
                _ => _ = function.instructions().unreachable().end(),
            }
            functions.function(ty);
            code.function(&function);
        }
        Ok((functions, code))
    }

    /// The index of a type in the merged module.
    pub fn ty(&mut self, ty: &FuncType) -> Result<u32> {
        if !self.type_indices.contains_key(ty) {
            self.type_indices.insert(ty.clone(), self.types.len());
            self.types.ty().func_type(&reencode::RoundtripReencoder.func_type(ty.clone())?);
        }
        Ok(self.type_indices[ty])
    }

    /// The index in the merged module of a function of the part `number`.
    pub fn function(&mut self, number: usize, index: u32) -> Result<u32> {
        let (part, item) =
            (&self.graph.parts()[number], self.graph.item(number, IndexSpace::Function, index)?);
        let imports = part.imports(IndexSpace::Function);
        let ty = match imports.get(index as usize).map(|import| import.ty) {
            Some(TypeRef::Func(ty)) => ty,
            _ => part.function_types[index as usize - imports.len()],
        };
        self.reach(item, &part.types[ty as usize])
    }

    /// Adds a function that no part has, and returns its index.
    pub fn add(&mut self, function: Function, ty: &FuncType) -> Result<u32> {
        self.added.push(function);
        self.reach(Item::Added(self.added.len() - 1), ty)
    }

    pub fn reach(&mut self, item: Item<'a>, ty: &FuncType) -> Result<u32> {
        let function = (item, self.ty(ty)?);
        Ok(*self.function_indices.entry(function).or_insert_with(|| {
            self.reached.push(function);
            self.reached.len() as u32 - 1
        }))
    }

    /// A global of the current part: its value, or `None` for the stack pointer.
    fn constant(&mut self, index: u32) -> Result<Option<i32>> {
        if !self.globals.contains_key(&(self.part, index)) {
            let global = self.graph.item(self.part, IndexSpace::Global, index)?;
            let value = (global != self.stack_pointer).then(|| self.graph.value_of(global)).transpose()?;
            self.globals.insert((self.part, index), value);
        }
        Ok(self.globals[&(self.part, index)])
    }
}

/// The merged module's one global, which points to the top of the stack.
pub fn stack_pointer(top: i32) -> GlobalSection {
    let (mut globals, ty) =
        (GlobalSection::new(), GlobalType { val_type: ValType::I32, mutable: true, shared: false });
    globals.global(ty, &ConstExpr::i32_const(top));
    globals
}

type Reencoded<T> = Result<T, reencode::Error<anyhow::Error>>;

impl Reencode for Merger<'_> {
    type Error = anyhow::Error;

    fn type_index(&mut self, index: u32) -> Reencoded<u32> {
        self.ty(&self.graph.parts()[self.part].types[index as usize]).map_err(reencode::Error::UserError)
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
