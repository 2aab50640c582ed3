//! A run's files: which they are, and reading and storing them. See [`tenon_journal::RunFiles`].

use std::sync::Arc;

use tenon_access::Halt;
use tenon_base::{Fault, fault, lock};
use tenon_graph::{FileEntry, State};
use tenon_journal::{Attachment, Entry};
use tenon_store::Store;

use crate::Run;

impl Run {
    /// Lets entries with this key open their file. The key must come from someone who holds the file.
    pub(crate) fn add_file(&self, key: &str) {
        if !self.has_file(key) {
            self.record_file(Entry::File(key.to_owned()));
        }
    }

    /// Makes a file that an agent's tool returned part of the run's result.
    pub(crate) fn add_agent_file(&self, file: &FileEntry) {
        if !lock(&self.files).is_from_agent(file) {
            self.record_file(Entry::AgentFile(file.clone()));
        }
    }

    /// The journal gets the entry first, so that it precedes whatever another branch does with the file.
    fn record_file(&self, entry: Entry) {
        self.record(std::slice::from_ref(&entry));
        lock(&self.files).apply(&entry);
    }

    pub(crate) fn has_file(&self, key: &str) -> bool {
        lock(&self.files).has(key)
    }

    /// The files of the run that the state lists under `attachments`.
    pub(crate) fn attachments_in(&self, state: &State) -> Vec<FileEntry> {
        let listed = state.get("attachments").map(|listed| FileEntry::all_in(&listed)).unwrap_or_default();
        listed.into_iter().filter(|file| self.has_file(&file.storage_key)).collect()
    }

    /// Refuses an entry whose file the run was never given. The wording does not tell whether it exists.
    pub(crate) fn check_attachment(
        &self,
        FileEntry { storage_key, name, .. }: &FileEntry,
    ) -> Result<(), Fault> {
        if self.has_file(storage_key) { Ok(()) } else { Err(not_stored(name)) }
    }

    /// Stores a file that the run has made.
    pub(crate) async fn store_file(self: &Arc<Self>, file: Attachment) -> Result<(), Halt> {
        let key = file.entry().storage_key.clone();
        self.read_store(move |store: Arc<dyn Store>| async move { file.put(&*store).await }).await?;
        self.add_file(&key);
        Ok(())
    }

    pub(crate) async fn file_size(self: &Arc<Self>, key: &str) -> Result<Option<usize>, Halt> {
        if let Some(size) = lock(&self.files).exported(key).map(<[u8]>::len) {
            return Ok(Some(size));
        }
        let key = key.to_owned();
        self.read_store(move |store: Arc<dyn Store>| async move { Attachment::size(&key, &*store).await })
            .await
    }

    pub(crate) async fn read_file(self: &Arc<Self>, key: &str) -> Result<Option<Vec<u8>>, Halt> {
        if let Some(content) = lock(&self.files).exported(key).map(<[u8]>::to_vec) {
            return Ok(Some(content));
        }
        let key = key.to_owned();
        self.read_store(move |store: Arc<dyn Store>| async move { Attachment::load(&key, &*store).await })
            .await
    }
}

/// Memory of a run that is reserved for the content of files, and released on drop.
pub(crate) struct FileMemory<'a> {
    run: &'a Run,
    bytes: usize,
}

impl<'a> FileMemory<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, bytes: 0 }
    }

    /// Fails the run if there is no room.
    pub fn grow(&mut self, bytes: usize) -> Result<(), Fault> {
        self.run.memory.grow(bytes).map(|()| self.bytes += bytes)
    }

    /// Returns whether there was room.
    pub fn try_grow(&mut self, bytes: usize) -> bool {
        self.run.memory.reserve(bytes).map(|()| self.bytes += bytes).is_ok()
    }
}

impl Drop for FileMemory<'_> {
    fn drop(&mut self) {
        self.run.memory.release(self.bytes);
    }
}

pub(crate) fn not_stored(name: &str) -> Fault {
    fault!(InvalidInput, "the file `{name:.200}` is not in the store"; "pass the file with --attach")
}

/// For work within an effect, which can end only with a fault.
pub(crate) fn fault_of(halt: Halt) -> Fault {
    match halt {
        Halt::Failed(fault) => fault,
        // The run has stopped, so this fault is never stored, and its next commit unwinds it.
        Halt::Suspended => fault!(Config, "the store failed"),
    }
}
