//! Bundles the page in `web/`, and writes `page.rs`: its files, or why there are none.
//!
//! Nothing is written beside the sources. They are copied to `OUT_DIR`, and their packages are kept
//! in the user's cache under a hash of the lock file.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const MIN_NODE: u32 = 20;
const MANIFESTS: [&str; 2] = ["package.json", "package-lock.json"];
const SOURCES: [&str; 3] = ["bundle.js", "tsconfig.json", "src"];

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    for name in MANIFESTS.iter().chain(&SOURCES) {
        println!("cargo::rerun-if-changed=web/{name}");
    }
    let built = if has_node() {
        bundle(&out).map_err(|cause| {
            // Cargo counts a missing file as changed, so the next build tries again.
            println!("cargo::rerun-if-changed={}", out.join("absent").display());
            format!("its page could not be bundled ({cause}); mend that")
        })
    } else {
        watch_for_node();
        Err(format!("Node.js was not found; install Node.js {MIN_NODE} or later, with npm"))
    };
    let page = built.map(|files| format!("Ok(&[{files}])")).unwrap_or_else(|why| {
        println!("cargo::warning=Tenon is built without its studio, because {}", why.replace('\n', " "));
        format!("Err({why:?})")
    });
    fs::write(out.join("page.rs"), page)
}

fn has_node() -> bool {
    let version = run(Command::new("node").arg("--version")).unwrap_or_default();
    let major = version.trim_start_matches('v').split('.').next().and_then(|major| major.parse::<u32>().ok());
    major.is_some_and(|major| major >= MIN_NODE)
}

fn watch_for_node() {
    println!("cargo::rerun-if-env-changed=PATH");
    let path = env::var_os("PATH").unwrap_or_default();
    // Cargo reads all that is under a folder, so only those that are plainly for programs are watched.
    for folder in env::split_paths(&path).filter(|folder| folder.ends_with("bin") && folder.is_dir()) {
        println!("cargo::rerun-if-changed={}", folder.display());
    }
}

/// Returns the elements of the list of files, as Rust.
fn bundle(out: &Path) -> io::Result<String> {
    let (web, page) = (out.join("web"), out.join("page"));
    let _ = fs::remove_dir_all(&web);
    MANIFESTS
        .iter()
        .chain(&SOURCES)
        .try_for_each(|name| copy(&Path::new("web").join(name), &web.join(name)))?;
    std::os::unix::fs::symlink(packages(out)?.join("node_modules"), web.join("node_modules"))?;
    run(Command::new("node").arg("bundle.js").arg(&page).current_dir(&web))?;

    let mut files = Vec::new();
    for entry in fs::read_dir(&page)? {
        let entry = entry?;
        files.push(format!("({:?}, include_bytes!({:?})),", entry.file_name(), entry.path()));
    }
    files.sort();
    Ok(files.concat())
}

/// A folder whose `node_modules` holds what the bundle needs.
fn packages(out: &Path) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (fs::read("web/package-lock.json")?, env::var_os("HOST")).hash(&mut hasher);
    let user_cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache =
        user_cache.or_else(|| Some(env::home_dir()?.join(".cache"))).map(|all| all.join("tenon-build"));
    let cache = cache.filter(|cache| fs::create_dir_all(cache).is_ok()).unwrap_or_else(|| out.to_owned());
    let folder = cache.join(format!("studio-{:016x}", hasher.finish()));
    if folder.join("node_modules").is_dir() {
        return Ok(folder);
    }
    // It gets its name only when it is whole. Another build may be first, which is as good.
    let partial = folder.with_extension(std::process::id().to_string());
    MANIFESTS.iter().try_for_each(|name| copy(&Path::new("web").join(name), &partial.join(name)))?;
    let options = ["--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
    let installed = run(Command::new("npm").arg("ci").args(options).current_dir(&partial));
    if installed.is_err() || fs::rename(&partial, &folder).is_err() {
        fs::remove_dir_all(&partial)?;
    }
    installed.map(|_| folder)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        let inner = |entry: fs::DirEntry| copy(&entry.path(), &to.join(entry.file_name()));
        return fs::read_dir(from)?.try_for_each(|entry| inner(entry?));
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(to, fs::read(from)?)
}

fn run(command: &mut Command) -> io::Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|cause| io::Error::other(format!("`{program}`: {cause}")))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!("`{program}` failed: {}", complaint.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
