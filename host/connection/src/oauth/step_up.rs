//! What follows when an MCP server says that a call needs more scopes.
//!
//! Only a person can grant them, so they are noted beside the tokens, and the next sign-in asks for them too.

use tenon_base::{Fault, fault};

use super::client::quoted;
use super::{Client, Renewals};

const MAX_SCOPES: usize = 100;
const MAX_SCOPE_BYTES: usize = 256;

impl Client {
    /// Notes the scopes in `needed`, which is the server's text, and returns what the operator should do.
    pub async fn step_up(&self, renewals: &Renewals, needed: &str) -> Result<String, Fault> {
        let (name, settings) = (&self.name, &self.settings);
        let stored = renewals.tokens.load(&self.storage_key()?).await?;
        let discovered = stored.as_ref().and_then(|stored| stored.tokens.discovered.as_ref());
        let asked = discovered.map_or(&settings.scopes, |found| &found.scopes);
        let mut missing = merged(needed.split_whitespace().map(str::to_owned))?;
        missing.retain(|scope| !asked.contains(scope));
        if missing.is_empty() {
            return Ok(format!("`{name}` has already asked for that, so give its account the permission"));
        }
        // Scopes that the operator has listed are never widened.
        if discovered.is_none() || !settings.scopes.is_empty() || !settings.needs_sign_in() {
            let then = if settings.needs_sign_in() { ", and sign in again" } else { "" };
            return Ok(format!(
                "add {} to the `scopes` of [connections.{name}]{then}",
                quoted(&missing.join(" "))
            ));
        }
        renewals
            .amend(self, |found| {
                found.wanted_scopes = merged(found.wanted_scopes.iter().cloned().chain(missing))?;
                Ok(())
            })
            .await?;
        Ok(format!("run `tenon connect {name}`, which now asks for that too"))
    }
}

/// Each of a server's scopes once, in order.
pub(super) fn merged(scopes: impl IntoIterator<Item = String>) -> Result<Vec<String>, Fault> {
    let mut merged = Vec::new();
    for scope in scopes {
        let is_plain = scope.len() <= MAX_SCOPE_BYTES && scope.bytes().all(|byte| byte.is_ascii_graphic());
        if !merged.contains(&scope) {
            merged.push(scope);
        }
        if !is_plain || merged.len() > MAX_SCOPES {
            return Err(fault!(Config,
                "the server asks for more than {MAX_SCOPES} scopes, or for one that is not a short word";
                "list those that you need in `scopes`"
            ));
        }
    }
    Ok(merged)
}
