//! Installs Python's wheels, for a project or a plugin, and locks them in pip's own format.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tenon_base::{Fault, fault};

use crate::compile_fault;
use crate::imports::PYTHON_PACKAGES;
use crate::programs::{on_path, output_of, unconfined};
use crate::python::normalized;

pub(crate) const REQUIREMENTS: &str = "requirements.txt";
pub(super) const LOCK: &str = "requirements.lock";

const LOCK_HEADING: &str = "# `tenon install` wrote this file for these requirements:\n";
const IGNORE_ALL: (&str, &str) = (".gitignore", "# `tenon install` replaces this folder.\n*\n");
const PIP_OPTIONS: &[&str] = &[
    // Installing anything but a wheel runs its code.
    "--only-binary=:all:",
    "--python-version=3.14",
    // Some wheels add optional machine code, which is never loaded, to pure Python. The platform is the same
    // on every machine, so that the lock is too.
    "--implementation=cp",
    "--abi=cp314",
    "--platform=manylinux_2_28_x86_64",
    "--platform=manylinux_2_17_x86_64",
    "--platform=manylinux2014_x86_64",
    "--no-compile",
    "--no-input",
    "--no-warn-conflicts",
    "--disable-pip-version-check",
    "--quiet",
];
/// Starts pip so that it cannot build a package. `--only-binary` does not cover a dependency that a wheel
/// gives by URL, but pip runs every build backend and version control system as a subprocess.
const PIP_WITHOUT_BUILDS: &str = r#"
import os, runpy, sys
from pip._internal.exceptions import InstallationError

def refuse_builds(event, arguments):
    if event == "subprocess.Popen":
        program = os.fsdecode(arguments[0])
        if program == sys.executable or os.path.basename(program).startswith(
            ("python", "pypy", "git", "hg", "svn", "bzr")
        ):
            raise InstallationError("a dependency is source code at a URL, and building it would run its code")

sys.addaudithook(refuse_builds)
runpy.run_module("pip", run_name="__main__", alter_sys=True)
"#;

/// Adds `new` to the project's requirements, installs those, and writes the lock. A failure changes nothing.
pub(super) async fn install(root: &Path, new: &[String]) -> Result<(), Fault> {
    let (packages, old_lock) = (root.join(PYTHON_PACKAGES), read_if_present(&root.join(LOCK))?);
    let is_ours = fs::read_to_string(packages.join(IGNORE_ALL.0)).is_ok_and(|text| text == IGNORE_ALL.1);
    if !is_ours && fs::read_dir(&packages).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(not_ours(PYTHON_PACKAGES));
    } else if !old_lock.is_empty() && !old_lock.starts_with(LOCK_HEADING) {
        return Err(not_ours(LOCK));
    }
    let listed = with_requirements(&read_if_present(&root.join(REQUIREMENTS))?, new)?;
    let scratch =
        tempfile::Builder::new().prefix(".tenon-install").tempdir_in(root).map_err(unwritable(root))?;
    let fetched = scratch.path().join(PYTHON_PACKAGES);
    let lock = fetch_locked(&requirements(&listed)?, &old_lock, scratch.path(), &fetched).await?;

    let replace = || {
        fs::create_dir_all(&fetched)?;
        fs::write(fetched.join(IGNORE_ALL.0), IGNORE_ALL.1)?;
        let changed = [(LOCK, &lock, lock != old_lock), (REQUIREMENTS, &listed, !new.is_empty())];
        for (name, text, _) in changed.into_iter().filter(|(.., is_changed)| *is_changed) {
            fs::write(scratch.path().join(name), text)?;
            fs::rename(scratch.path().join(name), root.join(name))?;
        }
        if packages.symlink_metadata().is_ok() {
            fs::rename(&packages, scratch.path().join("replaced"))?;
        }
        fs::rename(&fetched, &packages)
    };
    replace().map_err(unwritable(root))
}

/// Installs into `target`, and returns the lock. Versions stay as `old_lock` has them, where they can.
async fn fetch_locked(
    wanted: &[String],
    old_lock: &str,
    scratch: &Path,
    target: &Path,
) -> Result<String, Fault> {
    let heading =
        wanted.iter().fold(LOCK_HEADING.to_owned(), |text, line| text + "#   " + line + "\n") + "\n";
    if wanted.is_empty() {
        return Ok(heading);
    }
    // pip gets a copy of the lock's plain lines, because an option among them could run code.
    let (pins, copy) = (pins(old_lock)?, scratch.join("pins.txt"));
    let write_copy = |lines: Vec<String>| fs::write(&copy, lines.join("\n")).map_err(unwritable(scratch));
    let copy_as = |option| format!("{option}={}", copy.display());
    if old_lock.starts_with(&heading) {
        write_copy(pins.iter().map(|(version, hash)| format!("{version} --hash=sha256:{hash}")).collect())?;
        fetch(None, &["--require-hashes".into(), "--no-deps".into(), copy_as("--requirement")], target)
            .await?;
        return Ok(old_lock.to_owned());
    }

    let is_changed = |name: &str| {
        wanted.iter().any(|line| normalized(line) == name && !old_lock.contains(&format!("#   {line}\n")))
    };
    let kept = pins.iter().map(|(version, _)| version.to_string());
    write_copy(kept.filter(|version| !is_changed(&normalized(version))).collect())?;
    let unconstrained = [&["--report=-".to_owned()], wanted].concat();
    let report = match fetch(None, &[&[copy_as("--constraint")], &unconstrained[..]].concat(), target).await {
        Err(_) if !pins.is_empty() => fetch(None, &unconstrained, target).await?,
        report => report?,
    };
    let unreadable = || fault!(Config, "pip did not report a hash for each package"; "upgrade pip");
    let lock = heading + &locked_lines(&report).ok_or_else(unreadable)?.concat();
    check_hashes(&pins, &lock)?;
    Ok(lock)
}

/// A version that stays in the lock must keep its wheel. pip checks no hash while it chooses versions.
fn check_hashes(old_pins: &[(&str, &str)], new_lock: &str) -> Result<(), Fault> {
    for (version, hash) in pins(new_lock)? {
        if old_pins.iter().any(|(old_version, old_hash)| *old_version == version && *old_hash != hash) {
            return Err(fault!(Config,
                "the wheel of {version} does not have the hash in {LOCK}";
                "if you trust the new wheel, delete {LOCK} to lock it"
            ));
        }
    }
    Ok(())
}

/// Runs `pip install` into `target`, and returns what it printed. It tries the pip of `python` first.
pub(crate) async fn fetch(
    python: Option<&Path>,
    arguments: &[String],
    target: &Path,
) -> Result<String, Fault> {
    let mut pip = find_pip(python).await?;
    pip.arg("install").args(PIP_OPTIONS).arg("--target").arg(target).args(arguments);
    let remedy = "each needs a wheel of pure Python or for CPython 3.14, and pip must reach its index";
    output_of(&mut pip).await.map_err(|cause| fault!(Config, "cannot fetch packages: {cause}"; "{remedy}"))
}

/// Reads plain requirements. pip never sees the file, whose options could run code or leak variables.
pub(crate) fn requirements(text: &str) -> Result<Vec<String>, Fault> {
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default().trim());
    let checked = |(number, line): (usize, &str)| match is_plain(line) {
        true => Ok(line.to_owned()),
        false => Err(not_plain(&format!("{REQUIREMENTS}:{number}"))),
    };
    (1..).zip(lines).filter(|(_, line)| !line.is_empty()).map(checked).collect()
}

fn is_plain(requirement: &str) -> bool {
    requirement.starts_with(|c: char| c.is_ascii_alphanumeric())
        && requirement.chars().all(|c| c.is_ascii_alphanumeric() || " ._-+,[]()<>=!~*;'\"".contains(c))
}

/// The text of the requirements, in which each of `new` replaces the line of its package or is added.
fn with_requirements(text: &str, new: &[String]) -> Result<String, Fault> {
    let mut lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    for requirement in new {
        if !is_plain(requirement) {
            return Err(not_plain(&format!("{requirement:?}")));
        }
        match lines.iter_mut().find(|line| normalized(line) == normalized(requirement)) {
            Some(line) => *line = requirement,
            None => lines.push(requirement),
        }
    }
    Ok(lines.iter().flat_map(|line| [line, "\n"]).collect())
}

/// Each `NAME==VERSION` of a lock, with its wheel's SHA-256.
fn pins(lock: &str) -> Result<Vec<(&str, &str)>, Fault> {
    let lines = (1..).zip(lock.lines()).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let pins = lines.map(|(number, line): (usize, _)| {
        let pin = line.split_once(" --hash=sha256:").filter(|(version, hash)| {
            is_plain(version) && !version.contains(' ') && hash.chars().all(|c| c.is_ascii_hexdigit())
        });
        pin.ok_or_else(
            || fault!(Config, "{LOCK}:{number} is damaged"; "delete the file to choose versions anew"),
        )
    });
    pins.collect()
}

/// The lines of a lock, in order, from pip's report of what it installed. They name no index.
fn locked_lines(report: &str) -> Option<Vec<String>> {
    let line = |package: &Value| {
        let (about, archive) = (&package["metadata"], &package["download_info"]["archive_info"]);
        let hash = archive["hashes"]["sha256"]
            .as_str()
            .or_else(|| archive["hash"].as_str()?.strip_prefix("sha256="))?;
        let (name, version) = (normalized(about["name"].as_str()?), about["version"].as_str()?);
        Some(format!("{name}=={version} --hash=sha256:{hash}\n"))
    };
    let report: Value = serde_json::from_str(report).ok()?;
    let mut lines: Vec<_> = report["install"].as_array()?.iter().map(line).collect::<Option<_>>()?;
    lines.sort();
    Some(lines)
}

/// Finds a pip. The environments that pipx and uv make have none, so `python3` is tried too.
async fn find_pip(python: Option<&Path>) -> Result<tokio::process::Command, Fault> {
    for python in python.map(Path::to_owned).into_iter().chain(on_path("python3".as_ref())) {
        let pip = || {
            let mut command = unconfined(&python);
            command.args(["-c", PIP_WITHOUT_BUILDS]);
            command
        };
        if output_of(pip().arg("--version")).await.is_ok() {
            return Ok(pip());
        }
    }
    Err(fault!(Config, "{REQUIREMENTS} needs pip"; "install it with `apt install python3-pip`"))
}

/// A missing file is empty. Line endings become plain, as git may have changed them.
fn read_if_present(file: &Path) -> Result<String, Fault> {
    match fs::read_to_string(file) {
        Ok(text) => Ok(text.replace("\r\n", "\n")),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        Err(cause) => Err(fault!(Config, "cannot read {}: {cause}", file.display(); "save it as UTF-8")),
    }
}

fn not_plain(place: &str) -> Fault {
    compile_fault(format!("{place}: give only a package's name and version, as in `jmespath==1.1.0`"))
}

fn not_ours(name: &str) -> Fault {
    fault!(Config, "{name} was not written by `tenon install`, which would replace it"; "move it away")
}

fn unwritable(folder: &Path) -> impl Fn(std::io::Error) -> Fault {
    move |cause| fault!(Config, "cannot write in {}: {cause}", folder.display(); "let this user write there")
}
