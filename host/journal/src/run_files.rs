//! The files that belong to a run.
//!
//! Any JSON can look like a file entry, and may come from a model, a server or a guest. So an entry opens a
//! file only if the run was given that file, or made it.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use tenon_graph::{FileEntry, Write};

use crate::{Entry, Format, Progress, Start};

#[derive(Default)]
pub struct RunFiles {
    keys: HashSet<String>,
    /// The files that agents' tools have returned, which are not in the state.
    from_agents: IndexSet<FileEntry>,
    /// The contents that an exported journal carries, by key.
    exported: HashMap<String, Vec<u8>>,
    /// Format 1 did not list a run's files, so every entry in its state counts.
    is_format_1: bool,
}

impl RunFiles {
    pub fn at_start(start: &Start) -> Self {
        let is_format_1 = start.format == Format::first();
        let in_state = || FileEntry::keys_in(start.state.values().map(|value| &**value));
        let keys = if is_format_1 { in_state() } else { start.files.clone() };
        Self { keys: keys.into_iter().collect(), is_format_1, ..Self::default() }
    }

    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::File(key) => _ = self.keys.insert(key.clone()),
            Entry::AgentFile(file) => _ = self.from_agents.insert(file.clone()),
            Entry::ExportedFile { storage_key, file } => {
                self.exported.insert(storage_key.clone(), file.content.clone());
            }
            Entry::Resumed(resumed) => self.is_format_1 = resumed.format == Format::first(),
            Entry::Step(step) if self.is_format_1 => {
                self.keys.extend(FileEntry::keys_in(step.writes.iter().map(|Write(_, value)| &**value)));
            }
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    pub fn is_from_agent(&self, file: &FileEntry) -> bool {
        self.from_agents.contains(file)
    }

    /// The keys of the run's files that a text holds.
    pub fn named_in(&self, text: &[u8]) -> Vec<String> {
        let digests = tenon_base::digests_in(if self.is_empty() { &[] } else { text });
        digests.filter(|key| self.has(key)).map(str::to_owned).collect()
    }

    pub fn exported(&self, key: &str) -> Option<&[u8]> {
        self.exported.get(key).map(Vec::as_slice)
    }

    /// The files of the run's result: those from agents' tools, and those that steps left in the state.
    pub(crate) fn results(&self, progress: &Progress) -> Vec<FileEntry> {
        if self.is_empty() {
            return Vec::new();
        }
        let changes = progress.changes().into_iter().filter(|Write(path, _)| path != "attachments");
        let in_state = changes.flat_map(|Write(_, value)| value.files());
        let mut results = self.from_agents.clone();
        results.extend(in_state.filter(|file| self.has(&file.storage_key)));
        results.into_iter().collect()
    }
}
