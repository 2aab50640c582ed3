//! The scalars of a text that is known to be TOML. A table's key is listed once for each header that repeats it.

use toml_parser::Source;
use toml_parser::parser::{Event, EventKind, parse_document};

use super::{Scalar, ScanPosition};

pub(super) fn scan(text: &str) -> Option<Vec<Scalar>> {
    let (source, mut events) = (Source::new(text), Vec::<Event>::new());
    parse_document(&source.lex().into_vec(), &mut events, &mut ());
    let (mut scalars, mut position) = (Vec::new(), ScanPosition::default());
    // The table of the last header, and each inline table or list that is open within it.
    let (mut table, mut open) = (ScanPosition::default(), Vec::<ScanPosition>::new());
    for event in events {
        let (span, mut decoded) = (event.span().start()..event.span().end(), String::new());
        match event.kind() {
            EventKind::StdTableOpen | EventKind::ArrayTableOpen => position = ScanPosition::default(),
            EventKind::StdTableClose | EventKind::ArrayTableClose => table = position.clone(),
            EventKind::InlineTableOpen | EventKind::ArrayOpen => open.push(position.clone()),
            EventKind::InlineTableClose | EventKind::ArrayClose => {
                open.pop();
                position = open.last().unwrap_or(&table).clone();
            }
            EventKind::SimpleKey => {
                source.get(event)?.decode_key(&mut decoded, &mut ());
                position = position.under(&decoded);
                scalars.push(position.scalar(true, &decoded, span));
            }
            EventKind::Scalar => {
                let _ = source.get(event)?.decode_scalar(&mut decoded, &mut ());
                scalars.push(position.scalar(false, &decoded, span));
                position = open.last().unwrap_or(&table).clone();
            }
            _ => {}
        }
    }
    Some(scalars)
}
