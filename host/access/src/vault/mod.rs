//! A project's stored variables: one encrypted file, whose key is kept elsewhere.

mod database;
mod key;
mod sealing;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tenon_base::{Fault, fault, message};

use self::key::KeySource;
pub use self::key::key_folder;

const TENANTS: &str = "tenants";
const MAX_NAME_BYTES: usize = 128;
const MAX_VALUE_BYTES: usize = 16 * 1024;

/// The variables of one project. Every call reads the file, so other processes' changes show at once.
#[derive(Clone, Debug)]
pub struct Vault {
    folder: PathBuf,
    key: KeySource,
    /// The copy that replaces the file, for a vault that is stored in a database.
    copy: Option<Arc<database::DatabaseCopy>>,
    /// The generic variables that replace the file, for a test.
    fixed: Option<Arc<BTreeMap<String, String>>>,
    declared: Option<Arc<dyn DeclaredVariables>>,
}

/// Generic variables that the settings declare. They take precedence over stored ones.
pub trait DeclaredVariables: std::fmt::Debug + Send + Sync {
    /// The value of the variable, if it is declared.
    fn value(&self, name: &str) -> Option<String>;
}

/// Where a variable may be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VariableKind {
    /// The value is only added to outgoing requests, and is never shown.
    Credential,
    /// The value may also be used in prompts and templates.
    Generic,
}

/// A variable as it may be shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Variable {
    /// The variable's name.
    pub name: String,
    /// Where the variable may be used.
    pub kind: VariableKind,
    /// The value, or `None` for a credential.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredVariable {
    kind: VariableKind,
    value: String,
}

type VaultContents = BTreeMap<String, StoredVariable>;

impl Vault {
    /// The vault in a project's `.tenon` folder, which need not exist. Its key is `TENON_VAULT_KEY`,
    /// or else the file `vault.key` in `TENON_CONFIG_DIR` or in the user's configuration folder.
    pub fn of_project(project: impl AsRef<Path>) -> Self {
        let (folder, key) = (project.as_ref().join(".tenon"), KeySource::from_environment());
        Self { folder, key, copy: None, fixed: None, declared: None }
    }

    /// A vault of these generic variables, which has neither a file nor a key, and cannot be changed.
    pub fn fixed(variables: BTreeMap<String, String>) -> Self {
        Self {
            folder: PathBuf::new(),
            key: KeySource::Nowhere,
            copy: None,
            fixed: Some(variables.into()),
            declared: None,
        }
    }

    /// Looks each name up in `declared` first. Tenants' vaults do not.
    pub fn beneath(self, declared: Arc<dyn DeclaredVariables>) -> Self {
        Self { declared: Some(declared), ..self }
    }

    /// Whether this is a tenant's vault, which the `tenon` command cannot change.
    pub fn belongs_to_tenant(&self) -> bool {
        self.folder.parent().is_some_and(|parent| parent.ends_with(Path::new(".tenon").join(TENANTS)))
    }

    /// A tenant's own vault, in a folder beneath this one and under the same key.
    pub fn of_tenant(&self, name: &str) -> Self {
        // The folder's name is in hex, since some file systems ignore case.
        let folder = self.folder.join(TENANTS).join(hex::encode(name));
        let own =
            Self { folder, key: self.key.clone(), copy: None, fixed: self.fixed.clone(), declared: None };
        if self.copy.is_some() { own.stored_in_database() } else { own }
    }

    /// The tenants that have a folder beneath this one.
    pub fn tenants(&self) -> Result<Vec<String>, Fault> {
        let path = self.folder.join(TENANTS);
        let folders = match fs::read_dir(&path).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            result => result.map_err(|error| io_fault("read", &path, &error))?,
        };
        let name =
            |folder: &fs::DirEntry| String::from_utf8(hex::decode(folder.file_name().to_str()?).ok()?).ok();
        Ok(folders.iter().filter_map(name).collect())
    }

    /// Checks that the key opens this vault or, if it has no file, at least one tenant's vault. One tenant's
    /// damaged vault therefore does not stop the others.
    pub fn check_files_open(&self) -> Result<(), Fault> {
        if self.path().exists() {
            return self.read().map(drop);
        }
        let tenants = self.tenants()?.into_iter().map(|name| self.of_tenant(&name));
        let opened = tenants.filter(|vault| vault.path().exists()).map(|vault| vault.read().map(drop));
        opened.reduce(Result::or).unwrap_or(Ok(()))
    }

    /// Reads the key from this file instead. The file is created when the first variable is stored.
    pub fn with_key_file(self, path: impl Into<PathBuf>) -> Self {
        Self { key: KeySource::File(path.into()), ..self }
    }

    /// Stores a variable, in place of any with that name.
    pub fn set(&self, name: &str, value: &str, kind: VariableKind) -> Result<(), Fault> {
        self.set_all(&[(name, value)], kind)
    }

    /// Stores all these names and values, or none.
    pub fn set_all(&self, variables: &[(&str, &str)], kind: VariableKind) -> Result<(), Fault> {
        let checked = variables.iter().try_for_each(|(name, value)| check(name, value, kind));
        checked.map_err(|problem| fault!(InvalidInput, problem))?;
        let entry = |&(name, value): &(&str, &str)| {
            (name.to_owned(), StoredVariable { kind, value: value.to_owned() })
        };
        if variables.is_empty() {
            return Ok(());
        }
        self.change(|entries| entries.extend(variables.iter().map(entry)))
    }

    /// Removes a variable, and says whether there was one.
    pub fn remove(&self, name: &str) -> Result<bool, Fault> {
        Ok(self.read()?.contains_key(name) && self.change(|entries| entries.remove(name))?.is_some())
    }

    /// Deletes a tenant's vault with its folder, and says whether there was one. This needs no key.
    pub fn delete_of_tenant(&self, name: &str) -> Result<bool, Fault> {
        let folder = self.of_tenant(name).folder;
        match fs::remove_dir_all(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(|error| io_fault("delete", &folder, &error)),
        }
    }

    /// All variables, by name.
    pub fn list(&self) -> Result<Vec<Variable>, Fault> {
        let shown = |(name, StoredVariable { kind, value })| Variable {
            name,
            kind,
            value: (kind == VariableKind::Generic).then_some(value),
        };
        Ok(self.read()?.into_iter().map(shown).collect())
    }

    /// A value for a prompt or a template, or `None` if the name is not stored. A credential is denied.
    pub fn generic(&self, name: &str) -> Result<Option<String>, Fault> {
        if let Some(value) = self.declared_value(name) {
            return Ok(Some(value));
        }
        match self.read()?.remove(name) {
            Some(StoredVariable { kind: VariableKind::Credential, .. }) => Err(fault!(Denied,
                "the variable {name} is a credential, which never goes into a prompt or the state, or into an address";
                "if it is no secret, remove it and store it as a generic variable"
            )),
            entry => Ok(entry.map(|entry| entry.value)),
        }
    }

    /// Encrypts bytes that are kept outside the vault, under its key. Only the same `label` decrypts them.
    pub fn encrypt(&self, label: &str, content: Vec<u8>) -> Result<Vec<u8>, Fault> {
        let key = match self.copy {
            Some(_) => self.shared_key()?,
            None => self.key.load_or_create().map_err(|problem| fault!(Config, problem))?,
        };
        sealing::seal_bytes(content, label, &key).map_err(|error| fault!(Config, "cannot encrypt ({error})"))
    }

    /// Undoes [`Vault::encrypt`]. Returns `None` if the bytes are damaged, or are under another key or label.
    pub fn decrypt(&self, label: &str, sealed: Vec<u8>) -> Result<Option<Vec<u8>>, Fault> {
        let key = sealing::check_version(&sealed).and_then(|()| self.key.load());
        Ok(sealing::open_bytes(sealed, label, &key.map_err(|problem| fault!(Config, problem))?))
    }

    pub(crate) fn value(&self, name: &str) -> Result<Option<String>, Fault> {
        match self.declared_value(name) {
            None => Ok(self.read()?.remove(name).map(|entry| entry.value)),
            declared => Ok(declared),
        }
    }

    fn declared_value(&self, name: &str) -> Option<String> {
        // A test's own variables come first.
        let is_fixed = self.fixed.as_ref().is_some_and(|fixed| fixed.contains_key(name));
        self.declared.as_ref().filter(|_| !is_fixed)?.value(name)
    }

    fn path(&self) -> PathBuf {
        self.folder.join("vault")
    }

    /// Takes no lock, since the file is only ever replaced whole.
    fn read_file(&self) -> Result<Option<Vec<u8>>, Fault> {
        let path = self.path();
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            result => result.map(Some).map_err(|error| io_fault("read", &path, &error)),
        }
    }

    fn read(&self) -> Result<VaultContents, Fault> {
        if let Some(fixed) = &self.fixed {
            let generic =
                |value: &String| StoredVariable { kind: VariableKind::Generic, value: value.clone() };
            return Ok(fixed.iter().map(|(name, value)| (name.clone(), generic(value))).collect());
        }
        let Some(sealed) = self.sealed()? else { return Ok(VaultContents::new()) };
        if self.copy.is_some() {
            return self.open_shared(sealed);
        }
        let opened = self.key.load().and_then(|key| {
            sealing::check_version(&sealed)?;
            sealing::open(sealed, &key).ok_or_else(|| {
                message!(
                    "it is damaged, or was not written with {:?}", self.key;
                    "use the key that wrote it, or delete the vault and set its variables again"
                )
            })
        });
        opened.map_err(|problem| {
            fault!(Config, problem.context(format_args!("cannot open the vault {}", self.path().display())))
        })
    }

    fn change<T>(&self, edit: impl FnOnce(&mut VaultContents) -> T) -> Result<T, Fault> {
        if self.fixed.is_some() {
            return Err(fault!(Denied, "a test cannot store a variable"));
        }
        if let Some(copy) = &self.copy {
            return self.change_copy(copy, edit);
        }
        let path = self.path();
        let unwritable = |error| io_fault("write", &path, &error);
        let _lock = self.lock().map_err(unwritable)?;
        let mut entries = self.read()?;
        let outcome = edit(&mut entries);
        let key = self.key.load_or_create().map_err(|problem| fault!(Config, problem))?;
        let sealed = sealing::seal(&entries, &key).map_err(unwritable)?;
        write_privately(&path, &sealed, |file| file.persist(&path)).map_err(unwritable)?;
        Ok(outcome)
    }

    /// Creates the folder, and locks out other writers until the result is dropped.
    fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder)?;
        let lock = File::create(self.folder.join("vault.lock"))?;
        lock.lock()?;
        let ignore = self.folder.join(".gitignore");
        if !ignore.exists() {
            fs::write(ignore, "*\n")?;
        }
        Ok(lock)
    }
}

/// The messages do not quote a bad name, which may be a value given in the wrong place.
fn check(name: &str, value: &str, kind: VariableKind) -> Result<(), String> {
    let is_name_byte = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_';
    if !name.starts_with(|first: char| first.is_ascii_uppercase()) || !name.bytes().all(is_name_byte) {
        Err("a variable's name is a capital letter followed by capitals, digits and underscores, \
             such as CRM_KEY"
            .into())
    } else if name.len() > MAX_NAME_BYTES {
        Err(format!("a variable's name has at most {MAX_NAME_BYTES} characters"))
    } else if value.len() > MAX_VALUE_BYTES {
        Err(format!("the value of {name} is longer than the limit of {MAX_VALUE_BYTES} bytes"))
    } else if kind == VariableKind::Credential && value.trim().is_empty() {
        Err(format!("the credential {name} is empty; give it a value"))
    } else {
        Ok(())
    }
}

/// Writes a temporary file that only its owner can read, which `rename` then moves to `path`.
fn write_privately(
    path: &Path,
    content: &[u8],
    rename: impl FnOnce(NamedTempFile) -> Result<File, tempfile::PersistError>,
) -> io::Result<()> {
    let folder = std::path::absolute(path)?.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut file = NamedTempFile::new_in(&folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    rename(file)?;
    // Windows cannot open a folder as a file.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

fn io_fault(verb: &str, path: &Path, error: &io::Error) -> Fault {
    fault!(Config, "cannot {verb} the vault {} ({error})", path.display())
}
