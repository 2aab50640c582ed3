//! What the engine is told about a body's imports, besides their files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::autoload::Package;

/// The archive holds a [`LoadPlan`] at each of these paths, which are hidden and so no imported file's.
pub(super) const PACKAGES_PLAN: &str = "vendor/.plan.json";
pub(super) const PROJECT_PLAN: &str = ".plan.json";

/// How to load the packages or the project's own files. `imports.php` follows it. It is a stored format.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct LoadPlan {
    psr4: Vec<(String, String)>,
    psr0: Vec<(String, String)>,
    pub classmap: BTreeMap<String, String>,
    /// The files to run first, in order.
    pub files: Vec<String>,
    /// The classes to load before the snapshot, with their files.
    pub preload: BTreeMap<String, String>,
    /// The extensions that each package requires.
    pub extensions: BTreeMap<String, Vec<String>>,
    pub not_installed: Vec<String>,
    /// The body's `__DIR__`.
    pub folder: Option<String>,
}

impl LoadPlan {
    pub fn new(packages: &[&Package], preload: BTreeMap<String, String>) -> Self {
        let mut plan = Self { preload, ..Self::default() };
        for package in packages {
            plan.psr4.extend(package.psr4.clone());
            plan.psr0.extend(package.psr0.clone());
            plan.classmap.extend(package.classmap.clone());
            plan.files.extend(package.files.clone());
            let extensions = package.requires.iter().filter_map(|name| name.strip_prefix("ext-"));
            let is_polyfilled =
                |name: &&str| packages.iter().any(|other| other.provides.contains(&format!("ext-{name}")));
            let extensions = extensions.filter(|name| !is_polyfilled(name)).map(String::from).collect();
            plan.extensions.insert(package.name.clone(), extensions);
        }
        plan
    }

    pub fn to_json(&self) -> Vec<u8> {
        json!(self).to_string().into()
    }
}
