//! Read, write and summarize CSV.
//!
//! This file is the plugin's face. The work is in modules that never call the host, so their
//! tests run natively.

mod dialect;
mod number;
mod parse;
mod summary;
mod table;
mod write;

use serde::Deserialize;
use tenon_sdk::schemars::{self, JsonSchema};
use tenon_sdk::{Handle, Result, node, state, tool};

use crate::parse::Parsed;
use crate::summary::Report;
use crate::table::{Source, Table};
use crate::write::Sheet;

tenon_sdk::plugin! { name: "csv", tools: [parse_csv, write_csv], nodes: [summarize] }

#[derive(Deserialize, JsonSchema)]
struct ParseInput {
    #[serde(flatten)]
    source: Source,
    /// Whether a column that holds only numbers gives numbers, with null for an empty cell.
    #[serde(default)]
    numbers: bool,
}

/// Reads CSV text, and returns its column names and one object for each row.
#[tool(name = "parse", idempotent)]
fn parse_csv(input: ParseInput) -> Result<Parsed> {
    Ok(Parsed::new(Table::read(&input.source)?, input.numbers))
}

/// Writes a list of objects as CSV text.
#[tool(name = "write", idempotent, output_schema)]
fn write_csv(sheet: Sheet) -> Result<String> {
    sheet.to_csv()
}

#[derive(Deserialize, JsonSchema)]
struct SummarizeData {
    #[serde(flatten)]
    source: Source,
    /// A column. The rows that share each of its values are also summarized by themselves.
    group_by: Option<String>,
    /// The state key that receives the summary.
    #[serde(default = "default_output_key")]
    output_key: String,
}

fn default_output_key() -> String {
    "summary".into()
}

#[derive(Handle)]
enum Outcome {
    Default,
    Empty,
}

/// Counts and totals the columns of CSV text. Leaves by `empty` if it has no rows.
#[node(label = "Summarize CSV", icon = "table", category = "data", idempotent)]
fn summarize(data: SummarizeData) -> Result<Outcome> {
    let table = Table::read(&data.source)?;
    state::set(&data.output_key, &Report::new(&table, data.group_by.as_deref())?)?;
    Ok(if table.rows.is_empty() { Outcome::Empty } else { Outcome::Default })
}
