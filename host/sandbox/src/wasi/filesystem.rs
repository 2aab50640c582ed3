//! `wasi:filesystem`: one root folder, whose content the host decides path by path.
//!
//! A handle has wasmtime's type but refers to Tenon's `Handle`, which holds no file descriptor.

use sha2::{Digest, Sha256};
use tenon_access::{FileAction, FileInfo, FileKind, GuestPath};
use wasmtime::component::{HasSelf, Linker, Resource, ResourceType};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, HostDescriptor,
    MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::files::OpenTarget;
use super::open_file::{Appender, FileCursor, SharedFile};
use super::streams::{Sink, SinkStream};
use super::{VERSION, cast, lock};
use crate::instance_state::InstanceState;

const MAX_PATH_BYTES: usize = 4096;

type Descriptor = Resource<types::Descriptor>;
type DirectoryEntries = std::vec::IntoIter<(String, FileKind)>;

struct Handle {
    opened: OpenTarget,
    flags: DescriptorFlags,
}

pub(super) fn add_to_linker(linker: &mut Linker<InstanceState>) -> Result<()> {
    preopens::add_to_linker::<_, HasSelf<_>>(linker, |call| call)?;
    types::add_to_linker::<_, HasSelf<_>>(linker, |call| call)?;
    // wasmtime binds these three functions as synchronous, but here each may wait for an effect.
    let mut types = linker.instance(&format!("wasi:filesystem/types@{VERSION}"))?;
    types.func_wrap_async(
        "[method]descriptor.read-via-stream",
        |mut store: StoreContextMut<InstanceState>, (file, offset): (Descriptor, u64)| {
            Box::new(async move {
                let call = store.data_mut();
                let loaded = call.loaded(&file, DescriptorFlags::READ).await;
                to_wasi_result(loaded.and_then(|_| call.read_via_stream(file, offset)))
            })
        },
    )?;
    types.func_wrap_async(
        "[method]descriptor.write-via-stream",
        |mut store: StoreContextMut<InstanceState>, (file, offset): (Descriptor, u64)| {
            Box::new(async move {
                let call = store.data_mut();
                let loaded = call.loaded(&file, DescriptorFlags::WRITE).await;
                to_wasi_result(loaded.and_then(|_| call.write_via_stream(file, offset)))
            })
        },
    )?;
    types.resource_async("descriptor", ResourceType::host::<types::Descriptor>(), |mut store, handle| {
        Box::new(async move {
            let (call, descriptor) = (store.data_mut(), Resource::new_own(handle));
            let written =
                call.file(&descriptor, DescriptorFlags::WRITE).ok().map(|file| lock(&file).path.clone());
            HostDescriptor::drop(call, descriptor)?;
            if let Some(path) = written { call.save_within(&path).await } else { Ok(()) }
        })
    })
}

fn to_wasi_result<T>(result: FsResult<T>) -> Result<(Result<T, ErrorCode>,)> {
    result.map(Ok).or_else(|error| error.downcast().map(Err)).map(|result| (result,))
}

impl InstanceState {
    fn handle(&mut self, descriptor: &Descriptor) -> FsResult<&Handle> {
        Ok(self.wasi().table.get(&cast(descriptor))?)
    }

    fn file(&mut self, descriptor: &Descriptor, purpose: DescriptorFlags) -> FsResult<SharedFile> {
        match self.handle(descriptor)? {
            Handle { opened: OpenTarget::Folder(_), .. } => Err(ErrorCode::IsDirectory.into()),
            Handle { opened: OpenTarget::File(file), flags } if flags.contains(purpose) => Ok(file.clone()),
            _ => Err(ErrorCode::BadDescriptor.into()),
        }
    }

    async fn loaded(&mut self, descriptor: &Descriptor, purpose: DescriptorFlags) -> FsResult<SharedFile> {
        let file = self.file(descriptor, purpose)?;
        self.load(&file).await.map(|()| file)
    }

    fn own_path(&mut self, descriptor: &Descriptor) -> FsResult<GuestPath> {
        Ok(match &self.handle(descriptor)?.opened {
            OpenTarget::Folder(path) => path.clone(),
            OpenTarget::File(file) => lock(file).path.clone(),
        })
    }

    fn path_at(&mut self, folder: &Descriptor, path: &str) -> FsResult<GuestPath> {
        match &self.handle(folder)?.opened {
            OpenTarget::File(_) => Err(ErrorCode::NotDirectory.into()),
            _ if path.is_empty() => Err(ErrorCode::NoEntry.into()),
            OpenTarget::Folder(folder) if folder.as_str().len() + path.len() > MAX_PATH_BYTES => {
                Err(ErrorCode::NameTooLong.into())
            }
            OpenTarget::Folder(folder) => Ok(folder.join(path)),
        }
    }

    fn writer(&mut self, sink: impl Sink) -> FsResult<Resource<DynOutputStream>> {
        let stream: DynOutputStream = Box::new(SinkStream { sink, buffers: self.usage.buffers.clone() });
        Ok(self.wasi().table.push(stream)?)
    }
}

impl preopens::Host for InstanceState {
    fn get_directories(&mut self) -> Result<Vec<(Descriptor, String)>> {
        if !self.host.has_files() {
            return Ok(Vec::new());
        }
        let flags = DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY;
        let root = self.wasi().table.push(Handle { opened: OpenTarget::Folder("/".into()), flags })?;
        Ok(vec![(cast(&root), "/".to_owned())])
    }
}

impl types::Host for InstanceState {
    fn convert_error_code(&mut self, error: FsError) -> Result<ErrorCode> {
        error.downcast()
    }

    /// A file's stream fails only by ending the call.
    fn filesystem_error_code(&mut self, _: Resource<wasmtime::Error>) -> Result<Option<ErrorCode>> {
        Ok(None)
    }
}

impl HostDescriptor for InstanceState {
    async fn open_at(
        &mut self,
        folder: Descriptor,
        _: PathFlags,
        path: String,
        open_flags: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Descriptor> {
        let path = self.path_at(&folder, &path)?;
        let opened = self.open(path, open_flags, flags.contains(DescriptorFlags::WRITE)).await?;
        Ok(cast(&self.wasi().table.push(Handle { opened, flags })?))
    }

    fn drop(&mut self, descriptor: Descriptor) -> Result<()> {
        Ok(self.wasi().table.delete::<Handle>(cast(&descriptor)).map(drop)?)
    }

    fn read_via_stream(&mut self, file: Descriptor, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let stream: DynInputStream =
            Box::new(FileCursor { file: self.file(&file, DescriptorFlags::READ)?, offset });
        Ok(self.wasi().table.push(stream)?)
    }

    fn write_via_stream(&mut self, file: Descriptor, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        let file = self.file(&file, DescriptorFlags::WRITE)?;
        self.writer(FileCursor { file, offset })
    }

    fn append_via_stream(&mut self, file: Descriptor) -> FsResult<Resource<DynOutputStream>> {
        let file = self.file(&file, DescriptorFlags::WRITE)?;
        self.writer(Appender(file))
    }

    async fn read(&mut self, file: Descriptor, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let file = self.loaded(&file, DescriptorFlags::READ).await?;
        let file = lock(&file);
        Ok((file.read(offset, length).map_err(FsError::trap)?.to_vec(), offset >= file.info.size))
    }

    async fn write(&mut self, file: Descriptor, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let file = self.loaded(&file, DescriptorFlags::WRITE).await?;
        lock(&file).write(offset, &bytes, &self.usage.buffers).map_err(FsError::trap)?;
        Ok(bytes.len() as u64)
    }

    async fn set_size(&mut self, file: Descriptor, size: u64) -> FsResult<()> {
        let file = self.loaded(&file, DescriptorFlags::WRITE).await?;
        lock(&file).resize(size, &self.usage.buffers).map(drop).map_err(FsError::trap)
    }

    async fn sync(&mut self, descriptor: Descriptor) -> FsResult<()> {
        let path = self.own_path(&descriptor)?;
        self.save_within(&path).await.map_err(FsError::trap)
    }

    async fn sync_data(&mut self, descriptor: Descriptor) -> FsResult<()> {
        self.sync(descriptor).await
    }

    async fn advise(&mut self, _: Descriptor, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }

    async fn get_flags(&mut self, descriptor: Descriptor) -> FsResult<DescriptorFlags> {
        Ok(self.handle(&descriptor)?.flags)
    }

    async fn get_type(&mut self, descriptor: Descriptor) -> FsResult<DescriptorType> {
        self.stat(descriptor).await.map(|stat| stat.type_)
    }

    async fn stat(&mut self, descriptor: Descriptor) -> FsResult<DescriptorStat> {
        Ok(stat_of(match &self.handle(&descriptor)?.opened {
            OpenTarget::Folder(_) => FileInfo::FOLDER,
            OpenTarget::File(file) => lock(file).info,
        }))
    }

    async fn stat_at(&mut self, folder: Descriptor, _: PathFlags, path: String) -> FsResult<DescriptorStat> {
        let path = self.path_at(&folder, &path)?;
        self.query_path(&path, FileAction::Stat).await.map(stat_of)
    }

    async fn read_directory(
        &mut self,
        folder: Descriptor,
    ) -> FsResult<Resource<types::DirectoryEntryStream>> {
        let path = self.path_at(&folder, ".")?;
        let listing: DirectoryEntries = self.list(&path).await?.into_iter();
        Ok(cast(&self.wasi().table.push(listing)?))
    }

    async fn create_directory_at(&mut self, folder: Descriptor, path: String) -> FsResult<()> {
        let path = self.path_at(&folder, &path)?;
        self.change_path(&path, FileAction::MakeFolder).await
    }

    async fn remove_directory_at(&mut self, folder: Descriptor, path: String) -> FsResult<()> {
        let path = self.path_at(&folder, &path)?;
        self.remove(&path, true).await
    }

    async fn unlink_file_at(&mut self, folder: Descriptor, path: String) -> FsResult<()> {
        let path = self.path_at(&folder, &path)?;
        self.remove(&path, false).await
    }

    async fn rename_at(
        &mut self,
        folder: Descriptor,
        path: String,
        other: Descriptor,
        to: String,
    ) -> FsResult<()> {
        let (from, to) = (self.path_at(&folder, &path)?, self.path_at(&other, &to)?);
        self.rename(&from, &to).await
    }

    async fn is_same_object(&mut self, left: Descriptor, right: Descriptor) -> Result<bool> {
        Ok(self.own_path(&left)? == self.own_path(&right)?)
    }

    async fn metadata_hash(&mut self, descriptor: Descriptor) -> FsResult<MetadataHashValue> {
        self.own_path(&descriptor).map(identity)
    }

    async fn metadata_hash_at(
        &mut self,
        folder: Descriptor,
        _: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        self.path_at(&folder, &path).map(identity)
    }

    async fn set_times(&mut self, _: Descriptor, _: NewTimestamp, _: NewTimestamp) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    async fn set_times_at(
        &mut self,
        _: Descriptor,
        _: PathFlags,
        _: String,
        _: NewTimestamp,
        _: NewTimestamp,
    ) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    async fn link_at(
        &mut self,
        _: Descriptor,
        _: PathFlags,
        _: String,
        _: Descriptor,
        _: String,
    ) -> FsResult<()> {
        Err(ErrorCode::NotPermitted.into())
    }

    async fn symlink_at(&mut self, _: Descriptor, _: String, _: String) -> FsResult<()> {
        Err(ErrorCode::NotPermitted.into())
    }

    /// This code means "not a link", which lets a guest continue to resolve a path.
    async fn readlink_at(&mut self, _: Descriptor, _: String) -> FsResult<String> {
        Err(ErrorCode::Invalid.into())
    }
}

impl types::HostDirectoryEntryStream for InstanceState {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<types::DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let next = self.wasi().table.get_mut::<DirectoryEntries>(&cast(&stream))?.next();
        Ok(next.map(|(name, kind)| DirectoryEntry { type_: type_of(kind), name }))
    }

    fn drop(&mut self, stream: Resource<types::DirectoryEntryStream>) -> Result<()> {
        Ok(self.wasi().table.delete::<DirectoryEntries>(cast(&stream)).map(drop)?)
    }
}

fn type_of(kind: FileKind) -> DescriptorType {
    match kind {
        FileKind::File => DescriptorType::RegularFile,
        FileKind::Folder => DescriptorType::Directory,
        FileKind::Link => DescriptorType::SymbolicLink,
        FileKind::Other => DescriptorType::Unknown,
    }
}

fn stat_of(FileInfo { kind, size, modified }: FileInfo) -> DescriptorStat {
    let time = Some(Datetime { seconds: modified / 1000, nanoseconds: (modified % 1000) as u32 * 1_000_000 });
    DescriptorStat {
        type_: type_of(kind),
        link_count: 1,
        size,
        data_access_timestamp: time,
        data_modification_timestamp: time,
        status_change_timestamp: time,
    }
}

/// A hash of the path, which guests use as an inode number.
fn identity(path: GuestPath) -> MetadataHashValue {
    let digest = Sha256::digest(path.as_str());
    let (words, _) = digest.as_chunks();
    MetadataHashValue { lower: u64::from_le_bytes(words[0]), upper: u64::from_le_bytes(words[1]) }
}
