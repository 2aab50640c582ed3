//! Reads `evals/NAME.yaml` and its data, and finds every mistake before any model is asked.

use std::collections::{BTreeMap, HashMap};
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tenon_base::{Error, Problem, Result, digest, refused};
use tenon_graph::{Document, MAX_PROBLEMS_PER_FILE, is_name_character, suggest};
use tenon_link::config::Config;
use tenon_link::{Catalog, Kind, has_definition_extension};
use tenon_project::Project;
use tenon_project::internals::{Isolated, program_of};

use super::data::{Row, RowFields, read_rows};
use super::edits;
use super::results::{Header, ScorerInfo};
use super::scorer::Scorer;
use crate::case::Case;
use crate::files::{Mistake, deserialize, pointer_of, read_document, read_within, settings_text, walk};
use crate::mocks::Realism;
use crate::runner::CaseRunner;

pub(crate) const FOLDER: &str = "evals";
const OWN_KEYS: [&str; 8] =
    ["description", "data", "scorers", "variants", "repeats", "allow", "threshold", "max_cost"];
/// The keys of a row that set up its case. The others are for the scorers.
const INPUT_KEYS: [&str; 9] =
    ["message", "state", "input", "attachments", "trigger", "history", "now", "timezone", "locale"];
/// These keys of a row also set up its case, and are hidden from the scorers.
pub(super) const CANNED_KEYS: [&str; 8] =
    ["kv", "files", "http", "tools", "search", "answers", "events", "expect"];
/// The name of the scorer that a case's own `expect` is.
pub(super) const OWN_RULE: &str = "expect";

/// What replaces the file's settings for one evaluation.
#[derive(Clone, Debug, Default)]
pub struct EvalOptions {
    /// The variants to run. Empty means all.
    pub variants: Vec<String>,
    /// How often each case runs.
    pub repeats: Option<NonZeroU16>,
    /// Runs only this many of the first cases.
    pub limit: Option<NonZeroUsize>,
    /// The least mean score that passes.
    pub threshold: Option<f64>,
}

/// An evaluation that has been read, checked and linked.
pub struct Evaluation {
    pub(super) project: Project,
    pub(super) header: Header,
    pub(super) max_cost: Option<f64>,
    allow: Vec<String>,
    pub(super) variants: Vec<Variant>,
    /// What the scorers see of each row.
    pub(super) rows: Vec<RowFields>,
    pub(super) scorers: Vec<Scorer>,
    pub(super) scoring: CaseRunner,
}

/// What an evaluation would do, for a person to see before any money is spent.
#[derive(Clone, Debug, Serialize)]
pub struct EvaluationPlan {
    /// The number of cases.
    pub cases: usize,
    /// The names of the variants.
    pub variants: Vec<String>,
    /// How often each case runs.
    pub repeats: u16,
    /// The US dollars after which no further case starts.
    pub max_cost: Option<f64>,
    /// The tools whose effects are real.
    pub allow: Vec<String>,
}

pub(super) struct Variant {
    pub name: String,
    pub runner: CaseRunner,
    /// One for each row.
    pub cases: Vec<Arc<Case>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EvaluationSettings {
    #[serde(rename = "description")]
    _description: Option<String>,
    data: String,
    #[serde(default)]
    scorers: Vec<Scorer>,
    #[serde(default)]
    variants: IndexMap<String, Option<RowFields>>,
    repeats: Option<NonZeroU16>,
    #[serde(default)]
    allow: Vec<String>,
    threshold: Option<f64>,
    max_cost: Option<f64>,
}

impl Evaluation {
    /// The names of the project's evaluations.
    pub fn names(project: &Project) -> Vec<String> {
        files_of(project.root()).iter().map(|file| Catalog::name_of(file).to_owned()).collect()
    }

    /// Reads `evals/NAME.yaml` with its data, and links what it runs. Nothing is sent.
    pub async fn load(project: &Project, name: &str, options: &EvalOptions) -> Result<Self> {
        let root = project.root();
        let Some(file) = file_of(root, name) else {
            let help = suggest(name, Self::names(project));
            return Err(refused!(Invalid, "there is no {FOLDER}/{name}.yaml"; "{help}"));
        };
        Box::pin(Self::of_document(project, name, read_document(root, &file)?, options)).await
    }

    /// What running it would do.
    pub fn plan(&self) -> EvaluationPlan {
        let Header { cases, variants, repeats, .. } = &self.header;
        let (max_cost, allow) = (self.max_cost, self.allow.clone());
        EvaluationPlan { cases: cases.len(), variants: variants.clone(), repeats: *repeats, max_cost, allow }
    }

    /// Like [`Self::load`], for a file that need not have been saved.
    pub(crate) async fn of_document(
        project: &Project,
        name: &str,
        document: Document,
        options: &EvalOptions,
    ) -> Result<Self> {
        let (root, file) = (project.root(), document.file().to_owned());
        let located = |mistake: Mistake| mistake.locate(&document, "");
        let (own, rest) = partition(document.value().as_object().cloned().unwrap_or_default(), &OWN_KEYS);
        let defaults = read_case(rest, root, &file, &OWN_KEYS).map_err(located)?;
        let mut settings: EvaluationSettings = deserialize(&own.into(), &[]).map_err(located)?;
        settings.check(&*project.internals().workspace.config.current()?).map_err(located)?;
        if options.threshold.is_some_and(|threshold| !(0.0..=1.0).contains(&threshold)) {
            return Err(refused!(Invalid, "a threshold is a mean score"; "give a number from 0 to 1"));
        }
        settings.select_variants(&options.variants)?;

        let data = read_within(root, &file, &settings.data).map_err(|cause| {
            document.problem("/data", cause.to_string(), format!("give a path from {FOLDER}/"))
        })?;
        let data = String::from_utf8(data).map_err(|_| {
            let help = "save it in UTF-8, which Excel calls \"CSV UTF-8\"";
            document.problem("/data", format!("{} is not UTF-8", settings.data), help)
        })?;
        let data_file = format!("{FOLDER}/{}", settings.data);
        let mut rows = read_rows(&data_file, &data).map_err(|problem| *problem)?;
        rows.truncate(options.limit.map_or(usize::MAX, NonZeroUsize::get));

        let realism = Realism::Evaluation { allowed: settings.allow.clone().into() };
        let (mut variants, mut pins) = (Vec::new(), Vec::new());
        for (name, fields) in &settings.variants {
            let pointer = pointer_of(["variants", name]);
            let (defaults, overlay) =
                read_variant(fields.clone().unwrap_or_default(), &defaults, root, &file)
                    .map_err(|mistake| mistake.locate(&document, &pointer))?;
            let cases = read_cases(&rows, &defaults, &settings.scorers, root, (&data_file, &data))?;
            let runner = CaseRunner::new(Isolated::online(project, overlay).await?, realism.clone());
            pins.push(program_of(&runner.link(&cases[0]).await?).pin.digest().to_owned());
            variants.push(Variant { name: name.clone(), runner, cases });
        }

        let overlay = settings.scorers.iter().filter_map(Scorer::definition).collect();
        let (scoring, mut scorers) =
            (CaseRunner::new(Isolated::online(project, overlay).await?, realism), Vec::new());
        for (index, scorer) in settings.scorers.iter().enumerate() {
            let mut digest = scorer.digest();
            if let Some(case) = scorer.case(&RowFields::new(), &json!({})) {
                let linked =
                    scoring.link(&case).await.map_err(|error| at_scorer(&document, index, &error))?;
                digest = program_of(&linked).pin.digest()[..12].to_owned();
            }
            scorers.push(ScorerInfo { name: scorer.name.clone(), digest, threshold: scorer.threshold });
        }
        if variants.iter().flat_map(|variant| &variant.cases).any(|case| !case.expect.is_empty()) {
            let digest = digest(json!(defaults.expect).to_string())[..12].to_owned();
            scorers.push(ScorerInfo { name: OWN_RULE.to_owned(), digest, threshold: None });
        }
        if scorers.is_empty() {
            return Err(document
                .problem("/scorers", "nothing would be scored", "add `scorers`, or `expect`")
                .into());
        }

        let mut header = Header {
            name: name.to_owned(),
            repeats: options.repeats.or(settings.repeats).map_or(1, NonZeroU16::get),
            variants: settings.variants.keys().cloned().collect(),
            cases: rows.iter().map(|row| (row.id.clone(), row.digest.clone())).collect(),
            threshold: options.threshold.or(settings.threshold),
            scorers,
            ..Header::default()
        };
        // Neither the budget nor the threshold changes a result, so an evaluation resumes after an edit of those.
        let (_, definition) =
            partition(document.value().as_object().cloned().unwrap_or_default(), &["max_cost", "threshold"]);
        let (config, bare) = (settings_text(project), Header { threshold: None, ..header.clone() });
        header.fingerprint =
            digest(json!([bare, definition, pins, config, digest_of_files(&variants)]).to_string());
        let rows = rows.into_iter().map(|row| partition(row.fields, &CANNED_KEYS).1).collect();
        let EvaluationSettings { scorers, max_cost, allow, .. } = settings;
        Ok(Self { project: project.clone(), header, max_cost, allow, variants, rows, scorers, scoring })
    }
}

impl EvaluationSettings {
    fn check(&self, config: &Config) -> Result<(), Mistake> {
        let check_threshold = |threshold: Option<f64>, pointer: String| match threshold {
            Some(threshold) if !(0.0..=1.0).contains(&threshold) => {
                Err(Mistake::new(pointer, "a threshold is a mean score", "give a number from 0 to 1"))
            }
            _ => Ok(()),
        };
        check_threshold(self.threshold, "/threshold".to_owned())?;
        for (index, scorer) in self.scorers.iter().enumerate() {
            let (pointer, name) = (format!("/scorers/{index}"), &scorer.name);
            scorer.check().map_err(|mistake| Mistake { pointer: pointer.clone(), ..mistake })?;
            check_threshold(scorer.threshold, format!("{pointer}/threshold"))?;
            if name == OWN_RULE || self.scorers[..index].iter().any(|other| other.name == *name) {
                return Err(Mistake::new(pointer, format!("the name `{name}` is taken"), "choose another"));
            }
        }
        if let Some(name) =
            self.variants.keys().find(|name| name.is_empty() || !name.chars().all(is_name_character))
        {
            let message = format!("`{name}` cannot name a variant");
            return Err(Mistake::new(
                pointer_of(["variants", name]),
                message,
                "use letters, digits, `_` and `-`",
            ));
        }
        let grants = config.grants.keys().map(|name| name.get_ref().to_string());
        let apis = config.apis.keys().map(|name| format!("api:{}", name.get_ref()));
        let servers = config.mcp.keys().map(|name| format!("mcp:{}", name.get_ref()));
        let known = Vec::from_iter(grants.chain(apis).chain(servers));
        let is_known = |name: &String| {
            let server = name.rsplit_once(':').map(|(server, _)| server).filter(|it| it.starts_with("mcp:"));
            known.iter().any(|known| known == name || Some(known.as_str()) == server)
        };
        match self.allow.iter().enumerate().find(|(_, name)| !is_known(name)) {
            Some((index, name)) => {
                let message = format!("tenon.toml has no grant, API or MCP server `{name}`");
                Err(Mistake::new(format!("/allow/{index}"), message, suggest(name, known)))
            }
            None => Ok(()),
        }
    }

    fn select_variants(&mut self, wanted: &[String]) -> Result<()> {
        if self.variants.is_empty() {
            self.variants.insert("default".to_owned(), None);
        }
        if let Some(name) = wanted.iter().find(|name| !self.variants.contains_key(*name)) {
            return Err(
                refused!(Invalid, "there is no variant `{name}`"; "{}", suggest(name, self.variants.keys())),
            );
        }
        self.variants.retain(|name, _| wanted.is_empty() || wanted.contains(name));
        Ok(())
    }
}

/// The digest of the files that the cases name, which are their attachments and the bodies of canned replies.
fn digest_of_files(variants: &[Variant]) -> String {
    // Every row shares the bodies that are defaults, so each of those is read once.
    let (mut bodies, mut all) = (HashMap::new(), String::new());
    for case in variants.iter().flat_map(|variant| &variant.cases) {
        all.extend(case.attached.iter().map(|file| file.entry().storage_key.as_str()));
        for body in case.http.iter().filter_map(|reply| reply.body.as_ref()) {
            all.push_str(bodies.entry(Arc::as_ptr(body)).or_insert_with(|| digest(&body[..])));
        }
    }
    digest(all)
}

/// The file of the evaluation with this name.
pub(crate) fn file_of(root: &Path, name: &str) -> Option<String> {
    files_of(root).into_iter().find(|file| Catalog::name_of(file) == name)
}

fn files_of(root: &Path) -> Vec<String> {
    let found = walk(&root.join(FOLDER), &|_| false);
    let relative = found.iter().filter_map(|file| file.strip_prefix(root).ok()?.to_str());
    relative.filter(|file| has_definition_extension(file)).map(str::to_owned).collect()
}

/// Returns the fields with these keys, and the others.
fn partition(fields: RowFields, keys: &[&str]) -> (RowFields, RowFields) {
    fields.into_iter().partition(|(key, _)| keys.contains(&key.as_str()))
}

fn read_case(fields: RowFields, root: &Path, file: &str, other_keys: &[&str]) -> Result<Case, Mistake> {
    if let Some(key) = ["model", "variables"].into_iter().find(|key| fields.contains_key(*key)) {
        let message =
            format!("an evaluation uses the project's own models and variables, and takes no `{key}`");
        return Err(Mistake::new(
            pointer_of([key]),
            message,
            "to change a definition, give a variant `with`",
        ));
    }
    Case::read(&fields.into(), root, file, other_keys)
}

/// Returns the defaults of the variant's cases, and the definitions that it changes.
fn read_variant(
    mut fields: RowFields,
    defaults: &Case,
    root: &Path,
    file: &str,
) -> Result<(Case, BTreeMap<String, String>), Mistake> {
    let (with, edit) = (fields.shift_remove("with"), fields.shift_remove("edit"));
    let case = read_case(fields, root, file, &["with", "edit"])?.over(defaults);
    let (target, mut catalog) = (case.check()?, Catalog::of_folder(root));
    let mut patches = match edit {
        None => Vec::new(),
        Some(Value::Object(files)) => {
            Vec::from_iter(files.into_iter().map(|(file, patch)| (pointer_of(["edit", &file]), file, patch)))
        }
        Some(_) => {
            return Err(Mistake::new(
                "/edit",
                "`edit` takes changes by file",
                "write `agents/NAME.yaml: {…}`",
            ));
        }
    };
    if let Some(patch) = with {
        let own = catalog.find(target.kind, target.name.trim_start_matches("tool:"), &[]);
        patches.push((
            "/with".to_owned(),
            own.map_err(|(message, help)| Mistake::new("/with", message, help))?,
            patch,
        ));
    }
    let known = Vec::from_iter(Kind::ALL.iter().flat_map(|kind| catalog.files(*kind).to_vec()));
    let mut edited = BTreeMap::new();
    for (pointer, file, patch) in patches {
        if !known.contains(&file) {
            return Err(Mistake::new(
                pointer,
                format!("there is no definition {file}"),
                suggest(&file, &known),
            ));
        }
        let document = catalog
            .document(&file)
            .map_err(|problem| Mistake::new(&pointer, problem.to_string(), "correct that file"))?;
        let value = edited.entry(file).or_insert_with(|| document.value().clone());
        edits::apply(value, &patch).map_err(|(message, help)| Mistake::new(pointer, message, help))?;
    }
    Ok((case, edited.into_iter().map(|(file, value)| (file, value.to_string())).collect()))
}

fn read_cases(
    rows: &[Row],
    defaults: &Case,
    scorers: &[Scorer],
    root: &Path,
    (file, text): (&str, &str),
) -> Result<Vec<Arc<Case>>> {
    let takes_message =
        defaults.target.as_ref().is_some_and(|target| matches!(target.kind, Kind::Agent | Kind::Workflow));
    let read = |row: &Row| {
        let is_for_case = |key: &str| INPUT_KEYS.contains(&key) || CANNED_KEYS.contains(&key);
        let mut fields: Map<_, _> =
            row.fields.clone().into_iter().filter(|(key, _)| is_for_case(key)).collect();
        // Studio's data sets call the message `input`.
        if takes_message && !fields.contains_key("message") {
            let message = fields.shift_remove("input");
            fields.extend(message.map(|text| ("message".to_owned(), text)));
        }
        if !fields.keys().any(|key| INPUT_KEYS.contains(&key.as_str())) {
            return Err(Mistake::new("", "the row has no input", "give it `message`, `state` or `input`"));
        }
        let mut case = read_case(fields, root, file, &[])?.over(defaults);
        case.check()?;
        case.observed_kv = scorers.iter().flat_map(Scorer::kv_owners).cloned().collect();
        let (_, for_scorers) = partition(row.fields.clone(), &CANNED_KEYS);
        for scorer in scorers {
            let context = |mistake: Mistake| Mistake {
                message: format!("for the scorer `{}`, {}", scorer.name, mistake.message),
                ..mistake
            };
            scorer.check_row(&for_scorers).map_err(context)?;
        }
        Ok(Arc::new(case))
    };
    let (mut cases, mut problems) = (Vec::new(), Vec::new());
    for row in rows {
        match read(row) {
            Ok(case) => cases.push(case),
            Err(_) if problems.len() == MAX_PROBLEMS_PER_FILE / 10 => break,
            Err(Mistake { pointer, message, help }) => {
                let place = pointer
                    .strip_prefix('/')
                    .map(|path| format!(" (at `{}`)", path.replace('/', ".")))
                    .unwrap_or_default();
                problems.push(Problem::in_file(file, message + &place, help).at_line(text, row.line));
            }
        }
    }
    if problems.is_empty() { Ok(cases) } else { Err(Error::Definitions(problems)) }
}

/// Moves an error from a scorer's generated definition to the scorer.
fn at_scorer(document: &Document, index: usize, error: &Error) -> Problem {
    let first = error.problems().iter().find(|problem| problem.is_error());
    let (message, help) = first
        .map_or((error.to_string(), "correct it".to_owned()), |it| (it.message.clone(), it.help.clone()));
    document.problem(&format!("/scorers/{index}"), message, help)
}
