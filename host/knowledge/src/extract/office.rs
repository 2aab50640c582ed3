//! The text of Word, Excel and PowerPoint files, as Markdown.

use std::io::Cursor;

use office_oxide::options::ParseOptions;
use office_oxide::{Document, DocumentFormat};

/// The most that one file may unpack to. This bounds the time and the memory that reading it takes.
const MAX_UNPACKED_BYTES: u64 = 32 << 20;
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
    (options.limits.package_bytes, options.limits.part_bytes) = (MAX_UNPACKED_BYTES, MAX_UNPACKED_BYTES);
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

fn format_of(name: &str) -> Option<DocumentFormat> {
    DocumentFormat::from_extension(&name.rsplit_once('.')?.1.to_ascii_lowercase())
}
