//! `[bundles.KEY]`, which names a bundle and says what the bundle may use of the project.

use std::path::PathBuf;

use serde::Deserialize;
use tenon_base::{Fault, fault};
use tenon_package::SignaturePolicy;

use super::{Config, key_of};
use crate::Bundled;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BundleTable {
    /// The bundle in this file gets the table's KEY as its name.
    pub path: Option<PathBuf>,
    signer: Option<String>,
    model: bool,
    mcp: Vec<String>,
    apis: Vec<String>,
    variables: Vec<String>,
}

/// Something of the project's that a bundle's built-in nodes need permission to use.
#[derive(Clone, Copy)]
pub enum BundlePermission<'a> {
    Model,
    /// The MCP server with this name.
    Mcp(&'a str),
    Api(&'a str),
    Variable(&'a str),
}

impl Config {
    pub fn check_bundle_permission(
        &self,
        Bundled { key, .. }: &Bundled,
        permission: BundlePermission,
    ) -> Result<(), Fault> {
        let table = self.bundles.get(key).cloned().unwrap_or_default();
        let listing = |setting: &str, list: &[String], name: &str| {
            let line = format!("{setting} = [{}]", toml::Value::from(name));
            (
                list.iter().any(|listed| listed == name),
                if list.is_empty() { "add" } else { "add to the list" },
                line,
            )
        };
        let (action, (is_allowed, verb, line)) = match permission {
            BundlePermission::Model => {
                ("call a model".to_owned(), (table.model, "add", "model = true".to_owned()))
            }
            BundlePermission::Mcp(server) => {
                (format!("use the MCP server `{server}`"), listing("mcp", &table.mcp, server))
            }
            BundlePermission::Api(api) => (format!("use the API `{api}`"), listing("apis", &table.apis, api)),
            BundlePermission::Variable(name) => {
                (format!("read the variable {name}"), listing("variables", &table.variables, name))
            }
        };
        let remedy = format!("to allow it, {verb} under [bundles.{}] in tenon.toml: {line}", key_of(key));
        if is_allowed { Ok(()) } else { Err(fault!(Denied, "the bundle may not {action}"; "{remedy}")) }
    }

    pub(crate) fn bundle_signature_policy(&self, key: &str) -> SignaturePolicy<'_> {
        let signer = self.bundles.get(key).and_then(|table| table.signer.as_deref());
        SignaturePolicy { signers: &self.signers, is_required: self.require_signatures, signer }
    }
}
