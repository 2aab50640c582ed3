//! The part of a change that installs a plugin.

use std::path::Path;

use serde::Serialize;
use tenon_base::Result;
use tenon_package::Signed;
use tenon_project::{Need, PluginReport, Proposal};

use crate::folders;
use crate::redact::without_secrets;

/// A plugin that has been fetched and checked.
#[derive(Clone, Debug, Serialize)]
pub struct PluginOffer {
    /// What the plugin is. Its texts come from its author.
    pub report: PluginReport,
    /// The needs that the operator has not answered yet.
    pub questions: Vec<Need>,
    /// How it differs from the installed version.
    pub changes: Vec<String>,
}

impl PluginOffer {
    pub(crate) fn of(proposal: &Proposal) -> Self {
        Self {
            report: PluginReport {
                source: without_secrets(&proposal.plugin.source),
                ..proposal.plugin.clone()
            },
            questions: proposal.questions.clone(),
            changes: proposal.changes.clone(),
        }
    }

    pub(crate) fn describe(&self) -> Vec<String> {
        let PluginReport { name, source, digest, signature, .. } = &self.report;
        let signature = match signature {
            Signed::Verified(signer) => format!("`{signer}` has signed it, and must sign its updates."),
            Signed::Unknown(key) => {
                format!("Its signature is by the key `{key}`, which you do not list, so it is unchecked.")
            }
            Signed::Unsigned => "It is not signed.".to_owned(),
        };
        vec![format!("Installs `{name}` from `{source}`, and pins `{digest}` in `tenon.lock`."), signature]
    }
}

/// A source without a scheme is a file of the project, wherever the process was started.
pub(crate) fn source_in(root: &Path, source: &str) -> Result<String> {
    match source.contains("://") {
        true => Ok(source.to_owned()),
        false => folders::inside(root, source).map(|_| root.join(source).to_string_lossy().into_owned()),
    }
}
