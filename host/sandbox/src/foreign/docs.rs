//! The doc comments of a component's WIT, as custom sections hold them.
//!
//! The format is wit-parser's `package-docs`. Toolchains drop the comments when they build a component, so
//! [`read_docs`] reads them from the source.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use tenon_base::Fault;
use tenon_graph::is_control_or_bidi;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Type};
use wit_parser::{PackageId, PackageMetadata, Resolve, TypeDefKind, TypeOwner};

use super::short_name;
use crate::load::{Section, load_error};

const MAX_SECTION_BYTES: usize = 4 << 20;
const MAX_TEXT_CHARS: usize = 4096;
/// How many packages, and how many worlds, are searched.
const MAX_OWNERS: usize = 64;

/// Reads descriptions for [`Sandbox::load_with_digest`](crate::Sandbox::load_with_digest). `source` is a
/// `.wit` file, a WIT folder, or a command's `.json` file with `description` and `input_schema`.
pub fn read_docs(source: &Path) -> Result<String, Fault> {
    let is_json = source.extension().is_some_and(|extension| extension == "json");
    let docs = if is_json { read_json(source) } else { read_wit(source) }.map_err(|cause| {
        let remedy = "give the component's `.wit` file or WIT folder, or a command's `.json` description";
        load_error(format_args!("the docs in {} cannot be read: {cause}", source.display()), remedy)
    })?;
    let docs = docs.to_string();
    if docs.len() > MAX_SECTION_BYTES {
        return Err(load_error(format_args!("the docs in {} exceed 4 MB", source.display()), "shorten them"));
    }
    Ok(docs)
}

fn read_wit(source: &Path) -> Result<Value, String> {
    let mut resolve = Resolve::default();
    resolve.push_path(source).map_err(|error| format!("{error:#}"))?;
    // Packages are listed after their dependencies, and the author's own package must be searched first.
    let own = resolve.packages.iter().rev().filter(|(_, package)| package.name.namespace != "wasi");
    Ok(own.map(|(id, _)| package_docs(&resolve, id)).collect())
}

/// A compiled component has lost the names of its world's own types, so their `members` are added.
fn package_docs(resolve: &Resolve, package: PackageId) -> Value {
    let mut docs = json!(PackageMetadata::extract(resolve, package));
    for (_, ty) in resolve.types.iter() {
        let (TypeOwner::World(world), Some(name)) = (ty.owner, &ty.name) else { continue };
        let members: Vec<_> = match &ty.kind {
            TypeDefKind::Record(record) => record.fields.iter().map(|field| &field.name).collect(),
            TypeDefKind::Variant(variant) => variant.cases.iter().map(|case| &case.name).collect(),
            TypeDefKind::Enum(cases) => cases.cases.iter().map(|case| &case.name).collect(),
            TypeDefKind::Flags(flags) => flags.flags.iter().map(|flag| &flag.name).collect(),
            _ => continue,
        };
        if let Some(documented) =
            docs.pointer_mut(&format!("/worlds/{}/types/{name}", resolve.worlds[world].name))
        {
            documented["members"] = json!(members);
        }
    }
    docs
}

fn read_json(source: &Path) -> Result<Value, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct CommandDocs {
        description: String,
        input_schema: Option<tenon_graph::Schema>,
    }

    let text = fs::read_to_string(source).map_err(|error| error.to_string())?;
    let command: CommandDocs = serde_json::from_str(&text).map_err(|error| error.to_string())?;
    Ok(json!([{ "docs": command.description, "input_schema": command.input_schema }]))
}

/// The docs of each package. Malformed entries are ignored, because they are only descriptions.
#[derive(Default, serde::Deserialize, serde::Serialize)]
pub(crate) struct WitDocs(Vec<Value>);

/// The docs of records, variants, enums and flags, keyed by the names of their members. A function's
/// signature identifies a type by nothing else.
#[derive(Default)]
pub(super) struct TypeDocs<'a>(HashMap<Vec<String>, &'a Value>);

impl WitDocs {
    pub fn of(sections: &[Section]) -> Self {
        let last = |name| {
            let found = sections.iter().rev().find_map(|section| section.custom(name));
            found.filter(|json| json.len() <= MAX_SECTION_BYTES)
        };
        // The section's first byte is a version.
        let carried = last(PackageMetadata::SECTION_NAME).and_then(|section| section.get(1..));
        Self(Vec::from_iter(carried.and_then(|json| serde_json::from_slice(json).ok())))
    }

    /// Puts the docs from [`read_docs`] first, so that they take precedence.
    pub fn after(self, given: Option<&str>) -> Self {
        let given: Self = given.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        Self([given.0, self.0].concat())
    }

    pub(super) fn of_component(&self) -> String {
        first_text(self.worlds().chain(&self.0).map(|owner| &owner["docs"]))
    }

    pub(super) fn of_function(&self, interface: Option<&str>, name: &str) -> String {
        let entries =
            self.owners(interface).flat_map(|owner| [&owner["func_exports"][name], &owner["funcs"][name]]);
        first_text(entries.map(|entry| entry.get("docs").unwrap_or(entry)))
    }

    /// A command's description, and the schema of its input.
    pub(super) fn of_command(&self) -> (String, Value) {
        let schema = self.0.iter().map(|package| &package["input_schema"]).find(|schema| schema.is_object());
        (self.of_component(), schema.cloned().unwrap_or_else(|| json!({ "type": "object" })))
    }

    pub(super) fn of_types(&self, component: &Component) -> TypeDocs<'_> {
        let (engine, world, mut documented) = (component.engine(), component.component_type(), Vec::new());
        for (interface, outer) in world.imports(engine).chain(world.exports(engine)) {
            let ComponentItem::ComponentInstance(instance) = outer.ty else { continue };
            for (name, export) in instance.exports(engine) {
                if let ComponentItem::Type(ty) = export.ty
                    && let Some(docs) =
                        self.owners(Some(interface)).find_map(|owner| owner["types"].get(name))
                {
                    documented.push((member_names(&ty).into_iter().map(str::to_owned).collect(), docs));
                }
            }
        }
        let of_worlds =
            self.worlds().filter_map(|world| world["types"].as_object()).flat_map(|all| all.values());
        documented
            .extend(of_worlds.filter_map(|docs| Some((Vec::deserialize(&docs["members"]).ok()?, docs))));

        let mut found = HashMap::new();
        for (members, docs) in documented.into_iter().filter(|(members, _)| !members.is_empty()) {
            // Two types with the same members get no docs, rather than each other's.
            let known = found.entry(members).or_insert(docs);
            if *known != docs {
                *known = &Value::Null;
            }
        }
        TypeDocs(found)
    }

    fn worlds(&self) -> impl Iterator<Item = &Value> {
        let worlds = self.0.iter().filter_map(|package| package["worlds"].as_object());
        worlds.flat_map(|worlds| worlds.values()).take(MAX_OWNERS)
    }

    /// The entries that may document an interface's members, or the world's members if it is `None`.
    fn owners(&self, interface: Option<&str>) -> impl Iterator<Item = &Value> {
        let Some(name) = interface.map(short_name) else { return Vec::from_iter(self.worlds()).into_iter() };
        let inline =
            self.worlds().flat_map(|world| [&world["interface_exports"][name], &world["interfaces"][name]]);
        let named = self.0.iter().take(MAX_OWNERS).map(|package| &package["interfaces"][name]);
        Vec::from_iter(named.chain(inline)).into_iter()
    }
}

impl<'a> TypeDocs<'a> {
    /// Returns the type's docs as an object with `docs` and `items`, or null if it has none.
    pub fn of(&self, ty: &Type) -> &'a Value {
        let members: Vec<_> = member_names(ty).into_iter().map(str::to_owned).collect();
        self.0.get(&members).copied().unwrap_or(&Value::Null)
    }
}

pub(super) fn member_names(ty: &Type) -> Vec<&str> {
    match ty {
        Type::Record(record) => record.fields().map(|field| field.name).collect(),
        Type::Variant(variant) => variant.cases().map(|case| case.name).collect(),
        Type::Enum(cases) => cases.names().collect(),
        Type::Flags(flags) => flags.names().collect(),
        _ => Vec::new(),
    }
}

/// A doc comment, cut to length and without control characters.
pub(super) fn text(docs: &Value) -> String {
    let characters = docs.as_str().unwrap_or_default().chars().take(MAX_TEXT_CHARS);
    let printable: String = characters.filter(|&c| c == '\n' || !is_control_or_bidi(c)).collect();
    printable.trim().to_owned()
}

fn first_text<'a>(candidates: impl Iterator<Item = &'a Value>) -> String {
    candidates.map(text).find(|text| !text.is_empty()).unwrap_or_default()
}
