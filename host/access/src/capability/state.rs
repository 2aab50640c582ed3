//! Reads and writes of a run's state, which the `state` table grants by path.

use serde::{Deserialize, Deserializer, Serialize, de};
use tenon_base::{Fault, QualifiedName};

use crate::grant::remedy::{GrantAdvice, quoted};
use crate::needs::Setting;
use crate::{Grant, NeedItem};

const EVERYTHING: &str = "*";

/// Dotted state paths. Each path covers itself and everything beneath it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StatePaths {
    #[serde(deserialize_with = "paths", skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    #[serde(deserialize_with = "paths", skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<String>,
}

impl StatePaths {
    pub fn is_empty(&self) -> bool {
        self.read.is_empty() && self.write.is_empty()
    }

    pub(super) fn needs(&self) -> impl Iterator<Item = NeedItem> {
        let reads = self.read.iter().map(|path| need("read", path.clone(), Grant::may_read_state));
        reads.chain(self.write.iter().map(|path| need("write", path.clone(), Grant::may_write_state)))
    }
}

impl Grant {
    /// Whether `state.read` lists this path, one above it, or `*`.
    pub fn may_read_state(&self, path: &str) -> bool {
        covers(self.readable_state(), path)
    }

    /// Whether `state.write` lists this path, one above it, or `*`.
    pub fn may_write_state(&self, path: &str) -> bool {
        self.state.as_ref().is_some_and(|paths| covers(&paths.write, path))
    }

    /// The paths in `state.read`.
    pub fn readable_state(&self) -> &[String] {
        self.state.as_ref().map_or(&[], |paths| &paths.read)
    }

    /// Whether there is a `state` table, even an empty one.
    pub fn limits_state(&self) -> bool {
        self.state.is_some()
    }

    /// Allows all state unless the grant has a `state` table. This is the rule for a project's own nodes.
    pub fn or_all_state(mut self) -> Self {
        self.state
            .get_or_insert(StatePaths { read: vec![EVERYTHING.into()], write: vec![EVERYTHING.into()] });
        self
    }

    /// The refusal of a read or a write of the state.
    pub fn state_denial(who: &QualifiedName, path: &str, write: bool) -> Fault {
        let path = if path.is_empty() { EVERYTHING } else { path };
        let access = if write { "write" } else { "read" };
        remedy(access, path).denial(who, &format!("{access} the state at `{path}`"))
    }
}

fn need(access: &'static str, path: String, is_met: fn(&Grant, &str) -> bool) -> NeedItem {
    let (id, action) = (format!("state:{access}:{path}"), format!("{access} the state at `{path}`"));
    let description = if path == EVERYTHING { format!("{access} all the state") } else { action.clone() };
    let setting = Setting::Listed(vec!["state", access], path.clone().into());
    NeedItem::new(id, description, format!("to {action}"), setting, move |grant| {
        (!is_met(grant, &path)).then(|| remedy(access, &path))
    })
}

fn remedy(access: &str, path: &str) -> GrantAdvice {
    GrantAdvice::new(format!("state = {{ {access} = [{}] }}", quoted(path)), false)
}

fn covers(granted: &[String], path: &str) -> bool {
    granted.iter().any(|granted| {
        let rest = path.strip_prefix(granted.as_str());
        granted == EVERYTHING || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    })
}

fn paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let paths = Vec::<String>::deserialize(deserializer)?;
    let is_valid =
        |path: &str| path == EVERYTHING || path.split('.').all(|key| !matches!(key, "" | EVERYTHING));
    match paths.iter().find(|path| !is_valid(path)) {
        Some(path) => Err(de::Error::custom(format!(
            "{path:?} is not a state path; write keys joined by dots, as in \"lead.tags\", \
             which covers all beneath it, or \"*\" alone for everything"
        ))),
        None => Ok(paths),
    }
}
