//! Finding the user's Rust compiler, and running it in confinement.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use tenon_graph::{Fault, FaultKind};

use crate::confine::ConfinedCommand;

/// The first needs no WASI, so its components are smaller and start sooner.
const TARGETS: [&str; 2] = ["wasm32-unknown-unknown", "wasm32-wasip2"];
const INSTALL_RUST: &str =
    "curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --target wasm32-unknown-unknown";
const FETCH_TIMEOUT: Duration = Duration::from_secs(600);
const QUOTED_LINES: usize = 12;

/// A Rust compiler that can build for wasm.
#[derive(Clone, Debug)]
pub struct Toolchain {
    /// `wasm32-unknown-unknown` or `wasm32-wasip2`.
    pub target: &'static str,
    sysroot: PathBuf,
    /// Its name holds a hash of the compiler's version.
    standard_library: PathBuf,
}

impl Toolchain {
    /// The one that `RUSTC` names, or else the `rustc` on the `PATH`. A fault says how to install it.
    pub async fn find() -> Result<Self, Fault> {
        let missing = |cause| unusable(format!("{cause}; install it with `{INSTALL_RUST}`"));
        let name = env::var_os("RUSTC").filter(|name| !name.is_empty()).unwrap_or_else(|| "rustc".into());
        let rustc = on_path(&name)
            .ok_or_else(|| missing(format!("this needs Rust, and there is no `{}`", name.display())))?;
        let sysroot = output_of(unconfined(&rustc).args(["--print", "sysroot"])).await;
        let sysroot = sysroot.map_err(|cause| missing(format!("this needs Rust, and {cause}")))?;
        let sysroot = PathBuf::from(sysroot.trim_end());
        let with_target = |target| {
            let libraries = fs::read_dir(sysroot.join("lib/rustlib").join(target).join("lib")).ok()?;
            let standard_library = libraries
                .flatten()
                .filter(|file| file.file_name().as_encoded_bytes().starts_with(b"libstd-"))
                .map(|file| file.path())
                .min()?;
            Some(Self { target, sysroot: sysroot.clone(), standard_library })
        };
        TARGETS.into_iter().find_map(with_target).ok_or_else(|| {
            let install = if sysroot.join("conda-meta").exists() {
                format!("conda install --prefix {sysroot:?} --channel conda-forge rust-std-{}", TARGETS[0])
            } else {
                format!("rustup target add {}", TARGETS[0])
            };
            unusable(format!(
                "the Rust in {} has no wasm target; install it with `{install}`",
                sysroot.display()
            ))
        })
    }

    /// Differs between toolchains that cannot use each other's libraries.
    pub fn identity(&self) -> String {
        self.standard_library.to_string_lossy().into_owned()
    }

    /// `rustc`, with its own libraries readable.
    pub fn rustc(&self, scratch: &Path) -> ConfinedCommand {
        // The sysroot may be all of `/usr`, so only its libraries are opened.
        ConfinedCommand::new(self.rustc_path(), scratch).readable(self.sysroot.join("lib"))
    }

    /// `cargo`, offline, with the crates that [`Toolchain::vendor`] put in `vendored`, and a native
    /// linker for macros and build scripts. It starts in `/`, so give it a `--manifest-path`.
    pub fn cargo(&self, scratch: &Path, vendored: &Path) -> Result<ConfinedCommand, Fault> {
        let linker = on_path("cc".as_ref()).or_else(|| on_path("/usr/bin/cc".as_ref())).ok_or_else(|| {
            unusable(
                "Rust needs a native linker, and there is no `cc`; install it with `apt install gcc`".into(),
            )
        })?;
        let folders = [Path::new("/usr/bin"), Path::new("/bin")].into_iter().chain(linker.parent());
        let directory = serde_json::json!(vendored.to_string_lossy());
        let command = ConfinedCommand::new(self.cargo_path()?, scratch)
            .args(["--offline", "--config", "source.crates-io.replace-with='vendored'", "--config"])
            .arg(format!("source.vendored.directory={directory}"))
            .env("PATH", env::join_paths(folders).expect("they come from a PATH"))
            .env("RUSTC", self.rustc_path())
            .current_dir("/")
            .allow_executables();
        let readable = [self.rustc_path(), self.sysroot.join("lib"), linker, vendored.to_owned()];
        Ok(readable.into_iter().fold(command, ConfinedCommand::readable))
    }

    /// Downloads the crates that a package depends on, with the user's cargo settings. This uses
    /// the network, and builds and runs nothing.
    pub async fn vendor(&self, manifest: &Path, vendored: &Path) -> Result<(), Fault> {
        let cargo = self.cargo_path()?;
        let vendor = async |options: &[&str]| {
            let mut command = unconfined(&cargo);
            command.args(["vendor", "--quiet", "--respect-source-config"]).args(options);
            output_of(
                command.arg("--manifest-path").args([manifest, vendored]).env("RUSTC", self.rustc_path()),
            )
            .await
        };
        if vendor(&["--offline"]).await.is_ok() {
            return Ok(());
        }
        let remedy =
            "check that cargo can reach its registry, and that Rust is 1.95 or later (`rustup update`)";
        vendor(&[])
            .await
            .map(drop)
            .map_err(|cause| unusable(format!("cannot fetch crates: {cause}; {remedy}")))
    }

    /// Not rustup's proxy, which would need the user's home.
    fn rustc_path(&self) -> PathBuf {
        self.sysroot.join("bin/rustc")
    }

    fn cargo_path(&self) -> Result<PathBuf, Fault> {
        let beside_rustc = on_path(self.sysroot.join("bin/cargo").as_ref());
        let missing =
            || unusable("this Rust has no `cargo`; install it with `rustup component add cargo`".into());
        beside_rustc.or_else(|| on_path("cargo".as_ref())).ok_or_else(missing)
    }
}

/// The end of what a failed program said, fit to stand before a remedy.
pub(crate) fn last_lines(stderr: &str) -> String {
    let lines: Vec<_> = stderr.trim().lines().collect();
    lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n").replace("; ", ", ")
}

pub(crate) fn unusable(message: String) -> Fault {
    Fault::new(FaultKind::Config, message)
}

/// Relative folders on the `PATH` are passed over, since they would lie in the project.
pub(crate) fn on_path(program: &OsStr) -> Option<PathBuf> {
    if Path::new(program).components().count() > 1 {
        return std::path::absolute(program).ok().filter(|path| path.is_file());
    }
    let path = env::var_os("PATH")?;
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// It starts in `/`, because a project's `rust-toolchain.toml` or `.cargo` can name programs to run.
pub(crate) fn unconfined(program: &Path) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program);
    command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    command
}

pub(crate) async fn output_of(command: &mut tokio::process::Command) -> Result<String, String> {
    let program = Path::new(command.as_std().get_program()).display().to_string();
    match tokio::time::timeout(FETCH_TIMEOUT, command.output()).await {
        Ok(Ok(output)) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(Ok(output)) => {
            Err(format!("{program} failed: {}", last_lines(&String::from_utf8_lossy(&output.stderr))))
        }
        Ok(Err(cause)) => Err(format!("{program} cannot start: {cause}")),
        Err(_) => Err(format!("{program} did not end")),
    }
}
