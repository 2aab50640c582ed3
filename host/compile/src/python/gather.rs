//! Gathers the files that a body may import: modules of `lib/`, and whole installed distributions.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use tenon_base::{Fault, fault};

use super::scan::imported_modules;
use crate::blocking;
use crate::imports::{self, ImportedFiles, Imports, PYTHON_PACKAGES, ProjectFiles};

/// The folder of the project's own modules.
pub(super) const LIB: &str = "lib";

/// A cached gathering holds only for the rules that made it.
const RULES: [&str; 2] = [include_str!("gather.rs"), include_str!("scan.rs")];
/// Files with these endings are for compilers and type checkers.
const NEVER_READ: [&str; 9] = [".a", ".c", ".cpp", ".h", ".pxd", ".pxi", ".pyc", ".pyi", ".pyx"];
/// In `lib/` itself, files with these endings are not data. They belong to bodies that import them.
const SOURCES: [&str; 7] = [".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"];

pub(crate) async fn imports(body: &str, project: &ProjectFiles) -> Result<Imports, Fault> {
    let names = top_level(imported_modules(body));
    if names.is_empty() || [LIB, PYTHON_PACKAGES].iter().all(|folder| project.real_path(folder).is_none()) {
        return Ok(Imports::default());
    }
    let (key, gatherer) = (json!([RULES, names]).to_string(), Gatherer::new(project));
    imports::cached(&key, project, blocking(move || gatherer.gather(names))).await
}

struct Gatherer {
    project: ProjectFiles,
    files: ImportedFiles,
}

/// An installed wheel.
struct Distribution {
    /// Its name, as [`normalized`] gives it.
    name: String,
    /// Its files, relative to [`PYTHON_PACKAGES`].
    paths: Vec<String>,
}

impl Gatherer {
    fn new(project: &ProjectFiles) -> Self {
        Self { project: project.clone(), files: ImportedFiles::new() }
    }

    fn gather(mut self, names: BTreeSet<String>) -> Result<ImportedFiles, Fault> {
        let installed = self.project.list(PYTHON_PACKAGES);
        let installed_modules: BTreeSet<_> = installed.iter().map(|entry| module_of(entry)).collect();
        let (own, wanted) = self.gather_lib(names)?;
        if let Some(name) = own.iter().find(|name| installed_modules.contains(name.as_str())) {
            return Err(fault!(Compile,
                "`{name}` is both a module in {LIB}/ and an installed package"; "rename the one in {LIB}/"
            ));
        }
        if wanted.iter().any(|name| installed_modules.contains(name.as_str())) {
            let folders = installed.iter().filter(|entry| entry.ends_with(".dist-info"));
            let distributions = folders.map(|folder| self.distribution(folder)).collect::<Result<_, _>>()?;
            self.gather_packages(distributions, wanted)?;
        }
        Ok(self.files)
    }

    /// Follows the imports through `lib/`. Returns the modules that are there, and the names that are not.
    fn gather_lib(&mut self, names: BTreeSet<String>) -> Result<(BTreeSet<String>, BTreeSet<String>), Fault> {
        let (mut own, mut others, mut waiting) = (BTreeSet::new(), BTreeSet::new(), Vec::from_iter(names));
        let mut by_module = BTreeMap::<String, Vec<String>>::new();
        for entry in self.project.list(LIB) {
            let paths = by_module.entry(module_of(&entry).to_owned()).or_default();
            paths.extend(self.project.walk(&format!("{LIB}/{entry}"), &|path| !is_never_read(path)));
        }
        let is_python = |path: &String| path.ends_with(".py");
        while let Some(name) = waiting.pop() {
            match by_module.get(&name).filter(|paths| paths.iter().any(is_python)) {
                Some(paths) if own.insert(name.clone()) => {
                    for path in paths.iter().filter(|path| is_python(path)) {
                        waiting
                            .extend(top_level(imported_modules(&String::from_utf8_lossy(self.add(path)?))));
                    }
                }
                Some(_) => {}
                None => _ = others.insert(name),
            }
        }
        // A module may read any data file, except one within a package that the body does not import.
        for (name, paths) in by_module.iter().filter(|_| !own.is_empty()) {
            let is_package = paths.iter().any(|path| is_python(path) && path.matches('/').count() > 1);
            for path in paths.iter().filter(|path| !is_python(path)) {
                let is_data = !is_package && !SOURCES.iter().any(|ending| path.ends_with(ending));
                if is_data || (is_package && own.contains(name)) {
                    self.add(path)?;
                }
            }
        }
        Ok((own, others))
    }

    /// Adds the distributions that have these modules, and those that they require or import in turn.
    fn gather_packages(
        &mut self,
        mut left: Vec<Distribution>,
        mut modules: BTreeSet<String>,
    ) -> Result<(), Fault> {
        let mut required = BTreeSet::new();
        while let Some(at) = left.iter().position(|each| {
            required.contains(&each.name)
                || each
                    .paths
                    .iter()
                    .any(|path| !path.contains(".dist-info/") && modules.contains(module_of(path)))
        }) {
            for path in left.swap_remove(at).paths {
                let full = format!("{PYTHON_PACKAGES}/{path}");
                // An empty file lets the engine say that the module is native, where no pure one replaces it.
                if path.ends_with(".so") || path.contains(".so.") {
                    self.files.insert(full, Vec::new());
                    continue;
                }
                let content = self.add(&full)?;
                if path.ends_with(".dist-info/METADATA") {
                    let text = String::from_utf8_lossy(content);
                    required.extend(
                        text.lines().filter_map(|line| line.strip_prefix("Requires-Dist:")).map(normalized),
                    );
                } else if path.ends_with(".py") && !path.contains("/tests/") {
                    modules.extend(top_level(imported_modules(&String::from_utf8_lossy(content))));
                }
            }
        }
        Ok(())
    }

    /// `folder` is named `NAME-VERSION.dist-info`. Its `RECORD` has a path, a hash and a size on each line.
    fn distribution(&self, folder: &str) -> Result<Distribution, Fault> {
        let record = self.read(&format!("{PYTHON_PACKAGES}/{folder}/RECORD"))?;
        let record = String::from_utf8_lossy(&record);
        let paths = record.lines().filter_map(|line| Some(line.rsplitn(3, ',').nth(2)?.trim_matches('"')));
        let paths = paths.filter(|path| !path.starts_with(['.', '/']) && !is_never_read(path));
        let name = normalized(folder.split('-').next().unwrap_or_default());
        Ok(Distribution { name, paths: paths.map(String::from).collect() })
    }

    fn add(&mut self, path: &str) -> Result<&[u8], Fault> {
        let content = self.read(path)?;
        Ok(self.files.entry(path.to_owned()).or_insert(content))
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, Fault> {
        let remedy = match imports::is_in_package(path) {
            true => "run `tenon install`, or import a smaller package",
            false => "move the file out of lib/",
        };
        let real = self.project.real_path(path);
        if path.starts_with(PYTHON_PACKAGES) && real.is_some_and(|real| !imports::is_in_package(&real)) {
            return Err(fault!(Compile, "{path} is a link to a file of the project"; "run `tenon install`"));
        }
        self.project.read(path).map_err(|cause| fault!(Compile, "cannot import {path}: {cause}"; "{remedy}"))
    }
}

/// A distribution's name in the form that installers compare, from a text that begins with it.
pub(crate) fn normalized(text: &str) -> String {
    let name =
        text.trim_start().split(|each: char| !each.is_ascii_alphanumeric() && !"-_.".contains(each)).next();
    let words: Vec<_> =
        name.unwrap_or_default().split(['-', '_', '.']).filter(|word| !word.is_empty()).collect();
    words.join("-").to_ascii_lowercase()
}

/// The top-level module of a path or a dotted name.
fn module_of(path: &str) -> &str {
    path.split(['/', '.']).next().unwrap_or_default()
}

fn top_level(names: Vec<String>) -> BTreeSet<String> {
    names.iter().map(|name| module_of(name).to_owned()).collect()
}

fn is_never_read(path: &str) -> bool {
    NEVER_READ.iter().any(|ending| path.ends_with(ending))
}
