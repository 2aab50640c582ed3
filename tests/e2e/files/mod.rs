//! Files as values: between attachments, guests, models and the user.

mod access;
mod folders;
mod guests;
mod models;
mod serving;

use std::fs;

use crate::agents::fixture::Fixture;
use crate::sandbox::files_under;

/// A tool that returns its file in capitals.
const SHOUT: (&str, &str) = (
    "tools/shout.yaml",
    "input_schema: {type: object, properties: {file: {type: object, format: file}}}
body: |
  const file = await files.read(input.file ?? context.get('attachments.0'));
  return new File([(await file.text()).toUpperCase()], `loud/${file.name}`);",
);

fn read(fixture: &Fixture, file: &str) -> String {
    fs::read_to_string(fixture.project.path().join(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
}

/// The files of the local store that hold this text.
fn copies_of(fixture: &Fixture, text: &str) -> usize {
    let contents = files_under(&fixture.project.path().join(".tenon")).into_iter().flat_map(fs::read);
    contents.filter(|bytes| String::from_utf8_lossy(bytes).contains(text)).count()
}
