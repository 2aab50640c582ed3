//! Finds the user's componentize-py, and runs it in confinement.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tenon_base::{Fault, fault};

use super::sdk::{PLUGIN_WIT, SDK};
use crate::confine::ConfinedCommand;
use crate::programs::{on_path, output_of, unconfined};
use crate::rust::write_files;

/// The component that a command of [`PythonToolchain`] leaves in its scratch folder.
pub const OUTPUT: &str = "component.wasm";

const VERSION: &str = "0.25.1";
const SERIES: &str = "0.25.";
const ENTRY: &str = "tenon_entry";
const PROBE_SCRIPT: &str = "\
import importlib.metadata, importlib.util, json, os, sys
package = importlib.util.find_spec('componentize_py').submodule_search_locations[0]
program = os.path.realpath(sys.executable)
print(json.dumps([importlib.metadata.version('componentize-py'), program, os.path.dirname(package), sys.base_prefix]))";
const LAUNCH_SCRIPT: &str =
    "import sys; sys.path.append(sys.argv.pop(1)); import componentize_py; componentize_py.script()";

/// A componentize-py, and the Python that it is installed for.
#[derive(Clone, Debug)]
pub struct PythonToolchain {
    /// The Python interpreter's path, with symlinks unresolved so that its virtual environment applies.
    pub python: PathBuf,
    program: PathBuf,
    packages: PathBuf,
    prefix: PathBuf,
}

impl PythonToolchain {
    /// Finds the componentize-py that `COMPONENTIZE_PY` names, or else the one on the `PATH` or in `python3`.
    /// A fault says how to install it.
    pub async fn find() -> Result<Self, Fault> {
        let mut cause = "there is none".to_owned();
        for python in pythons() {
            let answer = output_of(unconfined(&python).args(["-c", PROBE_SCRIPT])).await.unwrap_or_default();
            match serde_json::from_str::<(String, _, _, _)>(answer.lines().last().unwrap_or_default()) {
                Ok((version, program, packages, prefix)) if version.starts_with(SERIES) => {
                    return Ok(Self { python, program, packages, prefix });
                }
                Ok((version, ..)) => cause = format!("the one here is {version}"),
                Err(_) => {}
            }
        }
        Err(fault!(Config,
            "this needs componentize-py {SERIES}x, and {cause}";
            "install it with \
             `pip install componentize-py=={VERSION}` or `pipx install --force componentize-py=={VERSION}`"
        ))
    }

    /// The command that builds a plugin into [`OUTPUT`]. `module`, in `folder`, holds one
    /// `tenon.Plugin`, and may import the SDK and what is in `libraries`. All paths are absolute.
    pub fn plugin(
        &self,
        scratch: &Path,
        folder: &Path,
        module: &str,
        libraries: &[PathBuf],
    ) -> Result<ConfinedCommand, Fault> {
        let entry = format!("from tenon._export import guest_of\nGuest = guest_of({module:?})\n");
        write_files(scratch, &[(&format!("sdk/{ENTRY}.py"), &entry), ("wit/plugin.wit", PLUGIN_WIT)])?;
        let folders = [&[folder.to_owned(), scratch.join("sdk")], libraries].concat();
        self.componentize(scratch, "plugin", ENTRY, &folders)
    }

    /// Takes `world` from the scratch folder's `wit`, and puts the SDK in its `sdk`.
    pub(super) fn componentize(
        &self,
        scratch: &Path,
        world: &str,
        module: &str,
        folders: &[PathBuf],
    ) -> Result<ConfinedCommand, Fault> {
        write_files(&scratch.join("sdk"), SDK)?;
        // Without an empty virtual environment, componentize-py would expose every package of the user's.
        write_files(scratch, &[("environment/lib/site-packages/empty", "")])?;
        let command = ConfinedCommand::new(&self.program, scratch)
            .env("VIRTUAL_ENV", scratch.join("environment"))
            .readable(&self.packages)
            // The prefix may be all of `/usr`, or the user's home.
            .readable(self.prefix.join("lib"))
            .readable(self.prefix.join("lib64"))
            .args(["-I", "-S", "-c", LAUNCH_SCRIPT])
            .arg(&self.packages)
            .args([
                "--quiet",
                "--wit-path=wit",
                "--world",
                world,
                "componentize",
                module,
                "--output",
                OUTPUT,
            ]);
        Ok(folders.iter().fold(command, |all, folder| all.arg("--python-path").arg(folder).readable(folder)))
    }
}

/// The interpreters that may have componentize-py. Its command is only a script, and often a shim.
fn pythons() -> Vec<PathBuf> {
    let named = env::var_os("COMPONENTIZE_PY").filter(|name| !name.is_empty());
    let script = on_path(named.as_deref().unwrap_or("componentize-py".as_ref()));
    let script = script.and_then(|script| script.canonicalize().ok());
    let in_first_line = script.as_ref().and_then(|script| {
        let text = fs::read_to_string(script).ok()?;
        let program = Path::new(text.strip_prefix("#!")?.split_whitespace().next()?);
        program.file_name()?.to_str()?.starts_with("python").then(|| program.to_owned())
    });
    let beside = script.map(|script| script.with_file_name("python3"));
    let usual = on_path("python3".as_ref()).filter(|_| named.is_none());
    [in_first_line, beside, usual].into_iter().flatten().filter(|python| python.is_absolute()).collect()
}
