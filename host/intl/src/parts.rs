//! Collects formatted text as the typed parts of `formatToParts`.

use std::fmt::{Result, Write};

use writeable::{Part, PartsWrite};

/// Each part has its type and its text. Text inside a nested part belongs to the outermost one.
#[derive(Default)]
pub struct TextParts {
    pub list: Vec<(&'static str, String)>,
    is_in_part: bool,
}

impl Write for TextParts {
    fn write_str(&mut self, text: &str) -> Result {
        match self.list.last_mut() {
            Some((kind, last)) if self.is_in_part || *kind == "literal" => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.list.push(("literal", text.to_owned())),
        }
        Ok(())
    }
}

impl PartsWrite for TextParts {
    type SubPartsWrite = Self;

    fn with_part(&mut self, part: Part, mut write: impl FnMut(&mut Self) -> Result) -> Result {
        if self.is_in_part || part.value == "literal" {
            return write(self);
        }
        self.list.push((part.value, String::new()));
        self.is_in_part = true;
        let written = write(self);
        self.is_in_part = false;
        written
    }
}
