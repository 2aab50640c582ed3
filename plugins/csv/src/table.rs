//! CSV text as named columns and rows of cells.

use csv::StringRecord;
use indexmap::IndexSet;
use serde::Deserialize;
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::{Error, Result, ensure};

use crate::dialect;
use crate::number::Notation;

#[derive(Deserialize, JsonSchema)]
pub struct Source {
    /// The CSV text.
    text: String,
    /// The character between fields. By default a comma, semicolon, tab or bar is detected.
    delimiter: Option<char>,
    /// Whether the first row names the columns. If not, they are column_1, column_2 and so on.
    #[serde(default = "yes")]
    header: bool,
    /// Whether numbers look like 1.234,5. By default this is detected, in text with semicolons.
    decimal_comma: Option<bool>,
}

pub fn yes() -> bool {
    true
}

#[derive(Debug)]
pub struct Table {
    pub columns: IndexSet<String>,
    pub rows: Vec<Row>,
    pub notation: Notation,
}

#[derive(Debug)]
pub struct Row(StringRecord);

impl Row {
    /// A short row ends in empty cells.
    pub fn cell(&self, column: usize) -> &str {
        self.0.get(column).unwrap_or_default()
    }
}

impl Table {
    pub fn read(source: &Source) -> Result<Self> {
        let (delimiter, text) = dialect::resolve(&source.text, source.delimiter)?;
        let mut records: Vec<_> = dialect::records(text, delimiter).collect::<Result<_, _>>()?;
        let refuse = |record: &StringRecord, problem: &str| {
            let before = &source.text[..source.text.len() - text_from(text, record).len()];
            Error::invalid_input(format_args!("the row on line {} {problem}", line_breaks(before) + 1))
        };

        if let Some(last) = records.last() {
            ensure!(
                !ends_inside_quotes(text_from(text, last), delimiter),
                refuse(last, "opens a quote that is never closed")
            );
        }
        records.retain(|record| !record.iter().all(is_blank));

        let columns = if source.header && !records.is_empty() {
            unique_names(records.remove(0).iter())
        } else {
            unique_names(std::iter::repeat_n("", records.iter().map(StringRecord::len).max().unwrap_or(0)))
        };
        for record in &records {
            ensure!(
                record.iter().skip(columns.len()).all(is_blank),
                refuse(record, "has more fields than the header; quote the field, or set `delimiter`")
            );
        }

        let uses_comma =
            source.decimal_comma.unwrap_or_else(|| delimiter == b';' && has_decimal_comma(&records));
        let notation = if uses_comma { Notation::Comma } else { Notation::Point };
        Ok(Self { columns, rows: records.into_iter().map(Row).collect(), notation })
    }

    /// Whether the column holds numbers, and apart from them only blanks.
    pub fn is_numeric(&self, column: usize) -> bool {
        let mut filled =
            self.rows.iter().map(|row| row.cell(column)).filter(|cell| !is_blank(cell)).peekable();
        filled.peek().is_some() && filled.all(|cell| self.notation.read(cell).is_some())
    }
}

pub fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}

/// `text` from the start of one of its records. A position may lie before preceding line breaks.
fn text_from<'a>(text: &'a str, record: &StringRecord) -> &'a str {
    let start = record.position().map_or(0, |position| position.byte() as usize);
    text[start..].trim_start_matches(['\r', '\n'])
}

fn line_breaks(text: &str) -> usize {
    text.matches(['\r', '\n']).count() - text.matches("\r\n").count()
}

/// The reader lets an open quote swallow the rest of the text, so see if it swallows one more row.
fn ends_inside_quotes(last_record: &str, delimiter: u8) -> bool {
    dialect::records(&format!("{last_record}\nanother row"), delimiter).count() == 1
}

fn has_decimal_comma(records: &[StringRecord]) -> bool {
    records.iter().flatten().any(|cell| cell.contains(',') && Notation::Comma.read(cell).is_some())
}

/// Names become keys, so blank and repeated ones must not collide.
fn unique_names<'a>(header: impl Iterator<Item = &'a str>) -> IndexSet<String> {
    let mut names = IndexSet::new();
    for (position, cell) in (1..).zip(header) {
        let stem = if is_blank(cell) { format!("column_{position}") } else { cell.trim().into() };
        let mut name = stem.clone();
        for copy in 2.. {
            if names.insert(name) {
                break;
            }
            name = format!("{stem}_{copy}");
        }
    }
    names
}
