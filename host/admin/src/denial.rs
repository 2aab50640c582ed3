//! Finds the grant that would lift a denial.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_base::{Fault, MissingGrant, Remedy, Result};
use tenon_package::SettingsEditor;

use crate::Admin;

/// The grant that would have allowed what was denied.
#[derive(Clone, Debug, Serialize)]
pub struct GrantOffer {
    /// The NAME of `[grants.NAME]`, which is the guest that was denied.
    pub name: String,
    /// What to add there.
    pub add: Value,
}

impl Admin<'_> {
    /// The offer for a denial that the run has recorded, and that `message` quotes. A guest can throw any text,
    /// so the message only chooses among the host's own records.
    pub async fn offer(self, run_id: &str, message: &str) -> Result<Option<GrantOffer>> {
        let mut spans = self.project.trace(run_id).await?.spans;
        while let Some(span) = spans.pop() {
            if let Some(fault) = span.detail.get("error").and_then(|error| Fault::deserialize(error).ok())
                && let Some(Remedy::Grant(MissingGrant { name, line, .. })) = fault.message.remedy()
                && message.contains(&*fault.message)
            {
                return Ok(Some(GrantOffer {
                    name: name.clone(),
                    add: SettingsEditor::parse(line)?.value(),
                }));
            }
            spans.extend(span.children);
        }
        Ok(None)
    }
}
