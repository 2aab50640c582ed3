//! The Python guest code that is embedded in the binary, so that a build needs no checkout.

use crate::rust::sdk::files;

/// The package `tenon`: each file's path and text.
pub const SDK: &[(&str, &str)] = files!("python":
    "tenon/__init__.py", "tenon/_errors.py", "tenon/_export.py", "tenon/_json.py", "tenon/_plugin.py",
    "tenon/_schema.py", "tenon/_stdlib.py", "tenon/_tasks.py", "tenon/_wit.py", "tenon/context.py",
    "tenon/files.py", "tenon/fs.py", "tenon/host.py", "tenon/http.py", "tenon/kv.py", "tenon/log.py",
    "tenon/py.typed", "tenon/state.py",
);

pub(crate) const PLUGIN_WIT: &str = include_str!("../../wit/plugin.wit");

/// The app that the engine is made from.
pub(super) const PRELUDE: &[(&str, &str)] = &[
    ("sdk/engine.py", include_str!("prelude/engine.py")),
    ("sdk/heap.py", include_str!("prelude/heap.py")),
    ("sdk/library.py", include_str!("prelude/library.py")),
    ("sdk/syntax.py", include_str!("prelude/syntax.py")),
    ("wit/engine.wit", include_str!("prelude/engine.wit")),
    ("wit/deps/plugin.wit", PLUGIN_WIT),
];
