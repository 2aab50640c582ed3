//! Finds the cases in `tests/`, runs them, and reports how each ended.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use tenon_base::{Error, Problem, Result, message, refused};
use tenon_graph::{Document, suggest};
use tenon_link::has_definition_extension;
use tenon_project::Project;
use tenon_project::internals::Isolated;

use crate::case::Case;
use crate::diff::diff;
use crate::files::{Mistake, pointer_of, read_document, walk};
use crate::mocks::Realism;
use crate::runner::{CaseRunner, Observed, spawned};

pub(crate) const FOLDER: &str = "tests";
pub(crate) const FIXTURES: &str = "fixtures";

/// Selects cases. The default selects all.
#[derive(Clone, Debug, Default)]
pub struct TestFilter {
    /// Files or folders of `tests/`. An extension may be left out.
    pub names: Vec<String>,
    /// Text that a case's name must contain, in any case.
    pub case: Option<String>,
}

/// Cases that have been read and checked.
pub struct Suite {
    project: Project,
    cases: Vec<TestCase>,
}

struct TestCase {
    document: Arc<Document>,
    index: usize,
    name: String,
    case: Arc<Case>,
}

/// How the cases of a suite ended.
#[derive(Clone, Debug, Serialize)]
pub struct TestReport {
    /// The number of cases that passed.
    pub passed: usize,
    /// The number of cases that failed.
    pub failed: usize,
    /// The time that the whole suite took.
    pub duration_ms: f64,
    /// The cases, in the order of their files.
    pub cases: Vec<CaseResult>,
}

/// How one case ended.
#[derive(Clone, Debug, Serialize)]
pub struct CaseResult {
    /// The file, from the project's folder.
    pub file: String,
    /// The case's name.
    pub name: String,
    /// The time that its run took.
    pub duration_ms: f64,
    /// Empty if the case passed.
    pub failures: Vec<CaseFailure>,
}

/// One reason for which a case failed.
#[derive(Clone, Debug, Serialize)]
pub struct CaseFailure {
    /// The line of the test file, or 0 if it is not known.
    pub line: usize,
    /// What went wrong.
    pub message: String,
    /// The keys that lead to the value that differs. Empty for other failures.
    pub path: Vec<String>,
    /// Lines that begin with `-` for what was expected, and `+` for what was found.
    pub diff: Option<String>,
}

impl Suite {
    /// Reads the selected files, and fails with every mistake in them.
    pub fn load(project: &Project, filter: &TestFilter) -> Result<Self> {
        // A mistake in the settings is reported once, and not as the failure of every case.
        project.internals().workspace.config.current()?;
        let (root, mut cases, mut problems) = (project.root(), Vec::new(), Vec::new());
        for file in select_files(root, &filter.names)? {
            match read_document(root, &file) {
                Ok(document) => cases.extend(read_cases(root, document, &mut problems)),
                Err(error) => problems.extend_from_slice(error.problems()),
            }
        }
        if !problems.is_empty() {
            return Err(Error::Definitions(problems));
        }
        if let Some(part) = &filter.case {
            cases.retain(|case| case.name.to_lowercase().contains(&part.to_lowercase()));
            if cases.is_empty() {
                return Err(refused!(Invalid, "no case has `{part}` in its name"; "give another text"));
            }
        }
        Ok(Self { project: project.clone(), cases })
    }

    /// A suite of a file that has not been saved.
    pub(crate) fn of_document(project: &Project, document: Document) -> Result<Self> {
        let mut problems = Vec::new();
        let cases = read_cases(project.root(), document, &mut problems);
        if problems.is_empty() {
            Ok(Self { project: project.clone(), cases })
        } else {
            Err(Error::Definitions(problems))
        }
    }

    /// Runs `jobs` cases at a time. `on_result` hears of the cases in order.
    pub async fn run(self, jobs: NonZeroUsize, mut on_result: impl FnMut(&CaseResult)) -> Result<TestReport> {
        let began = Instant::now();
        let indexes = tempfile::tempdir().map_err(|cause| {
            Error::System(message!("cannot make a temporary folder: {cause}"; "set TMPDIR"))
        })?;
        let (mut runners, mut running) = (HashMap::<BTreeMap<_, _>, Arc<CaseRunner>>::new(), Vec::new());
        for test in self.cases {
            let variables = test.case.variables();
            if !runners.contains_key(&variables) {
                let base = Isolated::offline(&self.project, variables.clone(), indexes.path().to_owned())?;
                runners.insert(variables.clone(), CaseRunner::new(base, Realism::Test).into());
            }
            running.push(spawned(test.run(runners[&variables].clone()).boxed()).boxed());
        }
        let (mut results, mut cases) = (stream::iter(running).buffered(jobs.get()), Vec::new());
        while let Some(result) = results.next().await {
            on_result(&result);
            cases.push(result);
        }
        let passed = cases.iter().filter(|case| case.failures.is_empty()).count();
        Ok(TestReport {
            passed,
            failed: cases.len() - passed,
            duration_ms: milliseconds(began.elapsed()),
            cases,
        })
    }
}

impl TestCase {
    async fn run(self, runner: Arc<CaseRunner>) -> CaseResult {
        let (duration, failures) = match Box::pin(runner.run(self.case.clone())).await {
            Ok(observed) => (observed.duration, self.judge(observed)),
            Err(error) => (Duration::ZERO, vec![self.failure("", error.to_string())]),
        };
        let file = self.document.file().to_owned();
        CaseResult { file, name: self.name, duration_ms: milliseconds(duration), failures }
    }

    fn judge(
        &self,
        Observed { value, gaps, unused_answer, unused_replies, taken_events, .. }: Observed,
    ) -> Vec<CaseFailure> {
        // Whatever else differs follows from a missing reply.
        if !gaps.is_empty() {
            return gaps.into_iter().map(|gap| self.failure("", gap)).collect();
        }
        let expectation = self.case.expectation();
        let mut mismatches = expectation.mismatches(&value);
        if let Some(status) = mismatches.iter().position(|mismatch| mismatch.path == ["status"]) {
            mismatches = vec![mismatches.swap_remove(status)];
        }
        let mut failures = Vec::new();
        for mismatch in mismatches {
            let mut message = format!("`{}` differs", mismatch.path.join("."));
            if mismatch.path == ["status"] {
                message += &why_it_stopped(&value);
            }
            let failure = self.failure(&format!("/expect{}", pointer_of(&mismatch.path)), message);
            failures.push(CaseFailure { diff: Some(diff(&mismatch)), path: mismatch.path, ..failure });
        }
        failures.extend(unused_answer.map(|index| {
            self.failure(
                &format!("/answers/{index}"),
                format!("answer {} was not used, since no pause fitted it", index + 1),
            )
        }));
        if !self.case.expect.contains_key("program_errors") && !self.case.may_fail() {
            let errors = value["program_errors"].as_array().into_iter().flatten().filter_map(Value::as_str);
            failures.extend(errors.map(|error| {
                let help = "correct it, or expect that in `program_errors`";
                self.failure("/model", format!("the model's program failed: {error}; {help}"))
            }));
        }
        if failures.is_empty() {
            for (index, (event, is_taken)) in self.case.events.iter().zip(taken_events).enumerate() {
                let what = match (is_taken, event.is_ignored) {
                    (false, false) => {
                        "was not used, since no `wait` took it; correct it, or add `ignored: true`"
                    }
                    (true, true) => "has `ignored: true`, and a `wait` took it",
                    _ => continue,
                };
                failures
                    .push(self.failure(&format!("/events/{index}"), format!("event {} {what}", index + 1)));
            }
        }
        // After another failure, replies that are left over are only its consequence.
        if failures.is_empty() {
            failures.extend(unused_replies.into_iter().map(|(list, index)| {
                let message = format!(
                    "reply {} of `{list}` was not used; correct or remove it, or make it a default of the file",
                    index + 1
                );
                self.failure(&format!("/{list}/{index}"), message)
            }));
        }
        failures
    }

    fn failure(&self, pointer: &str, message: String) -> CaseFailure {
        let line = self.document.problem(&format!("/cases/{}{pointer}", self.index), "", "").line;
        CaseFailure { line, message, path: Vec::new(), diff: None }
    }
}

/// The end of a sentence, which is empty for a run that completed.
pub(crate) fn why_it_stopped(observed: &Value) -> String {
    let text = |pointer| observed.pointer(pointer).and_then(Value::as_str);
    match (text("/error/message"), text("/pauses/0/node_id").zip(text("/pauses/0/prompt"))) {
        (Some(error), _) => format!(": {error}"),
        (_, Some((node, prompt))) => {
            format!(": `{node}` waits, with \"{prompt}\"; add to `answers` or `events`")
        }
        _ => String::new(),
    }
}

pub(crate) fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

/// The files of tests, from the project's folder.
pub(crate) fn files_of(root: &Path) -> Vec<String> {
    let found = walk(&root.join(FOLDER), &|folder| !folder.ends_with(FIXTURES));
    let relative = found.iter().filter_map(|file| file.strip_prefix(root).ok()?.to_str());
    relative.filter(|file| has_definition_extension(file)).map(str::to_owned).collect()
}

fn select_files(root: &Path, names: &[String]) -> Result<Vec<String>> {
    let mut files = files_of(root);
    if files.is_empty() {
        return Err(refused!(Invalid,
            "the project has no tests"; "write {FOLDER}/NAME.yaml, or make one with `tenon test --from-run RUN`"
        ));
    }
    let is_named = |file: &str, name: &str| {
        let name = name.trim_start_matches("./");
        [Path::new(FOLDER).join(name), name.into()]
            .iter()
            .any(|path| Path::new(file).starts_with(path) || Path::new(file).with_extension("") == *path)
    };
    if let Some(name) = names.iter().find(|name| !files.iter().any(|file| is_named(file, name))) {
        let stems = files.iter().filter_map(|file| Some(file[FOLDER.len() + 1..].rsplit_once('.')?.0));
        return Err(refused!(Invalid, "there is no test `{name}`"; "{}", suggest(name, stems)));
    }
    files.retain(|file| names.is_empty() || names.iter().any(|name| is_named(file, name)));
    Ok(files)
}

fn read_cases(root: &Path, document: Document, problems: &mut Vec<Problem>) -> Vec<TestCase> {
    let (document, mut tests) = (Arc::new(document), Vec::new());
    let mut top = document.value().as_object().cloned().unwrap_or_default();
    let listed = top.shift_remove("cases");
    let read = Case::read(&top.into(), root, document.file(), &["cases"]).and_then(|defaults| match listed {
        Some(Value::Array(cases)) if !cases.is_empty() => Ok((defaults, cases)),
        _ => {
            let help = format!("add a list `cases`, or move a file that is no test to {FOLDER}/{FIXTURES}/");
            Err(Mistake::new("/cases", "the file has no cases", help))
        }
    });
    let Ok((defaults, cases)) = read.map_err(|mistake| problems.push(mistake.locate(&document, ""))) else {
        return tests;
    };
    for (index, value) in cases.iter().enumerate() {
        let case = Case::read(value, root, document.file(), &[]).map(|case| case.over(&defaults));
        match case.and_then(|case| case.check().map(drop).map(|()| case)) {
            Ok(case) => {
                let name = case.name.clone().unwrap_or_else(|| format!("case {}", index + 1));
                tests.push(TestCase { document: document.clone(), index, name, case: case.into() });
            }
            Err(mistake) => problems.push(mistake.locate(&document, &format!("/cases/{index}"))),
        }
    }
    tests
}
