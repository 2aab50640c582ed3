//! Deciding which real file a guest's path means, and whether the guest may have it.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Value, json};
use tenon_graph::{Fault, FaultKind};

use super::disk::Place;
use super::{FileAction, FileContent, FileError, FileInfo, FileKind, FileRequest, GuestPath};
use crate::Grant;

/// Hidden wherever they are, so that other projects are safe too. A repository's history holds the
/// definitions, and its hooks run unconfined.
const HIDDEN_NAMES: [&str; 5] = [".tenon", "tenon.toml", "tenon.lock", ".git", ".env"];
const DEFINITION_FOLDERS: [&str; 5] = ["workflows", "agents", "tools", "nodes", "schemas"];
/// They show this process's environment and memory.
const SYSTEM_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];
const MAX_NAMES: usize = 100_000;

/// The disk, without what no grant may reach.
pub struct GuestFileSystem {
    project: PathBuf,
    /// Real paths, with their case folded.
    hidden: HashSet<PathBuf>,
    hidden_as_given: Vec<PathBuf>,
}

/// A request's sender.
#[derive(Clone, Copy)]
struct Asker<'a> {
    who: &'a str,
    grant: &'a Grant,
}

impl GuestFileSystem {
    /// `hidden` are absolute or from `project`, and need not exist. The store, the configuration,
    /// the vault's key and the running program are hidden besides.
    pub fn new(project: &Path, hidden: impl IntoIterator<Item = PathBuf>) -> Self {
        let own = HIDDEN_NAMES.iter().chain(&SYSTEM_FOLDERS).map(PathBuf::from);
        let all = hidden.into_iter().chain(own).chain(crate::vault::key_folder()).chain(env::current_exe());
        let hidden_as_given: Vec<_> = all.map(|path| project.join(path)).collect();
        let both_forms = hidden_as_given.iter().flat_map(|path| [folded(path), folded(&real_path(path))]);
        Self { project: project.to_owned(), hidden: both_forms.collect(), hidden_as_given }
    }

    /// Does what `grant` allows, and returns once a change is on the disk. This blocks.
    pub fn perform(
        &self,
        who: &str,
        grant: &Grant,
        FileRequest { path, action }: &FileRequest,
        max_read_bytes: usize,
    ) -> Result<Value, Fault> {
        let asker = Asker { who, grant };
        let changed = match action {
            FileAction::Stat => return self.stat(asker, path).map(|info| json!(info)),
            FileAction::Open { write } => return self.open(asker, path, *write).map(|info| json!(info)),
            FileAction::List => return self.list(asker, path).map(|names| json!(Vec::from_iter(names))),
            FileAction::Read => {
                let content = self.file(asker, path, false)?.read(max_read_bytes)?;
                let content = content.ok_or_else(|| too_large(path, max_read_bytes))?;
                return Ok(json!(FileContent { content }));
            }
            FileAction::Create { exclusive } => self.place(asker, path, true)?.create(*exclusive),
            FileAction::Write(new) => self.file(asker, path, true)?.replace(&new.content),
            FileAction::Append(more) => self.file(asker, path, true)?.append(&more.content),
            FileAction::MakeFolder if leads_to_mount(grant, path) => Err(FileError::AlreadyExists.fault()),
            FileAction::MakeFolder => self.place(asker, path, true)?.make_folder(),
            FileAction::Remove { folder } => self.movable(asker, path)?.remove(*folder),
            FileAction::Rename { to } => {
                let (from, to) = (self.movable(asker, path)?, self.movable(asker, to)?);
                check_kind(asker, path, from.info()?)?;
                from.rename(&to)
            }
        };
        changed.map(|()| Value::Null)
    }

    fn stat(&self, asker: Asker, path: &GuestPath) -> Result<FileInfo, Fault> {
        match self.place(asker, path, false).and_then(|place| place.info()) {
            Err(fault) if fault.kind == FaultKind::Config => Err(fault),
            Err(_) if leads_to_mount(asker.grant, path) => Ok(FileInfo::FOLDER),
            Err(fault) if fault.kind == FaultKind::Denied => Err(FileError::NotFound.fault()),
            found => found,
        }
    }

    fn open(&self, asker: Asker, path: &GuestPath, write: bool) -> Result<FileInfo, Fault> {
        if leads_to_mount(asker.grant, path) {
            return self.stat(asker, path);
        }
        self.file(asker, path, write)?.info()
    }

    fn list(&self, asker: Asker, path: &GuestPath) -> Result<BTreeMap<String, FileKind>, Fault> {
        let real = || -> Result<_, Fault> {
            let place = self.place(asker, path, false)?;
            let mut names = place.list(MAX_NAMES)?.ok_or_else(|| too_many(path))?;
            names.retain(|name, _| !self.is_hidden(&place.real.join(name)));
            Ok(names)
        };
        let mut names = match (asker.grant.dir_for(path), leads_to_mount(asker.grant, path)) {
            (Some(_), true) => real().or_else(|fault| match FileError::of(&fault) {
                Some(FileError::NotFound) => Ok(BTreeMap::new()),
                _ => Err(fault),
            })?,
            (Some(_), false) => real()?,
            (None, true) => BTreeMap::new(),
            (None, false) => return Err(asker.denial(path, false)),
        };
        let mounts = asker.grant.dirs.iter().filter_map(|entry| entry.mount.beneath(path)?.split('/').next());
        names.extend(mounts.filter(|name| !name.is_empty()).map(|name| (name.to_owned(), FileKind::Folder)));
        Ok(names)
    }

    /// The place of something that exists, and whose content the guest may read or change.
    fn file(&self, asker: Asker, path: &GuestPath, write: bool) -> Result<Place, Fault> {
        let place = self.place(asker, path, write)?;
        let info = place.info()?;
        check_kind(asker, path, info)?;
        if info.kind == FileKind::File && place.has_other_names()? {
            if write {
                return Err(asker.refusal(path, "it is a hard link; make it a file of its own"));
            } else if self.hidden_as_given.iter().any(|hidden| place.is_same_file(hidden)) {
                return Err(asker.refusal(path, IS_HIDDEN));
            }
        }
        if info.kind == FileKind::File && write {
            place.check_writable()?;
        }
        Ok(place)
    }

    /// Moving a folder would also move what is hidden or read-only beneath it.
    fn movable(&self, asker: Asker, path: &GuestPath) -> Result<Place, Fault> {
        let place = self.place(asker, path, true)?;
        let real = folded(&place.real);
        let holds = |inner: &PathBuf| inner.starts_with(&real);
        if leads_to_mount(asker.grant, path)
            || self.hidden.iter().any(holds)
            || self.read_only(asker).iter().any(holds)
        {
            return Err(asker.refusal(path, "it holds a granted or a hidden folder; it stays where it is"));
        }
        Ok(place)
    }

    fn place(&self, asker: Asker, path: &GuestPath, write: bool) -> Result<Place, Fault> {
        let Some(entry) = asker.grant.dir_for(path).filter(|entry| entry.write || !write) else {
            return Err(asker.denial(path, write));
        };
        let top = fs::canonicalize(self.project.join(&entry.path)).ok().filter(|top| top.is_dir());
        let top = top.ok_or_else(|| {
            let (who, folder) = (asker.who, &entry.path);
            let message =
                format!("`{who}` is granted {folder:?}, which is no folder; create it, or correct `dirs`");
            Fault::new(FaultKind::Config, message)
        })?;
        let beneath = path.beneath(&entry.mount).expect("the entry covers the path");
        // No link is followed below `top`, so this is the real path.
        if self.is_hidden(&top.join(beneath)) {
            return Err(asker.refusal(path, IS_HIDDEN));
        }
        if write {
            let (real, top) = (folded(&top.join(beneath)), folded(&top));
            if self.read_only(asker).iter().any(|inner| real.starts_with(inner) && !top.starts_with(inner)) {
                return Err(
                    asker.refusal(path, "another entry of `dirs` makes it read-only; remove that one")
                );
            }
        }
        Place::find(&top, beneath)?.ok_or_else(|| asker.refusal(path, IS_LINK))
    }

    /// The folders that are granted for reading. Another path may lead into them too.
    fn read_only(&self, asker: Asker) -> Vec<PathBuf> {
        let entries = asker.grant.dirs.iter().filter(|entry| !entry.write);
        entries.map(|entry| folded(&real_path(&self.project.join(&entry.path)))).collect()
    }

    fn is_hidden(&self, real: &Path) -> bool {
        let is_hidden_name = |part: &str| HIDDEN_NAMES.contains(&part) || part.starts_with(".env.");
        let folded = folded(real);
        folded.iter().filter_map(OsStr::to_str).any(is_hidden_name)
            || folded.ancestors().any(|above| self.hidden.contains(above))
            || real.ancestors().any(holds_definitions)
    }
}

/// Of any project, since code that is put there runs with that project's grants.
fn holds_definitions(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    DEFINITION_FOLDERS.iter().any(|known| name.eq_ignore_ascii_case(known))
        && [".tenon", "tenon.toml"].iter().any(|sign| folder.with_file_name(sign).exists())
}

const IS_HIDDEN: &str = "it is Tenon's or the system's own; no grant reaches it";
const IS_LINK: &str =
    "a symbolic link is on the way, and none is followed; grant the folder that it leads to";

impl Asker<'_> {
    fn denial(self, path: &GuestPath, write: bool) -> Fault {
        self.grant.dir_denial(self.who, path, write)
    }

    fn refusal(self, path: &GuestPath, reason: &str) -> Fault {
        Fault::new(FaultKind::Denied, format!("`{}` may not use {:?}: {reason}", self.who, path.as_str()))
    }
}

fn check_kind(asker: Asker, path: &GuestPath, info: FileInfo) -> Result<(), Fault> {
    match info.kind {
        FileKind::File | FileKind::Folder => Ok(()),
        FileKind::Link => Err(asker.refusal(path, IS_LINK)),
        FileKind::Other => {
            Err(asker.refusal(path, "it is a pipe, a socket or a device; only files are opened"))
        }
    }
}

/// Whether the guest sees a folder here whatever the disk holds.
fn leads_to_mount(grant: &Grant, path: &GuestPath) -> bool {
    path.as_str() == "/" || grant.dirs.iter().any(|entry| entry.mount.is_within(path))
}

fn too_large(path: &GuestPath, limit: usize) -> Fault {
    let (path, limit) = (path.as_str(), limit >> 20);
    let message = format!("{path:?} is larger than {limit} MB; to allow more, raise `memory_mb`");
    Fault::new(FaultKind::OutputLimit, message)
}

fn too_many(path: &GuestPath) -> Fault {
    let message = format!("{:?} holds more than {MAX_NAMES} names; divide it into folders", path.as_str());
    Fault::new(FaultKind::OutputLimit, message)
}

/// Some file systems take `TENON.TOML` for `tenon.toml`.
fn folded(path: &Path) -> PathBuf {
    path.to_string_lossy().to_uppercase().to_lowercase().into()
}

/// With links resolved as far as the path exists.
fn real_path(path: &Path) -> PathBuf {
    let resolve = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}
