//! Follows a page's drawing instructions, and infers spaces and line breaks from where text lands.
//!
//! lopdf's own extraction ignores positions and forms, so it joins and splits words wrongly.

use std::collections::HashMap;
use std::rc::Rc;

use lopdf::content::{Content, Operation};
use lopdf::{Dictionary, Document, Object, ObjectId, Stream};

use super::direction::in_reading_order;
use super::font::{Font, array};
use super::{Budget, MAX_STREAM_BYTES, PdfError, resolve};

const MAX_FORM_DEPTH: usize = 16;
const MAX_SAVED_STATES: usize = 1024;
const MAX_ANCESTORS: usize = 256;
/// The fixed cost of drawing a form, which stops tiny nested forms from multiplying without limit.
const FORM_COST: usize = 1024;
/// The cost of loading a font, which bounds how many fonts are in memory.
const FONT_COST: usize = 16 << 10;
/// Long strings are decoded in parts, as a code may stand for many characters.
const DECODED_BYTES: usize = 256;

/// The gaps, in ems, that separate words, lines and paragraphs.
const WORD_GAP: f32 = 0.15;
const LINE_GAP: f32 = 0.6;
const PARAGRAPH_GAP: f32 = 1.9;

#[derive(Clone, Copy)]
struct Matrix([f32; 6]);

impl Default for Matrix {
    fn default() -> Self {
        Self([1.0, 0.0, 0.0, 1.0, 0.0, 0.0])
    }
}

impl Matrix {
    fn then(self, Self([g, h, i, j, k, l]): Self) -> Self {
        let [a, b, c, d, e, f] = self.0;
        Self([
            a * g + b * i,
            a * h + b * j,
            c * g + d * i,
            c * h + d * j,
            e * g + f * i + k,
            e * h + f * j + l,
        ])
    }

    fn moved(self, x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y]).then(self)
    }
}

#[derive(Clone, Default)]
struct GraphicsState<'a> {
    to_page: Matrix,
    line: Matrix,
    pen: Matrix,
    font: Option<Rc<Font<'a>>>,
    font_size: f32,
    leading: f32,
    character_spacing: f32,
    word_spacing: f32,
    /// The horizontal scale minus 1.
    stretch: f32,
}

impl GraphicsState<'_> {
    fn start_line(&mut self, line: Matrix) {
        (self.line, self.pen) = (line, line);
    }

    fn next_line(&mut self) {
        self.start_line(self.line.moved(0.0, -self.leading));
    }

    fn advance(&mut self, distance: f32) {
        self.pen = self.pen.moved(distance * (1.0 + self.stretch), 0.0);
    }
}

pub struct PageReader<'a> {
    document: &'a Document,
    budget: Budget,
    fonts: HashMap<*const Dictionary, Rc<Font<'a>>>,
    open_forms: Vec<*const Stream>,
    text: String,
    /// Where on the page the last text ended.
    end: Option<(f32, f32)>,
}

impl<'a> PageReader<'a> {
    pub fn new(document: &'a Document, budget: Budget) -> Self {
        Self {
            document,
            budget,
            fonts: HashMap::new(),
            open_forms: Vec::new(),
            text: String::new(),
            end: None,
        }
    }

    pub fn text_of(&mut self, page: ObjectId) -> Result<String, PdfError> {
        let ancestors = std::iter::successors(self.document.get_dictionary(page).ok(), |node| {
            self.dictionary(node, b"Parent")
        });
        let resources = ancestors.take(MAX_ANCESTORS).find_map(|node| self.dictionary(node, b"Resources"));
        let content = self.document.get_page_content_with_limit(page, MAX_STREAM_BYTES)?;
        self.end = None;
        self.draw(&content, resources, GraphicsState::default())?;
        Ok(in_reading_order(std::mem::take(&mut self.text)))
    }

    fn draw(
        &mut self,
        content: &[u8],
        resources: Option<&'a Dictionary>,
        mut state: GraphicsState<'a>,
    ) -> Result<(), PdfError> {
        self.budget.spend(content.len(), 0)?;
        let mut saved = Vec::new();
        for operation in Content::decode_iter(content) {
            let Operation { operator, operands } = operation?;
            let numbers: Vec<f32> = operands.iter().map_while(|operand| operand.as_float().ok()).collect();
            match (operator.as_str(), numbers.as_slice(), operands.as_slice()) {
                ("q", ..) if saved.len() < MAX_SAVED_STATES => saved.push(state.clone()),
                ("Q", ..) => state = saved.pop().unwrap_or(state),
                ("cm", &[a, b, c, d, e, f], _) => {
                    state.to_page = Matrix([a, b, c, d, e, f]).then(state.to_page)
                }
                ("BT", ..) => state.start_line(Matrix::default()),
                ("Tm", &[a, b, c, d, e, f], _) => state.start_line(Matrix([a, b, c, d, e, f])),
                ("Td", &[x, y], _) => state.start_line(state.line.moved(x, y)),
                ("TD", &[x, y], _) => {
                    state.leading = -y;
                    state.start_line(state.line.moved(x, y));
                }
                ("T*", ..) => state.next_line(),
                ("TL", &[leading], _) => state.leading = leading,
                ("Tc", &[spacing], _) => state.character_spacing = spacing,
                ("Tw", &[spacing], _) => state.word_spacing = spacing,
                ("Tz", &[percent], _) => state.stretch = percent / 100.0 - 1.0,
                ("Tf", _, [Object::Name(name), size]) => {
                    state.font = self.font(resources, name)?;
                    state.font_size = size.as_float().unwrap_or(1.0);
                }
                ("Tj", _, parts) => self.show(parts, &mut state)?,
                ("TJ", _, [Object::Array(parts)]) => self.show(parts, &mut state)?,
                ("'" | "\"", spacings, parts) => {
                    if let &[word, character] = spacings {
                        (state.word_spacing, state.character_spacing) = (word, character);
                    }
                    state.next_line();
                    self.show(&parts[spacings.len()..], &mut state)?;
                }
                ("Do", _, [Object::Name(name)]) => self.draw_form(resources, name, state.clone())?,
                _ => {}
            }
        }
        Ok(())
    }

    fn draw_form(
        &mut self,
        resources: Option<&'a Dictionary>,
        name: &[u8],
        mut state: GraphicsState<'a>,
    ) -> Result<(), PdfError> {
        let Some(Object::Stream(form)) = self.resource(resources, b"XObject", name) else { return Ok(()) };
        let is_form = matches!(form.dict.get(b"Subtype").and_then(Object::as_name), Ok(b"Form"));
        if !is_form || self.open_forms.len() == MAX_FORM_DEPTH || self.open_forms.contains(&&raw const *form)
        {
            return Ok(());
        }
        let matrix: Vec<f32> =
            array(self.document, &form.dict, b"Matrix").iter().flat_map(Object::as_float).collect();
        state.to_page = matrix.try_into().map(Matrix).unwrap_or_default().then(state.to_page);
        self.budget.spend(FORM_COST, 0)?;
        let content = form.get_plain_content_with_limit(MAX_STREAM_BYTES)?;
        self.open_forms.push(form);
        self.draw(&content, self.dictionary(&form.dict, b"Resources").or(resources), state)?;
        self.open_forms.pop();
        Ok(())
    }

    /// `parts` are strings, and numbers that move the pen back by thousandths of an em.
    fn show(&mut self, parts: &[Object], state: &mut GraphicsState<'a>) -> Result<(), PdfError> {
        let Some(font) = state.font.clone() else { return Ok(()) };
        for part in parts {
            let Object::String(string, _) = part else {
                state.advance(-part.as_float().unwrap_or(0.0) / 1000.0 * state.font_size);
                continue;
            };
            for codes in string.chunks(DECODED_BYTES) {
                let text = font.decode(codes);
                self.budget.spend(0, text.len())?;
                self.separate(state, &text);
                self.text.push_str(&text);
                for code in codes.chunks(font.code_bytes) {
                    let word_spacing = if code == b" " { state.word_spacing } else { 0.0 };
                    state
                        .advance(font.width(code) * state.font_size + state.character_spacing + word_spacing);
                }
                let [.., x, y] = state.pen.then(state.to_page).0;
                self.end = Some((x, y));
            }
        }
        Ok(())
    }

    /// Writes a space or a line break if `next` is far from the last text, along the baseline or across it.
    fn separate(&mut self, state: &GraphicsState, next: &str) {
        let Some((end_x, end_y)) = self.end else { return };
        let [a, b, c, d, x, y] = state.pen.then(state.to_page).0;
        let (dx, dy, width) = (x - end_x, y - end_y, a.hypot(b));
        let along = (dx * a + dy * b) / (width * width * state.font_size);
        let across = ((dy * a - dx * b) / (width * c.hypot(d) * state.font_size)).abs();
        if across > LINE_GAP {
            self.text.truncate(self.text.trim_end().len());
            match self.text.strip_suffix(['-', '\u{AD}']) {
                // This joins a word that was hyphenated to fit the line.
                Some(start)
                    if start.ends_with(char::is_lowercase) && next.starts_with(char::is_lowercase) =>
                {
                    self.text.pop();
                }
                _ => self.text.push_str(if across > PARAGRAPH_GAP { "\n\n" } else { "\n" }),
            }
        } else if !(-2.0..WORD_GAP).contains(&along)
            && !self.text.ends_with([' ', '\n'])
            && !next.starts_with(' ')
        {
            self.text.push(' ');
        }
    }

    fn font(
        &mut self,
        resources: Option<&'a Dictionary>,
        name: &[u8],
    ) -> Result<Option<Rc<Font<'a>>>, PdfError> {
        let Some(Object::Dictionary(font)) = self.resource(resources, b"Font", name) else { return Ok(None) };
        let key = &raw const *font;
        if !self.fonts.contains_key(&key) {
            self.budget.spend(FONT_COST, 0)?;
            self.fonts.insert(key, Rc::new(Font::load(self.document, font)?));
        }
        Ok(self.fonts.get(&key).cloned())
    }

    fn resource(&self, resources: Option<&'a Dictionary>, kind: &[u8], name: &[u8]) -> Option<&'a Object> {
        Some(resolve(self.document, self.dictionary(resources?, kind)?.get(name).ok()?))
    }

    fn dictionary(&self, parent: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
        parent.get_deref(key, self.document).and_then(Object::as_dict).ok()
    }
}
