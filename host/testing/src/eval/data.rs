//! Data sets in JSON Lines or CSV.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};
use tenon_base::{Problem, digest};
use tenon_graph::{MAX_DEPTH, check_depth, parse_json, text_of};

const MAX_ROWS: usize = 100_000;
const JSON_SUFFIX: &str = ":json";

pub(super) type RowFields = Map<String, Value>;

/// One case of a data set.
pub(super) struct Row {
    pub line: usize,
    /// Its `id`, or else one that is made from its content, so that adding rows changes no other's.
    pub id: String,
    pub digest: String,
    pub fields: RowFields,
}

/// A line, what is wrong on it, and the remedy.
type RowError = (usize, String, &'static str);

pub(super) fn read_rows(file: &str, text: &str) -> Result<Vec<Row>, Box<Problem>> {
    let text = text.trim_start_matches('\u{feff}');
    let rows = match file.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
        "csv" => read_csv(text),
        "jsonl" | "ndjson" => read_json_lines(text),
        _ => Err((0, "this is not a data set".to_owned(), "give a .jsonl or a .csv file")),
    };
    let located = |(line, message, help): RowError| {
        let problem = Problem::in_file(file, message, help);
        Box::new(if line == 0 { problem } else { problem.at_line(text, line) })
    };
    rows.and_then(identify).map_err(located)
}

pub(crate) fn check_rows(file: &str, text: &str) -> tenon_base::Result<()> {
    read_rows(file, text).map(drop).map_err(|problem| (*problem).into())
}

fn read_json_lines(text: &str) -> Result<Vec<(usize, RowFields)>, RowError> {
    let read = |(line, json): (usize, &str)| {
        let wrong = |cause: String| (line, cause, "write one JSON object on each line");
        let value: Value =
            parse_json(json).map_err(|cause| wrong(cause.to_string().replace("line 1 ", "")))?;
        check_depth(&value, 2).map_err(|fault| wrong(fault.to_string()))?;
        match value {
            Value::Object(fields) => Ok((line, fields)),
            _ => Err(wrong("this is not an object".to_owned())),
        }
    };
    (1..).zip(text.lines()).filter(|(_, json)| !json.trim().is_empty()).map(read).collect()
}

fn read_csv(text: &str) -> Result<Vec<(usize, RowFields)>, RowError> {
    // Spreadsheets write a semicolon where the comma is the decimal mark.
    let delimiter = text.lines().next().and_then(|header| header.bytes().find(|byte| b",;\t".contains(byte)));
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter.unwrap_or(b','))
        .flexible(true)
        .from_reader(text.as_bytes());
    let malformed = |cause: csv::Error| (0, cause.to_string(), "save it as CSV in UTF-8");
    let titles =
        Vec::from_iter(reader.headers().map_err(malformed)?.iter().map(|title| title.trim().to_owned()));
    let mut seen = HashSet::new();
    let mut named = titles.iter().filter(|title| !title.is_empty());
    if let Some(title) = named.find(|title| !seen.insert(*title) || title.split('.').count() > MAX_DEPTH / 2)
    {
        return Err((
            1,
            format!("the column `{title}` is there twice, or is nested too deeply"),
            "rename it",
        ));
    }
    let (mut rows, mut counted, mut line) = (Vec::new(), 0, 1);
    for record in reader.records() {
        let record = record.map_err(malformed)?;
        // The reader's own position lies before the line ends that it skipped.
        let before = record.position().map_or(counted, |position| position.byte() as usize);
        let start = text.len() - text[before..].trim_start_matches(['\r', '\n']).len();
        (line, counted) = (line + text[counted..start].matches('\n').count(), start);
        // Spreadsheets also write the rows and columns that were once used, and are now empty.
        if record.iter().all(|cell| cell.trim().is_empty()) {
            continue;
        }
        if record.len() != titles.len() {
            let message = format!("the row has {} cells, and the header has {}", record.len(), titles.len());
            return Err((line, message, "put a cell in double quotes if it holds the separator"));
        }
        let mut fields = RowFields::new();
        for (title, cell) in titles.iter().zip(&record).filter(|(title, _)| !title.is_empty()) {
            insert_cell(&mut fields, title, cell).map_err(|(message, help)| (line, message, help))?;
        }
        rows.push((line, fields));
    }
    Ok(rows)
}

fn insert_cell(fields: &mut RowFields, title: &str, cell: &str) -> Result<(), (String, &'static str)> {
    let (path, value) = match title.strip_suffix(JSON_SUFFIX) {
        Some(_) if cell.trim().is_empty() => return Ok(()),
        Some(path) => {
            let wrong = |cause| (format!("the cell of `{title}` is not JSON: {cause}"), "correct it");
            (path, parse_json(cell).map_err(wrong)?)
        }
        None => (title, cell.into()),
    };
    let (mut keys, mut object) = (path.split('.'), fields);
    let last = keys.next_back().unwrap_or_default();
    let clash = || (format!("the column `{title}` overlaps another"), "rename one");
    for key in keys {
        object = object.entry(key).or_insert(json!({})).as_object_mut().ok_or_else(clash)?;
    }
    object.insert(last.to_owned(), value).map_or(Ok(()), |_| Err(clash()))
}

fn identify(rows: Vec<(usize, RowFields)>) -> Result<Vec<Row>, RowError> {
    if !(1..=MAX_ROWS).contains(&rows.len()) {
        return Err((0, format!("the data set has {} rows", rows.len()), "give from 1 to 100,000"));
    }
    let mut counts = HashMap::new();
    let identified = |(line, fields): (usize, RowFields)| {
        let mut content = Value::Object(fields.clone());
        content.sort_all_objects();
        let digest = digest(content.to_string())[..12].to_owned();
        let given = fields.get("id").map(|id| text_of(id).into_owned()).filter(|id| !id.is_empty());
        let id = given.clone().unwrap_or_else(|| digest.clone());
        match *counts.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => Ok(Row { line, id, digest, fields }),
            _ if given.is_some() => {
                Err((line, format!("an earlier row has the id `{id}` too"), "give each its own"))
            }
            // Counted as two cases, it would make a difference look surer than it is.
            _ => Err((
                line,
                "an earlier row is the same".to_owned(),
                "remove it; to run cases again, set `repeats`",
            )),
        }
    };
    rows.into_iter().map(identified).collect()
}
