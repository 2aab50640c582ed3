//! `[plugins.NAME]`, and the signatures that the operator demands.

use std::path::Path;

use serde::Deserialize;
use tenon_base::refused;
use tenon_package::{PackageSource, SignaturePolicy};
use toml::Spanned;

use super::Config;

#[derive(Clone, Deserialize)]
#[serde(try_from = "PluginTable")]
pub struct PluginSource {
    pub source: PackageSource,
    /// Where the source stands in the file.
    pub written: Spanned<String>,
    /// A random id from `plugin add`, which tells this plugin from a later plugin with the same name.
    pub id: Option<String>,
    pub signer: Option<String>,
    /// The path of the descriptions that the plugin's toolchain left out.
    pub docs: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PluginTable {
    path: Option<Spanned<String>>,
    source: Option<Spanned<String>>,
    id: Option<String>,
    signer: Option<String>,
    docs: Option<String>,
}

impl TryFrom<PluginTable> for PluginSource {
    type Error = String;

    fn try_from(PluginTable { path, source, id, signer, docs }: PluginTable) -> Result<Self, String> {
        let (source, written) = match (path, source) {
            (Some(path), None) => (PackageSource::File(path.get_ref().into()), path),
            (None, Some(text)) => {
                (PackageSource::remote(text.get_ref()).map_err(|error| error.to_string())?, text)
            }
            (None, None) => return Err("missing field `path`; give that or a `source`".to_owned()),
            _ => return Err("a plugin has both a `path` and a `source`; keep one".to_owned()),
        };
        if id.as_ref().is_some_and(|id| id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        {
            return Err(
                "a plugin's `id` has only letters and digits; restore the one that `plugin add` wrote"
                    .to_owned(),
            );
        }
        Ok(Self { source, written, id, signer, docs })
    }
}

impl Config {
    /// The files that plugins are loaded from, as they are written.
    pub fn plugin_files(&self) -> impl Iterator<Item = &Path> {
        self.plugins.values().flat_map(|plugin| {
            let file =
                if let PackageSource::File(path) = &plugin.source { Some(path.as_path()) } else { None };
            file.into_iter().chain(plugin.docs.as_deref().map(Path::new))
        })
    }

    /// The signature that the operator demands of the plugin with this name, installed or not.
    pub fn signature_policy(&self, name: &str) -> SignaturePolicy<'_> {
        let signer = self.plugins.get(name).and_then(|plugin| plugin.signer.as_deref());
        SignaturePolicy { signers: &self.signers, is_required: self.require_signatures, signer }
    }
}

pub fn read_docs(root: &Path, docs: Option<&str>) -> tenon_base::Result<Option<String>> {
    let read = docs.map(|docs| tenon_sandbox::read_docs(&root.join(docs))).transpose();
    read.map_err(|fault| refused!(Invalid, fault.message))
}
