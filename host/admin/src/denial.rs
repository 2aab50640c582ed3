//! Reads the grant that a denial asks for out of its message, which is all that a journal keeps.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};
use tenon_package::SettingsEditor;

use crate::tables::members;

const MAX_LINE_BYTES: usize = 2000;

/// The grant that would have allowed what was denied. A guest can throw any text, so this is only a suggestion,
/// which goes through a preview as any change does.
#[derive(Clone, Debug, Serialize)]
pub struct Offer {
    /// The NAME of `[grants.NAME]`.
    pub name: String,
    /// What to add there.
    pub add: Value,
}

impl Offer {
    /// Returns `None` if the message suggests no grant.
    pub fn in_message(message: &str) -> Option<Self> {
        Self::of_line(message).or_else(|| Self::of_first_folder(message))
    }

    /// The sandbox itself refuses a guest that has no folder. It knows neither the guest's name, which the place
    /// of the error gives, nor a line to suggest. Reading is offered first, and a denied write then asks for more.
    fn of_first_folder(message: &str) -> Option<Self> {
        let (place, rest) = message.split_once("it may not use \"")?;
        let path = Path::new(rest.split_once("\", since it is granted no folder")?.0.trim_start_matches('/'));
        let file =
            place.rsplit(' ').find_map(|word| word.strip_prefix("tools/").or(word.strip_prefix("nodes/")))?;
        let folder = if path.extension().is_some() { path.parent()? } else { path };
        let folder = Some(folder.to_str()?).filter(|folder| !folder.is_empty()).unwrap_or(".");
        Some(Self { name: file.rsplit_once('.')?.0.to_owned(), add: json!({ "dirs": [folder] }) })
    }

    fn of_line(message: &str) -> Option<Self> {
        let (key, rest) = message.split_once(" under [grants.")?.1.split_once("] in tenon.toml: ")?;
        let line = rest.lines().next()?;
        let line = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        // The guest's language may add text after the line.
        let ends =
            line.match_indices([']', '}']).chain(line.match_indices("true")).map(|(at, end)| at + end.len());
        let settings = ends.into_iter().find_map(|end| {
            SettingsEditor::parse(&format!("[grants.{key:.300}]\n{}", &line[..end])).ok().map(|it| it.value())
        })?;
        let (name, add) = members(&settings["grants"]).next()?;
        Some(Self { name: name.to_owned(), add: add.clone() })
    }
}
