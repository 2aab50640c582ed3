//! Turns a toolchain's output into a component.

use std::borrow::Cow;

use tenon_base::Fault;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{ComponentExportSectionReader, ComponentImportSectionReader, Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding};

use super::{check_version, go_heap, load_error, needs_async, sections};

/// The text of `wit/plugin.wit`.
pub const PLUGIN_WIT: &str = include_str!("../../wit/plugin.wit");

/// How the validator ends its refusals of the parts of the async ABI.
const ASYNC_FEATURES: [&str; 5] = [
    "async feature",
    "async stackful feature",
    "async builtins feature",
    "error-context feature",
    "component model threading feature",
];
const COMPONENT_IMPORTS: u8 = 10;
const COMPONENT_EXPORTS: u8 = 11;
const PLUGIN_PACKAGE: &str = "tenon:plugin/";

/// Wraps a core module if needed, and checks the versions of the imports and exports.
pub(super) fn component_of(wasm: &[u8]) -> Result<Cow<'_, [u8]>, Fault> {
    let component = if Parser::is_component(wasm) { wasm.into() } else { Cow::Owned(wrap(wasm)?) };
    // The exports come last, and are checked first because they best show what the build targeted.
    for section in sections(&component)?.iter().rev() {
        let names: wasmparser::Result<Vec<_>> = match section.id {
            COMPONENT_IMPORTS => ComponentImportSectionReader::new(section.reader())
                .and_then(|imports| imports.into_iter().map(|import| Ok(import?.name.name)).collect()),
            COMPONENT_EXPORTS => ComponentExportSectionReader::new(section.reader())
                .and_then(|exports| exports.into_iter().map(|export| Ok(export?.name.name)).collect()),
            _ => continue,
        };
        names.map_err(invalid)?.into_iter().try_for_each(check_version)?;
    }
    Ok(component)
}

pub(super) fn invalid(cause: impl std::fmt::Display) -> Fault {
    let cause = format!("{cause:#}");
    match ASYNC_FEATURES.iter().any(|feature| cause.contains(feature)) {
        true => needs_async(&cause),
        false => {
            load_error(format_args!("it is not valid WebAssembly: {cause}"), "download or build it again")
        }
    }
}

/// Adds the section by which the encoder knows the types of a plugin's imports and exports.
pub fn embed_plugin_world(module: &mut Vec<u8>) {
    let mut resolve = wit_parser::Resolve::default();
    let package = resolve.push_str("plugin.wit", PLUGIN_WIT).expect("the WIT is valid");
    let world = resolve.select_world(&[package], Some("plugin")).expect("the WIT has this world");
    wit_component::embed_component_metadata(module, &resolve, world, StringEncoding::UTF8)
        .expect("the WIT encodes");
}

/// Makes a component of a module that embeds wit-bindgen's description of its world, exports a plugin's
/// functions under their canonical names, or exports `_start`.
fn wrap(module: &[u8]) -> Result<Vec<u8>, Fault> {
    let (mut uses_wasi, mut is_command, mut has_allocator) = (false, false, false);
    let (mut has_world, mut is_plugin, mut has_adapter_allocator) = (false, false, false);
    for payload in Parser::new(0).parse_all(module) {
        match payload.map_err(invalid)? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let interface = import.map_err(invalid)?.module;
                    uses_wasi |= interface == PREVIEW_1;
                    interface.starts_with(PLUGIN_PACKAGE).then(|| check_version(interface)).transpose()?;
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let name = export.map_err(invalid)?.name;
                    is_command |= name == "_start";
                    has_allocator |= name.starts_with("cabi_realloc");
                    has_adapter_allocator |= name == "cabi_realloc_adapter";
                    if name.starts_with(PLUGIN_PACKAGE) {
                        check_version(name.split_once('#').map_or(name, |(interface, _)| interface))?;
                        is_plugin = true;
                    }
                }
            }
            Payload::CustomSection(section) => has_world |= section.name().starts_with("component-type"),
            _ => {}
        }
    }
    let is_bare_plugin = is_plugin && !has_world;
    if is_bare_plugin && is_command {
        let remedy = "build it as a library, with Go's `-buildmode=c-shared`, Zig's `-fno-entry` \
            or clang's `-mexec-model=reactor`";
        return Err(load_error("it exports a plugin's functions, but is a command with `_start`", remedy));
    }
    // The adapter allocates while Go's runtime is starting, when an allocator written in Go cannot run yet.
    let serves_adapter = if is_bare_plugin { has_adapter_allocator } else { has_allocator };
    let patched = if uses_wasi && !serves_adapter { go_heap::reserve_adapter_memory(module)? } else { None };
    let mut module = patched.map_or(Cow::Borrowed(module), Cow::Owned);
    if is_bare_plugin {
        embed_plugin_world(module.to_mut());
    }
    let mut encoder = ComponentEncoder::default();
    let encoded = encoder.module(&module).and_then(|encoder| {
        match (is_command, uses_wasi) {
            (true, _) => encoder.adapter(PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER)?,
            (false, true) => encoder.adapter(PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?,
            (false, false) => encoder,
        }
        .encode()
    });
    encoded.map_err(|error| {
        let chain: Vec<_> = error.chain().map(ToString::to_string).collect();
        match chain.iter().find_map(|link| link.strip_prefix("failed to resolve import ")) {
            _ if is_bare_plugin => load_error(
                format_args!("it does not match Tenon's WIT: {}", chain.join(": ")),
                "give its imports and exports the canonical names and types of wit/plugin.wit",
            ),
            Some(import) => load_error(
                format_args!("it has the unknown import {import}"),
                "a module may import WASI preview 1, and the world that wit-bindgen describes in it",
            ),
            None => invalid(error),
        }
    })
}
