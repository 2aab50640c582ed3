//! The parsed sections of one core module.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};
use wasmparser::{
    ConstExpr, Data, Dylink0Subsection, Element, FuncType, FunctionBody, Import, KnownCustom, Parser,
    Payload, TypeRef,
};

/// Functions, globals, tables and memories each have their own indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IndexSpace {
    Function,
    Global,
    Table,
    Memory,
}

/// One of the modules that are linked.
#[derive(Default)]
pub struct Part<'a> {
    pub types: Vec<FuncType>,
    pub imports: HashMap<IndexSpace, Vec<Import<'a>>>,
    pub function_types: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub globals: Vec<ConstExpr<'a>>,
    pub memory_pages: Option<u64>,
    pub table_size: Option<u64>,
    pub exports: BTreeMap<&'a str, u32>,
    pub elements: Vec<Element<'a>>,
    pub data: Vec<Data<'a>>,
    pub has_start: bool,
    /// The bytes of memory and the slots of the table that a position-independent module needs.
    pub needs: (u32, u32),
}

impl<'a> Part<'a> {
    pub fn imports(&self, kind: IndexSpace) -> &[Import<'a>] {
        self.imports.get(&kind).map_or(&[], Vec::as_slice)
    }

    pub fn read(module: &'a [u8]) -> Result<Self> {
        let mut part = Self::default();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(types) => part.types = all(types.into_iter_err_on_gc_types())?,
                Payload::ImportSection(imports) => {
                    for import in all(imports.into_imports())? {
                        let kind = match import.ty {
                            TypeRef::Func(_) => IndexSpace::Function,
                            TypeRef::Global(_) => IndexSpace::Global,
                            TypeRef::Table(_) => IndexSpace::Table,
                            TypeRef::Memory(_) => IndexSpace::Memory,
                            other => bail!("it imports {other:?}"),
                        };
                        part.imports.entry(kind).or_default().push(import);
                    }
                }
                Payload::FunctionSection(types) => part.function_types = all(types)?,
                Payload::TableSection(tables) => {
                    part.table_size = all(tables)?.first().map(|table| table.ty.initial);
                }
                Payload::MemorySection(memories) => {
                    part.memory_pages = all(memories)?.first().map(|memory| memory.initial);
                }
                Payload::GlobalSection(globals) => {
                    part.globals = all(globals)?.into_iter().map(|global| global.init_expr).collect();
                }
                Payload::ExportSection(exports) => {
                    part.exports = all(exports)?.iter().map(|export| (export.name, export.index)).collect();
                }
                Payload::StartSection { .. } => part.has_start = true,
                Payload::ElementSection(elements) => part.elements = all(elements)?,
                Payload::DataSection(data) => part.data = all(data)?,
                Payload::CodeSectionEntry(body) => part.bodies.push(body),
                Payload::CustomSection(section) => {
                    let KnownCustom::Dylink0(subsections) = section.as_known() else { continue };
                    for subsection in subsections {
                        if let Dylink0Subsection::MemInfo(info) = subsection? {
                            part.needs = (info.memory_size, info.table_size);
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(part)
    }
}

fn all<T>(items: impl IntoIterator<Item = wasmparser::Result<T>>) -> wasmparser::Result<Vec<T>> {
    items.into_iter().collect()
}
