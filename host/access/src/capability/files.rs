//! Access to files, which the `dirs` list grants by folder.

use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::json;
use tenon_base::{Fault, QualifiedName, message};

use crate::files::GuestPath;
use crate::grant::remedy::{GrantAdvice, quoted};
use crate::needs::Setting;
use crate::shorthand::text_or_table;
use crate::{Grant, NeedItem};

/// A folder of this machine, and where the guest finds it.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct DirEntry {
    /// The real path, absolute or relative to the project.
    pub path: String,
    pub mount: GuestPath,
    pub write: bool,
}

impl<'de> Deserialize<'de> for DirEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct RawDir {
            path: String,
            #[serde(default)]
            write: bool,
            r#as: Option<String>,
        }

        let RawDir { path, write, r#as } = text_or_table("path", "a path", deserializer)?;
        if path.is_empty() || path.starts_with('~') {
            let message = message!("{path:?} is not a folder"; "write a path from the project, or from `/`");
            return Err(de::Error::custom(message));
        }
        Ok(Self { mount: GuestPath::from(r#as.as_deref().unwrap_or(&path)), path, write })
    }
}

/// A folder that a guest expects to find. Only the operator decides which real folder that is.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct DirNeed {
    pub path: GuestPath,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub write: bool,
}

impl<'de> Deserialize<'de> for DirNeed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct RawDir {
            path: GuestPath,
            #[serde(default)]
            write: bool,
        }

        text_or_table("path", "a path", deserializer).map(|RawDir { path, write }| Self { path, write })
    }
}

impl DirNeed {
    pub(super) fn into_item(self) -> NeedItem {
        let (path, folder) = (self.path.as_str(), self.in_project());
        let (access, verb, entry) = match self.write {
            true => ("write", "write in", json!({ "path": folder, "write": true })),
            false => ("read", "read", json!(folder)),
        };
        let (id, wanted) = (format!("dirs:{access}:{path}"), format!("to {verb} the folder {path:?}"));
        let description = format!("{verb} the project's folder `{folder}`");
        NeedItem::new(id, description, wanted, Setting::Listed(vec!["dirs"], entry), move |grant| {
            let is_met = grant.dir_for(&self.path).is_some_and(|entry| entry.write || !self.write);
            (!is_met).then(|| self.remedy(grant))
        })
    }

    /// The project's folder of the same name.
    fn in_project(&self) -> &str {
        Some(self.path.as_str().trim_start_matches('/')).filter(|inside| !inside.is_empty()).unwrap_or(".")
    }

    /// Suggests a folder inside the project, whatever path the guest chose.
    fn remedy(&self, grant: &Grant) -> GrantAdvice {
        let (mut path, mut mount) = (self.in_project(), String::new());
        if let Some(entry) = grant.dir_for(&self.path).filter(|entry| entry.mount == self.path) {
            path = &entry.path;
            if GuestPath::from(path) != entry.mount {
                mount = format!(", as = {}", quoted(entry.mount.as_str()));
            }
        }
        let entry = match self.write {
            true => format!("{{ path = {}{mount}, write = true }}", quoted(path)),
            false => quoted(path),
        };
        GrantAdvice::new(format!("dirs = [{entry}]"), !grant.dirs.is_empty())
    }
}

impl Grant {
    /// Whether `dirs` lists anything.
    pub fn has_dirs(&self) -> bool {
        !self.dirs.is_empty()
    }

    /// The folders that `dirs` lets the guest write in, absolute or relative to the project.
    pub fn writable_dirs(&self) -> impl Iterator<Item = &str> {
        self.dirs.iter().filter(|entry| entry.write).map(|entry| entry.path.as_str())
    }

    /// The entry whose mount is nearest above `path`. A writable entry wins a tie.
    pub(crate) fn dir_for(&self, path: &GuestPath) -> Option<&DirEntry> {
        let covering = self.dirs.iter().filter(|entry| path.is_within(&entry.mount));
        covering.max_by_key(|entry| (entry.mount.as_str().len(), entry.write))
    }

    pub(crate) fn dir_denial(&self, who: &QualifiedName, path: &GuestPath, write: bool) -> Fault {
        // A denied path is not looked up, so a name without an extension is assumed to be a folder.
        let is_file = Path::new(path.as_str()).extension().is_some();
        let folder = path.join(if is_file { ".." } else { "." });
        let need = DirNeed { path: self.dir_for(path).map_or(folder, |entry| entry.mount.clone()), write };
        let action = format!("{} {:?}", if write { "write" } else { "read" }, path.as_str());
        need.remedy(self).denial(who, &action)
    }
}
