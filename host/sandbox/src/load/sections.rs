//! Lists the outermost sections of a module or a component, without parsing their content.

use tenon_base::Fault;
use wasmparser::{BinaryReader, Parser};

use super::{MAX_COMPONENT_BYTES, load_error};

pub(super) const HEADER_BYTES: usize = 8;
const MAGIC: &[u8] = b"\0asm";
const MAX_SECTIONS: usize = 1 << 20;

pub(crate) struct Section<'a> {
    pub id: u8,
    pub content: &'a [u8],
}

impl<'a> Section<'a> {
    pub fn reader(&self) -> BinaryReader<'a> {
        BinaryReader::new(self.content, 0)
    }

    /// Returns the content, if this is the custom section with this name.
    pub fn custom(&self, name: &str) -> Option<&'a [u8]> {
        let mut reader = self.reader();
        (self.id == 0 && reader.read_string().ok()? == name)
            .then(|| &self.content[reader.current_position()..])
    }
}

/// Refuses a file that is too large, cut short, or not WebAssembly.
pub(crate) fn sections(wasm: &[u8]) -> Result<Vec<Section<'_>>, Fault> {
    let truncated = || {
        let cause = format!("it is truncated: the file ends too early, after {} bytes", wasm.len());
        load_error(cause, "download or build it again")
    };
    if wasm.len() > MAX_COMPONENT_BYTES {
        let cause = format!("it is oversized: larger than {} MB", MAX_COMPONENT_BYTES >> 20);
        return Err(load_error(cause, "build it without debug information or embedded data"));
    } else if wasm.len() <= HEADER_BYTES && wasm.starts_with(MAGIC) {
        return Err(truncated());
    } else if !Parser::is_component(wasm) && !Parser::is_core_wasm(wasm) {
        return Err(load_error("this is not WebAssembly", "give the `.wasm` file that the build made"));
    }
    let (mut reader, mut found) = (BinaryReader::new(wasm, 0), Vec::new());
    reader.read_bytes(HEADER_BYTES).map_err(|_| truncated())?;
    while !reader.eof() {
        let mut read = || -> wasmparser::Result<_> {
            let (id, length) = (reader.read_u8()?, reader.read_var_u32()?);
            Ok((id, reader.read_bytes(length as usize)?))
        };
        let (id, content) = read().map_err(|_| truncated())?;
        if found.len() == MAX_SECTIONS {
            let cause = format!("it has more than {MAX_SECTIONS} sections");
            return Err(load_error(cause, "build it again"));
        }
        found.push(Section { id, content });
    }
    Ok(found)
}
