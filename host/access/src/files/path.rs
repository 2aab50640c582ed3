//! A path in the file system that a guest sees.

use serde::{Deserialize, Serialize};

/// An absolute path with no `.`, `..` or empty part.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct GuestPath(String);

impl GuestPath {
    /// Resolves `path` against this path. The parent of the root is the root.
    pub fn join(&self, path: &str) -> Self {
        let mut parts: Vec<_> = self.parts().collect();
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                name => parts.push(name),
            }
        }
        Self(format!("/{}", parts.join("/")))
    }

    /// Whether this path is `folder` or lies beneath it.
    pub fn is_within(&self, folder: &Self) -> bool {
        self.beneath(folder).is_some()
    }

    /// Returns this path relative to `folder`, if it lies within that folder.
    pub fn beneath(&self, folder: &Self) -> Option<&str> {
        let rest = self.0.strip_prefix(folder.0.trim_end_matches('/'))?;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }

    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn parts(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').filter(|part| !part.is_empty())
    }
}

impl From<&str> for GuestPath {
    fn from(path: &str) -> Self {
        Self(String::new()).join(path)
    }
}

impl From<String> for GuestPath {
    fn from(path: String) -> Self {
        path.as_str().into()
    }
}
