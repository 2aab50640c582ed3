//! Plugins in C: clang and wasi-libc. The SDK does the canonical ABI itself, so no bindings are generated.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tenon_base::{Fault, fault};

use super::folder::{self, SourceTexts};
use super::{Compiled, PluginBuild};
use crate::confine::ConfinedCommand;
use crate::programs::{on_path, output_of, unconfined};
use crate::rust::as_component;
use crate::rust::sdk::files;

pub(super) const SDK: SourceTexts =
    files!("c": "tenon.h", "abi.h", "exports.c", "imports.c", "json.c", "text.c", "wasi.c");
pub(super) const TEMPLATE: (&str, SourceTexts) = (
    include_str!("../../templates/c/plugin.c"),
    &[(FLAGS, include_str!("../../templates/c/compile_flags.txt"))],
);

/// The author's options, in the file that clangd reads too.
const FLAGS: &str = "compile_flags.txt";
const TARGETS: [&str; 2] = ["--target=wasm32-wasip1", "--target=wasm32-wasi"];
const INSTALL: &str = "install it with `apt install clang lld wasi-libc libclang-rt-dev-wasm32`, \
    or set `WASI_SDK_PATH` to the folder of a wasi-sdk";
const OPTIONS: &[&str] = &[
    "-O2",
    "-I.tenon/sdk/c",
    "-mexec-model=reactor",
    "-Werror=implicit-function-declaration",
    "-Wl,--strip-debug",
    // The stack lies lowest, so that overflowing it traps.
    "-Wl,--stack-first,-z,stack-size=262144",
];

pub(super) async fn build(build: &PluginBuild) -> Result<Compiled, Fault> {
    let (module, mut sources) = (build.scratch.path().join("plugin.wasm"), Vec::new());
    find_sources(&build.folder, Path::new("src"), &mut sources);
    sources.sort();
    let sdk = SDK
        .iter()
        .filter(|(file, _)| file.ends_with(".c"))
        .map(|(file, _)| format!("{}/c/{file}", folder::SDK));
    let clang = clang(build.scratch.path())
        .await?
        .current_dir(&build.folder)
        .args(OPTIONS)
        .args(build.folder.join(FLAGS).exists().then(|| format!("@{FLAGS}")))
        .args(sources)
        .args(sdk)
        .arg("-o")
        .arg(&module);
    let warnings = build.compile(clang).await?.stderr;
    let mut wasm = folder::read(&module)?;
    tenon_sandbox::embed_plugin_world(&mut wasm);
    Ok(Compiled { component: as_component(wasm)?, warnings })
}

/// Collects the `.c` files under `inner`, as paths relative to `root`.
fn find_sources(root: &Path, inner: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(root.join(inner)).into_iter().flatten().flatten() {
        let path = inner.join(entry.file_name());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_sources(root, &path, found);
        } else if path.extension().is_some_and(|extension| extension == "c") {
            found.push(path);
        }
    }
}

/// The compiler, set to the target for which it has a libc.
async fn clang(scratch: &Path) -> Result<ConfinedCommand, Fault> {
    let missing = |what: &str| fault!(Config, "a plugin in C needs {what}"; "{INSTALL}");
    let wasi_sdk = env::var_os("WASI_SDK_PATH").filter(|path| !path.is_empty()).map(PathBuf::from);
    let name = wasi_sdk.as_ref().map_or("clang".into(), |sdk| sdk.join("bin/clang"));
    let clang = on_path(name.as_ref()).ok_or_else(|| missing("clang"))?;
    let locate = async |target: &str, question: &str| {
        let answer = output_of(unconfined(&clang).args([target, question])).await.ok()?;
        Some(PathBuf::from(answer.trim_end())).filter(|path| path.is_absolute() && path.exists())
    };
    for target in TARGETS {
        let Some(start_file) = locate(target, "-print-file-name=crt1-reactor.o").await else { continue };
        let linker = locate(target, "-print-prog-name=wasm-ld").await.ok_or_else(|| missing("lld"))?;
        let builtins = locate(target, "-print-libgcc-file-name").await;
        let builtins = builtins.ok_or_else(|| missing("clang's runtime for wasm32"))?;
        // libc is in SYSROOT/lib/TARGET, and LLVM's libraries are beside its `bin`.
        let sysroot = start_file.ancestors().nth(3).unwrap_or(&start_file);
        let llvm = folder::canonicalize(&clang)?.with_file_name("../lib");
        let readable = [sysroot.join("include"), sysroot.join("lib"), llvm, linker, builtins];
        let clang = ConfinedCommand::new(&clang, scratch).arg(target).env("PATH", "/usr/bin:/bin");
        return Ok(readable.into_iter().chain(wasi_sdk).fold(clang, ConfinedCommand::readable));
    }
    Err(missing("wasi-libc"))
}
