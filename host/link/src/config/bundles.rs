//! `[bundles.KEY]`: a bundle's name, and what of the project's it may use.

use std::path::PathBuf;

use serde::Deserialize;
use tenon_base::{Fault, FaultKind};
use tenon_package::SignaturePolicy;

use super::{Config, key_of};
use crate::Bundled;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BundleTerms {
    /// Whatever bundle this file holds has the table's name.
    pub path: Option<PathBuf>,
    signer: Option<String>,
    model: bool,
    mcp: Vec<String>,
    variables: Vec<String>,
}

/// Something of the project's that a bundle's built-in nodes would use.
#[derive(Clone, Copy)]
pub enum Loan<'a> {
    Model,
    /// A server.
    Mcp(&'a str),
    Variable(&'a str),
}

impl Config {
    pub fn check_loan(&self, Bundled { key, .. }: &Bundled, loan: Loan) -> Result<(), Fault> {
        let terms = self.bundles.get(key).cloned().unwrap_or_default();
        let listing = |setting: &str, list: &[String], name: &str| {
            let line = format!("{setting} = [{}]", toml::Value::from(name));
            (
                list.iter().any(|listed| listed == name),
                if list.is_empty() { "add" } else { "add to the list" },
                line,
            )
        };
        let (action, (is_allowed, verb, line)) = match loan {
            Loan::Model => ("call a model".to_owned(), (terms.model, "add", "model = true".to_owned())),
            Loan::Mcp(server) => {
                (format!("use the MCP server `{server}`"), listing("mcp", &terms.mcp, server))
            }
            Loan::Variable(name) => {
                (format!("read the variable {name}"), listing("variables", &terms.variables, name))
            }
        };
        let remedy = format!("to allow it, {verb} under [bundles.{}] in tenon.toml: {line}", key_of(key));
        if is_allowed {
            Ok(())
        } else {
            Err(Fault::new(FaultKind::Denied, format!("the bundle may not {action}; {remedy}")))
        }
    }

    pub fn bundle_trust(&self, key: &str) -> SignaturePolicy<'_> {
        let signer = self.bundles.get(key).and_then(|terms| terms.signer.as_deref());
        SignaturePolicy { signers: &self.signers, is_required: self.require_signatures, signer }
    }
}
