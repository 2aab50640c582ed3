//! A stdio server's output, with an error in place of each unreadable answer.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncBufRead, AsyncRead, BufReader, ReadBuf};
use tokio::process::ChildStdout;

use crate::failure::MAX_MESSAGE_BYTES;

pub(crate) struct CheckedLines {
    source: BufReader<ChildStdout>,
    /// What has arrived of the next line.
    line: Vec<u8>,
    /// Whether that line is past the limit, and so goes unchecked to rmcp, which refuses it.
    is_oversized: bool,
    checked: Vec<u8>,
    /// How much of `checked` has been read.
    given: usize,
}

impl CheckedLines {
    pub fn new(source: ChildStdout) -> Self {
        Self {
            source: BufReader::new(source),
            line: Vec::new(),
            is_oversized: false,
            checked: Vec::new(),
            given: 0,
        }
    }
}

impl AsyncRead for CheckedLines {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while this.checked.is_empty() {
            let arrived = ready!(Pin::new(&mut this.source).poll_fill_buf(context))?;
            let Some(piece) = arrived.split_inclusive(|byte| *byte == b'\n').next() else { break };
            let (length, is_end) = (piece.len(), piece.ends_with(b"\n"));
            this.line.extend_from_slice(piece);
            Pin::new(&mut this.source).consume(length);
            if this.is_oversized || this.line.len() > MAX_MESSAGE_BYTES {
                this.is_oversized = !is_end;
                this.checked = std::mem::take(&mut this.line);
            } else if is_end {
                let line = std::mem::take(&mut this.line);
                this.checked = super::replacement(&line).map_or(line, |error| (error + "\n").into_bytes());
            }
        }
        let length = buffer.remaining().min(this.checked.len() - this.given);
        buffer.put_slice(&this.checked[this.given..][..length]);
        this.given += length;
        if this.given == this.checked.len() {
            (this.checked, this.given) = (Vec::new(), 0);
        }
        Poll::Ready(Ok(()))
    }
}
