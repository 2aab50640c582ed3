//! Reads the core instances of a component, and resolves their imports.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use wasmparser::{
    CanonicalFunction, ComponentAlias, ConstExpr, Data, Element, ExternalKind, FuncType, FunctionBody,
    Import, Instance, Parser, Payload, TypeRef,
};

/// Tenon's own interfaces stay imports.
pub(super) const HOST_PREFIX: &str = "tenon:plugin/";

/// Functions, globals, tables and memories each have their own indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum IndexSpace {
    Function,
    Global,
    Table,
    Memory,
}

/// The definition that an index resolves to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Item<'a> {
    /// The definition with this number, among those of its kind in this part.
    Defined(usize, usize),
    Host(&'a str, &'a str),
    /// A function of WASI that the glue does not supply.
    Absent,
}

/// One instance of a core module.
#[derive(Default)]
pub(super) struct Part<'a> {
    pub types: Vec<FuncType>,
    pub imports: HashMap<IndexSpace, Vec<Import<'a>>>,
    pub function_types: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub globals: Vec<ConstExpr<'a>>,
    pub memory_pages: Option<u64>,
    pub table_size: Option<u64>,
    pub exports: Exports<'a, u32>,
    pub elements: Vec<Element<'a>>,
    pub data: Vec<Data<'a>>,
    /// The instance that supplies each imported module.
    arguments: HashMap<&'a str, u32>,
}

type Exports<'a, T> = std::collections::BTreeMap<&'a str, T>;

enum CoreInstance<'a> {
    Part(usize),
    /// An instance made of other instances' exports. `None` is one of the component's own functions.
    Exports(Exports<'a, Option<(u32, &'a str)>>),
}

pub(super) struct InstanceGraph<'a> {
    /// The module instances. The glue is the last.
    pub parts: Vec<Part<'a>>,
    /// The part that holds the memory and the table.
    pub main: usize,
    instances: Vec<CoreInstance<'a>>,
}

impl<'a> InstanceGraph<'a> {
    pub fn read(component: &'a [u8], glue: &'a [u8]) -> Result<Self> {
        let (mut parts, mut instances, mut modules, mut depth) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let mut aliases: HashMap<IndexSpace, Vec<_>> = HashMap::new();
        for payload in Parser::new(0).parse_all(component) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                _ if depth > 1 => {}
                Payload::ModuleSection { unchecked_range: range, .. } => {
                    modules.push(
                        component.get(range.start as usize..range.end as usize).context("it is cut short")?,
                    );
                }
                Payload::ComponentAliasSection(section) => {
                    for alias in section {
                        if let ComponentAlias::CoreInstanceExport { kind, instance_index, name } = alias? {
                            aliases.entry(kind_of(kind)?).or_default().push(Some((instance_index, name)));
                        }
                    }
                }
                Payload::ComponentCanonicalSection(section) => {
                    for function in section {
                        if !matches!(function?, CanonicalFunction::Lift { .. }) {
                            aliases.entry(IndexSpace::Function).or_default().push(None);
                        }
                    }
                }
                Payload::InstanceSection(section) => {
                    for instance in section {
                        instances.push(match instance? {
                            Instance::Instantiate { module_index, args } => {
                                let arguments = args.iter().map(|each| (each.name, each.index)).collect();
                                parts.push(Part { arguments, ..Part::read(modules[module_index as usize])? });
                                CoreInstance::Part(parts.len() - 1)
                            }
                            Instance::FromExports(exports) => {
                                let named = exports.iter().map(|export| {
                                    Ok((export.name, aliases[&kind_of(export.kind)?][export.index as usize]))
                                });
                                CoreInstance::Exports(named.collect::<Result<_>>()?)
                            }
                        });
                    }
                }
                _ => {}
            }
        }
        let main = parts.iter().position(|part| part.memory_pages.is_some()).context("it has no memory")?;
        instances.push(CoreInstance::Part(main));
        parts.push(Part { arguments: [("env", instances.len() as u32 - 1)].into(), ..Part::read(glue)? });
        Ok(Self { parts, main, instances })
    }

    /// Resolves an index of `part`.
    pub fn item(&self, part: usize, kind: IndexSpace, index: u32) -> Result<Item<'a>> {
        let imports = self.parts[part].imports(kind);
        let Some(&Import { module, name, .. }) = imports.get(index as usize) else {
            return Ok(Item::Defined(part, index as usize - imports.len()));
        };
        let glue = self.parts.len() - 1;
        if module.starts_with(HOST_PREFIX) {
            Ok(Item::Host(module, name))
        } else if let Some(index) = self.parts[glue].exports.get(&*format!("{module}#{name}")) {
            self.item(glue, kind, *index)
        } else if module.starts_with("wasi") {
            Ok(Item::Absent)
        } else {
            let instance = self.parts[part].arguments.get(module).context("an import has no argument")?;
            self.export(*instance, kind, name)
        }
    }

    fn export(&self, instance: u32, kind: IndexSpace, name: &str) -> Result<Item<'a>> {
        let missing = || format!("nothing supplies `{name}`");
        match &self.instances[instance as usize] {
            CoreInstance::Part(part) => {
                self.item(*part, kind, *self.parts[*part].exports.get(name).with_context(missing)?)
            }
            CoreInstance::Exports(exports) => {
                let (instance, name) = exports.get(name).copied().flatten().with_context(missing)?;
                self.export(instance, kind, name)
            }
        }
    }
}

impl<'a> Part<'a> {
    pub fn imports(&self, kind: IndexSpace) -> &[Import<'a>] {
        self.imports.get(&kind).map_or(&[], Vec::as_slice)
    }

    fn read(module: &'a [u8]) -> Result<Self> {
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
                Payload::StartSection { .. } => bail!("it is not a snapshot"),
                Payload::ElementSection(elements) => part.elements = all(elements)?,
                Payload::DataSection(data) => part.data = all(data)?,
                Payload::CodeSectionEntry(body) => part.bodies.push(body),
                _ => {}
            }
        }
        Ok(part)
    }
}

fn all<T>(items: impl IntoIterator<Item = wasmparser::Result<T>>) -> wasmparser::Result<Vec<T>> {
    items.into_iter().collect()
}

fn kind_of(kind: ExternalKind) -> Result<IndexSpace> {
    Ok(match kind {
        ExternalKind::Func => IndexSpace::Function,
        ExternalKind::Global => IndexSpace::Global,
        ExternalKind::Table => IndexSpace::Table,
        ExternalKind::Memory => IndexSpace::Memory,
        other => bail!("it shares a {other:?}"),
    })
}
