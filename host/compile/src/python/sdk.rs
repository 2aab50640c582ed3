//! The Python guest code that is embedded in the binary, so that a build needs no checkout.

use crate::rust::sdk::files;

/// The package `tenon`: each file's path and text.
pub const SDK: &[(&str, &str)] = files!("python":
    "tenon/__init__.py", "tenon/_errors.py", "tenon/_export.py", "tenon/_json.py", "tenon/_plugin.py",
    "tenon/_schema.py", "tenon/_stdlib.py", "tenon/_tasks.py", "tenon/_wit.py", "tenon/context.py",
    "tenon/files.py", "tenon/fs.py", "tenon/host.py", "tenon/http.py", "tenon/kv.py", "tenon/log.py",
    "tenon/py.typed", "tenon/state.py",
);

pub(super) use tenon_sandbox::PLUGIN_WIT;

/// The package that the engine is made from.
pub(super) const PRELUDE_PACKAGE: &str = "_tenon_engine";

macro_rules! prelude {
    ($($file:literal),* $(,)?) => { &[$(($file, include_str!(concat!("prelude/", $file)))),*] };
}

/// The files of [`PRELUDE_PACKAGE`].
pub(super) const PRELUDE: &[(&str, &str)] = prelude!(
    "__init__.py",
    "adapters/__init__.py",
    "adapters/event_loop.py",
    "adapters/executor.py",
    "adapters/sqlite.py",
    "adapters/temporary_files.py",
    "adapters/time_zones.py",
    "c_types.py",
    "code_mode/__init__.py",
    "connection.py",
    "engine.py",
    "failures.py",
    "file_objects.py",
    "filesystem.py",
    "glue.py",
    "granted_files.py",
    "heap.py",
    "importer.py",
    "key_derivation.py",
    "library.py",
    "memory_files.py",
    "preload.py",
    "printing.py",
    "sockets.py",
    "syntax.py",
    "threads.py",
    "tls.py",
);

pub(super) const PRELUDE_WIT: &[(&str, &str)] =
    &[("wit/engine.wit", include_str!("prelude/engine.wit")), ("wit/deps/plugin.wit", PLUGIN_WIT)];
