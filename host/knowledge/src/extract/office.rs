//! The text of Word, Excel and PowerPoint files, as Markdown.

use std::io::{Cursor, Read};

use office_oxide::options::ParseOptions;
use office_oxide::{Document, DocumentFormat};

const MAX_UNPACKED_BYTES: u64 = 32 << 20;
/// The parser holds up to about 200 bytes for an XML element, however short the element is.
const MAX_ELEMENTS: u64 = 2_000_000;
const SHORTEST_ELEMENT: u64 = "<c/>".len() as u64;
const MAX_TEXT_CHARS: usize = 16 << 20;

/// Whether a file's extension is that of an Office document.
pub fn is_office_document(name: &str) -> bool {
    format_of(name).is_some()
}

/// The text of an Office document, or the reason why it cannot be read. This may compute for seconds.
pub fn office_text(name: &str, bytes: Vec<u8>) -> Result<String, String> {
    let format = format_of(name).ok_or("it is not an Office document")?;
    // With these options a document that a limit would cut short is refused.
    let mut options = ParseOptions::strict();
    // The parser limits only bytes, and may read a part many times. So denser XML gets fewer bytes.
    let density = least_bytes_an_element(&bytes).unwrap_or(0).max(SHORTEST_ELEMENT);
    let unpacked = MAX_UNPACKED_BYTES.min(MAX_ELEMENTS.saturating_mul(density));
    (options.limits.package_bytes, options.limits.part_bytes) = (unpacked, unpacked);
    options.limits.text_chars = MAX_TEXT_CHARS;
    let read =
        move || Document::from_reader_with(Cursor::new(bytes), format, &options).map(|it| it.to_markdown());
    let cause = match std::panic::catch_unwind(read) {
        Ok(Ok(text)) => return Ok(text),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the parser failed".to_owned(),
    };
    Err(format!("it is not a readable Office document ({cause:.300}); save it again, or split it"))
}

/// The average size of an XML element in an archive's densest part. Returns `None` if the archive is damaged
/// or unpacks to too much.
fn least_bytes_an_element(archive: &[u8]) -> Option<u64> {
    let mut archive = zip::ZipArchive::new(Cursor::new(archive)).ok()?;
    let (mut least, mut room, mut part) = (u64::MAX, MAX_UNPACKED_BYTES, Vec::new());
    for index in 0..archive.len() {
        part.clear();
        let size = archive.by_index(index).ok()?.take(room + 1).read_to_end(&mut part).ok()? as u64;
        room = room.checked_sub(size)?;
        let elements = part.windows(2).filter(|pair| pair[0] == b'<' && pair[1] != b'/').count();
        least = least.min(size.checked_div(elements as u64).unwrap_or(u64::MAX));
    }
    Some(least)
}

fn format_of(name: &str) -> Option<DocumentFormat> {
    DocumentFormat::from_extension(&name.rsplit_once('.')?.1.to_ascii_lowercase())
}
