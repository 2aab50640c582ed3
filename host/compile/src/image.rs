//! Joins an interpreter's code with an image of its memory, as a component.
//!
//! An engine is one core module that imports its memory. Its stack comes first there, so that overflowing it traps.

use anyhow::Result;
use wasm_encoder::{
    Component, ComponentImportSection, ComponentSectionId, ComponentTypeRef, ConstExpr, CoreTypeSection,
    DataSection, ExportKind, ExportSection, MemorySection, MemoryType, Module, ModuleType, RawSection,
};
use wasmparser::BinaryReader;
use wit_component::{ComponentEncoder, LibraryInfo};

pub(crate) const IMAGE_IMPORT: &str = "image";
pub(crate) const PAGE_BYTES: usize = 65_536;
const HEADER_BYTES: usize = 8;

/// A module that has nothing but a memory of at least `min_bytes`, which holds `above_stack`.
pub(crate) fn image(stack_bytes: usize, min_bytes: usize, above_stack: &[u8]) -> Vec<u8> {
    static ZEROS: [u8; 4096] = [0; 4096];
    let last_used = above_stack.chunks(ZEROS.len()).rposition(|chunk| chunk != &ZEROS[..chunk.len()]);
    let used = last_used.map_or(0, |chunk| above_stack.len().min((chunk + 1) * ZEROS.len()));
    let (mut memories, mut exports, mut data) =
        (MemorySection::new(), ExportSection::new(), DataSection::new());
    memories.memory(memory_type(min_bytes.max(stack_bytes + above_stack.len()).div_ceil(PAGE_BYTES)));
    exports.export("memory", ExportKind::Memory, 0);
    data.active(0, &ConstExpr::i32_const(stack_bytes as i32), above_stack[..used].iter().copied());
    let mut module = Module::new();
    module.section(&memories).section(&exports).section(&data);
    module.finish()
}

pub(crate) fn memory_type(pages: usize) -> MemoryType {
    MemoryType { minimum: pages as u64, maximum: None, memory64: false, shared: false, page_size_log2: None }
}

/// `world` is the custom section that tells the encoder what the engine imports and exports. `others` are
/// further modules that share the memory.
pub(crate) fn encode(engine: &[u8], world: &[u8], image: &[u8], others: &[(&str, &[u8])]) -> Result<Vec<u8>> {
    let mut encoder = ComponentEncoder::default();
    encoder.module(image)?;
    for (name, library) in [("engine", &[engine, world].concat()[..])].iter().chain(others) {
        encoder.library(name, library, LibraryInfo { arguments: Vec::new() })?;
    }
    encoder.encode()
}

/// Like [`encode`], but the component imports its image, so that all bodies share its machine code.
pub(crate) fn encode_shared(engine: &[u8], world: &[u8], others: &[(&str, &[u8])]) -> Result<Vec<u8>> {
    let (placeholder, mut ty) = (image(0, 0, &[]), ModuleType::new());
    ty.export("memory", memory_type(0).into());
    Ok(import_instead(&encode(engine, world, &placeholder, others)?, &placeholder, IMAGE_IMPORT, &ty)?)
}

/// Replaces an embedded module with an import. Both take the same index, so nothing else changes.
/// To replace several modules, begin with the first.
pub(crate) fn import_instead(
    component: &[u8],
    embedded: &[u8],
    name: &str,
    ty: &ModuleType,
) -> wasmparser::Result<Vec<u8>> {
    let mut rewritten = Component::new();
    let mut reader = BinaryReader::new(&component[HEADER_BYTES..], 0);
    let mut earlier_types = 0;
    while !reader.eof() {
        let (id, length) = (reader.read_u8()?, reader.read_var_u32()?);
        let data = reader.read_bytes(length as usize)?;
        // The encoder may have appended a producers section to the module, so only its start is compared.
        if id != ComponentSectionId::CoreModule as u8 || !data.starts_with(embedded) {
            earlier_types += u32::from(id == ComponentSectionId::CoreType as u8);
            rewritten.section(&RawSection { id, data });
            continue;
        }
        let (mut types, mut imports) = (CoreTypeSection::new(), ComponentImportSection::new());
        types.ty().module(ty);
        imports.import(name, ComponentTypeRef::Module(earlier_types));
        rewritten.section(&types).section(&imports);
    }
    Ok(rewritten.finish())
}
