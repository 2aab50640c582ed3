//! The text of a PDF, page by page. lopdf parses the file; the submodules lay out its text.

mod direction;
mod font;
mod page;

use std::cell::Cell;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use lopdf::{DecompressError, Document, LoadOptions, Object, ObjectId};

use crate::folder::MAX_FILE_MB;

const MAX_STREAM_BYTES: usize = 32 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(60);
const STACK_BYTES: usize = 64 << 20;

/// Why a PDF is skipped.
enum PdfError {
    Damaged(String),
    Encrypted,
    Scanned,
    TooLarge,
    TooSlow,
}

impl From<lopdf::Error> for PdfError {
    fn from(error: lopdf::Error) -> Self {
        match error {
            lopdf::Error::Decompress(DecompressError::MemoryLimitExceeded { .. }) => Self::TooLarge,
            lopdf::Error::InvalidPassword | lopdf::Error::Decryption(_) => Self::Encrypted,
            error => Self::Damaged(error.to_string()),
        }
    }
}

/// Reads the pages on a separate thread, which contains a panic and can be abandoned if the parser stalls.
pub fn pages(bytes: Vec<u8>) -> Result<Vec<String>, String> {
    let (sender, receiver) = mpsc::channel();
    let deadline = Instant::now() + TIME_LIMIT;
    let thread = std::thread::Builder::new().name("pdf".to_owned()).stack_size(STACK_BYTES);
    thread
        .spawn(move || sender.send(read(&bytes, deadline)).is_ok())
        .map_err(|error| format!("no thread could be started to read it: {error}"))?;
    let outcome = receiver.recv_timeout(TIME_LIMIT).unwrap_or_else(|error| match error {
        RecvTimeoutError::Timeout => Err(PdfError::TooSlow),
        RecvTimeoutError::Disconnected => Err(PdfError::Damaged("the parser failed".to_owned())),
    });
    outcome.map_err(|error| match error {
        PdfError::Damaged(cause) => format!("it is not a readable PDF ({cause}); export it again"),
        PdfError::Encrypted => "it is encrypted; save a copy without the password".to_owned(),
        PdfError::Scanned => "it has no text that can be read, and may be scanned; run OCR on it".to_owned(),
        PdfError::TooLarge => "it unpacks to too much data; split it, or save its text".to_owned(),
        PdfError::TooSlow => {
            format!("reading it took over {} s; split it, or save its text", TIME_LIMIT.as_secs())
        }
    })
}

fn read(bytes: &[u8], deadline: Instant) -> Result<Vec<String>, PdfError> {
    let options = LoadOptions {
        filter: Some(limit_object_streams),
        ..LoadOptions::with_max_decompressed_size(MAX_STREAM_BYTES)
    };
    let document = Document::load_mem_with_options(bytes, options)?;
    if OBJECT_BYTES_LEFT.get().is_none() {
        return Err(PdfError::TooLarge);
    }
    // Loading has already decrypted a file that opens without a password.
    if document.trailer.has(b"Encrypt") && !document.was_encrypted() {
        return Err(PdfError::Encrypted);
    }
    let mut reader =
        page::PageReader::new(&document, Budget { deadline, content: 256 << 20, text: MAX_FILE_MB << 20 });
    let pages = document.page_iter().map(|id| reader.text_of(id)).collect::<Result<Vec<_>, _>>()?;
    match pages.iter().any(|text| text.contains(char::is_alphanumeric)) {
        true => Ok(pages),
        false if pages.is_empty() => Err(PdfError::Damaged("it has no pages".to_owned())),
        false => Err(PdfError::Scanned),
    }
}

thread_local! {
    /// lopdf limits each object stream but not their total, and its filter callback cannot carry state.
    static OBJECT_BYTES_LEFT: Cell<Option<usize>> = const { Cell::new(Some(MAX_STREAM_BYTES)) };
}

fn limit_object_streams(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    let left = OBJECT_BYTES_LEFT.get()?;
    if let Object::Stream(stream) = object
        && stream.dict.has_type(b"ObjStm")
    {
        match stream.get_plain_content_with_limit(left).map_err(PdfError::from) {
            Ok(content) => OBJECT_BYTES_LEFT.set(left.checked_sub(content.len())),
            Err(PdfError::TooLarge) => OBJECT_BYTES_LEFT.set(None),
            Err(_) => {}
        }
    }
    OBJECT_BYTES_LEFT.get().map(|_| (id, object.clone()))
}

/// The remaining budget for one file: time, bytes of drawing instructions, and bytes of text.
struct Budget {
    deadline: Instant,
    content: usize,
    text: usize,
}

impl Budget {
    fn spend(&mut self, content: usize, text: usize) -> Result<(), PdfError> {
        self.content = self.content.checked_sub(content).ok_or(PdfError::TooLarge)?;
        self.text = self.text.checked_sub(text).ok_or(PdfError::TooLarge)?;
        if Instant::now() > self.deadline { Err(PdfError::TooSlow) } else { Ok(()) }
    }
}

/// The object that `object` is or refers to.
fn resolve<'a>(document: &'a Document, object: &'a Object) -> &'a Object {
    document.dereference(object).map_or(object, |(_, target)| target)
}
