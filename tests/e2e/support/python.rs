//! The componentize-py that `scripts/install-componentize-py` installs.

use std::process::Command;
use std::sync::LazyLock;

/// Its path, which `tenon` takes from the variable of the same name.
pub static COMPONENTIZE_PY: LazyLock<String> = LazyLock::new(|| {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/install-componentize-py");
    let output = Command::new(script).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
});
