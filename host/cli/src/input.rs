//! Reading what the user gives: JSON arguments, files and answers on the terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read};

use serde_json::{Map, Value};
use tenon::Result;
use tenon_base::refused;

const MAX_INPUT_BYTES: u64 = 256 << 20;

/// The text of a file, or of stdin for `-`.
pub fn text(path: &str) -> Result<String> {
    let read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        match io::read_to_string(source.take(MAX_INPUT_BYTES + 1))? {
            text if text.len() as u64 > MAX_INPUT_BYTES => Err(io::Error::other("it is larger than 256 MB")),
            text if text.starts_with('\u{feff}') => Ok(text.trim_start_matches('\u{feff}').to_owned()),
            text => Ok(text),
        }
    };
    read().map_err(|cause| refused!(Invalid, "cannot read {path}: {cause}"; "give a readable file in UTF-8"))
}

/// Parses an argument as JSON, or reads JSON from `@FILE`.
pub fn json(argument: &str, what: &str) -> Result<Value> {
    let parsed = match argument.strip_prefix('@') {
        Some(path) => tenon::parse_json(&text(path)?),
        None => tenon::parse_json(argument),
    };
    parsed.map_err(|cause| {
        refused!(
            Invalid, "{what} is not JSON: {cause}"; "write it as in '{{\"key\": \"value\"}}', or as @FILE"
        )
    })
}

pub fn object(argument: &str, what: &str) -> Result<Map<String, Value>> {
    match json(argument, what)? {
        Value::Object(object) => Ok(object),
        _ => Err(refused!(Invalid, "{what} must be an object"; "put the value under a key")),
    }
}

pub fn state(argument: Option<&str>) -> Result<Map<String, Value>> {
    object(argument.unwrap_or("{}"), "the state")
}

/// Whether a person is at the terminal to answer questions.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Like [`try_line`], but prints any error and returns `None`.
pub async fn line(prompt: &str) -> Option<String> {
    try_line(prompt).await.map_err(crate::view::error).ok()?
}

/// One line from stdin; `None` after Ctrl-D or Ctrl-C.
pub async fn try_line(prompt: &str) -> Result<Option<String>> {
    anstream::eprint!("{prompt}");
    let reading = tokio::task::spawn_blocking(|| io::stdin().lines().next());
    let line = tokio::select! {
        line = reading => line.ok().flatten(),
        _ = tokio::signal::ctrl_c() => None,
    };
    if line.is_none() && !prompt.is_empty() {
        anstream::eprintln!();
    }
    line.transpose()
        .map_err(|cause| refused!(Invalid, "cannot read the next line: {cause}"; "give text in UTF-8"))
}
