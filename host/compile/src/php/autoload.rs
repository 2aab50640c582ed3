//! Where the classes and functions of a project and its Composer packages are, read from Composer's data files.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_base::{Fault, fault};

use super::scan::scan_file;
use super::tokens::PhpToken::{Symbol, Text, Variable};
use super::tokens::tokens;
use crate::imports::{COMPOSER_INSTALLED, COMPOSER_PACKAGES, ProjectFiles};
use crate::install::composer::MANIFEST;

/// Composer's own folder, of which only `InstalledVersions` and its data are of use.
pub(super) const RUNTIME: &str = "vendor/composer";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Autoload {
    pub project: Package,
    pub packages: Vec<Package>,
    /// The packages that `composer.json` requires and `vendor/` lacks.
    pub not_installed: Vec<String>,
}

/// All paths are relative to the project.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Package {
    pub name: String,
    pub folder: String,
    pub is_dev: bool,
    /// Packages and extensions.
    pub requires: Vec<String>,
    /// The packages that it stands for, itself included.
    pub provides: Vec<String>,
    /// Pairs of a class name's prefix and a folder.
    pub psr4: Vec<(String, String)>,
    pub psr0: Vec<(String, String)>,
    pub classmap: BTreeMap<String, String>,
    /// The files that run before any of its classes is used.
    pub files: Vec<String>,
    /// The functions, constants and classes that `files` declare, in lower case.
    pub symbols: BTreeSet<String>,
}

impl Autoload {
    pub fn read(project: &ProjectFiles) -> Result<Self, Fault> {
        let manifest = read_json(project, MANIFEST, "correct it")?;
        let installed = read_json(project, COMPOSER_INSTALLED, "delete vendor/ and run `tenon install`")?;
        let mut own = Package::new(&manifest, String::new(), project);
        for path in strings(&manifest["autoload"]["classmap"]).filter_map(|path| join("", path)) {
            for file in own_files(project, &path).into_iter().filter(|file| is_php(file)) {
                let classes = scan_file(&project.read(&file).unwrap_or_default()).declared_classes;
                own.classmap.extend(classes.into_iter().map(|class| (class, file.clone())));
            }
        }

        // Composer 1 wrote a bare list.
        let listed = installed.get("packages").unwrap_or(&installed).as_array().into_iter().flatten();
        let mut packages: Vec<_> = listed.filter_map(|about| Package::installed(about, project)).collect();
        if !packages.is_empty() {
            packages.push(Package { folder: RUNTIME.into(), ..Package::default() });
        }
        let classmap = generated_classmap(project);
        for package in &mut packages {
            package.is_dev = strings(&installed["dev-package-names"]).any(|name| name == package.name);
            let within = classmap.iter().filter(|(_, file)| package.holds(file));
            package.classmap = within.cloned().collect();
        }
        let is_installed = |name: &String| packages.iter().any(|package| package.provides.contains(name));
        let missing = own.requires.iter().filter(|name| name.contains('/') && !is_installed(name));
        let not_installed = missing.filter(|name| !own.provides.contains(name)).cloned().collect();
        Ok(Self { project: own, packages, not_installed })
    }

    pub fn all(&self) -> impl Iterator<Item = &Package> {
        [&self.project].into_iter().chain(&self.packages)
    }
}

impl Package {
    fn installed(about: &Value, project: &ProjectFiles) -> Option<Self> {
        let name = about["name"].as_str()?;
        if about["type"] == "metapackage" {
            return Some(Self::new(about, format!("{COMPOSER_PACKAGES}/{name}"), project));
        }
        let folder = join(RUNTIME, about["install-path"].as_str().unwrap_or(&format!("../{name}")))?;
        let is_there = is_within(&folder, COMPOSER_PACKAGES) && project.real_path(&folder).is_some();
        is_there.then(|| Self::new(about, folder, project))
    }

    fn new(about: &Value, folder: String, project: &ProjectFiles) -> Self {
        let keys =
            |field: &str| about[field].as_object().into_iter().flatten().map(|(key, _)| key.to_lowercase());
        // A package's rules cannot lead out of it.
        let place = |path: &str| join(&folder, path).filter(|path| is_within(path, &folder));
        let rules = |kind: &str| {
            let prefixes = about["autoload"][kind].as_object().into_iter().flatten();
            let pairs =
                prefixes.flat_map(|(prefix, folders)| strings(folders).map(move |path| (prefix, path)));
            pairs.filter_map(|(prefix, path)| Some((prefix.clone(), place(path)?))).collect()
        };
        let name = about["name"].as_str().unwrap_or_default().to_lowercase();
        let mut package = Self {
            requires: keys("require").collect(),
            provides: keys("replace").chain(keys("provide")).chain([name.clone()]).collect(),
            psr4: rules("psr-4"),
            psr0: rules("psr-0"),
            files: strings(&about["autoload"]["files"]).filter_map(place).collect(),
            name,
            folder: folder.clone(),
            ..Self::default()
        };
        let (mut waiting, mut seen) = (package.files.clone(), BTreeSet::new());
        while let Some(file) = waiting.pop() {
            if is_within(&file, &folder) && is_php(&file) && seen.insert(file.clone()) {
                let scan = scan_file(&project.read(&file).unwrap_or_default());
                package.symbols.extend(scan.declared_symbols);
                package.symbols.extend(scan.declared_classes.iter().map(|class| class.to_lowercase()));
                let paths = scan.mentions.paths.iter().chain(&scan.mentions.includes);
                waiting.extend(paths.filter_map(|path| join(parent(&file), path)));
            }
        }
        package
    }

    /// Whether a path is in this installed package.
    pub fn holds(&self, path: &str) -> bool {
        is_within(path, &self.folder) && (self.folder != RUNTIME || parent(path) == RUNTIME)
    }

    /// The paths at which a class may be, in Composer's order. For a namespace, they are folders.
    pub fn candidates<'a>(&'a self, name: &'a str) -> impl Iterator<Item = String> + 'a {
        let ending = if name.ends_with('\\') { "" } else { ".php" };
        let psr4 = self.psr4.iter().filter_map(move |(prefix, folder)| {
            join(folder, &(name.strip_prefix(prefix)?.replace('\\', "/") + ending))
        });
        let psr0 = self.psr0.iter().filter(move |(prefix, _)| name.starts_with(prefix));
        let psr0 = psr0.filter_map(move |(_, folder)| {
            let (namespace, class) = name.rsplit_once('\\').unwrap_or(("", name));
            join(folder, &format!("{}/{}{ending}", namespace.replace('\\', "/"), class.replace('_', "/")))
        });
        self.classmap.get(name).cloned().into_iter().chain(psr4).chain(psr0)
    }
}

fn read_json(project: &ProjectFiles, path: &str, remedy: &str) -> Result<Value, Fault> {
    if project.real_path(path).is_none() {
        return Ok(Value::Null);
    }
    let parsed = project.read(path).and_then(|text| Ok(serde_json::from_slice(without_bom(&text))?));
    parsed.map_err(|cause| fault!(Compile, "cannot read {path}: {cause}"; "{remedy}"))
}

/// Composer has scanned the packages' `classmap` folders, and written lines of `'Class' => $vendorDir . '/path'`.
fn generated_classmap(project: &ProjectFiles) -> Vec<(String, String)> {
    let source = project.read(&format!("{RUNTIME}/autoload_classmap.php")).unwrap_or_default();
    let source = String::from_utf8_lossy(&source);
    let entry = |line: &str| match tokens(line)[..] {
        [Text(class), _, _, Variable, Symbol(b'.'), Text(path), ..] if line.contains("$vendorDir") => {
            Some((class.replace(r"\\", r"\"), join(COMPOSER_PACKAGES, path)?))
        }
        _ => None,
    };
    source.lines().filter_map(entry).collect()
}

/// The files at or below a path, apart from installed packages.
pub(super) fn own_files(project: &ProjectFiles, path: &str) -> Vec<String> {
    project.walk(path, &|path| path != COMPOSER_PACKAGES && !crate::imports::is_in_package(path))
}

/// A string, or the strings of a list.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

/// Follows `path` from `folder`, unless that leaves the project.
pub(super) fn join(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').unwrap_or_default().0
}

pub(super) fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty()
        || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(super) fn is_php(path: &str) -> bool {
    [".php", ".inc", ".phtml"].iter().any(|ending| path.ends_with(ending))
}

pub(super) fn without_bom(content: &[u8]) -> &[u8] {
    content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content)
}
