//! Counts and totals for each column.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use serde::Serialize;
use tenon_sdk::Error;
use tenon_sdk::serde_json::Number;

use crate::number::{self, Notation};
use crate::table::{Row, Table, is_blank};

const TOP_VALUES: usize = 5;
const MEAN_DECIMALS: u32 = 10;

#[derive(Debug, Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    whole: Summary<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Vec<Group<'a>>>,
}

#[derive(Debug, Serialize)]
struct Group<'a> {
    value: &'a str,
    #[serde(flatten)]
    summary: Summary<'a>,
}

#[derive(Debug, Serialize)]
struct Summary<'a> {
    rows: usize,
    columns: IndexMap<&'a str, Column<'a>>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Column<'a> {
    Number { filled: usize, sum: Number, min: Option<Number>, max: Option<Number>, mean: Option<Number> },
    Text { filled: usize, distinct: usize, top: Vec<Frequency<'a>> },
}

#[derive(Debug, Serialize)]
struct Frequency<'a> {
    value: &'a str,
    count: usize,
}

impl<'a> Report<'a> {
    pub fn new(table: &'a Table, group_by: Option<&str>) -> Result<Self, Error> {
        // Decided over the whole table, so that a column has one type in every group.
        let numeric: Vec<_> = (0..table.columns.len()).map(|column| table.is_numeric(column)).collect();
        let summarize = |rows: Vec<&'a Row>| {
            let columns = table.columns.iter().enumerate().map(|(index, name)| {
                let cells = rows.iter().map(|row| row.cell(index).trim()).filter(|cell| !is_blank(cell));
                let column = if numeric[index] { numbers(cells, table.notation) } else { texts(cells) };
                (name.as_str(), column)
            });
            Summary { rows: rows.len(), columns: columns.collect() }
        };
        let groups = group_by.map(|name| group_rows(table, name)).transpose()?.map(|groups| {
            groups.into_iter().map(|(value, rows)| Group { value, summary: summarize(rows) }).collect()
        });
        Ok(Self { whole: summarize(table.rows.iter().collect()), groups })
    }
}

/// The rows for each value of the column `name`, in order of first appearance.
fn group_rows<'a>(table: &'a Table, name: &str) -> Result<IndexMap<&'a str, Vec<&'a Row>>, Error> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    // Empty text has no header that could lack the column.
    if table.columns.is_empty() {
        return Ok(groups);
    }
    let column = table.columns.get_index_of(name).ok_or_else(|| {
        Error::invalid_input(format_args!(
            "cannot group by {name:?}; the columns are {:?}",
            table.columns.as_slice()
        ))
    })?;
    for row in &table.rows {
        groups.entry(row.cell(column).trim()).or_default().push(row);
    }
    Ok(groups)
}

fn numbers<'a>(cells: impl Iterator<Item = &'a str>, notation: Notation) -> Column<'a> {
    let numbers: Vec<_> = cells.filter_map(|cell| notation.read(cell)).collect();
    let sum: Decimal = numbers.iter().sum();
    Column::Number {
        filled: numbers.len(),
        sum: number::to_json(sum),
        min: numbers.iter().copied().min().map(number::to_json),
        max: numbers.iter().copied().max().map(number::to_json),
        mean: sum.checked_div(numbers.len().into()).map(|mean| number::to_json(mean.round_dp(MEAN_DECIMALS))),
    }
}

fn texts<'a>(cells: impl Iterator<Item = &'a str>) -> Column<'a> {
    let mut counts = IndexMap::<_, usize>::new();
    for cell in cells {
        *counts.entry(cell).or_default() += 1;
    }
    counts.sort_by_key(|_, &count| Reverse(count));
    Column::Text {
        filled: counts.values().sum(),
        distinct: counts.len(),
        top: counts.into_iter().take(TOP_VALUES).map(|(value, count)| Frequency { value, count }).collect(),
    }
}

#[cfg(test)]
mod tests {
    use tenon_sdk::serde_json::{from_value, to_value};
    use tenon_sdk::{Value, json};

    use super::*;

    const SALES: &str = "city;total\nPorto;\nLisbon;0,10\nLisbon ;0,20\n";

    fn report(text: &str, group_by: Option<&str>) -> Result<Value, Error> {
        let table = Table::read(&from_value(json!({"text": text})).unwrap()).unwrap();
        Ok(to_value(Report::new(&table, group_by)?).unwrap())
    }

    #[test]
    fn numbers_are_totalled_exactly_and_texts_are_counted() {
        let top = json!([{"value": "Lisbon", "count": 2}, {"value": "Porto", "count": 1}]);
        let columns = json!({
            "city": {"type": "text", "filled": 3, "distinct": 2, "top": top},
            "total": {"type": "number", "filled": 2, "sum": 0.3, "min": 0.1, "max": 0.2, "mean": 0.15},
        });
        assert_eq!(report(SALES, None), Ok(json!({"rows": 3, "columns": columns})));
    }

    #[test]
    fn groups_keep_their_order_and_the_types_of_the_whole() {
        let groups = &report(SALES, Some("city")).unwrap()["groups"];
        assert_eq!([&groups[0]["value"], &groups[1]["value"]], ["Porto", "Lisbon"]);
        assert_eq!(
            groups[0]["columns"]["total"],
            json!({"type": "number", "filled": 0, "sum": 0, "min": null, "max": null, "mean": null})
        );
        assert_eq!(groups[1]["rows"], 2);
    }

    #[test]
    fn grouping_by_an_unknown_column_lists_the_known_ones() {
        let error = report(SALES, Some("town")).unwrap_err();
        assert_eq!(error.message(), r#"cannot group by "town"; the columns are ["city", "total"]"#);
    }

    #[test]
    fn empty_text_has_an_empty_summary() {
        assert_eq!(report("", Some("city")), Ok(json!({"rows": 0, "columns": {}, "groups": []})));
    }
}
