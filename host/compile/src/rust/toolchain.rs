//! Finds the user's Rust compiler, and runs it in confinement.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tenon_base::{Fault, fault};

use crate::confine::ConfinedCommand;
use crate::programs::{on_path, output_of, unconfined};

/// The first target is preferred: it needs no WASI, so its components are smaller and start faster.
const TARGETS: [&str; 2] = ["wasm32-unknown-unknown", "wasm32-wasip2"];
const INSTALL_RUST: &str =
    "curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --target wasm32-unknown-unknown";

/// A Rust compiler that can build for wasm.
#[derive(Clone, Debug)]
pub struct RustToolchain {
    /// `wasm32-unknown-unknown` or `wasm32-wasip2`.
    pub target: &'static str,
    sysroot: PathBuf,
    /// The path of `libstd`, whose name has a hash of the compiler's version.
    standard_library: PathBuf,
}

impl RustToolchain {
    /// Finds the compiler that `RUSTC` names, or else `rustc` on the `PATH`. A fault says how to install it.
    pub async fn find() -> Result<Self, Fault> {
        let missing = |cause| fault!(Config, "{cause}"; "install it with `{INSTALL_RUST}`");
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
            fault!(
                Config, "the Rust in {} has no wasm target", sysroot.display(); "install it with `{install}`"
            )
        })
    }

    /// A string that differs between toolchains that cannot use each other's libraries.
    pub fn identity(&self) -> String {
        self.standard_library.to_string_lossy().into_owned()
    }

    /// `rustc`, with its own libraries readable.
    pub fn rustc(&self, scratch: &Path) -> ConfinedCommand {
        // The sysroot may be all of `/usr`, so only its libraries are opened.
        ConfinedCommand::new(self.rustc_path(), scratch).readable(self.sysroot.join("lib"))
    }

    /// `cargo`, offline, with the crates that [`RustToolchain::vendor`] put in `vendored`, and a native
    /// linker for macros and build scripts. It starts in `/`, so give it a `--manifest-path`.
    pub fn cargo(&self, scratch: &Path, vendored: &Path) -> Result<ConfinedCommand, Fault> {
        let linker = on_path("cc".as_ref()).or_else(|| on_path("/usr/bin/cc".as_ref())).ok_or_else(|| {
            fault!(Config,
                "Rust needs a native linker, and there is no `cc`"; "install it with `apt install gcc`"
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
            .map_err(|cause| fault!(Config, "cannot fetch crates: {cause}"; "{remedy}"))
    }

    /// The real `rustc`. rustup's proxy would need to read the user's home.
    fn rustc_path(&self) -> PathBuf {
        self.sysroot.join("bin/rustc")
    }

    fn cargo_path(&self) -> Result<PathBuf, Fault> {
        let beside_rustc = on_path(self.sysroot.join("bin/cargo").as_ref());
        let missing =
            || fault!(Config, "this Rust has no `cargo`"; "install it with `rustup component add cargo`");
        beside_rustc.or_else(|| on_path("cargo".as_ref())).ok_or_else(missing)
    }
}
