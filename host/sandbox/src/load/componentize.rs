//! Turns a toolchain's output into a component.

use std::borrow::Cow;

use tenon_base::Fault;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW_1, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
    WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{ComponentExportSectionReader, ComponentImportSectionReader, Parser, Payload};
use wit_component::ComponentEncoder;

use super::{check_version, go_heap, load_error, sections};

const COMPONENT_IMPORTS: u8 = 10;
const COMPONENT_EXPORTS: u8 = 11;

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
    match cause.contains("async feature") {
        true => load_error(format_args!("it needs the async ABI: {cause}"), "build it for WASI 0.2"),
        false => {
            load_error(format_args!("it is not valid WebAssembly: {cause}"), "download or build it again")
        }
    }
}

/// Makes a component of a module that embeds wit-bindgen's description of its world or exports `_start`.
fn wrap(module: &[u8]) -> Result<Vec<u8>, Fault> {
    let (mut uses_wasi, mut is_command, mut has_allocator) = (false, false, false);
    for payload in Parser::new(0).parse_all(module) {
        match payload.map_err(invalid)? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    uses_wasi |= import.map_err(invalid)?.module == PREVIEW_1;
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let name = export.map_err(invalid)?.name;
                    is_command |= name == "_start";
                    has_allocator |= name.starts_with("cabi_realloc");
                }
            }
            _ => {}
        }
    }
    let patched = if uses_wasi && !has_allocator { go_heap::reserve_adapter_memory(module)? } else { None };
    let mut encoder = ComponentEncoder::default();
    let encoded = encoder.module(patched.as_deref().unwrap_or(module)).and_then(|encoder| {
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
            Some(import) => load_error(
                format_args!("it has the unknown import {import}"),
                "a module may import WASI preview 1, and the world that wit-bindgen describes in it",
            ),
            None => invalid(error),
        }
    })
}
