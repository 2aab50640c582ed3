//! The Rust guest code that is embedded in the binary, so that a build needs no checkout.

use std::path::Path;
use std::{fs, io};

use tenon_base::{Fault, fault};

macro_rules! files {
    ($folder:literal: $($file:literal),* $(,)?) => {
        &[$(($file, include_str!(concat!("../../../../sdk/", $folder, "/", $file)))),*]
    };
}
pub(crate) use files;

/// The crate `tenon-sdk`, with its macros: each file's path and text.
pub const SDK: &[(&str, &str)] = files!("rust":
    "Cargo.toml", "wit/plugin.wit",
    "src/allocator.rs", "src/bindings.rs", "src/context.rs", "src/error.rs", "src/export.rs", "src/files.rs",
    "src/finite.rs", "src/fs.rs", "src/handle.rs", "src/host.rs", "src/http.rs", "src/json_text.rs", "src/kv.rs",
    "src/lib.rs", "src/log.rs", "src/plugin.rs", "src/state.rs", "src/task.rs",
    "macros/Cargo.toml", "macros/src/function.rs", "macros/src/handle.rs", "macros/src/lib.rs",
);

/// A `Cargo.lock` that pins the SDK's dependencies, among others. Cargo drops those that go unused.
pub const SDK_LOCK: &str = include_str!("../../../../sdk/Cargo.lock");

/// The crate `tenon-body`.
pub(super) const BODY_SUPPORT: &[(&str, &str)] = files!("body":
    "Cargo.toml", "src/describe.rs", "src/lib.rs", "src/print.rs", "macros/Cargo.toml", "macros/src/lib.rs",
);

pub(super) const BODY_ROOT: &str = include_str!("../../../../sdk/body/root.rs");

/// Writes files under `folder`, making the folders on the way.
pub fn write_files(folder: &Path, files: &[(&str, &str)]) -> Result<(), Fault> {
    let written = files.iter().try_for_each(|(file, text)| {
        let path = folder.join(file);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text))
    });
    written.map_err(unwritable(folder))
}

pub(super) fn unwritable(folder: &Path) -> impl Fn(io::Error) -> Fault {
    move |cause| fault!(Config, "cannot write in {}: {cause}", folder.display(); "make room there")
}
