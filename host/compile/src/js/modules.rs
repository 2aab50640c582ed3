//! Joins the modules that a body needs into one script, for `prelude/modules.js`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::builtins;
use super::gather::{LINKS_FILE, ModuleLinks};
use super::resolve::{Resolution, package_of};
use super::translate::{ModuleRequest, Script, SyntaxError, translate_file};

/// The modules that a body needs.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct JoinedModules {
    /// An array with one function for each module.
    pub script: String,
    pub table: ModuleTable,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ModuleTable {
    modules: Vec<TableRow>,
    /// The module that each of the body's requests means, by the request's key.
    body_links: BTreeMap<String, usize>,
    /// The built-in modules that define globals, which run first.
    globals: BTreeSet<usize>,
    line_count: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TableRow {
    path: String,
    package: Option<String>,
    is_built_in: bool,
    is_es_module: bool,
    is_module_type: bool,
    /// The line of the script after which the module's own lines begin.
    start: usize,
    lines: Vec<[u32; 3]>,
    requests: Vec<ModuleRequest>,
    links: BTreeMap<String, usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum ModuleId {
    Imported {
        path: String,
        is_module_type: bool,
    },
    BuiltIn(String),
    /// A module that is made up of this CommonJS code.
    Generated(String),
}

struct Joiner<'a> {
    files: &'a BTreeMap<String, &'a [u8]>,
    links: ModuleLinks,
    ids: Vec<ModuleId>,
    indices: HashMap<ModuleId, usize>,
    joined: JoinedModules,
}

/// Joins the modules that `requests` lead to, and the built-in modules in `mentioned`.
pub(super) fn join(
    requests: &[ModuleRequest],
    mentioned: BTreeSet<&str>,
    files: &BTreeMap<String, &[u8]>,
) -> JoinedModules {
    let links =
        files.get(LINKS_FILE).and_then(|links| serde_json::from_slice(links).ok()).unwrap_or_default();
    let joined = JoinedModules { script: "[".to_owned(), ..JoinedModules::default() };
    let mut joiner = Joiner { files, links, ids: Vec::new(), indices: HashMap::new(), joined };
    joiner.add_globals(mentioned);
    let body = ModuleId::Imported { path: String::new(), is_module_type: false };
    joiner.joined.table.body_links = joiner.link(&body, requests);
    while let Some(id) = joiner.ids.get(joiner.joined.table.modules.len()).cloned() {
        joiner.append(&id);
    }
    joiner.joined.script.push(']');
    joiner.joined.table.line_count += 1;
    joiner.joined
}

impl Joiner<'_> {
    fn index_of(&mut self, id: ModuleId) -> usize {
        *self.indices.entry(id).or_insert_with_key(|id| {
            self.ids.push(id.clone());
            self.ids.len() - 1
        })
    }

    fn add_globals(&mut self, paths: BTreeSet<&str>) {
        for path in paths {
            let index = self.index_of(ModuleId::BuiltIn(path.to_owned()));
            self.joined.table.globals.insert(index);
        }
    }

    fn link(&mut self, importer: &ModuleId, requests: &[ModuleRequest]) -> BTreeMap<String, usize> {
        requests
            .iter()
            .map(|request| (request.key(), self.index_of(self.target(importer, request))))
            .collect()
    }

    fn target(&self, importer: &ModuleId, request: &ModuleRequest) -> ModuleId {
        let specifier = request.specifier.as_str();
        if let Some(name) = builtins::node_module(specifier) {
            // Packages import many modules that they never call here, so only a call fails.
            let stub = || ModuleId::Generated(format!("module.exports = __tenon.stub({});", json!(name)));
            return builtins::file_of_node_module(name).map_or_else(stub, ModuleId::BuiltIn);
        }
        match importer {
            ModuleId::Imported { path, .. } => {
                match self.links.0.get(path).and_then(|it| it.get(&request.key())) {
                    Some(Resolution::File { path, is_module_type }) => {
                        ModuleId::Imported { path: path.clone(), is_module_type: *is_module_type }
                    }
                    Some(Resolution::Omitted) => ModuleId::Generated(String::new()),
                    Some(Resolution::Missing { cause, remedy }) => missing(&format!("{cause}; {remedy}")),
                    None => missing(&format!(
                        "a submission cannot import `{specifier}`; use only built-in modules, or send a plugin"
                    )),
                }
            }
            _ if specifier == "tenon:prelude" => {
                ModuleId::Generated("module.exports = __tenon.prelude;".to_owned())
            }
            ModuleId::BuiltIn(path) | ModuleId::Generated(path) => {
                ModuleId::BuiltIn(builtins::resolve(path, specifier))
            }
        }
    }

    fn append(&mut self, id: &ModuleId) {
        let mut row =
            TableRow { start: self.joined.table.line_count + 1, is_built_in: true, ..TableRow::default() };
        let script = match id {
            ModuleId::Imported { path, is_module_type } => {
                let text = String::from_utf8_lossy(self.files.get(path).copied().unwrap_or_default());
                self.add_globals(if path.ends_with(".json") {
                    BTreeSet::new()
                } else {
                    builtins::mentioned_in(&text)
                });
                (row.path, row.package) = (path.clone(), package_of(path).map(str::to_owned));
                // TypeScript has the bundlers' rule for a default import, whatever its package says.
                (row.is_built_in, row.is_module_type) = (false, *is_module_type && !path.ends_with("ts"));
                translate_file(path, &text)
            }
            ModuleId::BuiltIn(path) => {
                row.path.clone_from(path);
                let absent = SyntaxError { message: format!("Tenon lacks its file {path}"), line: 1 };
                let script = builtins::source(path).ok_or(absent).and_then(|text| translate_file(path, text));
                let words = script.iter().flat_map(|script| &script.free_variables);
                self.add_globals(builtins::defining(words.map(String::as_str)));
                script
            }
            ModuleId::Generated(code) => Ok(Script { code: code.clone(), ..Script::default() }),
        };
        let script = script.unwrap_or_else(|SyntaxError { message, line }| {
            let code = format!(
                "{}throw new SyntaxError({});",
                "\n".repeat(line.max(1) as usize - 1),
                json!(message)
            );
            Script { code, ..Script::default() }
        });
        // A module may declare the names of the outer function again.
        let opening = match (script.is_es_module, script.has_top_level_await) {
            (true, true) => "async function () { 'use strict';",
            (true, false) => "function () { 'use strict';",
            (false, _) => "function (module, exports) {",
        };
        let (header, code) = (&script.header, &script.code);
        writeln!(
            self.joined.script,
            "(__tenon, require, host, __filename, __dirname) => {opening} {header}\n{code}\n}},"
        )
        .expect("writing to a string does not fail");
        self.joined.table.line_count += code.matches('\n').count() + 3;
        let links = self.link(id, &script.requests);
        let Script { lines, requests, is_es_module, .. } = script;
        self.joined.table.modules.push(TableRow { is_es_module, lines, requests, links, ..row });
    }
}

fn missing(message: &str) -> ModuleId {
    ModuleId::Generated(format!(
        "throw Object.assign(new Error({}), {{ code: 'MODULE_NOT_FOUND' }});",
        json!(message)
    ))
}
