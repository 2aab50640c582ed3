//! Profiles: `tenon.NAME.toml`, laid over `tenon.toml`.
//!
//! The two texts are joined, so that one number says in which file and where a setting is.

use std::fs;
use std::path::Path;

use tenon_base::{Problem, Result, refused};
use tenon_graph::suggest;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::FILE;

pub const PROFILE_VARIABLE: &str = "TENON_PROFILE";
const MAX_NAME_BYTES: usize = 32;

/// Where a profile's text begins in the joined text.
#[derive(Clone)]
pub(super) struct Overlay {
    pub profile: String,
    pub start: usize,
}

pub fn profile_file(profile: &str) -> String {
    format!("tenon.{profile}.toml")
}

/// Whether a path in the project is `tenon.toml` or a profile.
pub fn is_settings_file(file: &str) -> bool {
    file == FILE || profile_of(file).is_some()
}

/// The names of the project's profiles, in order.
pub fn profiles_in(root: &Path) -> Vec<String> {
    let files = fs::read_dir(root).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        files.filter_map(|file| profile_of(file.file_name().to_str()?).map(str::to_owned)).collect();
    names.sort();
    names
}

/// The name must match the file's letter by letter, because runs keep it and some file systems ignore case.
pub fn check_profile(root: &Path, profile: &str) -> Result<()> {
    if !is_name(profile) {
        return Err(refused!(Invalid,
            "`{profile:.80}` cannot name a profile"; "use up to {MAX_NAME_BYTES} letters, digits, `_` and `-`"
        ));
    }
    let (known, file) = (profiles_in(root), profile_file(profile));
    match &known[..] {
        known if known.iter().any(|name| name == profile) => Ok(()),
        [] => Err(refused!(Invalid, "there is no profile `{profile}`"; "write {file} beside {FILE}")),
        known => Err(refused!(Invalid, "there is no profile `{profile}`"; "{}", suggest(profile, known))),
    }
}

fn profile_of(file: &str) -> Option<&str> {
    file.strip_prefix("tenon.")?.strip_suffix(".toml").filter(|name| is_name(name))
}

fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// The text of each file. The profile's is padded, so that its positions are those of the joined text.
pub(super) fn split<'a>(joined: &'a str, overlay: Option<&Overlay>) -> (&'a str, String) {
    match overlay {
        Some(Overlay { start, .. }) => (&joined[..*start], " ".repeat(*start) + &joined[*start..]),
        None => (joined, String::new()),
    }
}

/// The name and the text of the file that holds this byte of the joined text, and the byte's position there.
pub(super) fn locate<'a>(
    joined: &'a str,
    overlay: Option<&Overlay>,
    offset: usize,
) -> (String, &'a str, usize) {
    match overlay {
        Some(Overlay { profile, start }) if offset >= *start => {
            (profile_file(profile), &joined[*start..], offset - start)
        }
        _ => (FILE.to_owned(), &joined[..overlay.map_or(joined.len(), |overlay| overlay.start)], offset),
    }
}

pub(super) fn place(problem: Problem, joined: &str, overlay: Option<&Overlay>, offset: usize) -> Problem {
    let (file, text, offset) = locate(joined, overlay, offset);
    Problem { file, ..problem }.at_offset(text, offset)
}

/// An error is a message and the byte that it concerns.
pub(super) fn lay_over<'a>(base: &mut DeTable<'a>, profile: DeTable<'a>) -> Result<(), (String, usize)> {
    if let Some((key, _)) = profile.get_key_value("plugins") {
        let message = "all profiles have the same plugins, which tenon.lock pins; move this to tenon.toml";
        return Err((message.to_owned(), key.span().start));
    }
    merge(base, profile);
    Ok(())
}

/// Tables merge key by key, `false` removes a table, and any other value replaces what was there.
fn merge<'a>(base: &mut DeTable<'a>, upper: DeTable<'a>) {
    for (key, value) in upper {
        let span = value.span();
        match (base.get_mut(&key).map(Spanned::get_mut), value.into_inner()) {
            (Some(DeValue::Table(lower)), DeValue::Table(upper)) => merge(lower, upper),
            (Some(DeValue::Table(_)), DeValue::Boolean(false)) => drop(base.remove(&key)),
            (_, value) => {
                // The old key would point into the other file.
                base.remove(&key);
                base.insert(key, Spanned::new(span, value));
            }
        }
    }
}
