//! A whole plugin in PHP, as a component.

use serde_json::json;
use tenon_base::Fault;
use tenon_graph::Manifest;
use tenon_sandbox::BuildStep;

use super::{PRELUDE_FILES, engine, step, try_step, with_imports};
use crate::manifest::wit_manifest;
use crate::{Imports, blocking, compile_fault};

/// The path and the text of each class of the SDK.
pub(crate) fn sdk_classes() -> impl Iterator<Item = (&'static str, &'static str)> {
    let sdk = PRELUDE_FILES.iter().filter_map(|(path, text)| Some((path.strip_prefix("sdk/")?, *text)));
    sdk.filter(|(path, _)| path.starts_with("Tenon/"))
}

/// `code` returns a `Tenon\Plugin`. It runs before the snapshot, unless calls would then share a time or a seed.
pub(crate) async fn export_plugin(code: &str, imports: &Imports) -> Result<Vec<u8>, Fault> {
    let image = with_imports(imports).await?;
    let BuildStep { output, has_used_host } =
        try_step(&image, "describe_plugin", json!({ "code": code }), &[]).await?;
    let manifest: Manifest = serde_json::from_slice(&output.map_err(compile_fault)?)
        .map_err(|cause| compile_fault(format!("the plugin's description is wrong: {cause}")))?;
    let about = json!({ "code": code, "manifest": wit_manifest(&manifest), "is_early": !has_used_host });
    let memory = step(&image, "load_plugin", about, &[]).await?;
    blocking(move || engine::self_contained(&memory)).await
}
