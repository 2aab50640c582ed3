//! The components and images that are made from the engine's module.

use anyhow::bail;
use tenon_base::{Fault, digest, fault};
use tenon_sandbox::{Guest, Image, Sandbox, SharedCode};
use tokio::sync::OnceCell;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ImportSection, Module, RawSection};
use wasmparser::{DataKind, Operator, Parser, Payload, TypeRef};

use super::engine_file;
use crate::blocking;
use crate::image::{IMAGE_IMPORT, PAGE_BYTES, encode, encode_shared, memory_type};
use crate::js::engine::built;

/// `build.sh` gives the stack this size.
const STACK_BYTES: usize = 1 << 20;

/// The engine's module without its data, and the memory above the stack that it starts with.
struct EngineImage {
    code: Vec<u8>,
    memory: Vec<u8>,
}

pub(super) async fn link(image: &Image) -> Result<Guest, Fault> {
    static CODE: OnceCell<SharedCode> = OnceCell::const_new();
    let (sandbox, world) = (Sandbox::shared()?, built!(include_bytes, "php-world.bin"));
    let build = move || encode_shared(&EngineImage::read()?.code, world, &[]).map_err(damaged);
    let compile = async || {
        let key = digest([engine_file::read()?.digest.as_bytes(), world].concat());
        blocking(move || sandbox.shared_code(&key, build)).await
    };
    sandbox.link(CODE.get_or_try_init(compile).await?, &[(IMAGE_IMPORT, image)])
}

/// The engine with `memory` inside it, and without the exports that build a snapshot.
pub(super) fn self_contained(memory: &[u8]) -> Result<Vec<u8>, Fault> {
    encode(&EngineImage::read()?.code, built!(include_bytes, "plugin-world.bin"), &image(memory), &[])
        .map_err(damaged)
}

/// The image of an engine that has not started.
pub(super) fn blank_image() -> Result<Vec<u8>, Fault> {
    Ok(image(&EngineImage::read()?.memory))
}

pub(super) fn image(above_stack: &[u8]) -> Vec<u8> {
    crate::image::image(STACK_BYTES, 0, above_stack)
}

impl EngineImage {
    fn read() -> Result<Self, Fault> {
        Self::split(&engine_file::read()?.wasm).map_err(damaged)
    }

    fn split(wasm: &[u8]) -> anyhow::Result<Self> {
        let (mut code, mut memory) = (Module::new(), Vec::new());
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::ImportSection(section) => {
                    let mut imports = ImportSection::new();
                    for import in section.into_imports() {
                        let import = import?;
                        let ty = match import.ty {
                            // The type of the imported image promises no size.
                            TypeRef::Memory(wanted) => {
                                memory.resize(wanted.initial as usize * PAGE_BYTES, 0);
                                memory_type(0).into()
                            }
                            other => RoundtripReencoder.entity_type(other)?,
                        };
                        imports.import(import.module, import.name, ty);
                    }
                    code.section(&imports);
                }
                Payload::DataSection(segments) => {
                    for segment in segments {
                        let segment = segment?;
                        let DataKind::Active { offset_expr, .. } = segment.kind else {
                            bail!("it has passive data")
                        };
                        let Operator::I32Const { value } = offset_expr.get_operators_reader().read()? else {
                            bail!("its data has no fixed address")
                        };
                        let place = memory
                            .get_mut(value as usize..)
                            .and_then(|rest| rest.get_mut(..segment.data.len()));
                        let Some(place) = place else { bail!("its data lies outside its memory") };
                        place.copy_from_slice(segment.data);
                    }
                }
                other => {
                    if let Some((id, range)) = other.as_section() {
                        code.section(&RawSection {
                            id,
                            data: &wasm[range.start as usize..range.end as usize],
                        });
                    }
                }
            }
        }
        Ok(Self { code: code.finish(), memory: memory.get(STACK_BYTES..).unwrap_or_default().to_vec() })
    }
}

fn damaged(cause: anyhow::Error) -> Fault {
    let file = engine_file::find().unwrap_or_default();
    fault!(Config, "the PHP engine is damaged: {cause:#}"; "delete {}, and run `tenon build-php`", file.display())
}
