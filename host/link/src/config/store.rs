//! Which store the project uses. The setting is read once, when the project is opened.

use std::path::Path;
use std::{env, fs};

use tenon_base::{Result, refused};
#[cfg(feature = "postgres")]
pub use tenon_postgres::Database;

use super::{Config, ConfigFile, FILE};

const VARIABLE: &str = "TENON_STORE";
const LOCAL: &str = "local";

/// A build without the feature `postgres` never has a database.
#[cfg(not(feature = "postgres"))]
pub enum Database {}

impl ConfigFile {
    /// The database that `TENON_STORE` or else `store` names; `None` for the local store.
    pub fn database(&self) -> Result<Option<Database>> {
        let variable = env::var_os(VARIABLE).filter(|url| !url.is_empty());
        let variable = variable.map(|url| url.to_string_lossy().into_owned());
        if variable.as_deref() == Some(LOCAL) {
            return Ok(None);
        }
        let config = match self.current() {
            Ok(config) => config,
            // A mistake in the settings must not make a command use the wrong store.
            Err(error) if variable.is_some() || self.paths().any(|path| may_name_store(path)) => {
                return Err(error);
            }
            Err(_) => return Ok(None),
        };
        let (url, source) = match (&variable, &config.store) {
            (Some(url), _) => (url, VARIABLE),
            (None, Some(url)) if url != LOCAL => (url, FILE),
            _ => return Ok(None),
        };
        config.open_database(url).map(Some).map_err(|cause| refused!(Invalid, "{source}: {cause}"))
    }
}

impl Config {
    #[cfg(feature = "postgres")]
    fn open_database(&self, url: &str) -> Result<Database, tenon_base::StoreError> {
        let default = tenon_postgres::Options::default();
        let options = tenon_postgres::Options {
            lease_seconds: self.lease_seconds.map_or(default.lease_seconds, Into::into),
            connections: self.store_connections.map_or(default.connections, Into::into),
            name: self.store_name.clone(),
        };
        Database::open(url, options)
    }

    #[cfg(not(feature = "postgres"))]
    fn open_database(&self, _: &str) -> Result<Database, &str> {
        Err("this program was built without Tenon's feature `postgres`, so its store must be `local`")
    }
}

/// Whether a broken settings file may name a database. An empty or missing file may have named a database
/// before.
fn may_name_store(file: &Path) -> bool {
    let is_setting = |line: &str| !line.trim_start().starts_with('#') && url_start(line).is_some();
    fs::read(file)
        .ok()
        .is_none_or(|text| text.is_empty() || String::from_utf8_lossy(&text).lines().any(is_setting))
}

/// Hides databases' URLs from the text that problems quote. Every byte keeps its position.
pub(super) fn without_urls(text: &str) -> String {
    let hide = |line: &str| {
        let end = line.trim_end().len();
        match url_start(line) {
            Some(start) => format!("{}{}{}", &line[..start], "*".repeat(end - start), &line[end..]),
            None => line.to_owned(),
        }
    };
    text.split_inclusive('\n').map(hide).collect()
}

fn url_start(line: &str) -> Option<usize> {
    ["postgres://", "postgresql://"].iter().filter_map(|scheme| Some(line.find(scheme)? + scheme.len())).min()
}
