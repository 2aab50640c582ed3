//! Reads the core instances of a component, and resolves their imports.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{CanonicalFunction, ComponentAlias, ExternalKind, Instance, Parser, Payload};

use crate::linker::{IndexSpace, Item, Part, Parts};

enum CoreInstance<'a> {
    Part(usize),
    /// An instance made of other instances' exports. `None` is one of the component's own functions.
    Exports(BTreeMap<&'a str, Option<(u32, &'a str)>>),
}

pub(super) struct InstanceGraph<'a> {
    /// The module instances. The glue is the last.
    pub parts: Vec<Part<'a>>,
    /// The part that holds the memory and the table.
    pub main: usize,
    instances: Vec<CoreInstance<'a>>,
    /// For each part, the instance that supplies each imported module.
    arguments: Vec<HashMap<&'a str, u32>>,
}

impl<'a> InstanceGraph<'a> {
    pub fn read(component: &'a [u8], glue: &'a [u8]) -> Result<Self> {
        let (mut parts, mut instances, mut modules, mut depth) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let (mut aliases, mut arguments) = (HashMap::<IndexSpace, Vec<_>>::new(), Vec::new());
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
                                arguments.push(args.iter().map(|each| (each.name, each.index)).collect());
                                parts.push(Part::read(modules[module_index as usize])?);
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
        ensure!(!parts.iter().any(|part| part.has_start), "it is not a snapshot");
        let main = parts.iter().position(|part| part.memory_pages.is_some()).context("it has no memory")?;
        instances.push(CoreInstance::Part(main));
        arguments.push([("env", instances.len() as u32 - 1)].into());
        parts.push(Part::read(glue)?);
        Ok(Self { parts, main, instances, arguments })
    }

    fn export(&self, instance: u32, kind: IndexSpace, name: &str) -> Result<Item<'_>> {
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

impl Parts for InstanceGraph<'_> {
    fn parts(&self) -> &[Part<'_>] {
        &self.parts
    }

    fn resolve(&self, part: usize, kind: IndexSpace, module: &str, name: &str) -> Result<Item<'_>> {
        let glue = self.parts.len() - 1;
        match self.parts[glue].exports.get(&*format!("{module}#{name}")) {
            Some(index) => self.item(glue, kind, *index),
            None if part == glue && module == "engine" => {
                let exporter = self.parts.iter().position(|part| part.exports.contains_key(name));
                let exporter = exporter.with_context(|| format!("nothing supplies `{name}`"))?;
                self.item(exporter, kind, self.parts[exporter].exports[name])
            }
            None if module.starts_with("wasi") => Ok(Item::Absent),
            None => self.export(
                *self.arguments[part].get(module).context("an import has no argument")?,
                kind,
                name,
            ),
        }
    }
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
