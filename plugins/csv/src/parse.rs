//! A table as JSON.

use serde::Serialize;
use tenon_sdk::Value;

use crate::number;
use crate::table::{Row, Table};

#[derive(Serialize)]
pub struct Parsed {
    columns: Vec<String>,
    rows: Vec<Value>,
}

impl Parsed {
    pub fn new(table: Table, numbers: bool) -> Self {
        let numeric: Vec<_> =
            (0..table.columns.len()).map(|column| numbers && table.is_numeric(column)).collect();
        let value = |row: &Row, column: usize| match row.cell(column) {
            cell if numeric[column] => table.notation.read(cell).map(number::to_json).into(),
            cell => Value::from(cell),
        };
        let object =
            |row| table.columns.iter().zip(0..).map(|(name, column)| (name, value(row, column))).collect();
        let rows = table.rows.iter().map(object).collect();
        Self { columns: table.columns.into_iter().collect(), rows }
    }
}

#[cfg(test)]
mod tests {
    use tenon_sdk::serde_json::{from_value, to_value};
    use tenon_sdk::{Error, Result, json};

    use super::*;

    fn parse(input: Value) -> Result<Value> {
        Ok(to_value(crate::parse_csv(from_value(input)?)?)?)
    }

    #[test]
    fn text_is_read_as_people_save_it() {
        for (text, rows) in [
            ("\u{feff}a;b\r\n1;Évora\r\n", json!([{"a": "1", "b": "Évora"}])),
            ("sep=;\r\na;b\r\n1;2\r\n;\r\n\r\n", json!([{"a": "1", "b": "2"}])),
            ("a,b\r1,2\r", json!([{"a": "1", "b": "2"}])),
            ("a,b\n\"x, \"\"y\"\"\",\"1\n2\"", json!([{"a": "x, \"y\"", "b": "1\n2"}])),
            ("a,b\n5\" nail\n1,2,,", json!([{"a": "5\" nail", "b": ""}, {"a": "1", "b": "2"}])),
            (" a ,a,,a\n1,2,3,4", json!([{"a": "1", "a_2": "2", "column_3": "3", "a_3": "4"}])),
            ("a,b\n", json!([])),
            ("", json!([])),
        ] {
            assert_eq!(parse(json!({"text": text})).unwrap()["rows"], rows, "{text:?}");
        }
    }

    #[test]
    fn without_a_header_the_longest_row_sets_the_columns() {
        let parsed = parse(json!({"text": "1,2\n3,4,5", "header": false})).unwrap();
        assert_eq!(parsed["columns"], json!(["column_1", "column_2", "column_3"]));
        assert_eq!(parsed["rows"][0]["column_1"], "1");
    }

    #[test]
    fn only_a_column_of_numbers_gives_numbers() {
        let parsed = parse(json!({"text": "zip;price\n01067;1.200,50\n10115;", "numbers": true})).unwrap();
        assert_eq!(
            parsed["rows"],
            json!([{"zip": "01067", "price": 1200.5}, {"zip": "10115", "price": null}])
        );
    }

    #[test]
    fn an_ambiguous_number_has_a_decimal_point_unless_told_otherwise() {
        for (decimal_comma, expected) in [(json!(null), json!(1.234)), (json!(true), json!(1234))] {
            let input = json!({"text": "a;b\n1.234;x", "numbers": true, "decimal_comma": decimal_comma});
            assert_eq!(parse(input).unwrap()["rows"][0]["a"], expected);
        }
    }

    #[test]
    fn damage_is_refused_with_its_line() {
        for (text, message) in [
            ("\u{feff}a,b\r\n\r\n1,2,3\r\n", "the row on line 3 has more fields"),
            ("a,b\r1,2\r1,2,3", "the row on line 3 has more fields"),
            ("sep=,\na,b\n1,\"2\n3,4\n", "the row on line 3 opens a quote"),
        ] {
            let error: Error = parse(json!({"text": text})).unwrap_err().downcast().unwrap();
            assert_eq!(error.kind(), "invalid_input");
            assert!(error.message().starts_with(message), "{text:?}: {error}");
        }
    }
}
