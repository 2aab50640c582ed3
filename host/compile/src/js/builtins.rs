//! The modules that Tenon supplies: Node's modules, and the web's larger APIs.
//!
//! A body's snapshot holds only the modules that it imports or mentions, so other bodies pay nothing for them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use super::engine;

/// The prefix by which the files of `wasm-rquickjs` import each other.
const UPSTREAM_PREFIX: &str = "__wasm_rquickjs_builtin/";

/// The modules that each word needs, since they define it as a global or a method.
static BY_WORD: LazyLock<HashMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let table: BTreeMap<&str, Vec<&str>> =
        serde_json::from_str(source("globals.json").expect("it is built in")).expect("globals.json is valid");
    let mut by_word = HashMap::<_, Vec<_>>::new();
    for (path, words) in table {
        words.into_iter().for_each(|word| by_word.entry(word).or_default().push(path));
    }
    by_word
});

/// The text of a built-in file. `path` is within `builtins/`, or begins with `upstream/` for a file of
/// `wasm-rquickjs`.
pub(super) fn source(path: &str) -> Option<&'static str> {
    engine::BUILT_INS
        .binary_search_by_key(&path, |(path, _)| path)
        .ok()
        .map(|index| engine::BUILT_INS[index].1)
}

/// The name of the Node.js module that a specifier means, whether or not Tenon has that module.
pub(super) fn node_module(specifier: &str) -> Option<&str> {
    let is_bare_name = || nodejs_built_in_modules::is_nodejs_builtin_module(specifier);
    specifier.strip_prefix("node:").or_else(|| is_bare_name().then_some(specifier))
}

/// The file of a Node.js module, if Tenon has that module.
pub(super) fn file_of_node_module(name: &str) -> Option<String> {
    Some(format!("node/{name}.js")).filter(|path| source(path).is_some())
}

/// The names of the Node.js modules that Tenon has.
pub(super) fn node_modules() -> impl Iterator<Item = &'static str> {
    let names =
        engine::BUILT_INS.iter().filter_map(|(path, _)| path.strip_prefix("node/")?.strip_suffix(".js"));
    names.filter(|name| nodejs_built_in_modules::is_nodejs_builtin_module(name))
}

/// Every word that brings in a module, in order.
pub(super) fn words() -> Vec<&'static str> {
    BY_WORD.keys().copied().collect::<BTreeSet<_>>().into_iter().collect()
}

/// The file that a built-in file means by a specifier that names no Node.js module.
pub(super) fn resolve(importer: &str, specifier: &str) -> String {
    if let Some(path) = specifier.strip_prefix("vendor:") {
        return format!("upstream/{path}");
    }
    let mut parts: Vec<_> = importer.split('/').collect();
    parts.pop();
    if !specifier.starts_with('.') {
        parts = vec!["upstream"];
    }
    for part in specifier.trim_start_matches(UPSTREAM_PREFIX).split('/') {
        match part {
            "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    let path = format!("{}.js", parts.join("/").trim_end_matches(".js"));
    // A file in `vendor/` replaces the file of the same name for the other files of `wasm-rquickjs`.
    let replacement = path.strip_prefix("upstream/").map(|name| format!("vendor/{name}"));
    replacement.filter(|path| source(path).is_some()).unwrap_or(path)
}

/// The modules that define any of these words.
pub(super) fn defining<'a>(words: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'static str> {
    words.into_iter().filter_map(|word| BY_WORD.get(word)).flatten().copied().collect()
}

/// The modules that define a word of this text. Strings count, because code may look a global up by name.
pub(super) fn mentioned_in(text: &str) -> BTreeSet<&'static str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_' && letter != '$');
    let ignored = (!may_read_message_body(text)).then_some("body");
    defining(words.filter(|word| Some(*word) != ignored))
}

/// Whether `body` may mean a response's stream. It usually means an option of `fetch` or a field of the input, and
/// streams in the snapshot would slow those calls down.
fn may_read_message_body(text: &str) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| text.contains(part));
    let reads = || has(&[".body", "\"body\"", "'body'", "`body`"]);
    let destructures = || has(&["} =", "}=", "} of", "}) =", "})=", "}) {", "}){"]);
    has(&["import", "export", "require"])
        || (has(&["fetch", "Request", "Response"]) && (reads() || destructures()))
}
