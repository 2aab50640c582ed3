//! Installs Composer's packages, resolved for the PHP that bodies run on.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tenon_base::{Fault, fault};

use crate::imports::COMPOSER_PACKAGES;
use crate::programs::{on_path, output_of, unconfined};

pub(crate) const MANIFEST: &str = "composer.json";
pub(super) const LOCK: &str = "composer.lock";

/// The engine's version of PHP, and its extensions. A test holds both to what the engine reports.
const VERSION: &str = "8.4.27";
const EXTENSIONS: &str =
    "bcmath core ctype date filter hash json mbstring pcre random reflection spl standard tokenizer";

/// This machine's extensions do not matter, and [`check_extensions`] holds the result to the engine's.
const RESOLVE: [&str; 4] =
    ["--no-install", "--with-all-dependencies", "--ignore-platform-req=ext-*", "--ignore-platform-req=lib-*"];
const FETCH: [&str; 3] = ["install", "--ignore-platform-reqs", "--no-progress"];

/// Whether Composer has something to fetch or to remove. Tenon itself follows `autoload`.
pub(super) fn has_packages(root: &Path) -> bool {
    let (manifest, lock) = (read_json(root, MANIFEST), read_json(root, LOCK));
    let is_broken = root.join(MANIFEST).exists() && !manifest.is_object();
    // A name without a slash is PHP itself, or an extension.
    let requires =
        |key: &str| manifest[key].as_object().is_some_and(|all| all.keys().any(|name| name.contains('/')));
    let locks = |key: &str| manifest.is_object() && lock[key].get(0).is_some();
    is_broken || requires("require") || requires("require-dev") || locks("packages") || locks("packages-dev")
}

/// Adds `new` to `composer.json`, installs what that lists, and writes the lock. A failure changes neither file.
pub(super) async fn install(root: &Path, new: &[String]) -> Result<(), Fault> {
    let saved = [MANIFEST, LOCK].map(|name| (root.join(name), fs::read(root.join(name))));
    let installed = resolve_and_fetch(root, new).await;
    for (path, content) in saved.into_iter().filter(|_| installed.is_err()) {
        match content {
            Ok(content) => _ = fs::write(path, content),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => _ = fs::remove_file(path),
            Err(_) => {}
        }
    }
    installed
}

async fn resolve_and_fetch(root: &Path, new: &[String]) -> Result<(), Fault> {
    let program = on_path("composer".as_ref()).ok_or_else(
        || fault!(Config, "fetching PHP packages needs Composer"; "install it with `apt install composer`"),
    )?;
    let composer = Composer { program, root };
    let failed = |cause| fault!(Config, "cannot fetch packages: {cause}"; "check the names and versions in {MANIFEST}");
    let unwritable =
        |cause| fault!(Config, "cannot write in {}: {cause}", root.display(); "let this user write there");
    if !root.join(MANIFEST).exists() {
        fs::write(root.join(MANIFEST), "{\n}\n").map_err(unwritable)?;
    }
    if !new.is_empty() {
        composer.resolve("require", new).await.map_err(failed)?;
    } else if !root.join(LOCK).exists() {
        composer.resolve("update", &[]).await.map_err(failed)?;
    }
    check_extensions(root)?;
    if let Err(cause) = composer.run(&FETCH, &[]).await {
        // Composer names the requirements that were edited since the lock. The other versions stay.
        let edited = cause.split(" package \"").skip(1).filter_map(|rest| Some(rest.split_once("\" is ")?.0));
        let edited = Vec::from_iter(edited.map(String::from));
        if edited.is_empty() {
            return Err(failed(cause));
        }
        composer.resolve("update", &edited).await.map_err(failed)?;
        check_extensions(root)?;
        composer.run(&FETCH, &[]).await.map_err(failed)?;
    }
    fs::write(root.join(COMPOSER_PACKAGES).join(".gitignore"), "*\n").map_err(unwritable)
}

struct Composer<'a> {
    program: PathBuf,
    root: &'a Path,
}

impl Composer<'_> {
    /// Writes the lock, and fetches nothing.
    async fn resolve(&self, verb: &str, names: &[String]) -> Result<String, String> {
        // With the version in this file, the author's own `composer update` also picks what the engine runs.
        if read_json(self.root, MANIFEST)["config"]["platform"]["php"].is_null() {
            self.run(&["config", "platform.php", VERSION], &[]).await?;
        }
        self.run(&[&[verb], &RESOLVE[..]].concat(), names).await
    }

    async fn run(&self, arguments: &[&str], names: &[String]) -> Result<String, String> {
        let mut command = unconfined(&self.program);
        command.args(arguments).args(["--no-scripts", "--no-plugins", "--no-interaction", "--no-ansi", "--"]);
        command.args(names).current_dir(self.root).env_remove("COMPOSER").env("COMPOSER_NO_AUDIT", "1");
        // A package in a folder is copied, because a body's imports follow no link out of `vendor/`.
        command.env("COMPOSER_MIRROR_PATH_REPOS", "1").env("COMPOSER_VENDOR_DIR", COMPOSER_PACKAGES);
        output_of(&mut command).await
    }
}

/// Development packages, such as PHPUnit, run outside Tenon and may need any extension.
fn check_extensions(root: &Path) -> Result<(), Fault> {
    let (manifest, lock) = (&read_json(root, MANIFEST), read_json(root, LOCK));
    let packages = || lock["packages"].as_array().into_iter().flatten();
    let is_provided = |name: &str| {
        packages()
            .chain([manifest])
            .any(|each| each["provide"].get(name).or(each["replace"].get(name)).is_some())
    };
    for package in packages() {
        let required = package["require"].as_object().into_iter().flatten().map(|(name, _)| name);
        let is_missing = |name: &&String| {
            name.to_lowercase()
                .strip_prefix("ext-")
                .is_some_and(|name| EXTENSIONS.split(' ').all(|has| has != name))
                && !is_provided(name)
        };
        let missing = Vec::from_iter(required.filter(is_missing).map(String::as_str));
        if !missing.is_empty() {
            let name = package["name"].as_str().unwrap_or_default();
            return Err(fault!(Config,
                "{name} needs {}, which Tenon's PHP lacks", missing.join(" and ");
                "choose another package, or to use the rest of this one, add \"provide\": {{\"{}\": \"*\"}} to {MANIFEST}",
                missing.join("\": \"*\", \"")
            ));
        }
    }
    Ok(())
}

/// Composer itself reports a file that is not JSON.
fn read_json(root: &Path, name: &str) -> Value {
    serde_json::from_slice(&fs::read(root.join(name)).unwrap_or_default()).unwrap_or_default()
}
