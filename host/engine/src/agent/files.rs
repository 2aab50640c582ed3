//! Reading the files of one prompt, within the memory that its run may hold.

use std::sync::Arc;

use tenon_access::Halt;
use tenon_base::{Fault, fault, message};
use tenon_model::{Message, MessageFile};
use tenon_store::Store;

use crate::Run;

/// Providers limit the bytes of a request too, so earlier turns bring their files only up to this.
const MAX_BYTES: usize = 20 << 20;
/// A file is copied into the prompt's text, and from there into the body that is sent.
const COPIES: usize = 3;

/// The memory that one prompt's files take, which is released on drop.
pub(super) struct PromptFiles<'a> {
    run: &'a Arc<Run>,
    bytes: usize,
    reserved: usize,
}

impl<'a> PromptFiles<'a> {
    pub fn new(run: &'a Arc<Run>) -> Self {
        Self { run, bytes: 0, reserved: 0 }
    }

    /// The present turn needs all of its files.
    pub async fn load_present(&mut self, messages: &mut [Message]) -> Result<(), Fault> {
        for attachment in messages.iter_mut().flat_map(Message::attachments_mut) {
            let content = self.read(attachment).await.map_err(fault_of)?.ok_or_else(|| {
                let name = &attachment.name;
                let message =
                    message!("the attachment `{name}` is not in the store"; "pass the file with --attach");
                fault!(InvalidInput, message)
            })?;
            let needed = memory_for(attachment, &content);
            self.run.memory.grow(needed)?;
            self.keep(attachment, content, needed);
        }
        Ok(())
    }

    /// In an earlier turn, a note stands for each file that is gone, or that fits neither `tokens` nor the
    /// run's memory. Returns the tokens that the files take.
    pub async fn load_earlier(&mut self, message: &mut Message, tokens: usize) -> Result<usize, Fault> {
        let Message::User { text, attachments } = message else { return Ok(0) };
        let mut left = tokens;
        for attachment in attachments.iter_mut() {
            match self.load_if_it_fits(attachment, left).await? {
                Ok(()) => left -= attachment.tokens(),
                Err(why) => *text += &format!("\n\n(The file {} {why}.)", attachment.name),
            }
        }
        attachments.retain(|attachment| attachment.bytes.is_some());
        Ok(tokens - left)
    }

    async fn load_if_it_fits(
        &mut self,
        attachment: &mut MessageFile,
        tokens: usize,
    ) -> Result<Result<(), &'static str>, Fault> {
        const DOES_NOT_FIT: &str = "is left out, for lack of room";
        let bytes = MAX_BYTES.saturating_sub(self.bytes);
        let fits = |file: &MessageFile| file.size.is_none_or(|size| size <= bytes && file.tokens() <= tokens);
        if !fits(attachment) {
            return Ok(Err(DOES_NOT_FIT));
        }
        let content = match self.read(attachment).await {
            Ok(Some(content)) => content,
            Ok(None) => return Ok(Err("is no longer kept")),
            Err(Halt::Failed(_)) => return Ok(Err("is damaged in the store")),
            Err(halt) => return Err(fault_of(halt)),
        };
        attachment.size = Some(content.len());
        let needed = memory_for(attachment, &content);
        if !fits(attachment) || self.run.memory.reserve(needed).is_err() {
            return Ok(Err(DOES_NOT_FIT));
        }
        self.keep(attachment, content, needed);
        Ok(Ok(()))
    }

    async fn read(&self, attachment: &MessageFile) -> Result<Option<Vec<u8>>, Halt> {
        let digest = attachment.digest.clone();
        let read = move |store: Arc<dyn Store>| async move {
            tenon_journal::Attachment::load(&digest, &*store).await
        };
        self.run.read_store(read).await
    }

    fn keep(&mut self, attachment: &mut MessageFile, content: Vec<u8>, reserved: usize) {
        (self.bytes, self.reserved) = (self.bytes + content.len(), self.reserved + reserved);
        (attachment.size, attachment.bytes) = (Some(content.len()), Some(content.into()));
    }
}

impl Drop for PromptFiles<'_> {
    fn drop(&mut self) {
        self.run.memory.release(self.reserved);
    }
}

fn fault_of(halt: Halt) -> Fault {
    match halt {
        Halt::Failed(fault) => fault,
        // The run has stopped, so this fault is never stored, and its next commit unwinds it.
        Halt::Suspended => fault!(Config, "the store failed"),
    }
}

/// Base64 adds a third, and JSON spells a control character with up to six.
fn memory_for(attachment: &MessageFile, content: &[u8]) -> usize {
    let escapes = |byte: &u8| match byte {
        b'\n' | b'\r' | b'\t' | b'"' | b'\\' => 1,
        ..b' ' => 5,
        _ => 0,
    };
    let added = if attachment.is_text() { content.iter().map(escapes).sum() } else { content.len() / 3 };
    COPIES * content.len() + added
}
