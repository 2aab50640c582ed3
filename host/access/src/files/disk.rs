//! The system calls behind file access. They never follow a link, even one that is created concurrently.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use tenon_base::Fault;

use super::{FileError, FileInfo, FileKind};

const FILE_MODE: Mode = Mode::from_raw_mode(0o666);
const FOLDER_MODE: Mode = Mode::from_raw_mode(0o777);
/// Opening a pipe would otherwise wait for its other end.
const SAFE_OPEN: OFlags =
    OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK).union(OFlags::NOCTTY);

/// A file's name, with an open handle of its parent folder.
pub(super) struct ResolvedPath {
    folder: OwnedFd,
    name: String,
    pub real: PathBuf,
}

impl ResolvedPath {
    /// Opens the folders of `beneath`, which has no `..`, from `top`. Returns `None` if one is a link.
    pub fn find(top: &Path, beneath: &str) -> Result<Option<Self>, Fault> {
        let mut folder = fs::open(top, SAFE_OPEN | OFlags::DIRECTORY, Mode::empty()).map_err(fault)?;
        let mut names = beneath.split('/');
        let last = names.next_back().filter(|name| !name.is_empty()).unwrap_or(".");
        for name in names {
            folder = match fs::openat(&folder, name, SAFE_OPEN | OFlags::DIRECTORY, Mode::empty()) {
                Ok(inner) => inner,
                Err(_) if kind_at(&folder, name) == FileKind::Link => return Ok(None),
                Err(error) => return Err(fault(error)),
            };
        }
        Ok(Some(Self { folder, name: last.to_owned(), real: top.join(beneath) }))
    }

    pub fn info(&self) -> Result<FileInfo, Fault> {
        let stat = self.stat()?;
        let milliseconds = i128::from(stat.st_mtime) * 1000 + i128::from(stat.st_mtime_nsec) / 1_000_000;
        Ok(FileInfo {
            kind: kind(FileType::from_raw_mode(stat.st_mode)),
            size: stat.st_size.try_into().unwrap_or(0),
            modified: milliseconds.try_into().unwrap_or(0),
        })
    }

    pub fn is_hard_linked(&self) -> Result<bool, Fault> {
        Ok(self.stat()?.st_nlink > 1)
    }

    pub fn is_same_file(&self, other: &Path) -> bool {
        let identity = |stat: Stat| (stat.st_dev, stat.st_ino);
        fs::stat(other).is_ok_and(|other| self.stat().map(identity) == Ok(identity(other)))
    }

    pub fn check_writable(&self) -> Result<(), Fault> {
        self.open(OFlags::WRONLY).map(drop)
    }

    /// Returns `None` if there are more than `limit` names. Names that are not UTF-8 are left out.
    pub fn list(&self, limit: usize) -> Result<Option<BTreeMap<String, FileKind>>, Fault> {
        let (folder, mut names) = (OwnedFd::from(self.open(OFlags::DIRECTORY)?), BTreeMap::new());
        for entry in Dir::read_from(&folder).map_err(fault)? {
            let entry = entry.map_err(fault)?;
            let name = entry.file_name().to_str().ok().filter(|name| !matches!(*name, "." | ".."));
            let Some(name) = name else { continue };
            if names.len() == limit {
                return Ok(None);
            }
            let is_known = entry.file_type() != FileType::Unknown;
            let kind = if is_known { kind(entry.file_type()) } else { kind_at(&folder, name) };
            names.insert(name.to_owned(), kind);
        }
        Ok(Some(names))
    }

    /// Returns `None` if the file has more than `limit` bytes.
    pub fn read(&self, limit: usize) -> Result<Option<Vec<u8>>, Fault> {
        let mut content = Vec::new();
        self.open(OFlags::RDONLY)?.take(limit as u64 + 1).read_to_end(&mut content).map_err(fault)?;
        Ok((content.len() <= limit).then_some(content))
    }

    pub fn create(&self, exclusive: bool) -> Result<(), Fault> {
        match self.open(OFlags::CREATE | OFlags::EXCL) {
            Err(fault) if !exclusive && FileError::of(&fault) == Some(FileError::AlreadyExists) => Ok(()),
            created => created.and_then(|_| self.sync_folder()),
        }
    }

    /// Replaces the file atomically, so a reader or a crash finds either the old content or the new.
    pub fn replace(&self, content: &[u8]) -> Result<(), Fault> {
        static TEMP_FILES: AtomicU64 = AtomicU64::new(0);
        let mode = Mode::from_raw_mode(self.stat()?.st_mode & 0o777);
        let temp = format!(".tenon-draft-{}-{}", process::id(), TEMP_FILES.fetch_add(1, Ordering::Relaxed));
        // A crash may have left a temporary file with this name.
        let _ = fs::unlinkat(&self.folder, &temp, AtFlags::empty());
        let write = || -> io::Result<()> {
            let flags = SAFE_OPEN | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
            let mut file = File::from(fs::openat(&self.folder, &temp, flags, mode)?);
            fs::fchmod(&file, mode)?;
            file.write_all(content)?;
            file.sync_data()?;
            Ok(fs::renameat(&self.folder, &temp, &self.folder, &self.name)?)
        };
        write().inspect_err(|_| _ = fs::unlinkat(&self.folder, &temp, AtFlags::empty())).map_err(fault)?;
        self.sync_folder()
    }

    pub fn append(&self, content: &[u8]) -> Result<(), Fault> {
        let mut file = self.open(OFlags::WRONLY | OFlags::APPEND)?;
        file.write_all(content).and_then(|()| file.sync_data()).map_err(fault)
    }

    pub fn make_folder(&self) -> Result<(), Fault> {
        fs::mkdirat(&self.folder, &self.name, FOLDER_MODE).map_err(fault)?;
        self.sync_folder()
    }

    pub fn remove(&self, is_folder: bool) -> Result<(), Fault> {
        let flags = if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        fs::unlinkat(&self.folder, &self.name, flags).map_err(fault)?;
        self.sync_folder()
    }

    pub fn rename(&self, to: &Self) -> Result<(), Fault> {
        fs::renameat(&self.folder, &self.name, &to.folder, &to.name).map_err(fault)?;
        to.sync_folder().and(self.sync_folder())
    }

    fn open(&self, flags: OFlags) -> Result<File, Fault> {
        fs::openat(&self.folder, &self.name, SAFE_OPEN | flags, FILE_MODE).map(File::from).map_err(fault)
    }

    fn stat(&self) -> Result<Stat, Fault> {
        fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW).map_err(fault)
    }

    fn sync_folder(&self) -> Result<(), Fault> {
        fs::fsync(&self.folder).map_err(fault)
    }
}

fn kind_at(folder: &OwnedFd, name: &str) -> FileKind {
    let stat = fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW);
    stat.map_or(FileKind::Other, |stat| kind(FileType::from_raw_mode(stat.st_mode)))
}

fn kind(file_type: FileType) -> FileKind {
    match file_type {
        FileType::RegularFile => FileKind::File,
        FileType::Directory => FileKind::Folder,
        FileType::Symlink => FileKind::Link,
        _ => FileKind::Other,
    }
}

fn fault(error: impl Into<io::Error>) -> Fault {
    FileError::fault(match Errno::from_io_error(&error.into()).unwrap_or(Errno::IO) {
        Errno::NOENT => FileError::NotFound,
        Errno::EXIST => FileError::AlreadyExists,
        Errno::ISDIR => FileError::IsFolder,
        Errno::NOTDIR => FileError::NotFolder,
        Errno::NOTEMPTY => FileError::NotEmpty,
        Errno::ACCESS | Errno::PERM | Errno::ROFS | Errno::LOOP => FileError::NotPermitted,
        Errno::NOSPC | Errno::DQUOT => FileError::NoSpace,
        Errno::NAMETOOLONG => FileError::NameTooLong,
        Errno::XDEV => FileError::CrossesDevices,
        Errno::INVAL => FileError::Invalid,
        _ => FileError::Io,
    })
}
