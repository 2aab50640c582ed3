//! Moves variables without showing their values.

use tenon_base::{Fault, fault};

use super::{StoredVariable, VariableKind, Vault, check};

impl Vault {
    /// Fails unless a variable can have this name.
    pub fn check_name(name: &str) -> Result<(), Fault> {
        check(name, "", VariableKind::Generic).map_err(|problem| fault!(InvalidInput, problem))
    }

    /// Gives a variable a name that is free, in one write. Does nothing if there is no such variable.
    pub fn rename(&self, from: &str, to: &str) -> Result<(), Fault> {
        Self::check_name(to)?;
        self.change(|entries| {
            if entries.contains_key(from) && entries.contains_key(to) {
                return Err(taken(to));
            }
            let moved = entries.remove(from);
            entries.extend(moved.map(|entry| (to.to_owned(), entry)));
            Ok(())
        })?
    }

    /// A variable encrypted under the vault's key, to keep elsewhere, or `None` if there is no such variable.
    pub fn seal_variable(&self, name: &str) -> Result<Option<Vec<u8>>, Fault> {
        let plain = |entry: &StoredVariable| serde_json::to_vec(entry).expect("a variable is text");
        self.read()?.get(name).map(|entry| self.encrypt(&label(name), plain(entry))).transpose()
    }

    /// Stores what [`Vault::seal_variable`] gave for this name. Another value of that name is never replaced.
    pub fn restore_variable(&self, name: &str, sealed: &[u8]) -> Result<(), Fault> {
        let plain = self.decrypt(&label(name), sealed.to_vec())?.unwrap_or_default();
        let kept: StoredVariable = serde_json::from_slice(&plain).map_err(|_| {
            fault!(Config, "the kept value of {name} is damaged, or is under another key"; "store it again")
        })?;
        self.change(|entries| match entries.get(name) {
            Some(present) if (present.kind, &present.value) != (kept.kind, &kept.value) => Err(taken(name)),
            _ => {
                entries.insert(name.to_owned(), kept);
                Ok(())
            }
        })?
    }
}

fn label(name: &str) -> String {
    format!("variable {name}")
}

fn taken(name: &str) -> Fault {
    fault!(InvalidInput, "there is a variable {name} already"; "rename or delete that first")
}
