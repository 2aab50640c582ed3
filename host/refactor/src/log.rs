//! The refactorings that can be undone: one file for each, in `.tenon/refactorings`.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tenon_base::{Error, Result, message, refused};
use tenon_link::OWN_FOLDER;
use tenon_project::Project;

use crate::Refactoring;
use crate::steps::RefactorStep;

const MAX_KEPT: usize = 50;
const KEPT_MS: u64 = 30 * 24 * 3600 * 1000;

/// A refactoring that has been carried out, or begun.
#[derive(Clone, Debug, Serialize)]
pub struct Applied {
    /// The id by which it is undone.
    pub id: String,
    /// When it began, in milliseconds since the Unix epoch.
    pub time_ms: u64,
    /// What was asked for.
    pub refactoring: Refactoring,
    /// The same in one line.
    pub summary: String,
    /// Whether it was cut short. No other refactoring starts until it is undone.
    pub is_interrupted: bool,
}

/// This is a stored format.
#[derive(Serialize, Deserialize)]
pub(crate) struct UndoRecord {
    pub id: String,
    pub time_ms: u64,
    pub refactoring: Refactoring,
    /// Whether the steps undo `refactoring`. Such a record is kept only until they are taken.
    pub is_undo: bool,
    pub is_finished: bool,
    /// Whether the steps change key-value data or variables.
    #[serde(default)]
    pub uses_store: bool,
    /// A finished rename has none, because it is undone by a new plan.
    pub steps: Vec<RefactorStep>,
}

pub(crate) struct UndoLog {
    folder: PathBuf,
}

impl UndoRecord {
    pub fn new(id: String, refactoring: Refactoring) -> Self {
        Self {
            id,
            time_ms: now_ms(),
            refactoring,
            is_undo: false,
            is_finished: false,
            uses_store: false,
            steps: Vec::new(),
        }
    }

    /// `is_idle` says that no other refactoring is under way, so that an unfinished one was cut short.
    pub fn summary(&self, is_idle: bool) -> Applied {
        Applied {
            id: self.id.clone(),
            time_ms: self.time_ms,
            refactoring: self.refactoring.clone(),
            summary: format!("{}{}", if self.is_undo { "Undo: " } else { "" }, self.refactoring),
            is_interrupted: is_idle && !self.is_finished,
        }
    }
}

impl UndoLog {
    pub fn of(project: &Project) -> Self {
        Self { folder: project.root().join(OWN_FOLDER).join("refactorings") }
    }

    /// Waits until no other process or task is refactoring, and keeps them out until the result is dropped.
    pub fn lock(&self) -> Result<File> {
        let folder = fs::create_dir_all(&self.folder).and_then(|()| File::open(&self.folder));
        folder
            .and_then(|folder| folder.lock().map(|()| folder))
            .map_err(|cause| Error::file(&self.folder, cause))
    }

    pub fn is_idle(&self) -> bool {
        File::open(&self.folder).is_ok_and(|folder| folder.try_lock_shared().is_ok())
    }

    pub fn summaries(&self, is_idle: bool) -> Result<Vec<Applied>> {
        let records = self.records()?.into_iter().filter(|record| is_idle || record.is_finished);
        Ok(records.map(|record| record.summary(is_idle)).collect())
    }

    /// The record with this id, or else the newest.
    pub fn find(&self, id: Option<&str>) -> Result<UndoRecord> {
        let found = self.records()?.into_iter().find(|record| id.is_none_or(|id| record.id == id));
        found.ok_or_else(|| match id {
            Some(id) => {
                refused!(Missing, "there is no refactoring {id:.80}"; "it may have been undone already")
            }
            None => refused!(Missing, "there is nothing to undo"),
        })
    }

    pub fn expired(&self) -> Result<Vec<UndoRecord>> {
        let is_expired = |(index, record): &(usize, UndoRecord)| {
            record.is_finished && (*index >= MAX_KEPT || has_expired(record.time_ms))
        };
        Ok(self.records()?.into_iter().enumerate().filter(is_expired).map(|(_, record)| record).collect())
    }

    /// Only its owner may read the file, since settings can hold a literal key.
    pub fn write(&self, record: &UndoRecord) -> Result<()> {
        let content = serde_json::to_vec(record).expect("a record has only text keys");
        tenon_package::replace_privately(&self.path(&record.id), &content)
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        let path = self.path(id);
        let removed = fs::remove_file(&path).and_then(|()| File::open(&self.folder)?.sync_all());
        removed.map_err(|cause| Error::file(&path, cause))
    }

    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    /// Newest first.
    fn records(&self) -> Result<Vec<UndoRecord>> {
        let mut records = Vec::new();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if path.extension().is_none_or(|ending| ending != "json") {
                continue;
            }
            let content = match fs::read(&path) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                content => content.map_err(|cause| Error::file(&path, cause))?,
            };
            records.push(serde_json::from_slice::<UndoRecord>(&content).map_err(|cause| {
                Error::System(
                    message!("{} is damaged ({cause})", path.display(); "restore or delete the file"),
                )
            })?);
        }
        records.sort_by(|a, b| (!b.is_finished, &b.id).cmp(&(!a.is_finished, &a.id)));
        Ok(records)
    }
}

pub(crate) fn has_expired(time_ms: u64) -> bool {
    time_ms.saturating_add(KEPT_MS) < now_ms()
}

fn now_ms() -> u64 {
    tenon_store::limits::unix_ms(SystemTime::now())
}
