//! The results of one evaluation: a file of JSON Lines, with a header and then the samples as they finished.
//! This is a stored format.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_base::{Error, Result, refused};
use tenon_graph::suggest;
use tenon_link::OWN_FOLDER;
use tenon_project::Project;

use super::EvalOptions;
use super::statistics::mean;
use crate::files::walk;

const FORMAT: u32 = 1;

/// The samples of one evaluation, which may be unfinished.
#[derive(Clone, Debug)]
pub struct Results {
    pub(super) header: Header,
    /// By variant, case and repeat. A sample that was run again replaces the earlier one.
    pub(super) samples: IndexMap<SampleKey, Sample>,
    /// The variant that a reference selected.
    pub(super) chosen: Option<String>,
}

pub(super) type SampleKey = (String, String, u16);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Header {
    pub format: u32,
    pub id: String,
    pub name: String,
    /// The digest of all that decides a sample. Only an evaluation with the same one may add to the file.
    pub fingerprint: String,
    pub repeats: u16,
    pub threshold: Option<f64>,
    pub variants: Vec<String>,
    pub scorers: Vec<ScorerInfo>,
    /// The digest of each row, by its id.
    pub cases: IndexMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ScorerInfo {
    pub name: String,
    pub digest: String,
    pub threshold: Option<f64>,
}

/// One run of one case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    /// The variant's name.
    pub variant: String,
    /// The row's id.
    pub case: String,
    /// The number of the repeat, from 1.
    pub repeat: u16,
    /// The start of the case's message or input.
    pub label: String,
    /// The reply, or a tool's result.
    pub output: Value,
    /// By the scorer's name. A scorer that failed is left out.
    pub scores: IndexMap<String, Score>,
    /// Why the run failed, in which case each score is 0.
    pub error: Option<String>,
    /// Why a scorer gave no score.
    pub scorer_error: Option<String>,
    /// The time that the run took, without scoring.
    pub duration_ms: f64,
    /// The tokens that the run used.
    pub tokens: u64,
    /// What the run cost in US dollars, or `None` if a price is unknown.
    pub cost: Option<f64>,
    /// What the judges cost, or `None` if a price is unknown.
    pub scoring_cost: Option<f64>,
}

/// What one scorer made of a sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Score {
    /// From 0 to 1.
    pub score: f64,
    /// The scorer's explanation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Sample {
    /// The mean over its scorers.
    pub fn mean_score(&self) -> Option<f64> {
        mean(self.scores.values().map(|score| score.score))
    }

    pub(super) fn key(&self) -> SampleKey {
        (self.variant.clone(), self.case.clone(), self.repeat)
    }
}

impl Results {
    /// The ids of the stored evaluations of this name, oldest first.
    pub fn ids(project: &Project, name: &str) -> Vec<String> {
        let files = walk(&folder_of(project, name), &|_| false);
        let mut ids = Vec::from_iter(
            files
                .iter()
                .filter_map(|file| Some(file.file_name()?.to_str()?.strip_suffix(".jsonl")?.to_owned())),
        );
        ids.sort();
        ids
    }

    /// A stored evaluation. `reference` is an id, `latest` or `previous`, and may end in `:VARIANT`.
    pub fn open(project: &Project, name: &str, reference: &str) -> Result<Self> {
        let ((wanted, variant), ids) = (split_variant(reference), Self::ids(project, name));
        let id = match wanted {
            "latest" => ids.last(),
            "previous" => ids.iter().nth_back(1),
            _ => ids.iter().find(|id| *id == wanted),
        };
        let help = format!("`tenon eval {name} --list` shows those that are stored");
        let id = id.ok_or_else(|| refused!(Missing, "`{name}` has no evaluation `{wanted}`"; "{help}"))?;
        Self::read(&path_of(project, name, id))?.choose(variant)
    }

    /// Like [`Results::open`], and also takes the path of a `.jsonl` file, so the reference must be trusted.
    pub fn open_any(project: &Project, name: &str, reference: &str) -> Result<Self> {
        match split_variant(reference) {
            (file, variant) if file.ends_with(".jsonl") => Self::read(Path::new(file))?.choose(variant),
            _ => Self::open(project, name, reference),
        }
    }

    /// The evaluation's id, which tells when it began.
    pub fn id(&self) -> &str {
        &self.header.id
    }

    /// The samples, in the order of the variants and the data.
    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.header.keys().filter_map(|key| self.samples.get(&key))
    }

    /// The results in the form that [`Results::open_any`] reads.
    pub fn to_json_lines(&self) -> String {
        [line_of(&self.header)].into_iter().chain(self.samples().map(line_of)).collect()
    }

    /// The options with which this evaluation can be resumed.
    pub fn options(&self) -> EvalOptions {
        let Header { variants, repeats, cases, .. } = &self.header;
        let (repeats, limit) = (NonZeroU16::new(*repeats), NonZeroUsize::new(cases.len()));
        EvalOptions { variants: variants.clone(), repeats, limit, threshold: None }
    }

    /// Deletes a stored evaluation, unless it is running.
    pub fn delete(project: &Project, name: &str, id: &str) -> Result<()> {
        if !Self::ids(project, name).iter().any(|stored| stored == id) {
            return Err(refused!(Missing, "`{name}` has no evaluation `{id}`"));
        }
        let path = path_of(project, name, id);
        let _locked = open_locked(&path, id)?;
        fs::remove_file(&path).map_err(|cause| Error::file(&path, cause))
    }

    pub(super) fn is_finished(&self) -> bool {
        self.header.keys().all(|key| self.samples.contains_key(&key))
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &fs::read(path).map_err(|cause| Error::file(path, cause))?)
    }

    /// A line that cannot be read was cut off by a crash, so its sample counts as not run.
    fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let mut lines = bytes.split(|byte| *byte == b'\n');
        let header = lines.next().and_then(|line| serde_json::from_slice::<Header>(line).ok());
        let header = header.filter(|header| header.format == FORMAT && !header.variants.is_empty()).ok_or_else(|| {
            refused!(Invalid, "{} does not hold an evaluation that this version can read", path.display(); "delete it")
        })?;
        let samples = lines.filter_map(|line| serde_json::from_slice::<Sample>(line).ok());
        Ok(Self { header, samples: samples.map(|sample| (sample.key(), sample)).collect(), chosen: None })
    }

    fn choose(self, variant: Option<&str>) -> Result<Self> {
        match variant.filter(|variant| !self.header.variants.iter().any(|known| known == variant)) {
            Some(unknown) => Err(refused!(Invalid,
                "evaluation {} has no variant `{unknown}`", self.id(); "{}", suggest(unknown, &self.header.variants)
            )),
            None => Ok(Self { chosen: variant.map(str::to_owned), ..self }),
        }
    }
}

impl Header {
    /// Variants take turns on each case, so that a change in a provider meanwhile affects them alike.
    pub fn keys(&self) -> impl Iterator<Item = SampleKey> {
        let turns = (1..=self.repeats).flat_map(|repeat| self.cases.keys().map(move |case| (case, repeat)));
        turns.flat_map(|(case, repeat)| {
            self.variants.iter().map(move |variant| (variant.clone(), case.clone(), repeat))
        })
    }
}

/// A file of results that this process alone may add to.
pub(super) struct ResultsWriter {
    pub results: Results,
    file: File,
    path: PathBuf,
}

impl ResultsWriter {
    pub fn create(project: &Project, mut header: Header) -> Result<Self> {
        project.internals().workspace.make_own_folder()?;
        let folder = folder_of(project, &header.name);
        let create = || -> io::Result<_> {
            fs::create_dir_all(&folder)?;
            // The file gets its name only once it is locked and has its header.
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            let time = jiff::Timestamp::now();
            (header.format, header.id) =
                (FORMAT, format!("{}-{:03}", time.strftime("%Y%m%d-%H%M%S"), time.subsec_millisecond()));
            draft.as_file().lock()?;
            draft.write_all(line_of(&header).as_bytes())?;
            draft.as_file().sync_all()?;
            let path = path_of(project, &header.name, &header.id);
            let file = draft.persist_noclobber(&path)?;
            Ok(Self { results: Results { header, samples: IndexMap::new(), chosen: None }, file, path })
        };
        create().map_err(|cause| Error::file(&folder, cause))
    }

    pub fn reopen(project: &Project, Header { name, id, .. }: &Header) -> Result<Self> {
        let (path, mut bytes) = (path_of(project, name, id), Vec::new());
        let failed = |cause| Error::file(&path, cause);
        let mut file = open_locked(&path, id)?;
        file.read_to_end(&mut bytes).map_err(failed)?;
        if !bytes.ends_with(b"\n") {
            file.write_all(b"\n").map_err(failed)?;
        }
        Ok(Self { results: Results::parse(&path, &bytes)?, file, path })
    }

    pub fn add(&mut self, sample: Sample) -> Result<()> {
        self.file.write_all(line_of(&sample).as_bytes()).map_err(|cause| Error::file(&self.path, cause))?;
        self.results.samples.insert(sample.key(), sample);
        Ok(())
    }
}

fn open_locked(path: &Path, id: &str) -> Result<File> {
    let failed = |cause| Error::file(path, cause);
    let file = File::options().read(true).append(true).open(path).map_err(failed)?;
    file.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => {
            refused!(Conflict, "another process is running evaluation {id}"; "wait for it")
        }
        TryLockError::Error(cause) => failed(cause),
    })?;
    Ok(file)
}

fn line_of(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("keys are text") + "\n"
}

fn split_variant(reference: &str) -> (&str, Option<&str>) {
    let split = reference.rsplit_once(':').filter(|_| !reference.ends_with(".jsonl"));
    split.map_or((reference, None), |(evaluation, variant)| (evaluation, Some(variant)))
}

/// A name cannot lead out of the folder.
fn folder_of(project: &Project, name: &str) -> PathBuf {
    project.root().join(OWN_FOLDER).join("evals").join(name.replace(['/', '.'], "_"))
}

fn path_of(project: &Project, name: &str, id: &str) -> PathBuf {
    folder_of(project, name).join(format!("{id}.jsonl"))
}
