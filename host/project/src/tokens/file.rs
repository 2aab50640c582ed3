//! Tokens in a file, beside a local store.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{fs, io};

use tenon_base::files::Stamp;
use tenon_base::{Error, Result, lock, message};
use tenon_link::OWN_FOLDER;

use super::{StoredToken, TokenDigest};
use crate::Project;

const FILE: &str = "tokens.json";
const LOCK_FILE: &str = "tokens.lock";

pub(super) struct TokenFile {
    project: Project,
    path: PathBuf,
    loaded: Mutex<(Option<Stamp>, Arc<[StoredToken]>)>,
}

impl TokenFile {
    pub fn of(project: &Project) -> Self {
        let path = project.root().join(OWN_FOLDER).join(FILE);
        Self { project: project.clone(), path, loaded: Mutex::default() }
    }

    /// Returns false if the token's name is taken.
    pub fn add(&self, new: StoredToken) -> Result<bool> {
        self.change(|stored| {
            let is_free = stored.iter().all(|other| other.token.name != new.token.name);
            stored.extend(is_free.then_some(new));
            is_free
        })
    }

    /// Returns false if there is no such token.
    pub fn remove(&self, name: &str) -> Result<bool> {
        self.change(|stored| stored.extract_if(.., |stored| stored.token.name == name).count() > 0)
    }

    pub fn find(&self, digest: &TokenDigest) -> Result<Option<StoredToken>> {
        Ok(self.list()?.iter().find(|stored| stored.sha256.matches(digest)).cloned())
    }

    pub fn list(&self) -> Result<Arc<[StoredToken]>> {
        let (stamp, mut loaded) = (Stamp::of(&self.path), lock(&self.loaded));
        if loaded.0 != stamp {
            *loaded = (stamp, self.read()?.into());
        }
        Ok(loaded.1.clone())
    }

    fn read(&self) -> Result<Vec<StoredToken>> {
        match fs::read(&self.path) {
            Ok(json) => serde_json::from_slice(&json).map_err(|_| {
                Error::System(
                    message!("{OWN_FOLDER}/{FILE} is damaged"; "delete it, and add the tokens again"),
                )
            }),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(Error::file(&self.path, cause)),
        }
    }

    /// `change` says whether it has changed anything.
    fn change(&self, change: impl FnOnce(&mut Vec<StoredToken>) -> bool) -> Result<bool> {
        self.project.make_own_folder()?;
        let failed = |cause| Error::file(&self.path, cause);
        let guard = fs::File::create(self.path.with_file_name(LOCK_FILE)).map_err(failed)?;
        guard.lock().map_err(failed)?;
        let mut stored = self.read()?;
        if !change(&mut stored) {
            return Ok(false);
        }
        let json = serde_json::to_vec_pretty(&stored).expect("tokens have only text keys");
        tenon_package::replace_privately(&self.path, &json)?;
        Ok(true)
    }
}
