//! Plugins in Python: componentize-py, on pure wheels that were fetched before.

use std::fs;
use std::path::{Path, PathBuf};

use tenon_base::{Fault, fault};

use super::folder::{self, Files};
use super::{Build, Compiled};
use crate::compile_fault;
use crate::programs::{on_path, output_of, unconfined};
use crate::python::{OUTPUT, PythonToolchain};

pub(super) const TEMPLATE: (&str, Files) = (
    include_str!("../../templates/python/plugin.py"),
    &[
        (REQUIREMENTS, include_str!("../../templates/python/requirements.txt")),
        ("pyproject.toml", include_str!("../../templates/python/pyproject.toml.in")),
    ],
);

const REQUIREMENTS: &str = "requirements.txt";
const PIP_OPTIONS: &[&str] = &[
    // Installing anything but a wheel runs its code.
    "--only-binary=:all:",
    // The Python that componentize-py embeds, which loads no machine code.
    "--python-version=3.14",
    "--implementation=py",
    "--platform=any",
    "--abi=none",
    "--no-compile",
    "--no-input",
    "--disable-pip-version-check",
    "--quiet",
];

pub(super) async fn build(build: &Build) -> Result<Compiled, Fault> {
    let requirements = requirements(&build.folder.join(REQUIREMENTS))?;
    let toolchain = PythonToolchain::find().await?;
    let packages = install(&toolchain.python, &requirements, &build.build_dir).await?;
    let componentize = toolchain.plugin(build.scratch.path(), &build.folder, "plugin", &[packages])?;
    let warnings = build.compile(componentize).await?.stderr;
    Ok(Compiled { component: folder::read(&build.scratch.path().join(OUTPUT))?, warnings })
}

/// Reads plain requirements. pip never sees the file, whose options could run code or leak variables.
fn requirements(file: &Path) -> Result<Vec<String>, Fault> {
    let text = if file.exists() { folder::read_text(file)? } else { String::new() };
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default().trim());
    let checked = |(number, line): (usize, &str)| {
        let is_plain = line.starts_with(|c: char| c.is_ascii_alphanumeric())
            && line.chars().all(|c| c.is_ascii_alphanumeric() || " ._-+,[]()<>=!~*;'\"".contains(c));
        let wrong = || {
            compile_fault(format!(
                "{REQUIREMENTS}:{number}: give only a package's name and version, as in `jmespath==1.1.0`"
            ))
        };
        is_plain.then(|| line.to_owned()).ok_or_else(wrong)
    };
    (1..).zip(lines).filter(|(_, line)| !line.is_empty()).map(checked).collect()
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
        let mut pip = pip(python).await?;
        pip.arg("install").args(PIP_OPTIONS).arg("--target").arg(&packages).args(requirements);
        let remedy = "each needs a wheel of pure Python, and pip must reach its index";
        output_of(&mut pip)
            .await
            .map_err(|cause| fault!(Config, "cannot fetch packages: {cause}"; "{remedy}"))?;
    }
    folder::write(&installed, &wanted).map(|()| packages)
}

/// Finds a pip. The environments that pipx and uv make have none, so `python3` is tried too.
async fn pip(python: &Path) -> Result<tokio::process::Command, Fault> {
    for python in [python.to_owned()].into_iter().chain(on_path("python3".as_ref())) {
        let pip = || {
            let mut command = unconfined(&python);
            command.args(["-m", "pip"]);
            command
        };
        if output_of(pip().arg("--version")).await.is_ok() {
            return Ok(pip());
        }
    }
    Err(fault!(Config, "{REQUIREMENTS} needs pip"; "install it with `apt install python3-pip`"))
}
