//! Keeps the replies that mock servers give, so that `tests/providers` can check them against the vendors' SDKs.

use std::fs::OpenOptions;
use std::io::Write;

/// Longer replies test limits, and have no shape of their own.
const MAX_BYTES: usize = 20_000;

/// Adds a line to the file that `TENON_TEST_REPLIES` names, if it is set.
pub fn record(test: &str, path: &str, body: &str) {
    let Some(name) = std::env::var_os("TENON_TEST_REPLIES") else { return };
    if body.len() <= MAX_BYTES {
        // One write appends the whole line, whatever other tests write meanwhile.
        let line = format!("{}\n", serde_json::json!({"test": test, "path": path, "body": body}));
        let mut file = OpenOptions::new().create(true).append(true).open(name).unwrap();
        file.write_all(line.as_bytes()).unwrap();
    }
}
