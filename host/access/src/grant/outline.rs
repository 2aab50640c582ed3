//! A view of a grant that is safe to show.

use serde_json::{Value, json};

use super::dirs::DirEntry;
use super::{Grant, HttpEntry};

impl Grant {
    /// What the grant allows, without the headers, queries and paths that it adds to requests.
    pub fn outline(&self) -> Value {
        // Every field is named, so that the compiler reports a new field that is not shown.
        let Self { http, model, tools, state, dirs } = self;
        let entry = |entry: &HttpEntry| {
            let has_credentials = entry.injection.has_credentials();
            json!({ "url": entry.url, "methods": entry.methods, "has_credentials": has_credentials })
        };
        let http: Value = http.iter().map(entry).collect();
        let dir = |dir: &DirEntry| json!({ "path": dir.path, "mount": dir.mount, "write": dir.write });
        let dirs: Value = dirs.iter().map(dir).collect();
        json!({ "http": http, "dirs": dirs, "model": model, "tools": tools, "state": state })
    }
}
