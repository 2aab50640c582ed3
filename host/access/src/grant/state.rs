//! The `state` table of a grant or of `needs`.

use serde::{Deserialize, Deserializer, Serialize, de};

pub(crate) const EVERYTHING: &str = "*";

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
    pub fn everything() -> Self {
        Self { read: vec![EVERYTHING.into()], write: vec![EVERYTHING.into()] }
    }

    pub fn is_empty(&self) -> bool {
        self.read.is_empty() && self.write.is_empty()
    }
}

pub(crate) fn covers(granted: &[String], path: &str) -> bool {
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
