//! The programs that an upgrade compares. Most runs share a few pins, so each is linked once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use tenon_base::{Error, Owner, Result, refused};
use tenon_journal::History;
use tenon_link::{Kind, Linker, Pin, Program};
use tokio::sync::{Mutex, OnceCell};

use crate::Project;

const MAX_CACHED: usize = 64;

pub(super) struct ProgramCache<'a> {
    project: &'a Project,
    by_pin: Mutex<HashMap<String, Arc<Programs>>>,
}

/// The present and the pinned program of the runs with one pin.
pub(super) struct Programs {
    pin: Pin,
    present: Result<Arc<Program>>,
    /// Many checks do without it, and it may be the one that no longer links.
    pinned: OnceCell<Result<Arc<Program>>>,
    blobs: OnceCell<Vec<String>>,
}

impl<'a> ProgramCache<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, by_pin: Mutex::default() }
    }

    pub async fn of(&self, history: &History) -> Result<Arc<Programs>> {
        let mut by_pin = self.by_pin.lock().await;
        if let Some(programs) = by_pin.get(&history.pin) {
            return Ok(programs.clone());
        }
        let pin = self.project.journals().pin_of(history).await?;
        let present = self.link_present(&pin).boxed().await;
        let present = present.map_err(|error| unusable("the present definitions", error));
        let programs = Arc::new(Programs { pin, present, pinned: OnceCell::new(), blobs: OnceCell::new() });
        if by_pin.len() == MAX_CACHED {
            by_pin.clear();
        }
        by_pin.insert(history.pin.clone(), programs.clone());
        Ok(programs)
    }

    /// Without its file, a workflow would be linked from its pinned text, and its runs would pass for up to date.
    async fn link_present(&self, pin: &Pin) -> Result<Arc<Program>> {
        let file = Owner::plain_path(&pin.main);
        if pin.bundle.is_none()
            && Path::new(file).parent() == Some(Path::new(Kind::Workflow.folder()))
            && self.project.linker().await?.catalog.present_file(&pin.main).is_none()
        {
            return Err(
                refused!(Conflict, "its workflow's file {file} is gone"; "put it back, or list that name in `renamed_from`"),
            );
        }
        self.project.resumer().latest_program(pin).await
    }
}

impl Programs {
    pub fn present(&self) -> Result<Arc<Program>> {
        self.present.clone()
    }

    pub async fn pinned(&self, project: &Project) -> Result<Arc<Program>> {
        let link = || async {
            let linked = Linker::relink(project.workspace(), self.pin.clone()).boxed().await;
            linked
                .map(Arc::new)
                .map_err(|error| unusable("its own definitions, needed for comparison,", error))
        };
        self.pinned.get_or_init(link).await.clone()
    }

    /// Stores the present program's pin, and returns the blobs that a run of it needs.
    pub async fn save(&self, project: &Project) -> Result<&Vec<String>> {
        let save = || async { self.present()?.pin.save(&*project.workspace().store).await };
        self.blobs.get_or_try_init(save).await
    }
}

/// A report has one line for each run, so only the first problem is quoted.
fn unusable(which: &str, error: Error) -> Error {
    match error.problems().iter().find(|problem| problem.is_error()) {
        Some(problem) => refused!(Conflict, "{which} have an error: {problem}"),
        None => error,
    }
}
