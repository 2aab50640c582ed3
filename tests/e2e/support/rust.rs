//! The Rust toolchain with a wasm target that `scripts/build-guests` found or installed.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

/// The folder that holds its `bin/rustc`.
pub fn sysroot() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(|| home().join(".cache"), PathBuf::from);
    Some(cache.join("tenon-dev/rust-wasm")).filter(|installed| installed.exists()).unwrap_or_else(|| {
        let output = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    })
}

/// What `tenon` needs in order to find it, and to fetch crates as the developer's cargo does.
pub fn variables() -> Vec<(OsString, OsString)> {
    let cargo_home = env::var_os("CARGO_HOME").unwrap_or_else(|| home().join(".cargo").into());
    let for_network = env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy().to_uppercase();
        name.ends_with("_PROXY") || name.starts_with("SSL_") || name.starts_with("CARGO_HTTP_")
    });
    for_network
        .chain([("RUSTC".into(), sysroot().join("bin/rustc").into()), ("CARGO_HOME".into(), cargo_home)])
        .collect()
}

fn home() -> PathBuf {
    env::home_dir().unwrap()
}
