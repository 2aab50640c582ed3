//! What a font's codes mean, and how far each moves the pen.

use std::collections::BTreeMap;

use lopdf::{Dictionary, Document, Encoding, Object};

use super::direction::has_right_to_left;
use super::{MAX_STREAM_BYTES, PdfError, resolve};

/// The width in ems that is assumed for the standard fonts, whose widths a file may leave out.
const TYPICAL_WIDTH: f32 = 0.5;

pub struct Font<'a> {
    /// The encoding, or `None` if the codes are glyph ids with no mapping to characters.
    encoding: Option<Encoding<'a>>,
    pub code_bytes: usize,
    /// Maps the first code of each range to the range's last code and its width.
    widths: BTreeMap<u32, (u32, f32)>,
    default_width: f32,
}

impl<'a> Font<'a> {
    pub fn load(document: &'a Document, font: &'a Dictionary) -> Result<Self, PdfError> {
        let encoding =
            match font.get_font_encoding_with_limit(document, MAX_STREAM_BYTES).map_err(PdfError::from) {
                Err(PdfError::TooLarge) => return Err(PdfError::TooLarge),
                encoding => encoding.ok(),
            };
        let descendant = array(document, font, b"DescendantFonts").first();
        Ok(match descendant.and_then(|descendant| resolve(document, descendant).as_dict().ok()) {
            Some(descendant) => Self {
                encoding: encoding
                    .filter(|it| matches!(it, Encoding::UnicodeMapEncoding(_) | Encoding::SimpleEncoding(_))),
                code_bytes: 2,
                widths: composite_widths(document, array(document, descendant, b"W")),
                default_width: number(document, descendant, b"DW").map_or(1.0, |width| width / 1000.0),
            },
            None => {
                let first = number(document, font, b"FirstChar").unwrap_or(0.0) as u32;
                let unit = array(document, font, b"FontMatrix").first().and_then(|unit| unit.as_float().ok());
                let widths =
                    listed_widths(document, first, array(document, font, b"Widths"), unit.unwrap_or(0.001));
                Self { encoding, code_bytes: 1, widths: widths.collect(), default_width: TYPICAL_WIDTH }
            }
        })
    }

    /// The characters from left to right, even within a ligature of a script that reads the other way.
    pub fn decode(&self, codes: &[u8]) -> String {
        let text = self.characters(codes);
        if !has_right_to_left(&text) {
            return text;
        }
        let glyphs = codes.chunks(self.code_bytes).map(|code| self.characters(code));
        glyphs
            .map(|glyph| if has_right_to_left(&glyph) { glyph.chars().rev().collect() } else { glyph })
            .collect()
    }

    fn characters(&self, codes: &[u8]) -> String {
        let text = self.encoding.as_ref().and_then(|encoding| encoding.bytes_to_string(codes).ok());
        let mut text = text.unwrap_or_default();
        text.retain(|c| c != char::REPLACEMENT_CHARACTER && (c.is_whitespace() || !c.is_control()));
        text
    }

    pub fn width(&self, code: &[u8]) -> f32 {
        let code = code.iter().fold(0, |code, &byte| code << 8 | u32::from(byte));
        match self.widths.range(..=code).next_back() {
            Some((_, &(last, width))) if code <= last => width,
            _ => self.default_width,
        }
    }
}

/// `entries` mixes the forms `FIRST [WIDTH ...]` and `FIRST LAST WIDTH`.
fn composite_widths(document: &Document, entries: &[Object]) -> BTreeMap<u32, (u32, f32)> {
    let mut widths = BTreeMap::new();
    let mut entries = entries.iter().map(|entry| resolve(document, entry));
    while let (Some(Ok(first)), Some(second)) = (entries.next().map(Object::as_float), entries.next()) {
        if let Object::Array(list) = second {
            widths.extend(listed_widths(document, first as u32, list, 0.001));
        } else if let (Ok(last), Some(Ok(width))) = (second.as_float(), entries.next().map(Object::as_float))
        {
            widths.insert(first as u32, (last as u32, width / 1000.0));
        }
    }
    widths
}

fn listed_widths(
    document: &Document,
    first: u32,
    list: &[Object],
    unit: f32,
) -> impl Iterator<Item = (u32, (u32, f32))> {
    (first..=u32::from(u16::MAX)).zip(list).filter_map(move |(code, width)| {
        Some((code, (code, resolve(document, width).as_float().ok()? * unit)))
    })
}

pub fn array<'a>(document: &'a Document, dictionary: &'a Dictionary, key: &[u8]) -> &'a [Object] {
    dictionary.get_deref(key, document).and_then(Object::as_array).map_or(&[], Vec::as_slice)
}

fn number(document: &Document, dictionary: &Dictionary, key: &[u8]) -> Option<f32> {
    dictionary.get_deref(key, document).and_then(Object::as_float).ok()
}
