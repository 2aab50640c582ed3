//! Runs the importer of Studio applications, which is PHP of ours, in the sandbox.

use std::collections::BTreeMap;

use serde_json::json;
use tenon_base::Fault;
use tenon_graph::BUILT_IN_TYPES;

use super::{IMPORTER_FILES, IMPORTER_VERSION, cached_image, key_of, step, with_prelude};

/// Reads the files of a Studio application with nothing granted, and returns the plan of a project as JSON.
pub async fn plan_import(application: &BTreeMap<String, Vec<u8>>) -> Result<Vec<u8>, Fault> {
    let load = async {
        let files = Vec::from_iter(IMPORTER_FILES.iter().map(|(path, text)| (*path, text.as_bytes())));
        step(&with_prelude().await?, "load_prelude", json!({}), &files).await
    };
    let importer = cached_image(key_of(json!(["importer", IMPORTER_VERSION]))?, load).await?;
    let files = Vec::from_iter(application.iter().map(|(path, content)| (path.as_str(), &content[..])));
    step(&importer, "plan_import", json!({ "builtInTypes": BUILT_IN_TYPES }), &files).await
}
