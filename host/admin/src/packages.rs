//! The packages that bodies import.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_base::{Result, refused};
use tenon_project::authoring::NewPackages;

use crate::tables::members;

const MAX_PACKAGES: usize = 50;
const MAX_PACKAGE_BYTES: usize = 200;
/// npm and pip read a name with such an ending as a file.
const ARCHIVES: [&str; 11] =
    [".tgz", ".tar", ".gz", ".zip", ".whl", ".bz2", ".tbz", ".xz", ".txz", ".lz", ".lzma"];

/// Packages by their registry, each as `tenon install` takes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Packages {
    /// From npm.
    pub npm: Vec<String>,
    /// From PyPI.
    pub python: Vec<String>,
    /// From Composer's repository.
    pub php: Vec<String>,
}

impl Packages {
    /// What the project's lists name. A list that cannot be read is empty here, and installing reports it.
    pub(crate) fn listed_in(root: &Path) -> Self {
        let read = |file| fs::read_to_string(root.join(file)).unwrap_or_default();
        let listed = |file, keys: [&str; 2], separator: char| {
            let manifest: Value = serde_json::from_str(&read(file)).unwrap_or_default();
            let entries = keys.iter().flat_map(|key| members(&manifest[key]));
            // An address may hold a login.
            let entry = |(name, version): (&str, &Value)| match version.as_str().filter(|it| is_version(it)) {
                Some(version) => format!("{name}{separator}{version}"),
                None => name.to_owned(),
            };
            entries.map(entry).collect()
        };
        let requirements = read("requirements.txt");
        let lines = requirements.lines().map(|line| line.split(['#', ';']).next().unwrap_or_default().trim());
        Self {
            npm: listed("package.json", ["dependencies", "devDependencies"], '@'),
            python: lines.filter(|line| is_python(line)).map(str::to_owned).collect(),
            php: listed("composer.json", ["require", "require-dev"], ':'),
        }
    }

    /// Says what installing does. A path, an address or an option is refused, since each could run a program.
    pub(crate) fn describe(&self, root: &Path) -> Result<Vec<String>> {
        let registries = [
            (&self.npm, is_npm as fn(&str) -> bool, "package.json", "npm", "zod or zod@4"),
            (&self.python, is_python, "requirements.txt", "pip", "pyyaml or pyyaml>=6"),
            (&self.php, is_php, "composer.json", "Composer", "twig/twig or twig/twig:^3"),
        ];
        let (count, mut sentences) = (self.npm.len() + self.python.len() + self.php.len(), Vec::new());
        if count > MAX_PACKAGES {
            return Err(
                refused!(Invalid, "that is more than {MAX_PACKAGES} packages"; "add fewer at a time"),
            );
        }
        for (new, is_valid, list, program, example) in registries {
            if let Some(stray) = new.iter().find(|it| it.len() > MAX_PACKAGE_BYTES || !is_valid(it)) {
                return Err(refused!(Denied,
                    "{stray:.80?} is not the name of a package in a registry"; "write one as in {example}"
                ));
            }
            sentences.extend(new.iter().map(|package| format!("Adds `{package}` to `{list}`.")));
            if !new.is_empty() || (count == 0 && root.join(list).exists()) {
                sentences.push(format!(
                    "Fetches and locks all in `{list}` with {program}. No package's script runs."
                ));
            }
        }
        if sentences.is_empty() {
            return Err(refused!(Invalid, "the project lists no packages"; "add one by its name"));
        }
        Ok(sentences)
    }
}

impl From<Packages> for NewPackages {
    fn from(Packages { npm, python, php }: Packages) -> Self {
        Self { npm, python, php }
    }
}

fn is_npm(text: &str) -> bool {
    let scoped = text.strip_prefix('@').and_then(|rest| rest.split_once('/'));
    let (scope, rest) = scoped.map_or((None, text), |(scope, rest)| (Some(scope), rest));
    let (name, version) = rest.split_once('@').unwrap_or((rest, ""));
    scope.is_none_or(is_name) && is_name(name) && is_version(version) && !is_archive(text)
}

fn is_python(text: &str) -> bool {
    let (name, rest) = text.split_at(text.find(['[', '<', '>', '=', '!', '~', ' ']).unwrap_or(text.len()));
    is_name(name)
        && !is_archive(name)
        && is_version(&rest.replace(['[', ']'], ""))
        && !rest.contains(" -")
        && !is_archive(text)
}

fn is_php(text: &str) -> bool {
    let (name, version) = text.split_once(':').unwrap_or((text, ""));
    name.split_once('/').is_some_and(|(vendor, name)| is_name(vendor) && is_name(name)) && is_version(version)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn is_version(text: &str) -> bool {
    !text.trim_start().starts_with('.')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || ".^~<>=!*|,+_- ".contains(c))
}

fn is_archive(text: &str) -> bool {
    ARCHIVES.iter().any(|ending| text.trim_end().to_ascii_lowercase().ends_with(ending))
}
