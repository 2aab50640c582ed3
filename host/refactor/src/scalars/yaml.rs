//! The scalars of a YAML text, with its aliases and merge keys expanded.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use saphyr_parser::{Event, Marker, Parser, Span, StrInput};

use super::{Scalar, ScanPosition};

const MERGE_KEY: &str = "<<";

enum YamlNode {
    Scalar(String, Range<usize>),
    List(Vec<Rc<YamlNode>>),
    /// Keys and values in turn.
    Table(Vec<Rc<YamlNode>>),
}

pub(super) fn scan(text: &str) -> Option<Vec<Scalar>> {
    let parser = Parser::new_from_str(text);
    let mut reader = YamlScanner { parser, offsets: ByteOffsets::of(text), anchors: HashMap::new() };
    let mut scalars = Vec::new();
    while let Some(next) = reader.parser.next_event() {
        match next.ok()? {
            (Event::StreamEnd, _) => break,
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd | Event::Nothing, _) => {}
            (event, span) => reader.node(event, span)?.flatten(&ScanPosition::default(), &mut scalars),
        }
    }
    Some(scalars)
}

struct YamlScanner<'a> {
    parser: Parser<'a, StrInput<'a>>,
    offsets: ByteOffsets,
    anchors: HashMap<usize, Rc<YamlNode>>,
}

impl<'a> YamlScanner<'a> {
    fn node(&mut self, event: Event<'a>, span: Span) -> Option<Rc<YamlNode>> {
        let (node, anchor) = match event {
            Event::Scalar(text, _, anchor, _) => {
                let [start, end] = [span.start, span.end].map(|marker| self.offsets.at(marker));
                (YamlNode::Scalar(text.into_owned(), start..end.max(start)), anchor)
            }
            Event::SequenceStart(anchor, _) => (YamlNode::List(self.children()?), anchor),
            Event::MappingStart(anchor, _) => (YamlNode::Table(self.children()?), anchor),
            Event::Alias(anchor) => return self.anchors.get(&anchor).cloned(),
            _ => return None,
        };
        let node = Rc::new(node);
        self.anchors.insert(anchor, node.clone());
        Some(node)
    }

    fn children(&mut self) -> Option<Vec<Rc<YamlNode>>> {
        let mut children = Vec::new();
        loop {
            match self.parser.next_event()?.ok()? {
                (Event::SequenceEnd | Event::MappingEnd, _) => return Some(children),
                (event, span) => children.push(self.node(event, span)?),
            }
        }
    }
}

impl YamlNode {
    fn flatten(&self, position: &ScanPosition, scalars: &mut Vec<Scalar>) {
        match self {
            Self::Scalar(text, span) => scalars.push(position.scalar(false, text, span.clone())),
            Self::List(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| item.flatten(&position.element(index), scalars));
            }
            Self::Table(entries) => {
                for entry in entries.chunks_exact(2) {
                    let Self::Scalar(key, span) = &*entry[0] else { continue };
                    match &*entry[1] {
                        Self::List(merged) if key == MERGE_KEY => {
                            merged.iter().for_each(|table| table.flatten(position, scalars));
                        }
                        merged if key == MERGE_KEY => merged.flatten(position, scalars),
                        value => {
                            let inner = position.under(key);
                            scalars.push(inner.scalar(true, key, span.clone()));
                            value.flatten(&inner, scalars);
                        }
                    }
                }
            }
        }
    }
}

/// Turns the parser's lines and columns, which count characters, into bytes.
struct ByteOffsets {
    /// The byte at which each character begins, and then the text's length.
    characters: Vec<usize>,
    /// The character with which each line begins.
    lines: Vec<usize>,
}

impl ByteOffsets {
    fn of(text: &str) -> Self {
        let mut offsets = Self { characters: Vec::new(), lines: vec![0] };
        for (offset, character) in text.char_indices() {
            offsets.characters.push(offset);
            if character == '\n' || (character == '\r' && !text[offset..].starts_with("\r\n")) {
                offsets.lines.push(offsets.characters.len());
            }
        }
        offsets.characters.push(text.len());
        offsets
    }

    fn at(&self, marker: Marker) -> usize {
        let last = self.characters.len() - 1;
        let line = self.lines.get(marker.line().saturating_sub(1));
        self.characters[line.map_or(last, |line| (line + marker.col()).min(last))]
    }
}
