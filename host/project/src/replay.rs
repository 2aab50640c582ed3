//! Replaying a run, exporting its journal, and forking a new run from one of its steps.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_access::FileContent;
use tenon_base::{Error, Refusal, Result, refused};
use tenon_engine::{Difference, StartReason, drive, replay};
use tenon_graph::FileEntry;
use tenon_journal as journal;
use tenon_journal::thread::ForkPoint;
use tenon_journal::{
    Attachment, CallKey, EffectKind, Entry, History, Journal, Outcome, Purpose, Resumed, now_us,
};
use tenon_link::{Linker, Program};
use tenon_store::{Durability, Status};

use crate::project::Replays;

/// The result of a replay.
#[derive(Clone, Debug, Serialize)]
pub struct Replayed {
    /// The recorded outcome if every step matched, and otherwise a failure of the kind `diverged`.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The first step that did not match.
    pub difference: Option<Difference>,
}

impl Replays<'_> {
    pub(crate) async fn run(self, run_id: &str, latest: bool) -> Result<Replayed> {
        self.project.journals().summary(run_id).await?;
        let history = self.project.journals().read(run_id, Purpose::Replay).await?;
        self.compare(run_id, self.program_for(&history, latest).await?, history).await
    }

    /// The run's journal as JSON Lines, with the files that its guests read, for [`Replays::run_exported`].
    pub async fn export(self, run_id: &str) -> Result<Vec<u8>> {
        self.project.journals().summary(run_id).await?;
        let store = &*self.workspace.store;
        let batches = journal::unpack(store.journal(run_id).await?)?;
        let mut exported = batches.concat();
        for storage_key in files_read(&batches) {
            if let Some(content) = Attachment::load(&storage_key, store).await? {
                let entry = Entry::ExportedFile { storage_key, file: FileContent { content } };
                serde_json::to_writer(&mut exported, &entry).expect("keys are text");
                exported.push(b'\n');
            }
        }
        Ok(exported)
    }

    /// Replays an exported journal against the project's present definitions. No store is needed.
    pub async fn run_exported(self, journal: Vec<u8>) -> Result<Replayed> {
        let without_bom = journal.strip_prefix("\u{feff}".as_bytes()).map(<[u8]>::to_vec);
        let history = History::read(&[without_bom.unwrap_or(journal)], Purpose::Replay)?;
        if history.steps == 0 && history.status() == Status::Interrupted {
            return Err(refused!(Invalid, "this journal has no step to compare"; "export the run again"));
        }
        let (name, run_id) = (&history.start.workflow, history.start.run_id.clone());
        let program = match (self.project.workflow(name).await, name.split_once(' ')) {
            (Err(Error::Refused(Refusal::Invalid, _)), Some(("chat", agent))) => {
                self.project.agent(agent).await?.program
            }
            (workflow, _) => workflow?.program,
        };
        self.compare(&run_id, program, history).await
    }

    async fn compare(self, run_id: &str, program: Arc<Program>, history: History) -> Result<Replayed> {
        let _permit = self.project.capacity().admit().await?;
        let (outcome, difference) = replay(&self.project.runner, run_id, program, history).await?;
        Ok(Replayed { outcome, difference })
    }

    pub(crate) async fn fork(self, run_id: &str, step: u64, latest: bool) -> Result<Outcome> {
        self.project.journals().summary(run_id).await?;
        // A claimed run is not pruned, so its files last until the fork names them. Another process's
        // claim protects them too.
        let source_claim = Journal::claim(self.workspace.store.clone(), run_id).await.ok();
        let read = self.project.environment().read_journal(run_id, 2, |batches| {
            let (mut steps, mut turns) = (Vec::new(), Vec::new());
            // An agent's file names no step, so it goes with the step that is recorded next.
            let (mut added, mut agent_files) = (Vec::new(), HashMap::new());
            for entry in journal::parse(batches).flatten() {
                match entry {
                    Entry::AgentFile(file) => added.push(file),
                    Entry::Step(taken) if (steps.len() as u64) < step => {
                        if !added.is_empty() {
                            let visit = (taken.frame.to_string(), taken.visit);
                            agent_files.insert(visit, std::mem::take(&mut added));
                        }
                        steps.push(taken);
                    }
                    Entry::Intent { at, kind: EffectKind::Thread, request, .. } => {
                        turns.extend(serde_json::from_str::<AddedTurn>(request.get()).map(|turn| (at, turn)));
                    }
                    _ => {}
                }
            }
            Ok((History::read(batches, Purpose::Resume)?, steps, turns, agent_files))
        });
        let ((source, mut kept, turns, mut agent_files), held) = read.await?;
        crate::profiles::check_same_profile(self.project, &source.start)?;
        if !(1..=source.steps + 1).contains(&step) {
            return Err(refused!(
                Invalid, "run {run_id} has {} steps", source.steps; "`tenon runs show` numbers them"
            ));
        }
        let (program, _permit) =
            (self.program_for(&source, latest).await?, self.project.capacity().admit().await?);
        let blobs = program.pin.save(&*self.workspace.store).await?;
        let mut start = journal::Start {
            format: Default::default(),
            run_id: tenon_base::new_id(),
            pin: blobs[0].clone(),
            profile: Some(self.workspace.config.profile().to_owned()),
            started_by: self.project.actor.clone(),
            traceparent: tenon_access::TraceParent::current(),
            time: now_us(),
            ..source.start
        };
        drop((source.frames, source.checkpoints));

        // The step of a node with branches is recorded after the branches' steps. If that step runs again,
        // so must they.
        if let Some(first_rerun) = (kept.len() as u64 == step).then(|| kept.pop()).flatten() {
            let inside = format!("{}/{}:", first_rerun.frame, first_rerun.visit);
            kept.retain(|step| !step.frame.starts_with(&inside));
        }
        let kept_files: Vec<Vec<FileEntry>> = kept
            .iter()
            .map(|step| agent_files.remove(&(step.frame.to_string(), step.visit)).unwrap_or_default())
            .collect();
        let inherited = serde_json::to_vec(&(&start.state, &kept, &kept_files)).expect("keys are text");
        start.files = source.files.named_in(&inherited);
        // A fork of a fork sees the thread as the first fork did.
        let point = start.fork_point.take().unwrap_or_else(|| fork_point(source.start.time, &kept, turns));
        start.fork_point = start.thread.is_some().then_some(point);
        let resumed = Entry::Resumed(Resumed {
            forked_from: Some(run_id.to_owned()),
            time: start.time,
            ..Resumed::default()
        });
        let entries: Vec<_> = kept
            .into_iter()
            .zip(kept_files)
            .flat_map(|(step, files)| {
                let step = Entry::Step(journal::Step { checkpoint: None, ..step });
                files.into_iter().map(Entry::AgentFile).chain([step])
            })
            .chain([resumed])
            .collect();

        let journal = Journal::claim(self.workspace.store.clone(), &start.run_id).await?;
        journal.add([&Entry::Start(std::borrow::Cow::Borrowed(&start))].into_iter().chain(&entries));
        journal.describe(&start.workflow, start.time, Status::Running, blobs);
        journal.commit(Durability::Process).await?;
        drop(source_claim);
        let mut history = History::holding((History::new(start), held));
        entries.into_iter().for_each(|entry| history.apply(entry, Purpose::Resume));
        drive(&self.project.runner, program, history, journal, StartReason::Started).await
    }

    async fn program_for(self, history: &History, latest: bool) -> Result<Arc<Program>> {
        let pin = self.project.journals().pin_of(history).await?;
        if latest {
            self.project.resumer().latest_program(&pin).await
        } else {
            Ok(Linker::relink(self.workspace, pin).await?.into())
        }
    }
}

/// The keys of the files that guests were allowed to read.
fn files_read(batches: &[Vec<u8>]) -> BTreeSet<String> {
    let (mut counts, mut asked, mut read) = (HashMap::new(), HashMap::new(), BTreeSet::new());
    for entry in journal::parse(batches).flatten() {
        match entry {
            Entry::Intent { at, kind, request, .. } => {
                let index = *counts.entry(at.clone()).and_modify(|count| *count += 1).or_insert(0);
                if kind == EffectKind::StoredFile {
                    let request: Value = serde_json::from_str(request.get()).unwrap_or_default();
                    let key = request["storage_key"].as_str().filter(|_| request["action"] == "read");
                    asked.extend(key.map(|key| ((at, index), key.to_owned())));
                }
            }
            Entry::Result { at, index, outcome, .. } if outcome.is_ok() => {
                read.extend(asked.remove(&(at, index)))
            }
            _ => {}
        }
    }
    read
}

/// The request of the effect that adds a turn to a thread.
#[derive(Deserialize)]
struct AddedTurn {
    #[serde(rename = "keep")]
    number: u64,
    agent: String,
}

/// The point that the thread had reached after the steps that a fork keeps. The source run started at
/// `began`.
fn fork_point(began: u64, kept: &[journal::Step], turns: Vec<(CallKey, AddedTurn)>) -> ForkPoint {
    let visits: HashSet<_> = kept.iter().map(|step| (&*step.frame, step.visit)).collect();
    let mut last_numbers = BTreeMap::new();
    for (CallKey { frame, visit, .. }, AddedTurn { number, agent }) in turns {
        if !visits.contains(&(&*frame, visit)) {
            last_numbers.entry(agent).or_insert(number.saturating_sub(1));
        }
    }
    ForkPoint { last_numbers, time: kept.iter().map(|step| step.time + step.duration).fold(began, u64::max) }
}
