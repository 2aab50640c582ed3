//! Spelling tools' names as every provider accepts them.

use std::borrow::Cow;

use tenon_graph::is_name_character;

use crate::ToolDeclaration;

const MAX_NAME_BYTES: usize = 64;

/// The name under which a model sees a tool, such as `csv_parse` for `csv/parse`.
pub fn outgoing<'a>(name: &'a str, tools: &[ToolDeclaration]) -> Cow<'a, str> {
    let plain = respell(name);
    let collides = || tools.iter().any(|tool| tool.name != name && respell(&tool.name) == plain);
    if plain.len() <= MAX_NAME_BYTES && (plain == name || !collides()) {
        return plain;
    }
    let suffix = format!("_{:08x}", fingerprint([name]) as u32);
    (plain[..plain.len().min(MAX_NAME_BYTES - suffix.len())].to_owned() + &suffix).into()
}

/// The tool that a model means by a name; the name itself if it is none that was offered.
pub(crate) fn incoming(name: String, tools: &[ToolDeclaration]) -> String {
    tools.iter().find(|tool| outgoing(&tool.name, tools) == name).map_or(name, |tool| tool.name.clone())
}

fn respell(name: &str) -> Cow<'_, str> {
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if starts_well && name.chars().all(is_name_character) {
        return name.into();
    }
    let lead = if starts_well { "" } else { "_" };
    (lead.to_owned() + &name.replace(|character| !is_name_character(character), "_")).into()
}

/// FNV-1a. Stored messages hold its results, which rules out the standard library's unstable hash.
pub(crate) fn fingerprint<'a>(texts: impl IntoIterator<Item = &'a str>) -> u64 {
    let bytes = texts.into_iter().flat_map(|text| text.bytes().chain([0xff]));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
