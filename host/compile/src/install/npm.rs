//! Installs npm's packages, for a project or a plugin.

use std::fs;
use std::path::Path;

use tenon_base::{Fault, fault};

use crate::imports::NPM_PACKAGES;
use crate::programs::{on_path, output_of, unconfined};

const NPM_OPTIONS: &[&str] = &[
    "--ignore-scripts",
    // npm runs the `prepare` script of a package that it clones, so it gets no git.
    "--git=false",
    // npm before version 11 also runs that script for a package in a folder, so npm gets no shell.
    "--script-shell=/usr/bin/true",
    "--install-links=false",
    "--include=dev",
    "--include=optional",
    "--omit-lockfile-registry-resolved",
    "--no-audit",
    "--no-fund",
    "--loglevel=error",
];

/// Adds `new` to the `package.json` in `folder`, installs what that lists, and writes `package-lock.json`.
pub(crate) async fn install(folder: &Path, new: &[String]) -> Result<(), Fault> {
    let npm = on_path("npm".as_ref()).ok_or_else(
        || fault!(Config, "fetching JS packages needs npm"; "install it with `apt install npm`"),
    )?;
    let mut install = unconfined(&npm);
    install
        .arg("install")
        .args(NPM_OPTIONS)
        .arg("--prefix")
        .arg(folder)
        .arg("--")
        .args(new)
        .current_dir(folder);
    let remedy = "check package.json; a package from git takes your own `npm install`";
    output_of(&mut install)
        .await
        .map_err(|cause| fault!(Config, "cannot fetch packages: {cause}"; "{remedy}"))?;
    let packages = folder.join(NPM_PACKAGES);
    fs::create_dir_all(&packages)
        .and_then(|()| fs::write(packages.join(".gitignore"), "*\n"))
        .map_err(|cause| fault!(Config, "cannot write in {}: {cause}", packages.display(); "let this user write there"))
}
