//! Turns a file's bytes into chunks of text. An error is the reason why the file is skipped.

mod html;
#[cfg(feature = "documents")]
pub mod office;
#[cfg(feature = "documents")]
mod pdf;

/// Stands in for both readers in a build without them.
#[cfg(not(feature = "documents"))]
pub mod office {
    const LEFT_OUT: &str = "this program was built without Tenon's feature `documents`; save it as text";

    /// Whether a file's extension is that of an Office document.
    pub fn is_office_document(name: &str) -> bool {
        let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
        matches!(extension.as_deref(), Some("doc" | "docx" | "ppt" | "pptx" | "xls" | "xlsx"))
    }

    /// The reason why this build cannot read an Office document.
    pub fn office_text(_: &str, _: Vec<u8>) -> Result<String, String> {
        Err(LEFT_OUT.to_owned())
    }

    pub(super) fn pages(_: Vec<u8>) -> Result<Vec<String>, String> {
        Err(LEFT_OUT.to_owned())
    }
}

#[cfg(not(feature = "documents"))]
use self::office as pdf;

use crate::index::segment::Chunk;
use crate::{KnowledgeSettings, chunk};

pub fn chunks(name: &str, bytes: Vec<u8>, settings: &KnowledgeSettings) -> Result<Vec<Chunk>, String> {
    let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    let pages = match extension.as_deref() {
        _ if bytes.is_empty() => Vec::new(),
        Some("pdf") => (1..).map(Some).zip(pdf::pages(bytes)?).collect(),
        Some("html" | "htm" | "xhtml") => vec![(None, html::to_markdown(&decode(&bytes)?))],
        _ if office::is_office_document(name) => vec![(None, office::office_text(name, bytes)?)],
        _ => vec![(None, decode(&bytes)?)],
    };
    let mut chunks = Vec::new();
    for (page, text) in pages {
        let spans = chunk::split(&text, settings.chunk_words, settings.chunk_overlap);
        chunks.extend(spans.into_iter().map(|span| Chunk { text: text[span].to_owned(), page }));
    }
    if chunks.is_empty() { Err("it is empty, or has no text".to_owned()) } else { Ok(chunks) }
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, and turns every line ending into `\n`.
fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(
            "it is not UTF-8 text; save it as UTF-8 text, Markdown, HTML, PDF, Word or Excel".to_owned()
        );
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
