//! Explains a mistake in `tenon.toml` in the operator's words, and not in the parser's.

use tenon_base::Problem;
use tenon_graph::{pasting_help, suggest};

use super::{Config, FILE};

const UNKNOWN: &str = "unknown field";
const MOVE_UP: &str = "move it above the first [table] of the file";
const KEYS_OF_AN_HTTP_ENTRY: [&str; 7] = ["url", "methods", "headers", "query", "path", "auth", "rate"];

/// `message` is the parser's, about the line that begins at the byte `start` of the file `text`.
pub(super) fn explain(message: &str, text: &str, start: usize) -> Problem {
    if let Some(name) = top_level_key_in_table(text, start) {
        return misplaced(name, MOVE_UP);
    }
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    if let Some((name, known)) = quoted.split_first().filter(|_| message.starts_with(UNKNOWN)) {
        return unknown_setting(name, known);
    }
    if let Some((found, form)) = wrong_type(message) {
        return Problem::in_file(FILE, format!("this setting cannot be {found}"), format!("write {form}"));
    }
    let (cause, remedy) = message.split_once("; ").unwrap_or((message, "correct this line"));
    let pasted = pasting_help(text).filter(|_| text.parse::<toml::Table>().is_err());
    Problem::in_file(FILE, cause, pasted.as_deref().unwrap_or(remedy))
}

/// How to give a value to `{{var.NAME}}` or `{{env.NAME}}`.
pub fn how_to_set(reference: &str) -> String {
    match reference.trim_matches(['{', '}']).split_once('.').unwrap_or_default() {
        ("var", name) => format!("store it with `tenon var set {name}`"),
        (_, name) => format!("set the environment variable {name}"),
    }
}

fn unknown_setting(name: &str, known: &[&str]) -> Problem {
    let is_grant = known.contains(&"http") && known.contains(&"dirs");
    if is_grant && KEYS_OF_AN_HTTP_ENTRY.contains(&name) {
        misplaced(
            name,
            &format!("put it in an entry of `http`, as in http = [{{ url = \"…\", {name} = … }}]"),
        )
    } else if belongs_to_no_table(name) {
        misplaced(name, MOVE_UP)
    } else {
        Problem::in_file(FILE, format!("there is no setting `{name}`"), suggest(name, known))
    }
}

fn misplaced(name: &str, remedy: &str) -> Problem {
    Problem::in_file(FILE, format!("`{name}` does not belong in this table"), remedy)
}

/// The key of a line that is inside a table but belongs at the top of the file. A table with free names, such
/// as `[plugins]`, accepts the key, so the parser complains only about the value.
fn top_level_key_in_table(text: &str, start: usize) -> Option<&str> {
    let (before, rest) = text.split_at_checked(start)?;
    let line = rest.lines().next()?;
    let name = line.split_once('=')?.0.trim();
    let is_in_table = before.lines().any(|line| line.trim_start().starts_with('['));
    (is_in_table && belongs_to_no_table(name) && toml::from_str::<Config>(line).is_ok()).then_some(name)
}

/// Whether the top of the file has this key, and as something other than a table.
fn belongs_to_no_table(name: &str) -> bool {
    toml::from_str::<Config>(&format!("[{name}]")).is_err_and(|error| wrong_type(error.message()).is_some())
}

/// Extracts from the parser's message what was found, and the form that was expected.
fn wrong_type(message: &str) -> Option<(String, &str)> {
    let mismatch = message.strip_prefix("invalid type: ").or(message.strip_prefix("invalid value: "))?;
    let (found, wanted) = mismatch.trim_end().rsplit_once(", expected ")?;
    let is_number = found.starts_with("integer") || found.starts_with("floating point");
    let wants_table = wanted == "a map" || wanted.starts_with("struct ");
    let found = match found {
        // Text where a table or a list belongs may be a key, as in `headers = "Bearer KEY"`.
        _ if found.starts_with("string ") && (wants_table || wanted == "a sequence") => "text".to_owned(),
        "sequence" => "a list".to_owned(),
        "map" => "a table".to_owned(),
        // A number where text belongs may be a password. The parser wants "any value" in place of a huge one.
        _ if is_number && matches!(wanted, "a string" | "any value") => {
            return Some(("a number".to_owned(), "text in quotes"));
        }
        other => format!("the {other}"),
    };
    let form = match wanted {
        "a sequence" => "a list, in square brackets",
        "a boolean" => "true or false, without quotes",
        "a string" => "text in quotes",
        "u32" | "u64" | "usize" => "a whole number, without quotes or a unit",
        "f32" | "f64" => "a number, without quotes or a unit",
        _ if wanted.starts_with("a nonzero") => "a whole number from 1 up, without quotes or a unit",
        _ if wants_table => "a table: its [name] on a line, with `key = value` lines below",
        other => other,
    };
    Some((found, form))
}
