//! Unfinished runs, which keep their own copy of the definitions but look up settings and data by name.

use std::collections::HashMap;

use serde::Serialize;
use tenon_base::{Error, Result};
use tenon_link::{Catalog, Kind, Pin};
use tenon_project::Project;
use tenon_store::{RunFilter, Status};

const UNFINISHED: [Status; 3] = [Status::Paused, Status::Running, Status::Interrupted];

/// An unfinished run that a refactoring concerns.
#[derive(Clone, Debug, Serialize)]
pub struct AffectedRun {
    /// The run's id.
    pub run_id: String,
    /// The name of its workflow.
    pub workflow: String,
    /// Its tenant, unless it is the project's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    #[serde(skip)]
    started_ms: u64,
}

/// The unfinished runs of the project and its tenants whose definitions pass this test.
pub(crate) async fn unfinished(
    project: &Project,
    is_affected: impl Fn(&Pin) -> bool,
) -> Result<Vec<AffectedRun>> {
    with_status(project, UNFINISHED.to_vec(), is_affected).await
}

/// Like [`unfinished`], with the failed runs too, which can be resumed.
pub(crate) async fn resumable(
    project: &Project,
    is_affected: impl Fn(&Pin) -> bool,
) -> Result<Vec<AffectedRun>> {
    with_status(project, [&UNFINISHED[..], &[Status::Failed]].concat(), is_affected).await
}

async fn with_status(
    project: &Project,
    statuses: Vec<Status>,
    is_affected: impl Fn(&Pin) -> bool,
) -> Result<Vec<AffectedRun>> {
    let (filter, mut runs) = (RunFilter { statuses, ..RunFilter::default() }, Vec::new());
    // Only a deletion goes ahead while the settings are broken, and no run holds a deletion back.
    for holder in project.definitions().with_tenants().unwrap_or_else(|_| vec![project.clone()]) {
        let (internals, mut by_pin) = (holder.internals(), HashMap::new());
        for run in holder.runs(&filter).await? {
            let Some(history) = readable(internals.history(&run.run_id).await)? else { continue };
            if !by_pin.contains_key(&history.pin) {
                let pin = readable(internals.pin_of(&history).await)?;
                by_pin.insert(
                    history.pin.clone(),
                    pin.is_some_and(|it| it.bundle.is_none() && is_affected(&it)),
                );
            }
            if by_pin[&history.pin] {
                let (tenant, started_ms) = (holder.tenant_name().map(str::to_owned), run.started_ms);
                runs.push(AffectedRun { run_id: run.run_id, workflow: run.workflow, tenant, started_ms });
            }
        }
    }
    Ok(runs)
}

pub(crate) fn has_definition(pin: &Pin, kind: Kind, name: &str) -> bool {
    let is_in_folder = |file: &str| file.split_once('/').is_some_and(|(folder, _)| folder == kind.folder());
    let is_definition = |file: &str| tenon_link::has_definition_extension(file) || kind == Kind::Schema;
    pin.files.keys().any(|file| is_in_folder(file) && is_definition(file) && Catalog::name_of(file) == name)
}

/// The runs that would get the grant of this name, of those that began after `since_ms`.
pub(crate) async fn heirs(project: &Project, name: &str, since_ms: Option<u64>) -> Result<Vec<AffectedRun>> {
    let has_name =
        |pin: &Pin| [Kind::Tool, Kind::Node].into_iter().any(|kind| has_definition(pin, kind, name));
    let mut runs = unfinished(project, has_name).await?;
    runs.retain(|run| since_ms.is_none_or(|time| run.started_ms > time));
    Ok(runs)
}

pub(crate) fn has_variable(pin: &Pin, name: &str) -> bool {
    let is_in_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let spellings = [format!("var.{name}"), format!("var:{name}")];
    pin.files.values().any(|text| {
        let mut found = spellings.iter().flat_map(|spelling| text.match_indices(spelling.as_str()));
        found.any(|(at, spelling)| !text[at + spelling.len()..].starts_with(is_in_name))
    })
}

/// A run that is damaged or gone cannot go on, so nothing can harm it. An outage hides runs that can.
fn readable<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if matches!(error, Error::Store(_)) || error.is_shortage() => Err(error),
        read => Ok(read.ok()),
    }
}
