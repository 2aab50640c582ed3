//! The scalars of a text that is known to be JSON.

use super::{Scalar, ScanPosition};

pub(super) fn scan(text: &str) -> Option<Vec<Scalar>> {
    let mut scanner = JsonScanner { text, offset: 0, scalars: Vec::new() };
    scanner.value(&ScanPosition::default())?;
    Some(scanner.scalars)
}

struct JsonScanner<'a> {
    text: &'a str,
    offset: usize,
    scalars: Vec<Scalar>,
}

impl JsonScanner<'_> {
    fn value(&mut self, position: &ScanPosition) -> Option<()> {
        let opening = self.peek()?;
        if !matches!(opening, b'{' | b'[') {
            let (text, span) = self.token()?;
            self.scalars.push(position.scalar(false, &text, span));
            return Some(());
        }
        self.offset += 1;
        let mut index = 0;
        while !matches!(self.peek()?, b'}' | b']') {
            let inner = if opening == b'[' { position.element(index) } else { self.key(position)? };
            self.value(&inner)?;
            index += 1;
        }
        self.offset += 1;
        Some(())
    }

    fn key(&mut self, position: &ScanPosition) -> Option<ScanPosition> {
        let (key, span) = self.token()?;
        let inner = position.under(&key);
        self.scalars.push(inner.scalar(true, &key, span));
        Some(inner)
    }

    /// The first byte after any spaces and separators.
    fn peek(&mut self) -> Option<u8> {
        self.offset += self.text[self.offset..].find(|c: char| !c.is_whitespace() && c != ',' && c != ':')?;
        Some(self.text.as_bytes()[self.offset])
    }

    fn token(&mut self) -> Option<(String, std::ops::Range<usize>)> {
        let (start, rest) = (self.offset, &self.text[self.offset..]);
        let (text, length) = if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            (strings.next()?.ok()?, strings.byte_offset())
        } else {
            let length = rest.find(|c: char| c.is_whitespace() || ",]}".contains(c)).unwrap_or(rest.len());
            (rest[..length].to_owned(), length)
        };
        self.offset += length;
        Some((text, start..self.offset))
    }
}
