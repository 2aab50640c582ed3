//! Gathers the files that a body may load: those of the project that it reaches, and whole Composer packages.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::json;
use tenon_base::{Fault, fault};
use tenon_graph::Document;

use super::autoload::{Autoload, Package, RUNTIME, is_php, is_within, join, own_files, parent, without_bom};
use super::plan::{LoadPlan, PACKAGES_PLAN, PROJECT_PLAN};
use super::scan::{Mentions, Scan, scan_body, scan_file};
use crate::blocking;
use crate::imports::{self, COMPOSER_INSTALLED, COMPOSER_PACKAGES, ImportedFiles, Imports, ProjectFiles};
use crate::install::composer::MANIFEST;

/// A cached gathering holds only for the rules that made it.
const RULES: [&str; 5] = [
    include_str!("plan.rs"),
    include_str!("gather.rs"),
    include_str!("autoload.rs"),
    include_str!("scan.rs"),
    include_str!("tokens.rs"),
];
/// These folders at the top of a package are left out, unless its autoload rules name them.
const NEVER_READ: [&str; 7] = ["doc", "docs", "examples", "test", "tests", "Tests", "vendor"];
/// Laravel's own facades need a running application, so Tenon's stand-ins keep these names.
const FACADES: &str = r"Illuminate\Support\Facades\";
/// Laravel's short names, in lower case, with the classes behind them. A package that has one replaces its stand-in.
const LARAVEL_NAMES: [(&str, &str); 5] = [
    ("now", r"Carbon\Carbon"),
    ("today", r"Carbon\Carbon"),
    (r"illuminate\support\carbon", r"Carbon\Carbon"),
    ("str", r"Illuminate\Support\Str"),
    ("arr", r"Illuminate\Support\Arr"),
];
/// Output classes are here, and any code of the project may use them.
const SCHEMAS: &str = "schemas";
/// This class of Studio's finds a schema by a name that is known only in the call.
const SCHEMA_RESOLVER: &str =
    r"DigitalElvis\NeuronAIStudio\Runtime\StructuredOutput\StructuredOutputResolver";
/// Classes beyond this many are compiled by the call that uses them.
const MAX_PRELOADED: usize = 1500;

/// `folder` holds the body's file.
pub(crate) async fn imports(body: &str, folder: &str, project: &ProjectFiles) -> Result<Imports, Fault> {
    let Scan { mut mentions, declared_classes, .. } = scan_body(body);
    add_laravel_classes(&mut mentions);
    let autoload = cached_autoload(project).await?;
    let is_known = |name: &String| {
        name == SCHEMA_RESOLVER
            || autoload.all().any(|package| package.candidates(name).next().is_some())
            || (!declared_classes.contains(name) && namesakes(project, folder, name).next().is_some())
    };
    // Only the names that can lead somewhere are in the key, so that most edits gather nothing anew.
    mentions.classes.retain(|name| {
        let may_be_missing = name.contains('\\') && !name.starts_with(r"Tenon\");
        is_known(name) || (may_be_missing && !autoload.not_installed.is_empty())
    });
    mentions.symbols.retain(|name| autoload.all().any(|package| package.symbols.contains(name)));
    let Mentions { classes, symbols, paths, includes } = &mentions;
    if [classes, symbols, paths, includes].iter().all(|names| names.is_empty()) {
        return Ok(Imports::default());
    }
    let key = json!([RULES, folder, mentions, declared_classes]).to_string();
    let (files, folder) = (project.clone(), folder.to_owned());
    let gather = move || PhpGatherer::new(&files, &autoload, declared_classes).gather(mentions, folder);
    imports::cached(&key, project, async { blocking(gather).await }).await
}

fn add_laravel_classes(mentions: &mut Mentions) {
    let meant = LARAVEL_NAMES.iter().filter(|(name, _)| mentions.symbols.contains(*name));
    mentions.classes.extend(meant.map(|(_, class)| (*class).to_owned()));
}

async fn cached_autoload(project: &ProjectFiles) -> Result<Autoload, Fault> {
    if [MANIFEST, COMPOSER_INSTALLED].iter().all(|path| project.real_path(path).is_none()) {
        return Ok(Autoload::default());
    }
    let files = project.clone();
    let read = move || Ok([("autoload".into(), json!(Autoload::read(&files)?).to_string().into())].into());
    let cached = imports::cached(&json!(RULES).to_string(), project, async { blocking(read).await }).await?;
    let autoload = cached.files()?.pop_first().and_then(|(_, text)| serde_json::from_slice(text).ok());
    autoload.map_or_else(|| Autoload::read(project), Ok)
}

/// The files that are named after a class, beside the code in `folder` or among the schemas.
fn namesakes(project: &ProjectFiles, folder: &str, class: &str) -> impl Iterator<Item = String> {
    let name = class.rsplit('\\').next().filter(|name| name.starts_with(char::is_uppercase));
    let paths = [folder, SCHEMAS].map(|folder| join(folder, &format!("{}.php", name?)));
    paths.into_iter().flatten().filter(|path| project.real_path(path).is_some())
}

struct PhpGatherer<'a> {
    project: &'a ProjectFiles,
    autoload: &'a Autoload,
    files: ImportedFiles,
    /// The packages that are gathered, each after those that it requires.
    packages: Vec<&'a Package>,
    /// The files whose mentions are yet to be followed. The project's own come first.
    waiting: VecDeque<String>,
    scanned: BTreeSet<String>,
    /// The classes that the body declares itself.
    declared: BTreeSet<String>,
    /// The names that were looked up by Composer's rules.
    seen_classes: BTreeSet<String>,
    /// The classes that were found by the name of their file, with that file.
    by_file_name: BTreeMap<String, String>,
    /// The classes that were found, with their files.
    reached: BTreeMap<String, String>,
    /// The files that the project's code names by their path.
    named: BTreeSet<String>,
    uses_project: bool,
}

impl<'a> PhpGatherer<'a> {
    fn new(project: &'a ProjectFiles, autoload: &'a Autoload, declared: BTreeSet<String>) -> Self {
        Self {
            project,
            autoload,
            files: ImportedFiles::new(),
            packages: Vec::new(),
            waiting: VecDeque::new(),
            scanned: BTreeSet::new(),
            declared,
            seen_classes: BTreeSet::new(),
            by_file_name: BTreeMap::new(),
            reached: BTreeMap::new(),
            named: BTreeSet::new(),
            uses_project: false,
        }
    }

    fn gather(mut self, mentions: Mentions, folder: String) -> Result<ImportedFiles, Fault> {
        self.follow(&mentions, &folder, true)?;
        while let Some(path) = self.waiting.pop_front() {
            let mut mentions = scan_file(&self.files[&path]).mentions;
            let is_own = !is_within(&path, COMPOSER_PACKAGES);
            if is_own {
                add_laravel_classes(&mut mentions);
            }
            self.follow(&mentions, parent(&path), is_own)?;
        }
        // A file that the code requires itself would declare its class twice.
        self.reached.retain(|_, file| !self.named.contains(file));
        let (of_packages, own): (BTreeMap<_, _>, _) =
            self.reached.into_iter().partition(|(_, file)| is_within(file, COMPOSER_PACKAGES));
        if !self.packages.is_empty() {
            self.files.insert(PACKAGES_PLAN.into(), LoadPlan::new(&self.packages, of_packages).to_json());
        }
        let mut plan = LoadPlan::new(self.uses_project.then_some(&self.autoload.project).as_slice(), own);
        plan.classmap.retain(|_, file| self.files.contains_key(file));
        plan.classmap.extend(self.by_file_name);
        plan.extensions.clear();
        plan.folder = Some(folder);
        plan.not_installed.clone_from(&self.autoload.not_installed);
        // A path from `__DIR__` must lead to the same place whether or not its file exists.
        if !self.files.is_empty() || !plan.not_installed.is_empty() || !mentions.paths.is_empty() {
            self.files.insert(PROJECT_PLAN.into(), plan.to_json());
        }
        Ok(self.files)
    }

    /// Follows what some code in `folder` mentions. The code of a package leads only to packages.
    fn follow(&mut self, mentions: &Mentions, folder: &str, is_own: bool) -> Result<(), Fault> {
        let autoload = self.autoload;
        let visible =
            autoload.all().filter(|package| is_own || !(package.is_dev || package.folder.is_empty()));
        let visible = Vec::from_iter(visible);
        for class in mentions.classes.iter().filter(|class| !class.starts_with(FACADES)) {
            if self.declared.contains(class) {
                continue;
            }
            if self.seen_classes.insert(class.clone()) {
                self.follow_class(class, &visible)?;
                if is_own && class == SCHEMA_RESOLVER {
                    self.add_schemas()?;
                }
            }
            if is_own && !self.reached.contains_key(class) {
                self.follow_namesake(class, folder)?;
            }
        }
        for package in visible.iter().filter(|package| !package.symbols.is_disjoint(&mentions.symbols)) {
            self.add_package(package)?;
        }
        let includes = mentions.includes.iter().flat_map(|path| [join("", path), join(folder, path)]);
        for path in mentions.paths.iter().map(|path| join(folder, path)).chain(includes).flatten() {
            if is_own {
                self.add_named(path)?;
            } else if is_within(&path, COMPOSER_PACKAGES) {
                self.enqueue(&path);
            }
        }
        Ok(())
    }

    fn follow_class(&mut self, name: &str, visible: &[&'a Package]) -> Result<(), Fault> {
        for package in visible {
            let is_there = |path: &String| !path.is_empty() && self.project.real_path(path).is_some();
            let Some(path) = package.candidates(name).find(is_there) else { continue };
            self.add_package(package)?;
            if package.folder.is_empty() {
                // A namespace leads to a folder, whose other files the code has not named.
                let files = own_files(self.project, &path);
                let mut classes = files.iter().filter(|file| is_php(file) || **file == path);
                classes.try_for_each(|file| self.add_own(file))?;
            }
            if !name.ends_with('\\') {
                if self.reached.len() < MAX_PRELOADED || package.folder.is_empty() {
                    self.enqueue(&path);
                    self.reached.insert(name.to_owned(), path);
                }
                break;
            }
        }
        Ok(())
    }

    /// Finds a class that no rule of Composer's leads to, so that a project needs no `composer.json`.
    fn follow_namesake(&mut self, class: &str, folder: &str) -> Result<(), Fault> {
        for path in namesakes(self.project, folder, class) {
            let classes = scan_file(&self.read(&path, "correct the file")?).declared_classes;
            if classes.contains(class) {
                self.reached.insert(class.to_owned(), path.clone());
                return self.add_classes(&path, classes);
            }
        }
        Ok(())
    }

    fn add_classes(&mut self, path: &str, classes: BTreeSet<String>) -> Result<(), Fault> {
        self.by_file_name.extend(classes.into_iter().map(|class| (class, path.to_owned())));
        self.add_own(path)
    }

    /// Adds every output class, and every other schema as JSON.
    fn add_schemas(&mut self) -> Result<(), Fault> {
        for path in own_files(self.project, SCHEMAS).iter().filter(|path| parent(path) == SCHEMAS) {
            let content = self.read(path, "correct the file")?;
            match path.rsplit_once('.') {
                Some((_, "php")) => self.add_classes(path, scan_file(&content).declared_classes)?,
                // `tenon check` reports a schema that cannot be parsed.
                Some((stem, "json" | "yaml" | "yml")) => {
                    if let Ok(schema) = Document::parse(path, &String::from_utf8_lossy(&content)) {
                        self.files.insert(format!("{stem}.json"), schema.value().to_string().into());
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Adds a file or a folder that the project's code names.
    fn add_named(&mut self, path: String) -> Result<(), Fault> {
        if format!("/{path}").ends_with("/vendor/autoload.php") {
            self.files.insert(path, b"<?php // Tenon has set up autoloading already.\n".into());
        } else if let Some(package) = self.autoload.packages.iter().find(|package| package.holds(&path)) {
            self.add_package(package)?;
            self.enqueue(&path);
            self.named.insert(path);
        } else if !path.is_empty() {
            for file in own_files(self.project, &path) {
                self.add_own(&file)?;
                self.named.insert(file);
            }
        }
        Ok(())
    }

    fn add_own(&mut self, path: &str) -> Result<(), Fault> {
        self.add(path, "keep it apart from the files that the body names with `__DIR__` or `require`")?;
        self.enqueue(path);
        Ok(())
    }

    /// Adds a package with those that it requires. Of the project, this adds only the files that run first.
    fn add_package(&mut self, package: &'a Package) -> Result<(), Fault> {
        if !package.folder.is_empty() {
            return self.add_installed(package, &mut Vec::new());
        }
        self.uses_project = true;
        package.files.iter().try_for_each(|file| self.add_own(file))
    }

    /// `dependents` are on their way in, and end a cycle of requirements.
    fn add_installed(
        &mut self,
        package: &'a Package,
        dependents: &mut Vec<&'a Package>,
    ) -> Result<(), Fault> {
        if self.packages.iter().chain(&*dependents).any(|other| other.folder == package.folder) {
            return Ok(());
        }
        dependents.push(package);
        for other in &self.autoload.packages {
            if other.provides.iter().any(|name| package.requires.contains(name)) {
                self.add_installed(other, dependents)?;
            }
        }
        self.packages.push(package);
        let remedy = "delete vendor/ and run `tenon install`, or use a smaller package";
        for path in self.project.walk(&package.folder, &|path| is_needed(package, path)) {
            if self.project.real_path(&path).is_some_and(|real| !is_within(&real, COMPOSER_PACKAGES)) {
                return Err(fault!(Compile,
                    "{path} is a link to a file of the project"; "delete vendor/ and run `tenon install`"
                ));
            }
            self.add(&path, remedy)?;
        }
        package.files.iter().for_each(|file| self.enqueue(file));
        Ok(())
    }

    fn add(&mut self, path: &str, remedy: &str) -> Result<(), Fault> {
        if !self.files.contains_key(path) {
            let content = self.read(path, remedy)?;
            // PHP would print the mark, and then refuse the file's `namespace`.
            self.files
                .insert(path.to_owned(), if is_php(path) { without_bom(&content).into() } else { content });
        }
        Ok(())
    }

    fn read(&self, path: &str, remedy: &str) -> Result<Vec<u8>, Fault> {
        self.project.read(path).map_err(|cause| fault!(Compile, "cannot import {path}: {cause}"; "{remedy}"))
    }

    fn enqueue(&mut self, path: &str) {
        if is_php(path) && self.files.contains_key(path) && self.scanned.insert(path.to_owned()) {
            match is_within(path, COMPOSER_PACKAGES) {
                true => self.waiting.push_back(path.to_owned()),
                false => self.waiting.push_front(path.to_owned()),
            }
        }
    }
}

/// Whether a file or a folder of a package can be of use at run time.
fn is_needed(package: &Package, path: &str) -> bool {
    let name = path[package.folder.len()..].trim_start_matches('/');
    if package.folder == RUNTIME {
        return ["", "InstalledVersions.php", "installed.php"].contains(&name);
    }
    let folders = package.psr4.iter().chain(&package.psr0).map(|(_, folder)| folder);
    let mut autoloaded = folders.chain(package.classmap.values()).chain(&package.files);
    let is_manual = name.ends_with(".md") && !name.contains('/');
    !is_manual && (!NEVER_READ.contains(&name) || autoloaded.any(|each| is_within(each, path)))
}
