//! JSON objects as CSV text.

use indexmap::IndexSet;
use serde::Deserialize;
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::serde_json::Map;
use tenon_sdk::{Result, Value};

use crate::dialect;
use crate::number::Notation;
use crate::table::yes;

#[derive(Deserialize, JsonSchema)]
pub struct Sheet {
    /// One object for each row. Null is written as an empty cell, and a list or object as JSON.
    rows: Vec<Map<String, Value>>,
    /// The keys to write, in order. By default, every key in order of first appearance.
    columns: Option<Vec<String>>,
    /// The character between fields. By default a comma.
    delimiter: Option<char>,
    /// Whether to begin with a row of column names.
    #[serde(default = "yes")]
    header: bool,
    /// For opening in a spreadsheet: adds a byte-order mark, ends lines with CRLF, and puts an
    /// apostrophe before text that would run as a formula.
    #[serde(default)]
    spreadsheet: bool,
}

impl Sheet {
    pub fn to_csv(&self) -> Result<String> {
        let delimiter = self.delimiter.map_or(Ok(b','), dialect::delimiter_byte)?;
        let columns: IndexSet<_> = match &self.columns {
            Some(columns) => columns.iter().collect(),
            None => self.rows.iter().flat_map(Map::keys).collect(),
        };
        if columns.is_empty() {
            return Ok(String::new());
        }

        let (start, line_end) = if self.spreadsheet {
            ("\u{feff}", csv::Terminator::CRLF)
        } else {
            ("", csv::Terminator::Any(b'\n'))
        };
        let mut writer =
            csv::WriterBuilder::new().delimiter(delimiter).terminator(line_end).from_writer(Vec::from(start));
        if self.header {
            writer.write_record(columns.iter().map(|name| self.text_cell(name)))?;
        }
        for row in &self.rows {
            writer.write_record(columns.iter().map(|&name| self.cell(row.get(name))))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }

    fn cell(&self, value: Option<&Value>) -> String {
        match value {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => self.text_cell(text),
            Some(other) => other.to_string(),
        }
    }

    fn text_cell(&self, text: &str) -> String {
        if self.spreadsheet && is_formula(text) { format!("'{text}") } else { text.into() }
    }
}

fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@'])
        && [Notation::Point, Notation::Comma].iter().all(|notation| notation.read(text).is_none())
}

#[cfg(test)]
mod tests {
    use tenon_sdk::json;
    use tenon_sdk::serde_json::{from_value, to_value};

    use super::*;

    fn write(input: Value) -> String {
        from_value::<Sheet>(input).unwrap().to_csv().unwrap()
    }

    #[test]
    fn objects_become_rows() {
        let rows = json!([{"b": 1.5, "a": null}, {"c": [1, 2], "a": "=x"}]);
        for (input, expected) in [
            (json!({"rows": rows}), "b,a,c\n1.5,,\n,=x,\"[1,2]\"\n"),
            (
                json!({"rows": rows, "columns": ["c", "b"], "delimiter": ";", "header": false}),
                ";1.5\n[1,2];\n",
            ),
            (json!({"rows": [], "columns": ["a"]}), "a\n"),
            (json!({"rows": []}), ""),
        ] {
            assert_eq!(write(input), expected);
        }
    }

    #[test]
    fn a_spreadsheet_gets_no_formulas() {
        let input = json!({"rows": [{"@a": " =1+1", "b": "-5", "c": -5}], "spreadsheet": true});
        assert_eq!(write(input), "\u{feff}'@a,b,c\r\n' =1+1,-5,-5\r\n");
    }

    #[test]
    fn what_is_written_parses_back() {
        let rows =
            json!([{"name": "O\"Neil; Jr, Ana", "note": "two\r\nlines"}, {"name": " 東京 ", "note": "a\rb"}]);
        for delimiter in [",", ";", "\t", "|"] {
            let text = write(json!({"rows": rows, "delimiter": delimiter}));
            let parsed = crate::parse_csv(from_value(json!({"text": text})).unwrap()).unwrap();
            assert_eq!(to_value(parsed).unwrap()["rows"], rows, "{text:?}");
        }
    }
}
