//! All terminal output. Text from definitions, guests and servers passes through [`escape_controls`] first.

pub mod eval;
mod open_pauses;
pub mod outcome;
pub mod plugin;
pub mod problems;
pub mod progress;
pub mod test;
pub mod trace;

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use tracing::Level;

use crate::logging;

const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const GOOD: Style = AnsiColor::Green.on_default();
const STRONG: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();

/// Escapes control characters, so that the text cannot control a terminal.
fn escape_controls(text: &str) -> Cow<'_, str> {
    let is_control_or_bidi = |c: char| tenon::is_control_or_bidi(c) && c != '\n' && c != '\t';
    if !text.contains(is_control_or_bidi) {
        return text.into();
    }
    let spell = |c: char| if is_control_or_bidi(c) { c.escape_unicode().to_string() } else { c.to_string() };
    text.replace("\r\n", "\n").chars().map(spell).collect::<String>().into()
}

/// The start of a text, on one line.
fn brief(text: &str, max_chars: usize) -> String {
    escape_controls(&tenon::abridged(text, max_chars)).replace('\n', "\\n")
}

/// Ignores write errors, since a reader that exits early, as `head` does, must not fail a run.
fn write_line(mut stream: impl Write, text: &str) {
    let _ = stream.write_all([text, if text.ends_with('\n') { "" } else { "\n" }].concat().as_bytes());
}

fn print_styled(text: &str) {
    write_line(anstream::stdout().lock(), text);
}

fn diagnose(text: &str) {
    write_line(anstream::stderr().lock(), text);
}

/// Prints a result. It is escaped on a terminal, and unchanged in a pipe.
pub fn print_text(text: &str) {
    if !text.is_empty() {
        write_line(
            io::stdout().lock(),
            &if io::stdout().is_terminal() { escape_controls(text) } else { text.into() },
        );
    }
}

/// Prints part of a result at once, with no line end.
fn print_piece(text: &str) {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { escape_controls(text) } else { text.into() };
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}

pub fn print_json(value: &impl Serialize) {
    print_text(&serde_json::to_string(value).expect("results have only text keys"));
}

pub fn print_json_beside(bar: &indicatif::ProgressBar, value: &impl Serialize) {
    if io::stdout().is_terminal() { bar.suspend(|| print_json(value)) } else { print_json(value) }
}

pub fn note(text: impl Display) {
    tell(Level::INFO, &text.to_string());
}

pub fn error(text: impl Display) {
    tell(Level::ERROR, &text.to_string());
}

pub fn warning(text: impl Display) {
    tell(Level::WARN, &text.to_string());
}

fn tell(level: Level, text: &str) {
    match level {
        _ if logging::takes_notes() => logging::write(level, "tenon", text, Default::default()),
        Level::INFO => diagnose(&escape_controls(text)),
        _ => log_entry(level, None, text),
    }
}

/// `origin` is the entry's time and target, if those are shown.
pub fn log_entry(level: Level, origin: Option<(String, &str)>, text: &str) {
    let (style, label) = match level {
        Level::ERROR => (ERROR, "error"),
        Level::WARN => (WARNING, "warning"),
        Level::INFO => (GOOD, "info"),
        _ => (FAINT, "debug"),
    };
    let origin = origin.map(|(time, target)| format!("{FAINT}{time} {target}{FAINT:#} ")).unwrap_or_default();
    diagnose(&format!("{origin}{style}{label}:{style:#} {}", escape_controls(text)));
}

/// Prints a line of JSON that is already escaped.
pub fn log_line(json: &str) {
    write_line(io::stderr().lock(), json);
}

pub fn table<const N: usize>(header: [&str; N], rows: Vec<[String; N]>, if_empty: &str) {
    if rows.is_empty() {
        return note(if_empty);
    }
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| brief(cell, 200))).collect();
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).fold(header[column].len(), usize::max)
    };
    let widths: Vec<_> = (0..N).map(width).collect();
    let line = |cells: [&str; N]| {
        let padded = cells.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}"));
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    print_styled(&format!("{STRONG}{}{STRONG:#}", line(header)));
    rows.iter().for_each(|row| print_styled(&line(row.each_ref().map(String::as_str))));
}

/// Quotes a word for a shell.
pub fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_./:@".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn local_time(microseconds: u64) -> String {
    let instant = jiff::Timestamp::from_microsecond(microseconds.cast_signed()).unwrap_or_default();
    instant.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
