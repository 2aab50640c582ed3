//! Turns a guest's operations on paths and open files into effects.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tenon_access::{Effect, FileAction, FileContent, FileError, FileInfo, FileKind, FileRequest, GuestPath};
use tenon_base::{Fault, FaultKind};
use wasmtime::Result;
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, OpenFlags};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::lock;
use super::open_file::{OpenFile, SharedFile};
use crate::instance_state::{InstanceState, halt};

/// The fixed cost to the host of a name in a listing, on top of its text.
const NAME_OVERHEAD_BYTES: usize = 32;

/// Open files by path, so that two handles share one content. The map is ordered as saves are journaled.
pub(super) type OpenFiles = BTreeMap<String, SharedFile>;

#[derive(Clone)]
pub(super) enum OpenTarget {
    Folder(GuestPath),
    File(SharedFile),
}

impl InstanceState {
    /// Saves the files that the guest has left open.
    pub async fn save_files(&mut self) -> Result<()> {
        if self.wasi.is_some() { self.save_within(&"/".into()).await } else { Ok(()) }
    }

    pub(super) async fn open(
        &mut self,
        path: GuestPath,
        flags: OpenFlags,
        write: bool,
    ) -> FsResult<OpenTarget> {
        let (creates, truncates) = (flags.contains(OpenFlags::CREATE), flags.contains(OpenFlags::TRUNCATE));
        if creates && flags.contains(OpenFlags::DIRECTORY) {
            return Err(ErrorCode::Invalid.into());
        } else if creates {
            self.change_path(&path, FileAction::Create { exclusive: flags.contains(OpenFlags::EXCLUSIVE) })
                .await?;
        }
        let info: FileInfo = self.query_path(&path, FileAction::Open { write: write || truncates }).await?;
        match info.kind {
            FileKind::Folder if write || truncates => return Err(ErrorCode::IsDirectory.into()),
            FileKind::Folder => return Ok(OpenTarget::Folder(path)),
            _ if flags.contains(OpenFlags::DIRECTORY) => return Err(ErrorCode::NotDirectory.into()),
            _ => {}
        }
        let files = &mut self.wasi().files;
        let file = files.entry(path.as_str().to_owned()).or_insert_with(|| OpenFile::new(path, info)).clone();
        if truncates {
            lock(&file).truncate();
        } else if info.size == 0 {
            lock(&file).content.get_or_insert_default();
        }
        Ok(OpenTarget::File(file))
    }

    pub(super) async fn load(&mut self, file: &SharedFile) -> FsResult<()> {
        if lock(file).content.is_none() {
            let path = lock(file).path.clone();
            let FileContent { content } = self.query_path(&path, FileAction::Read).await?;
            self.usage.add_received(content.len()).map_err(trap)?;
            lock(file).set_content(content);
        }
        Ok(())
    }

    pub(super) async fn list(&mut self, path: &GuestPath) -> FsResult<Vec<(String, FileKind)>> {
        let names: Vec<(String, FileKind)> = self.query_path(path, FileAction::List).await?;
        let bytes = names.iter().map(|(name, _)| name.len() + NAME_OVERHEAD_BYTES).sum();
        self.usage.add_received(bytes).map_err(trap)?;
        Ok(names)
    }

    pub(super) async fn remove(&mut self, path: &GuestPath, folder: bool) -> FsResult<()> {
        self.change_path(path, FileAction::Remove { folder }).await?;
        self.wasi().files.remove(path.as_str());
        Ok(())
    }

    pub(super) async fn rename(&mut self, from: &GuestPath, to: &GuestPath) -> FsResult<()> {
        self.change_path(from, FileAction::Rename { to: to.clone() }).await?;
        let files = &mut self.wasi().files;
        let moved: Vec<_> = files.extract_if(.., |_, file| lock(file).path.is_within(from)).collect();
        files.remove(to.as_str());
        for (_, file) in moved {
            let path = to.join(lock(&file).path.beneath(from).unwrap_or_default());
            files.insert(path.as_str().to_owned(), file.clone());
            lock(&file).path = path;
        }
        Ok(())
    }

    /// Ignores the reply, which a person may have written if the change's outcome was unknown.
    pub(super) async fn change_path(&mut self, path: &GuestPath, action: FileAction) -> FsResult<()> {
        self.perform_at(path, action).await.map(drop)
    }

    pub(super) async fn query_path<T: DeserializeOwned>(
        &mut self,
        path: &GuestPath,
        action: FileAction,
    ) -> FsResult<T> {
        serde_json::from_value(self.perform_at(path, action).await?).map_err(FsError::trap)
    }

    async fn perform_at(&mut self, path: &GuestPath, action: FileAction) -> FsResult<Value> {
        self.save_within(path).await.map_err(FsError::trap)?;
        let fault = match self.file_effect(path.clone(), action).await.map_err(FsError::trap)? {
            Ok(value) => return Ok(value),
            Err(fault) => fault,
        };
        if let Some(error) = FileError::of(&fault) {
            return Err(code_of(error).into());
        }
        let code =
            if fault.kind == FaultKind::OutputLimit { ErrorCode::FileTooLarge } else { ErrorCode::Access };
        if !is_python_build_path(path) {
            self.record_hidden_fault(fault).map_err(FsError::trap)?;
        }
        Err(code.into())
    }

    /// Saves the open files at or beneath `path`, and saves and forgets the files that the guest has closed.
    /// A failure ends the call, because the guest has been told that its writes succeeded.
    pub(super) async fn save_within(&mut self, path: &GuestPath) -> Result<()> {
        let mut changes = Vec::new();
        self.wasi().files.retain(|_, shared| {
            let (is_held, mut file) = (Arc::strong_count(shared) > 1, lock(shared));
            if !is_held || file.path.is_within(path) {
                changes.extend(file.take_change().map(|change| (file.path.clone(), change)));
            }
            is_held
        });
        for (path, change) in changes {
            let unsaved = |fault: Fault| {
                halt(Fault::new(fault.kind, format!("{:?} was not saved: {}", path.as_str(), fault.message)))
            };
            self.file_effect(path.clone(), change).await?.map_err(unsaved)?;
        }
        Ok(())
    }

    pub(crate) async fn file_effect(
        &mut self,
        path: GuestPath,
        action: FileAction,
    ) -> Result<Result<Value, Fault>> {
        let carried = match &action {
            FileAction::Write(file) | FileAction::Append(file) => file.content.len(),
            FileAction::Rename { to } => to.as_str().len(),
            _ => 0,
        };
        let bytes = path.as_str().len() + carried;
        let task = self.begin(Effect::File(FileRequest { path, action }), bytes)?;
        Ok(self.tasks.finish(task, &mut self.usage).await.map_err(halt)?.map(tenon_access::Reply::into_value))
    }
}

/// componentize-py's interpreter looks for modules at their build-time paths, even just to print a traceback.
/// A denial there is never the cause of a failure.
fn is_python_build_path(path: &GuestPath) -> bool {
    let top = path.as_str().split('/').nth(1).unwrap_or_default();
    top.parse::<u8>().is_ok() || ["python", "world", "bundled"].contains(&top)
}

fn trap(fault: Fault) -> FsError {
    FsError::trap(halt(fault))
}

fn code_of(error: FileError) -> ErrorCode {
    match error {
        FileError::NotFound => ErrorCode::NoEntry,
        FileError::AlreadyExists => ErrorCode::Exist,
        FileError::IsFolder => ErrorCode::IsDirectory,
        FileError::NotFolder => ErrorCode::NotDirectory,
        FileError::NotEmpty => ErrorCode::NotEmpty,
        FileError::NotPermitted => ErrorCode::Access,
        FileError::NoSpace => ErrorCode::InsufficientSpace,
        FileError::NameTooLong => ErrorCode::NameTooLong,
        FileError::CrossesDevices => ErrorCode::CrossDevice,
        FileError::Invalid => ErrorCode::Invalid,
        FileError::Io => ErrorCode::Io,
    }
}
