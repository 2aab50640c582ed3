//! The engine that the build script linked, and the components and images that are made from it.

use tenon_base::Fault;
use wasm_encoder::{
    Component, ComponentImportSection, ComponentSectionId, ComponentTypeRef, ConstExpr, CoreTypeSection,
    DataSection, EntityType, ExportKind, ExportSection, MemorySection, MemoryType, Module, ModuleType,
    RawSection,
};
use wasmparser::BinaryReader;
use wit_component::{ComponentEncoder, LibraryInfo};

use crate::compile_fault;

macro_rules! built {
    ($include:ident, $file:literal) => {
        $include!(concat!(env!("OUT_DIR"), "/", $file))
    };
}
pub(crate) use built;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

pub(super) const SHIM: &str = built!(include_str, "shim.js");
pub(super) const PRELUDE: &str = built!(include_str, "prelude.js");
pub(super) const IMAGE_IMPORT: &str = "image";

static ENGINE: &[u8] = built!(include_bytes, "engine.wasm");
const PAGE_BYTES: usize = 65_536;
const HEADER_BYTES: usize = 8;

/// The engine as a component that imports its image.
pub(super) fn shared() -> Result<Vec<u8>, Fault> {
    let placeholder = image(&[]);
    let component = encode(&placeholder, built!(include_bytes, "engine-world.bin"))?;
    let mut ty = ModuleType::new();
    ty.export("memory", EntityType::Memory(memory_type(0)));
    import_instead(&component, &placeholder, IMAGE_IMPORT, &ty).map_err(unencodable)
}

/// The engine with `memory` inside it, and without the exports that build a snapshot.
pub(super) fn self_contained(memory: &[u8]) -> Result<Vec<u8>, Fault> {
    encode(&image(memory), built!(include_bytes, "plugin-world.bin"))
}

/// The image of an engine that has not started.
pub(super) fn blank_image() -> Vec<u8> {
    image(built!(include_bytes, "data.bin"))
}

/// A module that has nothing but a memory, which holds `above_stack`.
pub(super) fn image(above_stack: &[u8]) -> Vec<u8> {
    static ZEROS: [u8; 4096] = [0; 4096];
    let last_used = above_stack.chunks(ZEROS.len()).rposition(|chunk| chunk != &ZEROS[..chunk.len()]);
    let used = last_used.map_or(0, |chunk| above_stack.len().min((chunk + 1) * ZEROS.len()));
    let (mut memories, mut exports, mut data) =
        (MemorySection::new(), ExportSection::new(), DataSection::new());
    memories.memory(memory_type(HEAP_END.max(STACK_BYTES + above_stack.len()).div_ceil(PAGE_BYTES)));
    exports.export("memory", ExportKind::Memory, 0);
    data.active(0, &ConstExpr::i32_const(STACK_BYTES as i32), above_stack[..used].iter().copied());
    let mut module = Module::new();
    module.section(&memories).section(&exports).section(&data);
    module.finish()
}

pub(crate) fn memory_type(pages: usize) -> MemoryType {
    MemoryType { minimum: pages as u64, maximum: None, memory64: false, shared: false, page_size_log2: None }
}

/// `world` is the custom section that tells the encoder what the engine imports and exports.
fn encode(image: &[u8], world: &[u8]) -> Result<Vec<u8>, Fault> {
    let engine = [ENGINE, world].concat();
    let mut encoder = ComponentEncoder::default();
    encoder.module(image).map_err(unencodable)?;
    encoder.library("engine", &engine, LibraryInfo { arguments: Vec::new() }).map_err(unencodable)?;
    encoder.encode().map_err(unencodable)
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

fn unencodable(cause: impl std::fmt::Display) -> Fault {
    compile_fault(format!("the JS engine cannot be encoded: {cause:#}"))
}
