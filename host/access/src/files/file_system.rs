//! Maps a guest's path to a real file, and decides whether the guest may use that file.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Value, json};
use tenon_base::{Fault, FaultKind, QualifiedName, fault};

use super::disk::ResolvedPath;
use super::{FileAction, FileContent, FileError, FileInfo, FileKind, FileRequest, GuestPath};
use crate::Grant;

/// These names are hidden in every folder, which also protects other projects. `.git` is among them because
/// its history holds the definitions and its hooks run unconfined.
const HIDDEN_NAMES: [&str; 5] = [".tenon", "tenon.toml", "tenon.lock", ".git", ".env"];
const DEFINITION_FOLDERS: [&str; 5] = ["workflows", "agents", "tools", "nodes", "schemas"];
/// These folders expose this process's environment and memory.
const SYSTEM_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];
const MAX_NAMES: usize = 100_000;

/// The file system that guests see: the granted folders, without the paths that are always hidden.
pub struct GuestFileSystem {
    project: PathBuf,
    /// Real paths, with their case folded.
    hidden: HashSet<PathBuf>,
    hidden_as_given: Vec<PathBuf>,
    stand_in: Option<Box<StandInFolder>>,
}

/// Gives the folder that replaces a granted one in a test, from the path in the grant.
type StandInFolder = dyn Fn(&str) -> Option<Result<PathBuf, Fault>> + Send + Sync;

/// The guest that makes a request, and its grant.
#[derive(Clone, Copy)]
struct GuestGrant<'a> {
    who: &'a QualifiedName,
    grant: &'a Grant,
}

impl GuestFileSystem {
    /// The `hidden` paths are absolute or relative to `project`, and need not exist. The store, the
    /// configuration, the vault's key and the running program are always hidden too.
    pub fn new(project: &Path, hidden: impl IntoIterator<Item = PathBuf>) -> Self {
        let own = HIDDEN_NAMES.iter().chain(&SYSTEM_FOLDERS).map(PathBuf::from);
        let all = hidden.into_iter().chain(own).chain(crate::vault::key_folder()).chain(env::current_exe());
        let hidden_as_given: Vec<_> = all.map(|path| project.join(path)).collect();
        let both_forms = hidden_as_given.iter().flat_map(|path| [folded(path), folded(&real_path(path))]);
        Self { project: project.to_owned(), hidden: both_forms.collect(), hidden_as_given, stand_in: None }
    }

    /// Uses other folders in place of some granted ones. What is allowed still depends on the real paths.
    pub fn with_stand_ins(
        self,
        find: impl Fn(&str) -> Option<Result<PathBuf, Fault>> + Send + Sync + 'static,
    ) -> Self {
        Self { stand_in: Some(Box::new(find)), ..self }
    }

    /// Performs the request if `grant` allows it. This blocks until any change is on the disk.
    pub fn perform(
        &self,
        who: &QualifiedName,
        grant: &Grant,
        FileRequest { path, action }: &FileRequest,
        max_read_bytes: usize,
    ) -> Result<Value, Fault> {
        let guest = GuestGrant { who, grant };
        let changed = match action {
            FileAction::Stat => return self.stat(guest, path).map(|info| json!(info)),
            FileAction::Open { write } => return self.open(guest, path, *write).map(|info| json!(info)),
            FileAction::List => return self.list(guest, path).map(|names| json!(Vec::from_iter(names))),
            FileAction::Read => {
                let content = self.resolve_file(guest, path, false)?.read(max_read_bytes)?;
                let content = content.ok_or_else(|| too_large(path, max_read_bytes))?;
                return Ok(json!(FileContent { content }));
            }
            FileAction::Create { exclusive } => self.resolve(guest, path, true)?.create(*exclusive),
            FileAction::Write(new) => self.resolve_file(guest, path, true)?.replace(&new.content),
            FileAction::Append(more) => self.resolve_file(guest, path, true)?.append(&more.content),
            FileAction::MakeFolder if is_mount_or_parent(grant, path) => {
                Err(FileError::AlreadyExists.fault())
            }
            FileAction::MakeFolder => self.resolve(guest, path, true)?.make_folder(),
            FileAction::Remove { folder } => self.resolve_movable(guest, path)?.remove(*folder),
            FileAction::Rename { to } => {
                let (from, to) = (self.resolve_movable(guest, path)?, self.resolve_movable(guest, to)?);
                check_kind(guest, path, from.info()?)?;
                from.rename(&to)
            }
        };
        changed.map(|()| Value::Null)
    }

    fn stat(&self, guest: GuestGrant, path: &GuestPath) -> Result<FileInfo, Fault> {
        match self.resolve(guest, path, false).and_then(|resolved| resolved.info()) {
            Err(fault) if fault.kind == FaultKind::Config => Err(fault),
            Err(_) if is_mount_or_parent(guest.grant, path) => Ok(FileInfo::FOLDER),
            Err(fault) if fault.kind == FaultKind::Denied => Err(FileError::NotFound.fault()),
            found => found,
        }
    }

    fn open(&self, guest: GuestGrant, path: &GuestPath, write: bool) -> Result<FileInfo, Fault> {
        if is_mount_or_parent(guest.grant, path) {
            return self.stat(guest, path);
        }
        self.resolve_file(guest, path, write)?.info()
    }

    fn list(&self, guest: GuestGrant, path: &GuestPath) -> Result<BTreeMap<String, FileKind>, Fault> {
        let real = || -> Result<_, Fault> {
            let resolved = self.resolve(guest, path, false)?;
            let mut names = resolved.list(MAX_NAMES)?.ok_or_else(|| too_many(path))?;
            names.retain(|name, _| !self.is_hidden(&resolved.real.join(name)));
            Ok(names)
        };
        let mut names = match (guest.grant.dir_for(path), is_mount_or_parent(guest.grant, path)) {
            (Some(_), true) => real().or_else(|fault| match FileError::of(&fault) {
                Some(FileError::NotFound) => Ok(BTreeMap::new()),
                _ => Err(fault),
            })?,
            (Some(_), false) => real()?,
            (None, true) => BTreeMap::new(),
            (None, false) => return Err(guest.denial(path, false)),
        };
        let mounts = guest.grant.dirs.iter().filter_map(|entry| entry.mount.beneath(path)?.split('/').next());
        names.extend(mounts.filter(|name| !name.is_empty()).map(|name| (name.to_owned(), FileKind::Folder)));
        Ok(names)
    }

    /// Resolves a path that must exist, and checks that the guest may read or change its content.
    fn resolve_file(&self, guest: GuestGrant, path: &GuestPath, write: bool) -> Result<ResolvedPath, Fault> {
        let resolved = self.resolve(guest, path, write)?;
        let info = resolved.info()?;
        check_kind(guest, path, info)?;
        if info.kind == FileKind::File && resolved.is_hard_linked()? {
            if write {
                return Err(guest.refusal(path, "it is a hard link; make it a file of its own"));
            } else if self.hidden_as_given.iter().any(|hidden| resolved.is_same_file(hidden)) {
                return Err(guest.refusal(path, IS_HIDDEN));
            }
        }
        if info.kind == FileKind::File && write {
            resolved.check_writable()?;
        }
        Ok(resolved)
    }

    /// Resolves a path to move or remove, and refuses a folder that holds hidden or read-only paths.
    fn resolve_movable(&self, guest: GuestGrant, path: &GuestPath) -> Result<ResolvedPath, Fault> {
        let resolved = self.resolve(guest, path, true)?;
        let real = folded(&resolved.real);
        let holds = |inner: &PathBuf| inner.starts_with(&real);
        if is_mount_or_parent(guest.grant, path)
            || self.hidden.iter().any(holds)
            || self.read_only(guest).iter().any(holds)
        {
            return Err(
                guest.refusal(path, "it holds a granted or a hidden folder; it cannot be moved or removed")
            );
        }
        Ok(resolved)
    }

    fn resolve(&self, guest: GuestGrant, path: &GuestPath, write: bool) -> Result<ResolvedPath, Fault> {
        let Some(entry) = guest.grant.dir_for(path).filter(|entry| entry.write || !write) else {
            return Err(guest.denial(path, write));
        };
        let stand_in = self.stand_in.as_ref().and_then(|find| find(&entry.path)).transpose()?;
        let top = match stand_in {
            Some(_) => Some(real_path(&self.project.join(&entry.path))),
            None => fs::canonicalize(self.project.join(&entry.path)).ok().filter(|top| top.is_dir()),
        };
        let top = top.ok_or_else(|| {
            let (who, folder) = (guest.who, &entry.path);
            fault!(
                Config, "`{who}` is granted {folder:?}, which is not a folder"; "create it, or correct `dirs`"
            )
        })?;
        let beneath = path.beneath(&entry.mount).expect("the entry covers the path");
        // No link is followed below `top`, so this is the real path.
        if self.is_hidden(&top.join(beneath)) || (write && is_evaluation(&top.join(beneath))) {
            return Err(guest.refusal(path, IS_HIDDEN));
        }
        if write {
            let (real, top) = (folded(&top.join(beneath)), folded(&top));
            if self.read_only(guest).iter().any(|inner| real.starts_with(inner) && !top.starts_with(inner)) {
                return Err(
                    guest.refusal(path, "another entry of `dirs` makes it read-only; remove that one")
                );
            }
        }
        let found = ResolvedPath::find(stand_in.as_ref().unwrap_or(&top), beneath)?;
        let mut found = found.ok_or_else(|| guest.refusal(path, IS_LINK))?;
        found.real = top.join(beneath);
        Ok(found)
    }

    /// The real paths of the read-only folders, which a writable mount may also contain.
    fn read_only(&self, guest: GuestGrant) -> Vec<PathBuf> {
        let entries = guest.grant.dirs.iter().filter(|entry| !entry.write);
        entries.map(|entry| folded(&real_path(&self.project.join(&entry.path)))).collect()
    }

    fn is_hidden(&self, real: &Path) -> bool {
        let is_profile = |part: &str| part.starts_with("tenon.") && part.ends_with(".toml");
        let is_hidden_name =
            |part: &str| HIDDEN_NAMES.contains(&part) || part.starts_with(".env.") || is_profile(part);
        let folded = folded(real);
        folded.iter().filter_map(OsStr::to_str).any(is_hidden_name)
            || folded.ancestors().any(|above| self.hidden.contains(above))
            || real.ancestors().any(holds_definitions)
    }
}

/// Whether a folder holds any project's definitions. Code put there would run with that project's grants.
fn holds_definitions(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    DEFINITION_FOLDERS.iter().any(|known| name.eq_ignore_ascii_case(known)) && is_in_project(folder)
}

/// Whether a path is a project's `evals`, or an evaluation in it, which can run code with any tool's grant.
fn is_evaluation(path: &Path) -> bool {
    let is_folder =
        |path: &Path| folded(path).file_name().is_some_and(|name| name == "evals") && is_in_project(path);
    let is_definition =
        folded(path).extension().is_some_and(|it| ["yaml", "yml", "json"].iter().any(|known| it == *known));
    is_folder(path) || (is_definition && path.parent().is_some_and(is_folder))
}

fn is_in_project(folder: &Path) -> bool {
    [".tenon", "tenon.toml"].iter().any(|sign| folder.with_file_name(sign).exists())
}

const IS_HIDDEN: &str = "it is Tenon's or the system's own; no grant reaches it";
const IS_LINK: &str =
    "a symbolic link is on the way, and none is followed; grant the folder that it leads to";

impl GuestGrant<'_> {
    fn denial(self, path: &GuestPath, write: bool) -> Fault {
        self.grant.dir_denial(self.who, path, write)
    }

    fn refusal(self, path: &GuestPath, reason: &str) -> Fault {
        fault!(Denied, "`{}` may not use {:?}: {reason}", self.who, path.as_str())
    }
}

fn check_kind(guest: GuestGrant, path: &GuestPath, info: FileInfo) -> Result<(), Fault> {
    match info.kind {
        FileKind::File | FileKind::Folder => Ok(()),
        FileKind::Link => Err(guest.refusal(path, IS_LINK)),
        FileKind::Other => {
            Err(guest.refusal(path, "it is a pipe, a socket or a device; only files are opened"))
        }
    }
}

/// Whether the path is a mount or a parent of one, and so is a folder whatever the disk holds.
fn is_mount_or_parent(grant: &Grant, path: &GuestPath) -> bool {
    path.as_str() == "/" || grant.dirs.iter().any(|entry| entry.mount.is_within(path))
}

fn too_large(path: &GuestPath, limit: usize) -> Fault {
    let (path, limit) = (path.as_str(), limit >> 20);
    fault!(OutputLimit, "{path:?} is larger than {limit} MB"; "to allow more, raise `memory_mb`")
}

fn too_many(path: &GuestPath) -> Fault {
    fault!(OutputLimit, "{:?} holds more than {MAX_NAMES} names", path.as_str(); "divide it into folders")
}

/// Folds a path's case, because some file systems treat `TENON.TOML` as `tenon.toml`.
fn folded(path: &Path) -> PathBuf {
    path.to_string_lossy().to_uppercase().to_lowercase().into()
}

/// Resolves the links in the part of the path that exists.
fn real_path(path: &Path) -> PathBuf {
    let resolve = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}
