//! The engine that the build script linked, and the components and images that are made from it.

use tenon_base::Fault;

use crate::compile_fault;
use crate::image::{encode, encode_shared};

macro_rules! built {
    ($include:ident, $file:literal) => {
        $include!(concat!(env!("OUT_DIR"), "/", $file))
    };
}
pub(crate) use built;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

pub(super) const SHIM: &str = built!(include_str, "shim.js");
pub(super) const PRELUDE: &str = built!(include_str, "prelude.js");

static ENGINE: &[u8] = built!(include_bytes, "engine.wasm");

/// The engine as a component that imports its image.
pub(super) fn shared() -> Result<Vec<u8>, Fault> {
    encode_shared(ENGINE, built!(include_bytes, "engine-world.bin"), &[]).map_err(unencodable)
}

/// The engine with `memory` inside it, and without the exports that build a snapshot.
pub(super) fn self_contained(memory: &[u8]) -> Result<Vec<u8>, Fault> {
    encode(ENGINE, built!(include_bytes, "plugin-world.bin"), &image(memory), &[]).map_err(unencodable)
}

/// The image of an engine that has not started.
pub(super) fn blank_image() -> Vec<u8> {
    image(built!(include_bytes, "data.bin"))
}

pub(super) fn image(above_stack: &[u8]) -> Vec<u8> {
    crate::image::image(STACK_BYTES, HEAP_END, above_stack)
}

fn unencodable(cause: impl std::fmt::Display) -> Fault {
    compile_fault(format!("the JS engine cannot be encoded: {cause:#}"))
}
