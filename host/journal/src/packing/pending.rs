//! The text of entries that wait to be committed.

use std::io;

use tenon_graph::{JsonText, SharedValue, Write, size_when_parsed};

use super::Entry;

/// Lines of JSON. The text of a large value is not copied in, since its value and the packer can share it.
#[derive(Default)]
pub(crate) struct PendingText {
    /// The lines, without their large values.
    pub plain: Vec<u8>,
    /// The large values, each with its position in `plain`.
    pub values: Vec<(usize, JsonText)>,
    value_bytes: usize,
}

/// Takes serde_json's output, and knows a large value's text by its address.
struct EntrySink<'a> {
    text: &'a mut PendingText,
    /// The large values that are still to come, the last first.
    expected: Vec<(JsonText, usize)>,
    parsed_size: usize,
}

impl PendingText {
    pub fn len(&self) -> usize {
        self.plain.len() + self.value_bytes
    }

    /// Adds an entry. If `is_sized`, returns the memory that the entry takes once parsed.
    pub fn add(&mut self, entry: &Entry, is_sized: bool) -> usize {
        let lend = |value: &SharedValue| Some((value.lend_text()?, value.size()));
        let expected: Vec<_> = match entry {
            Entry::Start(start) => start.state.values().rev().filter_map(lend).collect(),
            Entry::Step(step) => step.writes.iter().rev().filter_map(|Write(_, value)| lend(value)).collect(),
            _ => Vec::new(),
        };
        let (before, mut size_of_values) = (self.plain.len(), 0);
        let written = if expected.is_empty() {
            serde_json::to_writer(&mut self.plain, entry)
        } else {
            let mut sink = EntrySink { text: self, expected, parsed_size: 0 };
            serde_json::to_writer(&mut sink, entry).map(|()| size_of_values = sink.parsed_size)
        };
        written.expect("an entry has only text keys");
        self.plain.push(b'\n');
        if is_sized { size_of_values + size_when_parsed(&self.plain[before..]) } else { 0 }
    }
}

impl io::Write for EntrySink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.expected.pop_if(|(text, _)| std::ptr::eq(text.get().as_bytes(), bytes)) {
            Some((text, size)) => {
                self.text.values.push((self.text.plain.len(), text));
                self.text.value_bytes += bytes.len();
                self.parsed_size += size;
            }
            None => self.text.plain.extend_from_slice(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
