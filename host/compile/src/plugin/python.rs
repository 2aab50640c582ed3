//! Plugins in Python: componentize-py, on wheels that were fetched before.

use std::fs;
use std::path::{Path, PathBuf};

use tenon_base::Fault;

use super::folder::{self, SourceTexts};
use super::{Compiled, PluginBuild};
use crate::install::pip::{self, REQUIREMENTS};
use crate::python::{OUTPUT, PythonToolchain};

pub(super) const TEMPLATE: (&str, SourceTexts) = (
    include_str!("../../templates/python/plugin.py"),
    &[
        (REQUIREMENTS, include_str!("../../templates/python/requirements.txt")),
        ("pyproject.toml", include_str!("../../templates/python/pyproject.toml.in")),
    ],
);

pub(super) async fn build(build: &PluginBuild) -> Result<Compiled, Fault> {
    let file = build.folder.join(REQUIREMENTS);
    let requirements =
        pip::requirements(&if file.exists() { folder::read_text(&file)? } else { String::new() })?;
    let toolchain = PythonToolchain::find().await?;
    let packages = install(&toolchain.python, &requirements, &build.build_dir).await?;
    let componentize = toolchain.plugin(build.scratch.path(), &build.folder, "plugin", &[packages])?;
    let warnings = build.compile(componentize).await?.stderr;
    Ok(Compiled { component: folder::read(&build.scratch.path().join(OUTPUT))?, warnings })
}

/// Installs the packages if the requirements have changed, and returns their folder.
async fn install(python: &Path, requirements: &[String], build_dir: &Path) -> Result<PathBuf, Fault> {
    let (packages, wanted) = (build_dir.join("packages"), requirements.join("\n"));
    let installed = packages.join(REQUIREMENTS);
    if fs::read_to_string(&installed).is_ok_and(|installed| installed == wanted) {
        return Ok(packages);
    }
    // The folder may not exist, and pip reports any leftover that is in its way.
    let _ = fs::remove_dir_all(&packages);
    if !requirements.is_empty() {
        pip::fetch(Some(python), requirements, &packages).await?;
    }
    folder::write(&installed, &wanted).map(|()| packages)
}
