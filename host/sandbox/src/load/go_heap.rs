//! Reserves memory in a Go module for the WASI adapter.
//!
//! The adapter keeps its stack and state in the module's memory, which it grows unless the module exports an
//! allocator. Go uses all memory above its data as its heap, and would overwrite them. So this module moves
//! the end of Go's data up, and gives the adapter the gap.

use std::ops::Range;

use tenon_base::Fault;
use wasm_encoder::{Encode, ExportKind, Function, MemArg, Module, RawSection, SectionId, ValType};
use wasmparser::{DataKind, Operator, Parser, Payload, TypeRef};

use super::componentize::invalid;
use super::{load_error, sections};

const PAGE: u64 = 64 << 10;
/// The adapter allocates two pages, one at a time. A third page holds the allocator's counter.
const GAP: u64 = 3 * PAGE;
/// Go's linker starts the memory this much larger than the data, rounded down to a page.
const FIRST_HEAP: u64 = 1 << 20;
const WORD: usize = size_of::<u64>();

/// Returns the patched module, or `None` if Go did not build it.
pub(super) fn reserve_adapter_memory(module: &[u8]) -> Result<Option<Vec<u8>>, Fault> {
    let is_by_go = |producers: &[u8]| producers.windows(14).any(|text| text == b"Go cmd/compile");
    if !sections(module)?.iter().filter_map(|section| section.custom("producers")).any(is_by_go) {
        return Ok(None);
    }
    let layout = ModuleLayout::of(module).map_err(invalid)?;
    let (at, end) = layout.data_end.ok_or_else(|| {
        let cause = "this Go module lays out its memory in an unknown way";
        load_error(cause, "build it with Go 1.26, or with TinyGo")
    })?;
    let mut moved = module.to_vec();
    moved[at..at + size_of::<u32>()].copy_from_slice(&((end + GAP) as u32).to_le_bytes());

    let mut patched = Module::new();
    for section in sections(&moved)? {
        let mut content = section.content.to_vec();
        if let Some(entry) = layout.allocator_entry(section.id, end.next_multiple_of(PAGE)) {
            let mut reader = section.reader();
            content.clear();
            reader.read_var_u32().map_err(invalid)?.saturating_add(1).encode(&mut content);
            content.extend([&section.content[reader.current_position()..], &entry].concat());
        }
        patched.section(&RawSection { id: section.id, data: &content });
    }
    Ok(Some(patched.finish()))
}

#[derive(Default)]
struct ModuleLayout {
    types: u32,
    functions: u32,
    /// The file offset at which Go's runtime finds the end of its data, and the address stored there.
    data_end: Option<(usize, u64)>,
}

impl ModuleLayout {
    fn of(module: &[u8]) -> wasmparser::Result<Self> {
        let (mut layout, mut possible_ends) = (Self::default(), 0..0);
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(types) => layout.types = types.count(),
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        layout.functions += u32::from(matches!(import?.ty, TypeRef::Func(_)));
                    }
                }
                Payload::FunctionSection(own) => {
                    layout.functions = layout.functions.saturating_add(own.count())
                }
                Payload::MemorySection(memories) => {
                    for memory in memories {
                        let least = (memory?.initial.min(1 << 15) * PAGE).saturating_sub(FIRST_HEAP);
                        possible_ends = least..least + PAGE;
                    }
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        let segment = segment?;
                        let DataKind::Active { offset_expr, .. } = segment.kind else { continue };
                        let Operator::I32Const { value } = offset_expr.get_operators_reader().read()? else {
                            continue;
                        };
                        let unaligned = value.wrapping_neg() as usize % WORD;
                        let words = segment.data.get(unaligned..).unwrap_or_default();
                        let start = segment.data.as_ptr().addr() - module.as_ptr().addr() + unaligned;
                        let found = find_end(words, &possible_ends).map(|(at, end)| (start + at, end));
                        layout.data_end = layout.data_end.or(found);
                    }
                }
                _ => {}
            }
        }
        Ok(layout)
    }

    /// The entry to add to section `id`, to export an allocator that hands out pages from `gap` on.
    fn allocator_entry(&self, id: u8, gap: u64) -> Option<Vec<u8>> {
        let mut entry = Vec::new();
        if id == SectionId::Type as u8 {
            entry.push(0x60);
            [ValType::I32; 4][..].encode(&mut entry);
            [ValType::I32][..].encode(&mut entry);
        } else if id == SectionId::Function as u8 {
            self.types.encode(&mut entry);
        } else if id == SectionId::Export as u8 {
            "cabi_realloc_adapter".encode(&mut entry);
            ExportKind::Func.encode(&mut entry);
            self.functions.encode(&mut entry);
        } else if id == SectionId::Code as u8 {
            let (mut body, given) =
                (Function::new([]), MemArg { offset: gap + 2 * PAGE, align: 2, memory_index: 0 });
            let mut code = body.instructions();
            code.i32_const(0).i32_load(given).i32_const(gap as i32).i32_add();
            code.i32_const(0).i32_const(PAGE as i32).i32_store(given).end();
            body.encode(&mut entry);
        }
        (!entry.is_empty()).then_some(entry)
    }
}

/// In the runtime's `moduledata`, `end` is the last of four addresses in a row that are all at the end
/// of the data: `enoptrbss`, `covctrs`, `ecovctrs` and `end`. What follows points into the data.
fn find_end(bytes: &[u8], possible_ends: &Range<u64>) -> Option<(usize, u64)> {
    // Go leaves out the zeros with which a segment would end.
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
    let words: Vec<_> = bytes.chunks(WORD).map(word).collect();
    let is_end_marker = |row: &[u64]| {
        row[..4].is_sorted()
            && row[..4].iter().all(|end| possible_ends.contains(end))
            && row[4] < possible_ends.start
    };
    words.windows(5).position(is_end_marker).map(|first| ((first + 3) * WORD, words[first + 3]))
}
