//! Plugins in PHP: `plugin.php` and what it imports, on the engine of PHP bodies.

use std::sync::{Arc, LazyLock};

use tenon_base::{Fault, fault};

use super::folder::SourceTexts;
use super::{Compiled, PluginBuild};
use crate::{ProjectFiles, php};

pub(super) const TEMPLATE: (&str, SourceTexts) = (include_str!("../../templates/php/plugin.php"), &[]);
/// Only editors read this copy, because the engine has the SDK already.
pub(super) static SDK: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| php::sdk_classes().collect());

pub(super) async fn build(build: &PluginBuild, entry: &str) -> Result<Compiled, Fault> {
    let files = ProjectFiles::new(&build.folder, Arc::default(), |_| false, Vec::new());
    let code = files.read(entry).map_err(|cause| {
        fault!(InvalidInput, "cannot read {entry}: {cause}"; "save it as UTF-8, in the plugin's own folder")
    })?;
    let code = String::from_utf8_lossy(&code);
    let imports = php::imports(&code, "", &files).await?;
    Ok(Compiled { component: php::export_plugin(&code, &imports).await?, warnings: String::new() })
}
