//! Parses YAML 1.2 into JSON values, and records the position of each value.

use std::borrow::Cow;
use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, Span, StrInput};
use serde_json::{Map, Number, Value};

use super::DocumentError;
use crate::MAX_DEPTH;
use crate::problem::child_pointer;

/// Aliases of aliases grow exponentially, so the total that anchors and aliases copy is limited.
const MAX_COPIED_BYTES: usize = 32 << 20;
/// A pointer repeats every key above its value, so a value with a longer pointer gets no position.
const MAX_POINTER_BYTES: usize = 200;
const MERGE_KEY: &str = "<<";

/// The position of each value, by JSON pointer.
pub(super) type Positions = HashMap<String, Position>;

pub(super) struct Position {
    pub line: usize,
    pub column: usize,
    /// The first line of the text of a `|` block.
    pub block_line: Option<usize>,
    /// Whether the value is a string whose lines YAML may have joined.
    pub is_folded: bool,
    /// The source text of a float, because printing the parsed value may give other digits.
    pub digits: Option<String>,
}

/// With `doubts_comments`, a ` #` that is probably meant as text is an error.
pub(super) fn parse(text: &str, doubts_comments: bool) -> Result<(Value, Positions), DocumentError> {
    let parser = Parser::new_from_str(text);
    let mut reader = YamlReader {
        parser,
        positions: Positions::new(),
        anchors: HashMap::new(),
        copied_bytes: 0,
        suspect_comments: if doubts_comments { suspect_comments(text) } else { HashMap::new() },
    };
    let mut root = Value::Null;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok((root, reader.positions)),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd | Event::Nothing, _) => {}
            (event, span) => match reader.value(event, span, None, "", 0)? {
                Value::Null => {}
                value if root.is_null() => root = value,
                _ => {
                    return Err(error(span, "a second YAML document begins here", "move it to its own file"));
                }
            },
        }
    }
}

struct YamlReader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    positions: Positions,
    anchors: HashMap<usize, Value>,
    copied_bytes: usize,
    suspect_comments: HashMap<(usize, usize), bool>,
}

impl<'a> YamlReader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), DocumentError> {
        self.parser.next_event().unwrap_or(Ok((Event::StreamEnd, Span::default()))).map_err(|cause| {
            DocumentError {
                message: format!("this is not valid YAML: {}", cause.info()),
                help: "indent with spaces, and quote text that holds `: ` or begins with `{`, `[`, `*` or `@`",
                line: cause.marker().line(),
                column: cause.marker().col() + 1,
            }
        })
    }

    fn value(
        &mut self,
        event: Event<'a>,
        span: Span,
        key_span: Option<Span>,
        pointer: &str,
        depth: usize,
    ) -> Result<Value, DocumentError> {
        if depth > MAX_DEPTH {
            return Err(too_deep(span));
        }
        // A value that begins on a later line is best shown at its key.
        let shown = key_span.filter(|key| key.start.line() != span.start.line()).unwrap_or(span).start;
        let block_line =
            matches!(event, Event::Scalar(_, ScalarStyle::Literal, ..)).then(|| shown.line() + 1);
        let digits = match &event {
            Event::Scalar(text, ScalarStyle::Plain, _, None) => {
                Some(plain(text)).filter(|value| value.is_f64()).map(|_| text.to_string())
            }
            _ => None,
        };
        let is_folded = match &event {
            Event::Scalar(_, ScalarStyle::Literal, ..) => false,
            Event::Scalar(_, ScalarStyle::Folded, ..) => true,
            Event::Scalar(text, ..) => span.start.line() != span.end.line() && !text.contains('\n'),
            _ => false,
        };
        if pointer.len() <= MAX_POINTER_BYTES {
            let position =
                Position { line: shown.line(), column: shown.col() + 1, block_line, is_folded, digits };
            self.positions.insert(pointer.to_owned(), position);
        }

        let (value, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, ..) if self.is_truncated(&text, span) => {
                let help = "quote the text or, if that is a comment, put a space after the `#`";
                return Err(error(span, "YAML ends this text at ` #`, and drops the rest", help));
            }
            Event::Scalar(text, ScalarStyle::Plain, anchor, None) => (plain(&text), anchor),
            Event::Scalar(text, _, anchor, Some(tag)) if tag.is_yaml_core_schema() && tag.suffix != "str" => {
                (plain(&text), anchor)
            }
            Event::Scalar(text, _, anchor, _) => (text.into(), anchor),
            Event::SequenceStart(anchor, _) => (self.list(pointer, depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.object(pointer, depth)?, anchor),
            Event::Alias(anchor) if self.anchors.contains_key(&anchor) => {
                let value = self.anchors[&anchor].clone();
                self.count_copy(&value, span, depth)?;
                (value, 0)
            }
            _ => return Err(error(span, "this alias stands inside its own anchor", "move it outside")),
        };
        if anchor != 0 {
            self.count_copy(&value, span, depth)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn list(&mut self, pointer: &str, depth: usize) -> Result<Value, DocumentError> {
        let mut list = Vec::new();
        loop {
            let (event, span) = self.next()?;
            if event == Event::SequenceEnd {
                return Ok(list.into());
            }
            let pointer = bounded_pointer(pointer, &list.len().to_string());
            list.push(self.value(event, span, None, &pointer, depth + 1)?);
        }
    }

    fn object(&mut self, pointer: &str, depth: usize) -> Result<Value, DocumentError> {
        let mut object = Map::new();
        loop {
            let (key, key_span) = match self.next()? {
                (Event::MappingEnd, _) => return Ok(merge(object).into()),
                (Event::Scalar(key, ..), span) => (key.into_owned(), span),
                (_, span) => {
                    let help = "quote text that begins with a placeholder, as in \"{{input}}\"";
                    return Err(error(span, "YAML reads this as a key that is not text", help));
                }
            };
            if object.contains_key(&key) {
                return Err(error(key_span, &format!("the key `{key}` appears twice"), "remove one"));
            }
            if crate::json::check_key(&key).is_err() {
                return Err(error(key_span, &format!("the key `{key}` cannot be stored"), "rename it"));
            }
            let (event, span) = self.next()?;
            let value =
                self.value(event, span, Some(key_span), &bounded_pointer(pointer, &key), depth + 1)?;
            object.insert(key, value);
        }
    }

    /// Whether ` #` probably truncated `text` by mistake. After one lower-case word it begins a real comment.
    fn is_truncated(&self, text: &str, span: Span) -> bool {
        let is_prose = || text.contains(|c: char| c == ' ' || c.is_uppercase());
        self.suspect_comments
            .get(&(span.end.line(), span.end.col()))
            .is_some_and(|is_placeholder| *is_placeholder || is_prose())
    }

    fn count_copy(&mut self, value: &Value, span: Span, depth: usize) -> Result<(), DocumentError> {
        crate::check_depth(value, depth).map_err(|_| too_deep(span))?;
        self.copied_bytes += crate::size_of_value(value);
        if self.copied_bytes > MAX_COPIED_BYTES {
            return Err(error(span, "the aliases in this file copy more than 32 MB", "use fewer of them"));
        }
        Ok(())
    }
}

fn bounded_pointer<'a>(pointer: &'a str, key: &str) -> Cow<'a, str> {
    if pointer.len() > MAX_POINTER_BYTES { pointer.into() } else { child_pointer(pointer, key).into() }
}

/// Finds each ` #` that is probably meant as text, as in `Order #7`. The key is its line and column, and the
/// value is true if a placeholder follows and false if a digit does.
fn suspect_comments(text: &str) -> HashMap<(usize, usize), bool> {
    let mut suspect_comments = HashMap::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| line.contains(" #")) {
        for (column, (at, _)) in line.char_indices().enumerate() {
            let Some(rest) = line[at..].strip_prefix(" #") else { continue };
            if rest.starts_with("{{") || rest.starts_with(|c: char| c.is_ascii_digit()) {
                suspect_comments.insert((number, column), rest.starts_with('{'));
            }
        }
    }
    suspect_comments
}

/// Applies YAML's merge key: copies the keys of `<<` that the object does not set itself.
fn merge(mut object: Map<String, Value>) -> Map<String, Value> {
    let sources = match object.shift_remove(MERGE_KEY) {
        Some(Value::Array(sources)) => sources,
        source => source.into_iter().collect(),
    };
    for (key, value) in sources.iter().filter_map(Value::as_object).flatten() {
        object.entry(key).or_insert_with(|| value.clone());
    }
    object
}

/// Parses an unquoted scalar. Only JSON's number syntax makes a number, so `007` and `0x1F` stay text. A
/// digest such as `1234e567` stays text too, because it is out of a float's range.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => match text.parse::<Number>() {
            Ok(number) if number.is_f64() || !text.contains(['e', 'E']) => number.into(),
            _ => text.into(),
        },
    }
}

fn too_deep(span: Span) -> DocumentError {
    error(span, &format!("this is nested more than {MAX_DEPTH} levels deep"), "flatten it")
}

fn error(span: Span, message: &str, help: &'static str) -> DocumentError {
    DocumentError { message: message.to_owned(), help, line: span.start.line(), column: span.start.col() + 1 }
}
