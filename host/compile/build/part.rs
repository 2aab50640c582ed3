//! The parsed sections of one position-independent core module.

use std::collections::HashMap;

use anyhow::{Result, bail};
use wasmparser::{
    Data, Dylink0Subsection, Element, ExternalKind, FuncType, FunctionBody, Global, Import, KnownCustom,
    Parser, Payload, TypeRef,
};

#[derive(Default)]
pub struct Part<'a> {
    pub name: &'a str,
    pub memory_size: u32,
    pub table_size: u32,
    pub types: Vec<FuncType>,
    /// The imported functions, each with its type index.
    pub imported_functions: Vec<(Import<'a>, u32)>,
    pub imported_globals: Vec<Import<'a>>,
    pub function_types: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub globals: Vec<Global<'a>>,
    pub exports: Vec<(&'a str, u32)>,
    pub export_indices: HashMap<&'a str, u32>,
    pub elements: Vec<Element<'a>>,
    pub data: Vec<Data<'a>>,
}

impl<'a> Part<'a> {
    /// Parses a module and drops its start function. The runtime's only zeroes memory that is fresh anyway.
    pub fn parse(name: &'a str, wasm: &'a [u8]) -> Result<Self> {
        let mut part = Self { name, ..Self::default() };
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::TypeSection(types) => part.types = all(types.into_iter_err_on_gc_types())?,
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        let import = import?;
                        match import.ty {
                            TypeRef::Func(ty) => part.imported_functions.push((import, ty)),
                            TypeRef::Global(_) => part.imported_globals.push(import),
                            TypeRef::Memory(_) | TypeRef::Table(_) => {}
                            other => bail!("{name} imports {other:?}"),
                        }
                    }
                }
                Payload::FunctionSection(types) => part.function_types = all(types)?,
                Payload::GlobalSection(globals) => part.globals = all(globals)?,
                Payload::ExportSection(exports) => {
                    let exports = all(exports)?;
                    let functions = exports.iter().filter(|export| export.kind == ExternalKind::Func);
                    part.exports = functions.map(|export| (export.name, export.index)).collect();
                    part.export_indices = part.exports.iter().copied().collect();
                }
                Payload::ElementSection(elements) => part.elements = all(elements)?,
                Payload::DataSection(data) => part.data = all(data)?,
                Payload::CodeSectionEntry(body) => part.bodies.push(body),
                Payload::CustomSection(section) => {
                    let KnownCustom::Dylink0(subsections) = section.as_known() else { continue };
                    for subsection in subsections {
                        if let Dylink0Subsection::MemInfo(info) = subsection? {
                            (part.memory_size, part.table_size) = (info.memory_size, info.table_size);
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
