//! Reading the files of one prompt, within the model's window and the memory that the run may hold.
//!
//! A file that cannot be shown is replaced by a note in its message, so that the model can have a tool read it.

use std::sync::Arc;

use tenon_access::Halt;
use tenon_base::Fault;
use tenon_knowledge::{is_office_document, office_text};
use tenon_model::{Message, MessageFile};
use tokio::sync::Semaphore;

use crate::Run;
use crate::files::{FileMemory, fault_of, not_stored};

/// Providers limit the bytes of a request too, so a prompt has files only up to this.
const MAX_BYTES: usize = 20 << 20;
/// Providers also limit the number of images.
const MAX_FILES: usize = 100;
/// A tool's text file is often meant for the user, so a long one is not put into every later prompt.
const MAX_TOOL_TEXT_BYTES: usize = 100 << 10;
/// A file is copied into the prompt's text, and from there into the body that is sent.
const COPIES: usize = 3;

/// Reading an Office document takes memory that no run is charged for, so one is read at a time.
static OFFICE_READER: Semaphore = Semaphore::const_new(1);

/// The files of one prompt. Their memory is released on drop.
pub(super) struct PromptFiles<'a> {
    run: &'a Arc<Run>,
    memory: FileMemory<'a>,
    bytes: usize,
    count: usize,
    /// Whether the files are those of the present turn, which fails if one is missing or memory is short.
    is_present: bool,
    /// Whether files other than media are left for the model's programs to read.
    pub leaves_data: bool,
    /// The notes on the user's own files in the present turn.
    pub notes: Vec<String>,
}

/// The tokens that files may still take.
#[derive(Clone, Copy)]
pub(super) struct FileBudget {
    /// For text, whose size in tokens is known well.
    pub text: usize,
    pub all: usize,
}

/// Why a file is not shown.
enum Omission {
    NoRoom,
    Because(String),
}

impl<'a> PromptFiles<'a> {
    pub fn new(run: &'a Arc<Run>) -> Self {
        Self {
            run,
            memory: FileMemory::new(run),
            bytes: 0,
            count: 0,
            is_present: false,
            leaves_data: false,
            notes: Vec::new(),
        }
    }

    /// Loads the present turn's files, and returns the size of each. The newest get room first.
    pub async fn load_present(
        &mut self,
        messages: &mut [Message],
        mut budget: FileBudget,
    ) -> Result<Vec<usize>, Fault> {
        let mut sizes = Vec::new();
        for file in messages.iter_mut().flat_map(Message::attachments_mut) {
            let size = self.run.file_size(&file.digest).await.map_err(fault_of)?;
            sizes.push(*file.size.insert(size.ok_or_else(|| not_stored(&file.name))?));
        }
        self.is_present = true;
        for message in messages.iter_mut().rev() {
            self.load_message(message, &mut budget).await?;
        }
        self.is_present = false;
        Ok(sizes)
    }

    /// Loads the files of an earlier turn's message, and returns the tokens that they take.
    pub async fn load_earlier(&mut self, message: &mut Message, tokens: usize) -> Result<usize, Fault> {
        let mut budget = FileBudget { text: tokens, all: tokens };
        self.load_message(message, &mut budget).await?;
        Ok(tokens - budget.all)
    }

    async fn load_message(&mut self, message: &mut Message, budget: &mut FileBudget) -> Result<(), Fault> {
        let is_from_tool = matches!(message, Message::Tool { .. });
        let (Message::User { text, attachments } | Message::Tool { text, attachments, .. }) = message else {
            return Ok(());
        };
        for file in attachments.iter_mut() {
            let note = match self.load(file, budget, is_from_tool).await? {
                Ok(()) => continue,
                Err(Omission::NoRoom) if !self.is_present => {
                    format!("(The file {} is left out, for lack of room.)", file.name)
                }
                Err(Omission::NoRoom) => file.description("is too large to show"),
                Err(Omission::Because(why)) => file.description(&why),
            };
            text.extend(["\n\n", &note]);
            self.notes.extend((self.is_present && !is_from_tool).then_some(note));
        }
        attachments.retain(|file| file.bytes.is_some());
        Ok(())
    }

    async fn load(
        &mut self,
        file: &mut MessageFile,
        budget: &mut FileBudget,
        is_from_tool: bool,
    ) -> Result<Result<(), Omission>, Fault> {
        if self.leaves_data && !file.is_media() {
            return Ok(Err(Omission::Because("is in `attachments` for a program to read".to_owned())));
        }
        let (bytes, has_place) = (MAX_BYTES.saturating_sub(self.bytes), self.count < MAX_FILES);
        let fits = |file: &MessageFile| match file.size.unwrap_or(0) {
            size if size > MessageFile::MAX_SHOWN_BYTES
                || (is_from_tool && file.is_text() && size > MAX_TOOL_TEXT_BYTES) =>
            {
                Err(Omission::Because("is too large to show".to_owned()))
            }
            size if has_place
                && size <= bytes
                && file.tokens() <= if file.is_text() { budget.text } else { budget.all } =>
            {
                Ok(())
            }
            _ => Err(Omission::NoRoom),
        };
        let shown = match fits(file) {
            Ok(()) => self.read(file).await?,
            Err(omission) => Err(omission),
        };
        let shown = match shown.and_then(|shown| fits(&shown).map(|()| shown)) {
            Ok(shown) => shown,
            Err(omission) => return Ok(Err(omission)),
        };
        if self.is_present {
            self.memory.grow(memory_for(&shown))?;
        } else if !self.memory.try_grow(memory_for(&shown)) {
            return Ok(Err(Omission::NoRoom));
        }
        (self.bytes, self.count) = (self.bytes + shown.size.unwrap_or(0), self.count + 1);
        *budget = FileBudget {
            text: budget.text.saturating_sub(shown.tokens()),
            all: budget.all.saturating_sub(shown.tokens()),
        };
        *file = shown;
        Ok(Ok(()))
    }

    /// The file with its content, in a form that a model may take.
    async fn read(&self, file: &MessageFile) -> Result<Result<MessageFile, Omission>, Fault> {
        let omitted = |why: &str| Ok(Err(Omission::Because(why.to_owned())));
        let mut content = match self.run.read_file(&file.digest).await {
            Ok(Some(content)) => content,
            Ok(None) if self.is_present => return Err(not_stored(&file.name)),
            Ok(None) => return omitted("is no longer kept"),
            Err(Halt::Failed(_)) if !self.is_present => return omitted("is damaged in the store"),
            Err(halt) => return Err(fault_of(halt)),
        };
        let mut mime_type = "text/plain".to_owned();
        if file.is_media() {
            mime_type.clone_from(&file.mime_type);
        } else if is_office_document(&file.name) && !file.is_text() {
            let (name, permit) = (file.name.clone(), OFFICE_READER.acquire().await);
            let reading = tokio::task::spawn_blocking(move || (office_text(&name, content), permit).0);
            content = match reading.await.unwrap_or_else(|cause| Err(cause.to_string())) {
                Ok(text) => text.into_bytes(),
                Err(reason) => return omitted(&format!("cannot be shown: {reason}")),
            };
        } else {
            let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&content);
            if is_malformed || (!file.is_text() && text.contains('\0')) {
                return omitted(if file.is_text() {
                    "is not UTF-8 text"
                } else {
                    "cannot be shown to a model"
                });
            }
        }
        Ok(Ok(MessageFile {
            mime_type,
            size: Some(content.len()),
            bytes: Some(content.into()),
            ..file.clone()
        }))
    }
}

/// Base64 adds a third, and JSON spells a control character with up to six.
fn memory_for(file: &MessageFile) -> usize {
    let escapes = |byte: &u8| match byte {
        b'\n' | b'\r' | b'\t' | b'"' | b'\\' => 1,
        ..b' ' => 5,
        _ => 0,
    };
    let content = file.bytes.as_deref().unwrap_or_default();
    let added = if file.is_text() { content.iter().map(escapes).sum() } else { content.len() / 3 };
    COPIES * content.len() + added
}
